"""Chirality and kind, on fibrils and plage that are drawn on the globe."""

import json

import astropy.units as u
import numpy as np
import pytest
from drawn import START, sky_map
from scipy import ndimage

import chasefil

SIDE, RADIUS = 420, 955.0


def scene(skew, place=(0, 200), plage=0, seed=0, scale=1.0):
    """A filament along a parallel, among fibrils turned ``skew`` degrees anticlockwise from it on the surface."""
    y, x = (np.indices((SIDE, SIDE)) - (SIDE - 1) / 2) * scale + np.array(place[::-1])[:, None, None]
    z = np.sqrt(np.maximum(RADIUS**2 - x**2 - y**2, 1))
    west, north = (
        np.arctan2(x, z) * np.hypot(*place[:1], np.sqrt(RADIUS**2 - np.dot(place, place))),
        np.arcsin(np.clip(y / RADIUS, -1, 1)) * RADIUS,
    )
    west, north = (one - one[SIDE // 2, SIDE // 2] for one in (west, north))
    noise = np.random.default_rng(seed).normal(size=(1400, 1400))
    cos, sin = np.cos(np.radians(skew)), np.sin(np.radians(skew))
    turned = np.array([north * cos - west * sin, west * cos + north * sin]) + 700
    fibrils, mottles = (
        ndimage.map_coordinates(ndimage.gaussian_filter(noise, size), turned, order=1) for size in ((1.2, 7), 2)
    )
    texture = np.where(abs(north) < 25, fibrils / fibrils.std(), mottles / mottles.std())
    mask = (abs(north) < 5) & (abs(west) < 120)
    bright = plage * (abs(north - 40) < 12) * (abs(west) < 100)
    return 100 * (1 + 0.05 * texture + bright) * np.where(mask, 0.6, 1), mask


def measured(data, mask, place=(0, 200), scale=1.0, **options):
    return chasefil.FilamentCatalog.from_mask(mask, sky_map(data, scale, place, **options))


@pytest.mark.parametrize("place", [(0, 300), (0, -300), (520, 300), (-450, -400)])
@pytest.mark.parametrize(("skew", "expected"), [(-25, "dextral"), (25, "sinistral")])
def test_right_bearing_fibrils_are_dextral_anywhere(place, skew, expected):
    assert measured(*scene(skew, place), place).to_table()["chirality"][0] == expected


def test_a_mirror_gives_the_opposite_and_a_turn_the_same():
    data, mask = scene(-4, (0, 0), seed=3)
    plain = measured(data, mask, (0, 0))[0].measurements()["odds"]
    assert measured(data[:, ::-1], mask[:, ::-1], (0, 0))[0].measurements()["odds"] == pytest.approx(-plain, rel=0.05)
    assert measured(np.rot90(data), np.rot90(mask), (0, 0))[0].measurements()["odds"] == pytest.approx(plain, rel=0.05)
    assert abs(plain) > 1


@pytest.mark.parametrize(("scale", "blur"), [(3, 0), (1, 4)])
def test_coarse_pixels_and_blur_give_no_chirality(scale, blur):
    data, mask = scene(-25, (0, 0), scale=scale)
    row = measured(ndimage.gaussian_filter(data, blur), mask, (0, 0), scale).to_table()[0]
    assert row["chirality"] == "unknown"
    assert np.isnan(row["chirality_confidence"])


def test_a_track_pools_its_sightings_and_the_hek_export_carries_that(tmp_path):
    frames = [measured(*scene(skew, seed=step), time=START + step * 20 * u.min) for step, skew in enumerate((-25, 2))]
    assert frames[1].to_table()["chirality"][0] != "dextral"
    tracks = chasefil.FilamentTracker().track(frames)
    assert tracks.to_table()["chirality"].tolist() == ["dextral"] * 2
    assert tracks.summary()["chirality"].tolist() == ["dextral"]
    records = json.loads(chasefil.export_hek(tracks, tmp_path / "hek.json").read_text())["result"]
    assert [record["fi_chirality"] for record in records] == [1, 1]


@pytest.mark.parametrize(
    ("place", "plage", "kind"),
    [((0, 200), 0, "quiescent"), ((0, 200), 0.4, "active_region"), ((0, 720), 0, "polar_crown")],
)
def test_kind(place, plage, kind):
    assert measured(*scene(0, place, plage), place).to_table()["kind"][0] == kind
