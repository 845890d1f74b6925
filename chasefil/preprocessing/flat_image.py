"""A line-centre image made ready for measuring: flattened, with what was lost masked."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sunpy.map import GenericMap

from chasefil._util.boxes import binned
from chasefil.geometry.disk import Disk
from chasefil.geometry.pointing import locate, pixels_of_map
from chasefil.preprocessing.lost_pixels import find_lost
from chasefil.preprocessing.quiet_sun import QuietSun

#: Arcsec: narrower than a filament, and wide enough to average out most fibrils.
COARSE_SCALE = 4.0


def quiet_sun_of(data: np.ndarray, mu: np.ndarray, side: int = 300) -> QuietSun:
    """The limb darkening of one image, from a sample of about ``side`` by ``side`` of its pixels."""
    step = max(min(data.shape) // side, 1)
    return QuietSun.from_rings(mu[::step, ::step].ravel(), data[::step, ::step].reshape(-1, 1))


class Coarse(NamedTuple):
    """A flattened image in squares of ``factor`` pixels."""

    contrast: np.ndarray
    usable: np.ndarray
    factor: int


@dataclass(frozen=True, eq=False)
class FlatImage:
    """An image with its contrast against the quiet Sun, which is exactly 1 where it is not ``usable``.

    ``losses`` gives, for each cause, the share of the disk in view that it took.
    """

    data: np.ndarray
    disk: Disk
    contrast: np.ndarray
    usable: np.ndarray
    losses: dict[str, float]

    @classmethod
    def of(cls, image: GenericMap) -> "FlatImage":
        """Flatten a Map."""
        disk = locate(image)
        return cls.on_disk(pixels_of_map(image), disk)

    @classmethod
    def on_disk(cls, data: np.ndarray, disk: Disk) -> "FlatImage":
        """Flatten a float32 array on a known grid."""
        mu = disk.mu()
        contrast = data / quiet_sun_of(data, mu).at(mu)
        lost, losses = find_lost(data, contrast, mu, disk.scale)
        usable = (mu > 0) & ~lost
        np.copyto(contrast, 1, where=~usable)
        return cls(data, disk, contrast, usable, losses)

    @cached_property
    def coarse(self) -> Coarse:
        """A copy at about `COARSE_SCALE`, on which limits hold whatever the image's own binning."""
        factor = min(max(round(COARSE_SCALE / self.disk.scale), 1), *self.disk.shape)
        return Coarse(binned(self.contrast, factor), binned(self.usable.view("u1"), factor) > 0, factor)

    @property
    def usable_share(self) -> float:
        """The share of the whole solar disk that is in view and not lost."""
        return min(np.count_nonzero(self.usable) * self.disk.scale**2 / (np.pi * self.disk.limb**2), 1.0)
