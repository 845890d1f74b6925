"""The compiled cloud-model fit: bounded Levenberg-Marquardt on one spectrum at a time.

A spectrum is modelled as ``S + (B - S) exp(-τ exp(-((λ - c) / w)²))``. The background ``B`` is a given spectrum plus
any number of modes, each with a unit Gaussian prior on its amplitude. The parameters run (c, τ, S, w, amplitudes).

The noise is not known beforehand, and on the real Sun the model's own misfit exceeds it. So the cost is
``dof * log(sum of squares) + priors``, which weighs the priors against whatever scatter the fit leaves.
"""

from collections.abc import Callable
from contextlib import suppress

import numba
import numpy as np

f4 = np.float32
f8 = np.float64
# No "nnan" or "ninf": the caller removes NaN, but a failed step must still compare as worse.
_OPTIONS: dict = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
# A helper that is called, not inlined, is optimised differently in the process that compiles it and in those that
# load it from the cache, and their results then differ in the last digits.
compiled_inline = numba.njit(forceinline=True, **_OPTIONS)


def compiled(function: Callable) -> Callable:
    """Compile on first use, and keep the result for later processes if any folder can be written."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


CLOUD = 4  # the cloud's own parameters
MAX_STEPS = 120
#: Starts, tried in turn until only noise is left: (c, τ, S over the background's core, w). The first two take their
#: centres from the data. The unlikely ones, narrow or in emission, matter only to a fit with no priors.
STARTS = (
    (0.0, 1.0, 0.6, 0.35),
    (0.0, 0.5, 0.6, 0.25),
    (0.0, 1.0, 0.8, 0.5),
    (0.0, 3.0, 1.2, 0.4),
    (0.0, 2.0, 0.85, 0.17),
    (0.0, 0.5, 0.9, 0.17),
    (0.7, 0.5, 3.5, 0.3),
    (-0.7, 0.5, 3.5, 0.3),
    (0.0, 0.001, 300.0, 1.5),
)
LIKELY_STARTS = 4
#: The columns of the statistics that `fit_spectra` fills in.
RESIDUAL, NOISE, EVIDENCE, CONVERGED = range(4)


@compiled_inline
def _decay(x: f4) -> f4:
    """exp(-x) for x ≥ 0, to a few parts in a million, in a form that the compiler can vectorise."""
    y = min(x, f4(16)) * f4(-1 / 32)
    y = f4(1) + y * (f4(1) + y * (f4(1 / 2) + y * (f4(1 / 6) + y * (f4(1 / 24) + y * (f4(1 / 120) + y * f4(1 / 720))))))
    y *= y
    y *= y
    y *= y
    y *= y
    return y * y


@compiled_inline
def _evaluate(
    p: np.ndarray, offsets: np.ndarray, spectrum: np.ndarray, modes: np.ndarray, blur: f4, out: np.ndarray
) -> float:
    """Fill ``out`` with the Jacobian's rows, the residual and the background, and return the sum of squares.

    ``spectrum`` holds the rows (observed, background, background's slope, weight). ``blur`` is the variance of the
    instrument profile. It is far narrower than any cloud, so the convolution is taken to second order, which needs
    no unblurred background. The Jacobian leaves that small term out.
    """
    count, size = len(p), len(offsets)
    center, depth, source, inverse = f4(p[0]), f4(p[1]), f4(p[2]), f4(1 / p[3])
    residual, background = count, count + 1
    for i in range(size):
        out[background, i] = spectrum[1, i]
    for k in range(count - CLOUD):
        amplitude = f4(p[CLOUD + k])
        for i in range(size):
            out[background, i] += amplitude * modes[k, i]
    # Each loop writes few rows: with more, the compiler gives up proving that they do not overlap, and stays scalar.
    for i in range(size):
        x = (offsets[i] - center) * inverse
        out[1, i] = _decay(x * x)
    for i in range(size):
        out[2, i] = _decay(depth * out[1, i])
    for i in range(size):
        x, thickness, absorbable = (offsets[i] - center) * inverse, depth * out[1, i], out[background, i] - source
        slope = f4(2) * x * thickness * inverse
        curvature = slope * slope + thickness * (f4(2) - f4(4) * x * x) * inverse * inverse
        model = source + out[2, i] * (absorbable + blur * (f4(0.5) * absorbable * curvature + spectrum[2, i] * slope))
        out[residual, i] = (spectrum[0, i] - model) * spectrum[3, i]
    for k in range(count - CLOUD):
        for i in range(size):
            out[CLOUD + k, i] = modes[k, i] * out[2, i] * spectrum[3, i]
    for i in range(size):
        out[1, i] *= (source - out[background, i]) * out[2, i] * spectrum[3, i]
    for i in range(size):
        out[2, i] = (f4(1) - out[2, i]) * spectrum[3, i]
    for i in range(size):
        out[0, i] = out[1, i] * (f4(2) * depth * inverse * inverse) * (offsets[i] - center)
    for i in range(size):
        out[3, i] = out[0, i] * (offsets[i] - center) * inverse
    return _dot(out, residual, residual)


@compiled_inline
def _dot(rows: np.ndarray, first: int, second: int) -> float:
    total = f4(0)
    for i in range(rows.shape[1]):
        total += rows[first, i] * rows[second, i]
    return f8(total)


@compiled_inline
def _factor(matrix: np.ndarray, damping: float, free: np.ndarray, lower: np.ndarray) -> None:
    """Cholesky's factor, with its diagonal inverted. A parameter that is not free gets a row of zeros."""
    for j in range(len(free)):
        for i in range(j, len(free)):
            total = matrix[i, j] * (1 + damping) if i == j else matrix[i, j]
            for k in range(j):
                total -= lower[i, k] * lower[j, k]
            if i == j:
                lower[j, j] = 1 / np.sqrt(max(total, 1e-9 * matrix[j, j] + 1e-30)) if free[j] else 0.0
            else:
                lower[i, j] = total * lower[j, j]


@compiled_inline
def _solve(lower: np.ndarray, vector: np.ndarray) -> None:
    for i in range(len(vector)):
        for k in range(i):
            vector[i] -= lower[i, k] * vector[k]
        vector[i] *= lower[i, i]
    for i in range(len(vector) - 1, -1, -1):
        for k in range(i + 1, len(vector)):
            vector[i] -= lower[k, i] * vector[k]
        vector[i] *= lower[i, i]


@compiled_inline
def _penalty(p: np.ndarray, limits: np.ndarray) -> float:
    total = 0.0
    for j in range(len(p)):
        total += limits[3, j] * (p[j] - limits[2, j]) ** 2
    return total


@compiled_inline
def _normal_equations(
    p: np.ndarray, rows: np.ndarray, variance: float, limits: np.ndarray, matrix: np.ndarray, slope: np.ndarray
) -> None:
    for j in range(len(p)):
        for k in range(j + 1):
            matrix[j, k] = _dot(rows, j, k) / variance
        matrix[j, j] += limits[3, j]
        slope[j] = _dot(rows, j, len(p)) / variance - limits[3, j] * (p[j] - limits[2, j])


@compiled_inline
def _minimise(p: np.ndarray, problem: tuple, limits: np.ndarray, scratch: tuple) -> tuple[float, bool]:
    """Move ``p`` to the nearest minimum. ``limits`` holds the rows (lower, upper, prior mean, prior precision)."""
    offsets, spectrum, modes, blur, dof, floor = problem
    rows, matrix, lower, slope, step, trial, free = scratch
    squares = _evaluate(p, offsets, spectrum, modes, blur, rows) + floor
    cost = dof * np.log(squares) + _penalty(p, limits)
    damping, moved = 1e-3, True
    for _ in range(MAX_STEPS):
        if moved:
            _normal_equations(p, rows, squares / dof, limits, matrix, slope)
            for j in range(len(p)):
                free[j] = not ((p[j] <= limits[0, j] and slope[j] <= 0) or (p[j] >= limits[1, j] and slope[j] >= 0))
        _factor(matrix, damping, free, lower)
        for j in range(len(p)):
            step[j] = slope[j]
        _solve(lower, step)
        promised = 0.0
        for j in range(len(p)):
            promised += step[j] * slope[j]
            # Depth and width at most halve in a step: at zero the cloud has no gradient left to come back by.
            least = max(limits[0, j], 0.5 * p[j]) if j == 1 or j == 3 else limits[0, j]
            trial[j] = min(max(p[j] + step[j], least), limits[1, j])
        if promised < 1e-3 and (damping <= 1e-3 or not moved):
            return cost, True
        trial_squares = _evaluate(trial, offsets, spectrum, modes, blur, rows) + floor
        trial_cost = dof * np.log(trial_squares) + _penalty(trial, limits)
        moved = trial_cost < cost
        if moved:
            for j in range(len(p)):
                p[j] = trial[j]
            cost, squares, damping = trial_cost, trial_squares, max(damping * 0.2, 1e-7)
        else:
            damping = max(damping * 6, 1e-4)
    return cost, False


@compiled_inline
def _starts(offsets: np.ndarray, spectrum: np.ndarray) -> tuple[float, float, float]:
    """The centroid and the peak of the darkening, and the background's lowest value."""
    deepest, peak, core = f4(0), f4(0), f4(np.inf)
    for i in range(len(offsets)):
        if spectrum[3, i] > 0:
            core = min(core, spectrum[1, i])
            if spectrum[1, i] - spectrum[0, i] > deepest:
                deepest, peak = spectrum[1, i] - spectrum[0, i], offsets[i]
    total, moment = f4(1e-20), f4(0)
    for i in range(len(offsets)):
        weight = max(spectrum[1, i] - spectrum[0, i] - f4(0.4) * deepest, f4(0)) * f4(spectrum[3, i] > 0)
        total += weight
        moment += weight * offsets[i]
    return f8(moment / total), f8(peak), f8(core)


@compiled_inline
def _scatter(rows: np.ndarray, row: int, used: int) -> float:
    """The variance of the noise alone, from second differences, through which a smooth misfit hardly shows."""
    total = f4(0)
    for i in range(rows.shape[1] - 2):
        total += (rows[row, i] - f4(2) * rows[row, i + 1] + rows[row, i + 2]) ** 2
    return f8(total) / (6 * (used - 1))


@compiled
def fit_spectra(
    offsets: np.ndarray,
    observed: np.ndarray,
    background: np.ndarray,
    modes: np.ndarray,
    bounds: np.ndarray,
    priors: np.ndarray,
    blur: f4,
    as_contrast: bool,
    results: tuple,
) -> None:
    """Fit spectra (n, channel), scaled to about 1, with offsets in angstrom.

    ``bounds`` holds the rows (lower, upper) and ``priors`` the rows (mean, precision) of the cloud's parameters,
    the source function in units of the background's core. With ``as_contrast``, residuals count relative to the
    background. ``results`` is the parameters, their errors and the statistics, each (n, 4). ``background`` is
    replaced by the fitted one. Values that are not positive count as missing.
    """
    parameters, errors, statistics = results
    channels, count = len(offsets), CLOUD + len(modes)
    size = -(-channels // 16) * 16  # whole vector registers, padded with zero weight
    grid, spectrum, shapes = np.zeros(size, f4), np.zeros((4, size), f4), np.zeros((len(modes), size), f4)
    limits, clear = np.zeros((4, count)), np.zeros((4, count))
    for i in range(channels):
        grid[i] = offsets[i]
        for k in range(len(modes)):
            shapes[k, i] = modes[k, i]
    for j in range(count):
        for k in range(4):
            own = bounds[k, j % CLOUD] if k < 2 else priors[k - 2, j % CLOUD]
            limits[k, j] = own if j < CLOUD else (-np.inf, np.inf, 0.0, 1.0)[k]
            clear[k, j] = limits[k, j] if j >= CLOUD else 1.0 * (j == 3 and k < 2)  # no cloud at all
    rows, matrix, lower = np.zeros((count + 2, size), f4), np.zeros((count, count)), np.zeros((count, count))
    p, best, slope, step, free = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count), np.ones(count) > 0
    scratch = (rows, matrix, lower, slope, step, np.zeros(count), free)

    for n in range(len(observed)):
        used = 0
        for i in range(channels):
            sound = observed[n, i] > 0 and background[n, i] > 0
            used += sound
            spectrum[0, i], spectrum[1, i] = (observed[n, i], background[n, i]) if sound else (f4(0), f4(0))
            spectrum[3, i] = (f4(1) / background[n, i] if as_contrast else f4(1)) if sound else f4(0)
        for i in range(1, channels - 1 if blur > 0 else 0):
            rise = (background[n, i + 1] - background[n, i - 1]) / (grid[i + 1] - grid[i - 1])
            spectrum[2, i] = rise if np.isfinite(rise) else f4(0)
        dof = float(max(used - CLOUD, 1))
        floor = used * 1e-10  # float32 leaves this much even of a perfect fit
        problem = (grid, spectrum, shapes, blur, dof, floor)
        centroid, peak, core = _starts(grid, spectrum)
        limits[2, 2], limits[3, 2] = priors[0, 2] * core, priors[1, 2] / core**2

        lowest, converged, squares, noise = np.inf, False, np.inf, 0.0
        for attempt in range(len(STARTS) if as_contrast else LIKELY_STARTS):
            place, depth, source, width = STARTS[attempt]
            center = (centroid, peak)[attempt] if attempt < 2 else place
            for j in range(count):
                start = (center, depth, source * core, width)[j] if j < CLOUD else 0.0
                p[j] = min(max(start, limits[0, j]), limits[1, j])
            cost, settled = _minimise(p, problem, limits, scratch)
            if cost < lowest:
                lowest, converged = cost, settled
                for j in range(count):
                    best[j] = p[j]
                squares = _evaluate(best, grid, spectrum, shapes, blur, rows) + floor
                noise = _scatter(rows, count, used)
            if converged and squares < 1.6 * dof * noise + 10 * floor:
                break  # only noise is left, so no other start can do better

        _evaluate(best, grid, spectrum, shapes, blur, rows)
        for i in range(channels):
            if spectrum[3, i] > 0:
                background[n, i] = rows[count + 1, i]
        _normal_equations(best, rows, squares / dof, limits, matrix, slope)
        for j in range(count):
            free[j] = True
        _factor(matrix, 0.0, free, lower)
        for j in range(CLOUD):
            for k in range(count):
                step[k] = j == k
            _solve(lower, step)
            parameters[n, j], errors[n, j] = best[j], np.sqrt(step[j])

        for j in range(count):
            p[j] = 1.0 * (j == 3)
        statistics[n, EVIDENCE] = _minimise(p, problem, clear, scratch)[0] - lowest
        statistics[n, RESIDUAL], statistics[n, NOISE] = np.sqrt(squares / max(used, 1)), np.sqrt(noise)
        statistics[n, CONVERGED] = converged
