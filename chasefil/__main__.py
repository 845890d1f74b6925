"""``python -m chasefil``."""

import sys

from chasefil.cli import main

if __name__ == "__main__":
    sys.exit(main())
