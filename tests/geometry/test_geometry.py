import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from drawn import START, sky_map
from hypothesis import given
from hypothesis import strategies as st
from sunpy.coordinates import HeliographicCarrington, Helioprojective, propagate_with_solar_surface

import chasefil
from chasefil.geometry.disk import Disk
from chasefil.geometry.limb import fit_limb
from chasefil.geometry.rotation import Anchors
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.readers.observations import disk_of

places = st.tuples(st.floats(-650, 650), st.floats(-650, 650))


@given(places, st.floats(0, 365))
def test_heliographic_positions_agree_with_sunpy(place, day):
    view = Viewpoint.earth(START + day * u.day)
    point = SkyCoord(*place * u.arcsec, frame=view.helioprojective)
    longitude, latitude, _ = view.to_globe(np.array(place))
    stonyhurst = point.heliographic_stonyhurst
    carrington = point.transform_to(HeliographicCarrington(observer=view.helioprojective.observer, obstime=view.time))
    assert (longitude, latitude) == pytest.approx((stonyhurst.lon.deg, stonyhurst.lat.deg), abs=1e-5)
    assert np.cos(np.radians(longitude + view.carrington_offset - carrington.lon.deg)) == pytest.approx(1, abs=1e-9)
    assert view.to_sky(longitude, latitude)[0] == pytest.approx(place, abs=1e-5)


def test_rotation_agrees_with_sunpy():
    before, after = Viewpoint.earth(START), Viewpoint.earth(START + 2 * u.day)
    sky = np.array([[-400.0, 300], [100, -650], [0, 0]])
    with propagate_with_solar_surface():
        expected = SkyCoord(*sky.T * u.arcsec, frame=before.helioprojective).transform_to(after.helioprojective)
    moved, mu = Anchors.at(sky, before, 1.0).seen_from(after)
    assert moved == pytest.approx(np.c_[expected.Tx.arcsec, expected.Ty.arcsec], abs=0.2)
    assert (mu > 0).all()


def test_a_point_that_turns_behind_the_limb_has_negative_mu():
    anchors = Anchors.at(np.array([[900.0, 0]]), Viewpoint.earth(START), 1.0)
    assert anchors.seen_from(Viewpoint.earth(START + 3 * u.day))[1] < 0


@given(places, st.floats(-180, 180), st.floats(0.3, 4))
def test_a_grid_and_its_header_agree_with_the_wcs(center, angle, scale):
    image = sky_map(np.zeros((300, 400)), scale, center, angle=angle)
    disk, pixels = disk_of(image), np.array([[0.0, 0], [399, 17], [120, 299]])
    expected = image.wcs.pixel_to_world(*pixels.T)
    for found in (disk.coords(pixels), disk.to_map(image.data).wcs.pixel_to_world(*pixels.T)):
        assert np.c_[found.Tx.arcsec, found.Ty.arcsec] == pytest.approx(
            np.c_[expected.Tx.arcsec, expected.Ty.arcsec], abs=0.1
        )
    assert Disk.from_header(disk.header(), disk.shape).matches(disk)


def test_coordinates_from_another_observer_are_transformed():
    disk = disk_of(sky_map(np.zeros((100, 100)), 20))
    aside = SkyCoord(30 * u.deg, 0 * u.deg, 1 * u.AU, frame="heliographic_stonyhurst", obstime=START)
    beneath = SkyCoord(0 * u.arcsec, 0 * u.arcsec, frame=Helioprojective(observer=aside, obstime=START))
    assert disk.to_sky(disk.pixels_of(beneath))[0] == pytest.approx(955 * 0.5, abs=5)


def _disk_picture(center, radius, shape=(500, 540)):
    rows, columns = np.indices(shape)
    distance = np.hypot(columns - center[0], rows - center[1])
    mu = np.sqrt(np.clip(1 - (distance / radius) ** 2, 0, 1))
    noise = np.random.default_rng(0).normal(0, 2, shape)
    return np.clip(radius + 0.5 - distance, 0, 1) * (70 + 30 * mu) + noise, distance


@given(st.floats(230, 310), st.floats(220, 280), st.floats(90, 245))
def test_the_limb_is_found_to_a_fraction_of_a_pixel(x, y, radius):
    limb = fit_limb(_disk_picture((x, y), radius)[0])
    assert limb.ellipse.center == pytest.approx((x, y), abs=0.2)
    assert limb.ellipse.radius == pytest.approx(radius, abs=0.5)


def test_a_bright_ring_and_logos_do_not_move_the_limb():
    picture, distance = _disk_picture((265, 255), 200)
    picture[(distance > 200) & (distance < 228)] = 50
    picture += 150 * (distance > 200) * np.exp(-np.abs(distance - 200) / 3)
    picture[5:45, 5:60] = picture[470:490, 380:530] = 255
    limb = fit_limb(picture)
    assert limb.ellipse.center == pytest.approx((265, 255), abs=0.3)
    assert limb.ellipse.radius == pytest.approx(200, abs=1)


@pytest.mark.parametrize(
    "picture",
    [
        np.zeros((200, 200)),
        np.random.default_rng(1).random((300, 300)),
        np.add.outer(np.arange(300.0), np.arange(300)),
        np.pad(np.ones((150, 150)), 70),
        100 - _disk_picture((250, 250), 120)[0],
    ],
    ids=["blank", "noise", "slope", "square", "dark spot"],
)
def test_what_is_not_a_sun_has_no_limb(picture):
    assert fit_limb(picture) is None


def test_a_carrington_map_is_refused():
    image = sky_map(np.ones((50, 50)))
    image.meta.update({"ctype1": "CRLN-CAR", "ctype2": "CRLT-CAR", "cunit1": "deg", "cunit2": "deg"})
    with pytest.raises(chasefil.InputError, match="helioprojective"):
        chasefil.FilamentCatalog.from_mask(image.data > 0, image)
