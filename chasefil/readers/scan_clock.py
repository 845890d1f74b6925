"""When each pixel of a CHASE scan was observed."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from chasefil.exceptions import ChasefilWarning
from chasefil.geometry.disk import Disk
from chasefil.readers.checks import reading
from chasefil.readers.fits_files import open_fits


@dataclass(frozen=True)
class ScanClock:
    """A scan's timing, tied to its own grid so that it survives any slicing or rebinning of the cube."""

    path: Path
    disk: Disk
    duration: float
    #: Whether each row is still one position of the slit: not cropped, nor turned by the pipeline.
    rows_are_steps: bool

    def seconds_on(self, disk: Disk) -> np.ndarray:
        """Seconds since the scan began, on a grid cut or rebinned from the scan's."""
        origin, along_x, along_y = self.disk.to_pixels(disk.to_sky(np.array([[0, 0], [1, 0], [0, 1]])))[:, ::-1]
        matrix = np.c_[along_y - origin, along_x - origin]
        return ndimage.affine_transform(self._seconds(), matrix, origin, disk.shape, order=0, mode="nearest")

    def _seconds(self) -> np.ndarray:
        with reading(self.path), open_fits(self.path) as hdus:
            if tuple(hdus[0].shape) == self.disk.shape:
                return np.where(hdus[0].data < 0, np.nan, hdus[0].data).astype("f4")
        if self.rows_are_steps:
            steps = np.linspace(0, self.duration, self.disk.shape[0], dtype="f4")
            return np.broadcast_to(steps[:, None], self.disk.shape)
        message = f"{self.path.name} has no time map and was turned or cropped: every pixel is given mid-scan time."
        warnings.warn(message, ChasefilWarning, stacklevel=2)
        return np.full(self.disk.shape, self.duration / 2, "f4")
