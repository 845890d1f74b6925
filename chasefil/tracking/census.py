"""What is known of each track as a whole, from one sighting an hour.

It is kept in SQLite, so that a new frame reads only the tracks that are alive, whatever the size of the archive.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from chasefil.filaments.classes import chirality_of
from chasefil.filaments.curves import mean_tilt
from chasefil.geometry.rotation import carrington_drift
from chasefil.geometry.viewpoint import unit_vectors
from chasefil.tracking.lives import DEGREE, SYNODIC, Hour, Life, Outcome

Row = dict[str, Any]
FIBRIL_DAYS = 0.5  # after which the fibrils around a filament give new evidence of its chirality
#: A filament turns out of view at most this many days before it stands on the limb, and within this μ of it.
LIMB_DAYS, LIMB_MU = 4.0, 0.3
LIMB_ANGLE = 2.5  # degrees of position angle by which it may miss a prominence
#: A filament may return after this many days out of view, if both tracks are this long in Mm and last a day.
AWAY_DAYS, LEAST_LENGTH = (11.0, 24.0), 40.0
#: It must come within these degrees of where it is due: across its spine, beyond its tips, and in tilt.
ACROSS, BEYOND, TILT = 4.0, 3.0, 30.0

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS hours (hour INTEGER, {", ".join(Hour._fields)}, PRIMARY KEY (track, hour)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS hours_by_time ON hours (hour);
CREATE TABLE IF NOT EXISTS lives (track INTEGER PRIMARY KEY, last REAL, days, longitude, latitude, length, tilt);
CREATE INDEX IF NOT EXISTS lives_by_end ON lives (last)
"""
_HOUR = ", ".join(Hour._fields)


def hour_of(days: float) -> int:
    """The number of the hour that holds a time."""
    return int(np.floor(np.clip(days, 0, 1e7) * 24))


