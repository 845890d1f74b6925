"""Shapes, Maps and cubes of known geometry, built with sunpy and astropy alone."""

import astropy.units as u
import numpy as np
import sunpy.map
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS
from PIL import Image
from scipy.spatial import KDTree
from sunpy.coordinates import frames  # noqa: F401  (registers the solar frames)

import chasefil

START = Time("2023-09-16T04:00:00")
REST = 6562.82
KMS = u.km / u.s


def sky_map(data, scale=1.0, center=(0, 0), time=START, angle=0):
    """A Map whose middle is at ``center`` arcsec."""
    middle = SkyCoord(*center * u.arcsec, obstime=time, observer="earth", frame="helioprojective")
    header = sunpy.map.make_fitswcs_header(
        data, middle, scale=[scale, scale] * u.arcsec / u.pix, rotation_angle=angle * u.deg
    )
    return sunpy.map.Map(data, header)


def stroke(points, width, shape, round_ends=False):
    """The pixels within half a width of a densely sampled curve (x, y)."""
    tree, mask = KDTree(points), np.zeros(shape, bool)
    corners = np.array([tree.mins - width, tree.maxes + width + 1]).clip(0, shape[::-1]).astype(int)
    columns, rows = np.meshgrid(*map(np.arange, *corners))
    distance, nearest = tree.query(np.stack([columns, rows], -1), distance_upper_bound=width)
    mask[rows, columns] = (distance <= width / 2) & (round_ends | ((nearest > 0) & (nearest < len(points) - 1)))
    return mask


def line(start, end):
    return np.linspace(start, end, 2000)


def catalog_of(mask, **place):
    return chasefil.FilamentCatalog.from_mask(mask, sky_map(np.ones(mask.shape), **place))


def cube_of(data, wavelengths, scale=1.0, center=(0, 0), kind="AWAV", **options):
    """A cube (wavelength, y, x) as a user would build one."""
    header = fits.Header(dict(sky_map(data[0], scale, center).wcs.to_header()))
    header.update(WCSAXES=3, CTYPE3=kind, CUNIT3="Angstrom", CRPIX3=1)
    header.update(CRVAL3=wavelengths[0], CDELT3=wavelengths[1] - wavelengths[0])
    return chasefil.HalphaCube(data, WCS(header, fix=False), **options)


def profile(offsets):
    return 1000 * (1 - 0.72 * np.exp(-((offsets / 0.6) ** 2)))


def cloudy(offsets, background, velocity, depth, source, width):
    """Beckers' formula, with the spectral axis first."""
    shape = (-1,) + (1,) * np.ndim(velocity)
    offsets = offsets.reshape(shape)
    background = background.reshape(shape) if background.ndim == 1 else background
    thickness = depth * np.exp(-(((offsets - velocity * REST / 299792.458) / width) ** 2))
    return background * np.exp(-thickness) + source * (1 - np.exp(-thickness))


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def read_mask(path):
    """A mask in FITS order."""
    return (fits.getdata(path) if path.suffix == ".fits" else np.flipud(Image.open(path))) > 0


def files_in(folder, pattern):
    """There must be some, or a loop over them would test nothing."""
    paths = sorted(folder.glob(pattern))
    assert paths, f"nothing matches {pattern}"
    return paths
