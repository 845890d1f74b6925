import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import astropy.units as u
import numpy as np
import pytest
import sunpy.data.test
import sunpy.map
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from suns import MARKS, RADIUS, TIME, View, turn

import chasefil
from chasefil.readers import images
from chasefil.readers.observations import disk_of

UPRIGHT, TURNED = View(), View(turn(20) / 3)
BARE = {"DATE-OBS": TIME}
OBSERVER = {"HGLN_OBS": 40.0, "HGLT_OBS": -3.0, "DSUN_OBS": 1.5043e11}


@pytest.fixture
def saved(tmp_path):
    def save(data, cards):
        fits.writeto(tmp_path / "sun.fits", data, fits.Header(cards), overwrite=True)
        return tmp_path / "sun.fits"

    return save


@pytest.mark.parametrize("cards", [BARE, UPRIGHT.cards() | {"CRPIX2": 720 - 352.6}])
def test_rows_that_run_down_are_read_so(cards, saved):
    flipped = View(np.diag([1, -1]) / 3, center=(385.3, 719 - 352.6))
    assert flipped.error(chasefil.read_image(saved(flipped.image(), cards | {"ROWORDER": "TOP-DOWN"}))) < 1.5


def test_north_is_given_as_the_image_is_displayed(saved):
    flipped = View(np.diag([1, -1]) @ turn(20) / 3)
    path = saved(flipped.image(), BARE | {"ROWORDER": "TOP-DOWN"})
    assert flipped.error(chasefil.read_image(path, north=20 * u.deg)) < 1.5


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ({"CREATOR": "JSol'Ex 3.0", "SOLAR_P": 20.0, "INTI_XC": 385}, "JSol'Ex"),
        ({"SOLAR_P0": 20.0}, "SOLAR_P0"),
        ({"OBSRVTRY": "Kanzelhoehe", "ANGLE": 20.0, "PC1_1": 1.0, "PC2_2": 1.0}, "ANGLE"),
    ],
)
def test_an_orientation_in_doubt_is_refused_until_it_is_given(cards, cause, saved):
    path = saved(TURNED.image(), BARE | cards)
    with pytest.raises(chasefil.ReadError, match=f"{cause}.*--north"):
        chasefil.read_image(path)
    assert TURNED.error(chasefil.read_image(path, north=20 * u.deg)) < 1.5


def test_intis_solar_p_has_been_taken_out_already(saved):
    assert UPRIGHT.error(chasefil.read_image(saved(UPRIGHT.image(), BARE | {"SOLAR_P": 20.0, "INTI_XC": 385}))) < 1.5


@pytest.mark.parametrize(
    "cards",
    [
        {"CD1_1": 3.0, "CD2_2": 3.0, "CDELT1": 0, "CDELT2": 0},
        {"CUNIT1": "Arcseconds", "CUNIT2": "arcsec/pixel", "CDELT1": "3.0"},
        {"CTYPE1": "Solar-X", "CTYPE2": "Solar-Y", "CUNIT1": "", "CUNIT2": "", "WAVEUNIT": -10, "WAVELNTH": 6562.8},
        {"HGLN_OBS": 0.0, "HGLT_OBS": 7.2, "DSUN_OBS": 1.5043e8},
        {"HGLN_OBS": 0.0, "HGLT_OBS": 7.2, "DSUN_OBS": 1.0056},
        {"HGLN_OBS": 0.0, "HGLT_OBS": 0.0, "DSUN_OBS": 0.0},
    ],
)
def test_headers_in_other_notations(cards, saved):
    image = chasefil.read_image(saved(UPRIGHT.image(), UPRIGHT.cards() | cards))
    assert UPRIGHT.error(image) < 0.1
    assert image.rsun_obs.value == pytest.approx(RADIUS, abs=0.2)


@pytest.mark.parametrize(("unit", "step"), [("pixel", 1), ("solRad", 3 / RADIUS)])
def test_a_unit_that_is_no_angle_leaves_the_scale_to_the_limb(unit, step, saved):
    path = saved(UPRIGHT.image(), UPRIGHT.cards(step) | {"CUNIT1": unit, "CUNIT2": unit})
    assert UPRIGHT.error(chasefil.read_image(path)) < 1


