"""One Sun, saved in the ordinary ways, has the same positions and the same time."""

import warnings

import astropy.units as u
import imagecodecs
import numpy as np
import pytest
import sunpy.map
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from suns import TIME, View, oval, turn

import chasefil

TIMES = [
    {"DATE-OBS": TIME},
    {"DATE-OBS": "2023-09-16", "TIME-OBS": "04:16:20"},
    {"DATE_OBS": "2023/09/16 04:16:20"},
    {"DATE-OBS": "2023-09-16T04:16:57", "TIMESYS": "TAI"},
    {"DATE-OBS": "2023-09-16T04:16:20", "TIMESYS": "UT", "DATE-AVG": "2023-09-16T04:16:43"},
    {"DATE-OBS": "2023-09-16T04:16:20.0000001Z[UTC]"},
    {"DATE-OBS": "2023-09-16T12:16:20+08:00"},
    {"MJD-OBS": 60203 + (4 * 3600 + 16 * 60 + 20) / 86400},
]
NAMES = ["sun_20230916_041620", "2023-09-16T04-16-20Z_2048", "20230916T121620+0800", "Ha 2023-09-16 04h16m20s"]
UNITS = {"arcsec": 1, "arcsecs": 1, "ARCSEC": 1, "deg": 3600, "arcmin": 60}
SPECTRA = [
    {"CTYPE3": "AWAV", "CUNIT3": "Angstroms", "CRVAL3": 6561.82, "CDELT3": 0.5},
    {"CTYPE3": "WAVE", "CUNIT3": "nm", "CRVAL3": 656.182, "CDELT3": 0.05},
    {"CTYPE3": "VOPT", "CUNIT3": "km/s", "CRVAL3": -45.68, "CDELT3": 22.84},
]
skies = st.sampled_from([(0, False), (0.3, False), (1.5, False), (0, True), (1, True), (1.3, True)])
ovals = st.tuples(st.sampled_from([0, 0.007, 0.016, 0.03, 0.12]), st.floats(0, 180))


def _orientation(notation, north, step):
    """The cards for north at this angle anticlockwise from the top, by the FITS standard or by the keyword's owner."""
    (a, b), (c, d) = turn(-north)
    return {
        "CROTA2": {"CROTA2": -north},
        "CROTA": {"CROTA": -north},
        "SOLAR_P": {"SOLAR_P": north},
        "ANGLE": {"ANGLE": north, "SOLAR_P0": north - 2, "OBSRVTRY": "Kanzelhoehe Observatory"},
        "SOLAR_P0": {"SOLAR_P0": north, "ORIGIN": "KANZELHOEHE OBSERVATORY"},
        "PC": {"PC1_1": a, "PC1_2": b, "PC2_1": c, "PC2_2": d},
        "PC001001": {"PC001001": a, "PC001002": b, "PC002001": c, "PC002002": d},
        "CD": {"CD1_1": a * step, "CD1_2": b * step, "CD2_1": c * step, "CD2_2": d * step},
    }[notation]


def _stored(image, depth):
    return (image / 1.7 * {"u1": 255, "u2": 4095, "i2": 30000, "f4": 1e-6}[depth] + (depth != "f4") * 0.5).astype(depth)


@settings(max_examples=25)
@given(st.sampled_from(["png", "jpg", "tif"]), st.booleans(), st.booleans(), skies, ovals, st.sampled_from(NAMES))
def test_any_picture(tmp_path_factory, suffix, deep, colour, sky, stretch, name):
    view = View(oval(*stretch) / 3.2)
    pixels = _stored(view.image(*sky), "u2" if deep and suffix != "jpg" else "u1")[::-1]
    path = tmp_path_factory.mktemp("picture") / f"{name}.{suffix}"
    write = tifffile.imwrite if suffix == "tif" else imagecodecs.imwrite
    write(path, np.dstack([pixels] * 3) if colour else pixels.copy())
    image = chasefil.read_image(path)
    assert view.error(image) < 3
    assert image.date.isot == TIME
    if suffix != "jpg":
        assert np.allclose(image.data, pixels[::-1], rtol=1e-6)


