"""Many Rice tiles at once, by imagecodecs' decoder.

A row takes ten microseconds, so threads that call it from Python spend as long again in handing over the GIL. Where the
platform shows the decoder's C function, a compiled loop calls that instead, without the GIL.
"""

import ctypes
from functools import cache
from importlib.util import find_spec
from typing import Any

import imagecodecs
import numpy as np

from chasefil._util.compiling import compiled

BYTES_LEFT = -4  # the decoder's status for a row that was stopped early


def decode_rows(
    stored: np.ndarray, starts: np.ndarray, lengths: np.ndarray, widths: np.ndarray, block: int, image: np.ndarray
) -> bool:
    """Fill each row of an int16 image, up to its width, from its tile in ``stored``. False if one is damaged."""
    # The decoder is given bare addresses, so nothing else keeps it within the two arrays.
    if len(starts) != len(image) or ((starts < 0) | (starts + lengths > len(stored))).any():
        return False
    widths = widths.clip(1, image.shape[1])
    if (decoder := _decoder()) is not None:
        tiles = np.c_[
            starts + stored.ctypes.data, lengths, image.ctypes.data + image.strides[0] * np.arange(len(image)), widths
        ]
        return bool(_decode_all(decoder, tiles.astype("i8"), block))
    content: Any = stored.data
    try:
        for row, start, length, width in zip(image, starts.tolist(), lengths.tolist(), widths.tolist(), strict=True):
            imagecodecs.rcomp_decode(content[start : start + length], nblock=block, out=row[:width])
    except (imagecodecs.RcompError, ValueError):
        return False
    return True


@cache
def _decoder() -> Any:
    extension = find_spec("imagecodecs._rcomp")
    if (decoder := getattr(extension and ctypes.CDLL(extension.origin), "rdecomp_short", None)) is not None:
        # As in CFITSIO: the bytes and their number, the pixels and their number, and the size of a block.
        decoder.argtypes = [ctypes.c_ssize_t, ctypes.c_int, ctypes.c_ssize_t, ctypes.c_int, ctypes.c_int]
        decoder.restype = ctypes.c_int
    return decoder


@compiled
def _decode_all(decoder: Any, tiles: np.ndarray, block: int) -> bool:
    for row in range(len(tiles)):
        source, length, target, width = tiles[row, 0], tiles[row, 1], tiles[row, 2], tiles[row, 3]
        if length < 3 or decoder(source, length, target, width, block) not in (0, BYTES_LEFT):
            return False
    return True
