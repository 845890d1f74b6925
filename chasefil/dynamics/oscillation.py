"""A damped oscillation in a time series, and its significance against red noise."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import astropy.units as u
import numpy as np
from astropy.time import Time
from matplotlib.axes import Axes
from scipy import linalg, optimize

from chasefil._util import plotting
from chasefil.exceptions import InputError

FEWEST_SAMPLES = 10
MOST_SAMPLES = 500  # more are averaged in groups, as the noise's covariance takes time as their cube
#: Below this false-alarm probability an oscillation is significant. It is strict, as one tries many paths.
SIGNIFICANCE, TRIALS = 0.01, 499
MOST_FREQUENCIES = 1200
#: Damping rates that the search starts from, over the length of the series.
_DAMPING = (0.0, 1.5, 4.0)
#: The noise that is tried: its correlation time in typical steps, and the share of its variance that is white.
_NOISES = ((1.0, 1.0), *product((1.0, 4.0, 20.0, 200.0), (0.5, 0.1, 0.01)))


@dataclass(frozen=True, eq=False, repr=False)
class Oscillation:
    """The fit of ``amplitude × exp(−t / damping_time) × cos(2π t / period + phase)`` on a linear trend.

    ``t`` counts from the first of `times`. Errors are one σ, and allow for red noise. They mean little unless the
    oscillation is `significant`.
    """

    period: u.Quantity
    period_error: u.Quantity
    #: At the first time, in the unit of the values.
    amplitude: u.Quantity
    amplitude_error: u.Quantity
    #: Negative if the oscillation grows. Where its error is as large as itself, no damping has been measured.
    damping_time: u.Quantity
    damping_time_error: u.Quantity
    phase: u.Quantity
    phase_error: u.Quantity
    #: The chance that red noise alone would give as good a fit at any period; never under 0.002.
    false_alarm: float
    #: Whether that chance is under 1 %, and the amplitude is large enough to measure.
    significant: bool
    times: Time
    values: u.Quantity
    #: The trend's value at the first time, and its change over the series.
    trend: u.Quantity

    def __repr__(self) -> str:
        period, amplitude = (
            f"{getattr(self, name).value:.3g} ± {getattr(self, f'{name}_error'):.1g}"
            for name in ("period", "amplitude")
        )
        return f"<Oscillation of period {period}, amplitude {amplitude}; {'not ' * (not self.significant)}significant>"

    def model(self, times: Time) -> u.Quantity:
        """The fitted curve, with its trend, at any ``times``.

        Parameters
        ----------
        times : astropy.time.Time
            Within the series or beyond it.

        Returns
        -------
        Quantity
        """
        t = (times - self.times[0]).to(u.min)
        wave = np.exp(-t / self.damping_time) * np.cos(360 * u.deg * t / self.period + self.phase)
        return self.amplitude * wave + self.trend[0] + self.trend[1] * (t / (self.times[-1] - self.times[0]).to(u.min))

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw the values and the fitted curve against hours, on new axes or on those of `TimeDistance.plot`.

        Parameters
        ----------
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if axes is None:
            axes = plotting.plain_axes(None)
            axes.set_xlabel(f"Hours after {self.times[0].isot[:19]}")
            axes.set_ylabel(plotting.axis_label("Value", self.values.unit))
        hours = (self.times - self.times[0]).to_value(u.hour)
        dense = np.linspace(0, hours[-1], 1000)
        axes.plot(hours, self.values.value, ".", color="tab:cyan")
        axes.plot(dense, self.model(self.times[0] + dense * u.hour).value, color="tab:red", linewidth=1)
        axes.set_title(repr(self).strip("<>"), fontsize="medium")
        return axes


def fit_oscillation(times: Time, values: u.Quantity, resolution: u.Quantity | None = None) -> Oscillation:
    """Fit a damped oscillation to a series, such as a filament's Doppler velocity.

    The cadence may be uneven and have gaps. Periods from 2.5 typical steps to the length of the series are searched.
    The noise is taken to be red (exponentially correlated) plus white, and is fitted along with the oscillation.

    Parameters
    ----------
    times : astropy.time.Time
        In any order. Over 500 are averaged in groups.
    values : Quantity
        One for each time. NaN is left out; ten must remain.
    resolution : Quantity, optional
        An amplitude below which nothing is called significant, for errors of measurement that are not random.

    Returns
    -------
    Oscillation

    Examples
    --------
    >>> import astropy.units as u
    >>> import numpy as np
    >>> from astropy.time import Time
    >>> from chasefil import fit_oscillation
    >>> minutes = np.r_[0:25, 95:120, 190:215]
    >>> velocity = 5 * np.cos(2 * np.pi * minutes / 18) + np.random.default_rng(0).normal(0, 0.5, 75)
    >>> wave = fit_oscillation(Time("2023-09-16") + minutes * u.min, velocity * u.km / u.s)
    >>> print(wave.period.round(1), wave.significant)
    18.0 min True
    """
    times, values = (
        Time(times),
        u.Quantity(np.ma.filled(getattr(values, "filled", lambda _: values)(np.nan)), dtype=float),
    )
    if times.ndim != 1 or values.shape != times.shape:
        raise InputError(f"there must be one value for each time, but the shapes are {values.shape} and {times.shape}")
    order = times.argsort()
    order = order[np.isfinite(values[order])]
    times, values = times[order], values[order]
    if len(np.unique(times.jd1 + times.jd2)) < FEWEST_SAMPLES:
        raise InputError(f"an oscillation needs values at {FEWEST_SAMPLES} different times or more")
    span = (times[-1] - times[0]).to(u.min)
    groups = np.arange(0, len(times), -(-len(times) // MOST_SAMPLES))
    t, y = (
        np.add.reduceat(one, groups) / np.diff([*groups, len(times)])
        for one in ((times - times[0]).to_value(u.min) / span.value, values.value)
    )
    level, scale = y.mean(), y.std() or 1.0
    found, errors, false_alarm = _fitted(t, (y - level) / scale)
    (frequency, rate, amplitude, phase, *trend), size = found, scale * values.unit
    is_measurable = amplitude * size * max(np.exp(-rate), 1) > (1e-9 * size if resolution is None else resolution)
    return Oscillation(
        span / frequency,
        span * errors[0] / frequency**2,
        amplitude * size,
        errors[2] * size,
        span / rate,
        span * errors[1] / rate**2,
        ((np.degrees(phase) + 180) % 360 - 180) * u.deg,
        np.degrees(errors[3]) * u.deg,
        false_alarm,
        bool(false_alarm < SIGNIFICANCE and is_measurable),
        times,
        values,
        trend * size + [level, 0] * values.unit,
    )


class _Noise:
    """One covariance of the noise, at times from 0 to 1."""

    def __init__(self, t: np.ndarray, correlation: float, white: float) -> None:
        covariance = (1 - white) * np.exp(-abs(t[:, None] - t) / correlation) + white * np.eye(len(t))
        self.colouring = linalg.cholesky(covariance, lower=True)
        self.whitening = linalg.solve_triangular(self.colouring, np.eye(len(t)), lower=True)
        trend, factor = np.linalg.qr(self.whitening @ np.c_[np.ones_like(t), t])
        #: Whitens, and takes out the trend.
        self.cleaning = (self.whitening - trend @ (trend.T @ self.whitening)).astype("f4")
        self._volume = 2 * np.log(np.r_[np.diag(self.colouring), abs(np.diag(factor))]).sum()

    def cost(self, squares: np.ndarray) -> np.ndarray:
        """Twice the negative logarithm of the restricted likelihood, at the best variance."""
        return (len(self.colouring) - 2) * np.log(squares + 1e-12) + self._volume

    def search(self, waves: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For series (time, n): the squares that the trend leaves, and those that each wave (2, time, wave) leaves."""
        (first, second), series = self.cleaning @ waves, self.cleaning @ series.astype("f4")
        first /= np.linalg.norm(first, axis=0) + 1e-20
        second -= first * (first * second).sum(0)
        second /= np.linalg.norm(second, axis=0) + 1e-6
        total = np.square(series).sum(0)
        return total, np.maximum(total - np.square(first.T @ series) - np.square(second.T @ series), 1e-6 * total)


