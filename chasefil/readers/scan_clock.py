"""When each pixel of a raster was observed."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from chasefil.exceptions import ChasefilWarning
from chasefil.geometry.disk import Disk
from chasefil.readers.fits_files import FitsArray
from chasefil.readers.tiles import StoredCube


@dataclass(frozen=True)
class ScanClock:
    """A scan's timing, tied to its own grid so that it survives any slicing or rebinning of the cube."""

    array: FitsArray
    disk: Disk
    duration: float
    #: 1 if the slit moved up the rows and -1 if down; 0 if a row is no longer one position of it, or the way unknown.
    direction: int

    def seconds_on(self, disk: Disk) -> np.ndarray:
        """Seconds since the scan began, on a grid cut or rebinned from the scan's."""
        origin, along_x, along_y = self.disk.to_pixels(disk.to_sky(np.array([[0, 0], [1, 0], [0, 1]])))[:, ::-1]
        matrix = np.c_[along_y - origin, along_x - origin]
        return ndimage.affine_transform(self._seconds(), matrix, origin, disk.shape, order=0, mode="nearest")

    def _seconds(self) -> np.ndarray:
        with self.array.opened() as hdus:
            if tuple(hdus[0].shape) == self.disk.shape:
                return np.where(hdus[0].data < 0, np.nan, hdus[0].data).astype("f4")
        if self.direction:
            steps, scanned = np.full(self.disk.shape[0], np.nan, "f4"), self._scanned_rows()
            steps[scanned] = np.linspace(0, self.duration, len(scanned))[:: self.direction]
            return np.broadcast_to(steps[:, None], self.disk.shape)
        cause = "has no time map, and was turned, cropped or renamed"
        warnings.warn(
            f"{self.array.path.name} {cause}: every pixel is given mid-scan time.", ChasefilWarning, stacklevel=2
        )
        return np.full(self.disk.shape, self.duration / 2, "f4")

    def _scanned_rows(self) -> np.ndarray:
        """All of them, unless the data end within the disk: a region scan leaves the other rows empty."""
        channels, height, width = self.array.shape
        rows = np.arange(height)
        lit = np.flatnonzero(StoredCube(self.array).rows(channels // 2, rows, np.full(height, width)).any(1))
        on_disk = rows[abs(rows - self.disk.center[1]) < 0.95 * self.disk.limb / self.disk.scale]
        return rows[lit[0] : lit[-1] + 1] if len(lit) and (lit[0] > on_disk[0] or lit[-1] < on_disk[-1]) else rows
