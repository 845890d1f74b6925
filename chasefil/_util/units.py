"""Taking Quantities apart at the door, so that the code inside works on plain numbers."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache, wraps
from numbers import Real
from typing import Any, ParamSpec, TypeVar

import astropy.units as u
import numpy as np

from chasefil.exceptions import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

KM_PER_S = u.km / u.s
SQUARE_ARCSEC = u.arcsec**2
SPEED_OF_LIGHT = 299792.458  # km/s
H_ALPHA = 6562.82  # angstrom, in air
H_ALPHA_VACUUM = 6564.63  # angstrom


def quantity_input(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """astropy's check of the units in a signature, raising our own error."""

    @wraps(function)
    def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        _check(function, inspect.signature(function).bind(*arguments, **options).arguments)
        return function(*arguments, **options)

    return checked


def check_settings(settings: Any) -> None:
    """As `quantity_input`, for the fields of a dataclass."""
    _check(type(settings), {field.name: getattr(settings, field.name) for field in fields(settings)})


def _check(function: Callable, arguments: Mapping[str, Any]) -> None:
    try:
        _checker(function)(**arguments)
    except (TypeError, u.UnitsError) as error:
        raise InputError(str(error)) from error


@cache
def _checker(function: Callable) -> Callable:
    """A function that only checks, so that an error from the real one's body is not taken for a wrong unit."""
    nothing: Any = wraps(function, updated=())(lambda **_: None)
    # astropy would take the quoted name of a type for that of a unit.
    parameters = inspect.signature(function).parameters.values()
    nothing.__signature__ = inspect.Signature(
        [one.replace(annotation=one.empty) if isinstance(one.annotation, str) else one for one in parameters]
    )
    return u.quantity_input(nothing)


def value_in(quantity: u.Quantity, unit: u.UnitBase, name: str, *, signed: bool = False) -> float:
    """One finite number in ``unit``, which may be negative only if ``signed``."""
    value = np.asarray(quantity.to_value(unit), float)
    if value.size != 1 or not np.isfinite(value) or (value < 0 and not signed):
        raise InputError(f"{name} must be one finite value{'' if signed else ', not negative'}, but is {quantity}")
    return value.item()


@quantity_input
def in_angstrom(wavelength: u.Quantity[u.AA]) -> float:
    """A wavelength or a width that comes in a ``meta``, where no signature checks it."""
    return value_in(wavelength, u.AA, "a wavelength")


def number_in(header: Mapping[str, Any], key: str, default: float = 0) -> float:
    """A card's number, which some programs write in quotes."""
    try:
        return float(header.get(key, default))
    except (TypeError, ValueError):
        raise InputError(f"the header's {key} = {header[key]!r} is not a number") from None


def other_wavelength(header: Mapping[str, Any]) -> float | None:
    """The wavelength in a header, if it gives one that is not H-alpha's."""
    stated = header.get("WAVELNTH")
    if not isinstance(stated, Real) or not float(stated) > 0:
        return None
    # The unit is so often missing or wrong that only the digits are compared. The Fe I line lies 6 angstrom off.
    digits = float(stated) / 10 ** np.floor(np.log10(float(stated)))
    return None if abs(1000 * digits - H_ALPHA) < 4.5 else float(stated)
