import subprocess
import sys

import astropy.units as u
import numpy as np
import pytest
from drawn import KMS, REST, cloudy, cube_of, profile
from scipy import ndimage

import chasefil
from chasefil import CloudFlag, CloudModel

OFFSETS = np.arange(-60, 47) * 0.0485
QUIET = profile(OFFSETS)
NAMES = ("velocity", "optical_depth", "source", "doppler_width")


def _clouds(seed=0, shape=(30, 40), speed=20):
    random = np.random.default_rng(seed)
    limits = ((-speed, speed), (0.5, 3), (100, 220), (0.25, 0.45))
    return [random.uniform(*limit, shape) for limit in limits]


def _fit(spectra, model=None, **options):
    everything = np.ones(spectra.shape[1:], bool)
    return (model or CloudModel()).fit(cube_of(spectra, REST + OFFSETS, **options), everything, background=QUIET)


def _noise(shape, sigma=4):
    return np.random.default_rng(1).normal(0, sigma, shape)


def _in_surroundings(truth, background, **options):
    """A bar of clouds in a field of 90 by 200 pixels, whose ``background`` is (channel, y, x)."""
    mask = np.zeros((90, 200), bool)
    mask[40:50, 30:170] = True
    spectra = np.broadcast_to(background, (len(OFFSETS), *mask.shape)).copy()
    spectra[:, mask] = cloudy(OFFSETS, spectra[:, mask], *truth)
    return cube_of(spectra + _noise(spectra.shape), REST + OFFSETS, **options), mask


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_noiseless_clouds_are_recovered(preset):
    truth = _clouds()
    fit = _fit(cloudy(OFFSETS, QUIET, *truth), CloudModel(preset=preset), unit=u.ct)
    assert fit.velocity.data == pytest.approx(truth[0], abs=0.03)
    for name, expected in zip(NAMES[1:], truth[1:], strict=True):
        assert getattr(fit, name).data == pytest.approx(expected, rel=0.005)
    assert [getattr(fit, name).unit for name in NAMES] == [KMS, u.one, u.ct, u.AA]
    assert not fit.flags.data.any()


@pytest.mark.parametrize("dead", [0, -1, np.nan, np.inf])
def test_dead_channels_in_a_given_background_are_left_out(dead):
    truth, background = _clouds(shape=(6, 8)), QUIET.copy()
    background[[0, 45, 60]] = dead
    cube, everything = cube_of(cloudy(OFFSETS, QUIET, *truth), REST + OFFSETS), np.ones((6, 8), bool)
    assert CloudModel().fit(cube, everything, background=background).velocity.data == pytest.approx(truth[0], abs=0.1)
    background[20:] = dead
    with pytest.raises(chasefil.InputError, match="positive values"):
        CloudModel().fit(cube, everything, background=background)


def test_a_cloud_is_found_anywhere_in_the_window():
    truth = _clouds()
    truth[0] = np.linspace(-125, 95, 1200).reshape(30, 40)
    spectra = cloudy(OFFSETS, QUIET, *truth)
    fit = _fit(spectra + _noise(spectra.shape))
    assert (abs(fit.velocity.data - truth[0]) < 5 * fit.velocity_error.data).all()
    assert np.percentile(fit.velocity_error.data, 95) < 1
    assert fit.flags.data[0, 0] & CloudFlag.WINDOW_EDGE
    assert not fit.flags.data[5:25].any()


@pytest.mark.parametrize("background", ["given", "uniform ring", "mottled ring"])
def test_errors_are_true(background):
    truth = _clouds(shape=1400)
    hidden = QUIET[:, None, None]
    if background == "mottled ring":
        shift, core, scale = np.random.default_rng(2).normal(0, [[[0.02]], [[0.06]], [[0.01]]], (3, 90, 200))
        shifted = OFFSETS[:, None, None] - shift
        hidden = profile(shifted) * (1 + scale) * (1 + core * np.exp(-((shifted / 0.5) ** 2)))
    cube, mask = _in_surroundings(truth, hidden)
    fit = CloudModel().fit(cube, mask, background=QUIET if background == "given" else None)
    for name, expected in zip(NAMES, truth, strict=True):
        within = abs(getattr(fit, name).data[mask] - expected) < getattr(fit, f"{name}_error").data[mask]
        assert 0.6 < within.mean() < 0.76, name


