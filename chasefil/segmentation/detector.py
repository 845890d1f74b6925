"""Finding filament pixels in one image with a trained network."""

import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from chasefil._util.files import PathLike
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.segmentation.devices import choose_device, has_bfloat16
from chasefil.segmentation.views import View
from chasefil.segmentation.weights import Weights
from chasefil.segmentation.weights_files import digest_of, weights_file

__all__ = ["Detection", "Detector"]


#: The network has threads of its own, and its activations are the peak of a frame's memory.
_ONE_AT_A_TIME = threading.Lock()


class Detection(NamedTuple):
    """Arrays on an image's grid: True on filaments, and each pixel's probability of being one."""

    mask: np.ndarray
    probability: np.ndarray


class Detector:
    """Marks the filament pixels of H-alpha images of any size and plate scale.

    Parameters
    ----------
    weights
        A file written by `~chasefil.train`. None takes the shipped weights.
    device
        ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. None takes CUDA where it is present.

    Attributes
    ----------
    hash : str
        The SHA-256 of the weights file, in hexadecimal.
    """

    def __init__(self, weights: PathLike | None = None, device: str | None = None) -> None:
        self.path = weights_file(weights)
        self.device = choose_device(device)
        self.hash = digest_of(self.path)
        self._weights = _ready_weights(self.path, self.hash, self.device)

    def __repr__(self) -> str:
        return f"<Detector {self.path.name} ({self.hash[:12]}) on {self.device}>"

    @property
    def precision(self) -> str:
        """The arithmetic that the network runs in, which changes about 1 % of a mask."""
        return str(self._weights.network.head.weight.dtype).removeprefix("torch.")

    def look(self, flat: FlatImage) -> tuple[View, np.ndarray]:
        """Give the view of an image with usable pixels, and the probability of filament on the view's grid."""
        view, network = View.of(flat, self._weights.view), self._weights.network
        with _ONE_AT_A_TIME, torch.inference_mode():
            logits = network(torch.from_numpy(view.planes)[None].to(network.head.weight))
            return view, logits[0, 0].float().sigmoid_().cpu().numpy()

    def detect(self, flat: FlatImage) -> Detection:
        """Find the filament pixels, none of which are where the image is not usable."""
        if not flat.usable.any():
            return Detection(flat.usable.copy(), flat.usable.astype(np.float32))
        view, working = self.look(flat)
        # Deciding on the network's own grid makes the rule mean the same at every plate scale.
        decided = self._weights.decision.apply(working, view.scale)
        mask, probability = flat.usable.copy(), flat.usable.astype(np.float32)
        mask[view.window] &= view.to_window(decided.astype(np.float32)) > 0.5
        probability[view.window] *= view.to_window(working).clip(0, 1)
        return Detection(mask, probability)

    def mask(self, flat: FlatImage) -> np.ndarray:
        """Give the mask of `detect`."""
        return self.detect(flat).mask


@lru_cache(maxsize=4)
def _ready_weights(path: Path, _hash: str, device: torch.device) -> Weights:
    """Load a network in its fastest form. The hash keys the cache, so a rewritten file is read again."""
    weights = Weights.load(path)
    precision = torch.bfloat16 if has_bfloat16(device) else torch.float32
    network = weights.network.folded().to(device, precision, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return replace(weights, network=network)
