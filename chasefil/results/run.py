"""A finished run, read back from its folder."""

import json
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from astropy.table import QTable

from chasefil._util.columns import html_of, make_table
from chasefil._util.files import PathLike
from chasefil.cloud.fit import CloudFit
from chasefil.exceptions import InputError, ReadError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.geometry.orientation import Orientation
from chasefil.readers.checks import decoding, reading
from chasefil.results.frame_file import FrameFile
from chasefil.results.methods import methods_of
from chasefil.results.provenance import check_format
from chasefil.results.tables import MANIFEST, parse_table, prominence_columns
from chasefil.tracking.columns import orientation_source
from chasefil.tracking.frames import Frame, Sighting
from chasefil.tracking.tracks import Tracks

_MEND = "running chasefil into the folder again mends it"


class News(NamedTuple):
    """What one call of `chasefil.run` has to tell."""

    #: The events that it added or confirmed.
    events: QTable
    #: A line for each input that failed, and for each frame that it measured and found suspect.
    failures: list[str]
    suspects: list[str]
    #: The whole folder's numbers of frames, filaments, tracks and events.
    totals: tuple[int, ...]


class _StoredFrames(Sequence[Frame]):
    """A run's frames, each read when it is first asked for."""

    def __init__(self, run: "Run") -> None:
        self._numbers, self._read = range(len(run)), cache(run._frame)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        numbers = self._numbers[index]
        return self._read(numbers) if isinstance(numbers, int) else tuple(map(self._read, numbers))


