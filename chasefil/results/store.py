"""A results folder's own record of its frames, from which its tables are written."""

import json
import os
import sqlite3
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from chasefil.exceptions import ChasefilError, ChasefilWarning, ReadError
from chasefil.geometry.orientation import Orientation
from chasefil.readers.checks import reading
from chasefil.results.frame_file import FrameFile
from chasefil.results.frame_writing import checksum_of
from chasefil.results.provenance import FORMAT_VERSION, check_format, printable
from chasefil.results.tables import LINK_COLUMNS, UNMEASURED, FrameRows, Row
from chasefil.results.tails import crc_of
from chasefil.tracking.columns import orientation_source
from chasefil.tracking.frames import Frame
from chasefil.tracking.ledger import Ledger

LEDGER = "ledger.sqlite"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, stem TEXT UNIQUE, observation TEXT, has_cloud INTEGER, filaments INTEGER,
    size INTEGER, modified INTEGER, crc INTEGER, turn REAL, mirror INTEGER);
CREATE INDEX IF NOT EXISTS files_by_observation ON files (observation);
CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, record TEXT, filaments TEXT);
CREATE TABLE IF NOT EXISTS inputs (
    place TEXT, content TEXT, modified INTEGER, frame INTEGER, PRIMARY KEY (place, frame));
CREATE INDEX IF NOT EXISTS inputs_by_content ON inputs (content);
CREATE TABLE IF NOT EXISTS misses (name TEXT PRIMARY KEY, status TEXT, reason TEXT)
"""


class Miss(NamedTuple):
    """An input that gave no frame: ``failed`` or ``skipped``, and why."""

    status: str
    reason: str


@contextmanager
def opened(folder: Path) -> Iterator["Store"]:
    """A folder's store. What has not been committed at the end is undone."""
    path = folder / LEDGER
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            with reading(path):
                check_format(version or FORMAT_VERSION)  # a new database has 0
            database.execute("BEGIN")
            if not version:
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield Store(folder, Ledger(database))
    except sqlite3.OperationalError as error:
        raise ChasefilError(f"{path}: {error}; the results are as they were") from error
    except sqlite3.DatabaseError as error:
        raise ReadError(f"{path}: the file is damaged ({error}); delete it, and the next run makes it anew") from error


