"""Writing mostly empty images as tile-compressed FITS extensions, without loss.

Filaments cover a hundredth of a frame. astropy would compress every empty tile of every image anew, which takes
longer than finding the filaments. Here the empty tiles all point at one copy, as the FITS standard allows.
"""

import gzip
from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.io import fits

TILE = 64
BLOCK = 2880
_BITPIX = {"u1": 8, "i2": 16, "i4": 32, "f4": -32, "f8": -64}


class SparseImages:
    """Encodes images of one shape that have values only at the same ``pixels``, as indices into the flat grid."""

    def __init__(self, shape: tuple[int, int], pixels: np.ndarray, cards: Mapping[str, Any]) -> None:
        heights, widths = (np.minimum(size - np.arange(0, size, TILE), TILE) for size in shape)
        rows, columns = np.divmod(pixels, shape[1])
        self._sizes = np.outer(heights, widths).ravel()
        self._filled, self._slot = np.unique(rows // TILE * len(widths) + columns // TILE, return_inverse=True)
        self._place = rows % TILE * widths[columns // TILE] + columns % TILE

        self._header = fits.BinTableHDU.from_columns([fits.Column("COMPRESSED_DATA", "1PB()")]).header
        self._header.update(
            NAXIS2=len(self._sizes), ZIMAGE=True, ZCMPTYPE="GZIP_1", ZQUANTIZ="NONE", ZBITPIX=8, ZNAXIS=2
        )
        self._header.update(ZNAXIS1=shape[1], ZNAXIS2=shape[0], ZTILE1=min(TILE, shape[1]), ZTILE2=min(TILE, shape[0]))
        self._header.update(cards)

    def extension(self, name: str, values: np.ndarray, unit: str = "") -> bytes:
        """The bytes of one extension. Elsewhere, an image of floats is NaN, and one of integers is 0."""
        kind = values.dtype.str[1:]
        tiles = np.full((len(self._filled) + 1, TILE * TILE), np.nan if kind[0] == "f" else 0, f">{kind}")
        tiles[self._slot, self._place] = values
        empty_sizes, which = np.unique(self._sizes, return_inverse=True)
        which[self._filled] = len(empty_sizes) + np.arange(len(self._filled))
        contents = [tiles[-1, :size] for size in empty_sizes]
        contents += [tile[:size] for tile, size in zip(tiles, self._sizes[self._filled], strict=False)]
        packed = [gzip.compress(content.tobytes(), 1, mtime=0) for content in contents]
        lengths = np.array([len(tile) for tile in packed])
        data = np.c_[lengths, np.cumsum(lengths) - lengths][which].astype(">i4").tobytes() + b"".join(packed)

        self._header.update(PCOUNT=int(lengths.sum()), TFORM1=f"1PB({lengths.max()})", ZBITPIX=_BITPIX[kind])
        self._header.update(EXTNAME=name, BUNIT=unit)
        return self._header.tostring().encode("ascii") + data + bytes(-len(data) % BLOCK)
