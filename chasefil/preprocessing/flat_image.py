"""A line-centre image made ready for measuring: flattened, with what was lost masked."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sunpy.map import GenericMap

from chasefil._util.boxes import binned
from chasefil.geometry.disk import Disk
from chasefil.preprocessing.illumination import Illumination
from chasefil.preprocessing.lost_pixels import CLOUD, find_lost
from chasefil.preprocessing.quiet_sun import quiet_sun_of
from chasefil.preprocessing.scan_lines import scan_line_transmission
from chasefil.readers.observations import disk_of, pixels_of_map

#: Arcsec: narrower than a filament, and wide enough to average out most fibrils.
COARSE_SCALE = 4.0


class Coarse(NamedTuple):
    """A flattened image in squares of ``factor`` pixels."""

    relative: np.ndarray
    usable: np.ndarray
    factor: int


@dataclass(frozen=True, eq=False)
class FlatImage:
    """An image with its brightness ``relative`` to the quiet Sun's, which is exactly 1 where it is not ``usable``.

    ``losses`` gives, for each cause, the fraction of the disk in view that it took. Where most of the disk is in view,
    its ``light`` is measured, and the smooth gradient of that is taken out too.
    """

    data: np.ndarray
    disk: Disk
    relative: np.ndarray
    usable: np.ndarray
    losses: dict[str, float]
    light: Illumination | None
    #: The relative brightness all over the disk, and NaN beyond it.
    unmasked: np.ndarray

    @classmethod
    def of(cls, image: GenericMap) -> "FlatImage":
        """Flatten a Map."""
        return cls.on_disk(pixels_of_map(image), disk_of(image).showing_the_sun())

    @classmethod
    def on_disk(cls, data: np.ndarray, disk: Disk) -> "FlatImage":
        """Flatten a float32 array on a known grid."""
        mu = disk.mu()
        unmasked = data / quiet_sun_of(data, mu).at(mu)
        lost, losses = find_lost(data, unmasked, mu, disk.scale)
        usable = (mu > 0) & ~lost
        relative = np.where(usable, unmasked, 1)
        if (transmission := scan_line_transmission(relative, usable, disk)) is not None:
            unmasked /= transmission
            relative /= transmission
        light = Illumination.of(relative, usable, disk)
        if light is not None:
            unmasked /= light.on_image(light.gradient, disk.shape)
            if light.shade.any():
                shaded = usable & (light.on_image(light.shade.astype("f4"), disk.shape) > 0.5)
                losses[CLOUD] = np.count_nonzero(shaded) / np.count_nonzero(mu)
                usable &= ~shaded
        np.copyto(unmasked, np.nan, where=mu == 0)
        return cls(data, disk, np.where(usable, unmasked, 1), usable, losses, light, unmasked)

    @cached_property
    def coarse(self) -> Coarse:
        """A copy at about `COARSE_SCALE`, on which limits hold whatever the image's own binning."""
        factor = min(max(round(COARSE_SCALE / self.disk.scale), 1), *self.disk.shape)
        return Coarse(binned(self.relative, factor), binned(self.usable.view("u1"), factor) > 0, factor)

    @property
    def usable_share(self) -> float:
        """The fraction of the whole solar disk that is in view and not lost."""
        return min(np.count_nonzero(self.usable) * self.disk.scale**2 / (np.pi * self.disk.limb**2), 1.0)
