"""Random training batches, cut from labelled images and altered on the device that trains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

__all__ = ["Augmentation", "Batches", "Example"]


class Example(NamedTuple):
    """A labelled image on the network's working grid."""

    planes: np.ndarray
    """The network's input, shaped (channels, y, x)."""
    label: np.ndarray
    """True on filaments, shaped (y, x)."""


@dataclass(frozen=True)
class Augmentation:
    """How training images are cut and altered. Lengths are in working pixels.

    Parameters
    ----------
    crop
        The side of each sample.
    aimed
        The share of samples centred near a filament or on a dark spot, as against anywhere on the disk. None
        centres every sample on its image.
    turn, turned
        The largest turn in degrees, and the share of samples that are turned. Half of all samples are flipped.
    zoom
        The largest factor by which each axis is stretched or shrunk.
    warp
        The standard deviation of a smooth random displacement.
    pasted
        The share of samples that receive the filaments of another sample.
    spotted
        The share of samples that receive artificial sunspots.
    degraded
        The share of samples that are made to look like another telescope's.
    """

    crop: int = 256
    aimed: float | None = 0.7
    turn: float = 180.0
    turned: float = 1.0
    zoom: float = 1.25
    warp: float = 3.0
    pasted: float = 0.0
    spotted: float = 0.15
    degraded: float = 0.4
    gain: float = 0.1


