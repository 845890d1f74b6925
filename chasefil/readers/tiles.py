"""Reading single rows of a cube in a FITS file."""

import gzip
import tempfile
import threading
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits

from chasefil._util.stored_array import StoredArray
from chasefil.exceptions import InputError
from chasefil.readers.checks import decoding, reading
from chasefil.readers.fits_files import FitsArray, open_fits
from chasefil.readers.rice import decode_rows

#: Rows with a lower count are checked: few valid files have one, whereas a damaged stream wanders all over int16.
LOWEST_USUAL_COUNT = -1000
#: Where the wavelength runs fastest, one channel touches the whole file, so only this many rows are mapped at a time.
MAPPED_ROWS = 384


class _RiceTiles(NamedTuple):
    """Each (channel, row)'s length and place in the file, and the pixels in a Rice block."""

    lengths: np.ndarray
    starts: np.ndarray
    block: int


class StoredCube:
    """A cube on disk, whose channels run along the array axis ``axis``.

    It holds no open file, so it can travel to workers. Rice tiles of one int16 row, CHASE's usual form, go straight
    to `decode_rows`, which is several times as fast as astropy. All other forms go through astropy.
    """

    def __init__(self, array: FitsArray, axis: int = 0) -> None:
        self.array, self.shape, self.axis = array, array.shape, axis
        self._lock = threading.Lock()  # a file is unpacked once, and opening one is not thread-safe

    def __reduce__(self) -> tuple[type, tuple[FitsArray, int]]:
        return StoredCube, (self.array, self.axis)

    def rows(self, channel: int, rows: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """The given rows, in rising order, of one channel. Each may be left as 0 beyond its entry in ``widths``."""
        self.array.check_unchanged()
        with decoding(self.array.path), self._lock:
            tiles = self._rice_tiles if self.axis == 0 else None
            if tiles is None:
                return self._rows_through_astropy(channel, rows)
        with reading(self.array.path):
            return self._decode(tiles, channel, rows, widths)

    def spectra(self, rows: np.ndarray, columns: np.ndarray, channels: np.ndarray) -> np.ndarray | None:
        """By (pixel, channel), if each spectrum is stored in one piece; else None, and they are read by rows."""
        if self.axis != 2:
            return None
        self.array.check_unchanged()
        spectra = np.empty((len(rows), len(channels)), "f4")
        bands = rows // MAPPED_ROWS
        with decoding(self.array.path), self._lock:
            for band in np.unique(bands).tolist():
                own, first = bands == band, band * MAPPED_ROWS
                box = [slice(first, first + MAPPED_ROWS), slice(None), slice(None)]
                spectra[own] = self._through_astropy(box, np.s_[rows[own, None] - first, columns[own, None], channels])
        return spectra

    def _rows_through_astropy(self, channel: int, rows: np.ndarray) -> np.ndarray:
        parts = np.split(rows, np.flatnonzero(np.diff(rows // MAPPED_ROWS)) + 1) if self.axis == 2 else [rows]
        images = []
        for part in parts:
            box: list[Any] = [slice(int(part[0]), int(part[-1]) + 1), slice(None)]
            box.insert(self.axis, int(channel))
            images.append(self._through_astropy(box, part - part[0]))
        return np.concatenate(images)

    def _through_astropy(self, box: list[Any], chosen: Any) -> np.ndarray:
        # A section of a plain array is read piece by piece, which takes minutes where the wavelength runs fastest.
        with open_fits(self._plain_path, memmap=True, do_not_scale_image_data=True) as hdus:
            hdu = hdus[self.array.index]
            index = tuple(box.pop(0) if axis in self.array.sizes else 0 for axis in range(len(hdu.shape), 0, -1))
            stored = (hdu.section if isinstance(hdu, fits.CompImageHDU) else hdu.data)[index][chosen]
            scale, zero = float(hdu.header.get("BSCALE", 1)), float(hdu.header.get("BZERO", 0))
            values = (stored if (scale, zero) == (1, 0) else stored * scale + zero).astype("f4")
            if stored.dtype.kind != "f" and "BLANK" in hdu.header:
                values[stored == hdu.header["BLANK"]] = np.nan
        return values

    def lazy(self) -> StoredArray:
        """All of it, as a dask array."""
        return StoredArray.of(StoredPart(self, tuple(map(range, self.shape))))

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
    def _rice_tiles(self) -> _RiceTiles | None:
        """None unless the cube is stored as Rice tiles of one int16 row."""
        with open_fits(self._plain_path, disable_image_compression=True) as hdus:
            table = hdus[self.array.index].header
        options = {table.get(f"ZNAME{number}"): table.get(f"ZVAL{number}") for number in (1, 2)}
        form = [table.get(key) for key in ("ZCMPTYPE", "ZBITPIX", "ZTILE1", "NAXIS2", "TFIELDS")]
        rice_rows = ["RICE_1", 16, self.shape[2], self.shape[0] * self.shape[1], 1]
        scaled = table.get("BZERO", 0) != 0 or table.get("BSCALE", 1) != 1 or "BLANK" in table or "ZBLANK" in table
        if (
            form != rice_rows
            or not 0 < (options.get("BLOCKSIZE") or 32) <= 4096
            or options.get("BYTEPIX") != 2
            or scaled
        ):
            return None
        pointer = {8: ">i4", 16: ">i8"}[table["NAXIS1"]]
        tiles = np.fromfile(self._plain_path, pointer, 2 * table["NAXIS2"], offset=self.array.start).astype("i8")
        lengths, starts = tiles.reshape(*self.shape[:2], 2).transpose(2, 0, 1)
        starts = starts + self.array.start + table.get("THEAP", table["NAXIS1"] * table["NAXIS2"])
        if tiles.min() < 0 or (starts + lengths).max() > self.array.end:
            raise InputError("the file is damaged: its table of tiles points outside it")
        return _RiceTiles(lengths, starts, options.get("BLOCKSIZE") or 32)

    def _decode(self, tiles: _RiceTiles, channel: int, rows: np.ndarray, widths: np.ndarray) -> np.ndarray:
        lengths, starts = tiles.lengths[channel, rows], tiles.starts[channel, rows]
        stored, image = np.asarray(np.memmap(self._plain_path, "u1", "r")), np.zeros((len(rows), self.shape[2]), "i2")
        is_sound = decode_rows(stored, starts, lengths, widths.astype("i8"), tiles.block, image)
        # Only a row that is decoded to its end is sure to show damage. Zeroed bytes decode as a constant row.
        lowest = image.min(1)
        odd = np.flatnonzero((lowest < LOWEST_USUAL_COUNT) | (image.max(1) == lowest))
        whole = np.full(len(odd), self.shape[2])
        if not (is_sound and decode_rows(stored, starts[odd], lengths[odd], whole, tiles.block, image[odd])):
            raise InputError(f"the file is damaged: a tile of channel {channel} does not decode; download it again")
        return image


@dataclass(frozen=True)
class StoredPart:
    """A box of a stored cube, as a range along each axis."""

    stored: StoredCube
    ranges: tuple[range, ...]
    ndim = 3
    dtype = np.dtype("f4")  # sums and products of int16 counts would overflow without a word

    @property
    def shape(self) -> tuple[int, ...]:
        """The box's size."""
        return tuple(map(len, self.ranges))

    @property
    def axis(self) -> int:
        """That of the channels."""
        return self.stored.axis

    def cut(self, index: tuple[slice, ...]) -> "StoredPart":
        """A box within this one."""
        return StoredPart(self.stored, tuple(span[part] for span, part in zip(self.ranges, index, strict=True)))

    def rows(self, channel: int, rows: np.ndarray, widths: np.ndarray | None = None) -> np.ndarray:
        """As `HalphaCube.read_rows`."""
        channels, (heights, columns) = self.ranges[self.axis], self.ranges[: self.axis] + self.ranges[self.axis + 1 :]
        ends = np.full(len(rows), columns.stop) if widths is None else widths + columns.start
        return self.stored.rows(channels[channel], rows + heights.start, ends)[:, columns.start : columns.stop]

    def spectra(self, rows: np.ndarray, columns: np.ndarray, channels: np.ndarray) -> np.ndarray | None:
        """As `StoredCube.spectra`."""
        return self.stored.spectra(
            *(own + span.start for own, span in zip((rows, columns, channels), self.ranges, strict=True))
        )

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        part = self.cut(index)
        block = np.empty(part.shape, self.dtype)
        for channel, plane in enumerate(np.moveaxis(block, self.axis, 0) if block.size else ()):
            plane[:] = part.rows(channel, np.arange(len(plane)))
        return block
