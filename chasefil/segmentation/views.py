"""What the network sees: an image brought to one plate scale and one contrast."""

from dataclasses import dataclass

import cv2
import numpy as np

from chasefil.preprocessing.flat_image import FlatImage
from chasefil.segmentation.contrast import equalized, normalized, resized

__all__ = ["CHANNELS", "WORKING_SCALE", "View"]

WORKING_SCALE = 1.04
"""The network's plate scale in arcsec per pixel: that of CHASE binned 2×2."""

CHANNELS = {"equalized": 2, "contrast": 2, "intensity": 1}
"""The kinds of view, and the number of planes in each."""

# Training stretches its samples by more than this, so nearer scales are spared the blur of resampling.
_SCALE_TOLERANCE = 0.1
# Blank pixels around the planes. Without them a dark limb at the border passes for a filament that runs on outside.
_MARGIN = 12
_INNER = slice(_MARGIN, -_MARGIN)


@dataclass(frozen=True)
class View:
    """The network's input for one image, and the way back to the image's own grid.

    Attributes
    ----------
    planes
        float32, shaped (channels, y, x), at about `WORKING_SCALE`.
    window
        The rows and columns of the image that the planes cover.
    scale
        The planes' plate scale, in arcsec per pixel.
    """

    planes: np.ndarray
    window: tuple[slice, slice]
    scale: float

    @classmethod
    def of(cls, flat: FlatImage, kind: str) -> "View":
        """Prepare an image that has at least one usable pixel.

        A ``"contrast"`` view covers the usable pixels' bounding box. Its planes are the departure from the local
        background in units of the image's own scatter, and μ; both are 0 where the image is not usable. An
        ``"equalized"`` view also gives each octave of detail a standard strength. An ``"intensity"`` view is the
        paper's: the whole image over its mean.
        """
        height, width = flat.usable.shape
        x, y, width, height = (
            (0, 0, width, height) if kind == "intensity" else cv2.boundingRect(flat.usable.view(np.uint8))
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
            inner[0] = resized(image / image.mean(), shape)
        else:
            usable = resized(flat.usable[window].view(np.uint8), shape)
            contrast = (equalized if kind == "equalized" else normalized)(resized(flat.relative[window], shape), usable)
            # Linear through the quiet Sun and faint filaments, logarithmic for flares and umbrae.
            np.multiply(_arcsinh(contrast), usable, out=inner[0])
            np.multiply(resized(flat.disk.mu()[window], shape), usable, out=inner[1])
        return cls(planes, window, flat.disk.scale / zoom)

    def to_working(self, labels: np.ndarray, finer: int = 1) -> np.ndarray:
        """Bring labels from 0 to 1 onto the planes' grid, from the image's or one that is so many times ``finer``."""
        rows, columns = (slice(side.start * finer, side.stop * finer) for side in self.window)
        shape = self.planes[0, _INNER, _INNER].shape
        return np.pad(resized(labels[rows, columns].astype(np.float32), shape).clip(0, 1), _MARGIN)

    def to_window(self, values: np.ndarray) -> np.ndarray:
        """Bring a float32 array from the planes' grid onto the image's pixels inside the window."""
        rows, columns = self.window
        return resized(values[_INNER, _INNER], (rows.stop - rows.start, columns.stop - columns.start))


def _arcsinh(values: np.ndarray) -> np.ndarray:
    """As numpy's own, which takes six times as long on a processor without AVX-512."""
    result: np.ndarray = np.square(values)
    result += 1
    np.sqrt(result, out=result)
    result += abs(values)
    return np.copysign(np.log(result, out=result), values, out=result)
