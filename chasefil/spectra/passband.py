"""How a channel averages the spectrum around its wavelength."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import hermite_e, legendre

FWHM_PER_SIGMA = 2 * np.sqrt(2 * np.log(2))
#: Angstrom. Averaging over a narrower channel changes no parameter of a cloud by over 1 %.
NARROW_CHANNEL = 0.06
#: Angstrom. A wider profile is a filter's, and is the whole passband. A narrower is a spectrograph's, which bins.
FILTER_WIDTH = 0.15
#: Angstrom. Each further point of the quadrature covers this much standard deviation, for clouds down to 0.2 wide.
_SIGMA_PER_POINT = 0.05


class Passband(NamedTuple):
    """Gaussian quadrature over a channel: distances in angstrom from its centre, and weights that sum to 1."""

    shifts: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, resolution: float, step: float = 0) -> "Passband":
        """From the FWHM of a Gaussian instrument profile and the width of a channel, either of which may be 0."""
        profile, channel = resolution / FWHM_PER_SIGMA, step / np.sqrt(12)
        is_box = step > NARROW_CHANNEL and resolution < FILTER_WIDTH and channel > profile
        sigma = np.hypot(channel, profile) if is_box else profile
        points = 1 + int(np.ceil(sigma / _SIGMA_PER_POINT))
        shifts, weights = legendre.leggauss(points) if is_box else hermite_e.hermegauss(points)
        return cls(shifts * sigma * (np.sqrt(3) if is_box else 1), weights / weights.sum())
