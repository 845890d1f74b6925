"""The compiled cloud-model fit: bounded Levenberg-Marquardt on one spectrum at a time.

A cloud turns the light ``I`` from behind it into ``S + (I - S) exp(-τ exp(-((λ - c) / w)²))``. There may be none, or
several one in front of another. Behind them all lies a given spectrum plus any number of modes. The parameters run
(c, τ, S, w) for each cloud, and then the modes' amplitudes.

The noise and the modes' strength are known only roughly, and vary from pixel to pixel. So both enter the cost as
Student's t does, through the logarithm of a sum of squares: a pixel that strays far gets wider errors.
"""

from typing import Any, NamedTuple

import numpy as np

from chasefil._util.compiling import compiled, compiled_inline
from chasefil._util.lanes import LANES, lesser, load, padded, store, total

f4 = np.float32
f8 = np.float64

CLOUD = 4  # parameters
MAX_STEPS = 120
#: The degrees of freedom of the modes' amplitudes. With these, the errors hold over real quiet spectra.
MODE_FREEDOM = 20.0
#: The columns of the statistics that `fit_spectra` fills in.
COST, SQUARES, AMPLITUDES, CONVERGED = range(4)
#: The rows that each spectrum has in `Spectra.rows`.
OBSERVED, BACKGROUND, WEIGHT = range(ROWS := 3)


class Spectra(NamedTuple):
    """Spectra as the solver reads them. Their rows are padded with zero weight."""

    rows: np.ndarray
    #: The number of sound channels in each.
    used: np.ndarray
    #: The brightness of each background's core, which is the unit of S in the limits.
    cores: np.ndarray
    #: The channels' offsets, and then what each point of the passband adds to a background.
    shared: np.ndarray

    @classmethod
    def of(
        cls, offsets: np.ndarray, observed: np.ndarray, background: np.ndarray, detail: np.ndarray, as_contrast: bool
    ) -> "Spectra":
        """From spectra (n, channel) scaled to about 1. Values that are not positive count as missing.

        With ``as_contrast``, residuals count relative to the background.
        """
        sound = (observed > 0) & (background > 0)
        rows = np.zeros((len(observed), ROWS, padded(len(offsets))), f4)
        for row, values in enumerate((observed, background)):
            np.copyto(rows[:, row, : len(offsets)], values, where=sound)
        np.divide(f4(1), background if as_contrast else f4(1), out=rows[:, WEIGHT, : len(offsets)], where=sound)
        cores = np.broadcast_to((background + detail.min(0)).min(1), len(observed)).astype(f8)
        return cls(rows.reshape(-1, rows.shape[2]), sound.sum(1), cores, _padded_rows(np.vstack([offsets, detail])))


def _padded_rows(rows: np.ndarray) -> np.ndarray:
    result = np.zeros((len(rows), padded(rows.shape[1])), f4)
    result[:, : rows.shape[1]] = rows
    return result


@compiled_inline
def _decay(x: Any) -> Any:
    """exp(-x) for x ≥ 0, to a few parts in a million."""
    y = lesser(x, 16) * (-1 / 32)
    # Grouped so that the terms need not wait for one another.
    square = y * y
    y = (1 + y) + square * ((1 / 2 + y * (1 / 6)) + square * (1 / 24 + y * (1 / 120) + square * (1 / 720)))
    y *= y
    y *= y
    y *= y
    y *= y
    return y * y


