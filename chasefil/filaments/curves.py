"""Curves as arrays of points (n, 2), and values along them."""

import cv2
import numpy as np
from scipy import fft, ndimage

#: Arcsec: Zheng et al. smooth a spine's tangents with a Gaussian of 5 pixels.
SMOOTHING = 5.2


def arc_lengths(points: np.ndarray) -> np.ndarray:
    """The distance along the curve to each point."""
    return np.concatenate([[0], np.sqrt(np.square(points[1:] - points[:-1]).sum(1)).cumsum()])


def resampled(points: np.ndarray, step: float) -> np.ndarray:
    """The same curve, tip to tip, at even steps of about ``step``."""
    along = arc_lengths(points)
    even = np.linspace(0, along[-1], max(round(along[-1] / step), 1) + 1)
    return np.stack([np.interp(even, along, axis) for axis in points.T], 1)


def corners(points: np.ndarray, tolerance: float) -> np.ndarray:
    """The few points that keep a curve's shape to within a tolerance."""
    return cv2.approxPolyDP(points.astype("f4"), tolerance, closed=False)[:, 0].astype(float)


def smoothed(points: np.ndarray, sigma: float) -> np.ndarray:
    """A curve of even steps smoothed over ``sigma`` of them, with its ends held.

    A Gaussian pulls every bend inwards, which shortens the curve. Smoothing the loss and adding it back undoes that.
    """
    # Less the line between its ends, the curve is a sum of sine waves, and smoothing scales each.
    count = len(points)
    if count < 3:
        return points.astype(float)
    chord = points[0] + np.arange(count)[:, None] / (count - 1) * (points[-1] - points[0])
    once = np.exp(-0.5 * (np.pi * sigma / (count - 1) * np.arange(1, count - 1)[:, None]) ** 2)
    chord[1:-1] += fft.idst(fft.dst((points - chord)[1:-1], 1, axis=0) * (2 * once - once**2), 1, axis=0)
    return np.asarray(chord)


def tangents(points: np.ndarray) -> np.ndarray:
    """Unit vectors along the curve."""
    steps = np.gradient(points, axis=0)
    return steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-12)


def left_of(directions: np.ndarray) -> np.ndarray:
    """Vectors turned a quarter turn anticlockwise."""
    return directions[..., ::-1] * [-1, 1]


def principal_axis(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The direction in which points spread most, and that spread over the spread across it."""
    centred = points - points.mean(0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    return directions[:, 1], float(np.sqrt(variances[1] / max(variances[0], 1e-12 * variances[1], 1e-30)))


def sample(image: np.ndarray, points: np.ndarray, outside: float = 0) -> np.ndarray:
    """An image interpolated linearly at pixel positions (..., 2) in (x, y) order."""
    where = points[..., 1], points[..., 0]
    return ndimage.map_coordinates(image, where, order=1, mode="grid-constant", cval=outside)


def sample_finite(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """As `sample`, but a NaN or the image's edge spoils only the points that are nearer to it than to a value."""
    corner = np.clip(np.floor(points.reshape(-1, 2).min(0)).astype(int), 0, np.array(image.shape[::-1]) - 1)
    right, top = np.maximum(np.ceil(points.reshape(-1, 2).max(0)).astype(int), corner) + 1
    part = np.asarray(image[corner[1] : top, corner[0] : right], "f4")
    finite = np.isfinite(part)
    total, weight = (sample(values, points - corner) for values in (np.where(finite, part, 0), finite.astype("f4")))
    return np.divide(total, weight, out=np.full_like(total, np.nan), where=weight >= 0.5)


def mean_tilt(tilts: np.ndarray, weights: np.ndarray) -> float:
    """The mean of directions in degrees, of which -90 and 90 are one; NaN if none is known."""
    total = np.nansum(weights * np.exp(2j * np.radians(tilts)))
    return float(np.degrees(np.angle(total)) / 2) if total else np.nan
