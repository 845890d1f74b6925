"""Reading single rows of a cube in a FITS file."""

import gzip
import tempfile
import weakref
from functools import cached_property
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from chasefil.exceptions import InputError
from chasefil.readers.checks import reading
from chasefil.readers.fits_files import FitsArray, open_fits

#: Level 1 has no negative counts, whereas a damaged Rice stream wanders over the whole range of int16.
LOWEST_SOUND_COUNT = -1000


class StoredCube:
    """A cube on disk, shaped (channel, y, x), that dask can slice.

    It holds no open file, so it can travel to workers. Rice tiles of one int16 row, CHASE's usual form, go straight
    to imagecodecs, which is twice as fast as astropy and scales with threads. All other forms go through astropy.
    """

    ndim, dtype = 3, np.dtype("f4")

    def __init__(self, array: FitsArray) -> None:
        self.array, self.shape = array, array.shape

    def __getstate__(self) -> dict[str, Any]:
        return {"array": self.array, "shape": self.shape}

    def __getitem__(self, index: tuple[int | slice, ...]) -> np.ndarray:
        channels, rows, columns = (np.arange(size)[part] for size, part in zip(self.shape, index, strict=True))
        block = np.empty((channels.size, rows.size, columns.size), self.dtype)
        rising, place = np.unique(rows, return_inverse=True)
        for plane, channel in zip(block, channels.ravel() if block.size else (), strict=False):
            plane[:] = self.rows(channel, rising)[place.ravel()][:, columns.ravel()]
        return block.reshape(channels.shape + rows.shape + columns.shape)

    def rows(self, channel: int, rows: np.ndarray) -> np.ndarray:
        """The given rows, in rising order, of one channel."""
        with reading(self.array.path):
            if self._rice_tiles is not None:
                return self._decode(channel, rows, *self._rice_tiles)
            with open_fits(self._plain_path) as hdus:
                hdu = hdus[self.array.index]
                index = (0,) * (len(hdu.shape) - 3) + (int(channel), slice(int(rows[0]), int(rows[-1]) + 1))
                return np.asarray(hdu.section[index], self.dtype)[rows - rows[0]]

    @cached_property
    def _plain_path(self) -> Path:
        """The file or, as gzip cannot be entered in the middle, an unpacked copy that goes with this object."""
        if not self.array.gzipped:
            return self.array.path
        with gzip.open(self.array.path) as packed, tempfile.NamedTemporaryFile(delete=False) as copy:
            weakref.finalize(self, Path(copy.name).unlink, missing_ok=True)
            while copy.tell() <= self.array.end and (block := packed.read(2**24)):
                copy.write(block)
        return Path(copy.name)

    @cached_property
    def _rice_tiles(self) -> tuple[np.ndarray, np.ndarray, int] | None:
        """Each row's length and place in the file, and the Rice block size; None for any other form."""
        with open_fits(self._plain_path, disable_image_compression=True) as hdus:
            table = hdus[self.array.index].header
        options = {table.get(f"ZNAME{number}"): table.get(f"ZVAL{number}") for number in (1, 2)}
        form = [table.get(key) for key in ("ZCMPTYPE", "ZBITPIX", "ZTILE1", "NAXIS2", "TFIELDS")]
        rice_rows = ["RICE_1", 16, self.shape[2], self.shape[0] * self.shape[1], 1]
        scaled = table.get("BZERO", 0) != 0 or table.get("BSCALE", 1) != 1 or "BLANK" in table or "ZBLANK" in table
        if form != rice_rows or options.get("BYTEPIX") != 2 or scaled:
            return None
        pointer = {8: ">i4", 16: ">i8"}[table["NAXIS1"]]
        tiles = np.fromfile(self._plain_path, pointer, 2 * table["NAXIS2"], offset=self.array.start).astype("i8")
        lengths, starts = tiles.reshape(*self.shape[:2], 2).transpose(2, 0, 1)
        starts = starts + self.array.start + table.get("THEAP", table["NAXIS1"] * table["NAXIS2"])
        if tiles.min() < 0 or (starts + lengths).max() > self.array.end:
            raise InputError("the file is damaged: its table of tiles points outside it")
        return lengths, starts, options.get("BLOCKSIZE") or 32

    def _decode(
        self, channel: int, rows: np.ndarray, lengths: np.ndarray, starts: np.ndarray, block: int
    ) -> np.ndarray:
        starts, lengths = starts[channel, rows], lengths[channel, rows]
        first = starts.min()
        with self._plain_path.open("rb") as file:
            file.seek(first)
            stored = memoryview(file.read((starts + lengths).max() - first))
        image = np.empty((len(rows), self.shape[2]), "i2")
        damaged = InputError(f"the file is damaged: a tile of channel {channel} does not decode; download it again")
        try:
            for row, start, length in zip(image, (starts - first).tolist(), lengths.tolist(), strict=True):
                imagecodecs.rcomp_decode(stored[start : start + length], nblock=block, out=row)
        except (imagecodecs.RcompError, ValueError) as error:
            raise damaged from error
        # Rice has no checksum, and zeroed bytes decode as a constant row, which a sound file stores in a few bytes.
        lowest = image.min(1)
        if lowest.min() < LOWEST_SOUND_COUNT or ((image.max(1) == lowest) & (lengths > 8 + self.shape[2] // 8)).any():
            raise damaged
        return image
