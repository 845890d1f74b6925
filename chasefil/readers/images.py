"""Single H-alpha images: FITS files, pictures and sunpy Maps."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
import sunpy.map
from astropy.time import Time
from PIL import Image, ImageOps, UnidentifiedImageError
from sunpy.map import GenericMap
from sunpy.util.exceptions import SunpyMetadataWarning

from chasefil._util.files import PathLike
from chasefil._util.units import H_ALPHA, value_in
from chasefil.exceptions import InputError
from chasefil.geometry.disk import Disk, rotation_matrix
from chasefil.geometry.limb import fit_limb
from chasefil.geometry.pointing import NO_SUN, locate, on_limb, other_wavelength, pixels_of_map
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.readers.checks import MAX_SIDE, check_size, check_start, reading
from chasefil.readers.fits_files import find_array, is_fits
from chasefil.readers.instruments import chase
from chasefil.readers.times import TimeLike, given_time, observation_time

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
NORTH_ASSUMED = "assumed at the top, with east to the left"
_INSTRUMENT_IN_NAME = {
    chase.INSTRUMENT: r"RSM\d{4}",
    "GONG": r"\d{14}[BCLMTU]h",
    "BBSO": r"(?i)bbso",
    "Kanzelhoehe": r"(?i)kanz",
}


def read_image(
    source: PathLike | GenericMap,
    *,
    date: TimeLike | None = None,
    north: u.Quantity | None = None,
    mirror: bool = False,
) -> GenericMap:
    """Read an H-alpha image as a sunpy Map with a checked solar WCS.

    The WCS comes from the header, corrected where the limb contradicts it, or else from the limb alone. The
    ``POINTING`` and ``NORTH`` entries of the Map's ``meta`` say which. Pictures are flipped into FITS order.

    Parameters
    ----------
    source
        A FITS, PNG, JPEG or TIFF file, or a Map to put through the same checks.
    date
        The time of observation, in UTC. By default it comes from the header, or else from the file's name.
    north
        The angle of solar north, anticlockwise from the top of the image as displayed (row 0 at the bottom for
        FITS). It replaces the header's. Where neither gives one, north is taken to be at the top.
    mirror
        Whether the image is mirrored, so that with north at the top, east is on the right.

    Raises
    ------
    chasefil.ReadError
        If the file is damaged, over the size limit, has no date or shows no Sun.
    """
    angle = None if north is None else value_in(north, u.deg, "north", signed=True)
    if isinstance(source, GenericMap):
        check_size(source.data.shape)
        return _as_map(pixels_of_map(source), *_header_disk(source, "", date), angle, mirror)
    path = Path(source)
    with reading(path):
        if not is_fits(path):
            data = _read_picture(path)
            return _as_map(data, _limb_disk(data, path.name, observation_time({}, path.name, date)), {}, angle, mirror)
        array = find_array(path)
        if len(array.shape) == 3:
            raise InputError("this is a cube: use chasefil.read_cube")
        data = array.read()
        time = observation_time(array.header, path.name, date)
        if chase.is_level1(array.header):
            disk = chase.checked_disk(chase.stated_disk(array.header, data.shape, time), data)
            return _as_map(data, disk, {}, angle, mirror)
        meta = {key.lower(): value for key, value in array.header.items() if key and value is not None}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SunpyMetadataWarning)
            image = sunpy.map.Map(data, _standardised(meta, time))
        return _as_map(data, *_header_disk(image, path.name, None), angle, mirror)


def is_readable(path: Path) -> bool:
    """Whether a file is named as FITS or as a picture."""
    return is_fits(path) or path.suffix.lower() in PICTURE_SUFFIXES


def stem_of(path: Path) -> str:
    """A file's name without the suffixes of its format."""
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".fz") else path.stem


def read_mask(path: PathLike) -> np.ndarray:
    """Read a picture or FITS image as a boolean mask in FITS order, True where it is above zero."""
    path = Path(path)
    with reading(path):
        data = find_array(path).read() if is_fits(path) else _read_picture(path)
    # JPEG rings around every edge, so there zero does not stay zero.
    return data > (data.max() / 2 if path.suffix.lower() in (".jpg", ".jpeg") else 0)


