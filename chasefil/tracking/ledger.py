"""All that tracking has settled, in SQLite: on disk for a results folder, and otherwise in memory.

A new frame reads and writes only its own rows and its neighbours', so it costs the same after any number of others.
"""

import io
import json
import sqlite3
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from chasefil.geometry.orientation import Orientation
from chasefil.tracking.frames import Frame, Names, Sighting

#: ``new`` frames wait to be tracked. Events are read from the ``sequence``; a frame ``aside`` has tracks but takes
#: no part in events, and a ``suspect`` one has neither.
Role = Literal["new", "sequence", "aside", "suspect"]

_SCHEMA = """
CREATE TABLE IF NOT EXISTS frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT, days REAL, name TEXT, role TEXT, turn REAL, mirror INTEGER, evidence INTEGER);
CREATE TABLE IF NOT EXISTS shapes (id INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE IF NOT EXISTS identities (id INTEGER PRIMARY KEY, names TEXT, links TEXT);
CREATE TABLE IF NOT EXISTS tracks (number INTEGER PRIMARY KEY, born REAL);
CREATE TABLE IF NOT EXISTS events (days REAL, track INTEGER, confirmed INTEGER, event TEXT);
CREATE INDEX IF NOT EXISTS events_by_time ON events (days);
CREATE INDEX IF NOT EXISTS events_by_track ON events (track);
CREATE INDEX IF NOT EXISTS events_by_state ON events (confirmed);
CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, value BLOB)
"""


class Evidence(IntEnum):
    """Nothing; that a frame fits its neighbours; or that it does, and the Sun's rotation has oriented them."""

    NONE, FITTING, MEASURED = range(3)


class Entry(NamedTuple):
    """A frame's place in the order of time. ``name`` settles ties, so that the order of arrival does not."""

    days: float
    name: str
    id: int


class Link(NamedTuple):
    """An edge of the lineage graph, into one ``label`` of a frame."""

    label: int
    kind: str
    earlier_frame: int
    earlier_label: int


class Event(NamedTuple):
    """Something that happened to a track. Frames are given by their ids."""

    days: float
    track: int
    name: str
    other_track: int
    #: The frames that first showed the change, that saw the filament nearest to it, and that saw it whole.
    frame: int
    seen: int
    whole: int
    #: Its columns of time, position and size.
    values: dict[str, Any]


def pack_state(record: Any, *arrays: np.ndarray) -> bytes:
    """Arrays and anything that JSON can hold, for `Ledger.keep`. Pickle would run code from a shared folder."""
    file = io.BytesIO()
    np.savez(file, *arrays, np.frombuffer(json.dumps(record).encode(), "u1"))
    return file.getvalue()


def unpack_state(state: bytes) -> tuple[Any, ...]:
    """The arguments that `pack_state` was given."""
    with np.load(io.BytesIO(state)) as stored:
        *arrays, text = stored.values()
    return json.loads(text.tobytes()), *arrays


