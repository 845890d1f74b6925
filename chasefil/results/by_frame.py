"""Walking through a run one frame at a time, so that memory holds one frame whatever the run's length."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chasefil.results.frame_file import FrameFile
from chasefil.results.run import Run


class StoredFrame(NamedTuple):
    """A frame's number and file, whether it is free of suspicion, and the track of each label (0 is none)."""

    number: int
    file: FrameFile
    sound: bool
    tracks: dict[int, int]


def stored_frames(run: Run) -> Iterator[StoredFrame]:
    """Each frame in order of time. Unlike `Run.tracks`, this opens none of them."""
    labels, tracks = np.asarray(run.catalog["label"]), np.asarray(run.catalog["track"])
    starts = np.searchsorted(run.catalog["frame"], np.arange(len(run) + 1))
    for number in range(len(run)):
        rows = slice(starts[number], starts[number + 1])
        names = dict(zip(labels[rows].tolist(), tracks[rows].tolist(), strict=True))
        yield StoredFrame(number, run.file(number), run.frames["status"][number] == "ok", names)
