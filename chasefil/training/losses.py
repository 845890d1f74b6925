"""What training minimises. Each loss takes logits and labels between 0 and 1, of one shape."""

import torch
from torch.nn import functional

__all__ = ["LOSSES", "dice_loss", "focal_loss"]

# About the pixels of a small filament. With fewer, one speck in an empty sample would cost as much as a whole miss.
_SLACK = 300


def focal_loss(logits: torch.Tensor, labels: torch.Tensor, gamma: float = 2.0, weight: float = 4.0) -> torch.Tensor:
    """Give the mean focal loss (Lin et al. 2017), with filament pixels counted ``weight`` times."""
    probability = logits.sigmoid()
    missed = weight * labels * (1 - probability) ** gamma * functional.logsigmoid(logits)
    invented = (1 - labels) * probability**gamma * functional.logsigmoid(-logits)
    return -(missed + invented).mean()


def dice_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Give the cross-entropy plus one minus the soft Dice overlap (Milletari et al. 2016), as means over the samples.

    Each sample has an overlap of its own, so that a large filament in the batch does not hide the small ones.
    """
    probability, image = logits.sigmoid(), (-2, -1)
    overlap = (2 * (probability * labels).sum(image) + _SLACK) / ((probability + labels).sum(image) + _SLACK)
    return 2 * functional.binary_cross_entropy_with_logits(logits, labels) + 1 - overlap.mean()


LOSSES = {"dice": dice_loss, "focal": focal_loss}
