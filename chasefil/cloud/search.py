"""The best fit of no cloud, one cloud or two to spectra, from several starts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chasefil.cloud import solver
from chasefil.cloud.scatter import Scatter

#: Starts, tried in turn until only noise is left: (c, τ, S over the background's core, w). A centre of NaN is the
#: centroid of the darkening, and one of infinity its peak.
STARTS = ((np.nan, 1.0, 0.6, 0.35), (np.inf, 0.5, 0.6, 0.25), (0.0, 1.0, 0.8, 0.5), (0.0, 3.0, 1.2, 0.4))
#: Narrow clouds and clouds in emission, which only a fit with no priors can end at.
UNLIKELY_STARTS = (
    (0.0, 2.0, 0.85, 0.17),
    (0.0, 0.5, 0.9, 0.17),
    (0.7, 0.5, 3.5, 0.3),
    (-0.7, 0.5, 3.5, 0.3),
    (0.0, 0.001, 300.0, 1.5),
)
#: In cost. The first leaves the parameters within a tenth of their errors; a fit with no priors has flatter valleys.
TOLERANCE, PLAIN_TOLERANCE = 1e-2, 1e-4
USUAL_WIDTH = 0.33  # angstrom
PROMISING = 2.0  # two clouds that buy less than this, in cost, do not come to matter by changing places


class Solution(NamedTuple):
    """A row for each spectrum, as `solver.fit_spectra` gives them."""

    parameters: np.ndarray
    errors: np.ndarray
    statistics: np.ndarray
    background: np.ndarray
    residuals: np.ndarray

    @property
    def cost(self) -> np.ndarray:
        """Twice the negative logarithm of the probability, less a constant."""
        return self.statistics[:, solver.COST]

    def at(self, rows: np.ndarray) -> "Solution":
        """Some of the rows."""
        return Solution(*(part[rows] for part in self))

    def improve(self, rows: np.ndarray, other: "Solution") -> None:
        """Take another solution for these rows, wherever it is better."""
        better = other.cost < self.cost[rows]
        for own, theirs in zip(self, other, strict=True):
            own[rows[better]] = theirs[better]


@dataclass(frozen=True)
class Search:
    """Spectra (n, channel) scaled to about 1, and the rest of what `solver.fit_spectra` takes."""

    offsets: np.ndarray
    observed: np.ndarray
    background: np.ndarray
    spectra: solver.Spectra
    scatter: Scatter
    passband: np.ndarray
    limits: np.ndarray
    as_contrast: bool

    def _from(self, rows: np.ndarray, start: np.ndarray) -> Solution:
        tolerance = PLAIN_TOLERANCE if self.as_contrast else TOLERANCE
        settings = (self.scatter.modes, self.passband, self.limits, self.scatter.noise, tolerance)
        return Solution(*solver.fit_spectra(rows, self.spectra, start, *settings))

    def is_noise(self, found: Solution, times: float = 1.6) -> np.ndarray:
        """Where a solution has settled, and leaves at most so many times the expected variance."""
        expected = (self.scatter.variance * times + 1e-9) * len(self.offsets)
        is_usual = found.statistics[:, solver.AMPLITUDES] <= times * (len(self.scatter.modes) + 2)
        return (found.statistics[:, solver.CONVERGED] > 0) & (found.statistics[:, solver.SQUARES] < expected) & is_usual

    def no_cloud(self, rows: np.ndarray) -> Solution:
        """The background alone."""
        return self._from(rows, np.empty((len(rows), 0)))

    def one_cloud(self, rows: np.ndarray) -> Solution:
        """One cloud."""
        best, left = None, np.arange(len(rows))
        for center, depth, source, width in STARTS + UNLIKELY_STARTS * self.as_contrast:
            start = np.tile([center, depth, source, width], (len(left), 1))
            start[:, 2] *= self.spectra.cores[rows[left]]
            if not np.isfinite(center):
                start[:, 0] = self._darkest(self._darkening(rows[left]), 0.4 if np.isnan(center) else 0.99)
            found = self._from(rows[left], start)
            if best is None:
                best = found
            else:
                best.improve(left, found)
                found = best.at(left)
            left = left[~self.is_noise(found)]
            if not len(left):
                break
        assert best is not None
        return best

    def two_clouds(self, rows: np.ndarray, one: Solution) -> Solution:
        """Two clouds, the second in front, from the best single one at these rows."""
        center, depth, _, width = one.parameters.T
        start = np.tile([0, 0, 0.6, USUAL_WIDTH], (len(rows), 2))
        start[:, 2::4] *= self.spectra.cores[rows, None]
        # A broad cloud is two that overlap.
        apart = np.sqrt(np.maximum(width**2 - USUAL_WIDTH**2, 0.1) / 2)
        start[:, 0], start[:, 4], start[:, 1::4] = center - apart, center + apart, depth.clip(0.3, 2)[:, None] * 0.7
        best = self._from(rows, start)

        # Or the second lies where the first leaves the most.
        missed = -one.residuals + np.maximum(self.background[rows] - one.background, 0)
        start[:, :4], start[:, 4], start[:, 5] = one.parameters, self._darkest(np.nan_to_num(missed), 0.9), 0.5
        start[:, 3] = width.clip(max=0.4)
        left = np.flatnonzero(~self.is_noise(best, 1.2))
        best.improve(left, self._from(rows[left], start[left]))
        # Which is in front matters where they overlap.
        left = np.flatnonzero(best.cost < one.cost - PROMISING)
        best.improve(left, self._from(rows[left], np.roll(best.parameters[left], solver.CLOUD, axis=1)))
        return best

    def _darkening(self, rows: np.ndarray) -> np.ndarray:
        observed = self.observed[rows]
        return np.where(observed > 0, np.fmax(self.background[rows] - observed, 0), 0)

    def _darkest(self, darkening: np.ndarray, level: float) -> np.ndarray:
        """The centroid of what lies above this share of the peak."""
        weights = np.maximum(darkening - np.float32(level) * darkening.max(1, keepdims=True), 0)
        return weights @ self.offsets / (weights.sum(1) + 1e-20)
