"""All the tracks of a sequence."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import QTable
from matplotlib.axes import Axes
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.columns import html_of, make_table
from chasefil._util.files import PathLike
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.filaments.columns import (
    CLASS_COLUMNS,
    CLOUD_COLUMNS,
    LABEL,
    RELIABILITY_COLUMNS,
    SHAPE_COLUMNS,
    TIME,
    TRACK,
)
from chasefil.tracking.census import Census
from chasefil.tracking.columns import FRAME, ORIENTATION
from chasefil.tracking.frames import Frame, Sighting, anchors_of
from chasefil.tracking.lives import SUMMARY_COLUMNS, Outcome
from chasefil.tracking.track import Track
from chasefil.visualization import pictures

if TYPE_CHECKING:
    import networkx as nx


class Tracks:
    """The result of `FilamentTracker.track`: ``tracks[n]`` is the `Track` whose identity is ``n``, from 1."""

    def __init__(
        self,
        frames: Sequence[Frame],
        valid: Sequence[int],
        identities: Mapping[Sighting, int],
        edges: Sequence[tuple[Sighting, Sighting, str]],
        events: QTable,
        orientations: Mapping[int, str],
        method: str,
    ) -> None:
        # In order of time. Those of a Run are read from their files when they are first needed.
        self.frames = frames
        #: The places of those that are not suspect, which are then known without opening any.
        self._valid = valid
        self.method, self.edges, self._orientations = method, edges, orientations
        #: The track of each (frame, label) that has one.
        self.identities = dict(identities)
        #: A row for each event, with the columns of ``events.ecsv``.
        self.events = events
        # ``orientations`` names the frames in their order.
        places = {number: place for place, number in enumerate(orientations)}
        #: By track and by the frame's place in `frames`, its labels.
        self._histories: dict[int, dict[int, list[int]]] = {
            number: defaultdict(list) for number in sorted(set(identities.values()))
        }
        for (frame, label), track in identities.items():
            self._histories[track][places[frame]].append(label)

    def __repr__(self) -> str:
        return f"<Tracks: {len(self)} track(s) through {len(self.frames)} frame(s), by {self.method}>"

    def _repr_html_(self) -> str:
        return html_of(self, self.events)

    def __len__(self) -> int:
        return len(self._histories)

    def __iter__(self) -> Iterator[Track]:
        return (self[number] for number in self._histories)

    def __getitem__(self, number: int) -> Track:
        if number not in self._histories:
            raise InputError(f"there is no track {number}: the highest is {max(self._histories, default=0)}")
        sightings = (
            tuple(one for one in self.frames[place].filaments if one.label in labels)
            for place, labels in sorted(self._histories[number].items())
        )
        return Track(int(number), tuple(sightings))

    def track_of(self, frame: int, label: int) -> int:
        """The identity of a filament, by its catalogue's place in the input and its label; 0 is none.

        Parameters
        ----------
        frame : int
            The frame's number, from 0.
        label : int
            The filament's label in that frame.

        Returns
        -------
        int
        """
        return self.identities.get(Sighting(frame, label), 0)

    def names_in(self, frame: Frame) -> dict[int, int]:
        """The identity of each label in one of `frames`.

        :meta private:
        """
        return {filament.label: self.track_of(frame.number, filament.label) for filament in frame.filaments}

    def orientation_of(self, frame: Frame) -> str:
        """Where the orientation of one of `frames` came from, as in the ``orientation`` column.

        :meta private:
        """
        return self._orientations[frame.number]

    def rows(self) -> list[list[dict[str, Any]]]:
        """For each of `frames`, the rows of `to_table` as plain values.

        :meta private:
        """
        with self._census() as (census, frames):
            return [census.pooled(days, rows) for days, _, rows in frames]

    @contextmanager
    def _census(self) -> Iterator[tuple[Census, list[tuple[float, float, list[dict[str, Any]]]]]]:
        frames = []
        for frame in self.frames:
            shared, names = {"frame": frame.number, "orientation": self.orientation_of(frame)}, self.names_in(frame)
            rows = [one.measurements() | shared | {"track": names[one.label]} for one in frame.filaments]
            frames.append((frame.viewpoint.days, frame.viewpoint.latitude, rows))
        with closing(sqlite3.connect(":memory:")) as database:
            census = Census(database)
            census.enter(0, frames)
            yield census, frames

    def to_table(self) -> QTable:
        """A row for each filament in each frame, in order of time.

        Returns
        -------
        astropy.table.QTable
        """
        rows = [row for own in self.rows() for row in own]
        columns = FRAME | TIME | LABEL | TRACK | SHAPE_COLUMNS | RELIABILITY_COLUMNS | CLASS_COLUMNS | ORIENTATION
        table = make_table(rows, columns | (CLOUD_COLUMNS if any("velocity" in row for row in rows) else {}))
        table.meta["tracker"] = self.method
        return table

    def summary(self) -> QTable:
        """A row for each track: its lifetime and what cut that short, its place, drift, size, classes and fate.

        Returns
        -------
        astropy.table.QTable
            With the columns of ``tracks.ecsv``.
        """
        events, outcomes = self.events, defaultdict(list)
        lost = np.asarray(events["lost_fraction"]) if "lost_fraction" in events.colnames else np.ones(len(events))
        for track, *outcome in zip(events["track"], events["time"].mjd, events["event"].tolist(), lost, strict=True):
            outcomes[track].append(Outcome._make(outcome))
        with self._census() as (census, _):
            days = np.array([self.frames[place].viewpoint.days for place in self._valid])
            rows = census.summaries(0, days, outcomes)
        return make_table(list(rows.values()), SUMMARY_COLUMNS)

    @cached_property
    def graph(self) -> "nx.DiGraph":
        """The lineage. A node is a (frame, label) with its ``track``, ``time`` and ``area`` in arcsec².

        An edge runs forward in time, and its ``link`` is the HEK's word for how the later node relates to the
        earlier: ``follows``, ``merges_from`` or ``splits_from``.
        """
        import networkx as nx

        graph = nx.DiGraph()
        for frame in (self.frames[place] for place in self._valid):
            for filament in frame.filaments:
                if track := self.track_of(frame.number, filament.label):
                    node = Sighting(frame.number, filament.label)
                    graph.add_node(node, track=track, time=frame.viewpoint.isot, area=float(filament.area.value))
        graph.add_edges_from((parent, child, {"link": kind}) for parent, child, kind in self.edges)
        return graph

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw each track's path across the sky, on new WCS axes or on those of any Map.

        Parameters
        ----------
        axes : astropy.visualization.wcsaxes.WCSAxes, optional
            Those of any Map. By default, new ones.

        Returns
        -------
        astropy.visualization.wcsaxes.WCSAxes
        """
        if not self._valid:
            raise InputError("there is no valid frame to draw")
        disk = self.frames[self._valid[0]].disk
        axes = plotting.sky_axes(disk.wcs, axes)
        grid, angle = plotting.from_grid(axes, disk.wcs), np.linspace(0, 2 * np.pi, 181)
        limb = disk.to_pixels(disk.limb * np.c_[np.cos(angle), np.sin(angle)])
        axes.plot(*limb.T, color="0.6", linewidth=0.8, transform=grid)
        for track in self:
            path = disk.to_pixels(track.centroids())
            (line,) = axes.plot(*path.T, ".-", markersize=3, linewidth=1, transform=grid)
            if len(path) > 1:
                axes.text(*path[-1], f" {track.number}", color=line.get_color(), fontsize=7, transform=grid)
        return axes

    def plot_step(self, step: int = 1, axes: Axes | None = None) -> Axes:
        """Draw one step, counted in valid frames from 1: the filaments predicted, detected and matched.

        Parameters
        ----------
        step : int
            From 1.
        axes : astropy.visualization.wcsaxes.WCSAxes, optional
            Those of any Map. By default, new ones.

        Returns
        -------
        astropy.visualization.wcsaxes.WCSAxes
        """
        if not 1 <= step < len(self._valid):
            raise InputError(f"step must be from 1 to {len(self._valid) - 1}")
        before, frame = (self.frames[place] for place in self._valid[step - 1 : step + 1])
        axes = plotting.sky_axes(frame.disk.wcs, axes)
        grid, known = plotting.from_grid(axes, frame.disk.wcs), set(self.names_in(before).values()) - {0}
        if before.filaments:
            sky, mu = anchors_of(before.filaments).seen_from(frame.viewpoint)
            predicted = frame.disk.to_pixels(sky[mu > 0])
            axes.plot(*predicted.T, ".", color="0.75", markersize=2, transform=grid, label="predicted by rotation")
        colours = {"detected and matched": "tab:blue", "detected, not in the last frame": "tab:orange"}
        for name, colour in colours.items():
            axes.plot([], [], color=colour, label=name)
        for filament, track in zip(frame.filaments, self.names_in(frame).values(), strict=True):
            colour = list(colours.values())[track not in known]
            for outline in filament.outline_pixels():
                axes.plot(*outline.T, color=colour, linewidth=0.7, transform=grid)
            axes.text(*filament.spine().pixels[-1], str(track or ""), color=colour, fontsize=7, transform=grid)
        axes.figure.legend(loc="outside lower center", ncols=3, fontsize="small")
        axes.set_title(frame.viewpoint.isot)
        return axes

    def save_movie(self, images: Iterable[HalphaCube | GenericMap], path: PathLike) -> Path:
        """Write a GIF of the disk with its identities, from the frames' Maps or cubes in any order.

        Parameters
        ----------
        images : iterable of Map or HalphaCube
            The observations, in any order.
        path : path-like
            Its name must end in ``.gif``.

        Returns
        -------
        pathlib.Path
        """
        frames = {frame.viewpoint.isot: frame for frame in self.frames}
        drawn = {
            time: pictures.draw_frame(
                pictures.turned_like(image, frames[time].disk),
                map(pictures.Sketch.of, frames[time].filaments),
                self.names_in(frames[time]),
                pictures.MOVIE_SIDE,
            )
            for time, image in pictures.images_at(frames, images)
        }
        return pictures.save_gif([drawn[time] for time in sorted(drawn)], Path(path))
