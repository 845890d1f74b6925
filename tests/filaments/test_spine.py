import astropy.units as u
import numpy as np
import pytest
from drawn import catalog_of, line, sky_map, stroke
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import chasefil

T = np.linspace(0, 1, 2000)
CURVES = {
    "bar": np.c_[160 * T, 0 * T],
    "arc": 60 * np.c_[np.cos(2.5 * T), np.sin(2.5 * T)],
    "S-curve": np.c_[180 * T, 25 * np.sin(2 * np.pi * T)],
}
SHAPE = (240, 240)


def _spine(mask, **place):
    """Of all the mask as one filament."""
    labels = mask.astype(int)
    labels[-1, -1] = labels[-1, -1] or 2
    return catalog_of(labels, **place)[0].spine()


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize(("width", "scale"), [(4, 1), (11, 1), (11, 2)])
def test_lengths_hold_to_two_per_cent_at_every_angle_and_binning(name, width, scale):
    curve = CURVES[name] - CURVES[name].mean(0)
    length = np.hypot(*np.diff(curve, axis=0).T).sum()
    for angle in np.radians(np.arange(0, 180, 15)):
        turned = curve @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + (120.3, 119.6)
        spine = _spine(stroke(turned / scale, width / scale, SHAPE), scale=scale)
        assert spine.length.to_value(u.arcsec) == pytest.approx(length, rel=0.02)
        assert not spine.barbs


def test_a_spine_runs_from_the_eastern_tip_and_is_smooth_below_the_pixel():
    spine = _spine(stroke(line((200, 150), (40, 100)), 8, SHAPE, round_ends=True))
    x, y = spine.pixels.T
    assert abs(y - 100 - (x - 40) * 50 / 160).max() < 0.5
    assert spine.pixels[0] == pytest.approx((40 - 3.8, 100 - 1.2), abs=1)
    assert spine.coords[0].Tx < spine.coords[-1].Tx


def test_gaps_are_bridged_and_holes_do_not_bend_it():
    mask = stroke(line((20.5, 120), (220.5, 120)), 13, SHAPE)
    mask[:, 80:90] = mask[:, 150:158] = mask[118:123, 110:120] = False
    (filament,) = catalog_of(mask)
    assert filament.spine().length.value == pytest.approx(200, rel=0.02)
    assert abs(filament.spine().pixels[:, 1] - 120).max() < 1.5


def test_a_ring_is_followed_all_the_way_round():
    ring = stroke(120 + 50 * np.c_[np.cos(2 * np.pi * T), np.sin(2 * np.pi * T)], 8, SHAPE, round_ends=True)
    assert _spine(ring).length.value == pytest.approx(2 * np.pi * 50, rel=0.1)


def test_a_blob_is_measured_along_its_long_axis():
    rows, columns = np.indices(SHAPE)
    assert _spine(np.hypot((rows - 100) / 20, (columns - 100) / 24) < 1).length.value == pytest.approx(48, rel=0.05)


@pytest.mark.parametrize(("tip_y", "bearing"), [(150, "left"), (90, "right")])
@pytest.mark.parametrize("turns", [0, 1, 2])
def test_barbs_have_a_base_a_tip_a_length_and_a_bearing(tip_y, bearing, turns):
    mask = stroke(line((20, 120), (220, 120)), 9, SHAPE) | stroke(line((100, 120), (130, tip_y)), 5, SHAPE)
    (barb,) = _spine(np.rot90(mask, turns)).barbs
    assert barb.bearing == bearing
    assert barb.length.value == pytest.approx(np.hypot(30, 30), abs=5)
    assert barb.base.separation(barb.tip).arcsec == pytest.approx(barb.length.value, rel=1e-3)
    assert _spine(np.rot90(mask, turns)[::-1]).barbs[0].bearing != bearing


@given(st.integers(0, 10**6), st.floats(0, 3), st.floats(0.3, 0.99), st.integers(2, 50))
def test_any_shape_has_a_finite_spine_near_its_pixels(seed, smoothness, level, side):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).random((side, 40)), smoothness)
    for filament in catalog_of(field >= np.quantile(field, level)):
        spine = filament.spine()
        assert 0 < spine.length.value < 3 * filament.area.value + 15 * ndimage.label(filament.mask)[1]
        assert (spine.pixels > filament.pixels.min(0) - 3).all()
        assert (spine.pixels < filament.pixels.max(0) + 3).all()


def _bar():
    return catalog_of(stroke(line((39.5, 120), (199.5, 120)), 9, SHAPE))[0]


def test_straightening_an_arc_turns_radius_into_offset():
    rows, columns = np.indices(SHAPE)
    arc = catalog_of(stroke((120, 60) + 80 * np.c_[np.cos(0.5 + 2 * T), np.sin(0.5 + 2 * T)], 10, SHAPE))[0]
    strip = arc.straighten(sky_map(np.hypot(columns - 120, rows - 60)))
    assert strip.across().value == pytest.approx(80 + strip.offset.value, abs=0.3)
    assert strip.offset[-1].value == pytest.approx(20, rel=0.03)
    assert strip.along().value == pytest.approx(80, abs=0.7)


def test_straightening_works_on_another_grid_and_along_a_given_path():
    other = sky_map(np.zeros((200, 200)), 1.7, (10, -5), angle=30)
    other.data[:] = other.wcs.pixel_to_world(*np.indices((200, 200))[::-1]).Tx.arcsec
    strip = _bar().straighten(other)
    assert strip.along().value == pytest.approx(strip.distance.value - 80, abs=0.3)
    assert strip.coords.Tx.arcsec == pytest.approx(strip.data, abs=0.01)
    path = sky_map(np.zeros(SHAPE)).wcs.pixel_to_world([149.5, 149.5], [100, 150])
    across = _bar().straighten(other, path=path, width=0.2 * u.arcmin)
    assert across.across().value == pytest.approx(30 - across.offset.value, abs=0.01)
    assert across.distance[-1].value == pytest.approx(50, abs=0.01)


def test_missing_values_stay_missing_without_eating_into_the_filament():
    filament = _bar()
    strip = filament.straighten(sky_map(np.where(filament.to_mask(), 3.0, np.nan)))
    assert np.isfinite(strip.data).sum() == pytest.approx(filament.area.value, rel=0.03)
    assert np.nanmean(strip.data) == pytest.approx(3)


def test_filaments_of_any_size_stack_on_one_grid():
    ramp = sky_map(np.indices(SHAPE)[1].astype(float))
    short = catalog_of(stroke(line((79.5, 50), (159.5, 50)), 5, SHAPE))[0]
    stack = chasefil.Strip.stack([_bar().straighten(ramp), short.straighten(ramp)])
    assert stack.along().value == pytest.approx(np.linspace(59.5, 179.5, 101), abs=0.5)
    with pytest.raises(chasefil.InputError, match="width"):
        short.straighten(ramp, width=5)


def test_a_strips_wcs_gives_distance_and_offset():
    strip = _bar().straighten(sky_map(np.ones(SHAPE)), width=10 * u.arcsec)
    for one, expected in ((strip, [160, 5] * u.arcsec), (strip.normalized(), [1, 1] * u.one)):
        corner = one.wcs.pixel_to_world(one.data.shape[1] - 1, one.data.shape[0] - 1)
        assert u.allclose(u.Quantity(corner), expected, rtol=0.01)
