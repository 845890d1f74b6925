"""One track's life, as a row of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np
from astropy.time import Time

from chasefil._util.columns import Heading
from chasefil.filaments.classes import kind_of
from chasefil.filaments.columns import CLASS_COLUMNS, TRACK
from chasefil.filaments.curves import mean_tilt
from chasefil.geometry.rotation import CARRINGTON_RATE, carrington_drift
from chasefil.geometry.viewpoint import SOLAR_RADIUS, unit_vectors
from chasefil.tracking.events import MOST, RECENT_DAYS, is_gap
from chasefil.tracking.frames import FILAMENT_RADIUS
from chasefil.tracking.places import LIMB_MU

DEGREE = np.radians(SOLAR_RADIUS / 1e6)  # in Mm
SYNODIC = CARRINGTON_RATE - 360 / 365.25  # degrees a day
CLEAR_MU = 0.5  # beyond which a filament's unknown height spoils its position
RATE_DAYS = 1.5  # the least span that gives a rate

_CUT = "limb, gap, or series (its first or last frame); empty if nothing did"
SUMMARY_COLUMNS = {
    "first_seen": Heading("Its first sighting, in UTC", kind=Time),
    "last_seen": Heading("Its last sighting, in UTC", kind=Time),
    **TRACK,
    "sightings": Heading("The number of frames that show it", kind=int),
    "lifetime": Heading("From the first sighting to the last; only a lower limit if either end was cut", u.day),
    "start_cut": Heading(f"What hid its beginning: {_CUT}", kind=str),
    "end_cut": Heading(f"What hid its end: {_CUT}", kind=str),
    "fate": Heading("erupted, disappeared, merged, rotated_out, present (in the last frame) or unknown", kind=str),
    "returns_from": Heading("The track that it was one rotation earlier; 0 is none", kind=int),
    "carrington_longitude": Heading("Median over its life, allowing for a height of 14 Mm", u.deg),
    "latitude": Heading("Median over its life, allowing for a height of 14 Mm", u.deg),
    "drift": Heading(
        "Of its latitude, positive to the north; NaN if it was clear of the limb for under 1.5 days", u.deg / u.day
    ),
    "rotation_rate": Heading("Sidereal; NaN as for the drift", u.deg / u.day),
    "surface_length": Heading("Median of the sum over its pieces", u.Mm),
    "surface_area": Heading("Median of the sum over its pieces", u.Mm**2),
    "tilt": Heading("Mean angle from the equator, positive where the western end lies farther north", u.deg),
    "chirality": Heading("dextral, sinistral or unknown, from all its sightings", kind=str),
    "chirality_confidence": CLASS_COLUMNS["chirality_confidence"],
    "kind": Heading("From its median latitude and share of plage", kind=str),
}


class Outcome(NamedTuple):
    """An event of a track."""

    days: float
    name: str
    lost_fraction: float


class Hour(NamedTuple):
    """A track's first sighting in an hour, with its pieces taken together. Angles are in degrees, and sizes in Mm."""

    track: int
    days: float
    time: str
    last_days: float
    last_time: str
    count: int  # type: ignore[assignment]
    #: For the chirality: the sums of odds × √length, and of length.
    evidence: float
    weight: float
    b0: float
    #: Stonyhurst, at the height of a filament; and Carrington's less that.
    longitude: float
    latitude: float
    carrington: float
    area: float
    length: float
    tilt: float
    plage: float

    @classmethod
    def of(cls, days: float, b0: float, pieces: Sequence[dict[str, Any]]) -> "Hour":
        """From the catalogue's rows."""
        names = ("area", "length", "odds", "longitude", "latitude", "surface_area", "surface_length", "tilt", "plage")
        first = max(pieces, key=lambda one: one["area"] * np.isfinite(one["longitude"]))
        area, length, odds, longitude, latitude, *sizes, tilt, plage = np.array(
            [[one.get(name, np.nan) for name in names] for one in pieces], float
        ).T
        # The centroid on the sky leans to a long filament's less foreshortened end.
        half = np.nan_to_num(sizes[1] / DEGREE / 2 * np.cos(np.radians(tilt)) / np.cos(np.radians(latitude))).clip(
            0, 20
        )
        longitude = np.degrees(np.arcsin((np.sin(np.radians(longitude)) / np.cos(np.radians(half))).clip(-1, 1)))
        place = np.nansum(unit_vectors(longitude, latitude).T * np.nan_to_num(sizes[0], nan=1e-3), 1)
        # A point above the surface is seen against a place nearer to the limb.
        view = unit_vectors(np.zeros(()), np.array(b0))
        place = place / (np.linalg.norm(place) or np.nan)
        across = (place - view * (place @ view)) / FILAMENT_RADIUS
        west, pole, front = across + view * np.sqrt(1 - across @ across)
        values = (
            np.nansum(odds * np.sqrt(length)),
            length[np.isfinite(odds)].sum(),
            b0,
            np.degrees(np.arctan2(west, front)),
            np.degrees(np.arcsin(pole)),
            first["carrington_longitude"] - first["longitude"],
            *np.sum(sizes, axis=1),
            mean_tilt(tilt, length),
            plage @ area / area.sum(),
        )
        return cls(int(first["track"]), days, first["time"], days, first["time"], 1, *map(float, values))  # type: ignore[arg-type]

    def mu_at(self, days: float) -> float:
        """Of its place, at a time."""
        turned = self.longitude + (SYNODIC + carrington_drift(self.latitude)) * (days - self.days)
        cos, sin = np.cos(np.radians([self.latitude, self.b0, turned])), np.sin(np.radians([self.latitude, self.b0]))
        return float(cos.prod() + sin.prod())


