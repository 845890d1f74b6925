import cv2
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


def _mottles(seed, *grains):
    noise = np.random.default_rng(seed).standard_normal((900, 1800), "f4")
    return sum(plane / plane.std() for plane in (cv2.GaussianBlur(noise, (0, 0), grain) for grain in grains))


def _depth_on_the_left_over_the_right(departure, gain=1):
    """Of two equal filaments that are laid over these surroundings."""
    departure[444:456, 300:400] = departure[444:456, 1400:1500] = -0.25
    contrast = equalized(1 + gain * cv2.GaussianBlur(departure, (0, 0), 1), np.ones(departure.shape, "u1"))
    return contrast[447:453, 310:390].mean() / contrast[447:453, 1410:1490].mean()


@pytest.mark.parametrize("seed", range(3))
def test_an_active_region_does_not_weaken_the_filament_in_it(seed):
    rows, columns = np.indices((900, 1800))
    active = (np.hypot(rows - 450, columns - 350) < 150) & (abs(rows - 450) > 25)
    departure = 0.02 * _mottles(seed, 1.5, 4) + 0.1 * active * _mottles(seed + 10, 5)
    assert _depth_on_the_left_over_the_right(departure.astype("f4")) == pytest.approx(1, abs=0.1)


def test_enhancing_one_side_does_not_deepen_its_filament():
    gain = np.interp(np.arange(1800), [700, 1100], [1.4, 1]).astype("f4")
    assert _depth_on_the_left_over_the_right(0.02 * _mottles(0, 1.5, 4), gain) == pytest.approx(1, abs=0.1)


def test_a_restless_end_of_a_long_field_is_not_magnified():
    quiet = 0.02 * np.tile(_mottles(0, 1.5, 4)[:450], 2)
    departure = quiet * np.where(np.arange(3600) < 850, 2.5, 1).astype("f4")
    contrast = equalized(1 + departure, np.ones(departure.shape, "u1"))
    assert contrast[:, :200].std() / contrast[:, -1000:].std() < 2.5 * 1.1
