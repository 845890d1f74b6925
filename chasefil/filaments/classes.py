"""The rules that turn a filament's measurements into its chirality and its kind."""

from typing import Any

import numpy as np
from scipy.special import expit

#: The log of the odds on dextral for each σ of the fibrils' skew, by how often one filament gives the same answer on
#: two days; and for each barb more that bears right, which adds little that the fibrils do not say.
ODDS_PER_SIGMA, ODDS_PER_BARB = 1.0, 0.1
DECIDED = 0.75  # the confidence below which the chirality is unknown
SUREST = 0.9  # agreement with people is no better than this, however strong the skew
#: The shares of plage around a filament from which it is of an active region, and intermediate.
ACTIVE, INTERMEDIATE = 0.12, 0.02
POLAR_CROWN = 50.0  # degrees of latitude


def chirality_of(odds: float) -> dict[str, Any]:
    """The two columns, from the log of the odds on dextral."""
    confidence = min(float(expit(abs(odds))), SUREST)
    name = "unknown" if not confidence >= DECIDED else "dextral" if odds > 0 else "sinistral"
    return {"chirality": name, "chirality_confidence": confidence}


def kind_of(plage: float, latitude: float) -> str:
    """From the fraction of plage around a filament, and its latitude in degrees."""
    if abs(latitude) >= POLAR_CROWN:
        return "polar_crown"
    if np.isnan(plage + latitude):
        return "unknown"
    return "active_region" if plage >= ACTIVE else "intermediate" if plage >= INTERMEDIATE else "quiescent"