class Census:
    """Each track's first sighting in each hour, with the number and the last of the others."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        for statement in _SCHEMA.split(";"):
            database.execute(statement)

    def first_track_since(self, days: float) -> int | None:
        """The lowest number of those seen from a time on."""
        query = "SELECT min(track) FROM hours INDEXED BY hours_by_time WHERE hour >= ?"
        return self.database.execute(query, (hour_of(days),)).fetchone()[0]

    def enter(self, since: float, frames: Iterable[tuple[float, float, Sequence[Row]]]) -> None:
        """Replace all from the hour of ``since`` by these frames, in order: their days, B0 and catalogue rows."""
        self.database.execute("DELETE FROM hours WHERE hour >= ?", (hour_of(since),))
        for days, b0, rows in frames:
            by_track = defaultdict(list)
            for row in rows:
                by_track[row["track"]].append(row)
            self.database.executemany(
                f"INSERT INTO hours VALUES (?{', ?' * len(Hour._fields)}) ON CONFLICT DO UPDATE "
                "SET count = count + 1, last_days = excluded.last_days, last_time = excluded.last_time",
                [(hour_of(days), *Hour.of(days, b0, pieces)) for track, pieces in by_track.items() if track],
            )

    def pooled(self, days: float, rows: Sequence[Row]) -> list[Row]:
        """A frame's rows, with the chirality that their tracks have shown up to then."""
        tracks = ",".join({str(row["track"]) for row in rows})
        query = "SELECT track, total(evidence), total(weight), count(*), max(days) - min(days) FROM hours "
        query += f"WHERE track IN ({tracks}) AND days <= ? AND weight > 0 GROUP BY track"
        known = {track: chirality_of(_odds(*sums)) for track, *sums in self.database.execute(query, (days,))}
        return [row | known.get(row["track"], {}) for row in rows]

    def continued(self, days: float, b0: float, prominences: Sequence[Row]) -> list[Row]:
        """A frame's prominences, each with the track that rotation has carried to its place on the limb, or 0."""
        query = "SELECT track, max(days), longitude, latitude, length, tilt, area FROM hours INDEXED BY hours_by_time "
        query += "WHERE hour BETWEEN ? AND ? AND days <= ? GROUP BY track"
        found = self.database.execute(query, (hour_of(days - LIMB_DAYS), hour_of(days), days)) if prominences else ()
        track, seen, longitude, latitude, length, tilt, area = np.array(list(found), float).reshape(-1, 7).T[..., None]
        along, tilt = np.linspace(-0.5, 0.5, 9) * length / DEGREE, np.radians(np.nan_to_num(tilt))
        longitude = longitude + (SYNODIC + carrington_drift(latitude)) * (days - seen)
        longitude = longitude + along * np.cos(tilt) / np.cos(np.radians(latitude))
        west, pole, front = np.moveaxis(unit_vectors(longitude, latitude + along * np.sin(tilt)), -1, 0)
        cos, sin = np.cos(np.radians(b0)), np.sin(np.radians(b0))
        angle, on_limb = (
            np.degrees(np.arctan2(-west, pole * cos - front * sin)),
            abs(front * cos + pole * sin) < LIMB_MU,
        )
        rows = []
        for row in prominences:
            under = on_limb & (abs((angle - row["position_angle"] + 180) % 360 - 180) < row["extent"] / 2 + LIMB_ANGLE)
            claims = np.nan_to_num(area[:, 0]) * under.mean(1)
            rows.append(row | {"track": int(track[claims.argmax(), 0]) if claims.any() else 0})
        return rows

    def summaries(self, first: int, sequence: np.ndarray, outcomes: dict[int, list[Outcome]]) -> dict[int, Row]:
        """The rows of ``tracks.ecsv`` from a number on, given the days of the valid frames and the tracks' events."""
        hours = defaultdict(list)
        for row in self.database.execute(f"SELECT {_HOUR} FROM hours WHERE track >= ? ORDER BY track, hour", (first,)):
            hours[row[0]].append(Hour._make(np.nan if value is None else value for value in row))
        lives = {track: Life(own, sequence, outcomes.get(track, [])) for track, own in hours.items()}
        lasting = {track: life for track, life in lives.items() if life.days >= 0.7 and life.place[3] >= LEAST_LENGTH}
        self.database.execute("DELETE FROM lives WHERE track >= ?", (first,))
        self.database.executemany(
            "INSERT INTO lives VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(track, life.hours[-1].last_days, *life.place) for track, life in lasting.items() if life.end],
        )
        rows = {}
        for track, life in lives.items():
            rated = [hour for hour in life.hours if hour.weight > 0] or life.hours
            sums = (sum(hour.evidence for hour in rated), sum(hour.weight for hour in rated))
            rows[track] = life.row() | chirality_of(_odds(*sums, len(rated), rated[-1].days - rated[0].days))
            rows[track]["returns_from"] = self.earlier(life) if track in lasting and life.start else 0
        return rows

    def earlier(self, life: Life, offset: float = 0) -> int:
        """The track of which a life is the return, or 0. An ``offset`` in degrees of longitude leaves only chance."""
        born, (days, longitude, latitude, length, tilt) = life.hours[0].days, life.place
        query = (
            "SELECT track, days, longitude, latitude, length, tilt FROM lives WHERE last BETWEEN ? AND ? ORDER BY track"
        )
        found = self.database.execute(query, (born - AWAY_DAYS[1], born - AWAY_DAYS[0])).fetchall()
        tracks, then, longitudes, latitudes, lengths, tilts = np.array(found, float).reshape(-1, 6).T
        due = longitudes + carrington_drift(latitudes) * (days - then) + offset
        miss = ((longitude - due + 180) % 360 - 180) * np.cos(np.radians(latitude)) + 1j * (latitude - latitudes)
        axis = np.radians(
            [
                mean_tilt(np.array([tilt, other]), np.array([length, size]))
                for other, size in zip(tilts, lengths, strict=True)
            ]
        )
        miss *= np.exp(-1j * axis)
        fits = (abs(miss.imag) < ACROSS) & (abs(miss.real) < np.maximum(length, lengths) / 2 / DEGREE + BEYOND)
        fits &= abs((tilt - tilts + 90) % 180 - 90) < TILT
        return int(tracks[fits][abs(miss[fits]).argmin()]) if fits.any() else 0


def _odds(evidence: float, weight: float, count: int, span: float) -> float:
    """Of several sightings together. Those that are close in time count as one."""
    return evidence / np.sqrt(weight) * np.sqrt(min(1, (1 + span / FIBRIL_DAYS) / count)) if weight else np.nan
