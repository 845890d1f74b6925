import astropy.units as u
import numpy as np
import pytest
from drawn import REST, START, cube_of, profile, sky_map, stroke
from scipy import ndimage

import chasefil
from chasefil import ProminenceFinder

SIDE, SCALE = 800, 3.0
Y, X = (np.indices((SIDE, SIDE)) - (SIDE - 1) / 2) * SCALE
RADIUS, ANGLE = np.hypot(X, Y), np.degrees(np.arctan2(-X, Y)) % 360
LIMB = 959.0  # arcsec: half a per cent above the photosphere's on 16 September


def block(angle, height, half_width=2.0, base=0):
    return (abs((ANGLE - angle + 180) % 360 - 180) < half_width) & (LIMB + base < RADIUS) & (LIMB + height > RADIUS)


def picture(*prominences, glow=8.0, gain=1, seed=0):
    random = np.random.default_rng(seed)
    spicules = LIMB + 2 * np.interp(ANGLE, np.arange(0, 360, 0.5), random.normal(size=720))
    disk = 100 * (0.6 + 0.4 * np.sqrt(np.maximum(1 - (RADIUS / LIMB) ** 2, 0))) * random.normal(1, 0.03, X.shape)
    sky = glow * np.exp((LIMB - RADIUS) / 200) * (1 + 0.5 * X / LIMB) * random.normal(1, 0.05, X.shape)
    return ndimage.gaussian_filter(
        np.where(spicules > RADIUS, disk, gain * (sky + 25 * np.any([*prominences, X > 1e9], 0))), 0.5
    )


@pytest.mark.parametrize(("glow", "gain"), [(8, 1), (0, 1), (4, 2)], ids=["glowing", "black", "brightened"])
def test_position_angle_height_and_area(glow, gain):
    drawn = {270: block(270, 100), 40: block(40, 60), 0: block(0, 90, 1, base=50)}
    table = ProminenceFinder().detect(sky_map(picture(*drawn.values(), glow=glow, gain=gain), SCALE)).to_table()
    assert (table["position_angle"].value + 1) % 360 - 1 == pytest.approx(list(drawn), abs=0.3)
    assert table["height"].value == pytest.approx(np.array([100, 60, 90]) + LIMB - 954, abs=5)
    assert table["area"].value == pytest.approx(
        [(one & (RADIUS > LIMB + 6)).sum() * 9 for one in drawn.values()], rel=0.25
    )
    assert table["latitude"][1].value == pytest.approx(49.5, abs=0.5)


def test_a_turned_image_gives_the_same_position_angle():
    image = sky_map(np.rot90(picture(block(100, 70))), SCALE, angle=90)
    assert ProminenceFinder().detect(image).to_table()["position_angle"].value == pytest.approx([100], abs=0.3)


def test_no_prominence_is_told_from_none_that_could_be_seen():
    clear, blank = picture(), np.where(RADIUS < LIMB + 3, picture(block(90, 80)), 20)
    found = [ProminenceFinder().detect(sky_map(data, SCALE)) for data in (clear, blank, clear[300:500, 300:500])]
    assert [(len(one), one.sky) for one in found] == [(0, "clear"), (0, "blanked"), (0, "out of view")]


def test_a_cube_gives_the_line_without_the_stray_light():
    offsets = np.arange(-25, 26) * 0.1
    spectra = picture(glow=15) * profile(offsets)[:, None, None].astype("f4") / 100
    spectra[:, block(270, 80)] += 120 * np.exp(-(((offsets - 12 / 45.68) / 0.35) ** 2))[:, None]
    spectra += np.random.default_rng(0).standard_normal(spectra.shape, "f4")
    (row,) = ProminenceFinder().detect(cube_of(spectra, REST + offsets, SCALE)).to_table()
    assert row["velocity"].value == pytest.approx(12, abs=0.3)
    assert row["doppler_width"].value == pytest.approx(0.35, abs=0.01)
    assert row["intensity"].value == pytest.approx(120 / 1230, rel=0.2)
    assert 0 < row["velocity_error"].value < 0.3


def test_a_run_ties_a_prominence_to_the_filament_that_turned_onto_the_limb(tmp_path):
    (tmp_path / "masks").mkdir()
    bar = stroke(np.linspace([810, 260], [850, 370], 200) / SCALE + SIDE / 2, 5, X.shape)
    for day, (data, mask) in enumerate(
        [(picture() * (1 - 0.4 * bar), bar), (picture(block(291, 60), block(249, 50), seed=1), X > 1e9)]
    ):
        image = sky_map(data.astype("f4"), SCALE, time=START + 1.8 * day * u.day)
        image.save(tmp_path / f"{day}.fits")
        sky_map(mask.astype("u1"), SCALE, time=image.date).save(tmp_path / "masks" / f"{day}.fits")
    run = chasefil.run(
        sorted(tmp_path.glob("*.fits")), tmp_path / "out", masks=tmp_path / "masks", progress=False, report=False
    )
    assert run.prominences["track"].tolist() == [1, 0]
    assert run.frames["prominences"].value.tolist() == [0, 2]
    stored = run.file(1).prominences()
    assert np.array_equal(stored.to_table()["height"], run.prominences["height"])
    assert len(stored.plot().lines) == 2


@pytest.mark.parametrize("cut", [np.s_[:, 100:], np.s_[150:, :650], np.s_[300:500, 600:], np.s_[:130]])
def test_a_field_that_cuts_the_disk_keeps_what_it_shows(cut):
    drawn = [block(angle, 70) for angle in range(10, 360, 20)]
    rows, columns = (axis[cut].mean() for axis in (Y, X))
    found = ProminenceFinder().detect(sky_map(picture(*drawn)[cut], SCALE, (columns, rows)))
    assert np.any(drawn, 0)[cut][found.to_mask()].mean() > 0.8
    assert len(found) >= sum(one[cut].sum() == one.sum() for one in drawn) - 2


def test_a_bright_column_of_the_detector_is_no_prominence():
    column = (abs(X + 361.5) < 4) & (RADIUS < LIMB + 160)
    table = ProminenceFinder().detect(sky_map(picture(column, block(270, 100, 0.6)), SCALE)).to_table()
    assert table["position_angle"].value == pytest.approx([270], abs=0.3)
