"""Decoding the Rice tiles of a FITS file (FITS Standard 4.0, section 10.4.1), for 16-bit pixels.

This is the largest cost of a scan. The libraries' decoder reads a byte at a time, and cannot stop in the middle of a
row; this one reads four pixels from each 64-bit word.

A tile holds its first pixel, and then blocks of differences between neighbours. Each block begins with the number
of low bits that its differences store plainly. The rest of each difference is a run of zeros, ended by a one.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from chasefil._util.compiling import compiled, compiled_inline

u8 = np.uint64

#: What a block's first four bits say where its pixels are all equal, and where their differences are stored whole.
CONSTANT, UNCODED = 0, 15
WORD = 56  # bits that a word is sure to hold, since it begins anywhere in its first byte
#: Bytes of ones after a tile, which end every run of zeros. A pixel takes at most 16 bits of them.
PADDING_PER_PIXEL, PADDING = 2, 24


def _counting_zeros(_context: Any, word: Any) -> tuple:
    """The processor's own instruction, which numba has no public name for."""
    return word(word), lambda context, builder, _, values: builder.ctlz(
        values[0], context.get_constant(types.boolean, False)
    )


def _loading_word(_context: Any, tile: Any, bit: Any) -> tuple:
    """A tile's bits from this one on, in one load, as numba's processors are all little-endian."""

    def build(context: Any, builder: Any, _signature: Any, values: tuple) -> Any:
        start, position = context.make_array(tile)(context, builder, values[0]).data, values[1]
        address = builder.gep(start, [builder.lshr(position, position.type(3))])
        word = builder.load(builder.bitcast(address, position.type.as_pointer()), align=1)
        return builder.shl(builder.bswap(word), builder.and_(position, position.type(7)))

    return bit(tile, bit), build


_leading_zeros: Any = intrinsic(_counting_zeros)
_word_at: Any = intrinsic(_loading_word)


@compiled_inline
def _difference(code: u8) -> u8:
    """The codes 0, 1, 2, 3 stand for 0, -1, 1, -2."""
    return code >> u8(1) ^ (u8(0) - (code & u8(1)))


def decode_rows(
    stored: np.ndarray, starts: np.ndarray, lengths: np.ndarray, widths: np.ndarray, block: int, image: np.ndarray
) -> bool:
    """Fill each row of an int16 image, up to its width, from its tile in ``stored``. False if one is damaged.

    Rice has no checksum, but a valid tile ends in its last byte, and damage almost never leaves that so.
    """
    if np.any((starts < 0) | (lengths < 3) | (starts + lengths > len(stored))):
        return False
    tile = np.empty(lengths.max(initial=0) + PADDING_PER_PIXEL * block + PADDING, np.uint8)
    return bool(_decode(stored, starts, lengths, np.minimum(widths, image.shape[1]), block, image, tile))


@compiled
def _decode(
    stored: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    widths: np.ndarray,
    block: int,
    image: np.ndarray,
    tile: np.ndarray,
) -> bool:
    for row in range(len(image)):
        start, length, width = u8(starts[row]), u8(lengths[row]), u8(widths[row])
        for byte in range(length):
            tile[byte] = stored[start + u8(byte)]
        for byte in range(PADDING_PER_PIXEL * block + PADDING):
            tile[length + u8(byte)] = 255
        value, bit, column, pixels = _word_at(tile, u8(0)) >> u8(48), u8(16), u8(0), image[row]
        while column < width:
            kind, end = _word_at(tile, bit) >> u8(60), min(column + u8(block), width)
            bit, low = bit + u8(4), kind - u8(1)
            word = _word_at(tile, bit)
            while kind != CONSTANT and kind != UNCODED and column + u8(4) <= end:
                # What follows the word is loaded meanwhile, so that the next four pixels need not wait for it.
                ahead, used, last = _word_at(tile, bit + u8(WORD)), u8(0), value
                for step in range(4):
                    zeros = _leading_zeros(word)
                    word <<= zeros & u8(63)
                    last += _difference((word >> (u8(63) - low)) + ((zeros - u8(1)) << low))
                    word, used, pixels[column + u8(step)] = word << kind, used + zeros + kind, last
                if used > WORD:
                    break
                word |= ahead >> (u8(WORD) - used)
                value, bit, column = last, bit + used, column + u8(4)
            while column < end:
                if kind == UNCODED:
                    value, bit = value + _difference(_word_at(tile, bit) >> u8(48)), bit + u8(16)
                elif kind != CONSTANT:
                    first = bit
                    while _word_at(tile, bit) >> u8(64 - WORD) == 0:
                        bit += u8(WORD)
                    bit += _leading_zeros(_word_at(tile, bit))
                    value += _difference((_word_at(tile, bit) >> (u8(63) - low)) + ((bit - first - u8(1)) << low))
                    bit += kind
                pixels[column], column = value, column + u8(1)
            if bit > u8(8) * length:
                return False
        if width == image.shape[1] and bit + u8(8) <= u8(8) * length:
            return False
    return True
