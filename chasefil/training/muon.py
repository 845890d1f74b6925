"""The Muon optimiser (Jordan et al. 2024), for convolutions. That of torch takes only matrices."""

import math
from collections.abc import Iterable

import torch

from chasefil.segmentation.devices import has_bfloat16

__all__ = ["Muon"]

_MOMENTUM = 0.92
#: Coefficients of x, x³ and x⁵. In turn, they take every singular value over 0.01 to within 15 % of 1.
_NEWTON_SCHULZ = (
    (4.0848, -6.8946, 2.9270),
    (3.9505, -6.3029, 2.6377),
    (3.7418, -5.5913, 2.3037),
    (2.8769, -3.1427, 1.2046),
)
# The rms of AdamW's steps, over the learning rate. With it one rate suits both optimisers (Liu et al. 2025).
_ADAM_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """Steps equally far in every direction of a layer's gradient, so that rare features are learnt early."""

    def __init__(self, kernels: Iterable[torch.Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move every kernel once."""
        (group,) = self.param_groups
        precision = torch.bfloat16 if has_bfloat16(group["params"][0].device) else torch.float32
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            # The channels come last in memory, so in this order nothing is copied.
            ahead = kernel.grad.lerp(momentum, _MOMENTUM).permute(0, 2, 3, 1)
            direction = _orthogonalized(ahead.flatten(1).to(precision))
            length = group["lr"] * _ADAM_RMS * math.sqrt(max(direction.shape))
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(direction.view(ahead.shape).permute(0, 3, 1, 2), alpha=length)


def _orthogonalized(matrix: torch.Tensor) -> torch.Tensor:
    matrix = matrix / (matrix.norm() + 1e-12)
    for linear, cubic, quintic in _NEWTON_SCHULZ:
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
