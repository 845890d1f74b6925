"""The compiled cloud-model fit: bounded Levenberg-Marquardt on one spectrum at a time.

A cloud turns the light ``I`` from behind it into ``S + (I - S) exp(-τ exp(-((λ - c) / w)²))``. There may be none, or
several one in front of another. Behind them all lies a given spectrum plus any number of modes. The parameters run
(c, τ, S, w) for each cloud, and then the modes' amplitudes.

The noise and the modes' strength are known only roughly, and vary from pixel to pixel. So both enter the cost as
Student's t does, through the logarithm of a sum of squares: a pixel that strays far gets wider errors.
"""

import numpy as np

from chasefil._util.compiling import compiled, compiled_inline

f4 = np.float32
f8 = np.float64

CLOUD = 4  # parameters
MAX_STEPS = 120
#: The degrees of freedom of the modes' amplitudes. With these, the errors hold over real quiet spectra.
MODE_FREEDOM = 20.0
#: The columns of the statistics that `fit_spectra` fills in.
COST, SQUARES, AMPLITUDES, CONVERGED = range(4)
#: The rows of one spectrum's inputs. The last is the first of one for each point of the passband.
OFFSET, OBSERVED, BACKGROUND, WEIGHT, DETAIL = range(5)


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
    p: np.ndarray, spectrum: np.ndarray, modes: np.ndarray, passband: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """Fill ``out`` with the Jacobian's rows, the residual and the background."""
    count, size = len(p), spectrum.shape[1]
    own, residual, background = count - len(modes), count, count + 1
    light, through, passed = own, own + 1, own + 2  # rows of ``work``, after four for each cloud
    # Each loop writes few rows: with more, the compiler gives up proving that they do not overlap, and stays scalar.
    for i in range(size):
        out[background, i] = spectrum[BACKGROUND, i]
    for k in range(len(modes)):
        amplitude = f4(p[own + k])
        for i in range(size):
            out[background, i] += amplitude * modes[k, i]
    for j in range(own):
        for i in range(size):
            out[j, i] = 0
    for i in range(size):
        out[residual, i], work[passed, i] = spectrum[OBSERVED, i] * spectrum[WEIGHT, i], 0

    for point in range(passband.shape[1]):
        shift, share = passband[0, point], passband[1, point]
        for i in range(size):
            work[light, i] = out[background, i] + spectrum[DETAIL + point, i]
        for j in range(0, own, CLOUD):
            center, depth, source, inverse = f4(p[j]) - shift, f4(p[j + 1]), f4(p[j + 2]), f4(1 / p[j + 3])
            for i in range(size):
                x = (spectrum[OFFSET, i] - center) * inverse
                work[j, i], work[j + 1, i] = x, _decay(x * x)
            for i in range(size):
                work[j + 2, i] = _decay(depth * work[j + 1, i])
            for i in range(size):
                work[j + 3, i] = (source - work[light, i]) * work[j + 2, i]
            for i in range(size):
                work[light, i] = source - work[j + 3, i]
        for i in range(size):
            work[through, i] = share * spectrum[WEIGHT, i]
        for i in range(size):
            out[residual, i] -= work[light, i] * work[through, i]
        for j in range(own - CLOUD, -1, -CLOUD):
            steepness = f4(2 * p[j + 1] / p[j + 3])
            for i in range(size):
                work[j + 3, i] *= work[j + 1, i] * work[through, i]
            for i in range(size):
                out[j, i] += steepness * work[j + 3, i] * work[j, i]
            for i in range(size):
                out[j + 1, i] += work[j + 3, i]
            for i in range(size):
                out[j + 2, i] += (f4(1) - work[j + 2, i]) * work[through, i]
            for i in range(size):
                out[j + 3, i] += steepness * work[j + 3, i] * work[j, i] * work[j, i]
            for i in range(size):
                work[through, i] *= work[j + 2, i]
        for i in range(size):
            work[passed, i] += work[through, i]
    for k in range(len(modes)):
        for i in range(size):
            out[own + k, i] = modes[k, i] * work[passed, i]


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