def test_the_background_follows_rotation_and_brightness_where_the_papers_does_not():
    across = np.linspace(-1, 1, 200)
    rotation = across * 1.0  # km/s
    hidden = profile(OFFSETS[:, None, None] - rotation * REST / 299792.458) * (1 + 0.04 * across)
    truth = [np.broadcast_to(rotation[30:170], (10, 140)).ravel(), 0.5, 150, 0.35]
    cube, mask = _in_surroundings(truth, hidden)
    fit, plain = (CloudModel(preset=preset).fit(cube, mask) for preset in ("default", "paper"))
    ends = np.s_[40:50, 150:170]
    assert abs(np.median(fit.velocity.data[ends])) < 0.3 < 2 < abs(np.nanmedian(plain.velocity.data[ends]))
    assert np.median(fit.zero_wavelength.data[ends]) - REST == pytest.approx(0.6 * REST / 299792.458, abs=0.002)


def test_plage_sunspots_and_other_filaments_stay_out_of_the_ring():
    hidden = np.tile(QUIET[:, None, None], (90, 200))
    hidden[:, 60:72, 30:70] *= 1 + 0.8 * np.exp(-((OFFSETS / 0.5) ** 2))[:, None, None]
    hidden[:, 18:30, 80:110] *= 0.6
    hidden[:, 60:70, 120:170] = cloudy(OFFSETS, QUIET, np.full((1, 1), 10.0), 2, 150, 0.35)
    cube, mask = _in_surroundings([np.full(1400, -3.0), 1.2, 150, 0.35], hidden)
    fit = CloudModel().fit(cube, mask)
    assert np.median(fit.velocity.data[40:50, 30:170], axis=0) == pytest.approx(-3, abs=0.4)
    assert np.median(fit.optical_depth.data[mask]) == pytest.approx(1.2, rel=0.04)


def test_the_background_can_be_a_region_or_a_spectrum_and_comes_back():
    cube, mask = _in_surroundings([np.full(1400, 5.0), 1.2, 150, 0.35], QUIET[:, None, None], unit=u.ct)
    corner = np.s_[:20, :50]
    for background in (corner, cube.spectrum(corner), QUIET * u.ct, ~ndimage.binary_dilation(mask)):
        fit = CloudModel(window=1.5 * u.AA).fit(cube, mask, background=background)
        assert np.median(fit.velocity.data[mask]) == pytest.approx(5, abs=0.1)
    table = fit.spectrum(fit.wcs.pixel_to_world(100, 45))
    assert abs(table["wavelength"].value - REST).max() <= 1.5
    assert table["background"].value == pytest.approx(profile(table["wavelength"].value - REST), abs=1.5)
    assert (table["observed"] - table["model"]).std().value == pytest.approx(4, rel=0.3)


def test_the_instrument_profile_is_taken_out():
    fine = np.arange(-700, 600) * 0.00485
    sharp = np.c_[cloudy(fine, profile(fine), 4.0, 1.0, 150, 0.3), profile(fine)]
    seen, background = ndimage.gaussian_filter1d(sharp, 0.072 / 2.3548 / 0.00485, axis=0)[100:1170:10].T
    cube = cube_of(np.tile(seen[:, None, None], (2, 2)), REST + OFFSETS, meta={"spectral_resolution": 0.072 * u.AA})
    depths = [
        CloudModel(resolution=resolution).fit(cube, np.ones((2, 2)), background).optical_depth.data[0, 0]
        for resolution in (None, 0 * u.AA)
    ]
    assert depths[0] == pytest.approx(1, abs=0.004)
    assert depths[1] < 0.98
    model = chasefil.cloud_spectrum(
        (REST + OFFSETS) * u.AA, background, 4 * KMS, 1, 150, 0.3 * u.AA, resolution=0.072 * u.AA
    )
    assert model == pytest.approx(seen, abs=0.1)


