"""From a header's cards to a WCS, whichever of the usual notations they are in."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from chasefil._util.quiet import ignoring
from chasefil._util.units import number_in
from chasefil.exceptions import InputError

#: Cards by their names in capitals, without those that have no value.
Header: TypeAlias = dict[str, Any]

#: The entry under which a header is marked as ambiguous about its orientation, with the cause.
UNSETTLED = "UNSETTLED NORTH"
_OF_AN_AXIS = re.compile(r"(CTYPE|CUNIT|CRPIX|CRVAL|CDELT|CROTA)(\d)")
_OF_TWO_AXES = re.compile(r"(PC|CD)0*(\d)(?:_0*|00)(\d)")
#: Units that fix no angle, so that the limb must give the scale.
_RELATIVE = re.compile(r"(?i)pix|sol(ar)?.?rad|r_?sun")
_SPECTRAL = re.compile(r"(?i)AWAV|WAVE|LAMBDA|VOPT|VRAD|VELO")


def cards_of(meta: Mapping[str, Any]) -> Header:
    """A FITS header or a Map's ``meta`` as a `Header`."""
    cards = {key.upper(): value.strip() if isinstance(value, str) else value for key, value in meta.items()}
    unwanted = ("", "COMMENT", "HISTORY", "KEYCOMMENTS")
    return {
        key: value
        for key, value in cards.items()
        if key not in unwanted and isinstance(value, str | float | int | np.number) and value != ""
    }


def is_wcs_card(key: str) -> bool:
    """Whether a card ties pixels to coordinates."""
    return bool(_OF_AN_AXIS.fullmatch(key) or _OF_TWO_AXES.fullmatch(key))


def states_scale(header: Header, axes: Sequence[int] = (1, 2)) -> bool:
    """Whether a header gives a plate scale. Some write 0 for none, and sunpy would silently take 1 arcsec."""
    cards = _renumbered(header, axes)
    return not _RELATIVE.match(cards.get("CUNIT1", "")) and any(cards[key] for key in cards if key.startswith("CD"))


def states_roll(header: Header) -> bool:
    """Whether a header gives its orientation in the standard's keywords."""
    return any(_OF_TWO_AXES.fullmatch(key) or key in ("CROTA", "CROTA1", "CROTA2") for key in header)


def with_north_at(header: Header, key: str) -> Header:
    """A header whose solar north lies anticlockwise of +y by the degrees in an instrument's own card."""
    if key not in header:
        return header
    north = number_in(header, key)
    if not states_roll(header):
        return header | {"CROTA2": -north}
    # Map.rotate writes a matrix, and leaves the instrument's card as it was, whether or not the user allowed for it.
    roll = np.degrees(np.arctan2(number_in(header, "PC1_2"), number_in(header, "PC1_1")))
    if "PC1_1" in header and north and abs((roll - north + 180) % 360 - 180) > 0.5:
        return header | {UNSETTLED: f"the header's PC matrix and its {key} of {north:g} degrees disagree"}
    return header


def spectral_axis(header: Header, axes: Sequence[int]) -> int | None:
    """Which of some axes, numbered as in FITS, is of wavelength or Doppler velocity."""
    return next((axis for axis in axes if _SPECTRAL.match(str(header.get(f"CTYPE{axis}")))), None)


