"""Single H-alpha images: FITS files, pictures, sunpy Maps and arrays."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import astropy.units as u
import cv2
import numpy as np
from astropy.wcs import WCS
from sunpy.map import GenericMap

from chasefil._util.files import PathLike
from chasefil._util.times import TimeLike
from chasefil._util.units import H_ALPHA, other_wavelength, quantity_input
from chasefil.exceptions import InputError, ReadError
from chasefil.readers.checks import check_size, reading
from chasefil.readers.fits_files import find_array, is_fits
from chasefil.readers.observations import Description, Given, pixels_of_map
from chasefil.readers.pictures import PICTURE_SUFFIXES, read_picture


@quantity_input
def read_image(
    source: PathLike | GenericMap | tuple[np.ndarray, WCS | Mapping[str, object]],
    *,
    date: TimeLike | None = None,
    time_pattern: str | None = None,
    north: u.Quantity[u.deg] | None = None,
    mirror: bool = False,
) -> GenericMap:
    """Read an H-alpha image as a sunpy Map with a checked solar WCS.

    The WCS comes from the header, corrected where the limb contradicts it, or else from the limb alone, and makes an
    oval disk round. The ``POINTING`` and ``NORTH`` entries of the Map's ``meta`` say where it came from. Pictures are
    flipped into FITS order.

    Parameters
    ----------
    source : path-like, `~sunpy.map.GenericMap` or tuple
        A FITS, PNG, JPEG or TIFF file, a Map, or an array with its WCS or header. All give the same result.
    date : str, `~astropy.time.Time` or `~datetime.datetime`, optional
        The time of observation, in UTC. By default it comes from the header, or else from the file's name.
    time_pattern : str, optional
        How the file's name gives the time, in the codes of `~datetime.datetime.strptime`, such as
        ``"%Y%m%d%H%M%Sf"``. It may fit any part of the name, and counts for more than the header.
    north : `~astropy.units.Quantity`, optional
        The angle of solar north, anticlockwise from the top of the image as displayed (row 0 at the bottom for
        FITS, unless its ``ROWORDER`` is ``TOP-DOWN``). It replaces the header's. Where neither gives one, north is
        taken to be at the top.
    mirror : bool, optional
        Whether the image is mirrored, so that with north at the top, east is on the right.

    Returns
    -------
    sunpy.map.GenericMap
        The brightness as float32.

    Raises
    ------
    chasefil.ReadError
        If the file is damaged or over the size limit, shows no Sun, or leaves its time or orientation in doubt.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import chasefil
    >>> from chasefil.simulation import SimulatedSun
    >>> plt.imsave("sun_20230916T040000.png", SimulatedSun().scan(binning=8).image().data, cmap="gray", origin="lower")
    >>> image = chasefil.read_image("sun_20230916T040000.png")
    >>> print(image.date, image.scale[0].round(1))
    2023-09-16T04:00:00.000 4.1 arcsec / pix
    """
    given = Given.of(date, time_pattern, north, mirror)
    if isinstance(source, GenericMap):
        return _as_map(pixels_of_map(source), source.meta, "", given)
    if isinstance(source, tuple):
        data, header = source
        if np.ndim(data) != 2:
            raise InputError(f"an image has two axes, but this array's shape is {np.shape(data)}")
        data = np.ma.filled(np.ma.asarray(data, "f4"), np.nan)
        return _as_map(data, header.to_header() if isinstance(header, WCS) else header, "", given)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a path, a Map or a pair (array, WCS or header), not a {type(source).__name__}")
    path = Path(source)
    with reading(path):
        return _as_map(*_stored_image(path), path.name, given)


def is_readable(path: Path) -> bool:
    """Whether a file is named as FITS or as a picture."""
    return is_fits(path) or path.suffix.lower() in PICTURE_SUFFIXES


def stem_of(path: Path) -> str:
    """A file's name without the suffixes of its format."""
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".fz") else path.stem


def files_by_stem(folder: Path) -> dict[str, Path]:
    """A folder's images, by `stem_of`."""
    if not folder.is_dir():
        raise ReadError(f"{folder}: no such folder")
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        stem = stem_of(path)
        if is_readable(path) and files.setdefault(stem, path) != path:
            raise InputError(f"{path}: {files[stem].name} has the same stem, so the pairing is ambiguous")
    return files


def read_mask_values(path: PathLike) -> np.ndarray:
    """The values of a picture or FITS image in FITS order. Paint of any colour counts in full."""
    path = Path(path)
    with reading(path):
        return np.nan_to_num(_stored_image(path)[0] if is_fits(path) else read_picture(path, brightest=True))


def _stored_image(path: Path) -> tuple[np.ndarray, Mapping[str, Any]]:
    if not is_fits(path):
        return read_picture(path), {}
    array = find_array(path)
    if array.is_cube:
        raise InputError("this is a cube: use chasefil.read_cube")
    return array.read(), array.header


def _as_map(data: np.ndarray, meta: Mapping[str, Any], file_name: str, given: Given) -> GenericMap:
    check_size(data.shape)
    description = Description.of_image(meta, data.shape, file_name, given)
    header = description.header
    if "BAYERPAT" in header:  # a colour camera's mosaic, of which H-alpha lights one pixel in four
        data = cv2.GaussianBlur(data, (3, 3), 0)
    cards: dict[str, Any] = {key: header[key] for key in ("BUNIT", "EXPTIME") if key in header}
    cards |= {"WAVELNTH": other_wavelength(header) or H_ALPHA, "WAVEUNIT": "Angstrom"}
    if other_wavelength(header) and isinstance(header.get("WAVEUNIT"), str):
        cards["WAVEUNIT"] = header["WAVEUNIT"]
    return description.disk_in(data).showing_the_sun().to_map(data, **cards)
