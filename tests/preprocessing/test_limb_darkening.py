import astropy.units as u
import dask.array
import numpy as np
import pytest
from drawn import REST, cube_of, sky_map

import chasefil

LAWS = np.array([[400, 800, -200], [350, 500, -100], [200, 100, 0], [350, 500, -100], [400, 800, -200]])
DISTANCE = np.hypot(*(np.indices((440, 440)) - 219.5)) * 5 / 955
MU = np.sqrt(np.clip(1 - DISTANCE**2, 0, 1))


def _disk(law):
    image = np.where(DISTANCE < 1, np.polynomial.polynomial.polyval(MU, law), 20.0)
    image[215:225, 150:170] *= 0.5  # a filament on the equator
    return image


@pytest.mark.parametrize("method", ["rings", "equator"])
def test_the_law_is_recovered_at_every_wavelength(method):
    cube = cube_of(np.array([_disk(law) for law in LAWS]), REST + np.linspace(-1, 1, 5), scale=5, unit=u.ct)
    fitted = chasefil.LimbDarkeningModel(method).fit(cube)
    assert fitted.coefficients.to_value(u.ct) == pytest.approx(LAWS, abs=8)
    flat = fitted.correct(cube)
    assert flat.data[:, 100, 300] == pytest.approx(LAWS.sum(1), rel=0.005)
    assert flat.data[:, 220, 160] == pytest.approx(LAWS.sum(1) / 2, rel=0.005)


def test_the_default_stays_flat_where_a_quadratic_does_not():
    image = sky_map(np.where(DISTANCE < 1, 200 + 800 * MU**0.4, 20.0), 5)
    rim = (DISTANCE > 0.97) & (DISTANCE < 0.99)
    error = {
        method: abs(np.median(chasefil.LimbDarkeningModel(method).fit(image).correct(image).data[rim]) / 1000 - 1)
        for method in ("rings", "equator")
    }
    assert error["rings"] < 0.01 < 0.03 < error["equator"]


def test_pixels_beyond_the_limb_survive_and_the_input_is_untouched():
    data = _disk(LAWS[1])
    data[219, 425] = 100
    image = sky_map(data.copy(), 5)
    flat = chasefil.LimbDarkeningModel().fit(image).correct(image)
    assert flat.data[219, 425] / flat.data[219, 430] == pytest.approx(5)
    assert np.array_equal(image.data, data)


def test_a_lazy_cube_stays_lazy(scan_file):
    cube = chasefil.read_cube(scan_file)
    fitted = chasefil.LimbDarkeningModel().fit(cube)
    flat = fitted.correct(cube)
    assert isinstance(flat.data, dask.array.Array)
    wing, mu = flat.image_at(-2 * u.AA).data, cube.disk.mu()
    assert np.median(wing[(mu > 0.2) & (mu < 0.3)]) == pytest.approx(np.median(wing[mu > 0.9]), rel=0.01)
    for other, cause in ((cube[5:], "other wavelengths"), (cube.line_center(), "fit the Map itself")):
        with pytest.raises(chasefil.InputError, match=cause):
            fitted.correct(other)