class Store:
    """The ledger, with each frame's measurements and the inputs that it has been known under."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger, self.database = folder, ledger, ledger.database
        for statement in _SCHEMA.split(";"):
            self.database.execute(statement)
        #: The frames whose files are missing or cannot be read, as `changed_files` has found them.
        self.damaged: set[int] = set()

    def commit(self) -> None:
        """Make all changes so far last."""
        self.database.execute("COMMIT")
        self.database.execute("BEGIN")

    @property
    def settings(self) -> dict[str, Any]:
        """Those that hold for the whole folder; empty for a new one."""
        return dict(json.loads(self.ledger.state("settings") or "{}"))

    def file(self, stem: str) -> FrameFile:
        """The file of that name."""
        return FrameFile.named(self.folder, stem)

    def stem(self, frame: int) -> str:
        """The name of a frame's file."""
        return str(self.ledger.value("SELECT stem FROM files WHERE id = ?", frame))

    def frame_named(self, stem: str) -> int | None:
        """The inverse of `stem`."""
        return self.ledger.value("SELECT id FROM files WHERE stem = ?", stem)

    def record(self, frame: int) -> dict[str, Any]:
        """A frame's source, settings and summary."""
        return dict(json.loads(self.ledger.value("SELECT record FROM records WHERE id = ?", frame)))

    @property
    def has_cloud(self) -> bool:
        """Whether any frame is a cube's."""
        return bool(self.ledger.value("SELECT max(has_cloud) FROM files"))

    def frames_of(self, column: str, value: str) -> list[tuple[int, str, int]]:
        """The frame, content and time of change of each input with this ``place`` or ``content``, the latest first."""
        query = f"SELECT frame, content, modified FROM inputs WHERE {column} = ? ORDER BY rowid DESC"
        return self.database.execute(query, (value,)).fetchall()

    def note_input(self, source: dict[str, Any], frame: int) -> None:
        """Remember that an input holds a frame's observation."""
        values = source["place"], source.get("content"), source.get("modified"), frame
        self.database.execute("INSERT OR REPLACE INTO inputs VALUES (?, ?, ?, ?)", values)

    def note_miss(self, name: str, miss: Miss | None) -> None:
        """Record what became of an input that gave no frame, or with None forget it."""
        self.database.execute("DELETE FROM misses WHERE name = ?", (printable(name),))
        if miss is not None:
            self.database.execute(
                "INSERT INTO misses VALUES (?, ?, ?)", (printable(name), miss.status, printable(miss.reason))
            )

    def changed_files(self) -> list[str]:
        """The stems of the files in ``frames/`` that are new or changed. Missing ones are noted as damaged."""
        known = {stem: rest for stem, *rest in self.database.execute("SELECT stem, id, size, modified, crc FROM files")}
        changed = []
        for entry in os.scandir(self.folder / "frames") if (self.folder / "frames").is_dir() else ():
            if entry.name.endswith(".fits"):
                stem, status = entry.name.removesuffix(".fits"), entry.stat()
                frame, size, modified, crc = known.pop(stem, (None,) * 4)
                if (size, modified) == (status.st_size, status.st_mtime_ns):
                    continue
                if size == status.st_size and crc == crc_of(Path(entry)):  # as after copying the folder
                    self.database.execute("UPDATE files SET modified = ? WHERE id = ?", (status.st_mtime_ns, frame))
                else:
                    changed.append(stem)
        self.damaged |= {frame for frame, *_ in known.values()}
        return sorted(changed)

    def take_in(self, stem: str, corrected: Callable[[int, Frame | None], None]) -> None:
        """Enter a file of ``frames/``. ``corrected`` is told of a known frame that has changed, or has gone."""
        known = self.frame_named(stem)
        try:
            record, frame = self.file(stem).for_tracking()
        except ReadError:
            self.damaged |= {known} if known else set()
            return
        twin = self.ledger.value("SELECT id FROM files WHERE observation = ?", record["observation"])
        if known is None and twin is not None:
            self.note_input(record["source"], twin)
            if not self._supersedes(record, twin):
                self.file(stem).path.unlink()
                return
            known, stem = twin, self.file(stem).path.replace(self.file(self.stem(twin)).path).stem
        if known is not None and self.record(known)["frame"]["time"] != record["frame"]["time"]:
            self.drop(known, corrected)
            known = None
        if known is None:
            known = self.ledger.add(frame, record["observation"])
        else:
            corrected(known, frame)
        self.enter(known, stem, record)

    def _supersedes(self, record: dict[str, Any], twin: int) -> bool:
        """The same observation counts again if its own input's header has been mended, but undoes no correction."""
        old = self.record(twin)
        is_corrected = old["settings"].get("mask") or old["settings"]["north"] is not None or old["settings"]["mirror"]
        place, content = (record["source"][key] == old["source"][key] for key in ("place", "content"))
        return not is_corrected and (twin in self.damaged or (place and not content))

    def enter(self, frame: int, stem: str, record: dict[str, Any]) -> None:
        """Keep what a frame's file says."""
        path = self.file(stem).path
        stamp = path.stat().st_size, path.stat().st_mtime_ns, crc_of(path)
        values = (
            frame,
            stem,
            record["observation"],
            record["cloud"] is not None,
            len(record["filaments"]),
            *stamp,
            *record["orientation"],
        )
        self.database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        kept = (
            json.dumps(
                {key: record[key] for key in ("source", "settings", "frame", "sky", "prominences") if key in record}
            ),
            json.dumps(record["filaments"]),
        )
        self.database.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", (frame, *kept))
        self.note_input(record["source"], frame)
        self.damaged.discard(frame)
        self.ledger.touch(frame)

    def drop(self, frame: int, corrected: Callable[[int, Frame | None], None]) -> None:
        """Forget a frame. Its file is the caller's to delete."""
        corrected(frame, None)
        self.damaged.discard(frame)
        for table, column in (("files", "id"), ("records", "id"), ("inputs", "frame")):
            self.database.execute(f"DELETE FROM {table} WHERE {column} = ?", (frame,))

    def turn_files(self, counted: Callable[[list[int]], Iterable[int]]) -> dict[str, Orientation]:
        """Bring frames' files and measurements to the orientations that tracking has found, and give those by time."""
        query = "SELECT id FROM files JOIN frames USING (id) "
        query += "WHERE files.turn != frames.turn OR files.mirror != frames.mirror"
        turned = {}
        for frame in counted([frame for (frame,) in self.database.execute(query)]):
            orientation, stem = self.ledger.orientation(frame), self.stem(frame)
            turned[self.record(frame)["frame"]["time"]] = orientation
            if frame in self.damaged:
                rows = zip(self._filaments(frame), self.ledger.frame(frame).filaments, strict=True)
                text = json.dumps(
                    [
                        row | one.measurements() | {key: row[key] for key in one.known if key in row}
                        for row, one in rows
                    ],
                    default=float,
                )
                self.database.execute("UPDATE records SET filaments = ? WHERE id = ?", (text, frame))
            else:
                self.enter(frame, stem, self.file(stem).reorient(orientation))
        return turned

    def warn_of_damage(self) -> None:
        """Say which frames' files are not to be had."""
        if stems := sorted(map(self.stem, self.damaged)):
            message = (
                f"{len(stems)} file(s) in frames/ are missing or damaged, such as {stems[0]}.fits. Their rows are "
                "kept: run their inputs again to mend them, or take them out with --drop"
            )
            warnings.warn(message, ChasefilWarning, stacklevel=2)

    def suspects(self, stems: Iterable[str]) -> list[str]:
        """A line for each of these frames that is suspect."""
        records = (self.record(frame) for frame in map(self.frame_named, sorted(stems)) if frame is not None)
        return [
            printable(f"{one['source']['file']}: suspect, and kept out of the tracks: {one['frame']['reason']}")
            for one in records
            if one["frame"]["status"] == "suspect"
        ]

    def totals(self) -> tuple[int, ...]:
        """The numbers of frames, filaments, tracks and events."""
        queries = ("count(*) FROM files", "total(filaments) FROM files", "count(*) FROM tracks", "count(*) FROM events")
        return tuple(int(self.ledger.value(f"SELECT {query}")) for query in queries)

    def _filaments(self, frame: int) -> list[Row]:
        return list(json.loads(self.ledger.value("SELECT filaments FROM records WHERE id = ?", frame)))

    @property
    def first_changed(self) -> int:
        """The number of the first frame whose rows are not as they were written."""
        return bisect_left(self.ledger.entries, (self.ledger.rows_changed,))

    def rows(self, number: int) -> FrameRows:
        """Those of the frame at a place in the order of time."""
        ledger = self.ledger
        frame = ledger.entries[number].id
        record, filaments, names, turn = (
            self.record(frame),
            self._filaments(frame),
            ledger.names(frame),
            ledger.orientation(frame),
        )
        shared = {"frame": number, "file": printable(record["source"]["file"])}
        shared["orientation"] = orientation_source(record["frame"]["north"], turn, ledger.is_measured(frame))
        own = {key: printable(value) if isinstance(value, str) else value for key, value in record["frame"].items()}
        own |= {
            "precision": own.get("precision", ""),  # format 1 did not record it
            "stem": self.stem(frame),
            "turn": turn.turn,
            "mirrored": turn.mirror,
            "checksum": checksum_of(filaments),
        }
        own["sky"], prominences = record.get("sky", "not searched"), record.get("prominences", [])
        own["prominences"] = len(prominences) if own["sky"] == "clear" else np.nan
        own["detector"] = "mask" if record["settings"].get("mask") else record["settings"]["weights_sha256"][:12]
        links = [
            dict(zip(LINK_COLUMNS, (number, label, kind, ledger.position(earlier), parent), strict=True))
            for label, kind, earlier, parent in ledger.links(frame)
        ]
        catalog = [row | shared | {"track": names.get(row["label"], 0)} for row in filaments]
        return FrameRows(own | shared, catalog, links, [row | shared for row in prominences])

    def misses(self) -> list[Row]:
        """The rows of ``frames.ecsv`` for the inputs that gave no frame."""
        rows = self.database.execute("SELECT name, status, reason FROM misses ORDER BY name")
        return [UNMEASURED | dict(zip(("file", "status", "reason"), row, strict=True)) for row in rows]
