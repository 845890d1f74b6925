import struct
import zlib
from contextlib import nullcontext

import astropy.units as u
import numpy as np
import pytest
import sunpy.map
from astropy.io import fits
from drawn import sky_map
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import chasefil

NAME = "halpha_20230916_040000"
RADIUS, MARK = 954.3, (300.0, 450.0)  # arcsec: the Sun's on that day, and a dark spot's place
SCALE = 4.0


def _scene(size=560):
    y, x = (np.indices((size, size)) - (size - 1) / 2) * SCALE
    distance = np.hypot(x, y)
    disk = np.clip((RADIUS - distance) / SCALE + 0.5, 0, 1) * (
        140 + 60 * np.sqrt(np.clip(1 - (distance / RADIUS) ** 2, 0, 1))
    )
    return disk * (1 - 0.7 * np.exp(-((np.hypot(x - MARK[0], y - MARK[1]) / 30) ** 2)))


def _mark_in(image):
    """Where the Map's WCS puts the dark spot."""
    data = np.nan_to_num(image.data)
    level = np.median(data[data > 0.3 * data.max()])
    darkness = np.clip(0.6 * level - data, 0, None) * ndimage.binary_fill_holes(data > 0.6 * level)
    point = image.wcs.pixel_to_world(*ndimage.center_of_mass(darkness)[::-1])
    return point.Tx.arcsec, point.Ty.arcsec


def _picture(data):
    return Image.fromarray(data[::-1].astype("u1"))


@pytest.mark.parametrize(
    "form", ["L.png", "L.JPG", "RGB.jpeg", "RGBA.png", "P.png", "LA.png", "RGB.TIFF", "16.png", "16.tif"]
)
def test_every_kind_of_picture_reads_alike(form, tmp_path):
    mode, suffix = form.split(".")
    picture = Image.fromarray((_scene()[::-1] * 300).astype("u2")) if mode == "16" else _picture(_scene()).convert(mode)
    if mode == "RGBA":  # a transparent sky that is white underneath
        values = np.array(picture)
        values[values[..., 0] == 0] = (255, 255, 255, 0)
        picture = Image.fromarray(values)
    path = tmp_path / f"太阳 {NAME}.{suffix}"
    picture.save(path)
    image = chasefil.read_image(path)
    assert _mark_in(image) == pytest.approx(MARK, abs=1.5)
    assert image.date.isot == "2023-09-16T04:00:00.000"
    assert image.meta["north"].startswith("assumed")


