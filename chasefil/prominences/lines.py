"""A prominence's mean emission line, less the stray light of the disk."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from chasefil._util.boxes import grown
from chasefil._util.units import H_ALPHA, SPEED_OF_LIGHT
from chasefil.cube import HalphaCube
from chasefil.filaments.filament import Filament
from chasefil.spectra.quiet_line import continuum_of

REACH, STEP = 2.5, 0.09  # angstrom from line centre, and between the channels that are read
BESIDE = 30.0  # arcsec along the limb, within which the stray light is sampled
ROWS = 6  # of a prominence that are read, about: decoding them all would add a third to a scan's time
FEWEST_CHANNELS = 7


def lines_of(cube: HalphaCube, prominences: Sequence[Filament], taken: np.ndarray) -> list[dict[str, float]]:
    """For each, the `LINE_COLUMNS`, which are NaN where no line can be fitted. ``taken`` is the mask of them all."""
    channels, disk = cube.channels_within(REACH), cube.disk
    if len(channels) < FEWEST_CHANNELS or not prominences:
        return [{} for _ in prominences]
    channels = channels[:: max(round(STEP / np.median(np.diff(cube.offsets.value[channels]))), 1)]
    middle = np.rint(disk.center + np.c_[np.arange(-50, 51), np.zeros(101)] / disk.scale).astype(int)
    sets = [middle[disk.contains(middle)], *(pixels for one in prominences for pixels in _samples(one, taken))]
    columns, rows = np.vstack(sets).T
    center, *spectra = np.split(cube.read_spectra(rows, columns, channels), np.cumsum(list(map(len, sets[:-1]))))
    offsets = cube.offsets.value[channels]
    continuum = float(continuum_of(offsets, np.median(center, 0))) if len(center) else np.nan
    return [_line(offsets, own, sky, continuum) for own, sky in zip(spectra[::2], spectra[1::2], strict=True)]


def _samples(prominence: Filament, taken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pixels (x, y) of it, and of the sky beside it at the same heights."""
    disk, box, own = prominence.disk, prominence.surroundings(BESIDE), prominence.pixels
    sky = np.argwhere(~grown(taken[box], 5 / disk.scale))[:, ::-1] + [box[1].start, box[0].start]
    stride = len(prominence.mask) // ROWS + 1
    own, sky = (pixels[(pixels[:, 1] - own[0, 1]) % stride == 0] for pixels in (own, sky))
    heights, beside = (np.hypot(*disk.to_sky(pixels).T) for pixels in (own, sky))
    order = np.argsort(beside)
    return own, sky[order[np.searchsorted(beside[order], heights).clip(max=len(sky) - 1)]] if len(sky) else sky


def _line(offsets: np.ndarray, own: np.ndarray, sky: np.ndarray, continuum: float) -> dict[str, float]:
    own, sky = (spectra[np.isfinite(spectra).all(1)] for spectra in (own, sky))
    failed = dict.fromkeys(("intensity", "velocity", "doppler_width"), np.nan)
    if not len(own) or not len(sky):
        return failed
    spectrum, stray = own.mean(0, dtype=float), sky.mean(0, dtype=float)
    excess = spectrum - stray

    def misfit(p: np.ndarray) -> np.ndarray:
        """The stray light may be a little brighter or fainter than beside it."""
        return p[0] * np.exp(-(((offsets - p[1]) / p[2]) ** 2)) + p[3] * stray - excess

    def slopes(p: np.ndarray) -> np.ndarray:
        x = (offsets - p[1]) / p[2]
        shape = np.exp(-(x**2))
        return np.c_[shape, 2 * p[0] / p[2] * x * shape, 2 * p[0] / p[2] * x**2 * shape, stray]

    start = [max(excess.max(), 1e-9), offsets[excess.argmax()], 0.4, 0]
    fit = optimize.least_squares(misfit, start, slopes, method="lm", max_nfev=60)
    errors = np.sqrt(abs(np.diag(np.linalg.pinv(fit.jac.T @ fit.jac))) * 2 * fit.cost / (len(offsets) - 4))
    if not (fit.success and fit.x[0] > 3 * errors[0] and offsets[0] < fit.x[1] < offsets[-1] and 0.05 < fit.x[2] < 2):
        return failed
    units = dict(zip(failed, (1 / continuum, SPEED_OF_LIGHT / H_ALPHA, 1), strict=True))
    return {
        name + suffix: float(values[index] * unit)
        for index, (name, unit) in enumerate(units.items())
        for suffix, values in (("", fit.x), ("_error", errors))
    }
