"""Coarse channels, two clouds, mass, and the wavelength scale."""

import astropy.constants as constants
import astropy.units as u
import numpy as np
import pytest
from drawn import KMS, REST, cloudy, cube_of, profile
from scipy import ndimage

import chasefil
from chasefil import CloudFlag, CloudModel

OFFSETS = np.arange(-60, 47) * 0.0485
QUIET = profile(OFFSETS)
MASK = np.zeros((70, 120), bool)
MASK[30:40, 25:95] = True
COUNT = MASK.sum()


def _field(offsets, *clouds):
    spectra = np.tile(profile(offsets)[:, None, None], MASK.shape)
    for cloud in clouds:
        spectra[:, MASK] = cloudy(offsets, spectra[:, MASK], *(np.broadcast_to(one, COUNT) for one in cloud))
    return spectra


def _cube(spectra, offsets=OFFSETS, sigma=3, **options):
    return cube_of(spectra + np.random.default_rng(0).normal(0, sigma, spectra.shape), REST + offsets, **options)


@pytest.mark.parametrize(("step", "channels"), [(0.25, 17), (0.25, 7), (0.4, 7), (0.4, 5), (0.5, 9), (0.5, 5)])
@pytest.mark.parametrize("velocity", [-12, 0, 7])
def test_coarse_channels_give_the_same_velocity_wherever_they_fall(step, channels, velocity):
    for phase in (-0.5, -0.3, 0, 0.2, 0.4):
        centers = (np.arange(channels) - channels // 2 + phase) * step
        fine = (centers[:, None] + (np.arange(12) - 5.5) / 12 * step).ravel()
        spectra = _field(fine, (velocity, 1.2, 150, 0.35)).reshape(channels, 12, *MASK.shape).mean(1)
        fit = CloudModel().fit(_cube(spectra, centers, 1), MASK)
        # Where one channel of five holds nearly all of the cloud, the data leave over 1 km/s open, as the error says.
        limit = max(0.5, 0.5 * float(np.nanmedian(fit.velocity_error.data))) if channels == 5 else 0.5
        assert np.nanmedian(fit.velocity.data) == pytest.approx(velocity, abs=limit), phase


@pytest.mark.parametrize(("blue", "red"), [(-12.5, 12.5), (-15, 15), (-35, 0), (-70, 10), (5, 45)])
def test_two_clouds_are_told_apart_and_flagged_by_default(blue, red):
    cube = _cube(_field(OFFSETS, (blue, 1.0, 150, 0.3), (red, 1.2, 170, 0.33)))
    fit = CloudModel(components=2).fit(cube, MASK)
    for component, true in zip(fit.components, (blue, red), strict=True):
        assert np.median(np.nan_to_num(abs(component.velocity.data[MASK] - true), nan=99)) < 1.5
    table = fit.spectrum((35, 50))
    assert (table["observed"] - table["model"]).std() < 4
    default = CloudModel().fit(cube, MASK)
    assert np.mean(default.flags.data[MASK] & CloudFlag.POOR_FIT > 0) > 0.9
    if blue != -red:
        assert np.nanmedian(default.velocity.data) == pytest.approx(max(blue, red, key=abs), abs=1.5)


def test_single_clouds_are_not_split():
    random = np.random.default_rng(1)
    truth = [random.uniform(*limit, COUNT) for limit in ((-30, 30), (0.4, 3), (100, 220), (0.25, 0.55))]
    blue, red = CloudModel(components=2).fit(_cube(_field(OFFSETS, truth)), MASK).components
    held = np.isfinite([blue.velocity.data[MASK], red.velocity.data[MASK]])
    assert held.all(0).mean() < 0.02
    assert held.any(0).mean() > 0.99
    assert np.nanmedian(blue.velocity.data) < -10 < 10 < np.nanmedian(red.velocity.data)


@pytest.mark.parametrize("given", [False, True])
def test_correlated_noise_gives_no_more_clouds_and_true_errors(given):
    noise = ndimage.median_filter(np.random.default_rng(2).normal(0, 8, (len(OFFSETS), *MASK.shape)), (3, 1, 3))
    bare, covered = (
        CloudModel().fit(_cube(_field(OFFSETS, *clouds) + noise, sigma=0), MASK, QUIET if given else None)
        for clouds in ((), [(4, 1.2, 150, 0.35)])
    )
    assert np.isfinite(bare.velocity.data[MASK]).mean() < 0.02
    assert 0.6 < np.mean(abs(covered.velocity.data[MASK] - 4) < covered.velocity_error.data[MASK]) < 0.76


def test_mass_and_equivalent_width_are_those_of_a_calculation_by_hand():
    cube = _cube(_field(OFFSETS, (0, 1.5, 150, 0.3)), sigma=0.5)
    catalog = chasefil.FilamentCatalog.from_mask(MASK, cube)
    fit = CloudModel(thickness=4 * u.Mm, ionization=0.5, ionization_error=0.1).fit(cube, catalog)

    electron_radius = constants.e.gauss**2 / (constants.m_e * constants.c**2)
    excited = 1.5 * 0.3 * u.AA / (np.sqrt(np.pi) * electron_radius * 0.641 * (REST * u.AA) ** 2) / (4 * u.Mm)
    column = 3.2e8 * np.sqrt(excited.to_value(u.cm**-3)) / u.cm**3 / 0.5 * 4 * u.Mm
    assert np.median(fit.column_density.quantity[MASK]).value == pytest.approx(column.to_value(u.cm**-2), rel=0.01)
    pixel = (cube.disk.viewpoint.distance * u.m - constants.R_sun) * (1 * u.arcsec).to_value(u.rad)
    row = catalog.to_table(fit)[0]
    assert row["mass"].value == pytest.approx(
        (1.34 * constants.m_p * column * COUNT * pixel**2).to_value(u.kg), rel=0.01
    )
    assert float(row["mass_error"] / row["mass"]) == pytest.approx(np.hypot(0.25, 0.2), rel=0.02)
    # The drawn line has no wings, so its continuum is taken to lie 19 % higher; disk centre is 21 % over the mean.
    added = (QUIET - cloudy(OFFSETS, QUIET, 0.0, 1.5, 150, 0.3)).sum() * 0.0485 / 1000
    share = COUNT / (np.pi * cube.disk.viewpoint.solar_radius**2)
    assert row["equivalent_width"].value == pytest.approx(added * share * 1.21 / 1.22, rel=0.05)


def test_two_clouds_and_mass_are_stored_and_follow_the_track(scan_file, tmp_path):
    model = CloudModel(components=2)
    run = chasefil.run(scan_file, tmp_path, cloud_model=model, report=False, progress=False)
    fresh = model.fit(chasefil.read_cube(scan_file), run.filaments(0))
    for stored, fitted in zip(run.cloud(0).components, fresh.components, strict=True):
        np.testing.assert_allclose(stored.velocity.data, fitted.velocity.data, atol=1e-3)
    row = run.catalog[0]
    assert 1e10 * u.kg < row["mass"] < 1e14 * u.kg
    history = run.tracks[row["track"]].to_table()[0]
    assert (history["mass"], history["equivalent_width"]) == (row["mass"], row["equivalent_width"])


@pytest.mark.parametrize("kind", ["WAVE", "AWAV"])
@pytest.mark.parametrize("velocity", [0, 25])
@pytest.mark.parametrize("window", [(-3, 3), (-4.5, 2.5), (-2.5, 5)])
def test_a_small_prominence_keeps_its_velocity_in_vacuum_and_in_air(kind, velocity, window):
    offsets = np.arange(*window, 0.05)
    spectra = np.random.default_rng(0).normal(10, 1, (len(offsets), 60, 60))
    spectra[:, 3:8, 40:46] += 300 * np.exp(-(((offsets - velocity / 45.68) / 0.3) ** 2))[:, None, None]
    cube = cube_of(spectra, offsets + (6564.63 if kind == "WAVE" else REST), center=(1100, 0), kind=kind)
    assert np.median(cube.moments().velocity.data[3:8, 40:46]) == pytest.approx(velocity, abs=1.5)


@pytest.mark.parametrize("error", [-1, 0.5, 1])
def test_wavelengths_that_are_off_change_no_velocity(error):
    cube = _cube(_field(OFFSETS, (5, 1.2, 150, 0.35)), OFFSETS + error)
    with pytest.warns(chasefil.ChasefilWarning, match="taken as at rest"):
        fit = CloudModel().fit(cube, MASK)
    assert np.nanmedian(fit.velocity.quantity).to_value(KMS) == pytest.approx(5, abs=0.1)


def test_a_field_full_of_a_fast_cloud_is_not_taken_for_a_wrong_scale():
    spectra = np.tile(cloudy(OFFSETS, QUIET, -30.0, 3, 100, 0.3)[:, None, None], (9, 9))
    assert cube_of(spectra, REST + OFFSETS).rest_wavelength.value == pytest.approx(REST, abs=0.02)
