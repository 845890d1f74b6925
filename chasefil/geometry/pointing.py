"""Settling where the Sun is, from what a header says and what the limb shows."""

import warnings
from dataclasses import replace
from numbers import Real

import astropy.units as u
import numpy as np
from astropy.time import Time
from sunpy.map import GenericMap
from sunpy.map.sources import GONGHalphaMap
from sunpy.util.exceptions import SunpyMetadataWarning

from chasefil._util.units import H_ALPHA
from chasefil.exceptions import ChasefilWarning, InputError
from chasefil.geometry.disk import Disk
from chasefil.geometry.limb import Limb, fit_limb

NO_SUN = "no Sun found: the image shows no round, bright disk"
#: The H-alpha limb over the photosphere's radius, outside which a header's plate scale cannot be right.
PLAUSIBLE_LIMB = (0.975, 1.03)
#: Arcsec. A standard header that agrees with the limb this well is as good as the fit, and is kept.
POINTING_TOLERANCE = 2.0


def on_limb(disk: Disk, limb: Limb, *, limb_height: float | None = None) -> Disk:
    """Centre a grid on a fitted limb. With ``limb_height``, in solar radii, the limb also sets the plate scale."""
    if limb_height is not None:
        scale = limb_height * disk.viewpoint.solar_radius / limb.radius
        disk = replace(disk, matrix=disk.matrix * scale / disk.scale)
    cards = {"HA_LIMB": limb.radius * disk.scale, "ROUNDNES": round(limb.roundness, 3), "POINTING": "limb fit"}
    return replace(disk, center=limb.center, cards={**disk.cards, **cards})


def checked_against_limb(disk: Disk, image: np.ndarray, *, limb_height: float = 1.0, trust_header: bool = True) -> Disk:
    """The header's grid, corrected where the limb contradicts it. A cut-out that shows no limb keeps its header."""
    limb = fit_limb(image)
    if limb is not None:
        ratio = limb.radius * disk.scale / disk.viewpoint.solar_radius
        if PLAUSIBLE_LIMB[0] < ratio < PLAUSIBLE_LIMB[1]:
            return _recentred(disk, limb) if trust_header else on_limb(disk, limb)
        if limb.coverage > 0.55:
            fitted = on_limb(disk, limb, limb_height=limb_height)
            _warn(f"plate scale of {disk.scale:.3f} arcsec is {fitted.scale:.3f} by the limb")
            return fitted
    angle = np.linspace(0, 2 * np.pi, 72)
    if disk.contains(disk.to_pixels(1.03 * disk.limb * np.c_[np.cos(angle), np.sin(angle)])).mean() > 0.7:
        raise InputError(NO_SUN)
    _check_sky_is_dark(disk, image)
    return replace(disk, cards={**disk.cards, "HA_LIMB": disk.limb, "POINTING": "header, no limb in view"})


