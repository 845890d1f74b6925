"""Small cut-outs near disk centre with filaments painted on, whose true masks are known."""

import astropy.units as u
import cv2
import numpy as np
import sunpy.map
from astropy.coordinates import SkyCoord
from scipy.ndimage import gaussian_filter


def cut_out(data, scale=1.04):
    centre = SkyCoord(0 * u.arcsec, 0 * u.arcsec, frame="helioprojective", observer="earth", obstime="2023-04-01")
    header = sunpy.map.make_fitswcs_header(
        data, centre, scale=[scale, scale] * u.arcsec / u.pix, wavelength=6563 * u.AA
    )
    return sunpy.map.Map(data, header)


def painted(seed, size=160):
    """A Map of mottled chromosphere, crossed by one bent filament that is 25 % darker, and its mask."""
    random = np.random.default_rng(seed)
    mottles = gaussian_filter(random.normal(size=(size, size)), 1.3)
    along = np.linspace(-0.35, 0.35, 60) * size
    path = (along + 8j * np.sin(along / 18)) * np.exp(1j * random.uniform(0, np.pi)) + size * (0.5 + 0.5j)
    mask = np.zeros((size, size), np.uint8)
    cv2.polylines(mask, [np.column_stack([path.real, path.imag]).astype(np.int32)], False, 1, thickness=10)
    data = 1000 * (1 + 0.06 * mottles / mottles.std()) * (1 - 0.25 * gaussian_filter(mask.astype(float), 1.2))
    return cut_out(data.astype(np.float32)), mask > 0


def iou(found, true):
    return (found & true).sum() / (found | true).sum()
