"""A Run or a Tracks as exports read it: one frame at a time, so that memory holds one whatever their number."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from astropy.table import QTable

from chasefil.exceptions import InputError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.results.frame_file import FrameFile
from chasefil.results.frame_writing import summary_of
from chasefil.results.run import Run
from chasefil.results.tables import FRAME_COLUMNS, LINK_COLUMNS, UNMEASURED, catalog_columns, table_of
from chasefil.tracking.frames import Frame
from chasefil.tracking.tracks import Tracks


class StoredFrame(NamedTuple):
    """A frame's number, whether it is free of suspicion, the track of each label (0 is none), and its filaments."""

    number: int
    valid: bool
    orientation: str
    tracks: dict[int, int]
    catalog: Callable[..., FilamentCatalog]
    file: FrameFile | None


@dataclass(frozen=True)
class Results:
    """The four tables, and what they were made from."""

    frames: QTable
    catalog: QTable
    events: QTable
    links: QTable
    source: Run | Tracks

    @classmethod
    def of(cls, source: Run | Tracks) -> "Results":
        """Tracks are numbered in order of time, as a run's frames are, and named by their times."""
        if isinstance(source, Run):
            return cls(source.frames, source.catalog, source.events, source.links, source)
        if not isinstance(source, Tracks):
            raise InputError(f"expected a Run or a Tracks, but got a {type(source).__name__}")
        numbers = {frame.number: number for number, frame in enumerate(source.frames)}
        frames, catalog = [], []
        for number, (frame, rows) in enumerate(zip(source.frames, source.rows(), strict=True)):
            name = f"{number:05d}_{frame.viewpoint.time.strftime('%Y%m%dT%H%M%S')}"
            shared = {"frame": number, "file": name, "orientation": source.orientation_of(frame)}
            own = {"stem": name, "turn": frame.turn, "mirrored": frame.orientation.mirror, "sky": "not searched"}
            frames.append(UNMEASURED | summary_of(_catalog_of(frame, preview=False)) | own | shared)
            catalog += [row | shared for row in rows]
        links = [
            dict(
                zip(
                    LINK_COLUMNS,
                    (numbers[later.frame], later.label, kind, numbers[earlier.frame], earlier.label),
                    strict=True,
                )
            )
            for earlier, later, kind in source.edges
        ]
        table = partial(table_of, settings={"weights_sha256": "not recorded", "tracker": source.method})
        columns = catalog_columns(any("velocity" in row for row in catalog))
        return cls(
            table(frames, FRAME_COLUMNS), table(catalog, columns), source.events, table(links, LINK_COLUMNS), source
        )

    def by_frame(self) -> Iterator[StoredFrame]:
        """Each frame in order of time. None is opened until its ``catalog`` is called."""
        source, count = self.source, int((self.frames["frame"] >= 0).sum())
        labels, tracks = np.asarray(self.catalog["label"]), np.asarray(self.catalog["track"])
        starts = np.searchsorted(self.catalog["frame"], np.arange(count + 1))
        for number in range(count):
            rows, valid = slice(starts[number], starts[number + 1]), self.frames["status"][number] == "ok"
            names = dict(zip(labels[rows].tolist(), tracks[rows].tolist(), strict=True))
            if isinstance(source, Run):
                file = source.file(number)
                yield StoredFrame(number, valid, source.orientation_source(number), names, file.catalog, file)
            else:
                frame = source.frames[number]
                yield StoredFrame(number, valid, source.orientation_of(frame), names, partial(_catalog_of, frame), None)


def _catalog_of(frame: Frame, *, preview: bool = True) -> FilamentCatalog:
    """Tracks keep no image, so the record of its darkness stands in for one."""
    image = None
    if preview:
        grid = frame.disk.binned(frame.darkness.factor) if frame.darkness else frame.disk
        shade = 200 - 20.0 * (frame.darkness.levels if frame.darkness else 0)
        image = grid.to_map((np.clip(shade, 40, None) * (grid.mu() > 0)).astype("u1"))
    return FilamentCatalog(frame.filaments, frame.disk, image, ("judged to be spoiled",) * frame.suspect)
