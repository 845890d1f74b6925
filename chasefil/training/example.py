"""A labelled image as the training loop takes it."""

from typing import NamedTuple

import numpy as np

__all__ = ["Example"]


class Example(NamedTuple):
    """A labelled image on the network's working grid, in half precision so that long series fit in memory."""

    planes: np.ndarray
    """The network's input, shaped (channels, y, x)."""
    label: np.ndarray
    """From 0 to 1 on filaments, shaped (y, x)."""
    share: float = 1.0
    """How often samples are cut from it, relative to the others."""
