import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from drawn import START, catalog_of, line, sky_map, stroke
from PIL import Image
from sunpy.coordinates import HeliographicCarrington

import chasefil

SHAPE = (200, 300)


def _bars(*ends, width=7):
    return np.any([stroke(line(start, end), width, SHAPE) for start, end in ends], axis=0)


@pytest.mark.parametrize(
    ("second", "count"),
    [
        (((130, 100), (200, 100)), 1),
        (((150, 100), (220, 100)), 2),
        (((40, 114), (120, 114)), 2),
        (((80, 112), (80, 180)), 2),
    ],
    ids=["in line", "in line but far", "side by side", "at a right angle"],
)
def test_only_pieces_that_continue_one_another_are_joined(second, count):
    assert len(catalog_of(_bars(((40, 100), (120, 100)), second))) == count


def test_a_label_image_keeps_its_labels_and_a_0_255_mask_is_split():
    mask = _bars(((20, 50), (120, 50)), ((20, 150), (220, 150)))
    numbered = mask * np.where(np.arange(200) < 100, 7, 3)[:, None]
    assert np.array_equal(catalog_of(numbered).labels.data, numbered)
    catalog = catalog_of(mask * 255)
    assert [filament.label for filament in catalog] == [1, 2]
    assert catalog[0].area > catalog[1].area
    assert len(catalog[np.array([False, True])]) == len(catalog[:1]) == 1


def test_no_filaments_give_an_empty_catalogue():
    catalog = catalog_of(np.zeros(SHAPE, bool))
    assert len(catalog) == len(catalog.to_table()) == 0
    assert catalog.to_table()["area"].unit == u.arcsec**2


def test_sizes_and_positions_on_the_sky_and_on_the_globe():
    image = sky_map(np.ones((400, 400)), 1.2, (600, 380), angle=40)
    globe = image.wcs.pixel_to_world(*np.indices((400, 400))[::-1]).heliographic_stonyhurst
    mask = (abs(globe.lon.deg - 45) < 6) & (abs(globe.lat.deg - 30) < 0.6)
    row = chasefil.FilamentCatalog.from_mask(mask, image).to_table()[0]
    per_degree = 695.7 * np.pi / 180
    assert row["area"].to_value(u.arcsec**2) == pytest.approx(mask.sum() * 1.44, rel=1e-4)
    assert row["surface_length"].to_value(u.Mm) == pytest.approx(12 * np.cos(np.radians(30)) * per_degree, rel=0.02)
    assert row["surface_area"].value == pytest.approx(12 * 1.2 * np.cos(np.radians(30)) * per_degree**2, rel=0.02)
    assert row["tilt"].value == pytest.approx(0, abs=0.5)
    point = SkyCoord(row["x"], row["y"], frame=image.coordinate_frame)
    carrington = point.transform_to(HeliographicCarrington(observer="earth", obstime=START))
    assert row["longitude"].value == pytest.approx(point.heliographic_stonyhurst.lon.deg, abs=0.01)
    assert row["carrington_longitude"].value == pytest.approx(carrington.lon.deg, abs=0.01)
    assert (row["longitude"].value, row["latitude"].value) == pytest.approx((45, 30), abs=0.4)
    assert not row["near_limb"]


@pytest.mark.parametrize("angle", [30, -30, 80])
def test_tilt_is_positive_where_the_western_end_is_farther_north(angle):
    half = 70 * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    table = catalog_of(_bars((np.subtract((150, 100), half), np.add((150, 100), half)))).to_table()
    assert table["tilt"][0].value == pytest.approx(angle, abs=0.5)


def test_contrast_is_against_the_quiet_sun():
    mask = _bars(((40, 100), (200, 100)))
    table = chasefil.FilamentCatalog.from_mask(mask, sky_map(np.where(mask, 70.0, 100))).to_table()
    assert table["contrast"][0].value == pytest.approx(-0.3, abs=1e-3)
    assert all(column.info.description for column in table.itercols())


def test_a_prominence_has_a_shape_but_no_place_on_the_globe():
    row = catalog_of(_bars(((150, 40), (150, 160))), center=(1150, 0)).to_table()[0]
    assert row["length"].value == pytest.approx(120, rel=0.02)
    assert row["near_limb"]
    assert all(
        np.isnan(row[name]) for name in ("longitude", "latitude", "carrington_longitude", "surface_area", "tilt")
    )


def test_outlines_enclose_the_filaments_area():
    filament = catalog_of(_bars(((40, 60), (200, 140))), scale=2)[0]
    (outline,) = filament.outlines()
    x, y = outline.Tx.arcsec, outline.Ty.arcsec
    assert abs(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2 == pytest.approx(filament.area.value, rel=0.01)
    assert (filament.position.Tx.arcsec, filament.position.Ty.arcsec) == pytest.approx((-59, 1), abs=0.5)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.ones((10, 10)), "another grid"),
        (sky_map(np.ones(SHAPE), center=(5, 0)), "another grid"),
        (np.random.default_rng(0).random(SHAPE), "threshold it first"),
        ([["a", "b"]], "array of numbers"),
    ],
)
def test_an_unusable_mask_is_refused(mask, cause):
    with pytest.raises(chasefil.InputError, match=cause):
        chasefil.FilamentCatalog.from_mask(mask, sky_map(np.ones(SHAPE)))


@pytest.mark.parametrize("form", ["png", "jpg", "resized", "stray value", "red paint", "napari"])
def test_a_mask_as_people_save_it_gives_the_same_filaments(form, scan, tmp_path):
    white, path = 255 * (scan.labels > 0).astype("u1"), tmp_path / f"mask.{'jpg' if form == 'jpg' else 'png'}"
    picture = np.array(white[::-1])
    if form == "resized":
        picture = np.array(Image.fromarray(picture).resize((1500, 1500)).resize(picture.shape))
    elif form == "stray value":
        picture.flat[picture.argmax()] = 254
    elif form == "red paint":
        picture = np.dstack([picture, *[picture * (scan.labels[::-1] > 3)] * 2])
    elif form == "napari":
        picture[scan.labels[::-1] == 1] = 1
    Image.fromarray(picture).save(path)
    expected = chasefil.FilamentCatalog.from_mask(white, scan.image())
    for mask in (path, np.flipud(Image.open(path).convert("RGB")).max(-1)):
        catalog = chasefil.FilamentCatalog.from_mask(mask, scan.image())
        assert [one.area.value for one in catalog] == pytest.approx([one.area.value for one in expected], rel=0.02)
    assert catalog.darkness.mean_at(catalog[0].pixels) > 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [(np.flipud, "upside down"), (np.fliplr, "mirrored"), (lambda mask: np.roll(mask, 45, 0), "another image")],
)
def test_a_mask_that_lies_on_nothing_dark_is_refused(change, cause, scan, tmp_path):
    with pytest.raises(chasefil.InputError, match=cause):
        chasefil.FilamentCatalog.from_mask(change(scan.labels > 0), scan.image())
    with pytest.raises(chasefil.InputError, match=cause):
        chasefil.train([scan.image()], [change(scan.labels > 0)], tmp_path / "weights", progress=False)
