"""How far the spectrum under a filament may be from its estimate."""

from dataclasses import dataclass

import numpy as np

#: Real quiet spectra differ in about this many ways by over 0.2 % of their intensity.
MOST_MODES = 10
#: The degrees of freedom that the surroundings' noise is worth at one pixel. Few, as it changes with the brightness.
CONFIDENCE = 8.0
CORE_REACH = 1.1  # angstrom from line centre


@dataclass(frozen=True)
class Scatter:
    """The main ways (mode, channel) in which spectra stray, each scaled to one σ, and the noise that is left."""

    modes: np.ndarray
    variance: float = 0.0
    #: How many channels tell only as much about a cloud as one independent channel would.
    redundancy: float = 1.0

    @classmethod
    def of(cls, offsets: np.ndarray, deviations: np.ndarray) -> "Scatter":
        """From the visible spectra (n, channel) less their estimates, in order of place.

        The hidden ones are taken to stray alike. But they lie elsewhere, so what the modes leave is measured on each
        half of the spectra with the modes of the other.
        """
        count, channels = deviations.shape
        halves = [(half.T @ half).astype(float) / len(half) for half in np.array_split(deviations, 2)]
        variances, shapes = np.linalg.eigh((halves[0] + halves[1]) / 2)
        modes = min(MOST_MODES, channels - 1, count // 4)
        # Noise alone spreads the variances up to this edge (Marchenko and Pastur).
        edge = 1.2 * (1 + np.sqrt(channels / count)) ** 2
        while modes and variances[-modes] <= max(edge * variances[:-modes].mean(), 1e-9 * variances[-1]):
            modes -= 1
        left = channels - modes
        # What is left need not be white. Only its power in shapes like a cloud's matters.
        x = (offsets - np.linspace(-0.6, 0.6, 7)[:, None]) / 0.3
        probes = np.vstack([np.exp(-(x**2)), x * np.exp(-(x**2))])
        variance = power = 0.0
        for learnt, tested in (halves, halves[::-1]):
            rest = np.linalg.eigh(learnt)[1][:, :left]
            unexplained, shown = rest.T @ tested @ rest, probes @ rest
            variance += max(np.trace(unexplained), 0) / left / 2
            power += (shown @ unexplained * shown).sum() / ((shown**2).sum() + 1e-30) / 2
        scaled = shapes[:, left:] * np.sqrt(variances[left:] - variances[:left].mean())
        return cls(scaled.T.astype("f4", order="C"), variance, max(power / (variance + 1e-30), 1.0))

    @classmethod
    def of_residuals(cls, offsets: np.ndarray, residuals: np.ndarray) -> "Scatter":
        """Where there are no surroundings: the noise that fits of four parameters leave."""
        core = residuals[:, abs(offsets) <= CORE_REACH]
        power = np.square(core).sum(1) + 1e-30
        # The fit itself takes about this much from the correlation of neighbouring channels.
        fitted = 4 / max(core.shape[1], 1)
        lags = range(1, 3 if fitted < 0.2 else 0)
        correlation = sum(np.median((core[:, lag:] * core[:, :-lag]).sum(1) / power) + fitted for lag in lags)
        freedom = max(len(offsets) - 4, 1)
        # The median, as some pixels hold two clouds; over that of χ² (Wilson and Hilferty).
        variance = np.median(np.square(residuals).sum(1)) / (freedom * (1 - 2 / (9 * freedom)) ** 3)
        return cls(np.empty((0, len(offsets)), "f4"), float(variance), float(max(1 + 2 * correlation, 1)))

    def over(self, level: float) -> "Scatter":
        """For spectra that have been divided by ``level``."""
        return Scatter(self.modes / np.float32(level), self.variance / level**2, self.redundancy)

    @property
    def noise(self) -> tuple[float, float, float]:
        """As the solver takes it."""
        return float(self.variance * self.redundancy), CONFIDENCE if self.variance else 1.0, float(self.redundancy)
