"""The Rice decoder, against the encoder of CFITSIO that imagecodecs holds."""

import imagecodecs
import numpy as np
import pytest

from chasefil.readers.rice import decode_rows


def decoded(tile, size, width, block=32):
    row = np.zeros((1, size), "i2")
    stored = np.frombuffer(tile, "u1")
    return row[0] if decode_rows(stored, np.array([0]), np.array([len(tile)]), np.array([width]), block, row) else None


def rows(size):
    random = np.random.default_rng(size)
    yield np.full(size, -7)
    yield random.choice([-32768, 32767], size)
    for noise in 2.0 ** np.arange(-2, 16):
        yield random.normal(300, noise, size)
        # A cosmic ray among quiet pixels is a run of zeros that spans many words.
        yield random.normal(0, 1, size) + noise * (random.random(size) < 0.03)


@pytest.mark.parametrize("block", [16, 32])
@pytest.mark.parametrize("size", [1, 3, 32, 33, 517])
def test_every_kind_of_block_decodes_whole_and_in_part(size, block):
    for row in rows(size):
        row = row.clip(-32768, 32767).astype("i2")
        tile = imagecodecs.rcomp_encode(row, nblock=block)
        for width in {size, size // 2, size - 1}:
            assert np.array_equal(decoded(tile, size, width, block), row * (np.arange(size) < width))


def test_a_tile_that_is_cut_off_or_too_long_is_damaged():
    tile = imagecodecs.rcomp_encode(np.random.default_rng(0).normal(300, 5, 500).astype("i2"))
    assert all(decoded(tile[:length], 500, 500) is None for length in range(len(tile)))
    assert decoded(tile + b"\0", 500, 500) is None


def test_random_bytes_are_damaged():
    random = np.random.default_rng(0)
    assert sum(decoded(random.bytes(400), 500, 500) is not None for _ in range(1000)) < 10
