"""Random training batches, cut from labelled images and altered on the device that trains."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from chasefil.segmentation.augmentation import Augmentation
from chasefil.training.example import Example

__all__ = ["Batches"]

# Few filaments lie this near the limb, and they look unlike the rest, so samples are aimed at them more often.
_LIMB_MU = 0.35


class Batches:
    """An endless supply of altered samples. A batch depends only on the seed and its step, so training can resume."""

    def __init__(
        self, examples: Sequence[Example], settings: Augmentation, size: int, device: torch.device, seed: int
    ) -> None:
        self._settings, self._size, self._device, self._seed = settings, size, device, seed
        self._generator = torch.Generator(device)
        self._examples = examples
        self._shares = np.array([example.share for example in examples]) / sum(example.share for example in examples)
        self._crop = min(settings.crop, max(max(example.label.shape) for example in examples))
        self._centres = [self._candidate_centres(example) for example in examples]

    def _candidate_centres(self, example: Example) -> np.ndarray:
        """Draw the (y, x) positions around which this image's samples are cut."""
        aimed = self._settings.aimed
        if aimed is None:
            return np.array([example.label.shape]) // 2
        # Every other row and column is enough to aim by.
        planes, label = example.planes[:, ::2, ::2].astype(np.float32), example.label[::2, ::2] > 0.5
        random, on_disk = np.random.default_rng(self._seed), planes[-1] > 0
        # What is as dark as a filament and yet unlabelled is the hardest to reject: sunspots and fibrils.
        decoys = on_disk & ~label & (planes[0] <= np.quantile(planes[0][on_disk], 0.002))
        # Aiming at edges rather than areas keeps the few large filaments from crowding out the many small ones.
        edges = label & ~(np.roll(label, 1, axis=0) & np.roll(label, 1, axis=1))
        shares = (
            (edges, 0.65 * aimed),
            (edges & (planes[-1] < _LIMB_MU), 0.1 * aimed),
            (decoys, 0.25 * aimed),
            (on_disk, 1 - aimed),
        )
        centres = np.concatenate(
            [random.choice(np.argwhere(where), round(4000 * share)) for where, share in shares if where.any()]
        )
        jittered = 2 * centres + random.uniform(-0.35, 0.35, centres.shape) * self._crop
        return np.clip(jittered.astype(int), 0, np.array(example.label.shape) - 1)

    def __getitem__(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Give a step's inputs, shaped (size, channels, crop, crop), and its labels, with one channel."""
        random = np.random.default_rng([self._seed, step])
        self._generator.manual_seed(int(random.integers(2**62)))
        settings, samples = self._settings, self._distorted(self._windows(random))
        samples[:, -1].clamp_(0, 1)
        for alter, share in (
            (self._paste_filaments, settings.pasted),
            (self._add_sunspots, settings.spotted),
            (self._degrade, settings.degraded),
            (self._cut_gap, settings.gapped),
        ):
            chosen = self._chosen(share)
            if chosen.any():
                alter(samples, chosen)
        return samples[:, :-1], samples[:, -1:]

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
        windows = np.zeros((self._size, len(self._examples[0].planes) + 1, 2 * half, 2 * half), np.float16)
        for window, index in zip(windows, random.choice(len(self._examples), self._size, p=self._shares), strict=True):
            y, x = (int(centre) - half for centre in random.choice(self._centres[index]))
            planes, label, _ = self._examples[index]
            box = slice(max(y, 0), y + 2 * half), slice(max(x, 0), x + 2 * half)
            (height, width), top, left = label[box].shape, max(-y, 0), max(-x, 0)
            part = window[:, top : top + height, left : left + width]
            part[:-1], part[-1] = planes[:, *box], label[box]
        return torch.from_numpy(windows).to(self._device).float()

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

    def _paste_filaments(self, samples: torch.Tensor, chosen: torch.Tensor) -> None:
        """Blend in the filaments of each sample's neighbour, with a few pixels of their surroundings."""
        contrast, mu, labels = samples.split(1, dim=1)
        donor_contrast, _, donor_labels = samples.roll(1, dims=0).split(1, dim=1)
        blend = _blurred(_grown(donor_labels), self._uniform(2, 3)) * chosen * (mu > 0.2) * (1 - labels)
        contrast.lerp_(donor_contrast, blend)
        labels.lerp_(donor_labels, blend)

    def _add_sunspots(self, samples: torch.Tensor, chosen: torch.Tensor) -> None:
        """Add a small group of spots, each an umbra in a penumbra. A few labelled images hold too few real ones."""
        contrast, mu, labels = samples.split(1, dim=1)
        group = (3, 1, 1)
        axis = torch.arange(self._crop, device=self._device)
        x, y = (self._uniform(0, self._crop) + self._uniform(-45, 45, *group) for _ in "xy")
        radius = self._uniform(math.log(3), math.log(16), *group).exp()
        distance = torch.hypot((axis - x) / self._uniform(0.65, 1, *group), axis[:, None] - y) / radius
        distance *= 1 + 0.1 * self._noise(1, self._crop // 10 + 2)
        umbra = torch.sigmoid(6 * (1 - distance))
        penumbra = self._uniform(0, 0.45, *group) * torch.sigmoid(6 * (2.1 - distance))
        spots = torch.maximum(umbra, penumbra).amax(dim=1, keepdim=True)
        contrast.lerp_(-self._uniform(1.4, 2.8), spots * chosen * (mu > 0.01) * (1 - _grown(labels)))

    def _degrade(self, samples: torch.Tensor, chosen: torch.Tensor) -> None:
        """Imitate other seeing, noise, flat fields, passbands and display curves."""
        contrast, mu, _ = samples.split(1, dim=1)
        seeing = self._uniform(0, 2.6)
        # Blur lowers an image's scatter, which is the unit of contrast, so what survives it stands higher.
        altered = _blurred(contrast, seeing) * (1 + 0.15 * seeing)
        altered += self._uniform(0, 0.25) * self._noise(1, self._crop) + self._uniform(0, 0.15) * self._noise(1, 3)
        # A limb fitted a little too wide or too narrow leaves a dark or a bright rim.
        altered += self._uniform(-2, 1) * torch.exp(-((mu / self._uniform(0.08, 0.2)) ** 2))
        altered *= torch.exp(self._uniform(-0.22, 0.22) + (altered > 0) * self._uniform(-0.4, 0.3))
        contrast.lerp_(altered * (mu > 0.01), chosen)

    def _cut_gap(self, samples: torch.Tensor, chosen: torch.Tensor) -> None:
        axis = torch.arange(self._crop, device=self._device)
        across = torch.where(self._chosen(0.5) > 0, axis, axis[:, None])
        half_width = chosen * (self._crop / 2) ** self._uniform(0, 1)
        samples *= (across - self._uniform(0, self._crop)).abs() >= half_width


def _grown(labels: torch.Tensor) -> torch.Tensor:
    """Widen labels by 6 pixels, one axis at a time, which is several times faster."""
    return functional.max_pool2d(functional.max_pool2d(labels, (1, 13), 1, (0, 6)), (13, 1), 1, (6, 0))


def _blurred(images: torch.Tensor, sigma: torch.Tensor) -> torch.Tensor:
    """Blur each single-channel image with a Gaussian of its own width, in pixels."""
    reach = 6
    offsets = torch.arange(-reach, reach + 1, device=images.device)
    kernels = torch.softmax(-0.5 * (offsets / sigma.clamp(min=0.1)) ** 2, dim=-1)
    stacked = images.transpose(0, 1)
    stacked = functional.conv2d(stacked, kernels, padding=(0, reach), groups=len(images))
    stacked = functional.conv2d(stacked, kernels.transpose(2, 3), padding=(reach, 0), groups=len(images))
    return stacked.transpose(0, 1)