@compiled_inline
def _evaluate(
    p: np.ndarray,
    spectra: np.ndarray,
    first: int,
    shared: np.ndarray,
    modes: np.ndarray,
    passband: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` with the Jacobian's rows, the residual and the background of the spectrum at row ``first``."""
    count = len(p)
    own = count - len(modes)
    for i in range(0, out.shape[1], LANES):
        behind, weight = load(spectra, first + BACKGROUND, i), load(spectra, first + WEIGHT, i)
        for k in range(len(modes)):
            behind += p[own + k] * load(modes, k, i)
        residual, passed = load(spectra, first + OBSERVED, i) * weight, 0 * weight
        for j in range(own):
            store(out, j, i, 0)
        for point in range(passband.shape[1]):
            light, offset = behind + load(shared, 1 + point, i), load(shared, 0, i) + passband[0, point]
            for j in range(0, own, CLOUD):
                x = (offset - p[j]) * (1 / p[j + 3])
                profile = _decay(x * x)
                transmission = _decay(p[j + 1] * profile)
                gap = (p[j + 2] - light) * transmission
                light = p[j + 2] - gap
                store(work, j, i, x)
                store(work, j + 1, i, gap * profile)
                store(work, j + 2, i, transmission)
            through = passband[1, point] * weight
            residual -= light * through
            for j in range(own - CLOUD, -1, -CLOUD):
                x, by_depth, transmission = load(work, j, i), load(work, j + 1, i) * through, load(work, j + 2, i)
                by_center = (2 * p[j + 1] / p[j + 3]) * by_depth * x
                store(out, j, i, load(out, j, i) + by_center)
                store(out, j + 1, i, load(out, j + 1, i) + by_depth)
                store(out, j + 2, i, load(out, j + 2, i) + (1 - transmission) * through)
                store(out, j + 3, i, load(out, j + 3, i) + by_center * x)
                through *= transmission
            passed += through
        for k in range(len(modes)):
            store(out, own + k, i, load(modes, k, i) * passed)
        store(out, count, i, residual)
        store(out, count + 1, i, behind)


@compiled_inline
def _dot(rows: np.ndarray, first: int, second: int) -> float:
    sums = load(rows, first, 0) * load(rows, second, 0)
    for i in range(LANES, rows.shape[1], LANES):
        sums += load(rows, first, i) * load(rows, second, i)
    return f8(total(sums))


@compiled_inline
def _solve(matrix: np.ndarray, damping: float, free: np.ndarray, width: int, system: np.ndarray) -> None:
    """Gauss-Jordan elimination of a square matrix, with the columns beside it up to ``width``, into ``system``.

    Those columns become the solutions, in which a parameter that is not free is zero.
    """
    for j in range(len(matrix)):
        for i in range(0, width, LANES):
            store(system, j, i, load(matrix, j, i))
    for j in range(len(matrix)):
        diagonal = matrix[j, j]
        inverse = free[j] / max(system[j, j] + damping * diagonal, 1e-9 * diagonal + 1e-30)
        # From the right, as the block that holds column j must be changed last.
        for i in range((width - 1) // LANES * LANES, j - LANES, -LANES):
            pivot = load(system, j, i) * inverse
            for k in range(len(matrix)):
                store(system, k, i, load(system, k, i) - system[k, j] * pivot)
            store(system, j, i, pivot)


def fit_spectra(
    chosen: np.ndarray,
    spectra: Spectra,
    start: np.ndarray,
    modes: np.ndarray,
    passband: np.ndarray,
    limits: np.ndarray,
    noise: tuple,
    tolerance: float,
) -> tuple[np.ndarray, ...]:
    """Move each of the ``chosen`` spectra's parameters from its ``start`` to the nearest minimum.

    ``limits`` holds the rows (lower bound, upper bound, prior mean, prior precision) of one cloud.
    ``noise`` is its expected variance, the degrees of freedom that this expectation is worth, and the number of
    channels that count as one. A fit ends when a step promises to lower the cost by less than ``tolerance``.

    The results have a row for each of ``chosen``: the clouds' parameters, their errors, the statistics, the fitted
    background and the residual.
    """
    # Whatever is done here, by numpy, need not be compiled.
    (channels, own), size = (modes.shape[1], start.shape[1]), spectra.rows.shape[1]
    count, (variance, confidence, redundancy) = own + len(modes), noise
    bounds = np.tile([[-np.inf], [np.inf], [0], [0]], count)
    bounds[:, :own] = np.tile(limits, own // CLOUD)
    parameters = np.array(start.clip(*bounds[:2, :own]), f8, order="C")
    errors, statistics = np.empty_like(parameters), np.zeros((len(chosen), 4))
    fitted, residuals = np.zeros((2, len(chosen), size), f4)
    # The same for any number of clouds, so that their costs compare.
    freedoms = np.maximum(spectra.used[chosen] - CLOUD - len(modes), 0) / redundancy + confidence
    floors = confidence * variance + spectra.used[chosen] * 1e-10  # float32 leaves this much even of a perfect fit
    _fit_each(
        (ROWS * chosen, spectra.cores[chosen], freedoms, floors),
        (spectra.rows, spectra.shared, _padded_rows(modes), passband),
        (*bounds, tolerance),
        (*np.zeros((2, count + 2, size), f4), *np.zeros((2, count, padded(count + own + 1))), *np.zeros((5, count))),
        (parameters, errors, statistics, fitted, residuals),
    )
    return parameters, errors, statistics, fitted[:, :channels], residuals[:, :channels]


@compiled
def _fit_each(chosen: tuple, inputs: tuple, settings: tuple, scratch: tuple, results: tuple) -> None:
    firsts, cores, freedoms, floors = chosen
    spectra, shared, modes, passband = inputs
    least, most, prior_mean, prior_precision, tolerance = settings
    rows, work, matrix, system, p, trial, free, mean, precision = scratch
    parameters, errors, statistics, fitted, residuals = results
    own, count, mode_weight = parameters.shape[1], len(p), MODE_FREEDOM + len(modes)
    for row in range(len(firsts)):
        freedom, floor = freedoms[row], floors[row]
        for j in range(count):
            unit = cores[row] if j % CLOUD == 2 else 1.0
            mean[j], precision[j] = prior_mean[j] * unit, prior_precision[j] / (unit * unit)
            p[j] = trial[j] = parameters[row, j] if j < own else 0.0

        lowest, damping, converged = np.inf, 5e-3, False
        for _ in range(MAX_STEPS):
            _evaluate(trial, spectra, firsts[row], shared, modes, passband, work, rows)
            squares, penalty, amplitudes = _dot(rows, count, count), 0.0, 0.0
            for j in range(count):
                away = trial[j] - mean[j]
                if j < own:
                    penalty += precision[j] * away * away
                else:
                    amplitudes += away * away
            spread = MODE_FREEDOM - 2 + amplitudes
            cost = freedom * np.log(squares + floor) + penalty + mode_weight * np.log(spread)
            moved = cost < lowest
            damping = max(damping * 0.2, 1e-7) if moved else max(damping * 6, 1e-4)
            if moved:
                lowest, statistics[row, SQUARES], statistics[row, AMPLITUDES] = cost, squares, amplitudes
                for i in range(0, rows.shape[1], LANES):
                    store(fitted, row, i, load(rows, count + 1, i))
                    store(residuals, row, i, load(rows, count, i))
                weight = freedom / (squares + floor)
                for j in range(count):
                    value = p[j] = trial[j]
                    stiffness = precision[j] if j < own else mode_weight / spread
                    for k in range(j + 1):
                        matrix[j, k] = matrix[k, j] = _dot(rows, j, k) * weight
                    matrix[j, j] += stiffness
                    slope = matrix[j, count] = _dot(rows, j, count) * weight - stiffness * (value - mean[j])
                    free[j] = not ((value <= least[j] and slope <= 0) or (value >= most[j] and slope >= 0))
            _solve(matrix, damping, free, count + 1, system)
            promised = 0.0
            for j in range(count):
                step = system[j, count]
                promised += step * matrix[j, count]
                # Depth and width at most halve in a step: at zero the cloud has no gradient left to come back by.
                bound = max(least[j], 0.5 * p[j]) if j < own and j % 2 else least[j]
                trial[j] = min(max(p[j] + step, bound), most[j])
            if promised < tolerance and (damping <= 1e-3 or not moved):
                converged = True
                break

        statistics[row, COST], statistics[row, CONVERGED] = lowest, converged
        # A cloud can stand in for some modes, so small amplitudes do not show that the background is well known.
        excess = max(mode_weight / (MODE_FREEDOM - 2 + statistics[row, AMPLITUDES]) - 1, 0.0)
        for j in range(count):
            free[j] = 1
            if j < own:
                matrix[j, count + 1 + j] = 1
            else:
                matrix[j, j] -= excess
        _solve(matrix, 0.0, free, count + 1 + own, system)
        for j in range(own):
            parameters[row, j], errors[row, j] = p[j], np.sqrt(system[j, count + 1 + j])
