"""How far a detected filament's numbers can be trusted, by what real frames one to four hours apart show."""

import numpy as np
from scipy.special import expit, logit

from chasefil.filaments.filament import Filament
from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.preprocessing.flat_image import FlatImage

#: Arcsec a pixel, of the BBSO and the GONG frames that each pair of numbers below was fitted to.
_SCALES = (1.0, 5.5)
#: Each error is a factor times a power of the area over 100 arcsec², such that 68 % of real changes lie within it.
_ERRORS = {"area_error": ((40.4, 30.9), (0.62, 0.84)), "length_error": ((6.9, 4.7), (0.28, 0.44))}
#: A logistic regression, on 1, the log of the area over 216 arcsec², and the logit of the mean probability.
_ODDS = ((-1.64, -0.63), (1.60, 1.18), (0.95, 0.64))
_SUREST = 0.99  # the largest filaments erupt now and then
_NEIGHBOURS = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])


def reliability_of(filament: Filament, probability: np.ndarray, flat: FlatImage) -> dict[str, float]:
    """Its ``area_error``, ``length_error`` and ``confidence``, given the network's probabilities."""

    def here(fitted: tuple[float, float]) -> float:
        return float(np.interp(flat.disk.scale, _SCALES, fitted))

    area, is_cut_off = filament.area.value, _is_cut_off(filament, flat)
    values = {
        name: np.nan if is_cut_off else here(factor) * (area / 100) ** here(power)
        for name, (factor, power) in _ERRORS.items()
    }
    # A part that only a cube's wings show has no probability, and counts as barely found.
    sureness = logit(probability[filament.box][filament.mask].clip(0.5, _SUREST).mean(dtype=float))
    odds = np.dot(list(map(here, _ODDS)), [1, np.log(area / SMALLEST_TRACKED), sureness])
    return values | {"confidence": min(float(expit(odds)), _SUREST)}


def _is_cut_off(filament: Filament, flat: FlatImage) -> bool:
    """Whether it touches the edge of the field or a lost part of the disk, beyond which it may go on."""
    beside = (filament.pixels[:, None] + _NEIGHBOURS).reshape(-1, 2)
    if not flat.disk.contains(beside).all():
        return True
    columns, rows = beside[~flat.usable[beside[:, 1], beside[:, 0]]].T
    return bool(flat.disk.mu(rows, columns).any())
