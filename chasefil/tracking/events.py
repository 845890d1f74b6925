"""What happens to each track, read one frame at a time. The documentation's page on tracking spells out the rules.

An event that later frames could withdraw stays open as a `_Case`. Each new frame is put to the open cases, and no
frame is read again except to date a change.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from chasefil.filaments.filament import Filament
from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.tracking.frames import Frame, remembered
from chasefil.tracking.ledger import Event, Ledger, pack_state, unpack_state
from chasefil.tracking.overlap import Verdict
from chasefil.tracking.places import LIMB_MU, Footprint, Place

REMNANT = 0.4  # the share of its recent area below which a filament counts as gone
#: Days over which a loss must last, as far as the frames go; after an eruption a channel refills in a few days.
WATCH_DAYS = 2.2
#: The frames of a watch that are looked at, from 0: at a cadence of a minute, a watch holds a thousand.
WATCH_SAMPLES = np.unique(np.round(1.5 ** np.arange(30)).astype(int) - 1).tolist()
RECENT_DAYS = 4 / 24  # longer than an eruption takes, so that one seen in many small steps is still a sudden loss
STEADY = 0.7  # of its recent area, which a filament must still have had if only one frame shows it gone
CERTAIN_AREA = 1000.0  # arcsec²: a smaller filament that is seen only once may be noise
ERUPTING_SHARE, ERUPTION_DAYS = 0.3, 3 / 24
#: A pause between valid frames is a data gap if it is over this many usual pauses and this many days, and always
#: if it is over the last.
GAP_PAUSES, GAP_DAYS, ALWAYS_GAP_DAYS = 2.5, 1.25, 3.0
USUAL_PAUSES = 30  # the latest, whose median is the usual one


class _Seen(NamedTuple):
    """A track in one step of the sequence: its area as at disk centre, and whether it moved as in an eruption."""

    step: int
    area: float
    fast: bool


@dataclass
class _Case:
    """A change to a track that was last as before at ``step``, with the event that it amounts to so far."""

    track: int
    step: int
    event: Event | None = None
    #: Whether the track must be over for good, rather than dwindle to under ``REMNANT`` of its ``usual`` area.
    must_end: bool = True
    usual: float = 0.0
    #: For a loss that only an empty place can prove: the step of its footprint, and what each sample showed.
    whole: int | None = None
    empty: list[bool] = field(default_factory=list)


def _unforeshortened_area(filament: Filament) -> float:
    """In arcsec², as at disk centre, so that turning towards the limb is not taken for fading."""
    rows, columns = (np.array([(side.start + side.stop) / 2]) for side in filament.box)
    return float(filament.area.value / max(filament.disk.mu(rows, columns)[0], LIMB_MU))


class Chronicle:
    """Reads events from the ledger's sequence, as each of its steps is added."""

    def __init__(self, ledger: Ledger, state: bytes | None = None) -> None:
        self.ledger = ledger
        self.histories: dict[int, list[_Seen]] = defaultdict(list)
        #: By track, its one open loss, merger and split.
        self.losses: dict[int, _Case] = {}
        self.mergers: dict[int, _Case] = {}
        self.splits: dict[int, _Case] = {}
        #: The small tracks that have been seen only once, with that step.
        self.unproven: dict[int, int] = {}
        if state is not None:
            (unproven, *cases), seen = unpack_state(state)
            for track, step, area, fast in seen.tolist():
                self.histories[int(track)].append(_Seen(int(step), area, bool(fast)))
            self.unproven = dict(unproven)
            self.losses, self.mergers, self.splits = (
                {track: _Case(track, step, event and Event(*event), *rest) for track, step, event, *rest in kind}
                for kind in cases
            )

    def state(self) -> bytes:
        """What a later run needs to go on."""
        seen = np.array([(track, *one) for track, history in self.histories.items() for one in history], float)
        cases = [list(map(astuple, kind.values())) for kind in (self.losses, self.mergers, self.splits)]
        return pack_state([list(self.unproven.items()), *cases], seen)

    def unconfirmed(self) -> list[Event]:
        """The events that later frames could still withdraw."""
        return [case.event for kind in (self.losses, self.mergers, self.splits) for case in kind.values() if case.event]

    def add(self, step: int, verdict: Verdict) -> list[Event]:
        """Take in the next step, and give the events that it confirms."""
        present = defaultdict(list)
        for filament in self._frame(step).filaments:
            present[verdict.names[filament.label]].append(filament)
        present.pop(0, None)
        before = [track for track, history in self.histories.items() if history[-1].step == step - 1]
        newborn = [track for track in present if track not in self.histories and self._is_born_at(track, step)]
        for track, pieces in present.items():
            shares = np.nan_to_num([one.known.get("fast_share", 0) for one in pieces])
            fast = bool(
                shares.any() and np.average(shares, weights=[one.area.value for one in pieces]) >= ERUPTING_SHARE
            )
            self.histories[track].append(_Seen(step, sum(map(_unforeshortened_area, pieces)), fast))

        confirmed = [*self._beginnings(step, newborn, present), *self._review(step, present)]
        if not self._is_after_gap(step):
            for track in before:
                if track not in self.unproven and not (track in self.losses and self.losses[track].event):
                    self._open_loss(track, step - 1)
        self._open_splits_and_mergers(step, verdict, present)
        confirmed += [
            self._event("same_as", younger, step, self._last(younger), other=older)
            for younger, older in verdict.same
            if younger in self.histories
        ]
        self._forget(step)
        return confirmed

    def _frame(self, step: int) -> Frame:
        return self.ledger.frame(self.ledger.sequence[step].id)

    def _days(self, first: int, last: int) -> float:
        return self.ledger.sequence[last].days - self.ledger.sequence[first].days

    def _last(self, track: int) -> int:
        return self.histories[track][-1].step

    def _is_born_at(self, track: int, step: int) -> bool:
        return self.ledger.born(track) >= self.ledger.sequence[max(step - 1, 0)].days + 1e-9 * bool(step)

    def _is_after_gap(self, step: int) -> bool:
        if step == 0:
            return True
        if self._days(step - 1, step) <= GAP_DAYS:
            return False
        pauses = np.diff([entry.days for entry in self.ledger.sequence[max(step - USUAL_PAUSES, 0) : step + 1]])
        return bool(pauses[-1] > min(GAP_PAUSES * np.median(pauses), ALWAYS_GAP_DAYS))

    def _is_watched(self, step: int, other: int) -> bool:
        """Whether ``other`` shows if a change at ``step`` lasts: it is the next step, or one soon beyond."""
        apart, days = abs(other - step), abs(self._days(step, other))
        return apart <= 1 or (days <= WATCH_DAYS and bool(remembered(apart, days)))

    def _footprint(self, track: int, step: int) -> Footprint:
        return footprint_of(self.ledger, track, self.ledger.sequence[step].id)

    def _event(
        self,
        name: str,
        track: int,
        step: int,
        seen: int,
        whole: int | None = None,
        other: int = 0,
        lost: float = np.nan,
    ) -> Event:
        shown, seen, whole = (self.ledger.sequence[one].id for one in (step, seen, seen if whole is None else whole))
        return event_of(self.ledger, name, track, other, (shown, seen, whole), lost)

    def _beginnings(self, step: int, newborn: Sequence[int], present: dict[int, list[Filament]]) -> Iterator[Event]:
        proven = [(track, self.unproven.pop(track)) for track in present if track in self.unproven]
        for track in newborn:
            if sum(one.area.value for one in present[track]) >= CERTAIN_AREA:
                proven.append((track, step))
            else:
                self.unproven[track] = step
        for track, first in proven:
            if self._is_after_gap(first):
                continue
            footprint = self._footprint(track, first)
            before = Place(footprint, self._frame(first - 1))
            if before.where == "east":
                yield self._event("rotated_in", track, first, first)
            elif not before.is_occupied:
                watch = range(first - 1, self._watch_back(first) - 1, -1)
                samples = sorted({*takewhile(len(watch).__gt__, WATCH_SAMPLES), len(watch) - 1})
                places = (Place(footprint, self._frame(watch[sample])) for sample in samples)
                empty = [place.is_empty for place in takewhile(lambda place: place.where == "disk", places)]
                if steps := self._empty_steps(footprint, watch, samples, empty):
                    yield self._event("formed", track, steps[0] + 1, first)

    def _watch_back(self, step: int) -> int:
        """The earliest step of the watch that runs back from one."""
        return bisect_left(range(step), True, key=lambda earlier: self._is_watched(step, earlier))

    def _empty_steps(self, footprint: Footprint, watch: range, samples: Sequence[int], empty: Sequence[bool]) -> range:
        """The far part of a watch, in which a filament's place is empty.

        Chance darkens or clears a place in a frame now and then, so the cut is the one that most samples agree with.
        """
        cut = len(empty) - int(np.cumsum(np.r_[0, np.where(empty[::-1], 1, -1)]).argmax())
        if cut == len(empty):
            return range(0)
        between = samples[cut - 1] + 1 if cut else 0, samples[cut]
        first = bisect_left(watch, True, *between, key=lambda step: Place(footprint, self._frame(step)).is_empty)
        steps = watch[first : samples[len(empty) - 1] + 1]
        return range(0) if self._is_after_gap(steps[0] + (watch.step < 0)) else steps

    def _open_loss(self, track: int, step: int) -> None:
        """Open a case if a track that was seen at ``step`` has gone, or mostly gone, in the step after."""
        history = self.histories[track]
        left = history[-1].area if history[-1].step > step else 0
        if left >= REMNANT * max(one.area for one in history):
            return
        past = history[:-1] if left else history
        recent = past[
            min(max(len(past) - 3, 0), bisect_left(past, -RECENT_DAYS, key=lambda one: self._days(step, one.step))) :
        ]
        usual = float(np.median([one.area for one in recent]))
        if left and (left >= REMNANT * usual or usual < CERTAIN_AREA):
            return
        whole = max(one.step for one in recent if one.area >= usual)
        footprint = self._footprint(track, whole)
        before, after = (Place(footprint, self._frame(one)) for one in (step, step + 1))
        case = _Case(track, step, None, usual < CERTAIN_AREA, usual)
        if after.where == "west" and not left:
            self.losses[track] = _Case(track, step, self._event("rotated_out", track, step + 1, step, whole))
        elif before.where != "disk" or after.where != "disk" or after.is_occupied:
            return
        elif any(one.fast and self._days(one.step, step) <= ERUPTION_DAYS for one in history):
            case.event = self._event("erupted", track, step + 1, step, whole, lost=1 - left / usual)
            self.losses[track] = case
        # What is in view for one frame alone may never have been there.
        elif step == 0 or any(Place(footprint, self._frame(one.step)).where == "disk" for one in recent[:-1]):
            case.whole, self.losses[track] = whole, case
            self._sample(case, step + 1)

    def _sample(self, case: _Case, step: int) -> None:
        """Look at a lost filament's place, if this step is the next sample of its watch."""
        if case.whole is None or step - case.step - 1 != WATCH_SAMPLES[len(case.empty)]:
            return
        footprint = self._footprint(case.track, case.whole)
        place = Place(footprint, self._frame(step))
        if place.where != "disk":  # and then no later step is the next sample
            return
        case.empty.append(place.is_empty)
        steps = self._empty_steps(footprint, range(case.step + 1, step + 1), WATCH_SAMPLES, case.empty)
        if len(steps) > 1 or (steps and self._was_steady(case.track, steps[0] - 1)):
            left = max((one.area for one in self.histories[case.track] if one.step >= steps[0]), default=0)
            case.event = self._event(
                "disappeared", case.track, steps[0], case.step, case.whole, lost=1 - left / case.usual
            )
        else:
            case.event = None

    def _was_steady(self, track: int, last: int) -> bool:
        """Whether a filament held its size up to ``last``. One that has just dwindled or flickered may well return."""
        areas, born = {one.step: one.area for one in self.histories[track]}, self.ledger.born(track)
        steps = range(last, self._watch_back(last) - 1, -1)
        lately = [areas.get(step, 0) for step in steps if self.ledger.sequence[step].days >= born]
        return lately[0] >= STEADY * float(np.median(lately)) and min(lately) >= REMNANT * max(lately)

    def _review(self, step: int, present: dict[int, list[Filament]]) -> Iterator[Event]:
        """Withdraw, confirm or carry on each open case."""
        splits, self.splits = self.splits, {}
        # A gap that closes again in the next frame was the detection's, not the filament's.
        yield from (case.event for track, case in splits.items() if case.event and len(present.get(track, ())) > 1)
        for cases in (self.losses, self.mergers):
            for track, case in list(cases.items()):
                is_watched = self._is_watched(case.step, step)
                is_open = remembered(step - case.step, self._days(case.step, step)) if case.must_end else is_watched
                if (
                    is_open
                    and track in present
                    and (case.must_end or self.histories[track][-1].area >= REMNANT * case.usual)
                ):
                    del cases[track]
                    continue
                if is_watched:
                    self._sample(case, step)
                if not is_open:
                    del cases[track]
                    if case.event:
                        # What is left is the track's size from now on, or the same loss would be found again.
                        self.histories[track][:] = [one for one in self.histories[track] if one.step > case.step]
                        yield case.event
                    if not self.histories[track]:
                        del self.histories[track]

    def _open_splits_and_mergers(self, step: int, verdict: Verdict, present: dict[int, list[Filament]]) -> None:
        areas = {one.label: one.area.value for one in self._frame(step).filaments}
        children, last = defaultdict(list), self.ledger.sequence[step - 1].id
        names = {frame: self.ledger.names(frame) for frame in {parent.frame for _, parent in verdict.parents}}
        for label, parent in verdict.parents:
            track, other = verdict.names[label], names[parent.frame][parent.label]
            if track == other and parent.frame == last and areas[label] >= SMALLEST_TRACKED:
                children[track, parent].append(label)
            elif other not in present and other in self.histories and other not in self.mergers:
                seen = self._last(other)
                pieces = self._footprint(other, seen).pieces if self.ledger.sequence[seen].id == parent.frame else ()
                if any(one.label == parent.label and one.area.value >= SMALLEST_TRACKED for one in pieces):
                    self.mergers[other] = _Case(other, seen, self._event("merged", other, step, seen, other=track))
        for (track, _), labels in children.items():
            if len(labels) > 1:
                self.splits[track] = _Case(track, step - 1, self._event("split", track, step, step - 1))

    def _forget(self, step: int) -> None:
        """Keep of each track what a later rule can ask for: the longest watch, and three sightings before it."""
        oldest = min(self._watch_back(max(step - 1, 0)), step - 1)
        for track, history in list(self.histories.items()):
            last = history[-1].step
            if not remembered((step - last) // 2, self._days(last, step) / 2):
                del self.histories[track]
                self.unproven.pop(track, None)
            elif len(history) > 4 and history[3].step < oldest:
                del history[0]


def footprint_of(ledger: Ledger, track: int, frame: int) -> Footprint:
    """A track's pieces in the frame of that id."""
    names, held = ledger.names(frame), ledger.frame(frame)
    return Footprint([one for one in held.filaments if names.get(one.label) == track], held)


def event_of(ledger: Ledger, name: str, track: int, other: int, frames: tuple[int, int, int], lost: float) -> Event:
    """An event with its columns. ``frames`` are as in `Event`."""
    shown, seen = (ledger.frame(frame) for frame in frames[:2])
    values = {"time": shown.viewpoint.isot, "last_seen": seen.viewpoint.isot, "lost_fraction": lost}
    values |= footprint_of(ledger, track, frames[2]).columns(seen)
    return Event(ledger.entry(frames[0]).days, track, name, other, *frames, values)
