"""A cube's narrow-band images relative to the quiet Sun."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from chasefil._util.boxes import Box
from chasefil.cube import HalphaCube
from chasefil.geometry.disk import Disk
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.quiet_sun import quiet_sun_of

#: Arcsec. Across a narrower field, a slope in brightness is more likely a feature than solar rotation.
WIDE_FIELD = 400.0
#: The wings' limb lies 1 % inside line centre's, and the raster bends both by as much again.
LEAST_MU = 0.22


class Band(NamedTuple):
    """Brightness over the quiet Sun's, which is 1 where there is no measurement, and the quiet Sun's own."""

    offset: float
    relative: np.ndarray
    quiet: np.ndarray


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
        return bool(self.cube.offsets.value.min() <= offset <= self.cube.offsets.value.max())

    def nearest(self, offset: float) -> float:
        """The offset of the channel nearest to ``offset``: a band there needs only that channel decoded."""
        return float(self.cube.offsets.value[abs(self.cube.offsets.value - offset).argmin()])

    def read(self, offset: float, width: float = 0) -> Band:
        """One band, at ``offset`` angstrom from line centre."""
        lit = self.mu.any(1)
        image = np.zeros(self.disk.shape, "f4")
        read = self.cube.read_band(offset, width, self.rows[lit])[:, : self.disk.shape[1] * self.step]
        image[lit] = cv2.resize(read, (self.disk.shape[1], len(read)), interpolation=cv2.INTER_AREA)
        image[self.mu == 0] = 0
        if not (image > 0).any():  # a dead channel
            return Band(offset, np.ones_like(image), np.ones_like(image))
        quiet = quiet_sun_of(image, self.mu, side=120).at(self.mu)
        if max(self.disk.shape) * self.disk.scale > WIDE_FIELD:
            # Rotation shifts the line, which brightens one half of the disk in each flank.
            quiet *= _plane_through(image / quiet)
        return Band(offset, _relative(image, quiet), quiet)

    def close_up(self, band: Band, box: Box) -> np.ndarray:
        """A band's relative brightness in every pixel of the cube that a box of the thinned grid covers."""
        rows, columns = self.in_full(box)
        image = self.cube.read_band(band.offset, rows=np.arange(rows.start, rows.stop))[:, columns]
        return _relative(image, self.enlarged(band.quiet[box], cv2.INTER_LINEAR))

    def in_full(self, box: Box) -> Box:
        """A box of the thinned grid, on the cube's."""
        rows, columns = (slice(side.start * self.step, side.stop * self.step) for side in box)
        return rows, columns

    def enlarged(self, image: np.ndarray, interpolation: int = cv2.INTER_NEAREST) -> np.ndarray:
        """Values of the thinned grid, at the cube's scale."""
        return cv2.resize(image.astype("f4"), None, fx=self.step, fy=self.step, interpolation=interpolation)


def _relative(image: np.ndarray, quiet: np.ndarray) -> np.ndarray:
    return np.where((image > 0) & (image < np.inf), image / quiet, np.float32(1))


def _plane_through(relative: np.ndarray) -> np.ndarray:
    step = max(min(relative.shape) // 60, 1)
    rows, columns = np.argwhere((relative[::step, ::step] > 0) & (relative[::step, ::step] < np.inf)).T * step
    values, design = relative[rows, columns], np.c_[np.ones(len(rows)), rows, columns]
    if len(values) < 20:
        return np.ones(1, "f4")
    deviation = abs(values - np.median(values))
    typical = deviation <= 4 * np.median(deviation)
    level, up, across = np.linalg.lstsq(design[typical], values[typical])[0].astype("f4")
    y, x = (np.arange(size, dtype="f4") for size in relative.shape)
    return np.maximum((level + up * y)[:, None] + across * x, 0.5)
