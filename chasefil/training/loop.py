"""The optimisation loop, on arrays alone."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch.optim.swa_utils import get_ema_multi_avg_fn
from tqdm.auto import tqdm

from chasefil.segmentation.devices import has_bfloat16
from chasefil.segmentation.recipes import Recipe
from chasefil.segmentation.unet import UNet
from chasefil.training.augmentation import Batches
from chasefil.training.example import Example
from chasefil.training.losses import LOSSES
from chasefil.training.muon import Muon

__all__ = ["Checkpoint", "Loop"]

CHECKPOINTS = 20
"""How many times a training run pauses to be validated and saved."""


class Checkpoint(NamedTuple):
    """A point on the learning curves. The validation figures are means over images, and NaN without any."""

    step: int
    training_loss: float
    validation_loss: float
    validation_iou: float


class Loop:
    """Trains a network in place.

    Attributes
    ----------
    step : int
        The number of steps taken.
    average : UNet
        The network to use: a running mean of the recent weights, or the latest ones if the recipe is not averaged.
    """

    def __init__(self, network: UNet, recipe: Recipe, device: torch.device, seed: int) -> None:
        self._recipe, self._device, self._seed = recipe, device, seed
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        kernels = [part for part in network.parameters() if recipe.muon and part.shape[2:] == (3, 3)]
        others = [part for part in network.parameters() if not any(part is kernel for kernel in kernels)]
        self._optimizers: dict[str, torch.optim.Optimizer] = {
            "adamw": torch.optim.AdamW(others, recipe.learning_rate, weight_decay=recipe.weight_decay)
        }
        if kernels:
            self._optimizers["muon"] = Muon(kernels, recipe.learning_rate, recipe.weight_decay)
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self._averaged = _floats(self.average), _floats(network)
        self.step = 0

    def run(self, training: Sequence[Example], validation: Sequence[Example], progress: bool) -> Iterator[Checkpoint]:
        """Take the recipe's remaining steps, pausing at each checkpoint."""
        recipe = self._recipe
        batches = Batches(training, recipe.augmentation, recipe.batch, self._device, self._seed)
        interval = math.ceil(recipe.steps / CHECKPOINTS)
        with tqdm(desc="Training", total=recipe.steps, initial=self.step, unit="step", disable=not progress) as bar:
            while self.step < recipe.steps:
                losses = []
                for _ in range(min(interval, recipe.steps - self.step)):
                    losses.append(self._take_step(*batches[self.step]))
                    bar.update()
                checkpoint = Checkpoint(self.step, torch.stack(losses).mean().item(), *self._validate(validation))
                bar.set_postfix(loss=checkpoint.training_loss)
                yield checkpoint

    def _logits(self, network: UNet, planes: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=has_bfloat16(self._device)):
            return network(planes).float()

    def _take_step(self, planes: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        recipe = self._recipe
        self.step += 1
        # After a warm-up the rate stays high, and averaging does the settling (Izmailov et al. 2018). A falling
        # rate lets the network memorise the quirks of the labels.
        warmth = min(self.step / (0.03 * recipe.steps), 1) if recipe.averaged else 1
        loss = LOSSES[recipe.loss](self._logits(self._network, planes), labels)
        self._network.zero_grad()
        loss.backward()
        for optimizer in self._optimizers.values():
            optimizer.param_groups[0]["lr"] = recipe.learning_rate * warmth
            optimizer.step()
        # The mean reaches back over about the last fifth of the steps so far.
        share = min(5 / self.step, 1) if recipe.averaged else 1
        get_ema_multi_avg_fn(1 - share)(*self._averaged, None)
        return loss.detach()

    def _validate(self, examples: Sequence[Example]) -> tuple[float, float]:
        figures = torch.zeros(2, device=self._device)
        for example in examples:
            planes, label = (torch.tensor(array).to(self._device) for array in (example.planes, example.label > 0.5))
            logits = self._logits(self.average, planes[None].float())[0, 0]
            figures[0] += LOSSES[self._recipe.loss](logits, label.float())
            figures[1] += ((logits > 0) & label).sum() / ((logits > 0) | label).sum().clamp(min=1)
        loss, iou = (figures / len(examples)).tolist()
        return loss, iou

    def state(self) -> dict[str, torch.Tensor]:
        """Give all that `restore` needs, as named tensors."""
        parts = {"network": self._network.state_dict(), "average": self.average.state_dict()}
        for kind, optimizer in self._optimizers.items():
            parts |= {f"{kind} {index}": named for index, named in optimizer.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
        return tensors | {"loop/step": torch.tensor(self.step)}

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        """Return to the moment at which `state` was called."""
        parts: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in state.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = tensor
        self.step = int(parts.pop("loop")["step"])
        self._network.load_state_dict(parts.pop("network"))
        self.average.load_state_dict(parts.pop("average"))
        for kind, optimizer in self._optimizers.items():
            moments = {int(part.split()[1]): named for part, named in parts.items() if part.startswith(kind)}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})


def _floats(network: UNet) -> list[torch.Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
