"""What happened to each track. The rules are spelled out in the documentation's page on tracking."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import networkx as nx
import numpy as np

from chasefil.filaments.filament import Filament
from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.tracking.frames import Frame, Sighting, remembered
from chasefil.tracking.places import LIMB_MU, Footprint, Place

REMNANT = 0.4  # the share of its recent area below which a filament counts as gone
#: Days over which a loss must last, as far as the frames go; after an eruption a channel refills in a few days.
WATCH_DAYS = 2.2
WATCH_SAMPLES = 10  # frames that are looked at: at a cadence of a minute, a watch holds a thousand
RECENT_DAYS = 4 / 24  # longer than an eruption takes, so that one seen in many small steps is still a sudden loss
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

    def _beginning(self, track: int) -> Iterator[Event]:
        step, pieces = min(self.histories[track].items())
        if self._after_gap[step]:
            return
        footprint = Footprint(pieces, self.frames[step])
        before = Place(footprint, self.frames[step - 1])
        if before.where == "east":
            yield Event(step, track, "rotated_in")
        elif not before.is_occupied and (empty := self._empty_steps(footprint, self._watch(step, -1))):
            yield Event(empty[0] + 1, track, "formed")

    def _endings(self, track: int, areas: dict[int, float]) -> Iterator[Event]:
        history, steps = self.histories[track], sorted(areas)
        days, sizes = self._days[steps], np.array([areas[step] for step in steps])
        quiet_until = 0
        for index, step in enumerate(steps):
            if step + 1 == len(self.frames) or self._after_gap[step + 1] or step < quiet_until:
                continue
            start = min(max(index - 2, 0), bisect_left(days, days[index] - RECENT_DAYS))
            recent, usual = steps[start : index + 1], float(np.median(sizes[start : index + 1]))
            is_last = step == steps[-1]
            if not is_last and (areas.get(step + 1, 0) >= REMNANT * usual or usual < CERTAIN_AREA):
                continue
            whole = max(seen for seen in recent if areas[seen] >= usual)
            footprint, watched = Footprint(history[whole], self.frames[whole]), self._watch(step, 1)
            before, after = (Place(footprint, frame) for frame in self.frames[step : step + 2])
            if after.where == "west" and is_last:
                yield Event(step + 1, track, "rotated_out")
            if before.where != "disk" or after.where != "disk":
                continue
            if any(areas.get(later, 0) >= REMNANT * usual for later in watched) or after.is_occupied:
                continue
            # What is in view for one frame alone may never have been there.
            established = step == 0 or any(Place(footprint, self.frames[seen]).where == "disk" for seen in recent[:-1])
            if self._was_fast(history, step):
                quiet_until = watched.stop
                yield Event(step + 1, track, "erupted")
            elif (
                established
                and (empty := self._empty_steps(footprint, watched))
                and (len(empty) > 1 or self._was_steady(areas, empty[0] - 1))
            ):
                quiet_until = watched.stop
                yield Event(empty[0], track, "disappeared")

    def _watch(self, step: int, direction: int) -> range:
        """The steps that show whether a change at ``step`` lasts: the nearest on one side, and those soon beyond."""
        end = step + 2 * direction
        while 0 <= end < len(self.frames):
            days = abs(self._days[end] - self._days[step])
            if days > WATCH_DAYS or not remembered(abs(end - step), days):
                break
            end += direction
        return range(step + direction, end, direction)

    def _empty_steps(self, footprint: Footprint, watched: range) -> range:
        """The far part of a watch, in which a filament's place is empty. The watch ends where the place leaves view.

        Chance darkens or clears a place in a frame now and then, so the cut is the one that most samples agree with.
        """
        samples = np.unique(np.geomspace(1, len(watched), WATCH_SAMPLES).round().astype(int)) - 1
        places = (Place(footprint, self.frames[watched[sample]]) for sample in samples)
        empty = np.array([place.is_empty for place in takewhile(lambda place: place.where == "disk", places)], bool)
        cut = len(empty) - np.cumsum(np.r_[0, np.where(empty[::-1], 1, -1)]).argmax()
        if cut == len(empty):
            return range(0)
        between = samples[cut - 1] + 1 if cut else 0, samples[cut]
        first = bisect_left(watched, True, *between, key=lambda step: Place(footprint, self.frames[step]).is_empty)
        steps = watched[first : samples[len(empty) - 1] + 1]
        return range(0) if self._after_gap[steps[0] + (watched.step < 0)] else steps

    def _was_steady(self, areas: Mapping[int, float], last: int) -> bool:
        """Whether a filament held its size up to ``last``. One that has just dwindled or flickered may well return."""
        first = min(areas)
        lately = [areas.get(step, 0) for step in (last, *self._watch(last, -1)) if step >= first]
        return lately[0] >= STEADY * float(np.median(lately)) and min(lately) >= REMNANT * max(lately)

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