def fit_spectra(
    chosen: np.ndarray,
    offsets: np.ndarray,
    spectra: tuple,
    modes: np.ndarray,
    passband: np.ndarray,
    limits: np.ndarray,
    noise: tuple,
    as_contrast: bool,
    results: tuple,
) -> None:
    """Move each of the ``chosen`` spectra's parameters to the nearest minimum.

    ``spectra`` holds the observed ones (n, channel), scaled to about 1, their backgrounds, the brightness of each
    background's core, which is the unit of S in ``limits``, and what each point of the passband adds to a background.
    Values that are not positive count as missing.
    ``limits`` holds the rows (lower bound, upper bound, prior mean, prior precision) of one cloud.
    ``noise`` is its expected variance, the degrees of freedom that this expectation is worth, and the number of
    channels that count as one. With ``as_contrast``, residuals count relative to the background.

    ``results`` has a row for each of ``chosen``: the clouds' parameters, which come in as the start, their errors,
    the statistics, the fitted background and the residual.
    """
    # Whatever is done here, by numpy, need not be compiled.
    observed, background, cores, detail = spectra
    channels, own = len(offsets), results[0].shape[1]
    count, size = own + len(modes), -(-channels // 16) * 16  # whole vector registers, padded with zero weight
    spectrum, shapes = np.zeros((DETAIL + len(detail), size), f4), np.zeros((len(modes), size), f4)
    spectrum[OFFSET, :channels], spectrum[DETAIL:, :channels], shapes[:, :channels] = offsets, detail, modes
    bounds = np.tile([[-np.inf], [np.inf], [0], [0]], count)
    bounds[:, :own] = np.tile(limits, own // CLOUD)
    rows, work = np.zeros((count + 2, size), f4), np.zeros((own + 3, size), f4)
    scratch = (spectrum, rows, work, *np.zeros((2, count, count)), *np.zeros((7, count)))
    _fit_each(chosen, (observed, background, cores), shapes, passband, bounds, noise, as_contrast, scratch, results)


@compiled
def _fit_each(
    chosen: np.ndarray,
    spectra: tuple,
    modes: np.ndarray,
    passband: np.ndarray,
    bounds: np.ndarray,
    noise: tuple,
    as_contrast: bool,
    scratch: tuple,
    results: tuple,
) -> None:
    observed, background, cores = spectra
    parameters, errors, statistics, fitted, residuals = results
    spectrum, rows, work, matrix, lower, p, trial, slope, step, free, mean, precision = scratch
    variance, confidence, redundancy = noise
    channels, own, count, least, most = observed.shape[1], parameters.shape[1], len(p), bounds[0], bounds[1]
    for row in range(len(chosen)):
        n, used = chosen[row], 0
        for i in range(channels):
            sound = observed[n, i] > 0 and background[n, i] > 0
            used += sound
            spectrum[OBSERVED, i] = observed[n, i] if sound else f4(0)
            spectrum[BACKGROUND, i] = background[n, i] if sound else f4(0)
            spectrum[WEIGHT, i] = (f4(1) / background[n, i] if as_contrast else f4(1)) if sound else f4(0)
        # The same for any number of clouds, so that their costs compare.
        freedom = max(used - CLOUD - len(modes), 0) / redundancy + confidence
        floor = confidence * variance + used * 1e-10  # float32 leaves this much even of a perfect fit
        for j in range(count):
            unit = f8(cores[n]) if j % CLOUD == 2 else 1.0
            mean[j], precision[j] = bounds[2, j] * unit, bounds[3, j] / unit**2
            p[j] = trial[j] = min(max(parameters[row, j], least[j]), most[j]) if j < own else 0.0

        lowest, damping, converged = np.inf, 5e-3, False
        for _ in range(MAX_STEPS):
            _evaluate(trial, spectrum, modes, passband, work, rows)
            squares, penalty, amplitudes = _dot(rows, count, count), 0.0, 0.0
            for j in range(own):
                penalty += precision[j] * (trial[j] - mean[j]) ** 2
            for j in range(own, count):
                amplitudes += trial[j] ** 2
            spread = MODE_FREEDOM - 2 + amplitudes
            cost = freedom * np.log(squares + floor) + penalty + (MODE_FREEDOM + len(modes)) * np.log(spread)
            moved = cost < lowest
            damping = max(damping * 0.2, 1e-7) if moved else max(damping * 6, 1e-4)
            if moved:
                lowest, statistics[row, SQUARES], statistics[row, AMPLITUDES] = cost, squares, amplitudes
                for i in range(channels):
                    fitted[row, i], residuals[row, i] = rows[count + 1, i], rows[count, i]
                weight = freedom / (squares + floor)
                for j in range(count):
                    p[j] = trial[j]
                    stiffness = precision[j] if j < own else (MODE_FREEDOM + len(modes)) / spread
                    for k in range(j + 1):
                        matrix[j, k] = _dot(rows, j, k) * weight
                    matrix[j, j] += stiffness
                    slope[j] = _dot(rows, j, count) * weight - stiffness * (p[j] - mean[j])
                    free[j] = not ((p[j] <= least[j] and slope[j] <= 0) or (p[j] >= most[j] and slope[j] >= 0))
            _factor(matrix, damping, free, lower)
            for j in range(count):
                step[j] = slope[j]
            _solve(lower, step)
            promised = 0.0
            for j in range(count):
                promised += step[j] * slope[j]
                # Depth and width at most halve in a step: at zero the cloud has no gradient left to come back by.
                bound = max(least[j], 0.5 * p[j]) if j < own and j % 2 else least[j]
                trial[j] = min(max(p[j] + step[j], bound), most[j])
            if promised < (1e-4 if as_contrast else 1e-2) and (damping <= 1e-3 or not moved):
                converged = True
                break

        statistics[row, COST], statistics[row, CONVERGED] = lowest, converged
        for j in range(count):
            free[j] = 1
        # A cloud can stand in for some modes, so small amplitudes do not show that the background is well known.
        for j in range(own, count):
            matrix[j, j] -= max((MODE_FREEDOM + len(modes)) / (MODE_FREEDOM - 2 + statistics[row, AMPLITUDES]) - 1, 0)
        _factor(matrix, 0.0, free, lower)
        for j in range(own):
            for k in range(count):
                step[k] = j == k
            _solve(lower, step)
            parameters[row, j], errors[row, j] = p[j], np.sqrt(step[j])