def _fitted(t: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Frequency, damping rate, amplitude, phase and trend; their errors; and the false-alarm probability."""
    step = np.median(np.diff(np.unique(t)))
    highest = max(1 / (2.5 * step), 2)
    frequencies = np.linspace(1, highest, int(min(6 * highest, MOST_FREQUENCIES)))
    grid = np.array(list(product(frequencies, _DAMPING)))
    spirals = np.exp(t[:, None] * (2j * np.pi * grid[:, 0] - grid[:, 1]))
    waves = np.array([spirals.real, spirals.imag], "f4")
    noises = [_Noise(t, steps * step, white) for steps, white in _NOISES]

    def costs(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By (noise, series): without a wave, and with the best."""
        searches = ((noise, *noise.search(waves, series)) for noise in noises)
        return tuple(np.swapaxes([(noise.cost(bare), noise.cost(left.min(0))) for noise, bare, left in searches], 0, 1))

    bare, waved = costs(y[:, None])
    trials = costs(noises[bare.argmin()].colouring @ np.random.default_rng(0).normal(size=(len(t), TRIALS)))
    beaten = np.count_nonzero(trials[0].min(0) - trials[1].min(0) >= bare.min() - waved.min())

    def curve(p: np.ndarray) -> np.ndarray:
        return p[2] * np.exp(-p[1] * t) * np.cos(2 * np.pi * p[0] * t + p[3]) + p[4] + p[5] * t

    def refined(noise: _Noise, start: np.ndarray) -> Any:
        bounds = [0.5, -3, *[-np.inf] * 4], [1.1 * highest, 1 / step, *[np.inf] * 4]
        return optimize.least_squares(lambda p: noise.whitening @ (curve(p) - y), start, bounds=bounds)

    def start_at(index: int) -> np.ndarray:
        cosine, sine, *trend = np.linalg.lstsq(np.c_[waves[:, :, index].T, np.ones_like(t), t], y)[0]
        return np.array([*grid[index], np.hypot(cosine, sine), np.arctan2(-sine, cosine), *trend])

    # Gaps make aliases that the grid alone cannot rank, and what the grid leaves over would pass for red noise.
    noise = noises[waved.argmin()]
    left = noise.search(waves, y[:, None])[1].reshape(len(frequencies), -1)
    profile = np.pad(left.min(1), 1, constant_values=np.inf)
    dips = np.flatnonzero((profile[1:-1] <= profile[:-2]) & (profile[1:-1] <= profile[2:]))
    starts = (start_at(dip * len(_DAMPING) + left[dip].argmin()) for dip in dips[np.argsort(profile[dips + 1])[:5]])
    best = min((refined(noise, start) for start in starts), key=lambda fit: fit.cost)
    best = refined(min(noises, key=lambda one: one.cost(np.square(one.cleaning @ (curve(best.x) - y)).sum())), best.x)
    errors = np.sqrt(np.diag(np.linalg.pinv(best.jac.T @ best.jac)) * 2 * best.cost / (len(t) - len(best.x)))
    found = best.x + np.array([0, 1e-12, 0, np.pi * (best.x[2] < 0), 0, 0])
    found[2] = abs(found[2])
    return found, errors, (beaten + 1) / (TRIALS + 1)
