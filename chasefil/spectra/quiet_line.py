"""What the known shape of the quiet Sun's H-alpha line tells of a spectrum: its centre and its continuum."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from chasefil.spectra.passband import Passband

#: Angstrom. Channels up to this far apart resolve the line's core.
FINE_STEP = 0.12
#: The share of the line's depth, from its bottom, whose centroid is the zero of velocity. Higher up, the profile
#: forms in the photosphere and is blended, and its middle lies to the blue of the core.
CORE_DEPTH = 0.06
CORE_REACH = 0.8  # angstrom from line centre
#: Angstrom. The flanks lie 0.15 to 0.45 km/s to the blue of the core in the FTS atlas, FISS and CHASE.
_FLANK_SHIFT = 0.006
#: Neckel and Labs' (1994) limb darkening at 656 nm is within 3 % of 1 - u (1 - μ), out to μ = 0.25.
_DARKENING = 0.52


def quiet_line(offsets: np.ndarray) -> np.ndarray:
    """The line at disk centre over the continuum, by angstrom from its core: a fit to the FTS atlas, good to 0.02."""
    x = offsets + _FLANK_SHIFT * (1 - np.exp(-((offsets / 0.3) ** 2)))
    return 1 - 0.417 / np.hypot(1, x / 1.422) - 0.421 * np.exp(-(abs(x / 0.581) ** 3.33))


def continuum_of(offsets: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """The continuum of each spectrum (..., channel). Few reach it, so it is carried on from the outermost channels."""
    outer = abs(offsets) >= 0.8 * abs(offsets).max()
    return spectra[..., outer].mean(-1) / float(quiet_line(offsets[outer]).mean())


def relative_continuum(mu: np.ndarray) -> np.ndarray:
    """The continuum at ``mu`` over its mean across the disk."""
    return (1 - _DARKENING * (1 - mu)) / (1 - _DARKENING / 3)


def line_centers(offsets: np.ndarray, spectra: np.ndarray, passband: Passband) -> np.ndarray:
    """Where the core lies in absorption spectra (n, channel) that are much alike; NaN if they have no line."""
    mean = spectra.mean(0, dtype=float)
    if not _has_line(mean):
        return np.full(len(spectra), np.nan)
    near, step = _core_of(offsets, mean)
    if step > FINE_STEP:
        center, response, _ = _matched(offsets, mean, passband, step)
        return center + (spectra - mean) @ response
    # Weights that fade smoothly, unlike a cut at some level, do not depend on where the channels happen to fall.
    height = spectra[:, near] - spectra[:, near].min(1, keepdims=True)
    weights = np.exp(-height / (CORE_DEPTH * height.max(1, keepdims=True) + 1e-30)) * np.gradient(offsets[near])
    return weights @ offsets[near] / weights.sum(1)


def within_channels(offsets: np.ndarray, spectra: np.ndarray, passband: Passband) -> np.ndarray:
    """What each point of the passband sees over its channel's mean, as (..., point, channel).

    A spline joins the channels. Coarse ones miss the line's core, which the quiet line then supplies.
    """
    points = offsets + passband.shifts[:, None]
    if len(passband.shifts) == 1 or len(offsets) < 2 or not spectra.size:
        return np.zeros(points.shape)
    mean, line = spectra.reshape(-1, len(offsets)).mean(0, dtype=float), np.zeros(points.shape)
    if _has_line(mean) and (step := _core_of(offsets, mean)[1]) > FINE_STEP:
        center, _, amounts = _matched(offsets, mean, passband, step)
        line = _shapes(points - center) @ amounts
    spline = _spline_weights(tuple(offsets), tuple(passband.shifts))
    seen = line + np.tensordot(spectra - passband.weights @ line, spline, (-1, -1))
    return seen - (passband.weights @ seen)[..., None, :]


@lru_cache(2)
def _spline_weights(offsets: tuple[float, ...], shifts: tuple[float, ...]) -> np.ndarray:
    """What each channel adds at each point of every channel. All the filaments of a scan ask for the same."""
    order = np.argsort(offsets)
    spline = CubicSpline(np.sort(offsets), np.eye(len(order))[order], bc_type="natural")
    return np.asarray(spline(np.add.outer(shifts, offsets)))


def _has_line(spectrum: np.ndarray) -> bool:
    return bool(spectrum.min() < 0.99 * spectrum.max())


def _core_of(offsets: np.ndarray, spectrum: np.ndarray) -> tuple[np.ndarray, float]:
    """The channels around the lowest, and their spacing."""
    distance = abs(offsets - offsets[spectrum.argmin()])
    near = np.sort(np.argsort(distance)[: max((distance < CORE_REACH).sum(), 5)])
    return near, float(np.median(abs(np.diff(offsets[near]))))


def _shapes(offsets: np.ndarray) -> np.ndarray:
    """The Gaussian lets the line be wider or narrower than the atlas's."""
    return np.stack([np.ones_like(offsets), quiet_line(offsets), np.exp(-((offsets / 0.6) ** 2))], -1)


def _matched(
    offsets: np.ndarray, spectrum: np.ndarray, passband: Passband, step: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The centre at which the quiet line fits best, its response to each channel, and the amounts of `_shapes`."""

    def shapes(center: float) -> np.ndarray:
        return passband.weights @ _shapes((offsets - center)[:, None] + passband.shifts)

    depth = np.maximum((spectrum.min() + spectrum.max()) / 2 - spectrum, 0)
    center = float(depth @ offsets / depth.sum())
    for _ in range(8):
        weights, here = np.exp(-(((offsets - center) / (2.5 * step)) ** 2)), shapes(center)
        amounts = np.linalg.lstsq(here * weights[:, None], spectrum * weights)[0]
        slope = (shapes(center + 1e-3) - here) @ amounts / 1e-3
        response = np.linalg.pinv(np.c_[here, slope] * weights[:, None])[-1] * weights
        center += float(np.clip(response @ spectrum, -0.05, 0.05))
    return center, response, amounts