class Ledger:
    """Frames, their identities and links, the events, and the state from which tracking goes on."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        for statement in _SCHEMA.split(";"):
            database.execute(statement)
        rows = database.execute("SELECT days, name, id, role FROM frames ORDER BY days, name, id").fetchall()
        #: Every frame, and those that events are read from, in order of time.
        self.entries = [Entry(*row[:3]) for row in rows]
        self.sequence = [entry for entry, row in zip(self.entries, rows, strict=True) if row[3] == "sequence"]
        #: The earliest days at which frames' rows, and events, have changed since this object was made.
        self.rows_changed = self.events_changed = np.inf
        self._unpacked = lru_cache(64)(self._unpack)

    def value(self, query: str, *values: Any) -> Any:
        """The first column of a query's first row; None if there is no row."""
        row = self.database.execute(query, values).fetchone()
        return row and row[0]

    def state(self, key: str) -> Any:
        """What `keep` stored, or None."""
        return self.value("SELECT value FROM state WHERE key = ?", key)

    def keep(self, key: str, value: str | bytes | None) -> None:
        """Store something for a later run."""
        self.database.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (key, value))

    def entry(self, frame: int) -> Entry:
        """That of a frame."""
        return Entry(*self.database.execute("SELECT days, name, id FROM frames WHERE id = ?", (frame,)).fetchone())

    def position(self, frame: int) -> int:
        """A frame's place among all, from 0 in order of time."""
        return bisect_left(self.entries, self.entry(frame))

    def touch(self, frame: int) -> None:
        """Note that a frame's rows have changed."""
        self.rows_changed = min(self.rows_changed, self.entry(frame).days)

    def add(self, frame: Frame, name: str) -> int:
        """Enter a frame as ``new``, and give its id."""
        days = frame.viewpoint.days
        added = self.database.execute("INSERT INTO frames VALUES (NULL, ?, ?, 'new', 0, 0, 0)", (days, name)).lastrowid
        assert added is not None
        insort(self.entries, Entry(days, name, added))
        self.replace(added, frame)
        return added

    def replace(self, number: int, frame: Frame) -> None:
        """Put in the shapes of a frame, new or measured again."""
        self.database.execute("INSERT OR REPLACE INTO shapes VALUES (?, ?)", (number, frame.packed()))
        self._unpacked.cache_clear()
        self.touch(number)

    def remove(self, frame: int) -> None:
        """Forget a frame. The events that it showed stay."""
        self.set_role(frame, "new")
        self.entries.remove(self.entry(frame))
        for table in ("frames", "shapes", "identities"):
            self.database.execute(f"DELETE FROM {table} WHERE id = ?", (frame,))

    def role(self, frame: int) -> Role | None:
        """None for a frame that has been removed."""
        return self.value("SELECT role FROM frames WHERE id = ?", frame)

    def set_role(self, frame: int, role: Role) -> None:
        """Move a frame into the sequence, or out of it."""
        entry = self.entry(frame)
        if self.role(frame) == "sequence":
            self.sequence.remove(entry)
        if role == "sequence":
            insort(self.sequence, entry)
        self.database.execute("UPDATE frames SET role = ? WHERE id = ?", (role, frame))
        self.touch(frame)

    def frame(self, number: int) -> Frame:
        """A frame, as it is now oriented."""
        return self._unpacked(number, self.orientation(number))

    def _unpack(self, number: int, orientation: Orientation) -> Frame:
        return Frame.unpacked(number, self.value("SELECT packed FROM shapes WHERE id = ?", number)).oriented(
            orientation
        )

    def orientation(self, frame: int) -> Orientation:
        """The correction to what its input stated."""
        turn, mirror = self.database.execute("SELECT turn, mirror FROM frames WHERE id = ?", (frame,)).fetchone()
        return Orientation(turn, bool(mirror))

    def orient(self, frame: int, orientation: Orientation) -> None:
        """Correct a frame."""
        if orientation != self.orientation(frame):
            self.database.execute("UPDATE frames SET turn = ?, mirror = ? WHERE id = ?", (*orientation, frame))
            self.touch(frame)

    def evidence(self, frame: int) -> Evidence:
        """What speaks for a frame's orientation."""
        return Evidence(self.value("SELECT evidence FROM frames WHERE id = ?", frame))

    def set_evidence(self, frame: int, evidence: Evidence) -> None:
        """See `evidence`."""
        if Evidence.MEASURED in (evidence, self.evidence(frame)):  # which alone shows in the tables
            self.touch(frame)
        self.database.execute("UPDATE frames SET evidence = ? WHERE id = ?", (int(evidence), frame))

    def is_measured(self, frame: int) -> bool:
        """Whether the Sun's rotation has shown the frame's orientation, mirror and all."""
        return self.evidence(frame) == Evidence.MEASURED

    def names(self, frame: int) -> Names:
        """The track of each label; empty for a frame that has not been tracked."""
        return dict(json.loads(self.value("SELECT names FROM identities WHERE id = ?", frame) or "[]"))

    def links(self, frame: int) -> list[Link]:
        """The edges into a frame."""
        return [
            Link(*one) for one in json.loads(self.value("SELECT links FROM identities WHERE id = ?", frame) or "[]")
        ]

    def identify(self, frame: int, names: Names, links: Iterable[Link] = ()) -> None:
        """Give a frame's filaments their tracks and their parents."""
        values = frame, json.dumps(list(names.items())), json.dumps(list(links))
        self.database.execute("INSERT OR REPLACE INTO identities VALUES (?, ?, ?)", values)
        days = self.entry(frame).days
        self.database.executemany(
            "INSERT INTO tracks VALUES (?, ?) ON CONFLICT (number) DO UPDATE SET born = min(born, excluded.born)",
            [(track, days) for track in set(names.values()) - {0}],
        )
        self.touch(frame)

    def track_of(self, sighting: Sighting) -> int:
        """0 is none."""
        return self.names(sighting.frame).get(sighting.label, 0)

    def next_track(self) -> int:
        """A number that no track has ever had."""
        return (self.value("SELECT max(number) FROM tracks") or 0) + 1

    def born(self, track: int) -> float:
        """The day of a track's first sighting."""
        return self.value("SELECT born FROM tracks WHERE number = ?", track)

    def events(self, condition: str = "1", *values: Any) -> Iterator[tuple[Event, bool]]:
        """The events that meet an SQL condition, each with whether it is confirmed, in order of time."""
        query = f"SELECT event, confirmed FROM events WHERE {condition} ORDER BY days, track, event"
        for text, confirmed in self.database.execute(query, values).fetchall():
            yield Event(*json.loads(text)), bool(confirmed)

    def record(self, event: Event, confirmed: bool) -> None:
        """Add an event."""
        self.database.execute("INSERT INTO events VALUES (?, ?, ?, ?)", (*event[:2], confirmed, json.dumps(event)))
        self.events_changed = min(self.events_changed, event.days)

    def withdraw(self, event: Event) -> None:
        """Take an event out."""
        self.database.execute("DELETE FROM events WHERE track = ? AND event = ?", (event.track, json.dumps(event)))
        self.events_changed = min(self.events_changed, event.days)
