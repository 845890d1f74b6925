"""One filament through time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import QTable
from astropy.time import Time
from matplotlib.figure import Figure
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.columns import Heading, html_of, make_table
from chasefil._util.files import PathLike, check_absent
from chasefil._util.units import quantity_input
from chasefil.cube import HalphaCube
from chasefil.dynamics.oscillation import Oscillation, fit_oscillation
from chasefil.dynamics.time_distance import TimeDistance, time_distance
from chasefil.exceptions import InputError
from chasefil.filaments.columns import CLOUD_COLUMNS, RELIABILITY_COLUMNS, SHAPE_COLUMNS, TIME
from chasefil.filaments.curves import left_of, mean_tilt
from chasefil.filaments.filament import Filament
from chasefil.tracking.cutouts import cutouts_of, draw_cutouts, write_movie
from chasefil.tracking.motion import motion_of

_SUMMED = ("area", "length", "surface_area", "surface_length")
_ERRORS = ("area_error", "length_error")
_TOTALS = ("mass", "mass_error", "equivalent_width")
_COLUMNS = {
    **TIME,
    "pieces": Heading("Number of the track's filaments in the frame", kind=int),
    **{
        name: SHAPE_COLUMNS[name]
        for name in ("x", "y", "longitude", "latitude", "carrington_longitude", "tilt", *_SUMMED)
    },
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

    def _repr_html_(self) -> str:
        return html_of(self, self.to_table())

    def __iter__(self) -> Iterator[Filament]:
        return iter(self.filaments)

    @property
    def filaments(self) -> tuple[Filament, ...]:
        """Every piece in every frame, in order of time."""
        return tuple(piece for pieces in self.sightings for piece in pieces)

    @property
    def times(self) -> Time:
        """When it was seen."""
        return Time([pieces[0].disk.viewpoint.isot for pieces in self.sightings], format="isot")

    def centroids(self) -> np.ndarray:
        """Its helioprojective centroid (west, north) in each frame, in arcsec.

        Returns
        -------
        numpy.ndarray

        :meta private:
        """
        return np.array(
            [pieces[0].disk.to_sky(np.vstack([one.pixels for one in pieces]).mean(0)) for pieces in self.sightings]
        )

    def to_table(self) -> QTable:
        """A row for each frame, with the pieces taken together. Velocities are NaN without a cloud fit.

        Returns
        -------
        astropy.table.QTable
        """
        rows = []
        for pieces, (x, y) in zip(self.sightings, self.centroids(), strict=True):
            measured = [piece.measurements() for piece in pieces]
            row = {"time": measured[0]["time"], "pieces": len(pieces), "x": x, "y": y}
            view = pieces[0].disk.viewpoint
            longitude, latitude, _ = view.to_globe(np.array([x, y]))
            row |= {
                "longitude": longitude,
                "latitude": latitude,
                "tilt": mean_tilt(*np.array([(one["tilt"], one["length"]) for one in measured]).T),
            }
            row["carrington_longitude"] = (longitude + view.carrington_offset) % 360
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
        """Draw area, length and, where they are known, velocity and mass against time, with errors or spread.

        Returns
        -------
        matplotlib.figure.Figure
        """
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

    def motion(self) -> QTable:
        """Its velocity as a whole at each sighting, with the Sun's rotation taken out.

        Across the sky it is the shift that best lays each outline on the next; along the line of sight, the cloud
        model's mean. An error of pointing counts as motion: half an arcsec in 72 s is 5 km/s.

        Returns
        -------
        astropy.table.QTable
            ``time``, ``velocity_x``, ``velocity_y``, ``velocity_los``, ``speed``, ``acceleration``, the
            ``position_angle`` of the motion, its ``inclination`` to the vertical, and ``height``.
        """
        return motion_of(self.sightings, self.to_table()["velocity"].value)

    def fit_oscillation(self) -> Oscillation:
        """Fit a damped oscillation to its mean line-of-sight velocity, as `chasefil.fit_oscillation` does.

        Returns
        -------
        Oscillation
        """
        table = self.to_table()
        if np.isnan(table["velocity"]).all():
            raise InputError("this track has no velocities; for images, use track.time_distance(...).fit_oscillation()")
        return fit_oscillation(table["time"], table["velocity"])

    def plot_cutouts(self, images: Iterable[HalphaCube | GenericMap], most: int = 6) -> Figure:
        """Draw up to ``most`` cut-outs that follow it, on one scale, from Maps or cubes in any order.

        The first image after its last sighting is shown too, where it would have been.

        Parameters
        ----------
        images : iterable of Map or HalphaCube
            The observations, in any order.
        most : int
            The number of panels, at most.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return draw_cutouts(cutouts_of(self.sightings, images, most))

    def movie(
        self, images: Iterable[HalphaCube | GenericMap], path: PathLike, *, rate: int = 5, overwrite: bool = False
    ) -> Path:
        """Write an MP4 of cut-outs that follow it. For cubes, the Doppler map stands beside each, on one colour scale.

        Parameters
        ----------
        images : iterable of Map or HalphaCube
            In any order. Those from its first sighting to the first after its last are shown.
        path : path-like
            The file, whose name must end in ``.mp4``.
        rate : int
            Frames a second.
        overwrite : bool
            Whether to replace a file that exists.

        Returns
        -------
        pathlib.Path
        """
        path = Path(path)
        if path.suffix.lower() != ".mp4" or not 1 <= rate <= 120:
            raise InputError(f"{path}: the name must end in .mp4, and the rate be from 1 to 120")
        check_absent(path, overwrite)
        return write_movie(cutouts_of(self.sightings, images, doppler=True), path, f"Track {self.number}", int(rate))

    @quantity_input
    def time_distance(
        self,
        images: Iterable[HalphaCube | GenericMap],
        path: SkyCoord | None = None,
        width: u.Quantity[u.arcsec] = 5 * u.arcsec,
        *,
        align: bool = True,
    ) -> TimeDistance:
        """Sample Maps or cubes along one path that turns with the Sun, so that the filament's own motion shows.

        By default the path crosses the middle of its largest sighting at a right angle. The other arguments are those
        of `chasefil.time_distance`.

        Parameters
        ----------
        images : iterable of Map or HalphaCube
            The observations, in any order.
        path : SkyCoord, optional
            Two points or more.
        width : Quantity
            An angle.
        align : bool
            Whether to take out jitter.

        Returns
        -------
        TimeDistance
        """
        if path is None:
            largest = max(self.filaments, key=lambda filament: filament.area.value)
            spine = largest.spine().pixels
            middle, reach = len(spine) // 2, min(len(spine) // 2, 15)
            along = spine[min(middle + reach, len(spine) - 1)] - spine[middle - reach]
            across = left_of(along) / np.hypot(*along) * 60 / largest.disk.scale
            path = largest.disk.coords(np.array([spine[middle] - across, spine[middle] + across]))
        return time_distance(images, path, width, align=align)
