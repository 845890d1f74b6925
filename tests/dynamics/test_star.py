import astropy.units as u
import numpy as np
import pytest
from drawn import REST, cloudy, cube_of, profile

import chasefil
from chasefil.simulation import SimulatedSun

OFFSETS = np.arange(-30, 31) * 0.08
RADIUS = np.hypot(*(np.mgrid[:110, :110] - 54.5)) * 18
PATCH = np.zeros((110, 110), bool)
PATCH[60:64, 40:60] = True


def _cube(minutes, depth, gain=1, drift=0):
    spectra = profile(OFFSETS - drift)[:, None, None] * (RADIUS < 955)
    spectra[:, PATCH] = cloudy(OFFSETS - drift, spectra[:, PATCH], np.full(1, -60.0), depth, 150, 0.35)
    cube = cube_of(gain * spectra, REST + OFFSETS, scale=18)
    cube.wcs.wcs.dateobs, cube.wcs.wcs.mjdobs = f"2023-09-16T04:{minutes:02d}:00", np.nan
    return chasefil.HalphaCube(cube.data, cube.wcs)


def test_a_cloud_s_share_of_the_change_whatever_the_exposure_and_the_drift():
    star = chasefil.sun_as_a_star([_cube(5, 1.0, gain=1.3, drift=0.1), _cube(0, 0)], PATCH)
    row = star.to_table()[1]
    added = (profile(OFFSETS) - cloudy(OFFSETS, profile(OFFSETS), -60.0, 1.0, 150, 0.35)).sum() * 0.08 / 1000
    # The drawn line has no wings, so its continuum is taken to lie 27 % higher.
    assert row["change"].value == pytest.approx(added * PATCH.sum() / (RADIUS < 955).sum() / 1.27, rel=0.1)
    assert row["share"].value == pytest.approx(1, abs=0.1)
    assert star.offsets[star.contrast[1].argmin()].value == pytest.approx(-1.31, abs=0.08)
    assert len(star.plot().axes) == 3


def test_an_eruption_is_all_of_the_change_and_part_of_a_disk_is_refused():
    sun = SimulatedSun(eruption=1 * u.min)
    scans = [sun.scan(minutes * u.min, binning=8) for minutes in (0, 2)]
    cubes = [scan.cube() for scan in scans]
    first, second = chasefil.FilamentCatalog.from_mask(scans[0].labels, cubes[0])[:2]
    assert chasefil.sun_as_a_star(cubes, first).to_table()["share"].value[1] == pytest.approx(1, abs=0.15)
    assert abs(chasefil.sun_as_a_star(cubes, second).to_table()["share"][1]) < 0.1
    with pytest.raises(chasefil.InputError, match="all of it is needed"):
        chasefil.sun_as_a_star([cubes[0][:, :300]])
