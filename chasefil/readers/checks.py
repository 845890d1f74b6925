"""What every reader refuses, and how it says so."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from chasefil.exceptions import ChasefilError, ChasefilWarning, InputError, ReadError

MAX_SIDE = 9000  # pixels; an unbinned CHASE scan has 4625
MAX_CHANNELS = 2048  # an unbinned CHASE scan has 236


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse an image, or a cube with its axes in any order, that claims to be larger than any real one."""
    if len(shape) == 3 and (min(shape) > MAX_CHANNELS or shape[0] > MAX_SIDE):
        raise InputError(f"{shape[0]} channels is over the limit of {MAX_CHANNELS}")
    if max(shape) > MAX_SIDE:
        raise InputError(f"{shape[-1]} x {shape[-2]} pixels is over the limit of {MAX_SIDE} a side")


def start_of(path: Path) -> bytes:
    """A file's first bytes, unless they are one of the two things that a failed download leaves behind."""
    with path.open("rb") as file:
        start = file.read(256)
    if not start:
        raise InputError("the file is empty")
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise InputError("this is a web page, not data; the download probably needed a login")
    return start


@contextmanager
def reading(path: Path, unforeseen: str = "chasefil failed on this file, which may well be valid") -> Iterator[None]:
    """Turn an error into one line that names the file."""
    try:
        yield
    except (ReadError, ChasefilWarning, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, ChasefilError):
            cause = str(error)
        elif isinstance(error, OSError) and error.strerror:
            cause = error.strerror
        else:
            cause = f"{unforeseen} ({type(error).__name__}: {' '.join(str(error).split())})"
        raise ReadError(f"{path}: {cause}") from error


def decoding(path: Path) -> AbstractContextManager[None]:
    """As `reading`, around nothing but the unpacking of bytes, which fails only on a damaged file."""
    return reading(path, "the file is damaged or cut off")
