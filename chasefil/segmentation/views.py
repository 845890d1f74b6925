"""What the network sees: an image brought to one plate scale and one contrast."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from chasefil.preprocessing.flat_image import FlatImage

__all__ = ["CHANNELS", "WORKING_SCALE", "View"]

WORKING_SCALE = 1.04
"""The network's plate scale in arcsec per pixel: that of CHASE binned 2×2."""

CHANNELS = {"contrast": 2, "intensity": 1}
"""The kinds of view, and the number of planes in each."""

# Training stretches its samples by more than this, so nearer scales are spared the blur of resampling.
_SCALE_TOLERANCE = 0.1
# Blank pixels around the planes. Without them a dark limb at the border passes for a filament that runs on outside.
_MARGIN = 12
_INNER = slice(_MARGIN, -_MARGIN)
# Scatter is measured on squares of this many pixels, where seeing and pixel noise matter little.
_BIN = 4
# The σ of the background, in pixels: several times the width of the widest filament.
_BACKGROUND = 80
# Real chromospheres vary by 1 % or more. The floor keeps the rounding noise of a blank disk from being magnified.
_LEAST_SCATTER = 0.004


@dataclass(frozen=True)
class View:
    """The network's input for one image, and the way back to the image's own grid.

    Attributes
    ----------
    planes
        float32, shaped (channels, y, x), at about `WORKING_SCALE`.
    window
        The rows and columns of the image that the planes cover.
    """

    planes: np.ndarray
    window: tuple[slice, slice]

    @classmethod
    def of(cls, flat: FlatImage, kind: str) -> "View":
        """Prepare an image that has at least one usable pixel.

        A ``"contrast"`` view covers the usable pixels' bounding box. Its planes are the departure from the local
        background in units of the image's own scatter, and μ; both are 0 where the image is not usable. An
        ``"intensity"`` view is the paper's: the whole image over its mean.
        """
        height, width = flat.usable.shape
        x, y, width, height = (
            cv2.boundingRect(flat.usable.view(np.uint8)) if kind == "contrast" else (0, 0, width, height)
        )
        window = slice(y, y + height), slice(x, x + width)
        zoom = flat.disk.scale / WORKING_SCALE
        if abs(zoom - 1) < _SCALE_TOLERANCE:
            zoom = 1
        shape = max(round(height * zoom), 1), max(round(width * zoom), 1)
        planes = np.zeros((CHANNELS[kind], shape[0] + 2 * _MARGIN, shape[1] + 2 * _MARGIN), np.float32)
        inner = planes[:, _INNER, _INNER]
        if kind == "intensity":
            image = np.nan_to_num(flat.data, posinf=0, neginf=0)
            inner[0] = _resized(image / image.mean(), shape)
        else:
            usable = _resized(flat.usable[window].view(np.uint8), shape)
            np.multiply(_normalized(_resized(flat.relative[window], shape), usable), usable, out=inner[0])
            np.multiply(_resized(flat.disk.mu()[window], shape), usable, out=inner[1])
        return cls(planes, window)

    def to_working(self, mask: np.ndarray) -> np.ndarray:
        """Bring a boolean mask of the whole image onto the planes' grid."""
        shape = self.planes[0, _INNER, _INNER].shape
        return np.pad(_resized(mask[self.window].astype(np.float32), shape) > 0.5, _MARGIN)

    def to_window(self, values: np.ndarray) -> np.ndarray:
        """Bring a float32 array from the planes' grid onto the image's pixels inside the window."""
        rows, columns = self.window
        return _resized(values[_INNER, _INNER], (rows.stop - rows.start, columns.stop - columns.start))


def _resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if image.shape == shape:
        return image
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA if shape < image.shape else cv2.INTER_CUBIC)


def _binned(image: np.ndarray) -> np.ndarray:
    # OpenCV averages several times faster over whole squares, so the odd rows and columns are left out.
    rows, columns = (max(size // _BIN, 1) for size in image.shape)
    return _resized(image[: rows * _BIN, : columns * _BIN], (rows, columns))


def _normalized(relative: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Express brightness so that no offset, gain or large-scale gradient of the image changes it."""
    binned, weights = _binned(relative), _binned(usable).astype(np.float32)
    if not weights.any():
        return np.zeros_like(relative)
    scatter = _quiet_scatter(binned, weights)
    limit, level = 1.5 * scatter, np.median(binned[weights > 0])
    # Clipping keeps filaments and plage from dragging the background along, but moves it only so far in a round.
    # It therefore starts within that reach of the plain local mean, however steep the image's gradients are.
    mean = _smoothed(binned - level, weights) + level
    background = np.clip(level, mean - limit, mean + limit)
    for _ in range(3):
        background += _smoothed((binned - background).clip(-limit, limit), weights)
    departure: np.ndarray = cv2.resize(background, relative.shape[::-1])
    np.subtract(relative, departure, out=departure)
    departure /= 3 * scatter
    # Linear through the quiet Sun and faint filaments, logarithmic for flares and umbrae.
    return np.arcsinh(departure, out=departure)


def _quiet_scatter(binned: np.ndarray, weights: np.ndarray) -> float:
    """Estimate the quiet Sun's standard deviation from the calmest places, since a cut-out may be mostly filament."""
    offsets, inside = binned - 1, weights > 0
    count, total, squares = (
        cv2.blur(plane, (7, 7))[inside] for plane in (weights, weights * offsets, weights * offsets**2)
    )
    variance = np.quantile(squares / count - (total / count) ** 2, 0.15)
    # The factor makes this the robust standard deviation of a whole CHASE disk.
    return max(1.4 * math.sqrt(max(variance, 0)), _LEAST_SCATTER)


def _smoothed(binned: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give the weighted Gaussian mean around each bin."""
    total, weight = (
        cv2.GaussianBlur(_binned(plane), (0, 0), _BACKGROUND / _BIN**2) for plane in (binned * weights, weights)
    )
    return cv2.resize(total / np.maximum(weight, 1e-3), binned.shape[::-1])
