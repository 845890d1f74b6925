"""One filament through time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import QTable
from astropy.time import Time
from matplotlib.figure import Figure

from chasefil._util import plotting
from chasefil._util.columns import Heading, make_table
from chasefil._util.units import quantity_input
from chasefil.dynamics.time_distance import TimeDistance, time_distance
from chasefil.filaments.columns import CLOUD_COLUMNS, RELIABILITY_COLUMNS, SHAPE_COLUMNS, TIME
from chasefil.filaments.curves import left_of
from chasefil.filaments.filament import Filament
from chasefil.readers.observations import disk_of
from chasefil.tracking.frames import anchors_of
from chasefil.visualization.pictures import images_at, turned_like

_SUMMED = ("area", "length", "surface_area", "surface_length")
_ERRORS = ("area_error", "length_error")
_TOTALS = ("mass", "mass_error", "equivalent_width")
_COLUMNS = {
    **TIME,
    "pieces": Heading("Number of the track's filaments in the frame", kind=int),
    **{name: SHAPE_COLUMNS[name] for name in ("x", "y", *_SUMMED)},
    **{name: RELIABILITY_COLUMNS[name] for name in _ERRORS},
    **{name: CLOUD_COLUMNS[name] for name in ("velocity", "velocity_spread", *_TOTALS)},
}


@dataclass(frozen=True, eq=False, repr=False)
class Track:
    """The filaments that share one identity. Iterating gives them in order of time."""

    number: int
    #: For each frame in which it was seen, its pieces.
    sightings: tuple[tuple[Filament, ...], ...]

    def __repr__(self) -> str:
        return f"<Track {self.number} in {len(self.sightings)} frame(s), {self.times[0].isot} to {self.times[-1].isot}>"

    def __iter__(self) -> Iterator[Filament]:
        return iter(self.filaments)

    @property
    def filaments(self) -> tuple[Filament, ...]:
        """Every piece in every frame, in order of time."""
        return tuple(piece for pieces in self.sightings for piece in pieces)

    @property
    def times(self) -> Time:
        """When it was seen."""
        return Time([pieces[0].disk.viewpoint.isot for pieces in self.sightings])

    def centroids(self) -> np.ndarray:
        """Its helioprojective centroid (west, north) in each frame, in arcsec."""
        return np.array(
            [pieces[0].disk.to_sky(np.vstack([one.pixels for one in pieces]).mean(0)) for pieces in self.sightings]
        )

    def to_table(self) -> QTable:
        """A row for each frame, with the pieces taken together. Velocities are NaN without a cloud fit."""
        rows = []
        for pieces, (x, y) in zip(self.sightings, self.centroids(), strict=True):
            measured = [piece.measurements() for piece in pieces]
            row = {"time": measured[0]["time"], "pieces": len(pieces), "x": x, "y": y}
            row |= {name: sum(one[name] for one in measured) for name in _SUMMED}
            row |= {name: np.linalg.norm([one.get(name, np.nan) for one in measured]) for name in _ERRORS}
            if fitted := [one for one in measured if one.get("fitted_share", 0) > 0]:
                weights = [one["area"] * one["fitted_share"] for one in fitted]
                mean = np.average([one["velocity"] for one in fitted], weights=weights)
                squares = [one["velocity_spread"] ** 2 + (one["velocity"] - mean) ** 2 for one in fitted]
                row |= {"velocity": mean, "velocity_spread": np.sqrt(np.average(squares, weights=weights))}
                row |= {name: sum(one.get(name, np.nan) for one in fitted) for name in _TOTALS}
            rows.append(row)
        return make_table(rows, _COLUMNS)

    def plot(self) -> Figure:
        """Draw area, length and, where they are known, velocity and mass against time, with errors or spread."""
        table = self.to_table()
        names = [name for name in ("area", "length", "velocity", "mass") if np.isfinite(table[name]).any()]
        figure = plotting.new_figure(7, 2.2 * len(names) + 0.5)
        hours = (table["time"] - table["time"][0]).to_value(u.hour)
        for axes, name in zip(figure.subplots(len(names), sharex=True), names, strict=True):
            spread = table["velocity_spread" if name == "velocity" else f"{name}_error"].value
            axes.errorbar(hours, table[name].value, spread, fmt="o-", markersize=4)
            axes.set_ylabel(plotting.axis_label(name.capitalize(), table[name].unit))
            if name != "velocity":
                axes.set_ylim(0, 1.1 * np.nanmax(table[name].value + np.nan_to_num(spread)))
        axes.set_xlabel(f"Hours after {table['time'][0].isot[:19]}")
        figure.suptitle(f"Track {self.number}")
        return figure

    def plot_cutouts(self, images: Iterable[Any], most: int = 6) -> Figure:
        """Draw up to ``most`` cut-outs that follow it, from Maps or cubes in any order.

        The first image after its last sighting is shown too, where it would have been.
        """
        seen = {pieces[0].disk.viewpoint.isot: pieces for pieces in self.sightings}
        timed = sorted(((disk_of(image).viewpoint.isot, image) for image in images), key=lambda pair: pair[0])
        later = [pair for pair in timed if pair[0] > max(seen)][:1]
        timed = [pair for pair in timed if pair[0] in seen] + later
        chosen = [
            timed[index] for index in np.unique(np.linspace(0, len(timed) - 1, most).round().astype(int)) if timed
        ]
        shown = list(images_at(dict(chosen), (image for _, image in chosen)))
        fullest = max(self.sightings, key=lambda pieces: sum(one.area.value for one in pieces))
        anchors = anchors_of(fullest)
        columns = min(len(shown), 3)
        rows = -(-len(shown) // columns)
        figure = plotting.new_figure(4.4 * columns, 4.2 * rows)
        grid = figure.add_gridspec(rows, columns)
        for index, (time, image) in enumerate(shown):
            image = turned_like(image, seen[time][0].disk) if time in seen else image
            disk = disk_of(image)
            pixels = disk.to_pixels(anchors.seen_from(disk.viewpoint)[0])
            half = 0.6 * np.ptp(pixels, axis=0).max() + 30 / disk.scale
            x, y = np.clip((pixels.min(0) + pixels.max(0)) / 2, 0, np.array(disk.shape[::-1]) - 1)
            box = (slice(max(int(y - half), 0), int(y + half)), slice(max(int(x - half), 0), int(x + half)))
            axes = plotting.sky_axes(image.wcs, figure=figure, place=grid[index])
            plotting.draw_map(axes, image, box)
            axes.set_title(time[:19])
            for piece in seen.get(time, ()):
                piece.plot(axes)
        return figure

    @quantity_input
    def time_distance(
        self, images: Iterable[Any], path: SkyCoord | None = None, width: u.Quantity[u.arcsec] = 5 * u.arcsec
    ) -> TimeDistance:
        """Sample Maps or cubes along one path that turns with the Sun, so that the filament's own motion shows.

        By default the path crosses the middle of its largest sighting at a right angle.
        """
        if path is None:
            largest = max(self.filaments, key=lambda filament: filament.area.value)
            spine = largest.spine().pixels
            middle, reach = len(spine) // 2, min(len(spine) // 2, 15)
            along = spine[min(middle + reach, len(spine) - 1)] - spine[middle - reach]
            across = left_of(along) / np.hypot(*along) * 60 / largest.disk.scale
            path = largest.disk.coords(np.array([spine[middle] - across, spine[middle] + across]))
        return time_distance(images, path, width)
