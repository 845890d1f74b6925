"""What training minimises. Each loss takes logits and labels between 0 and 1, of one shape."""

import torch
from torch.nn import functional

__all__ = ["LOSSES", "dice_loss", "focal_loss"]


def focal_loss(logits: torch.Tensor, labels: torch.Tensor, gamma: float = 2.0, weight: float = 4.0) -> torch.Tensor:
    """Give the mean focal loss (Lin et al. 2017), with filament pixels counted ``weight`` times."""
    probability = logits.sigmoid()
    missed = weight * labels * (1 - probability) ** gamma * functional.logsigmoid(logits)
    invented = (1 - labels) * probability**gamma * functional.logsigmoid(-logits)
    return -(missed + invented).mean()


def dice_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Give the mean cross-entropy plus one minus the soft Dice overlap of the whole batch (Milletari et al. 2016)."""
    probability = logits.sigmoid()
    overlap = (2 * (probability * labels).sum() + 1) / (probability.sum() + labels.sum() + 1)
    return functional.binary_cross_entropy_with_logits(logits, labels) + 1 - overlap


LOSSES = {"dice": dice_loss, "focal": focal_loss}
