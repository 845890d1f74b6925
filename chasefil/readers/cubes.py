"""Spectral cubes in FITS files."""

import warnings
from pathlib import Path
from typing import Any

import astropy.units as u
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS, FITSFixedWarning

from chasefil._util.files import PathLike
from chasefil._util.units import H_ALPHA
from chasefil.cube import HalphaCube, cube_wcs
from chasefil.exceptions import InputError, NotHalphaError
from chasefil.geometry.disk import Disk
from chasefil.readers.checks import reading
from chasefil.readers.fits_files import FitsArray, find_array
from chasefil.readers.instruments import chase
from chasefil.readers.scan_clock import ScanClock
from chasefil.readers.tiles import StoredCube, StoredPart
from chasefil.readers.times import TimeLike, observation_time, time_in_header

#: Angstrom. A typical spectrum's core this far from rest means wrong wavelengths: solar rotation gives 0.04.
CORE_TOLERANCE = 0.25


def read_cube(path: PathLike, *, date: TimeLike | None = None, fix_pointing: bool = True) -> HalphaCube:
    """Open a CHASE level-1 H-alpha scan, or any FITS cube with a standard solar and spectral WCS.

    The pixels stay on disk until they are asked for. Opening a CHASE scan reads about one per cent of them, to
    check the header's pointing against the limb and, if channels were cut out, its wavelengths against the line.

    Parameters
    ----------
    path
        The file.
    date
        The start of the scan, in UTC. By default it comes from the header, or else from the file's name.
    fix_pointing
        Whether to centre a CHASE scan's WCS on the fitted limb. Headers can be 45 arcsec off.

    Raises
    ------
    chasefil.ReadError
        If the file is damaged, over the size limits, or not an H-alpha cube.
    """
    path = Path(path).absolute()
    with reading(path):
        array = find_array(path)
        if len(array.shape) != 3:
            raise InputError("this is a single image, not a cube: use chasefil.read_image")
        line = str(array.header.get("SPECLINE", "HA")).strip().upper()
        if line.startswith("FE"):
            raise NotHalphaError(f"{path}: this is the Fe I window, which shows no filaments; use the _HA file")
        time = observation_time(array.header, path.name, date)
        if chase.is_level1(array.header):
            return _level1_cube(array, time, fix_pointing)
        return _standard_cube(array, time)


def _keywords(header: fits.Header) -> dict[str, Any]:
    return {key: header[key] for key in header if key not in ("", "COMMENT", "HISTORY")}


def _lazy_cube(stored: StoredCube, wcs: WCS, unit: u.UnitBase | None, meta: dict[str, Any]) -> HalphaCube:
    whole = StoredPart(stored, tuple(map(range, stored.shape)))
    cube = HalphaCube(whole.lazy(), wcs, unit=unit, meta=meta)
    cube._attach(whole)
    return cube


def _level1_cube(array: FitsArray, time: Time, fix_pointing: bool) -> HalphaCube:
    header, stored = array.header, StoredCube(array)
    first, step = chase.wavelengths(header)
    meta = _keywords(header)
    meta |= {"rest_wavelength": H_ALPHA * u.AA, "spectral_resolution": chase.SPECTRAL_RESOLUTION * u.AA}

    def on_grid(disk: Disk) -> HalphaCube:
        cube = _lazy_cube(stored, cube_wcs(disk, first, step), u.ct, meta | dict(disk.cards))
        cube.disk = disk  # which spares working it out again from the WCS
        return cube

    disk = chase.stated_disk(header, (array.shape[1], array.shape[2]), time)
    cube = on_grid(disk)
    was_cut = array.shape[0] * abs(step) < chase.SPECTRAL_RANGE
    if was_cut and abs((core := cube.measured_core()) - H_ALPHA) > CORE_TOLERANCE:
        found = f"the header puts the line's core at {core:.2f} angstrom, not {H_ALPHA}"
        raise InputError(f"{found}; if channels were cut out, move CRVAL3 to the first one kept")
    if fix_pointing:
        # A cut-out of one wing has no line centre, but its limb is as good.
        nearest = int(abs(cube.offsets).argmin())
        disk = chase.checked_disk(disk, cube.read_band(cube.offsets[nearest]))
    end = time_in_header({"DATE-OBS": header.get("END_TIME")})
    start = time_in_header(header)
    duration = chase.SCAN_SECONDS if end is None or start is None else float((end - start).sec)
    whole = str(header.get("FRM_NUM", "")).strip().endswith(f"~{disk.shape[0]}")
    clock = ScanClock(array.path, disk, duration, rows_are_steps=whole and bool(header.get("INST_ROT")))
    meta["scan_clock"] = clock
    return on_grid(disk)


def _standard_cube(array: FitsArray, time: Time) -> HalphaCube:
    header = array.header.copy()
    header["DATE-OBS"], header["MJD-OBS"] = time.isot, time.mjd
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FITSFixedWarning)
        wcs = WCS(header, naxis=3)
    unit = u.Unit(header["BUNIT"], parse_strict="silent") if header.get("BUNIT") else None
    meta = {"NORTH": "header"} | _keywords(header)
    cube = _lazy_cube(StoredCube(array), wcs, None if isinstance(unit, u.UnrecognizedUnit) else unit, meta)
    cube.meta["rest_wavelength"] = cube.rest_wavelength
    return cube
