"""A run's sightings, with the weights that even out cadence, gaps and foreshortening."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from astropy.table import QTable
from astropy.time import Time

from chasefil._util.files import PathLike
from chasefil.exceptions import InputError
from chasefil.results.run import Run
from chasefil.tracking.tracks import Tracks

#: A results folder, or what it holds.
Source = Run | Tracks | PathLike
#: Only the surface within 60 degrees of the central meridian, and at a μ over this, is counted. Nearer to the limb the
#: detector misses filaments, and their height swells their areas.
WIDEST, LEAST_MU = 60.0, 0.3
#: A frame stands for the time half way to its neighbours, but for at most this many days on either side.
LONGEST_REACH = 0.5


def opened(source: Source) -> Run | Tracks:
    """A folder as a Run."""
    source = Run(source) if isinstance(source, str | os.PathLike) else source
    if not isinstance(source, Run | Tracks):
        raise InputError(f"expected a Run, a Tracks or a results folder, but got a {type(source).__name__}")
    return source


def half_width(latitude: np.ndarray, b0: np.ndarray) -> np.ndarray:
    """How far from the central meridian the surface is counted, all in degrees."""
    latitude, b0 = np.radians(latitude), np.radians(b0)
    cosine = (LEAST_MU - np.sin(latitude) * np.sin(b0)) / (np.cos(latitude) * np.cos(b0))
    return np.minimum(np.degrees(np.arccos(cosine.clip(-1, 1))), WIDEST)


@dataclass(frozen=True, eq=False)
class Survey:
    """The valid frames, and the catalogue's rows that are counted."""

    days: np.ndarray
    b0: np.ndarray
    #: Of each frame: the share of the disk that it shows.
    usable: np.ndarray
    catalog: QTable
    #: Of each of the catalogue's rows: its frame's place in `days`, or -1.
    frames: np.ndarray

    @classmethod
    def of(cls, source: Source) -> "Survey":
        """Suspect frames are left out."""
        source = opened(source)
        if isinstance(source, Run):
            table, catalog = source.frames[source.frames["status"] == "ok"], source.catalog
            numbers, b0, usable = (np.asarray(table[name]) for name in ("frame", "b0", "usable_share"))
            days = np.asarray(table["time"].unmasked.mjd)
        else:
            views, catalog = {one.number: one.viewpoint for one in source.frames if not one.suspect}, source.to_table()
            numbers, days, b0 = np.array([(n, view.days, view.latitude) for n, view in views.items()]).reshape(-1, 3).T
            usable = np.ones(len(days))
        if not len(days):
            raise InputError("there is no valid frame")
        places = np.full(int(max(numbers.max(), np.max(catalog["frame"], initial=0))) + 1, -1)
        places[numbers.astype(int)] = np.arange(len(numbers))
        return cls(days, b0, np.nan_to_num(usable, nan=1), catalog, places[np.asarray(catalog["frame"], int)])

    @cached_property
    def weights(self) -> np.ndarray:
        """The days that each frame stands for."""
        halves = np.minimum(np.diff(self.days) / 2, LONGEST_REACH)
        sides = np.pad(halves, 1, "edge") if halves.any() else np.full(len(self.days) + 1, LONGEST_REACH)
        return sides[:-1] + sides[1:]

    @cached_property
    def _counted(self) -> np.ndarray:
        longitude, latitude, area = (np.asarray(self.catalog[n]) for n in ("longitude", "latitude", "surface_area"))
        is_counted = (self.frames >= 0) & (abs(longitude) < half_width(latitude, self.b0[self.frames]))
        return np.flatnonzero(is_counted & np.isfinite(area))

    def __getitem__(self, name: str) -> np.ndarray:
        """A column of the counted rows; ``frame`` is the place in `days`."""
        return (self.frames if name == "frame" else np.asarray(self.catalog[name]))[self._counted]

    def exposure(self, latitudes: np.ndarray) -> np.ndarray:
        """By (frame, latitude): the days, times the fraction of that circle of latitude which was watched."""
        return (self.weights * self.usable)[:, None] * half_width(latitudes, self.b0[:, None]) / 180

    def periods(self, length: float) -> tuple[np.ndarray, Time]:
        """Each frame's place among the periods of so many days that hold a frame, and their middles."""
        numbers, places = np.unique((self.days - self.days[0]) // length, return_inverse=True)
        return places, Time(self.days[0] + (numbers + 0.5) * length, format="mjd")
