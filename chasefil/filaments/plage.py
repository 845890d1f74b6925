"""How much plage lies around a filament."""

from dataclasses import dataclass

import numpy as np

from chasefil._util.boxes import distance_from, widened
from chasefil.filaments.filament import Filament
from chasefil.preprocessing.flat_image import FlatImage

REACH = 50.0  # arcsec: about the width of one polarity of an active region
#: Plage is this many times the quiet Sun's scatter brighter than it. That unit holds for telescopes of any contrast.
BRIGHT = 3.5
LEAST_SCATTER = 0.01


@dataclass(frozen=True, eq=False)
class Plage:
    """On the coarse grid of a flattened image."""

    bright: np.ndarray
    usable: np.ndarray
    factor: int

    @classmethod
    def of(cls, flat: FlatImage) -> "Plage":
        """Find it."""
        relative, usable, factor = flat.coarse
        low, level = np.percentile(relative[usable], [16, 50]) if usable.any() else (1, 1)
        return cls(usable & (relative > level + BRIGHT * max(level - low, LEAST_SCATTER)), usable, factor)

    def share_around(self, filament: Filament) -> float:
        """Of the usable disk within `REACH` of a filament; NaN if there is none."""
        reach = REACH / (self.factor * filament.disk.scale)
        cells = np.minimum(filament.pixels[:, ::-1] // self.factor, np.array(self.usable.shape) - 1)
        rows, columns = (slice(axis.min(), axis.max() + 1) for axis in cells.T)
        box = widened((rows, columns), int(reach) + 1, self.usable.shape)
        own = np.zeros(self.usable[box].shape, bool)
        own[tuple((cells - [box[0].start, box[1].start]).T)] = True
        around = (distance_from(own) <= reach) & ~own & self.usable[box]
        return float(self.bright[box][around].mean()) if around.any() else np.nan