def test_failed_pixels_are_nan_and_flagged_and_two_components_keep_their_value():
    one = cloudy(OFFSETS, QUIET, 5.0, 1.5, 150, 0.35)
    two = cloudy(OFFSETS, cloudy(OFFSETS, QUIET, -45.0, 1.0, 150, 0.3), 20.0, 1.0, 150, 0.3)
    gappy, lost = one.copy(), one.copy()
    gappy[58], lost[40:90] = np.nan, 0
    spectra = np.stack([one, two, QUIET, gappy, lost, cloudy(OFFSETS, QUIET, 5.0, 12, 150, 0.3)], 1)[:, None]
    spectra = np.where(spectra > 0, spectra + _noise(spectra.shape, 2), spectra)
    fit = _fit(spectra)
    assert list(fit.flags.data[0]) == [
        0,
        CloudFlag.POOR_FIT,
        CloudFlag.NO_CLOUD,
        0,
        CloudFlag.MISSING_DATA,
        CloudFlag.AT_BOUND,
    ]
    assert list(np.isnan(fit.velocity.data[0])) == [False, False, True, False, True, False]
    bounded = _fit(spectra, CloudModel(max_velocity=2 * KMS))
    assert np.isnan(bounded.velocity.data[0, 0])
    assert bounded.flags.data[0, 0] & CloudFlag.AT_BOUND


def test_prominences_and_filaments_without_surroundings_are_flagged():
    spectra = cloudy(OFFSETS, QUIET, *_clouds())
    beyond = CloudModel().fit(cube_of(spectra, REST + OFFSETS, center=(1100, 0)), np.ones((30, 40)))
    with pytest.warns(chasefil.ChasefilWarning, match="no chromosphere nearby"):
        whole = CloudModel().fit(cube_of(spectra, REST + OFFSETS), np.ones((30, 40)))
    for fit, flag in ((beyond, CloudFlag.OFF_DISK), (whole, CloudFlag.NO_BACKGROUND)):
        assert (fit.flags.data == flag).all()
        assert np.isnan(fit.velocity.data).all()


def test_a_scan_gives_the_true_velocities_and_their_columns(scan, scan_file):
    cube = chasefil.read_cube(scan_file)
    catalog = chasefil.FilamentCatalog.from_mask(scan.labels, cube)
    fit, inside = CloudModel().fit(cube, catalog), scan.labels > 0
    assert np.nanmedian(abs(fit.velocity.quantity - scan.velocity)[inside]) < 0.4 * KMS
    assert np.nanmedian(abs(fit.optical_depth.data / scan.optical_depth - 1)[inside]) < 0.12
    row, true = catalog.to_table(fit)[0], scan.velocity[scan.labels == 1].value
    assert (row["velocity"].value, row["velocity_spread"].value) == pytest.approx((true.mean(), true.std()), abs=0.2)
    assert row["doppler_width"].value == pytest.approx(0.35, abs=0.02)
    assert np.isnan(CloudModel().fit(cube, catalog[:0]).velocity.data).all()
    with pytest.raises(chasefil.InputError, match="another grid"):
        CloudModel().fit(cube[:, 1:], catalog)


@pytest.mark.parametrize(
    "settings",
    [{"window": 1.5}, {"window": 1 * u.km / u.s}, {"ring": [20, 10] * u.arcsec}, {"preset": "best"},
     {"resolution": 1 * u.AA}, {"max_optical_depth": 0}, {"max_velocity": 0 * KMS}],
)  # fmt: skip
def test_wrong_settings_are_refused(settings):
    with pytest.raises(chasefil.InputError, match=next(iter(settings))):
        CloudModel(**settings)


def test_a_second_process_compiles_nothing(scan_file):
    _fit(cloudy(OFFSETS, QUIET, *_clouds()))
    script = f"""
import numpy as np, chasefil
from chasefil.cloud.solver import _fit_each
cube = chasefil.read_cube({str(scan_file)!r})
chasefil.CloudModel().fit(cube, np.s_[500:505, 500:505])
print(_fit_each.stats.cache_hits.total(), _fit_each.stats.cache_misses.total())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "0"]
