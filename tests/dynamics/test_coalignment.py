import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from drawn import START, sky_map
from scipy import ndimage

import chasefil

TEXTURE = 100 + 60 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(700, 700)), 2)


def _box(frame, left, bottom, right, top):
    return SkyCoord([left, right] * u.arcsec, [bottom, top] * u.arcsec, frame=frame)


def _jittered(step, shift, bar=None):
    """The texture at disk centre, carried west at 9.2 arcsec an hour, and shifted behind the header's back."""
    scene = (
        TEXTURE
        if bar is None
        else TEXTURE
        * (1 - 0.5 * np.exp(-(((np.arange(700)[:, None] - bar) / 4) ** 2)) * (abs(np.arange(700) - 350) < 50))
    )
    data = ndimage.shift(scene, (shift[1], shift[0] + 9.2 * step / 50), order=3)
    return sky_map(data + np.random.default_rng(step).normal(0, 1, data.shape), time=START + 72 * step * u.s)


def test_jitter_of_five_pixels_is_taken_out_to_a_tenth_of_an_arcsec():
    shifts = np.r_[[[0, 0]], np.random.default_rng(1).normal(0, 5, (5, 2))]
    maps = [_jittered(step, shift) for step, shift in enumerate(shifts)]
    series = chasefil.coalign(maps[::-1], _box(maps[0].coordinate_frame, -40.5, -30.5, 39.5, 29.5))
    assert series.meta["jitter"].to_value(u.arcsec) == pytest.approx(shifts, abs=0.1)
    assert series.shape == (6, 61, 81)
    assert (series.data - TEXTURE[319:380, 309:390]).std() < 1.2
    assert (series.axis_world_coords("time")[0] - START).sec == pytest.approx(72 * np.arange(6), abs=1e-3)
    corner = series.wcs.pixel_to_world(0, 0, 0)[0]
    assert (corner.Tx.arcsec, corner.Ty.arcsec) == pytest.approx((-40.5, -30.5), abs=0.01)


def test_sideways_motion_shows_on_a_time_distance_map():
    sway = 8 * np.sin(np.arange(6))
    maps = [_jittered(step, (step % 2 * 4, step % 3 * 3), 350 + offset) for step, offset in enumerate(sway)]
    mask = np.zeros((700, 700), bool)
    mask[346:355, 300:400] = True
    track = chasefil.FilamentTracker().track([chasefil.FilamentCatalog.from_mask(mask, maps[0])])[1]
    found = track.time_distance(maps, width=40 * u.arcsec)
    assert found.distance[found.data.argmin(1)].value == pytest.approx(60 + sway, abs=1.2)


def test_cubes_are_derotated_onto_one_wavelength_grid_with_their_scan_times(sun, scan, scan_file, tmp_path):
    later = sun.scan(2.5 * u.hour, offset=(-8, 3))
    cubes = [chasefil.read_cube(scan_file), chasefil.read_cube(later.write(tmp_path))[3:]]
    filament = chasefil.FilamentCatalog.from_mask(scan.labels, cubes[0])[1]
    series = chasefil.coalign(cubes, filament)
    assert series.shape[:2] == (2, 44)
    assert series.axis_world_coords(1)[0].to_value(u.AA) == pytest.approx(cubes[1].wavelengths.value, abs=1e-4)
    assert np.corrcoef(series.data[:, 20].reshape(2, -1))[0, 1] > 0.97
    assert np.median(abs(series.data[1] / series.data[0] - 1)) < 0.01
    scanned = 46 * filament.pixels[:, 1].mean() / 1056
    assert (series.axis_world_coords("time")[0][0] - scan.disk.viewpoint.time).sec == pytest.approx(scanned, abs=2)
    with pytest.raises(chasefil.InputError, match="all cubes or all Maps"):
        chasefil.coalign([cubes[0], cubes[1].line_center()], filament)


def test_an_unrelated_frame_is_not_shifted_and_says_so():
    first = _jittered(0, (0, 0))
    other = sky_map(np.rot90(TEXTURE), time=START + 72 * u.s)
    with pytest.warns(chasefil.ChasefilWarning, match="too unlike"):
        series = chasefil.coalign([first, other], np.s_[300:400, 300:400])
    assert not series.meta["jitter"].value.any()


def test_a_region_beyond_the_limb_keeps_its_place():
    maps = [sky_map(TEXTURE, center=(1400, 0), time=START + hours * u.hour) for hours in (0, 5)]
    series = chasefil.coalign(maps, np.s_[300:400, 300:400])
    assert series.data == pytest.approx(np.array([TEXTURE[300:400, 300:400]] * 2), abs=0.2)


def test_a_slice_of_a_series_is_an_observation_again(sun):
    scan = sun.scan()
    cubes = [scan.cube(), sun.scan(72 * u.s).cube()]
    x, y = np.argwhere(scan.labels == 1)[:, ::-1].T
    box = np.s_[y.min() - 20 : y.max() + 20, x.min() - 20 : x.max() + 20]
    series, mask = chasefil.coalign(cubes, box), scan.labels[box] == 1
    for cube, inner in ((series[1], np.s_[:]), (series[-1, 3:, 2:], np.s_[2:]), (series[:, :, 2:][0], np.s_[2:])):
        velocity = chasefil.CloudModel().fit(cube, mask[inner]).velocity.data
        assert np.nanmedian(abs(velocity - scan.velocity.value[box][inner])) < 0.4
    images = chasefil.coalign([cube.line_center() for cube in cubes], box)
    assert images[1:, 2:].image(0).data == pytest.approx(series.image(1).data[2:], rel=0.02)
    assert images[:, 2:].image(1).wcs.pixel_to_world(0, 0).Ty.arcsec == pytest.approx(
        cubes[0].disk.to_sky(np.array([box[1].start, box[0].start + 2]))[1], abs=0.01
    )
