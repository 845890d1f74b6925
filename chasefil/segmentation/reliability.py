"""How far a detected filament's numbers can be trusted, by what real frames one to four hours apart show."""

import numpy as np
from scipy.special import expit, logit

from chasefil.filaments.filament import Filament
from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.preprocessing.flat_image import FlatImage

#: Arcsec a pixel, of the BBSO and the GONG frames that each pair of numbers below was fitted to, by the
#: ``calibration`` check of validation/.
_SCALES = (1.0, 5.5)
#: Each error is a factor times a power of the area over 100 arcsec², such that 68 % of real changes lie within it.
_ERRORS = {"area_error": ((40.6, 34.0), (0.55, 0.76)), "length_error": ((6.1, 5.3), (0.28, 0.36))}
#: Logistic regressions on `evidence_for`. Each network's probabilities have a scale of their own, so with other weights
#: than the shipped ones only the area counts.
_ODDS = ((-4.33, -0.81), (1.62, 1.13), (2.22, 0.72))
_ODDS_BY_AREA = ((0.32, 0.32), (2.19, 1.21), (0, 0))
_BARELY_FOUND = 0.8  # the least mean probability that the detector keeps, so the fit says nothing of less
_SUREST = 0.99  # the largest filaments erupt now and then
_NEIGHBOURS = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])


def reliability_of(filament: Filament, probability: np.ndarray, flat: FlatImage, is_shipped: bool) -> dict[str, float]:
    """Its ``area_error``, ``length_error`` and ``confidence``, given a network's probabilities."""

    def here(fitted: tuple[float, float]) -> float:
        return float(np.interp(flat.disk.scale, _SCALES, fitted))

    area, is_cut_off = filament.area.value, _is_cut_off(filament, flat)
    values = {
        name: np.nan if is_cut_off else here(factor) * (area / 100) ** here(power)
        for name, (factor, power) in _ERRORS.items()
    }
    odds = np.dot(list(map(here, _ODDS if is_shipped else _ODDS_BY_AREA)), evidence_for(filament, probability))
    return values | {"confidence": min(float(expit(odds)), _SUREST)}


def evidence_for(filament: Filament, probability: np.ndarray) -> list[float]:
    """The terms of its log odds: 1, the log of its area over 216 arcsec², and the logit of its mean probability."""
    # A part that only a cube's wings show has no probability, and counts as barely found.
    mean = probability[filament.box][filament.mask].clip(0.5, _SUREST).mean(dtype=float)
    return [1, np.log(filament.area.value / SMALLEST_TRACKED), logit(max(mean, _BARELY_FOUND))]


def _is_cut_off(filament: Filament, flat: FlatImage) -> bool:
    """Whether it touches the edge of the field or a lost part of the disk, beyond which it may go on."""
    beside = (filament.pixels[:, None] + _NEIGHBOURS).reshape(-1, 2)
    if not flat.disk.contains(beside).all():
        return True
    columns, rows = beside[~flat.usable[beside[:, 1], beside[:, 0]]].T
    return bool(flat.disk.mu(rows, columns).any())
