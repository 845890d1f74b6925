"""Real observations to try the library on."""

from chasefil.data import sample

__all__ = ["sample"]
