"""Level-1 files written from the mission's description of them, with nothing of the package's own."""

import os

import astropy.units as u
import numpy as np
import pytest
import sunpy.map
from astropy.io import fits
from suns import RADIUS, View, turn

import chasefil

BINNING, NORTH = 8, 63.0
# North lies INST_ROT anticlockwise of +y; a pixel is 0.5218 arcsec unbinned; the limb is 1 % above the photosphere.
VIEW = View(turn(NORTH) / (0.5218 * BINNING), (578, 576), (298.4, 281.7), 1.01 * RADIUS)
WAVELENGTHS = 6559.9 + 0.243 * np.arange(25)


@pytest.fixture(scope="module")
def counts():
    line = 1100 - 800 * np.exp(-(((WAVELENGTHS - 6562.82) / 0.6) ** 2))
    return np.multiply.outer(line, VIEW.image(sky=0.02)).astype("i2")


@pytest.fixture
def written(tmp_path, counts):
    def write(data=counts, name="RSM20230916T041620_0000_HA.fits", **cards):
        header = {"TELESCOP": "CHASE-HIS", "BIN": BINNING, "CDELT1": 4.16, "CDELT2": 4.16, "CUNIT1": "arcsec"}
        header |= {"CUNIT2": "arcsec", "CRPIX1": 299.4, "CRPIX2": 282.7, "INST_ROT": NORTH, "FRM_NUM": "1~578"}
        header |= {"CRPIX3": 0.0, "CRVAL3": 6559.9, "CDELT3": 0.243, "SPECLINE": "HA", "WAVE_LEN": 6562.82}
        header |= {"DATE_OBS": "2023-09-16T04:16:20", "END_TIME": "2023-09-16T04:17:06", "PRODATE": "2023-09-17"}
        hdu = fits.CompImageHDU(data, fits.Header(header | cards), compression_type="RICE_1")
        fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(tmp_path / name, overwrite=True)
        return tmp_path / name

    return write


@pytest.mark.parametrize("fix_pointing", [True, False])
@pytest.mark.parametrize("cards", [{}, {"CRPIX1": 282.7, "CRPIX2": 299.4, "PRODATE": "2023-04-01"}], ids=["new", "old"])
def test_positions_wavelengths_and_time(cards, fix_pointing, written):
    cube = chasefil.read_cube(written(**cards), fix_pointing=fix_pointing)
    image = cube.line_center()
    assert VIEW.error(image) < 0.5
    assert cube.wavelengths.to_value(u.AA) == pytest.approx(WAVELENGTHS, abs=1e-6)
    assert (image.date.isot, image.meta["telescop"]) == ("2023-09-16T04:16:20.000", "CHASE-HIS")


@pytest.mark.filterwarnings("ignore:Missing CTYPE")
def test_one_plane_as_a_file_or_as_a_map(written, counts):
    path = written(counts[12])
    for source in (
        path,
        sunpy.map.GenericMap(counts[12], dict(fits.getheader(path, 1))),
    ):
        assert VIEW.error(chasefil.read_image(source)) < 0.5


@pytest.mark.parametrize("frames", ["1~578", "1~577", "1~4625"])
@pytest.mark.parametrize(("number", "ends"), [("0000", [0, 46]), ("0001", [46, 0]), ("0014", [0, 46])])
def test_odd_scans_run_from_the_top_down(number, ends, frames, written):
    cube = chasefil.read_cube(written(name=f"RSM20230916T041620_{number}_HA.fits", FRM_NUM=frames))
    assert cube.time_map.data[[0, -1], 100] == pytest.approx(ends)


def test_a_renamed_scan_has_no_known_direction(written):
    with pytest.warns(chasefil.ChasefilWarning, match="renamed"):
        assert (chasefil.read_cube(written(name="scan.fits")).time_map.data == 23).all()


@pytest.mark.parametrize("rows", [(0, 282), (210, 350), (400, 578), (330, 480)])
def test_a_region_scan_is_placed_by_its_limb_and_is_not_suspect(rows, written, counts):
    region = np.zeros_like(counts)
    region[:, slice(*rows)] = counts[:, slice(*rows)]
    cube = chasefil.read_cube(written(region, CRPIX1=307.0, FRM_NUM="1~300", END_TIME="2023-09-16T04:16:30"))
    assert VIEW.error(cube.line_center()) < 1.5
    assert cube.time_map.data[[rows[0], rows[1] - 1], 300] == pytest.approx([0, 10])
    catalog = chasefil.FilamentSegmenter().detect(cube)
    assert catalog.problems == ()
    assert all(filament.area < 3000 * u.arcsec**2 for filament in catalog)  # the marks, and not the region's edge


def test_a_region_too_narrow_to_show_its_limb_keeps_its_header(written, counts):
    with pytest.warns(chasefil.ChasefilWarning, match="Too little of the limb"):
        cube = chasefil.read_cube(written(counts * (abs(np.arange(578) - 280) < 20)[:, None].astype("i2")))
    assert VIEW.error(cube.line_center()) < 0.1


@pytest.mark.parametrize("cards", [{"SPECLINE": "FEI"}, {"SPECLINE": "CON"}, {"SPECLINE": "", "WAVE_LEN": 6689.0}])
def test_the_other_windows_are_not_h_alpha(cards, written, counts):
    image = chasefil.read_image(written(counts[0], **cards))
    assert image.wavelength.to_value(u.AA) == (6569.2 if cards["SPECLINE"] == "FEI" else 6689)
    with pytest.raises(chasefil.ChasefilError, match="not an H-alpha"):
        chasefil.FilamentSegmenter().detect(image)
    with pytest.raises(chasefil.ReadError, match="not H-alpha"):
        chasefil.read_cube(written(**cards))


def test_very_negative_counts_are_not_damage(written, counts):
    marked = counts.copy()
    marked[:, 300, 200], marked[12, :40] = -2000, -32768
    assert np.array_equal(chasefil.read_cube(written(marked)).data.compute(), marked)


@pytest.mark.parametrize("same_date", [False, True])
def test_a_file_that_is_replaced_does_not_lend_its_pixels(same_date, written, counts):
    path = written()
    cube, before = chasefil.read_cube(path), path.stat()
    written(counts[:, ::-1], DATE_OBS="2023-09-16T05:16:20")
    if same_date:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for read in (cube.line_center, cube[3].data.compute, lambda: cube.time_map):
        with pytest.raises(chasefil.ReadError, match="changed since it was opened"):
            read()


@pytest.mark.parametrize(
    ("index", "plain"),
    [
        (np.s_[:, -200:, -300:], np.s_[:, 378:, 276:]),
        (np.s_[-1], np.s_[24]),
        (np.s_[..., 5:-5], np.s_[:, :, 5:571]),
        (np.s_[-15:-10, -9999:, -1], np.s_[10:15, :, 575]),
    ],
)
def test_negative_indices_count_from_the_end(index, plain, written, counts):
    cube = chasefil.read_cube(written())
    assert np.array_equal(cube[index].data.compute(), counts[index])
    origin = [0] * counts[index].ndim
    found, expected = (cube[one].wcs.low_level_wcs.pixel_to_world_values(*origin) for one in (index, plain))
    assert np.array_equal(found, expected)


def test_the_values_along_the_axes(written):
    cube = chasefil.read_cube(written())[:, :4, :5]
    assert cube.axis_world_coords_values().em_wl.to_value(u.AA) == pytest.approx(WAVELENGTHS)
    assert cube.axis_world_coords_values("em.wl")[0].shape == (25,)
    assert cube.offsets.to_value(u.nm) == pytest.approx((WAVELENGTHS - 6562.82) / 10)