class Run:
    """The results in a folder that `chasefil.run` wrote. Opening it needs no input file, and runs no code from it.

    Frames are numbered from 0 in order of time, as in the tables' ``frame`` column. A Run shows the folder as it was
    when it was opened, even if later frames are added meanwhile.

    Parameters
    ----------
    folder : path-like
        The run's folder.
    news : optional
        What `chasefil.run` has to tell of the call that made this object.

    Raises
    ------
    chasefil.ReadError
        If the tables or a frame have been cut or edited, or do not belong together.
    """

    def __init__(self, folder: PathLike, news: News | None = None) -> None:
        self.folder, self.news = Path(folder), news
        #: One line for each input that failed in the call that returned this object.
        self.failures: list[str] = news.failures if news else []
        #: The rows of `events` that that call added or confirmed; None for a folder that was only opened.
        self.new_events: QTable | None = news.events if news else None
        self._manifest: dict[str, list[int]] = {}
        if (self.folder / MANIFEST).exists():
            with decoding(self.folder / MANIFEST):
                manifest = json.loads((self.folder / MANIFEST).read_bytes())
                check_format(manifest["format_version"])
                self._manifest = manifest["files"]
        for name, (size, _) in self._manifest.items():
            with reading(self.folder / name):
                if (self.folder / name).stat().st_size != size:
                    raise InputError(f"it has been cut or edited, or is being written; {_MEND}")
        # A later run rewrites the ends of these, but only adds to the others.
        self._contents = {
            name: self._read(name) for name in ("frames.ecsv", "events.ecsv", *self._manifest.keys() & {"tracks.ecsv"})
        }
        if not self._manifest and self.frames.meta["format_version"] > 1:
            raise ReadError(f"{self.folder / MANIFEST} is missing; {_MEND}")

    def _read(self, name: str) -> bytes:
        size, crc = self._manifest.get(name, (-1, None))
        with reading(self.folder / name), (self.folder / name).open("rb") as file:
            content = file.read(size)
            if crc not in (None, zlib.crc32(content)):
                raise InputError(
                    f"it has been edited, or has changed since it was opened; open it again, or else {_MEND}"
                )
        return content

    def _table(self, name: str) -> QTable:
        return parse_table(self.folder / name, self._contents.get(name) or self._read(name))

    def __repr__(self) -> str:
        statuses = list(self.frames["status"])
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        return f"<Run in {self.folder}: {counts or 'empty'}>"

    def _repr_html_(self) -> str:
        return html_of(self, self.frames["time", "file", "status", "filaments"])

    def methods(self) -> str:
        """A paragraph on how these results were made, to adapt for a paper.

        Returns
        -------
        str
        """
        return methods_of(self.frames, "velocity" in self.catalog.colnames)

    def __len__(self) -> int:
        return int((self.frames["frame"] >= 0).sum())

    @cached_property
    def frames(self) -> QTable:
        """A row for each frame, and then one for each input that gave none."""
        table = self._table("frames.ecsv")
        numbers = table["frame"][table["frame"] >= 0].tolist()
        if numbers != list(range(len(numbers))):
            raise ReadError(f"{self.folder / 'frames.ecsv'}: a row has been taken out; restore the file")
        return table

    @cached_property
    def catalog(self) -> QTable:
        """A row for each filament in each frame."""
        table = self._table("catalog.ecsv")
        if len(table) != self.frames["filaments"].sum():
            raise ReadError(
                f"{self.folder / 'catalog.ecsv'}: its rows are not those that frames.ecsv counts; restore it"
            )
        return table

    @cached_property
    def events(self) -> QTable:
        """A row for each event."""
        return self._table("events.ecsv")

    @cached_property
    def links(self) -> QTable:
        """A row for each edge of the lineage graph."""
        return self._table("links.ecsv")

    @cached_property
    def summary(self) -> QTable:
        """A row for each track, as from `Tracks.summary`."""
        return self._table("tracks.ecsv") if "tracks.ecsv" in self._manifest else self.tracks.summary()

    @cached_property
    def prominences(self) -> QTable:
        """A row for each prominence in each frame. The ``sky`` column of `frames` says where none could be seen."""
        has_table = "prominences.ecsv" in self._manifest
        return self._table("prominences.ecsv") if has_table else make_table([], prominence_columns(False))

    def file(self, frame: int) -> FrameFile:
        """One frame's FITS file, for reading a single image from it.

        :meta private:
        """
        if not 0 <= frame < len(self):
            raise InputError(f"there is no frame {frame}: the run has {len(self)}, counted from 0")
        checksum = int(self.frames["checksum"][frame]) if self._manifest else None
        return FrameFile.named(self.folder, self.frames["stem"][frame], checksum)

    def orientation(self, frame: int) -> Orientation:
        """The correction that tracking found to a frame's north. Format 1 records it, but has not applied it.

        :meta private:
        """
        return Orientation(
            float(self.frames["turn"][frame].value), bool(self._manifest and self.frames["mirrored"][frame])
        )

    def orientation_source(self, frame: int) -> str:
        """A frame's entry in the ``orientation`` column, which format 1 lacks.

        Parameters
        ----------
        frame : int
            The frame's number, from 0.

        Returns
        -------
        str
        """
        row = self.frames[frame]
        return str(row["orientation"]) if self._manifest else orientation_source(row["north"], Orientation(), False)

    def filaments(self, frame: int) -> FilamentCatalog:
        """One frame's catalogue. Its ``image`` is a small 8-bit copy of the input, for pictures only.

        Parameters
        ----------
        frame : int
            The frame's number, from 0.

        Returns
        -------
        FilamentCatalog
        """
        return self.file(frame).catalog()

    def cloud(self, frame: int) -> CloudFit | None:
        """One frame's cloud fit, without the spectra; None for a frame that was a single image.

        Parameters
        ----------
        frame : int
            The frame's number, from 0.

        Returns
        -------
        CloudFit or None
        """
        return self.file(frame).cloud()

    def __iter__(self) -> Iterator[FilamentCatalog]:
        return map(self.filaments, range(len(self)))

    def _frame(self, number: int) -> Frame:
        applied = self.orientation(number) if self._manifest else Orientation()
        return Frame.of(number, self.file(number).catalog(preview=False), applied).oriented(self.orientation(number))

    @cached_property
    def tracks(self) -> Tracks:
        """The tracks, with the identities, links and events that were stored."""
        rows = zip(*(self.catalog[name].tolist() for name in ("frame", "label", "track")), strict=True)
        identities = {Sighting(frame, label): track for frame, label, track in rows if track}
        links = zip(
            *(self.links[name].tolist() for name in ("earlier_frame", "earlier_label", "frame", "label", "link")),
            strict=True,
        )
        edges = [(Sighting(*link[:2]), Sighting(*link[2:4]), link[4]) for link in links]
        sources = {number: self.orientation_source(number) for number in range(len(self))}
        valid, method = self.frames["frame"][self.frames["status"] == "ok"], self.frames.meta["settings"]["tracker"]
        return Tracks(_StoredFrames(self), valid.tolist(), identities, edges, self.events, sources, method)
