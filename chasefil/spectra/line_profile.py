"""Measuring a spectral line without a model. Wavelengths rise, and run along the last axis of the spectra."""

from typing import NamedTuple

import numpy as np


class Line(NamedTuple):
    """The line in a typical spectrum."""

    #: In angstrom; NaN if there is none.
    core: float = np.nan
    #: Whether it is in absorption, with its wings centred on its core. A moving cloud shifts the core alone.
    is_quiet_sun: bool = False


def strong_line(wavelengths: np.ndarray, spectra: np.ndarray) -> Line:
    """That of the median of some spectra (n, channel)."""
    spectra = spectra[np.isfinite(spectra).all(1)]
    if not len(spectra) or len(wavelengths) < 5:
        return Line()
    typical = np.median(spectra, axis=0)
    ends = typical[[0, -1]]
    is_dark = 0 < typical.min() < 0.75 * ends.min()
    if not (is_dark or typical.max() - ends.max() > max(0.5 * abs(ends).max(), 5 * np.median(abs(np.diff(typical))))):
        return Line()
    core, whole = (float(line_moments(wavelengths, typical[None], depth)[1][0]) for depth in (0.3, 0.8))
    return Line(core, bool(is_dark and abs(core - whole) < 0.1))


def channel_weights(wavelengths: np.ndarray, center: float, width: float) -> np.ndarray:
    """Each channel's share in the mean over a band. A band of one channel's width or less interpolates linearly."""
    middles = (wavelengths[1:] + wavelengths[:-1]) / 2
    if not len(middles):
        return np.ones(1)
    edges = np.r_[2 * wavelengths[0] - middles[0], middles, 2 * wavelengths[-1] - middles[-1]]
    half = max(width, np.interp(center, wavelengths, np.diff(edges))) / 2
    overlap = np.minimum(edges[1:], center + half) - np.maximum(edges[:-1], center - half)
    overlap[overlap < 1e-6 * half] = 0
    return overlap / overlap.sum()


def line_moments(wavelengths: np.ndarray, spectra: np.ndarray, depth: float = 1.0) -> tuple[np.ndarray, ...]:
    """The area (negative in absorption), centroid and standard deviation of the line in each spectrum (n, channel).

    The line is the unbroken stretch around its extreme that lies beyond both ends of the spectrum. Cutting both
    flanks at one level keeps the centroid free of the bias that a lopsided window gives. With ``depth`` below 1,
    only that share of the line, counted from its extreme, is used.
    """
    ends = spectra[:, [0, -1]]
    absorption, emission = ends.min(1, keepdims=True) - spectra, spectra - ends.max(1, keepdims=True)
    bright = emission.max(1) > absorption.max(1)
    excess = np.where(bright[:, None], emission, absorption)
    excess -= (1 - depth) * excess.max(1, keepdims=True)
    stretch = np.cumsum(excess <= 0, axis=1, dtype="i2")
    in_line = (excess > 0) & (stretch == np.take_along_axis(stretch, excess.argmax(1)[:, None], 1))
    weights = excess * in_line * np.gradient(wavelengths)
    offsets = wavelengths - wavelengths.mean()
    area = weights.sum(1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = weights @ offsets / area
        spread = np.sqrt(np.maximum(weights @ offsets**2 / area - mean**2, 0))
    return np.where(bright, area, -area), mean + wavelengths.mean(), spread