def test_a_cubes_north_can_be_given_too(saved):
    spectral = {"CTYPE3": "AWAV", "CUNIT3": "Angstrom", "CRPIX3": 2, "CRVAL3": 6562.82, "CDELT3": 0.5}
    path = saved(np.multiply.outer([1, 0.5, 1], TURNED.image()), TURNED.cards() | spectral | {"SOLAR_P0": 20.0})
    assert TURNED.error(chasefil.read_cube(path, north=20 * u.deg).line_center()) < 0.1


def test_pixels_that_the_header_states_to_be_oblong(saved):
    view = View(np.diag([1 / 2, 1 / 4]), (540, 1060), (525.0, 262.0))
    image = chasefil.read_image(saved(view.image(), view.cards() | {"CDELT1": 2.0, "CDELT2": 4.0}))
    assert view.error(image) < 0.1
    assert "checked" in image.meta["pointing"]


@pytest.mark.parametrize("axis", [0, 2])
def test_a_colour_fits_is_an_image(axis, saved, tmp_path):
    path = saved(np.stack([UPRIGHT.image() * level for level in (1, 0.3, 0.1)], axis), BARE)
    assert UPRIGHT.error(chasefil.read_image(path)) < 1.5
    assert chasefil.run(path, tmp_path / "out", report=False, progress=False).failures == []


def test_a_colour_cameras_mosaic_is_smoothed_away(saved):
    mosaic = UPRIGHT.image() * np.tile([[1, 0.1], [0.1, 0.02]], (360, 380))
    image = chasefil.read_image(saved(mosaic, BARE | {"BAYERPAT": "RGGB", "SWCREATE": "SharpCap"}))
    assert np.corrcoef(image.data.ravel(), UPRIGHT.image().ravel())[0, 1] > 0.99


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ({"CUNIT1": "furlong"}, "WCS cannot be used"),
        ({"CDELT1": "fine"}, "CDELT1 = 'fine' is not a number"),
        ({"DATE-OBS": "last Tuesday"}, "DATE-OBS = 'last Tuesday' is not a time"),
        ({"TIMESYS": "LOCAL"}, "TIMESYS"),
        (OBSERVER | {"DSUN_OBS": 4e3}, "DSUN_OBS"),
        ({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"}, "helioprojective"),
    ],
)
def test_a_header_that_cannot_be_used_is_not_called_damaged(cards, cause, saved):
    with pytest.raises(chasefil.ReadError, match=cause) as refusal:
        chasefil.read_image(saved(UPRIGHT.image(), UPRIGHT.cards() | cards))
    assert "damaged" not in str(refusal.value).partition("sun.fits")[2]


def test_a_fault_of_our_own_is_not_laid_on_the_file(saved, monkeypatch):
    monkeypatch.setattr(images.Description, "of", None)
    with pytest.raises(chasefil.ReadError, match="chasefil failed on this file"):
        chasefil.read_image(saved(UPRIGHT.image(), BARE))


def test_the_result_keeps_who_observed_and_from_where():
    makers = {"TELESCOP": "Solar Patrol", "OBSRVTRY": "Hilltop", "INSTRUME": "Lyot filter"}
    raw = sunpy.map.Map(UPRIGHT.image(), UPRIGHT.cards() | makers | OBSERVER)
    image = chasefil.read_image(raw, date="2023-09-17T00:00")
    assert {key: image.meta[key] for key in makers | OBSERVER} == makers | OBSERVER
    assert image.date.isot == "2023-09-17T00:00:00.000"


def test_an_observer_on_earth_moves_with_a_corrected_date():
    raw = chasefil.read_image((UPRIGHT.image(), {}), date="2023-03-05T00:00")
    with pytest.warns(chasefil.ChasefilWarning, match="plate scale"):
        image = chasefil.read_image(raw, date="2023-07-05T00:00")
    assert image.observer_coordinate.lat.deg == pytest.approx(3.2, abs=0.1)  # B0, from the almanac


