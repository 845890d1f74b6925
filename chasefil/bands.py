"""A cube's narrow-band images as contrast against the quiet Sun."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from chasefil.cube import HalphaCube
from chasefil.disk import Disk
from chasefil.flat_image import FlatImage, quiet_sun_of

#: Arcsec. Across a narrower field, a slope in brightness is more likely a feature than solar rotation.
WIDE_FIELD = 400.0
#: The wings' limb lies 1 % inside line centre's, and the raster bends both by as much again.
LEAST_MU = 0.22


@dataclass(frozen=True, eq=False)
class Bands:
    """Reads bands from every ``step``-th row of a cube, averaged over as many columns."""

    cube: HalphaCube
    flat: FlatImage
    step: int = 1

    @cached_property
    def rows(self) -> np.ndarray:
        """The cube's rows that are read."""
        return np.arange(self.flat.disk.shape[0] // self.step) * self.step + self.step // 2

    @cached_property
    def disk(self) -> Disk:
        """The thinned grid."""
        return self.flat.disk.binned(self.step)

    @cached_property
    def mu(self) -> np.ndarray:
        """μ on the thinned grid; 0 where the image is not usable."""
        return self.disk.mu() * self.thinned(self.flat.usable)

    @cached_property
    def trusted(self) -> np.ndarray:
        """The usable pixels that are far enough inside the limb to be on the disk in every band."""
        return self.mu > LEAST_MU

    def thinned(self, image: np.ndarray) -> np.ndarray:
        """An image of the cube's grid, sampled on the thinned one."""
        return image[self.rows, self.step // 2 :: self.step][:, : self.disk.shape[1]]

    def covers(self, offset: float) -> bool:
        """Whether the cube reaches ``offset`` angstrom from line centre."""
        return bool(self.cube.offsets.min() <= offset <= self.cube.offsets.max())

    def nearest(self, offset: float) -> float:
        """The offset of the channel nearest to ``offset``: a band there needs only that channel decoded."""
        return float(self.cube.offsets[abs(self.cube.offsets - offset).argmin()])

    def contrast(self, offset: float, width: float = 0) -> np.ndarray:
        """Brightness over the quiet Sun's in one band, and 1 where there is no measurement.

        Rotation shifts the line, which brightens one half of the disk in each flank. That slope is taken out too.
        """
        lit = self.mu.any(1)
        image = np.zeros(self.disk.shape, "f4")
        read = self.cube.read_band(offset, width, self.rows[lit])[:, : self.disk.shape[1] * self.step]
        image[lit] = cv2.resize(read, (self.disk.shape[1], len(read)), interpolation=cv2.INTER_AREA)
        contrast = image / quiet_sun_of(image, self.mu, side=120).at(self.mu)
        measured = (self.mu > 0) & (contrast > 0) & (contrast < np.inf)
        if max(self.disk.shape) * self.disk.scale > WIDE_FIELD:
            contrast /= _plane_through(contrast, measured)
        return np.where(measured, contrast, np.float32(1))


def _plane_through(contrast: np.ndarray, measured: np.ndarray) -> np.ndarray:
    step = max(min(contrast.shape) // 60, 1)
    rows, columns = np.argwhere(measured[::step, ::step]).T * step
    values, design = contrast[rows, columns], np.c_[np.ones(len(rows)), rows, columns]
    if len(values) < 20:
        return np.ones(1, "f4")
    deviation = abs(values - np.median(values))
    typical = deviation <= 4 * np.median(deviation)
    level, up, across = np.linalg.lstsq(design[typical], values[typical])[0].astype("f4")
    y, x = (np.arange(size, dtype="f4") for size in contrast.shape)
    return np.maximum((level + up * y)[:, None] + across * x, 0.5)
