"""The U-Net (Ronneberger et al. 2015), at any size from the compact default to that of Zheng et al. 2024."""

import copy
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from chasefil.exceptions import InputError

__all__ = ["PAPER_ARCHITECTURE", "Architecture", "UNet"]


@dataclass(frozen=True)
class Architecture:
    """The settings of a `UNet`. The defaults give the compact network.

    Parameters
    ----------
    channels
        The number of input planes.
    widths
        The channels at each level, from the finest to the coarsest. Each level halves the resolution.
    patch
        The side, in pixels, of the squares that are stacked into channels before the first level and unstacked
        after the last. It spares the network all work at full resolution, and loses no pixel.
    batch_norm
        Whether batch normalisation follows each 3×3 convolution.
    slope
        The leaky ReLU's slope below zero.
    dropout
        The fraction of activations dropped after each block in training.
    lean
        Whether each level on the way up adds the features of the way down to its own, and convolves them once
        (Chaurasia & Culurciello 2017). Otherwise it stacks them and convolves twice, at three times the cost.
    """

    channels: int = 2
    widths: tuple[int, ...] = (32, 48, 64, 96, 128)
    patch: int = 4
    batch_norm: bool = True
    slope: float = 0.0
    dropout: float = 0.0
    lean: bool = True

    def __post_init__(self) -> None:
        sizes = (self.channels, self.patch, *self.widths)
        if not (1 <= len(self.widths) <= 8 and all(type(size) is int and size > 0 for size in sizes)):
            raise InputError("a U-Net needs 1 to 8 levels, and sizes that are positive whole numbers")
        if not (0 <= self.slope < 1 and 0 <= self.dropout < 1):
            raise InputError("a U-Net's slope and dropout lie between 0 and 1")

    @property
    def stride(self) -> int:
        """The side of one cell of the coarsest level, in pixels."""
        return self.patch << (len(self.widths) - 1)


PAPER_ARCHITECTURE = Architecture(
    channels=1, widths=(64, 128, 256, 512, 1024), patch=1, batch_norm=False, slope=0.01, dropout=0.2, lean=False
)


class UNet(nn.Module):
    """Turns images shaped (batch, channels, y, x), of any size, into filament logits shaped (batch, 1, y, x)."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths, stacked = architecture.widths, architecture.patch**2
        rising = list(pairwise(reversed(widths)))
        self.encoders = nn.ModuleList(
            self._block(fine, coarse, coarse) for fine, coarse in pairwise((architecture.channels * stacked, *widths))
        )
        self.enlargers = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, stride=2) for coarse, fine in rising)
        self.decoders = nn.ModuleList(
            self._block(fine, fine) if architecture.lean else self._block(2 * fine, fine, fine) for _, fine in rising
        )
        self.head = nn.Conv2d(widths[0], stacked, 1)
        # Filaments cover about 1 % of the disk; starting there spares the first steps (Lin et al. 2017).
        nn.init.constant_(self.get_parameter("head.bias"), -4.0)

    def _block(self, *widths: int) -> nn.Sequential:
        settings = self.architecture
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(widths):
            layers += [
                nn.Conv2d(inputs, outputs, 3, padding=1, bias=not settings.batch_norm),
                nn.BatchNorm2d(outputs) if settings.batch_norm else nn.Identity(),
                # At a slope of 0 the two are alike, and ReLU is faster to train.
                nn.LeakyReLU(settings.slope, inplace=True) if settings.slope else nn.ReLU(inplace=True),
            ]
        return nn.Sequential(*layers, nn.Dropout(settings.dropout))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Give the logit of each pixel."""
        height, width = images.shape[-2:]
        stride, patch = self.architecture.stride, self.architecture.patch
        features = _stacked(functional.pad(images, (0, -width % stride, 0, -height % stride)), patch)
        skips = []
        for level, encoder in enumerate(self.encoders):
            if level:
                skips.append(features)
                features = functional.max_pool2d(features, 2)
            features = encoder(features)
        for enlarger, decoder in zip(self.enlargers, self.decoders, strict=True):
            skip, features = skips.pop(), enlarger(features)
            features = decoder(features.add_(skip) if self.architecture.lean else torch.cat([skip, features], dim=1))
        return _unstacked(self.head(features), patch)[..., :height, :width]

    def folded(self) -> "UNet":
        """Give a copy for inference only, with each batch normalisation folded into the convolution before it."""
        network = copy.deepcopy(self).eval().requires_grad_(False)
        for block in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
            for index, (convolution, norm) in enumerate(pairwise(list(block))):
                if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    block[index], block[index + 1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
        return network


def _stacked(images: torch.Tensor, patch: int) -> torch.Tensor:
    """As pixel_unshuffle, but in the convolutions' memory order, in a third of the time."""
    squares = images.unflatten(3, (-1, patch)).unflatten(2, (-1, patch))
    return torch.cat([row for plane in squares.unbind(1) for row in plane.unbind(2)], dim=3).permute(0, 3, 1, 2)


def _unstacked(features: torch.Tensor, patch: int) -> torch.Tensor:
    """The inverse of `_stacked`, for one plane."""
    squares = features.permute(0, 2, 3, 1).unflatten(3, (patch, patch))
    return squares.transpose(2, 3).flatten(3).flatten(1, 2)[:, None]