def _read_picture(path: Path) -> np.ndarray:
    check_start(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            picture = Image.open(path, formats=["PNG", "JPEG", "TIFF"])
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"the picture is over the limit of {MAX_SIDE} pixels a side") from error
    except UnidentifiedImageError as error:
        raise InputError("this is not a FITS, PNG, JPEG or TIFF file") from error
    with picture:
        check_size(picture.size[::-1])
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith(("I", "F", "L")) and upright.mode != "LA":
            data = np.asarray(upright)
        else:
            colours = upright.convert("RGBA")
            data = np.asarray(colours.convert("F")) * (np.asarray(colours.getchannel("A")) > 0)
    return data[::-1].astype("f4")


def _limb_disk(data: np.ndarray, name: str, time: Time) -> Disk:
    limb = fit_limb(data)
    if limb is None:
        raise InputError(NO_SUN)
    cards = {"INSTRUME": _instrument(name), "NORTH": NORTH_ASSUMED}
    # Filters let in the wings, so their limb is the photosphere's, as GONG's own headers have it.
    height = chase.LIMB_HEIGHT if cards["INSTRUME"] == chase.INSTRUMENT else 1.0
    return on_limb(Disk(data.shape, limb.center, np.eye(2), Viewpoint.earth(time), cards), limb, limb_height=height)


def _instrument(name: str) -> str:
    return next((known for known, pattern in _INSTRUMENT_IN_NAME.items() if re.search(pattern, name)), "unknown")


def _standardised(meta: dict[str, Any], time: Time) -> dict[str, Any]:
    """A ground-based observatory's header, in the terms that sunpy reads rightly."""
    meta["date-obs"] = time.isot
    meta.setdefault("keycomments", {})  # some of sunpy's instrument classes expect it
    for axis, standard in (("1", "HPLN-TAN"), ("2", "HPLT-TAN")):
        if not re.match(r"\w{2,4}-+[A-Z]{3}$", str(meta.get(f"ctype{axis}", ""))):
            meta[f"ctype{axis}"] = standard
        meta[f"cunit{axis}"] = str(meta.get(f"cunit{axis}") or "arcsec").lower()
        if not meta.get(f"cdelt{axis}"):
            meta.pop(f"cdelt{axis}", None)
    if not any(key in meta for key in ("crota2", "pc1_1", "pc1_2", "cd1_1", "cd1_2")):
        if "angle" in meta and re.search("(?i)kanz|kso|khpi", " ".join(map(str, meta.values()))):
            meta["crota2"] = -meta["angle"]
        elif "crota" in meta or "crota1" in meta:
            meta["crota2"] = meta.get("crota", meta.get("crota1"))
        elif not str(meta.get("telescop")).endswith("GONG"):
            meta.setdefault("north", NORTH_ASSUMED)
    return meta


def _header_disk(image: GenericMap, name: str, date: TimeLike | None) -> tuple[Disk, dict[str, Any]]:
    """The checked grid of a Map, and the cards of its header that describe the light."""
    if date is not None:
        time = given_time(date)
        stale = ("date-", "date_", "mjd", "t_obs", "hgl", "crl", "dsun", "rsun_obs")
        meta = {key: value for key, value in image.meta.items() if not key.startswith(stale)}
        image = type(image)(image.data, _standardised(meta, time), mask=image.mask)
    disk = locate(image)
    instrument = disk.cards["INSTRUME"] or image.meta.get("origin") or _instrument(name)
    kept = {key.upper(): image.meta[key] for key in ("bunit", "exptime") if key in image.meta}
    if other_wavelength(image) is not None:
        kept |= {"WAVELNTH": image.meta["wavelnth"], "WAVEUNIT": image.meta.get("waveunit", "Angstrom")}
    return replace(disk, cards={**disk.cards, "INSTRUME": str(instrument)}), kept


def _as_map(data: np.ndarray, disk: Disk, cards: dict[str, Any], north: float | None, mirror: bool) -> GenericMap:
    if north is not None or mirror:
        matrix = disk.matrix if north is None else disk.scale * rotation_matrix(north)
        matrix = matrix * [[-1], [1]] if mirror else matrix
        disk = replace(disk, matrix=matrix, cards={**disk.cards, "NORTH": "given by the user"})
    return disk.to_map(data, **{"WAVELNTH": H_ALPHA, "WAVEUNIT": "Angstrom"} | cards)