@settings(max_examples=50)
@given(
    st.sampled_from(["path", "compressed", "Map", "array", "cube", "cube with Stokes", "cube by wavelength"]),
    st.sampled_from(["u1", "u2", "i2", "f4"]),
    skies,
    ovals,
    st.sampled_from(["CROTA2", "CROTA", "SOLAR_P", "ANGLE", "SOLAR_P0", "PC", "PC001001", "CD"]),
    st.floats(-180, 180),
    st.sampled_from(list(UNITS)),
    st.sampled_from(TIMES),
    st.sampled_from(SPECTRA),
)
def test_any_fits(tmp_path_factory, container, depth, sky, stretch, notation, north, unit, time, spectrum):
    view = View(oval(*stretch) @ turn(north) / 3.2)
    pixels, step = _stored(view.image(*sky), depth), 3.2 / UNITS[unit]
    cards = {key: value for key, value in view.cards(step).items() if key != "DATE-OBS"}
    cards |= time | {"CUNIT1": unit, "CUNIT2": unit} | _orientation(notation, north, step)
    path = tmp_path_factory.mktemp("fits") / "sun.fits"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The header's plate scale", chasefil.ChasefilWarning)  # of an oval disk
        if container.startswith("cube"):
            image = _through_a_cube(path, container, pixels, cards | spectrum | {"CRPIX3": 1})
        elif container == "Map" and unit != "arcsecs":  # which sunpy itself refuses
            image = chasefil.read_image(sunpy.map.GenericMap(pixels, cards))
        elif container == "array":
            image = chasefil.read_image((pixels, fits.Header(cards)))
        else:
            kind = fits.CompImageHDU if container == "compressed" else fits.ImageHDU
            fits.HDUList([fits.PrimaryHDU(), kind(pixels, fits.Header(cards))]).writeto(path)
            image = chasefil.read_image(path)
    assert view.error(image) < 3
    assert image.date.isot == TIME


def _through_a_cube(path, container, pixels, cards):
    data = np.array([pixels * level for level in (1, 0.6, 0.4, 0.6, 1)], pixels.dtype)
    if container == "cube with Stokes":
        data, cards = data[None], cards | {"CTYPE4": "STOKES"}
    if container == "cube by wavelength" and not any(key.startswith(("PC", "CD1", "CROTA2")) for key in cards):
        numbered = {key: value for key, value in cards.items() if key[0] == "C" and key[-1] in "123"}
        cards = {key: value for key, value in cards.items() if key not in numbered}
        cards |= {f"{key[:-1]}{int(key[-1]) % 3 + 1}": value for key, value in numbered.items()}
        data = np.moveaxis(data, 0, -1)
    fits.writeto(path, data, fits.Header(cards))
    cube = chasefil.read_cube(path)
    assert cube.offsets.to_value(u.AA) == pytest.approx([-1, -0.5, 0, 0.5, 1], abs=1e-3)
    return cube.line_center()


def test_an_array_with_a_wcs_is_read_as_its_file_is():
    view = View(turn(20) / 3)
    cards = view.cards() | SPECTRA[0] | {"CUNIT3": "Angstrom", "CRPIX3": 1, "CROTA2": -20, "CRPIX1": 370}
    cards |= {"DATE-OBS": "2023-09-16T04:16:57", "DATE-AVG": "2023-09-16T04:17:20", "TIMESYS": "TAI"}
    cube = chasefil.HalphaCube(np.multiply.outer([1, 0.6, 0.4, 0.6, 1], view.image()), WCS(cards, fix=False))
    with pytest.warns(chasefil.ChasefilWarning, match="disk centre"):
        image = cube.line_center()
    assert view.error(image) < 1.5
    assert image.date.isot == TIME


@pytest.mark.parametrize("form", ["planes", "floats", "palette", "white is zero", "turned", "CMYK"])
def test_the_rarer_kinds_of_tiff(form, tmp_path):
    view, path = View(), tmp_path / f"{NAMES[0]}.tif"
    pixels = _stored(view.image(), "u2")[::-1]
    if form == "planes":
        tifffile.imwrite(path, np.stack([pixels] * 3), photometric="rgb", planarconfig="separate")
    elif form == "floats":
        tifffile.imwrite(path, np.dstack([pixels] * 3) / 4095, photometric="rgb")
    elif form == "white is zero":
        tifffile.imwrite(path, 65535 - pixels, photometric="miniswhite")
    elif form == "turned":
        tifffile.imwrite(path, np.rot90(pixels), extratags=[(274, "H", 1, 6)])
    else:
        levels = (pixels // 16).astype("u1")
        picture = Image.fromarray(255 - levels if form == "palette" else levels)
        if form == "palette":  # a table that runs backwards, so that ignoring it shows
            picture.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
        (picture if form == "palette" else picture.convert("RGB").convert("CMYK")).save(path)
    image = chasefil.read_image(path)
    assert view.error(image) < 1.5
    assert np.corrcoef(image.data.ravel(), pixels[::-1].ravel())[0, 1] > 0.999
