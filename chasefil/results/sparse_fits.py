"""Writing and reading mostly empty images as tile-compressed FITS extensions, without loss.

Filaments cover a hundredth of a frame. astropy would compress every empty tile of every image anew, which takes
longer than finding the filaments. Here the empty tiles all point at one copy, as the FITS standard allows.
"""

import zlib
from collections.abc import Mapping
from typing import Any

import imagecodecs
import numpy as np
from astropy.io import fits

from chasefil.exceptions import InputError
from chasefil.readers.checks import check_size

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

        table = {"TFIELDS": 1, "TTYPE1": "COMPRESSED_DATA", "ZIMAGE": True, "ZCMPTYPE": "GZIP_1", "ZQUANTIZ": "NONE"}
        grid = {
            "ZNAXIS": 2,
            "ZNAXIS1": shape[1],
            "ZNAXIS2": shape[0],
            "ZTILE1": min(TILE, shape[1]),
            "ZTILE2": min(TILE, shape[0]),
        }
        self._shared_cards = _text_of(table | grid | dict(cards))

    def extension(self, name: str, values: np.ndarray, unit: str = "") -> bytes:
        """The bytes of one extension. Elsewhere, an image of floats is NaN, and one of integers is 0."""
        kind = values.dtype.str[1:]
        tiles = np.full((len(self._filled) + 1, TILE * TILE), np.nan if kind[0] == "f" else 0, f">{kind}")
        tiles[self._slot, self._place] = values
        empty_sizes, which = np.unique(self._sizes, return_inverse=True)
        which[self._filled] = len(empty_sizes) + np.arange(len(self._filled))
        contents = [tiles[-1, :size] for size in empty_sizes]
        contents += [tile[:size] for tile, size in zip(tiles, self._sizes[self._filled], strict=False)]
        packed = [imagecodecs.gzip_encode(content.tobytes(), level=1) for content in contents]
        lengths = np.array([len(tile) for tile in packed])
        data = np.c_[lengths, np.cumsum(lengths) - lengths][which].astype(">i4").tobytes() + b"".join(packed)

        first = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 8, "NAXIS2": len(self._sizes)}
        own = {"TFORM1": f"1PB({lengths.max()})", "ZBITPIX": _BITPIX[kind], "EXTNAME": name, "BUNIT": unit}
        header = (
            _text_of(first | {"PCOUNT": int(lengths.sum()), "GCOUNT": 1}) + self._shared_cards + _text_of(own) + "END"
        )
        return (header + " " * (-len(header) % BLOCK)).encode("ascii") + data + bytes(-len(data) % BLOCK)


def _text_of(cards: Mapping[str, Any]) -> str:
    return "".join(fits.Card(key, value).image for key, value in cards.items())


def read_sparse(table: fits.BinTableHDU, content: bytes) -> tuple[tuple[int, int], np.ndarray, np.ndarray]:
    """The shape, the filled pixels and their values, from an extension and its data. Each copy is decoded once."""
    header = table.header
    if header["ZCMPTYPE"] != "GZIP_1" or header["NAXIS1"] != 8:
        raise InputError(f"its {table.name} have been edited; to correct a mask, use export_masks and --masks")
    (height, width), (rows, columns) = ((header[f"{key}2"], header[f"{key}1"]) for key in ("ZNAXIS", "ZTILE"))
    check_size((height, width))
    kind = ">" + {bits: kind for kind, bits in _BITPIX.items()}[header["ZBITPIX"]]
    pointers = np.frombuffer(content, ">i4", 2 * header["NAXIS2"]).reshape(-1, 2)
    heap, filled, pixels, values = header.get("THEAP", pointers.nbytes), {}, [np.zeros(0, int)], [np.zeros(0, kind)]
    for number, (length, start) in enumerate(pointers.tolist()):
        if start not in filled:
            packed = content[heap + start : heap + start + length]
            tile = np.frombuffer(zlib.decompressobj(31).decompress(packed, 8 * rows * columns), kind)
            places = np.flatnonzero(~np.isnan(tile) if kind[1] == "f" else tile)
            filled[start] = places, tile[places]
        if len(filled[start][0]):
            top, left = np.multiply(divmod(number, -(-width // columns)), (rows, columns))
            down, across = np.divmod(filled[start][0], min(columns, width - left))
            pixels.append((top + down) * width + left + across)
            values.append(filled[start][1])
    order = np.argsort(found := np.concatenate(pixels))
    return (height, width), found[order], np.concatenate(values)[order].astype(kind[1:])
