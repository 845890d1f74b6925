"""The spectrum that a filament hides, estimated from the chromosphere around it."""

from dataclasses import dataclass

import numpy as np

from chasefil._util.boxes import distance_from
from chasefil.filaments.filament import Filament
from chasefil.spectra.line_profile import line_moments

#: Core brightness, shift, overall scale and line width are the ways in which quiet spectra mostly differ.
MODES = 4
FEWEST_PIXELS = 12
RING_PIXELS = 1500  # at most, for one filament: their mean is then 40 times less noisy than a spectrum
CLEARANCE = 5.0  # arcsec kept between a ring and other filaments, whose faint edges masks miss
REACH = 20.0  # arcsec: a few network cells, over which the ring is averaged
PLAGE = 1.25  # line-centre brightness over the quiet Sun's
#: The share of the line's depth, from its bottom, whose centroid is the zero of velocity. Higher up, the profile
#: forms in the photosphere and is blended, and its centroid lies 0.6 km/s to the blue of the core.
CORE_DEPTH = 0.06
CORE_REACH = 0.8  # angstrom from line centre
PAPER_REACH = 1.45  # angstrom: the 61 channels over which Zheng et al. take the moment


def ring_of(
    filament: Filament, taken: np.ndarray, inner: float, outer: float, rows_read: np.ndarray | None = None
) -> np.ndarray:
    """Pixel positions (x, y) on the disk, ``inner`` to ``outer`` arcsec from a filament and clear of ``taken``.

    With ``rows_read``, the ring is thinned, mostly to rows that have to be decoded anyway.
    """
    disk = filament.disk
    box = filament.surroundings(outer + CLEARANCE)
    corner = np.array([box[1].start, box[0].start])
    own = np.zeros(taken[box].shape, bool)
    own[tuple((filament.pixels - corner).T[::-1])] = True
    distance = distance_from(own) * disk.scale
    ring = (distance > inner) & (distance <= outer) & (distance_from(taken[box]) * disk.scale > min(CLEARANCE, inner))
    if rows_read is not None:
        ring &= (rows_read[box[0]] | (np.arange(box[0].start, box[0].stop) % 6 == 0))[:, None]
    pixels = np.argwhere(ring)[:, ::-1] + corner
    pixels = pixels[disk.mu(pixels[:, 1], pixels[:, 0]) > 0]
    return pixels if rows_read is None else pixels[:: len(pixels) // RING_PIXELS + 1]


def is_quiet(ratios: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Which spectra, given over the quiet Sun's, are neither plage, sunspot nor stray filament."""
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


def modes_of(deviations: np.ndarray) -> np.ndarray:
    """The main ways (mode, channel) in which spectra stray from their estimate, each scaled to one σ.

    They are the prior on the hidden background: it may differ from the estimate as the visible ones do.
    """
    count, channels = deviations.shape
    variances, shapes = np.linalg.eigh((deviations.T @ deviations).astype(float) / count)
    # Noise alone spreads the variances up to this edge (Marchenko and Pastur).
    noise = np.mean(variances[:-MODES]) * (1 + np.sqrt(channels / count)) ** 2 if channels > 2 * MODES else np.inf
    excess = variances[-MODES:] - noise
    real = excess > max(0.2 * noise, 1e-9 * variances[-1])
    return (shapes[:, -MODES:][:, real] * np.sqrt(excess[real])).T.astype("f4")


def zero_of(offsets: np.ndarray, backgrounds: np.ndarray, *, whole_line: bool) -> np.ndarray:
    """The zero of velocity in each background (n, channel): the first moment of its core, or of the whole line."""
    reach = PAPER_REACH if whole_line else CORE_REACH
    near = np.sort(np.argsort(abs(offsets))[: max((abs(offsets) < reach).sum(), 5)])
    offsets, backgrounds = offsets[near], backgrounds[:, near]
    if whole_line:
        return line_moments(offsets, backgrounds)[1]
    # Weights that fade smoothly, unlike a cut at some level, do not depend on where the channels happen to fall.
    height = backgrounds - np.nanmin(backgrounds, axis=1, keepdims=True)
    scale = CORE_DEPTH * np.nanmax(height, axis=1, keepdims=True) + 1e-30
    weights = np.nan_to_num(np.exp(-height / scale)) * np.gradient(offsets)
    return weights @ offsets / weights.sum(1)
