"""The weights file: a network with all that is needed to apply it, as safetensors."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import safetensors
import safetensors.torch
import torch

from chasefil._util.files import PathLike, whole_file
from chasefil.exceptions import ReadError
from chasefil.segmentation.decision import Decision
from chasefil.segmentation.unet import Architecture, UNet
from chasefil.segmentation.views import CHANNELS

__all__ = ["Weights", "read_tensors", "write_tensors"]

FORMAT_VERSION = 2


def write_tensors(path: PathLike, kind: str, tensors: dict[str, torch.Tensor], settings: dict[str, Any]) -> None:
    """Write named tensors, with settings as JSON under a key that says what kind of file this is."""
    metadata = {f"chasefil {kind}": json.dumps({"format": FORMAT_VERSION, **settings})}
    packed = safetensors.torch.save({name: tensor.contiguous() for name, tensor in tensors.items()}, metadata)
    with whole_file(path) as partial:
        partial.write_bytes(packed)


def read_tensors(path: PathLike, kind: str) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """Read what `write_tensors` wrote."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            stored = (file.metadata() or {}).get(f"chasefil {kind}")
            if stored is None:
                raise ValueError("another program wrote it")
            settings = json.loads(stored)
            if settings["format"] not in range(1, FORMAT_VERSION + 1):
                raise ValueError(f"its format is {settings['format']}, and this version reads up to {FORMAT_VERSION}")
            return {name: file.get_tensor(name).clone() for name in file.keys()}, settings  # noqa: SIM118
    except (OSError, safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise ReadError(f"{path}: cannot be read as a chasefil {kind} file: {error}") from error


@dataclass(frozen=True)
class Weights:
    """A network, the kind of `~chasefil.segmentation.views.View` it was trained on, and its decision rule."""

    network: UNet
    view: str
    decision: Decision

    def save(self, path: PathLike) -> None:
        """Write a file that `load` and the detector read."""
        settings = {"network": asdict(self.network.architecture), "view": self.view, "decision": asdict(self.decision)}
        write_tensors(path, "weights", self.network.state_dict(), settings)

    @classmethod
    def load(cls, path: PathLike) -> "Weights":
        """Read a weights file onto the CPU, or raise a `~chasefil.ReadError` that says why it cannot be used."""
        tensors, settings = read_tensors(path, "weights")
        try:
            sizes = {"lean": False} | settings["network"]  # format 1 has no lean networks, and does not say so
            architecture = Architecture(**sizes | {"widths": tuple(sizes["widths"])})
            decision, view = Decision(**settings["decision"]), settings["view"]
            if CHANNELS[view] != architecture.channels:
                raise ValueError(f"a {view} view has not {architecture.channels} planes")
            # The meta device allocates nothing, so settings that claim a vast network cost no memory.
            with torch.device("meta"):
                network = UNet(architecture)
        except (ValueError, KeyError, TypeError, RuntimeError) as error:
            raise ReadError(f"{path}: its stored settings are damaged: {error}".splitlines()[0]) from error
        if _layout(tensors) != _layout(network.state_dict()):
            raise ReadError(f"{path}: its tensors do not fit the network that its settings describe")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ReadError(f"{path}: some of its weights are not finite")
        network.load_state_dict(tensors, assign=True)
        return cls(network, view, decision)


def _layout(tensors: dict[str, torch.Tensor]) -> dict[str, tuple[torch.Size, torch.dtype]]:
    return {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}
