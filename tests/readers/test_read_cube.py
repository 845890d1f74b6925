import gzip
import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from sunpy.coordinates import get_earth

import chasefil
from chasefil.readers import tiles


@pytest.fixture(scope="module")
def coarse(sun):
    return sun.scan(binning=12, roll=70 * u.deg, offset=(7, -5))


@pytest.fixture(scope="module")
def original(coarse, tmp_path_factory):
    return coarse.write(tmp_path_factory.mktemp("coarse"))


@pytest.fixture
def header(original):
    return fits.getheader(original, 1)


def _rice(data, header, **options):
    return [fits.PrimaryHDU(), fits.CompImageHDU(data, header, **options)]


def _written(folder, hdus, name="RSM20230916T040000_0000_HA.fits"):
    fits.HDUList(hdus).writeto(folder / name, output_verify="silentfix")
    return folder / name


def _pointing_error(cube, scan):
    """In the scan's pixels, at the corners of the field."""
    corners = np.array([0, 300]), np.array([300, 0])
    found, true = (image.wcs.pixel_to_world(*corners) for image in (cube.line_center(), scan.image()))
    return np.hypot(found.Tx - true.Tx, found.Ty - true.Ty).arcsec.max() / scan.disk.scale


def test_a_scan_has_its_values_wavelengths_time_and_observer(original, coarse, header):
    cube = chasefil.read_cube(original)
    assert np.array_equal(cube.data.compute(), fits.getdata(original, 1))
    assert np.array_equal(cube.data[7, 40:10:-3, 5].compute(), coarse.counts[7, 40:10:-3, 5])
    assert cube.wavelengths.value == pytest.approx(header["CRVAL3"] + np.arange(47) * header["CDELT3"], abs=1e-6)
    image = cube.line_center()
    assert image.date.isot == "2023-09-16T04:00:00.000"
    assert image.observer_coordinate.separation_3d(get_earth(image.date)) < 10 * u.km
    assert np.array_equal(cube.time_map.data, fits.getdata(original, 0))


def test_north_lies_inst_rot_anticlockwise_of_up(original):
    wcs = chasefil.read_cube(original).line_center().wcs
    point = wcs.pixel_to_world(183 - 100 * np.sin(np.radians(70)), 171 + 100 * np.cos(np.radians(70)))
    assert (point.Tx.arcsec, point.Ty.arcsec) == pytest.approx((0, 100 * 12 * 0.5218), abs=1.5)


def test_only_the_tiles_asked_for_are_decoded(scan_file, monkeypatch):
    calls, decode = [], tiles.decode_rows
    monkeypatch.setattr(tiles, "decode_rows", lambda *arguments: calls.extend(arguments[1]) or decode(*arguments))
    cube = chasefil.read_cube(scan_file)
    assert len(calls) < 0.03 * 47 * 1056
    calls.clear()
    cube[20:22, 100:110].data.compute()
    assert len(calls) == 20


def test_a_cube_travels_without_its_pixels(original):
    cube = chasefil.read_cube(original)
    packed = pickle.dumps(cube.data)
    assert len(packed) < 100_000
    assert np.array_equal(pickle.loads(packed)[3].compute(), cube.data[3].compute())


@pytest.mark.parametrize("form", ["uint16", "float", "gzip", "gzip plain", "square tiles", "early name", "scaled"])
def test_every_stored_form_reads_alike(form, coarse, header, original, tmp_path):
    counts = coarse.counts
    if form in ("uint16", "gzip plain", "early name"):
        hdus = [fits.PrimaryHDU(counts.astype("u2"), header)]
    elif form == "float":
        header["TELESCOP"] = "CHASE"
        hdus = [fits.PrimaryHDU(counts.astype("f8"), header)]
    else:
        tiles = {"tile_shape": (1, 64, 64)} if form == "square tiles" else {}
        hdus = _rice(counts.astype("u2") if form == "scaled" else counts, header, **tiles)
    if form == "early name":
        del hdus[0].header["DATE_OBS"]
    path = _written(tmp_path, hdus, "RSM2023_09_16T04_00_00_HA.FITS")
    if "gzip" in form:
        path = tmp_path / "扫描 1.fits.gz"
        path.write_bytes(gzip.compress((tmp_path / "RSM2023_09_16T04_00_00_HA.FITS").read_bytes(), 1))
    image, expected = chasefil.read_cube(path).line_center(), chasefil.read_cube(original).line_center()
    assert np.array_equal(image.data, expected.data)
    assert (image.date, image.reference_pixel) == (expected.date, expected.reference_pixel)


@pytest.mark.parametrize("fault", ["swapped", "shifted"])
def test_the_limb_mends_the_pointing(fault, coarse, header, tmp_path):
    if fault == "swapped":
        header["CRPIX1"], header["CRPIX2"] = header["CRPIX2"], header["CRPIX1"]
    else:
        header["CRPIX1"] += 9
    path = _written(tmp_path, _rice(coarse.counts, header))
    assert _pointing_error(chasefil.read_cube(path), coarse) < 0.15
    assert _pointing_error(chasefil.read_cube(path, fix_pointing=False), coarse) > 8


