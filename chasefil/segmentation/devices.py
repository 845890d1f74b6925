"""Choosing where the network runs, and in which precision."""

from functools import cache

import torch
from llvmlite import binding

from chasefil.exceptions import InputError

__all__ = ["choose_device", "has_bfloat16"]


def choose_device(name: str | None) -> torch.device:
    """Give the device called ``"cpu"``, ``"cuda"`` or ``"cuda:N"``; for None, CUDA where it is present."""
    gpus = torch.cuda.device_count()
    present = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if name is None:
        return torch.device("cuda" if gpus else "cpu")
    if name not in present:
        raise InputError(f"device {name!r} is not available; torch {torch.__version__} finds {', '.join(present)}")
    return torch.device(name)


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Tell whether the hardware computes in bfloat16 itself. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # The older releases of torch that we support have no public query of the processor; numba's compiler has.
    return bool(binding.get_host_cpu_features().get("avx512bf16"))
