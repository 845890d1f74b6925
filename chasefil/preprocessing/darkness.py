"""A coarse record of how dark an image is, small enough for tracking to keep of every frame."""

import zlib
from dataclasses import dataclass

import cv2
import numpy as np

from chasefil.preprocessing.flat_image import FlatImage

SURROUNDINGS = 180.0  # arcsec: the side of a square that even the widest filament fills less than half of
LEAST_SCATTER = 0.01  # every real chromosphere has more; it keeps rounding errors from being magnified


@dataclass(frozen=True, eq=False)
class Darkness:
    """How far each square of ``factor`` pixels lies below its surroundings, in whole units of the image's scatter.

    That unit lets telescopes of different contrast be compared. Most cells are 0, so they pack into about a bit each.
    """

    packed: bytes
    shape: tuple[int, ...]
    factor: int

    @classmethod
    def from_levels(cls, levels: np.ndarray, factor: int) -> "Darkness":
        """Pack an array of bytes."""
        return cls(zlib.compress(levels.tobytes(), 1), levels.shape, factor)

    @classmethod
    def of(cls, flat: FlatImage) -> "Darkness":
        """Measure an image."""
        relative, usable, factor = flat.coarse
        # OpenCV's wide median takes bytes only, and squares of up to 255.
        side = min(round(SURROUNDINGS / (factor * flat.disk.scale)), 254) | 1
        depth = cv2.medianBlur((128 * relative).clip(0, 255).round().astype("u1"), side) / 128 - relative
        scatter = 1.48 * np.median(np.abs(depth[usable])) if usable.any() else 0
        return cls.from_levels((usable * depth / max(scatter, LEAST_SCATTER)).clip(0, 255).astype("u1"), factor)

    @property
    def levels(self) -> np.ndarray:
        """The value of each cell."""
        return np.frombuffer(zlib.decompress(self.packed), "u1").reshape(self.shape)

    def mean_at(self, pixels: np.ndarray, reach: float = 0) -> float:
        """The mean at some (x, y) points, moved together by up to ``reach`` pixels to where it is highest."""
        steps = int(reach / self.factor)
        rows, columns = np.ogrid[-steps : steps + 1, -steps : steps + 1]
        shifts = np.argwhere(np.hypot(rows, columns) * self.factor <= reach) - steps
        cells = ((pixels + 0.5) // self.factor).astype(int) + shifts[:, None]
        x, y = np.moveaxis(cells.clip(-1, self.shape[::-1]) + 1, -1, 0)
        return float(np.pad(self.levels, 1)[y, x].mean(1).max())
