"""The skew of the fibrils beside a filament, which shows its chirality. Nothing here knows the hemisphere."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from chasefil._util.boxes import distance_from
from chasefil.filaments import curves
from chasefil.filaments.filament import Filament
from chasefil.preprocessing.flat_image import FlatImage

COLLAR = (2.0, 10.0)  # arcsec from the mask: nearer, the filament's own edge rules; farther, the channel ends
FIBRIL, AXIS = 0.7, 15.0  # arcsec: the smoothing of the image, and that of the spine
#: Fibrils are 1 to 2 arcsec wide. They are not resolved by larger pixels than the first, nor where directions agree
#: over more arcsec than the second: real frames have 1.3 to 2, and a further blur of σ = 3 arcsec makes that 3.
COARSEST, MOST_BLURRED = 1.6, 2.8
LEAST_MU = 0.3
BLOCK, BLOCKS = 8.0, 1200  # the side in arcsec, and the number, of the squares that sample the whole disk


@dataclass(frozen=True, eq=False)
class Fibrils:
    """The direction of the fine structure in one image."""

    flat: FlatImage
    gradient: tuple[np.ndarray, np.ndarray]
    #: The mean radial alignment over 1 - μ. Blur is round on the sky, and so stretched on the surface.
    stretch: float = 0.0
    #: The scatter of a sum of alignments over the root of their number. It grows with blur.
    noise: float = 1.0

    @classmethod
    def of(cls, flat: FlatImage) -> "Fibrils | None":
        """None if they are not resolved, or too little of the disk is in view."""
        disk, side = flat.disk, round(BLOCK / flat.disk.scale)
        if disk.scale > COARSEST or min(disk.shape) < 8 * side:
            return None
        smooth = cv2.GaussianBlur(flat.relative.astype("f4", copy=False), (0, 0), max(FIBRIL / disk.scale, 0.5))
        fibrils = cls(flat, (cv2.Scharr(smooth, -1, 1, 0), cv2.Scharr(smooth, -1, 0, 1)))
        # A grid about the image's middle samples a mirrored or turned image alike.
        step = max(side, int(np.sqrt(np.count_nonzero(flat.usable) / BLOCKS)))
        step += (step - side) % 2
        starts = [np.arange((size - side) // 2 % step, size - side + 1, step) for size in disk.shape[::-1]]
        corners = np.stack(np.meshgrid(*starts), -1).reshape(-1, 1, 2)
        pixels = corners + np.stack(np.meshgrid(range(side), range(side)), -1).reshape(-1, 2)
        pixels = pixels[fibrils._is_sound(pixels).all(1)]
        if len(pixels) < 30:
            return None
        alignment, mu, _ = fibrils._alignment(pixels)
        stretch = float((alignment.real * (1 - mu)).sum() / (np.square(1 - mu).sum() + 1e-3 * mu.size))
        noise = float(np.sqrt(np.mean(abs((alignment - stretch * (1 - mu)).sum(1)) ** 2) / 2) / side)
        return cls(flat, fibrils.gradient, stretch, noise) if 0 < noise * disk.scale < MOST_BLURRED else None

    def _is_sound(self, pixels: np.ndarray) -> np.ndarray:
        x, y = pixels[..., 0], pixels[..., 1]
        return self.flat.usable[y, x] & (self.flat.disk.mu(y, x) > LEAST_MU)

    def _alignment(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """exp(2i angle) of the structure on the surface, from the outward direction; μ; and that direction."""
        disk, x, y = self.flat.disk, pixels[..., 0], pixels[..., 1]
        outward, mu = np.exp(1j * np.angle(disk.to_sky(pixels) @ [1, 1j])), disk.mu(y, x)
        gradient = np.stack([one[y, x] for one in self.gradient], -1) @ np.linalg.inv(disk.matrix) @ [1, 1j] / outward
        gradient = gradient.real * mu + 1j * gradient.imag
        return -(gradient**2) / (abs(gradient) ** 2 + 1e-20), mu, outward

    def skew(self, filament: Filament, taken: np.ndarray) -> float:
        """By how many σ the fibrils are turned clockwise from the spine, as the pixels run; NaN if none can be seen.

        ``taken`` is the mask of all filaments.
        """
        disk, box = filament.disk, filament.surroundings(COLLAR[1])
        corner, own = np.array([box[1].start, box[0].start]), np.zeros(taken[box].shape, bool)
        own[tuple((filament.pixels - corner).T[::-1])] = True
        collar = (distance_from(own) * disk.scale <= COLLAR[1]) & (distance_from(taken[box]) * disk.scale > COLLAR[0])
        pixels, spine = np.argwhere(collar)[:, ::-1] + corner, disk.to_sky(filament.spine().pixels)
        nearest = KDTree(spine, leafsize=32).query(disk.to_sky(pixels))[1]
        # Beyond the tips, the filament's own faint continuation would count.
        beside = (nearest > 0) & (nearest < len(spine) - 1) & self._is_sound(pixels)
        if not beside.any():
            return np.nan
        alignment, mu, outward = self._alignment(pixels[beside])
        along = curves.tangents(curves.smoothed(spine, AXIS / disk.scale))[nearest[beside]] @ [1, 1j] / outward
        turned = (alignment - self.stretch * (1 - mu)) * np.exp(-2j * np.angle(along.real / mu + 1j * along.imag))
        return float(-turned.imag.sum() / np.sqrt(len(mu)) / self.noise * np.sign(np.linalg.det(disk.matrix)))
