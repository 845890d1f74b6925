"""What happened to each track. The rules are spelled out in the documentation's page on tracking."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from chasefil.filaments.filament import Filament
from chasefil.tracking.frames import SMALLEST_TRACKED, Frame, Sighting, anchors_of, points_of, remembered, tolerance
from chasefil.tracking.rotation import Anchors

LIMB_MU = 0.35  # about 70 degrees from disk centre, beyond which filaments come and go by projection alone
REMNANT = 0.4  # the share of its recent area below which a filament counts as gone
STILL_THERE = 0.5  # the share of its place that other detections must cover for it to count as present after all
#: Days over which a loss must last, as far as the frames go; after an eruption a channel refills in a few days.
WATCH_DAYS = 2.2
STEADY = 0.7  # of its recent area, which a filament must still have had if only one frame shows it gone
CERTAIN_AREA = 1000.0  # arcsec²: a smaller filament that is seen only once may be noise
ERUPTING_SHARE, ERUPTION_DAYS = 0.3, 3 / 24
#: A pause between sound frames is a data gap if it is over this many usual pauses and this many days, and always
#: if it is over the last.
GAP_PAUSES, GAP_DAYS, ALWAYS_GAP_DAYS = 2.5, 1.25, 3.0


class Event(NamedTuple):
    """``step`` counts the sound frames; ``other`` is 0 where no other track is involved."""

    step: int
    track: int
    name: str
    other: int = 0


def _unforeshortened_area(filament: Filament) -> float:
    """In arcsec², as at disk centre, so that turning towards the limb is not taken for fading."""
    rows, columns = (np.array([(side.start + side.stop) / 2]) for side in filament.box)
    return float(filament.area.value / max(filament.disk.mu(rows, columns)[0], LIMB_MU))


@dataclass(frozen=True)
class Chronicle:
    """Reads events from the sound frames, in order of time, and the lineage graph."""

    frames: Sequence[Frame]
    graph: nx.DiGraph
    #: For each track, its filaments at each step at which it was seen.
    histories: Mapping[int, Mapping[int, list[Filament]]]

    def events(self) -> list[Event]:
        """All events, in order of time."""
        events = list(self._splits_and_mergers())
        for track, history in self.histories.items():
            if len(history) > 1 or sum(one.area.value for one in history[min(history)]) >= CERTAIN_AREA:
                areas = {step: sum(map(_unforeshortened_area, pieces)) for step, pieces in history.items()}
                events += [*self._beginning(track), *self._endings(track, areas)]
        return sorted(set(events))

    @cached_property
    def _days(self) -> np.ndarray:
        return np.array([frame.viewpoint.days for frame in self.frames])

    @cached_property
    def _after_gap(self) -> np.ndarray:
        pauses = np.diff(self._days)
        usual = np.median(pauses) if len(pauses) else 0
        return np.r_[True, pauses > min(max(GAP_PAUSES * usual, GAP_DAYS), ALWAYS_GAP_DAYS)]

    def _place(self, anchors: Anchors, step: int) -> tuple[str, np.ndarray]:
        """Where some points fall in a frame: ``"disk"``, the ``"east"`` or ``"west"`` limb, or ``"unseen"``."""
        sky, mu = anchors.seen_from(self.frames[step].viewpoint)
        if mu.mean() < LIMB_MU:
            return ("west" if sky[:, 0].mean() > 0 else "east"), sky
        return ("disk" if self.frames[step].shows(sky).mean() > 0.8 else "unseen"), sky

    def _is_occupied(self, sky: np.ndarray, step: int, days: float) -> bool:
        """Whether any detections, of whatever track, lie at the given points."""
        frame, reach = self.frames[step], float(tolerance(days)) / 2
        pixels = frame.disk.to_pixels(sky)
        (left, bottom), (right, top) = pixels.min(0), pixels.max(0)
        near = [
            points_of(one)
            for one in frame.filaments
            if one.box[0].start <= top
            and one.box[0].stop >= bottom
            and one.box[1].start <= right
            and one.box[1].stop >= left
        ]
        return bool(near) and (KDTree(np.vstack(near)).query(sky)[0] < max(reach, 3)).mean() > STILL_THERE

    def _beginning(self, track: int) -> Iterator[Event]:
        step, pieces = min(self.histories[track].items())
        if not self._after_gap[step]:
            anchors = anchors_of(pieces)
            place, sky = self._place(anchors, step - 1)
            if place == "east":
                yield Event(step, track, "rotated_in")
            elif place == "disk" and not self._is_occupied(sky, step - 1, self._days[step] - self._days[step - 1]):
                yield Event(step, track, "formed")

    def _endings(self, track: int, areas: dict[int, float]) -> Iterator[Event]:
        history, steps = self.histories[track], sorted(areas)
        quiet_until = 0
        for index, step in enumerate(steps):
            if step + 1 == len(self.frames) or self._after_gap[step + 1] or step < quiet_until:
                continue
            recent = steps[max(index - 2, 0) : index + 1]
            usual = float(np.median([areas[seen] for seen in recent]))
            is_last = step == steps[-1]
            if not is_last and (areas.get(step + 1, 0) >= REMNANT * usual or usual < CERTAIN_AREA):
                continue
            fullest = max(recent, key=areas.__getitem__)
            anchors, watched = anchors_of(history[fullest]), self._watch_after(step)
            place, sky = self._place(anchors, step + 1)
            if place == "west" and is_last:
                yield Event(step + 1, track, "rotated_out")
            if place != "disk" or self._place(anchors, step)[0] != "disk":
                continue
            returns = any(areas.get(later, 0) >= REMNANT * usual for later in watched)
            if returns or self._is_occupied(sky, step + 1, self._days[step + 1] - self._days[fullest]):
                continue
            established = index > 0 or step == 0  # what comes and goes within a frame may never have been there
            fast = self._was_fast(history, step)
            if fast or (established and (len(watched) > 1 or areas[step] >= STEADY * usual)):
                quiet_until = watched.stop
                yield Event(step + 1, track, "erupted" if fast else "disappeared")

    def _watch_after(self, step: int) -> range:
        """The steps that must all lack a filament for it to be gone after ``step``: the next, and those soon after."""
        end = step + 2
        while end < len(self.frames):
            days = self._days[end] - self._days[step]
            if days > WATCH_DAYS or not remembered(end - step, days):
                break
            end += 1
        return range(step + 1, end)

    def _was_fast(self, history: Mapping[int, list[Filament]], last: int) -> bool:
        for step, pieces in history.items():
            if step == last + 1 or 0 <= self._days[last] - self._days[step] <= ERUPTION_DAYS:
                shares = np.nan_to_num([one.known.get("fast_share", 0) for one in pieces])
                if np.average(shares, weights=[one.area.value for one in pieces]) >= ERUPTING_SHARE:
                    return True
        return False

    def _splits_and_mergers(self) -> Iterator[Event]:
        nodes = self.graph.nodes
        steps = {frame.number: step for step, frame in enumerate(self.frames)}

        def sizeable(sightings: Iterator[Sighting]) -> list[Sighting]:
            return [sighting for sighting in sightings if nodes[sighting]["area"] >= SMALLEST_TRACKED]

        for sighting, track in nodes(data="track"):
            step, history = steps[sighting.frame], self.histories[track]
            for parent in sizeable(self.graph.predecessors(sighting)):
                other = nodes[parent]["track"]
                if other != track and max(self.histories[other]) == steps[parent.frame]:
                    yield Event(step, other, "merged", track)
            children = [child for child in sizeable(self.graph.successors(sighting)) if steps[child.frame] == step + 1]
            # A gap that closes again in the next frame was the detection's, not the filament's.
            lasting = step + 2 == len(self.frames) or len(history.get(step + 2, ())) > 1
            if lasting and sum(nodes[child]["track"] == track for child in children) > 1:
                yield Event(step + 1, track, "split")