def test_an_old_cut_out_has_its_centre_unswapped_and_warns(coarse, header, tmp_path):
    header.update(CRPIX1=header["CRPIX2"] - 140, CRPIX2=header["CRPIX1"] - 120, PRODATE="2023-04-01T00:00:00")
    with pytest.warns(chasefil.ChasefilWarning, match="Too little of the limb"):
        cube = chasefil.read_cube(_written(tmp_path, _rice(coarse.counts[:, 140:220, 120:230], header)))
    found, expected = cube.line_center().wcs.pixel_to_world(0, 0), coarse.image().wcs.pixel_to_world(120, 140)
    assert found.separation(expected) < 0.1 * u.arcsec
    with pytest.warns(chasefil.ChasefilWarning, match="mid-scan"):
        assert (cube.time_map.data == 23).all()


def test_rows_give_the_time_where_there_is_no_time_map(coarse, header, tmp_path):
    seconds = chasefil.read_cube(_written(tmp_path, _rice(coarse.counts, header))).time_map.data
    assert seconds[[0, -1], 100] == pytest.approx([0, 46])


def test_a_cut_in_wavelength_reads_rightly_or_names_the_stale_header(coarse, header, original, tmp_path):
    with pytest.raises(chasefil.ReadError, match="move CRVAL3"):
        chasefil.read_cube(_written(tmp_path, _rice(coarse.counts[10:40], header), "stale.fits"))
    with pytest.raises(chasefil.ReadError, match="move CRVAL3"):
        chasefil.read_cube(_written(tmp_path, _rice(coarse.counts[14:33], header), "narrow.fits"))
    header["CRPIX3"] = -10
    cut = chasefil.read_cube(_written(tmp_path, _rice(coarse.counts[10:40], header)))
    assert cut.line_center().data == pytest.approx(chasefil.read_cube(original).line_center().data, abs=1e-2)


def test_a_cube_saved_with_a_standard_wcs_reads_back(coarse, tmp_path):
    header = coarse.cube().wcs.to_header()
    cube = chasefil.read_cube(_written(tmp_path, [fits.PrimaryHDU(coarse.counts, header)], "saved.fits"))
    assert _pointing_error(cube, coarse) < 0.01
    assert cube.wavelengths.value == pytest.approx(coarse.cube().wavelengths.value)


@pytest.mark.parametrize("filler", [b"\0", b"\xff", bytes(range(251))], ids=["zeros", "ones", "noise"])
def test_a_damaged_tile_is_an_error_not_a_number(filler, original, tmp_path):
    content = bytearray(original.read_bytes())
    middle = len(content) // 4
    content[middle : middle + 5020] = (filler * 5020)[:5020]
    (tmp_path / "bad.fits").write_bytes(content)
    with pytest.raises(chasefil.ReadError, match=r"bad\.fits: the file is damaged"):
        chasefil.read_cube(tmp_path / "bad.fits").data.compute()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda whole: b"", "empty"),
        (lambda whole: whole[: len(whole) // 2], "cut off"),
        (lambda whole: whole[:1000], "cut off"),
        (lambda whole: gzip.compress(whole, 1)[: len(whole) // 3], "cut off"),
        (lambda whole: b"\n<!DOCTYPE html><html>Log in</html>", "web page"),
        (lambda whole: whole.replace(b"SPECLINE= 'HA ", b"SPECLINE= 'FEI"), "Fe I"),
        (lambda whole: whole.replace(b"ZNAXIS1 =                  352", b"ZNAXIS1 =            900000352"), "limit"),
        (lambda whole: whole.replace(b"ZNAXIS3 =                   47", b"ZNAXIS3 =              9000047"), "limit"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_it(content, cause, original, tmp_path):
    (tmp_path / "bad.fits").write_bytes(content(original.read_bytes()))
    with pytest.raises(chasefil.ReadError, match=rf"^[^\n]*bad\.fits: [^\n]*{cause}[^\n]*$"):
        chasefil.read_cube(tmp_path / "bad.fits")


def test_each_reader_points_to_the_other(original, coarse, tmp_path):
    with pytest.raises(chasefil.ReadError, match="read_cube"):
        chasefil.read_image(original)
    with pytest.raises(chasefil.ReadError, match="read_image"):
        chasefil.read_cube(_written(tmp_path, [fits.PrimaryHDU(coarse.counts[0])]))
    with pytest.raises(chasefil.ReadError, match="No such file"):
        chasefil.read_cube(tmp_path / "absent.fits")


def test_data_that_the_user_has_changed_are_used_and_not_the_file(original):
    cube = chasefil.read_cube(original)
    before = cube.line_center().data
    cube.data = cube.data * 2
    assert np.array_equal(cube.line_center().data, 2 * before)
    cube = chasefil.read_cube(original)
    cube.data[:, 100:110] = 0
    assert not cube[:, 100:120].line_center().data[:10].any()


def test_a_cut_out_with_the_whole_frames_header_is_refused(coarse, header, tmp_path):
    with pytest.raises(chasefil.ReadError, match="move CRPIX"):
        chasefil.read_cube(_written(tmp_path, _rice(coarse.counts[:, 110:230, 110:240], header)))


def test_a_rebinned_cut_out_takes_its_scale_from_cdelt(coarse, header, tmp_path):
    header.update(BIN=2, CDELT1=6 * 1.04, CRPIX1=header["CRPIX1"] - 120, CRPIX2=header["CRPIX2"] - 140)
    with pytest.warns(chasefil.ChasefilWarning, match="Too little of the limb"):
        cube = chasefil.read_cube(_written(tmp_path, _rice(coarse.counts[:, 140:220, 120:230], header)))
    assert cube.line_center().scale[0].value == pytest.approx(12 * 0.5218)
