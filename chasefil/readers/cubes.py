"""Spectral cubes in FITS files."""

from pathlib import Path
from typing import Any

import astropy.units as u

from chasefil._util.files import PathLike
from chasefil._util.times import TimeLike
from chasefil._util.units import other_wavelength, quantity_input
from chasefil.cube import LIMB_CHECK, HalphaCube, cube_wcs
from chasefil.exceptions import InputError, NotHalphaError
from chasefil.geometry.disk import Disk
from chasefil.readers.checks import reading
from chasefil.readers.fits_files import FitsArray, find_array
from chasefil.readers.headers import spectral_cards
from chasefil.readers.observations import Description, Given
from chasefil.readers.tiles import StoredCube


@quantity_input
def read_cube(
    path: PathLike,
    *,
    date: TimeLike | None = None,
    time_pattern: str | None = None,
    north: u.Quantity[u.deg] | None = None,
    mirror: bool = False,
    fix_pointing: bool = True,
) -> HalphaCube:
    """Open a CHASE level-1 H-alpha scan, or any FITS cube with a solar and a spectral WCS.

    The pixels stay on disk until they are asked for. Opening reads about one per cent of them, to check the header's
    pointing against the limb, and its wavelengths against the line.

    Parameters
    ----------
    path : path-like
        The file, which must not change while the cube is in use.
    date : str, `~astropy.time.Time` or `~datetime.datetime`, optional
        The start of the scan, in UTC. By default it comes from the header, or else from the file's name.
    time_pattern, north, mirror : optional
        As for `read_image`.
    fix_pointing : bool, optional
        Whether to correct the WCS where the limb contradicts it. CHASE's headers can be 45 arcsec off.

    Returns
    -------
    HalphaCube
        With its axes in the file's order.

    Raises
    ------
    chasefil.ReadError
        If the file is damaged, over the size limits, or not an H-alpha cube.

    References
    ----------
    - Qiu et al. (2022), Sci. China-Phys. Mech. Astron. 65, 289603, on the level-1 data.

    Examples
    --------
    >>> import chasefil
    >>> from chasefil.simulation import SimulatedSun
    >>> cube = chasefil.read_cube(SimulatedSun().scan(binning=8).write("scans"))
    >>> cube.shape
    (47, 528, 528)
    >>> print(cube.line_center().date)
    2023-09-16T04:00:00.000
    """
    path, given = Path(path).absolute(), Given.of(date, time_pattern, north, mirror)
    with reading(path):
        array = find_array(path)
        if not array.is_cube:
            raise InputError("this is a single image, not a cube: use chasefil.read_image")
        return _cube_in(array, Description.of(array.header, array.sizes, path.name, given), fix_pointing)


def _cube_in(array: FitsArray, description: Description, fix_pointing: bool) -> HalphaCube:
    header, axes = description.header, list(array.sizes)
    line = other_wavelength(header) or other_wavelength({"WAVELNTH": header.get("RESTWAV")})
    if line is not None:
        raise NotHalphaError(
            f"{array.path}: this is not H-alpha: the wavelength is {line:g} (CHASE's Fe I is in _FE files)"
        )
    assert description.spectral_axis is not None
    spectral, order = spectral_cards(header, description.spectral_axis), [1, 2]
    order.insert(axes.index(description.spectral_axis), 3)
    unit = u.Unit(str(header["BUNIT"]), parse_strict="silent") if "BUNIT" in header else None
    data = StoredCube(array, axes[::-1].index(description.spectral_axis)).lazy()

    def on_grid(disk: Disk, meta: dict[str, Any]) -> HalphaCube:
        meta = array.header | dict(disk.cards) | {LIMB_CHECK: disk.limb_check} | meta
        wcs = cube_wcs(disk, spectral).sub(order)
        return HalphaCube(data, wcs, unit=None if isinstance(unit, u.UnrecognizedUnit) else unit, meta=meta)

    disk = description.disk.taken_as_right()
    stated = on_grid(disk, {})
    if fix_pointing or not description.has_scale:
        disk = description.disk_in(stated.limb_image()).showing_the_sun()
    meta = description.instrument.cube_meta(array, stated, disk)
    return on_grid(disk, meta if "rest_wavelength" in meta else meta | {"rest_wavelength": stated.rest_wavelength})