def test_every_call_gives_a_map_the_repairs_that_its_file_gets():
    raw = sunpy.map.Map(TURNED.image(), TURNED.cards() | {"ANGLE": 20.0, "OBSRVTRY": "Kanzelhoehe"} | OBSERVER)
    x, y = np.rint(TURNED.optics @ MARKS[0] + TURNED.center).astype(int)
    mask = np.zeros(TURNED.shape)
    mask[y - 3 : y + 4, x - 3 : x + 4] = 1
    for given in (mask, sunpy.map.Map(mask, raw.meta)):
        place = chasefil.FilamentCatalog.from_mask(given, raw)[0].position
        assert (place.Tx.arcsec, place.Ty.arcsec) == pytest.approx(MARKS[0], abs=2)


def test_a_map_that_is_derived_from_a_checked_one_is_checked_again():
    shifted = chasefil.read_image((UPRIGHT.image(), BARE)).shift_reference_coord(30 * u.arcsec, 0 * u.arcsec)
    with pytest.warns(chasefil.ChasefilWarning, match="disk centre"):
        assert disk_of(shifted).center == pytest.approx(UPRIGHT.center, abs=0.3)


def test_a_gong_map_that_was_resampled_and_cut_is_placed_rightly_or_refused():
    view = View(np.eye(2) * 300 / RADIUS, (720, 720), (359.0, 359.0))
    cards = {"TELESCOP": "NSO-GONG", "IMTYPE": "H-ALPHA", "DATE-OBS": TIME, "CTYPE1": "GONGX", "CTYPE2": "GONGY"}
    cards |= {"SOLAR-R": RADIUS, "FNDLMBMI": 300, "FNDLMBMA": 300, "SITE-LAT": 34.3, "SITE-LON": -116.9}
    cards |= dict.fromkeys(("CRPIX1", "CRPIX2", "FNDLMBXC", "FNDLMBYC"), 360.0)
    whole = sunpy.map.Map(view.image(), cards)
    halved = whole.resample([360, 360] * u.pix)

    def cut(image, left, right):
        meta = image.meta | {"crpix1": image.meta["crpix1"] - left, "crpix2": image.meta["crpix2"] - left}
        return type(image)(image.data[left:right, left:right], meta)

    assert disk_of(cut(whole, 300, 420)).scale == pytest.approx(RADIUS / 300)
    assert disk_of(cut(halved, 100, 360)).scale == pytest.approx(RADIUS / 150, rel=0.003)
    with pytest.raises(chasefil.InputError, match="no plate scale"):
        disk_of(cut(halved, 150, 210))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["aia_171_level1.fits", "EIT/efz20040301.000010_s.fits"])
def test_the_maps_of_sunpys_own_instruments_keep_their_coordinates(name, caplog):
    image = sunpy.map.Map(sunpy.data.test.get_test_filepath(name))
    expected, pixels = image.wcs.pixel_to_world([3, 100], [90, 20]), np.array([[3.0, 90], [100, 20]])
    caplog.clear()
    disk = disk_of(image)
    assert disk.to_sky(pixels) == pytest.approx(np.c_[expected.Tx.arcsec, expected.Ty.arcsec], abs=0.1)
    assert disk.viewpoint.distance == pytest.approx(expected.observer.radius.to_value(u.m))
    assert not caplog.records


def test_sunpy_has_nothing_to_print_about_a_bare_header(saved, capfd):
    chasefil.read_image(saved(UPRIGHT.image(), UPRIGHT.cards())).wcs.to_header()
    assert capfd.readouterr() == ("", "")


def test_reading_in_threads_leaves_other_warnings_alone(saved):
    path, together = saved(UPRIGHT.image(), BARE), threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (together.wait(), chasefil.read_image(path)), range(16)))
    with pytest.raises(AstropyWarning):
        warnings.warn("still an error", AstropyWarning, stacklevel=1)
