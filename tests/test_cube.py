import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from drawn import REST, cube_of, profile

import chasefil

OFFSETS = np.arange(-40, 41) * 0.05 + 0.02


@pytest.fixture(scope="module")
def cube(scan_file):
    return chasefil.read_cube(scan_file)


def _ramp():
    """Each pixel's value is its wavelength offset plus its column."""
    data = 10 + OFFSETS[:, None, None] + np.arange(12.0) + np.zeros((1, 8, 1))
    return cube_of(data, REST + OFFSETS, unit=u.ct, meta={"rest_wavelength": REST * u.AA})


def test_images_interpolate_between_channels_and_average_over_bands():
    cube = _ramp()
    assert cube.line_center().data[0] == pytest.approx(10 + np.arange(12), abs=1e-4)
    band = cube.image_at(-0.07 * u.nm, 0.33 * u.AA)
    assert band.data[0, 0] == pytest.approx(9.3, abs=2e-3)
    assert (band.unit, band.wavelength.to_value(u.AA)) == (u.ct, pytest.approx(REST - 0.7))


@pytest.mark.parametrize(
    ("offset", "cause"), [(3 * u.AA, "leaves the cube"), (0.5, "Quantity"), (1 * u.s, "convertible to .Angstrom")]
)
def test_a_band_outside_the_cube_or_in_a_wrong_unit_is_refused(offset, cause):
    with pytest.raises(chasefil.InputError, match=cause):
        _ramp().image_at(offset)


def test_every_kind_of_region_gives_its_mean_spectrum():
    cube = _ramp()
    mask = np.zeros((8, 12), bool)
    mask[2:5, 3:8] = True
    wcs = cube.line_center().wcs
    box, polygon = wcs.pixel_to_world([2.5, 7.5], [1.5, 4.5]), wcs.pixel_to_world([2.5, 7.5, 7.5, 2.5], [1, 1, 4, 4])
    filament = chasefil.FilamentCatalog.from_mask(mask, cube)[0]
    for region in (mask, np.s_[2:5, 3:8], box, polygon, wcs.pixel_to_world(5, 3), filament):
        spectrum = cube.spectrum(region)
        assert spectrum.data == pytest.approx(15 + OFFSETS, abs=1e-4)
    assert spectrum.wavelengths.value == pytest.approx(REST + OFFSETS)
    with pytest.raises(chasefil.InputError, match="no pixel"):
        cube.spectrum(SkyCoord(500 * u.arcsec, 0 * u.arcsec, frame="helioprojective"))


def test_masked_pixels_are_left_out():
    cube = _ramp()
    cube.mask = np.broadcast_to(np.arange(12) > 0, cube.shape)
    assert cube.spectrum().data == pytest.approx(10 + OFFSETS, abs=1e-4)


@pytest.mark.parametrize("sign", [1, -1], ids=["emission off the limb", "absorption"])
def test_moments_recover_a_gaussian_in_a_lopsided_window(sign):
    offsets = OFFSETS[12:]
    spectrum = 200 + sign * 100 * np.exp(-0.5 * ((offsets - 0.2) / 0.25) ** 2)
    cube = cube_of(np.tile(spectrum[:, None, None], (4, 4)), REST + offsets, center=(1000, 0))
    moments = cube.moments(np.s_[:2, :])
    assert moments.velocity.data[0, 0] == pytest.approx(0.2 / REST * 299792.458, abs=0.01)
    assert moments.width.data[0, 0] == pytest.approx(0.25, rel=0.01)
    assert moments.intensity.data[0, 0] == pytest.approx(sign * 100 * 0.25 * np.sqrt(2 * np.pi), rel=0.01)
    assert np.isnan(moments.velocity.data[2:]).all()


@pytest.mark.parametrize("rest", [6562.82, 6564.63], ids=["air", "vacuum"])
def test_the_line_tells_air_from_vacuum(rest):
    cube = cube_of(np.tile(profile(OFFSETS)[:, None, None], (6, 6)), rest + OFFSETS, kind="WAVE")
    assert cube.line_center().data == pytest.approx(280, rel=0.01)


def test_axes_may_come_in_any_order():
    plain = _ramp()
    turned = chasefil.HalphaCube(plain.data.transpose(2, 1, 0), plain.wcs.sub([3, 2, 1]), meta=plain.meta)
    assert turned.line_center().data == pytest.approx(plain.line_center().data.T)
    here, there = turned.line_center().wcs.pixel_to_world(1, 7), plain.line_center().wcs.pixel_to_world(7, 1)
    assert here.separation(there) < 0.01 * u.arcsec


def test_slicing_cropping_rebinning_and_arithmetic_keep_the_cube_whole(cube):
    whole = cube.line_center()
    corner = whole.wcs.pixel_to_world(400, 500)
    cut = cube[5:45, 500:560, 400:480]
    cropped = cube.crop([corner, None], [whole.wcs.pixel_to_world(479, 559), None])
    for part, gain in ((cut, 1), (cropped, 1), (cut * 100, 100), (cut + cut.data * u.ct, 2)):
        assert isinstance(part, chasefil.HalphaCube)
        image = part.line_center()
        assert image.data == pytest.approx(gain * whole.data[500:560, 400:480], rel=1e-5)
        assert image.wcs.pixel_to_world(0, 0).separation(corner) < 0.02 * u.arcsec
        assert (part.time_map.data == cube.time_map.data[500:560, 400:480]).all()
    binned = cut.rebin((1, 2, 2)).line_center()
    assert binned.data[0, 0] == pytest.approx(whole.data[500:502, 400:402].mean(), rel=1e-5)
    assert binned.wcs.pixel_to_world(-0.25, -0.25).separation(corner) < 0.02 * u.arcsec


def test_a_slice_without_an_axis_says_so(cube):
    assert "(1056, 1056)" in repr(cube[20])
    assert len(cube[:, 5, 5].wavelengths) == 47
    with pytest.raises(chasefil.InputError, match="no wavelength axis"):
        cube[20].line_center()
    with pytest.raises(chasefil.InputError, match="does not record"):
        _ = _ramp().time_map


def test_a_filament_from_another_grid_or_time_is_carried_by_its_coordinates(sun, scan):
    """Filament 1 is the darkest thing around, so its mean spectrum tells whether it was hit."""
    filament = chasefil.FilamentCatalog.from_mask(scan.labels == 1, scan.image())[0]
    own = scan.cube().spectrum(filament).data
    for other in (
        sun.scan(roll=25 * u.deg, offset=(40, 30)),
        sun.scan(2.5 * u.hour, roll=25 * u.deg, offset=(6.3, -4.6)),
    ):
        assert other.cube().spectrum(filament).data == pytest.approx(own, rel=0.02)
    assert scan.cube()[:, 300:800, 250:850].spectrum(filament).data == pytest.approx(own)
    with pytest.raises(chasefil.InputError, match="another time"):
        chasefil.CloudModel().fit(other.cube(), filament)
    with pytest.raises(chasefil.InputError, match="another time"):
        other.cube().spectrum(filament.disk.to_map(filament.to_mask()))