def sky_wcs(header: Header, axes: Sequence[int], shape: tuple[int, int]) -> WCS:
    """The WCS of two axes that are numbered as in FITS. Without a scale in the header, a pixel is 1 arcsec."""
    cards = _renumbered(header, axes)
    kinds = [str(cards.get(f"CTYPE{axis}", "")).upper() for axis in (1, 2)]
    if any(re.match(r"(?!HPL)\w{2,4}-+[A-Z]{3}$", kind) for kind in kinds):
        raise InputError(f"the WCS must be helioprojective (CTYPE HPLN and HPLT), not {' and '.join(kinds)}")
    swapped = re.match("HPLT|SOL(AR)?.?Y", kinds[0]) and re.match("HPLN|SOL(AR)?.?X", kinds[1])
    step = cards.get("CDELT1") or cards.get("CDELT2") or cards.get("CD1_1") or cards.get("CD1_2") or 1.0
    for axis, kind, middle in zip((1, 2), ("HPLN", "HPLT")[:: -1 if swapped else 1], ("XCEN", "YCEN"), strict=True):
        # The standard's default unit is the degree, but solar headers that name none mostly mean arcsec.
        unit = str(cards.get(f"CUNIT{axis}", "deg" if abs(step) < 0.005 else "arcsec")).lower()
        unit = "arcsec" if _RELATIVE.match(unit) else unit
        cards[f"CTYPE{axis}"] = f"{kind}-TAN"
        cards[f"CUNIT{axis}"] = re.sub(r"[ _-]|(?<=sec)onds?|/ ?pix(el)?$", "", unit)
        cards[f"CDELT{axis}"] = cards.get(f"CDELT{axis}") or abs(step)
        if f"CRPIX{axis}" not in cards:
            cards.setdefault(f"CRVAL{axis}", number_in(header, middle))
            cards[f"CRPIX{axis}"] = (shape[-axis] + 1) / 2
    if not any(map(_OF_TWO_AXES.fullmatch, cards)):
        unnumbered = number_in(header, "CROTA", -number_in(header, "SOLAR_P") if not states_roll(header) else 0)
        roll = cards.pop("CROTA2", cards.pop("CROTA1", unnumbered))
        cards["CROTA1"] = cards["CROTA2"] = roll
    return _repaired(cards)


def spectral_cards(header: Header, axis: int) -> Header:
    """The cards of a spectral axis, as axis 3."""
    cards = _renumbered(header, [axis])
    step = cards.get("CD1_1", cards.get("CDELT1", 0) * cards.get("PC1_1", 1))
    if not step or "TAB" in cards["CTYPE1"]:
        raise InputError(f"the header gives no even step of wavelength (CDELT{axis})")
    kind, value = cards["CTYPE1"].upper(), cards.get("CRVAL1", 0)
    kind = kind if re.fullmatch(r"(AWAV|WAVE)(-LOG)?", kind) else "VOPT" if kind.startswith("V") else "WAVE"
    by_size = "Angstrom" if value > 3000 else "nm" if value > 300 else "m"
    unit = str(cards.get("CUNIT1", "m/s" if kind == "VOPT" else by_size)).lower()
    cards = {
        "CTYPE": kind,
        "CUNIT": re.sub("^aa?$", "angstrom", unit),
        "CRPIX": cards.get("CRPIX1", 0),
        "CRVAL": value,
        "CDELT": step,
    }
    repaired = _repaired({f"{key}1": value for key, value in cards.items()}).to_header()
    return {f"{key}3": repaired[f"{key}1"] for key in cards}


def _renumbered(header: Header, axes: Sequence[int]) -> Header:
    """The WCS cards of some axes, numbered from 1. A mixing of the spectral and the spatial axes is refused."""
    numbers, cards = {str(axis): number for number, axis in enumerate(axes, 1)}, {}
    for key, value in header.items():
        if (match := _OF_AN_AXIS.fullmatch(key)) and match[2] in numbers:
            cards[f"{match[1]}{numbers[match[2]]}"] = (
                str(value) if match[1] in ("CTYPE", "CUNIT") else number_in(header, key)
            )
        elif (match := _OF_TWO_AXES.fullmatch(key)) and match[2] in numbers:
            if match[3] in numbers:
                cards[f"{match[1]}{numbers[match[2]]}_{numbers[match[3]]}"] = number_in(header, key)
            elif number_in(header, key) and header.get(f"NAXIS{match[3]}", 1) > 1:
                raise InputError(f"the header's {key} mixes wavelength and position; resample the cube to undo that")
    return cards


def _repaired(cards: Header) -> WCS:
    """After wcslib's own repairs, such as of the units' spelling."""
    try:
        with ignoring(Warning):
            return WCS(fits.Header(cards), fix=True)
    except ValueError as error:
        raise InputError(f"the header's WCS cannot be used: {str(error).strip().splitlines()[-1]}") from error