def _check_sky_is_dark(disk: Disk, image: np.ndarray) -> None:
    """Catch the cut-out that was saved with the whole frame's header."""
    rows, columns = np.mgrid[: disk.shape[0] : disk.shape[0] // 50 + 1, : disk.shape[1] : disk.shape[1] // 50 + 1]
    distance, values = np.hypot(*disk.to_sky(np.stack([columns, rows], -1)).T).T / disk.limb, image[rows, columns]
    inside, sky = (values[part & np.isfinite(values)] for part in (distance < 0.97, distance > 1.15))
    if min(inside.size, sky.size) > 0.02 * values.size and np.median(sky) > 0.7 * np.median(inside) > 0:
        raise InputError("the header puts the limb across this cut-out, which shows none; move CRPIX with the cut")


def other_wavelength(image: GenericMap) -> float | None:
    """The wavelength in a Map's header, if it gives one that is not H-alpha's."""
    stated = image.meta.get("wavelnth")
    if not isinstance(stated, Real) or not float(stated) > 0:
        return None
    # The unit is so often missing or wrong that only the digits are compared.
    digits = float(stated) / 10 ** np.floor(np.log10(float(stated)))
    return None if abs(digits - H_ALPHA / 1000) < 0.015 else float(stated)


def _recentred(disk: Disk, limb: Limb) -> Disk:
    fitted = on_limb(disk, limb)
    error = float(np.hypot(*disk.to_sky(limb.center)))
    # A short arc places the centre less well than a whole limb does.
    if error > max(POINTING_TOLERANCE, disk.scale) / limb.coverage**2:
        _warn(f"disk centre is {error:.1f} arcsec from that of the limb")
        return fitted
    return replace(fitted, center=disk.center, cards={**fitted.cards, "POINTING": "header, checked by limb fit"})


def _warn(finding: str) -> None:
    message = f"The header's {finding}. Results follow the limb, as does the Map from chasefil.read_image."
    warnings.warn(message, ChasefilWarning, stacklevel=2)


def states_scale(image: GenericMap) -> bool:
    """Whether a Map's plate scale comes from its header; sunpy silently takes 1 arcsec otherwise."""
    return isinstance(image, GONGHalphaMap) or any(image.meta.get(key) for key in ("cdelt1", "cd1_1", "cd1_2"))


def stated_disk(image: GenericMap) -> Disk:
    """The grid as a Map's header gives it, seen from Earth unless the header names an observer."""
    if not isinstance(image, GenericMap):
        raise InputError(f"expected a sunpy Map, but got {type(image).__name__}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SunpyMetadataWarning)
        dated = any(image.meta.get(key) for key in ("date-obs", "date_obs", "date-beg", "date-avg", "t_obs"))
        if not dated or abs((image.date - Time.now()).sec) < 1:  # sunpy takes the present for an unreadable date
            raise InputError("the Map has no date: pass it through chasefil.read_image(image, date=...)")
        wcs = (_seen_from_earths_centre(image) if isinstance(image, GONGHalphaMap) else image).wcs
        disk = Disk.from_wcs(wcs, image.data.shape, image.meta)
    cards = {"INSTRUME": image.instrument or image.observatory, "POINTING": "header", "NORTH": "header", **disk.cards}
    # A Map's WCS takes the middle of the exposure where the header gives it, but a frame's time is its start.
    return replace(disk, viewpoint=replace(disk.viewpoint, time=image.date.utc), cards=cards)


def _seen_from_earths_centre(image: GONGHalphaMap) -> GenericMap:
    """sunpy places GONG's observer at its site, for which astropy may download tables, all for 0.002 degrees."""
    meta = {**image.meta, "date-obs": image.date.isot}
    for axis, (kind, scale) in enumerate(zip(image.coordinate_system, image.scale, strict=True), 1):
        meta |= {f"ctype{axis}": kind, f"cunit{axis}": "arcsec", f"cdelt{axis}": scale.to_value(u.arcsec / u.pix)}
    return GenericMap(image.data, meta)


def pixels_of_map(image: GenericMap) -> np.ndarray:
    """A Map's values as float32, NaN where it is masked."""
    data = np.asarray(image.data, "f4")
    return data if image.mask is None else np.where(image.mask, np.float32("nan"), data)


def locate(image: GenericMap, *, check: bool = True) -> Disk:
    """The grid of a Map, held against its limb unless that was done on reading.

    Without ``check``, the limb is consulted only where sunpy is known to report a wrong plate scale.
    """
    disk = stated_disk(image)
    if "HA_LIMB" in disk.cards:
        return disk
    if not states_scale(image):
        limb = fit_limb(pixels_of_map(image))
        if limb is None:
            raise InputError(f"the header gives no plate scale (CDELT), and {NO_SUN}")
        return on_limb(disk, limb, limb_height=1.0)
    if (check and other_wavelength(image) is None) or isinstance(image, GONGHalphaMap):
        return checked_against_limb(disk, pixels_of_map(image))
    return disk
