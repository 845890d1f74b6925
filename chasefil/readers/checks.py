"""What every reader refuses, and how it says so."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chasefil.exceptions import InputError, ReadError

MAX_SIDE = 9000  # pixels; an unbinned CHASE scan has 4625
MAX_CHANNELS = 2048  # an unbinned CHASE scan has 236


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse an image (y, x) or a cube (channel, y, x) that claims to be larger than any real one."""
    if max(shape[-2:]) > MAX_SIDE:
        raise InputError(f"{shape[-1]} x {shape[-2]} pixels is over the limit of {MAX_SIDE} a side")
    if len(shape) == 3 and shape[0] > MAX_CHANNELS:
        raise InputError(f"{shape[0]} channels is over the limit of {MAX_CHANNELS}")


def check_start(path: Path) -> None:
    """Name the two things that a failed download leaves behind."""
    with path.open("rb") as file:
        start = file.read(256)
    if not start:
        raise InputError("the file is empty")
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise InputError("this is a web page, not data; the download probably needed a login")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into one line that names the file."""
    try:
        yield
    except ReadError:
        raise
    except Exception as error:
        if isinstance(error, InputError):
            cause = str(error)
        elif isinstance(error, OSError) and error.strerror:
            cause = error.strerror
        else:
            cause = f"the file is damaged or cut off ({' '.join(str(error).split())})"
        raise ReadError(f"{path}: {cause}") from error
