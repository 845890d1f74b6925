import numpy as np
import pytest

from chasefil.segmentation.contrast import equalized


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (9, 9), (17, 33), (255, 257)])
def test_a_field_of_any_shape_keeps_it(shape):
    image = np.random.default_rng(0).normal(1, 0.03, shape).astype("f4")
    usable = np.ones(shape, "u1")
    usable[::8, ::8] = 0  # all that the coarse octaves would sample
    for inside in (np.ones(shape, "u1"), usable):
        contrast = equalized(image, inside)
        assert contrast.shape == shape
        assert np.isfinite(contrast).all()
