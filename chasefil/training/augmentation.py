"""Random training batches, cut from labelled images and altered on the device that trains."""

import math
from collections.abc import Sequence
from functools import partial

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
        for alter, share in (
            (self._with_filaments_pasted, settings.pasted),
            (self._with_sunspots, settings.spotted),
            (self._degraded, settings.degraded),
            (self._with_gap, settings.gapped),
        ):
            if len(chosen := np.flatnonzero(random.random(self._size) < share)):
                samples[chosen] = alter(samples[chosen], samples[chosen - 1])
        return samples[:, :-1], samples[:, -1:]

    def _uniform(self, count: int, low: float, high: float, *shape: int) -> torch.Tensor:
        """Draw one number for each of ``count`` samples, or one array of the given shape."""
        values = torch.empty((count, *(shape or (1, 1, 1))), device=self._device)
        return values.uniform_(low, high, generator=self._generator)

    def _normal(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, device=self._device, generator=self._generator)

    def _enlarged(self, coarse: torch.Tensor) -> torch.Tensor:
        return functional.interpolate(coarse, self._crop, mode="bilinear", align_corners=True)

    def _noise(self, count: int, cells: int) -> torch.Tensor:
        """Draw smooth random fields of about unit variance, with this many independent cells along a side."""
        return self._enlarged(self._normal(count, 1, cells, cells))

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
        settings, uniform, cells = self._settings, partial(self._uniform, self._size), self._crop // 40 + 2
        angle = uniform(-1, 1) * math.radians(settings.turn) * (uniform(0, 1) < settings.turned)
        axis = torch.linspace(-0.5, 0.5, cells, device=self._device) * (self._crop - 1)
        zoom = uniform(-0.7, 0.7)
        x = axis * settings.zoom ** (zoom + uniform(-0.3, 0.3))
        y = axis[:, None] * settings.zoom ** (zoom + uniform(-0.3, 0.3)) * (1 - 2 * (uniform(0, 1) < 0.5))
        knots = torch.cat([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], dim=1)
        knots += settings.warp * self._normal(*knots.shape)
        grid = self._enlarged(knots * (2 / windows.shape[-1])).permute(0, 2, 3, 1)
        # Bilinear sampling would blur every image, while most reach the trained network unresampled.
        image = functional.grid_sample(windows[:, :1], grid, mode="bicubic", align_corners=False)
        return torch.cat([image, functional.grid_sample(windows[:, 1:], grid, align_corners=False)], dim=1)

    def _with_filaments_pasted(self, samples: torch.Tensor, donors: torch.Tensor) -> torch.Tensor:
        """Blend in the filaments of another sample, with a few pixels of their surroundings."""
        contrast, mu, labels = samples.split(1, dim=1)
        donor_contrast, _, donor_labels = donors.split(1, dim=1)
        blend = _grown(donor_labels) * (mu > 0.2) * (1 - labels)
        contrast.lerp_(donor_contrast, blend)
        labels.lerp_(donor_labels, blend)
        return samples

    def _with_sunspots(self, samples: torch.Tensor, _donors: torch.Tensor) -> torch.Tensor:
        """Add a small group of spots, each an umbra in a penumbra. A few labelled images hold too few real ones."""
        contrast, mu, labels = samples.split(1, dim=1)
        group, uniform = (3, 1, 1), partial(self._uniform, len(samples))
        axis = torch.arange(self._crop, device=self._device)
        x, y = (uniform(0, self._crop) + uniform(-45, 45, *group) for _ in "xy")
        radius = uniform(math.log(3), math.log(16), *group).exp()
        distance = torch.hypot((axis - x) / uniform(0.65, 1, *group), axis[:, None] - y) / radius
        distance *= 1 + 0.1 * self._noise(len(samples), self._crop // 10 + 2)
        umbra = torch.sigmoid(6 * (1 - distance))
        penumbra = uniform(0, 0.45, *group) * torch.sigmoid(6 * (2.1 - distance))
        spots = torch.maximum(umbra, penumbra).amax(dim=1, keepdim=True)
        contrast.lerp_(-uniform(1.4, 2.8), spots * (mu > 0.01) * (1 - _grown(labels)))
        return samples

    def _degraded(self, samples: torch.Tensor, _donors: torch.Tensor) -> torch.Tensor:
        """Imitate other seeing, noise, flat fields, passbands and display curves."""
        contrast, mu, _ = samples.split(1, dim=1)
        uniform, noise = partial(self._uniform, len(samples)), partial(self._noise, len(samples))
        seeing = uniform(0, 2.6)
        # Blur lowers an image's scatter, which is the unit of contrast, so what survives it stands higher.
        altered = _blurred(contrast, seeing) * (1 + 0.15 * seeing)
        altered += uniform(0, 0.25) * self._normal(*contrast.shape) + uniform(0, 0.15) * noise(3)
        # A limb fitted a little too wide or too narrow leaves a dark or a bright rim.
        altered += uniform(-2, 1) * torch.exp(-((mu / uniform(0.08, 0.2)) ** 2))
        altered *= torch.exp(uniform(-0.22, 0.22) + (altered > 0) * uniform(-0.4, 0.3))
        contrast.copy_(altered * (mu > 0.01))
        return samples

    def _with_gap(self, samples: torch.Tensor, _donors: torch.Tensor) -> torch.Tensor:
        axis, uniform = torch.arange(self._crop, device=self._device), partial(self._uniform, len(samples))
        across = torch.where(uniform(0, 1) < 0.5, axis, axis[:, None])
        return samples * ((across - uniform(0, self._crop)).abs() >= (self._crop / 2) ** uniform(0, 1))


def _grown(labels: torch.Tensor) -> torch.Tensor:
    """Widen labels by about 6 pixels, with a soft edge. A coarser grid makes that several times faster."""
    coarse = functional.max_pool2d(functional.max_pool2d(labels, 4, ceil_mode=True), 3, 1, 1)
    return functional.interpolate(coarse, labels.shape[-2:], mode="bilinear")


def _blurred(images: torch.Tensor, sigma: torch.Tensor) -> torch.Tensor:
    """Blur each single-channel image with a Gaussian of its own width, in pixels."""
    reach = 6
    offsets = torch.arange(-reach, reach + 1, device=images.device)
    kernels = torch.softmax(-0.5 * (offsets / sigma.clamp(min=0.1)) ** 2, dim=-1)
    stacked = images.transpose(0, 1)
    stacked = functional.conv2d(stacked, kernels, padding=(0, reach), groups=len(images))
    stacked = functional.conv2d(stacked, kernels.transpose(2, 3), padding=(reach, 0), groups=len(images))
    return stacked.transpose(0, 1)
