"""Finding the observation in a FITS file without reading its pixels."""

import gzip
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from chasefil.exceptions import InputError
from chasefil.readers.checks import check_size, check_start

FITS_SUFFIXES = tuple(base + end for base in (".fits", ".fit", ".fts") for end in ("", ".gz", ".fz"))


def is_fits(path: Path) -> bool:
    """Whether a file is named as FITS."""
    return path.name.lower().endswith(FITS_SUFFIXES)


@contextmanager
def open_fits(path: Path, **options: bool) -> Iterator[fits.HDUList]:
    """Open a file without astropy's remarks on its cards, which observatories' headers draw in plenty."""
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore", AstropyWarning)
        with fits.open(file, memmap=False, **options) as hdus:
            yield hdus


@dataclass(frozen=True)
class FitsArray:
    """An image or cube in a file. ``shape`` leaves out leading axes of length one; ``end`` is its last byte."""

    path: Path
    index: int
    header: fits.Header
    shape: tuple[int, ...]
    start: int
    end: int

    @property
    def gzipped(self) -> bool:
        """Whether the whole file is compressed, whatever its name says: browsers unpack without renaming."""
        with self.path.open("rb") as file:
            return file.read(2) == gzip.compress(b"")[:2]

    def read(self) -> np.ndarray:
        """All the pixels as float32, NaN where the file marks them blank."""
        with open_fits(self.path) as hdus:
            return np.array(hdus[self.index].data, "f4").reshape(self.shape)


def find_array(path: Path) -> FitsArray:
    """The file's first cube or, failing that, its first image: a CHASE scan keeps its time map ahead of the cube."""
    check_start(path)
    found = None
    # Only the table that a compressed image is stored in knows its place in the file.
    with open_fits(path) as hdus, open_fits(path, disable_image_compression=True) as stored:
        for index, hdu in enumerate(hdus):
            place = stored[index].fileinfo()
            end = place["datLoc"] + place["datSpan"]
            shape = tuple(hdu.shape) if hdu.is_image else ()
            while len(shape) > 2 and shape[0] == 1:
                shape = shape[1:]
            if len(shape) not in (2, 3) or not math.prod(shape):
                continue
            check_size(shape)
            if found is None or len(shape) == 3:
                header = hdu.header.copy()
                header.extend(hdus[0].header, unique=True)
                for card in header.cards:  # a value that breaks the standard is kept as text, rather than raising
                    card.verify("silentfix+ignore")
                found = FitsArray(path, index, header, shape, place["datLoc"], end)
            if len(shape) == 3:
                break
    if found is None:
        raise InputError("the file holds no image or cube; it may be cut off")
    size = path.stat().st_size
    if size <= found.end - 2880 and not found.gzipped:  # some writers leave out the last block's padding
        raise InputError(f"the file is cut off: it has {size:,} of {found.end:,} bytes; download it again")
    if len(found.shape) == 2:
        # astropy passes over an extension that is cut off, which would leave a scan's time map as its image.
        with gzip.open(path) if found.gzipped else path.open("rb") as file:
            file.seek(end)
            if file.read(8) == b"XTENSION":
                raise InputError("the file is cut off inside an extension; download it again")
    return found
