"""The meaning of a CHASE/HIS level-1 header, which is not always what its keywords say."""

import warnings

import astropy.units as u
import numpy as np
from astropy.coordinates import ICRS, CartesianRepresentation, get_body_barycentric
from astropy.io import fits
from astropy.time import Time
from sunpy.coordinates import HeliographicStonyhurst

from chasefil.exceptions import ChasefilWarning, InputError
from chasefil.geometry.disk import Disk, rotation_matrix
from chasefil.geometry.pointing import checked_against_limb
from chasefil.geometry.viewpoint import Viewpoint

INSTRUMENT = "CHASE/HIS"
PLATE_SCALE = 0.5218  # arcsec per unbinned pixel; CDELT rounds it, by 3 pixels at the limb
LIMB_HEIGHT = 1.01  # solar radii: at line centre the limb of real images lies 0.8 to 1.2 % beyond the photosphere
SPECTRAL_RESOLUTION = 0.072  # angstrom, FWHM
SPECTRAL_RANGE = 5.6  # angstrom, at least, in a whole file
SCAN_SECONDS = 46.0
CRPIX_MENDED = "2023-04-18"  # files made before this have CRPIX1 and CRPIX2 swapped


def is_level1(header: fits.Header) -> bool:
    """Whether a header is the mission's own, rather than one that has since been given a standard WCS."""
    standard = str(header.get("CTYPE1", "")).startswith("HPLN")
    return str(header.get("TELESCOP", "")).upper().startswith("CHASE") and not standard


def wavelengths(header: fits.Header) -> tuple[float, float]:
    """The air wavelength of channel 0 and the step, in angstrom. CRPIX3 counts from zero."""
    if not header.get("CRVAL3") or not header.get("CDELT3"):
        raise InputError("the header gives no wavelengths (CRVAL3, CDELT3)")
    return header["CRVAL3"] - header.get("CRPIX3", 0) * header["CDELT3"], header["CDELT3"]


def stated_disk(header: fits.Header, shape: tuple[int, int], time: Time) -> Disk:
    """The grid as the header gives it."""
    # Users who rebin a scan change CDELT and forget BIN. Up to 1.04 it is BIN that the mission keeps right.
    stated = header.get("CDELT1") or 2 * PLATE_SCALE
    binning = header["BIN"] if header.get("BIN") and stated < 1.2 else max(round(stated / PLATE_SCALE), 1)
    matrix = PLATE_SCALE * binning * rotation_matrix(header.get("INST_ROT") or 0)
    reference = np.array([header.get("CRPIX1", shape[1] / 2), header.get("CRPIX2", shape[0] / 2)], float) - 1
    if str(header.get("PRODATE") or time.isot) < CRPIX_MENDED:
        reference = reference[::-1]
    center = reference - np.linalg.solve(matrix, [header.get("CRVAL1", 0), header.get("CRVAL2", 0)])
    viewpoint = _viewpoint(header, time)
    cards = {"INSTRUME": INSTRUMENT, "NORTH": "header", "POINTING": "header"}
    return Disk(shape, center, matrix, viewpoint, cards | {"HA_LIMB": LIMB_HEIGHT * viewpoint.solar_radius})


def checked_disk(stated: Disk, line_center: np.ndarray) -> Disk:
    """The grid, centred on the limb: the header's centre can be swapped, or tens of pixels off."""
    disk = checked_against_limb(stated, line_center, limb_height=LIMB_HEIGHT, trust_header=False)
    if "ROUNDNES" not in disk.cards:
        message = "Too little of the limb is in view to check the pointing; CHASE headers can be 45 arcsec off."
        warnings.warn(message, ChasefilWarning, stacklevel=2)
    return disk


def _viewpoint(header: fits.Header, time: Time) -> Viewpoint:
    orbit = CartesianRepresentation([header.get(f"SAT_POS{axis}") or 0 for axis in (1, 2, 3)] * u.km)
    position = ICRS(get_body_barycentric("earth", time) + orbit)
    return Viewpoint.of(position.transform_to(HeliographicStonyhurst(obstime=time)), time)
