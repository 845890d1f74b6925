"""A finished run, read back from its folder."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from astropy.table import QTable

from chasefil._util.files import PathLike
from chasefil.cloud.fit import CloudFit
from chasefil.exceptions import InputError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.results.frame_file import FrameFile
from chasefil.results.tables import read_table
from chasefil.tracking.frames import Frame, Links, Sighting
from chasefil.tracking.tracks import Tracks


class Run:
    """The results in a folder that `chasefil.run` wrote. Opening it needs no input file, and runs no code from it.

    Frames are numbered from 0 in order of time, as in the tables' ``frame`` column.

    Parameters
    ----------
    folder
        The run's folder.
    """

    def __init__(self, folder: PathLike, *, failures: Sequence[str] = ()) -> None:
        self.folder = Path(folder)
        #: A row for each input.
        self.frames: QTable = read_table(self.folder / "frames.ecsv")
        #: One line for each input that failed in the call that returned this object.
        self.failures: list[str] = list(failures)

    def __repr__(self) -> str:
        statuses = list(self.frames["status"])
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        return f"<Run in {self.folder}: {counts or 'empty'}>"

    def __len__(self) -> int:
        return int((self.frames["frame"] >= 0).sum())

    @cached_property
    def catalog(self) -> QTable:
        """A row for each filament in each frame."""
        return read_table(self.folder / "catalog.ecsv")

    @cached_property
    def events(self) -> QTable:
        """A row for each event."""
        return read_table(self.folder / "events.ecsv")

    @cached_property
    def links(self) -> QTable:
        """A row for each edge of the lineage graph."""
        return read_table(self.folder / "links.ecsv")

    def file(self, frame: int) -> FrameFile:
        """One frame's FITS file, for reading a single image from it."""
        if not 0 <= frame < len(self):
            raise InputError(f"there is no frame {frame}: the run has {len(self)}, counted from 0")
        return FrameFile(self.folder / "frames" / Path(f"{self.frames['stem'][frame]}.fits").name)

    def filaments(self, frame: int) -> FilamentCatalog:
        """One frame's catalogue. Its ``image`` is a small 8-bit copy of the input, for pictures only."""
        return self.file(frame).catalog()

    def cloud(self, frame: int) -> CloudFit | None:
        """One frame's cloud fit, without the spectra; None for a frame that was a single image."""
        return self.file(frame).cloud()

    def __iter__(self) -> Iterator[FilamentCatalog]:
        return map(self.filaments, range(len(self)))

    @cached_property
    def tracks(self) -> Tracks:
        """The tracks, with the identities, links and events that were stored."""
        frames = [Frame.of(number, self.file(number).catalog(preview=False)) for number in range(len(self))]
        frames = [frame.turned(float(self.frames["turn"][frame.number].value)) for frame in frames]
        rows = zip(*(self.catalog[name].tolist() for name in ("frame", "label", "track")), strict=True)
        identities = {Sighting(frame, label): track for frame, label, track in rows if track}
        ends = zip(
            *(self.links[name].tolist() for name in ("earlier_frame", "earlier_label", "frame", "label")), strict=True
        )
        edges = [(Sighting(*edge[:2]), Sighting(*edge[2:])) for edge in ends]
        return Tracks(frames, Links(identities, edges), self.frames.meta["settings"]["tracker"], self.events)