class Batches:
    """An endless supply of altered samples. A batch depends only on the seed and its step, so training can resume."""

    def __init__(
        self, examples: Sequence[Example], settings: Augmentation, size: int, device: torch.device, seed: int
    ) -> None:
        self._settings, self._size, self._device, self._seed = settings, size, device, seed
        self._generator = torch.Generator(device)
        self._stacks = [
            torch.from_numpy(np.concatenate([planes, label[None]], dtype=np.float16)).to(device)
            for planes, label in examples
        ]
        self._crop = min(settings.crop, max(max(label.shape) for _, label in examples))
        self._centres = [self._candidate_centres(example) for example in examples]

    def _candidate_centres(self, example: Example) -> np.ndarray:
        """Draw the (y, x) positions around which this image's samples are cut."""
        planes, label = example
        aimed = self._settings.aimed
        if aimed is None:
            return np.array([label.shape]) // 2
        random, on_disk = np.random.default_rng(self._seed), planes[-1] > 0
        # What is as dark as a filament and yet unlabelled is the hardest to reject: sunspots and fibrils.
        decoys = on_disk & ~label & (planes[0] <= np.quantile(planes[0][on_disk], 0.002))
        # Aiming at edges rather than areas keeps the few large filaments from crowding out the many small ones.
        edges = label & ~(np.roll(label, 1, axis=0) & np.roll(label, 1, axis=1))
        shares = ((edges, 0.8 * aimed), (decoys, 0.2 * aimed), (on_disk, 1 - aimed))
        centres = np.concatenate(
            [random.choice(np.argwhere(where), round(4000 * share)) for where, share in shares if where.any()]
        )
        jittered = centres + random.uniform(-0.35, 0.35, centres.shape) * self._crop
        return np.clip(jittered.astype(int), 0, np.array(label.shape) - 1)

    def __getitem__(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Give a step's inputs, shaped (size, channels, crop, crop), and its labels, with one channel."""
        random = np.random.default_rng([self._seed, step])
        self._generator.manual_seed(int(random.integers(2**62)))
        samples = self._distorted(self._windows(random))
        if self._settings.pasted:
            samples = self._with_pasted_filaments(samples)
        planes, labels = samples[:, :-1], samples[:, -1:].clamp(0, 1)
        if self._settings.degraded:
            planes, labels = self._from_another_telescope(planes, labels)
        return planes, labels

    def _uniform(self, low: float, high: float, *shape: int) -> torch.Tensor:
        """Draw one number for each sample, or one array of the given shape."""
        values = torch.empty((self._size, *(shape or (1, 1, 1))), device=self._device)
        return values.uniform_(low, high, generator=self._generator)

    def _chosen(self, share: float) -> torch.Tensor:
        return (self._uniform(0, 1) < share).float()

    def _noise(self, channels: int, cells: int) -> torch.Tensor:
        """Draw a smooth random field of about unit variance, with this many independent cells along a side."""
        coarse = torch.randn((self._size, channels, cells, cells), device=self._device, generator=self._generator)
        return functional.interpolate(coarse, self._crop, mode="bilinear", align_corners=True)

    def _windows(self, random: np.random.Generator) -> torch.Tensor:
        """Cut squares that are large enough to hold a sample at any turn and zoom."""
        half = math.ceil(self._crop * self._settings.zoom / math.sqrt(2))
        windows = self._stacks[0].new_zeros((self._size, len(self._stacks[0]), 2 * half, 2 * half))
        for window, index in zip(windows, random.integers(len(self._stacks), size=self._size), strict=True):
            y, x = (int(centre) - half for centre in random.choice(self._centres[index]))
            part = self._stacks[index][:, max(y, 0) : y + 2 * half, max(x, 0) : x + 2 * half]
            top, left = max(-y, 0), max(-x, 0)
            window[:, top : top + part.shape[1], left : left + part.shape[2]] = part
        return windows.float()

    def _distorted(self, windows: torch.Tensor) -> torch.Tensor:
        settings = self._settings
        angle = self._uniform(-1, 1) * math.radians(settings.turn) * self._chosen(settings.turned)
        axis = torch.arange(self._crop, device=self._device) - (self._crop - 1) / 2
        zoom = self._uniform(-0.7, 0.7)
        x = axis * settings.zoom ** (zoom + self._uniform(-0.3, 0.3))
        y = axis[:, None] * settings.zoom ** (zoom + self._uniform(-0.3, 0.3)) * (1 - 2 * self._chosen(0.5))
        grid = torch.cat([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], dim=1)
        grid += settings.warp * self._noise(2, self._crop // 40 + 2)
        # Bilinear sampling would blur every sample, while most images reach the trained network unresampled.
        return functional.grid_sample(
            windows, grid.permute(0, 2, 3, 1) * (2 / windows.shape[-1]), mode="bicubic", align_corners=False
        )

    def _with_pasted_filaments(self, samples: torch.Tensor) -> torch.Tensor:
        donors = samples.roll(1, dims=0)
        surroundings = functional.max_pool2d(donors[:, -1:].clamp(0, 1), 13, stride=1, padding=6)
        blend = _blurred(surroundings, self._uniform(2, 3)) * self._chosen(self._settings.pasted)
        blend *= (samples[:, 1:2] > 0.2) * (1 - samples[:, -1:].clamp(0, 1))
        pasted = torch.lerp(samples, donors, blend)
        pasted[:, 1] = samples[:, 1]
        return pasted

    def _sunspots(self) -> torch.Tensor:
        """Draw a darkening like that of a small group of round spots, each an umbra in a penumbra."""
        spots = 3
        axis = torch.arange(self._crop, device=self._device)
        x, y = (self._uniform(0, self._crop) + self._uniform(-45, 45, spots, 1, 1) for _ in "xy")
        radius = self._uniform(math.log(3), math.log(16), spots, 1, 1).exp()
        distance = torch.hypot((axis - x) / self._uniform(0.65, 1, spots, 1, 1), axis[:, None] - y) / radius
        distance = distance * (1 + 0.1 * self._noise(1, self._crop // 10 + 2))
        penumbra = self._uniform(0, 0.45, spots, 1, 1) * torch.sigmoid(6 * (2.1 - distance))
        umbra = torch.sigmoid(6 * (1 - distance))
        return torch.maximum(umbra, penumbra).amax(dim=1, keepdim=True) * self._chosen(self._settings.spotted)

    def _from_another_telescope(self, planes: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Imitate other passbands, seeing, noise, flat fields and the edge of a cut-out."""
        darkness, mu = planes[:, :1], planes[:, 1:]
        spots = self._sunspots() * (functional.avg_pool2d(labels, 15, stride=1, padding=7) == 0)
        darkness = torch.lerp(darkness, -self._uniform(1.4, 2.8).expand_as(darkness), spots)

        degraded = self._chosen(self._settings.degraded)
        seeing = self._uniform(0, 2.2) * degraded
        darkness = _blurred(darkness, seeing)
        # A wider passband shows less fine structure, so filaments stand higher above the image's scatter.
        darkness = darkness * (1 + 0.15 * seeing)
        darkness = darkness + degraded * self._uniform(0, 0.25) * self._noise(1, self._crop)
        darkness = darkness + degraded * self._uniform(0, 0.15) * self._noise(1, 3)
        gain = self._uniform(-1, 1) * (self._settings.gain + 0.15 * degraded)
        darkness = darkness * torch.exp(gain + (darkness > 0) * degraded * self._uniform(-0.4, 0.3))

        columns = torch.arange(self._crop, device=self._device)
        edge = self._uniform(0, self._crop / 2) * self._chosen(0.08)
        kept = (mu > 0.01) * torch.where(self._chosen(0.5) > 0, columns >= edge, columns[:, None] >= edge)
        return torch.cat([darkness, mu], dim=1) * kept, labels * kept


def _blurred(images: torch.Tensor, sigma: torch.Tensor) -> torch.Tensor:
    """Blur each single-channel image with a Gaussian of its own width, in pixels."""
    reach = 6
    offsets = torch.arange(-reach, reach + 1, device=images.device)
    kernels = torch.softmax(-0.5 * (offsets / sigma.clamp(min=0.1)) ** 2, dim=-1)
    stacked = images.transpose(0, 1)
    stacked = functional.conv2d(stacked, kernels, padding=(0, reach), groups=len(images))
    stacked = functional.conv2d(stacked, kernels.transpose(2, 3), padding=(reach, 0), groups=len(images))
    return stacked.transpose(0, 1)
