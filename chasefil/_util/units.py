"""Taking Quantities apart at the door, so that the code inside works on plain numbers."""

import astropy.units as u
import numpy as np

from chasefil.exceptions import InputError

KM_PER_S = u.km / u.s
SPEED_OF_LIGHT = 299792.458  # km/s
H_ALPHA = 6562.82  # angstrom, in air
H_ALPHA_VACUUM = 6564.63  # angstrom


def values_in(quantity: u.Quantity, unit: u.UnitBase, name: str) -> np.ndarray:
    """The numbers of ``quantity`` in ``unit``, or an error that names the argument."""
    if not isinstance(quantity, u.Quantity) or not quantity.unit.is_equivalent(unit):
        given = f"in {quantity.unit}" if isinstance(quantity, u.Quantity) else "without a unit"
        raise InputError(f"{name} must be a Quantity that converts to {unit}, but was given {given}")
    return np.asarray(quantity.to_value(unit), float)


def value_in(quantity: u.Quantity, unit: u.UnitBase, name: str, *, signed: bool = False) -> float:
    """As `values_in`, for one finite number, which may be negative only if ``signed``."""
    value = values_in(quantity, unit, name)
    if value.size != 1 or not np.isfinite(value) or (value < 0 and not signed):
        raise InputError(f"{name} must be one finite value{'' if signed else ', not negative'}, but is {quantity}")
    return value.item()
