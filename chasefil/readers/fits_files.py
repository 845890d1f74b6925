"""Finding the observation in a FITS file without reading its pixels."""

import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from chasefil._util.quiet import ignoring
from chasefil.exceptions import InputError, ReadError
from chasefil.readers.checks import check_size, decoding, reading, start_of
from chasefil.readers.headers import Header, cards_of, spectral_axis
from chasefil.readers.pictures import grey

FITS_SUFFIXES = tuple(base + end for base in (".fits", ".fit", ".fts") for end in ("", ".gz", ".fz"))
_GZIP = b"\x1f\x8b"


def is_fits(path: Path) -> bool:
    """Whether a file is named as FITS."""
    return path.name.lower().endswith(FITS_SUFFIXES)


@contextmanager
def open_fits(path: Path, **options: bool) -> Iterator[fits.HDUList]:
    """Open a file without astropy's remarks on its cards, which observatories' headers draw in plenty."""
    with (
        decoding(path),
        ignoring(AstropyWarning),
        path.open("rb") as file,
        fits.open(file, **{"memmap": False} | options) as hdus,
    ):
        yield hdus


def _stamp(path: Path) -> tuple[int, int, int]:
    """What changes when a file is replaced, even by one of the same size and date."""
    status = path.stat()
    with path.open("rb") as file:
        head = file.read(4096)
        file.seek(status.st_size // 2)
        return status.st_size, status.st_mtime_ns, zlib.crc32(head + file.read(4096))


@dataclass(frozen=True)
class FitsArray:
    """An image or cube in a file, whose bytes run from ``start`` to ``end``."""

    path: Path
    index: int
    header: Header
    #: The length of each axis by its FITS number, without the spare ones of length 1.
    sizes: dict[int, int]
    start: int
    end: int
    #: Whether the whole file is compressed, whatever its name says: browsers unpack without renaming.
    gzipped: bool
    stamp: tuple[int, int, int]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the array, in numpy's order."""
        return tuple(self.sizes.values())[::-1]

    @property
    def colour_axis(self) -> int | None:
        """The array axis of red, green and blue, as cameras write them: three planes with no wavelengths."""
        if len(self.shape) == 3 and 3 in self.shape and spectral_axis(self.header, list(self.sizes)) is None:
            return self.shape.index(3) if self.header.get("CRVAL3", 0) in (0, 1) else None
        return None

    @property
    def is_cube(self) -> bool:
        """Whether it is more than one image."""
        return len(self.shape) == 3 and self.colour_axis is None

    def check_unchanged(self) -> None:
        """Refuse to give another file's pixels under this one's header."""
        with reading(self.path):
            if _stamp(self.path) != self.stamp:
                raise ReadError(f"{self.path}: the file has changed since it was opened; open it again")

    @contextmanager
    def opened(self) -> Iterator[fits.HDUList]:
        """The file, if it is still the same."""
        self.check_unchanged()
        with open_fits(self.path) as hdus:
            yield hdus

    def read(self) -> np.ndarray:
        """An image's brightness as float32, NaN where the file marks it blank."""
        with self.opened() as hdus:
            data = hdus[self.index].data.reshape(self.shape)
        return grey(data if self.colour_axis is None else np.moveaxis(data, self.colour_axis, -1))


def _sizes(shape: tuple[int, ...]) -> dict[int, int]:
    sizes = dict(enumerate(shape[::-1], 1))
    for axis in sorted(sizes, reverse=True):
        if sizes[axis] == 1 and (axis > 2 or len(sizes) > 3):
            del sizes[axis]
    return sizes


def find_array(path: Path) -> FitsArray:
    """The file's first cube or, failing that, its first image: a CHASE scan keeps its time map ahead of the cube."""
    start, stamp, found, passed_over = start_of(path), _stamp(path), None, ()
    if not start.startswith((b"SIMPLE", _GZIP)):
        raise InputError("this is not a FITS file, whatever its name says")
    # Only the table that a compressed image is stored in knows its place in the file.
    with open_fits(path) as hdus, open_fits(path, disable_image_compression=True) as stored:
        for index, hdu in enumerate(hdus):
            place = stored[index].fileinfo()
            end = place["datLoc"] + place["datSpan"]
            sizes = _sizes(hdu.shape if hdu.is_image else ())
            passed_over = hdu.shape if len(sizes) > 3 else passed_over
            if len(sizes) not in (2, 3) or not math.prod(sizes.values()):
                continue
            check_size(tuple(sizes.values())[::-1])
            if found is None or len(sizes) == 3:
                header = hdu.header.copy()
                header.extend(hdus[0].header, unique=True)
                for card in header.cards:  # a value that breaks the standard is kept as text, rather than raising
                    card.verify("silentfix+ignore")
                found = FitsArray(path, index, cards_of(header), sizes, place["datLoc"], end, start[:2] == _GZIP, stamp)
            if len(sizes) == 3:
                break
    if found is None and passed_over:
        raise InputError(
            f"the array has the shape {passed_over}; save each time or Stokes parameter as a cube of its own"
        )
    if found is None:
        raise InputError("the file holds no image or cube; it may be cut off")
    if stamp[0] <= found.end - 2880 and not found.gzipped:  # some writers leave out the last block's padding
        raise InputError(f"the file is cut off: it has {stamp[0]:,} of {found.end:,} bytes; download it again")
    if not found.is_cube:
        # astropy passes over an extension that is cut off, which would leave a scan's time map as its image.
        with decoding(path), gzip.open(path) if found.gzipped else path.open("rb") as file:
            file.seek(end)
            if file.read(8) == b"XTENSION":
                raise InputError("the file is cut off inside an extension; download it again")
    return found