@dataclass(frozen=True, eq=False)
class Life:
    """A track's hours, among the days of all valid frames."""

    hours: Sequence[Hour]
    sequence: np.ndarray
    outcomes: Sequence[Outcome]

    @property
    def days(self) -> float:
        """From the first sighting to the last."""
        return self.hours[-1].last_days - self.hours[0].days

    @cached_property
    def start(self) -> str:
        """What hid its beginning."""
        step = int(np.searchsorted(self.sequence, self.hours[0].days))
        return self._cut(self.hours[0], step - 1, step)

    @cached_property
    def end(self) -> str:
        """What hid its end."""
        step = int(np.searchsorted(self.sequence, self.hours[-1].last_days, "right"))
        return "" if self._fate in ("erupted", "disappeared") else self._cut(self.hours[-1], step, step)

    def _cut(self, hour: Hour, beyond: int, pause: int) -> str:
        if not 0 <= beyond < len(self.sequence):
            return "series"
        if not hour.mu_at(min(max(self.sequence[beyond], hour.days - 1.25), hour.days + 1.25)) > LIMB_MU:
            return "limb"
        return "gap" if is_gap(self.sequence, pause) else "" if hour.mu_at(self.sequence[beyond]) > LIMB_MU else "limb"

    @cached_property
    def _fate(self) -> str:
        last = self.hours[-1].last_days + 1e-7  # tables round their times
        endings = [
            name
            for days, name, lost in self.outcomes
            if name in ("erupted", "disappeared", "merged", "rotated_out")
            and (days > last or (days > last - 2 * RECENT_DAYS and (name == "erupted" or lost >= MOST)))
        ]
        return "erupted" if "erupted" in endings else endings[0] if endings else ""

    @cached_property
    def _clear(self) -> dict[str, np.ndarray]:
        """The numbers of up to 24 hours that were clear of the limb, or else of any."""
        hours = [hour for hour in self.hours if hour.mu_at(hour.days) > CLEAR_MU]
        chosen = hours or self.hours
        chosen = chosen[:: len(chosen) // 24 + 1]
        names = ("days", "longitude", "carrington", "latitude", "area", "length", "tilt", "plage")
        values = {name: np.array([getattr(hour, name) for hour in chosen]) for name in names}
        turned = values["longitude"] + values["carrington"]
        values["longitude"] = turned[0] + (turned - turned[0] + 180) % 360 - 180
        return values | {"is_clear": np.array(bool(hours))}

    @cached_property
    def place(self) -> tuple[float, ...]:
        """Its median day, Carrington longitude, latitude and length, and its tilt."""
        own = self._clear
        return (
            *(_median(own[name]) for name in ("days", "longitude", "latitude", "length")),
            mean_tilt(own["tilt"], own["length"]),
        )

    def _rate(self, name: str) -> float:
        """Theil and Sen's slope, since a piece that comes or goes makes the centroid jump."""
        days, values = self._clear["days"], self._clear[name]
        if not self._clear["is_clear"] or np.ptp(days) < RATE_DAYS:
            return np.nan
        apart = days[:, None] - days
        return _median((values[:, None] - values)[apart > 0.5] / apart[apart > 0.5])

    def row(self) -> dict[str, Any]:
        """Of `SUMMARY_COLUMNS`, but for the chirality and the earlier track."""
        (_, longitude, latitude, length, tilt), hours = self.place, self.hours
        return {
            "track": hours[0].track,
            "first_seen": hours[0].time,
            "last_seen": hours[-1].last_time,
            "sightings": sum(hour.count for hour in hours),
            "lifetime": self.days,
            "start_cut": self.start,
            "end_cut": self.end,
            "fate": self._fate or {"series": "present", "limb": "rotated_out"}.get(self.end, "unknown"),
            "carrington_longitude": longitude % 360,
            "latitude": latitude,
            "drift": self._rate("latitude"),
            "rotation_rate": CARRINGTON_RATE + self._rate("longitude"),
            "surface_length": length,
            "surface_area": _median(self._clear["area"]),
            "tilt": tilt,
            "kind": kind_of(_median(self._clear["plage"]), latitude),
        }


def _median(values: np.ndarray) -> float:
    values = np.sort(values[np.isfinite(values)])
    return float(values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2 if len(values) else np.nan
