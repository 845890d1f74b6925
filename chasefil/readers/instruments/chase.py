"""CHASE/HIS, whose level-1 header does not always mean what its keywords say."""

import re
from contextlib import suppress
from typing import Any, ClassVar

import astropy.units as u
import numpy as np
from astropy.coordinates import ICRS, CartesianRepresentation, get_body_barycentric
from astropy.time import Time
from sunpy.coordinates import HeliographicStonyhurst

from chasefil._util.times import time_in_header
from chasefil._util.units import H_ALPHA, number_in
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.geometry.disk import Disk
from chasefil.geometry.pointing import Optics
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.readers.fits_files import FitsArray
from chasefil.readers.headers import Header, with_north_at
from chasefil.readers.instruments.base import Instrument
from chasefil.readers.scan_clock import ScanClock

PLATE_SCALE = 0.5218  # arcsec per unbinned pixel; CDELT rounds it to 0.52, by 3 pixels at the limb
LIMB_HEIGHT = 1.01  # solar radii: at line centre the limb of real images lies 0.8 to 1.2 % beyond the photosphere
SPECTRAL_RESOLUTION = 0.072  # angstrom, FWHM
SPECTRAL_RANGE = 5.6  # angstrom, at least, in a whole file
#: Angstrom. A typical spectrum's core this far from rest means wrong wavelengths: solar rotation gives 0.04.
CORE_TOLERANCE = 0.25
IRON_LINE, CONTINUUM = 6569.2, 6689.0  # angstrom
SCAN_SECONDS, UNBINNED_ROWS = 46.0, 4625
CRPIX_MENDED = "2023-04-18"  # files made before this have CRPIX1 and CRPIX2 swapped


class Chase(Instrument):
    """The H-alpha Imaging Spectrograph. Its header's centre can be swapped, or tens of pixels off."""

    cards: ClassVar[Header] = {"INSTRUME": "CHASE/HIS", "OBSRVTRY": "CHASE"}
    in_header = r"(?i)\bCHASE"
    in_name = r"RSM\d{4}"
    optics = Optics(limb_height=LIMB_HEIGHT, points_well=False)
    unchecked_pointing = "Too little of the limb is in view to check the pointing; CHASE headers can be 45 arcsec off."

    def standard_header(self, header: Header, shape: tuple[int, ...], time: Time, file_name: str) -> Header:
        """A picture gets only its wavelength, and a header that has been given a standard WCS keeps it."""
        header = header | _wavelength(header, file_name)
        if not _is_level1(header):
            return header
        swapped = str(header.get("PRODATE") or time.isot) < CRPIX_MENDED
        cards = _observer(header, time) | {"BUNIT": "ct"}
        for axis, other, kind in ((1, 2, "HPLN-TAN"), (2, 1, "HPLT-TAN")):
            cards[f"CRPIX{axis}"] = number_in(header, f"CRPIX{other if swapped else axis}", shape[-axis] / 2)
            cards |= {f"CTYPE{axis}": kind, f"CUNIT{axis}": "arcsec", f"CDELT{axis}": _scale(header, axis)}
        if len(shape) == 3:
            if not header.get("CRVAL3") or not header.get("CDELT3"):
                raise InputError("the header gives no wavelengths (CRVAL3, CDELT3)")
            # CRPIX3 counts from zero.
            cards |= {"CTYPE3": "AWAV", "CUNIT3": "Angstrom", "CRPIX3": number_in(header, "CRPIX3") + 1}
        return with_north_at({"INST_ROT": 0} | header, "INST_ROT") | cards

    def cube_meta(self, array: FitsArray, cube: HalphaCube, disk: Disk) -> dict[str, Any]:
        """The instrument profile and the scan's timing. Channels that were cut out must have taken CRVAL3 along."""
        if not _is_level1(array.header):
            return {}
        wavelengths = cube.wavelengths.value
        was_cut = np.ptp(wavelengths) + abs(array.header["CDELT3"]) < SPECTRAL_RANGE
        if was_cut and abs((core := cube.measured_core()) - H_ALPHA) > CORE_TOLERANCE:
            found = f"the header puts the line's core at {core:.2f} angstrom, not {H_ALPHA}"
            raise InputError(f"{found}; if channels were cut out, move CRVAL3 to the first one kept")
        clock = ScanClock(array, disk, _duration(array.header), _direction(array, disk))
        return {
            "rest_wavelength": H_ALPHA * u.AA,
            "spectral_resolution": SPECTRAL_RESOLUTION * u.AA,
            "scan_clock": clock,
        }


def _is_level1(header: Header) -> bool:
    standard = str(header.get("CTYPE1", "")).startswith("HPLN")
    return str(header.get("TELESCOP", "")).upper().startswith("CHASE") and not standard


def _wavelength(header: Header, file_name: str) -> Header:
    """That of the Fe I window or the continuum, which show no filaments."""
    line, stated = str(header.get("SPECLINE", "")).upper(), header.get("WAVE_LEN")
    if line.startswith("FE") or (not line and re.search(r"(?i)_FE\b", file_name)):
        stated = IRON_LINE
    elif line and not line.startswith("H"):
        stated = CONTINUUM
    return {"WAVELNTH": stated, "WAVEUNIT": "Angstrom"} if stated else {}


def _scale(header: Header, axis: int) -> float:
    """Users who rebin a scan change CDELT and forget BIN. Up to 1.04 it is BIN that the mission keeps right."""
    binning = (number_in(header, f"CDELT{axis}") or number_in(header, "CDELT1") or 1.04) / 0.52
    if header.get("BIN") and binning < 2.02:
        binning = number_in(header, "BIN")
    return PLATE_SCALE * (round(binning) if abs(round(binning) / binning - 1) < 0.01 else binning)


def _observer(header: Header, time: Time) -> Header:
    orbit = CartesianRepresentation([number_in(header, f"SAT_POS{axis}") for axis in (1, 2, 3)] * u.km)
    position = ICRS(get_body_barycentric("earth", time) + orbit)
    view = Viewpoint.of(position.transform_to(HeliographicStonyhurst(obstime=time)), time)
    limb = LIMB_HEIGHT * view.solar_radius
    return {"HGLN_OBS": view.longitude, "HGLT_OBS": view.latitude, "DSUN_OBS": view.distance, "HA_LIMB": limb}


def _duration(header: Header) -> float:
    with suppress(InputError):
        start, end = time_in_header(header), time_in_header({"DATE-OBS": header.get("END_TIME")})
        if start is not None and end is not None:
            return float((end - start).sec)
    return SCAN_SECONDS


def _direction(array: FitsArray, disk: Disk) -> int:
    """1 if the rows were scanned upwards, -1 if downwards, as odd scans are, and 0 if they do not tell the time.

    The pipeline sets INST_ROT to 0 where it has turned the image. FRM_NUM counts raw frames, and a few may be missing.
    """
    number = re.search(r"_(\d{4})_", array.path.name)
    frames = re.search(r"~\s*(\d+)", str(array.header.get("FRM_NUM")))
    whole = [UNBINNED_ROWS * PLATE_SCALE / disk.scale, int(frames[1]) if frames else 0]
    if number is None or not array.header.get("INST_ROT") or not np.isclose(whole, disk.shape[0], 0.01).any():
        return 0
    return -1 if int(number[1]) % 2 else 1