def test_a_picture_is_read_as_it_is_displayed(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    _picture(_scene()).transpose(Image.Transpose.ROTATE_90).save(tmp_path / f"{NAME}.jpg", exif=exif)
    assert _mark_in(chasefil.read_image(tmp_path / f"{NAME}.jpg")) == pytest.approx(MARK, abs=1.5)


def test_a_disk_cropped_to_its_limb_reads_rightly(tmp_path):
    _picture(_scene(478)).save(tmp_path / f"{NAME}.png")
    assert _mark_in(chasefil.read_image(tmp_path / f"{NAME}.png")) == pytest.approx(MARK, abs=1.5)


@pytest.mark.parametrize("mirror", [False, True])
def test_the_user_can_give_north_and_a_mirror_flip(mirror, tmp_path):
    picture = _picture(_scene()[:, ::-1] if mirror else _scene()).rotate(35, Image.Resampling.BILINEAR)
    picture.save(tmp_path / f"{NAME}.png")
    image = chasefil.read_image(tmp_path / f"{NAME}.png", north=35 * u.deg, mirror=mirror)
    assert _mark_in(image) == pytest.approx(MARK, abs=1.5)


def test_a_picture_without_a_date_asks_for_one(tmp_path):
    _picture(_scene()).save(tmp_path / "sun_20230916.png")
    with pytest.raises(chasefil.ReadError, match="--date"):
        chasefil.read_image(tmp_path / "sun_20230916.png")
    assert chasefil.read_image(tmp_path / "sun_20230916.png", date="2023-09-16 04:00").date.isot.endswith(
        "04:00:00.000"
    )


@settings(max_examples=12)
@given(st.floats(-180, 180), st.integers(0, 30), st.integers(0, 30), st.sampled_from([1, 2]), st.booleans())
def test_a_mark_keeps_its_place_through_any_turn_shift_crop_and_binning(
    tmp_path_factory, angle, left, low, binning, cut
):
    image = sky_map(_scene(), SCALE).rotate(angle * u.deg, missing=0, order=1)
    image = image.submap([left, low] * u.pix, top_right=(np.array(image.data.shape[::-1]) - 1) * u.pix)
    if cut:
        x, y = image.wcs.world_to_pixel_values(*np.array(MARK) / 3600)
        image = image.submap([x - 30 - left, y - 25] * u.pix, top_right=[x + 25, y + 30 + low] * u.pix)
    path = tmp_path_factory.mktemp("turned") / "scene.fits"
    image.superpixel([binning, binning] * u.pix).save(path)
    assert _mark_in(chasefil.read_image(path)) == pytest.approx(MARK, abs=SCALE / 2)


def _legacy(tmp_path, data=None, **cards):
    header = fits.Header({"DATE-OBS": "2023-09-16", "TIME-OBS": "04:00:00", "CRPIX1": 280.5, "CRPIX2": 280.5})
    header.update({"CTYPE1": "SOLAR_X", "CTYPE2": "SOLAR_Y", "CDELT1": SCALE, "CDELT2": SCALE} | cards)
    fits.writeto(tmp_path / "legacy.fts", _scene() if data is None else data, header)
    return tmp_path / "legacy.fts"


def test_a_header_without_a_plate_scale_takes_it_from_the_limb(tmp_path):
    image = chasefil.read_image(_legacy(tmp_path, CDELT1=0.0, CDELT2=0.0))
    assert _mark_in(image) == pytest.approx(MARK, abs=1.5)
    assert image.date.isot == "2023-09-16T04:00:00.000"


def test_kanzelhoehe_angle_is_opposite_to_crota2(tmp_path):
    turned = np.array(_picture(_scene()).rotate(20, Image.Resampling.BILINEAR))[::-1]
    image = chasefil.read_image(_legacy(tmp_path, turned, ANGLE=20.0, OBSRVTRY="Kanzelhoehe Observatory"))
    assert _mark_in(image) == pytest.approx(MARK, abs=1.5)


@pytest.mark.parametrize(("cards", "finding"), [({"CRPIX1": 290}, "centre"), ({"CDELT1": 1, "CDELT2": 1}, "scale")])
def test_a_header_that_the_limb_contradicts_is_mended_with_a_warning(cards, finding, tmp_path):
    with pytest.warns(chasefil.ChasefilWarning, match=finding):
        assert _mark_in(chasefil.read_image(_legacy(tmp_path, **cards))) == pytest.approx(MARK, abs=1.5)


def test_a_map_without_a_date_asks_for_one():
    image = sky_map(_scene(), SCALE)
    undated = sunpy.map.Map(image.data, {key: value for key, value in image.meta.items() if "date" not in key})
    with pytest.raises(chasefil.InputError, match="date="):
        chasefil.read_image(undated)
    assert chasefil.read_image(undated, date="2023-09-16T04:00").date.isot == "2023-09-16T04:00:00.000"


def test_an_image_without_a_sun_is_refused(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (560, 560))
    _picture(noise).save(tmp_path / f"{NAME}.png")
    for path in (tmp_path / f"{NAME}.png", _legacy(tmp_path, noise.astype("i2"))):
        with pytest.raises(chasefil.ReadError, match="no Sun"):
            chasefil.read_image(path)


@pytest.mark.parametrize("side", [9100, 12_000, 500_000])
def test_a_picture_that_claims_a_vast_size_is_refused(side, tmp_path):
    path = tmp_path / f"{NAME}.png"
    _picture(_scene()).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(chasefil.ReadError, match="over the limit"):
        chasefil.read_image(path)


@pytest.mark.parametrize(("length", "cause"), [(5000, "cut off"), (3, "not a FITS, PNG")])
def test_a_cut_off_picture_is_refused(length, cause, tmp_path):
    path = tmp_path / f"{NAME}.png"
    _picture(_scene()).save(path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(chasefil.ReadError, match=cause):
        chasefil.read_image(path)


def test_cards_that_break_the_standard_do_no_harm(tmp_path):
    path = _legacy(tmp_path, SEEING=1, OBSERVER="Anne", WAVELNTH="HALPHA", CUNIT1="ARCSEC", CUNIT2="ARCSEC")
    content = path.read_bytes().replace(b"SEEING  =                    1", b"SEEING  =            very good")
    path.write_bytes(content.replace(b"Anne", "Jörg".encode("latin-1")))
    assert _mark_in(chasefil.read_image(path)) == pytest.approx(MARK, abs=1.5)


@pytest.mark.parametrize(("wavelength", "is_halpha"), [(304, False), (6173, False), (656.28, True), (6563, True)])
def test_another_wavelength_reads_but_is_not_searched_for_filaments(wavelength, is_halpha, tmp_path):
    image = chasefil.read_image(_legacy(tmp_path, WAVELNTH=wavelength))
    assert _mark_in(image) == pytest.approx(MARK, abs=1.5)
    with nullcontext() if is_halpha else pytest.raises(chasefil.ChasefilError, match="not an H-alpha image"):
        chasefil.FilamentSegmenter().detect(image)
