"""All the tracks of a sequence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from astropy.table import QTable

from chasefil._util import plotting
from chasefil._util.columns import Heading, make_table
from chasefil._util.files import PathLike
from chasefil.exceptions import InputError
from chasefil.filaments.columns import CLOUD_COLUMNS, LABEL, SHAPE_COLUMNS, TIME, TRACK
from chasefil.filaments.filament import Filament
from chasefil.tracking.events import Chronicle
from chasefil.tracking.frames import Frame, Links, Sighting, anchors_of
from chasefil.tracking.track import Track
from chasefil.visualization import pictures

FRAME = {"frame": Heading("The catalogue's place in the input, from 0", kind=int)}
EVENT_COLUMNS = {
    "time": Heading("The first frame that shows the change, in UTC", kind=TIME["time"].kind),
    **TRACK,
    "event": Heading("formed, rotated_in, split, merged, rotated_out, disappeared or erupted", kind=str),
    "other_track": Heading("The track that it merged into; 0 is none", kind=int),
}


class Tracks:
    """The result of `FilamentTracker.track`: ``tracks[n]`` is the `Track` whose identity is ``n``, from 1."""

    def __init__(self, frames: Sequence[Frame], links: Links, method: str, events: QTable | None = None) -> None:
        self._stored_events = events
        self.frames, self.method, self._edges = tuple(frames), method, links.edges
        numbers = {track: number for number, track in enumerate(dict.fromkeys(links.tracks.values()), 1)}
        #: The track of each (frame, label) that has one.
        self.identities = {sighting: numbers[track] for sighting, track in links.tracks.items()}
        self._sound = [frame for frame in frames if not frame.suspect]
        self._histories: dict[int, dict[int, list[Filament]]] = {
            number: defaultdict(list) for number in numbers.values()
        }
        for step, frame in enumerate(self._sound):
            for filament in frame.filaments:
                if track := self.track_of(frame.number, filament.label):
                    self._histories[track][step].append(filament)

    def __repr__(self) -> str:
        return f"<Tracks: {len(self)} track(s) through {len(self.frames)} frame(s), by {self.method}>"

    def __len__(self) -> int:
        return len(self._histories)

    def __iter__(self) -> Iterator[Track]:
        return (self[number] for number in self._histories)

    def __getitem__(self, number: int) -> Track:
        if number not in self._histories:
            raise InputError(f"there is no track {number}: they run from 1 to {len(self)}")
        return Track(int(number), tuple(map(tuple, self._histories[number].values())))

    def track_of(self, frame: int, label: int) -> int:
        """The identity of a filament, by its catalogue's place in the input and its label; 0 is none."""
        return self.identities.get(Sighting(frame, label), 0)

    def names_in(self, frame: Frame) -> dict[int, int]:
        """The identity of each label in one of `frames`."""
        return {filament.label: self.track_of(frame.number, filament.label) for filament in frame.filaments}

    def to_table(self) -> QTable:
        """A row for each filament in each frame, in order of time."""
        rows = [
            {**filament.measurements(), "frame": frame.number, "track": self.track_of(frame.number, filament.label)}
            for frame in self.frames
            for filament in frame.filaments
        ]
        cloud = CLOUD_COLUMNS if any("velocity" in row for row in rows) else {}
        table = make_table(rows, FRAME | TIME | LABEL | TRACK | SHAPE_COLUMNS | cloud)
        table.meta["tracker"] = self.method
        return table

    @cached_property
    def graph(self) -> nx.DiGraph:
        """The lineage. A node is a (frame, label) with its ``track``, ``time`` and ``area`` in arcsec².

        An edge runs forward in time, and its ``link`` is the HEK's word for how the later node relates to the
        earlier: ``follows``, ``merges_from`` or ``splits_from``.
        """
        graph = nx.DiGraph()
        for frame in self._sound:
            for filament in frame.filaments:
                if track := self.track_of(frame.number, filament.label):
                    node = Sighting(frame.number, filament.label)
                    graph.add_node(node, track=track, time=frame.viewpoint.isot, area=float(filament.area.value))
        graph.add_edges_from(self._edges)
        for parent, child, edge in graph.edges(data=True):
            merges, splits = graph.in_degree[child] > 1, graph.out_degree[parent] > 1
            edge["link"] = "merges_from" if merges else "splits_from" if splits else "follows"
        return graph

    @cached_property
    def events(self) -> QTable:
        """A row for each event: ``time``, ``track``, ``event`` and ``other_track``."""
        if self._stored_events is not None:
            return self._stored_events
        rows = [
            dict(zip(EVENT_COLUMNS, (self._sound[step].viewpoint.isot, *event), strict=True))
            for step, *event in Chronicle(self._sound, self.graph, self._histories).events()
        ]
        return make_table(rows, EVENT_COLUMNS)

    def _first_wcs(self) -> Any:
        if not self._sound:
            raise InputError("there is no sound frame to draw")
        return self._sound[0].disk.wcs

    def plot(self, axes: Any = None) -> Any:
        """Draw each track's path across the sky, on new WCS axes or on those of any Map."""
        axes = plotting.sky_axes(self._first_wcs(), axes)
        disk = self._sound[0].disk
        grid, angle = plotting.from_grid(axes, disk.wcs), np.linspace(0, 2 * np.pi, 181)
        limb = disk.to_pixels(disk.limb * np.c_[np.cos(angle), np.sin(angle)])
        axes.plot(*limb.T, color="0.6", linewidth=0.8, transform=grid)
        for track in self:
            path = disk.to_pixels(track.centroids())
            (line,) = axes.plot(*path.T, ".-", markersize=3, linewidth=1, transform=grid)
            if len(path) > 1:
                axes.text(*path[-1], f" {track.number}", color=line.get_color(), fontsize=7, transform=grid)
        return axes

    def plot_step(self, step: int = 1, axes: Any = None) -> Any:
        """Draw one step, counted in sound frames from 1: the filaments predicted, detected and matched."""
        if not 1 <= step < len(self._sound):
            raise InputError(f"step must be from 1 to {len(self._sound) - 1}")
        before, frame = self._sound[step - 1 : step + 1]
        axes = plotting.sky_axes(frame.disk.wcs, axes)
        grid, known = plotting.from_grid(axes, frame.disk.wcs), set(self.names_in(before).values()) - {0}
        if before.filaments:
            sky, mu = anchors_of(before.filaments, before.disk).seen_from(frame.viewpoint)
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

    def save_movie(self, images: Iterable[Any], path: PathLike) -> Path:
        """Write a GIF of the disk with its identities, from the frames' Maps or cubes in any order."""
        frames = {frame.viewpoint.isot: frame for frame in self.frames}
        drawn = {
            time: pictures.draw_frame(image, frames[time].filaments, self.names_in(frames[time]), pictures.MOVIE_SIDE)
            for time, image in pictures.images_at(frames, images)
        }
        return pictures.save_gif([drawn[time] for time in sorted(drawn)], Path(path))
