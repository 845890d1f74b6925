"""The package's errors and warnings."""

__all__ = ["ChasefilError", "ChasefilWarning", "InputError", "NotHalphaError", "ReadError"]


class ChasefilError(Exception):
    """The base of every error that chasefil raises."""


class InputError(ChasefilError, ValueError):
    """An argument cannot be used: a wrong unit, a mask on another grid, an image with no Sun."""


class ReadError(ChasefilError, OSError):
    """A file cannot be read. The message names the file and the cause."""


class NotHalphaError(ReadError):
    """A sound file holds something other than an H-alpha observation."""


class ChasefilWarning(UserWarning):
    """The base of every warning that chasefil gives."""
