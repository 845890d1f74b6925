"""``python -m chasefil``."""

from chasefil.cli import console

if __name__ == "__main__":
    console()
