"""The spectrum that a filament hides, estimated from the chromosphere around it."""

from dataclasses import dataclass

import numpy as np

from chasefil._util.boxes import distance_from
from chasefil.filaments.filament import Filament

FEWEST_PIXELS = 12
RING_PIXELS = 1500  # at most, for one filament: their mean is then 40 times less noisy than a spectrum
CLEARANCE = 5.0  # arcsec kept between a ring and other filaments, whose faint edges masks miss
REACH = 20.0  # arcsec: a few network cells, over which the ring is averaged
PLAGE = 1.25  # line-centre brightness over the quiet Sun's
#: Arcsec. Farther than this from any chromosphere that can be seen, nothing is known of the background.
FARTHEST = 100.0


def ring_of(
    filament: Filament, taken: np.ndarray, inner: float, outer: float, rows_read: np.ndarray | None = None
) -> np.ndarray:
    """Pixel positions (x, y) on the disk, ``inner`` to ``outer`` arcsec from a filament and clear of ``taken``.

    Where other filaments or the edge of the field leave less than a quarter of the smallest ring, it closes in. With
    ``rows_read``, it is thinned, mostly to rows that have to be decoded anyway.
    """
    disk = filament.disk
    box = filament.surroundings(outer + CLEARANCE)
    corner = np.array([box[1].start, box[0].start])
    own = np.zeros(taken[box].shape, bool)
    own[tuple((filament.pixels - corner).T[::-1])] = True
    distance, clearance = distance_from(own) * disk.scale, distance_from(taken[box]) * disk.scale
    for share in (1, 0.5, 0.25, 0.125):
        ring = (distance > share * inner) & (distance <= outer) & (clearance > share * min(CLEARANCE, inner))
        if np.count_nonzero(ring) * disk.scale**2 > np.pi * (outer**2 - inner**2) / 4:
            break
    if rows_read is not None:
        ring &= (rows_read[box[0]] | (np.arange(box[0].start, box[0].stop) % 6 == 0))[:, None]
    pixels = np.argwhere(ring)[:, ::-1] + corner
    pixels = pixels[disk.mu(pixels[:, 1], pixels[:, 0]) > 0]
    return pixels if rows_read is None else pixels[:: len(pixels) // RING_PIXELS + 1]


def is_quiet(ratios: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Which spectra, given over the quiet Sun's, are neither plage, sunspot nor stray filament."""
    if not len(ratios):
        return np.zeros(0, bool)
    order = np.argsort(abs(offsets))
    core, wings = ratios[:, order[:5]].mean(1), ratios[:, order[len(order) // 2 :]].mean(1)
    # A filament deep in plage has nothing else around it, and then plage is its background.
    quiet = core < max(PLAGE, np.percentile(core, 40))
    if not quiet.any():
        return ~quiet
    for level in (core, wings):
        deviation = abs(level - np.median(level[quiet]))
        quiet &= deviation <= max(5 * np.median(deviation[quiet]), 0.02)
    return quiet


@dataclass(frozen=True)
class Surroundings:
    """Spectra around a filament, summed in cells so that they can be interpolated across it."""

    centers: np.ndarray
    sums: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, sky: np.ndarray, spectra: np.ndarray) -> "Surroundings":
        """From spectra at positions in arcsec."""
        side = max(REACH / 2, np.ptp(sky, axis=0).max() / 40)
        cell = np.unique(np.floor(sky / side) @ [1, 1e4], return_inverse=True)[1]
        members = (cell == np.arange(cell.max() + 1)[:, None]).astype("f4")
        counts = members.sum(1)
        return cls((members @ sky / counts[:, None]).astype("f4"), members @ spectra, counts)

    def at(self, sky: np.ndarray) -> np.ndarray:
        """The mean spectrum around each position, the nearer cells counting for more."""
        x, y = (sky[:, axis, None].astype("f4") - self.centers[:, axis] for axis in (0, 1))
        weights = np.reciprocal(np.square(x * x + y * y + np.float32(REACH**2)))
        return weights @ self.sums / (weights @ self.counts)[:, None]
