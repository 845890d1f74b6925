"""What happens to each track, read one frame at a time. The documentation's page on tracking spells out the rules.

An event that later frames could withdraw stays open as a `_Case`, and each new frame is put to the open cases.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from chasefil.filaments.filament import Filament
from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.tracking.event_rows import event_of, footprint_of
from chasefil.tracking.flight import shift_between
from chasefil.tracking.frames import REMEMBERED_DAYS, SPACING, Frame, remembered
from chasefil.tracking.ledger import Event, Ledger, pack_state, unpack_state
from chasefil.tracking.overlap import PIECE_GAP, Verdict
from chasefil.tracking.places import Footprint, Place

#: A loss is an event if it takes this many arcsec², or this share of a filament. Smaller parts often come and go.
LARGE, MOST = 1000.0, 0.6
#: Arcsec² a day. Filaments smaller than this, times the pause between two frames, seldom outlast the pause.
TURNOVER = 650.0
RECENT_DAYS = 3 / 24  # longer than an eruption takes, so that one seen in many small steps is still one loss
SLIGHT_TURN_DAYS = 1 / 24  # in which μ at the limb changes by 0.01
#: A filament erupts if this share of it moves faster than so many km/s, which flows in a quiescent one do not reach.
ERUPTING_SHARE, ERUPTING_SPEED = 0.3, 20.0
#: Across the sky it must cover this many arcsec, which is more than seeing shifts it, within this many days.
LEAST_FLIGHT, FLIGHT_DAYS = 15.0, 0.5 / 24
#: A pause between valid frames is a data gap if it is over this many usual pauses and this many days, and always
#: if it is over the last.
GAP_PAUSES, GAP_DAYS, ALWAYS_GAP_DAYS = 2.5, 1.25, 3.0
USUAL_PAUSES = 30  # the latest, whose median is the usual one


class _Seen(NamedTuple):
    """A track in one step of the sequence: its area, and its centroid in arcsec."""

    step: int
    area: float
    x: float
    y: float


@dataclass
class _Case:
    """An event that ``step`` first showed."""

    track: int
    step: int
    event: Event
    #: For a loss, the step of the footprint that is looked for, and by how many frames those that show it gone lead.
    whole: int = -1
    lead: int = 0


def is_gap(days: np.ndarray, step: int) -> bool:
    """Whether the pause before a step of the sequence is a gap in the data."""
    if days[step] - days[step - 1] <= GAP_DAYS:
        return False
    pauses = np.diff(days[max(step - USUAL_PAUSES, 0) : step + 1])
    return bool(pauses[-1] > min(GAP_PAUSES * np.median(pauses), ALWAYS_GAP_DAYS))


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
            for track, step, *rest in seen.tolist():
                self.histories[int(track)].append(_Seen(int(step), *rest))
            self.unproven = dict(unproven)
            self.losses, self.mergers, self.splits = (
                {track: _Case(track, step, Event(*event), *rest) for track, step, event, *rest in kind}
                for kind in cases
            )

    def state(self) -> bytes:
        """What a later run needs to go on."""
        seen = np.array([(track, *one) for track, history in self.histories.items() for one in history], float)
        cases = [list(map(astuple, kind.values())) for kind in (self.losses, self.mergers, self.splits)]
        return pack_state([list(self.unproven.items()), *cases], seen)

    def unconfirmed(self) -> list[Event]:
        """The events that later frames could still withdraw."""
        return [case.event for kind in (self.losses, self.mergers, self.splits) for case in kind.values()]

    def add(self, step: int, verdict: Verdict) -> list[Event]:
        """Take in the next step, and give the events that it confirms."""
        present = defaultdict(list)
        for filament in self._frame(step).filaments:
            present[verdict.names[filament.label]].append(filament)
        present.pop(0, None)
        newborn = [track for track in present if track not in self.histories and self._is_born_at(track, step)]
        for track, pieces in present.items():
            footprint = Footprint.of(pieces, self._frame(step))
            self.histories[track].append(_Seen(step, footprint.area, *footprint.sky.mean(0).tolist()))

        confirmed = [*self._beginnings(step, newborn, present), *self._review(step, present)]
        if not self._is_after_gap(step):
            for track in self.histories.keys() - self.unproven.keys() - self.losses.keys():
                self._open_loss(track, step)
        for track in sorted(present, key=lambda track: -self.histories[track][-1].area):
            self._note_flight(track, step, present[track])
        self._open_splits_and_mergers(step, verdict, present)
        confirmed += [
            self._event("same_as", younger, step, self._last(younger), other=older)
            for younger, older in verdict.same
            if younger in self.histories and not (self._is_erupting(younger) or self._is_erupting(older))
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
        days = np.array([entry.days for entry in self.ledger.sequence[max(step - USUAL_PAUSES, 0) : step + 1]])
        return step == 0 or is_gap(days, len(days) - 1)

    def _watch_back(self, step: int) -> int:
        """The earliest step within the watch before one, or else the step before it."""
        sequence = self.ledger.sequence
        return min(bisect_left(sequence, (sequence[step].days - REMEMBERED_DAYS,)), step - 1)

    def _footprint(self, track: int, step: int) -> Footprint:
        return footprint_of(self.ledger, track, self.ledger.sequence[step].id)

    def _event(self, name: str, track: int, step: int, seen: int, whole: int | None = None, other: int = 0) -> Event:
        shown, seen, whole = (self.ledger.sequence[one].id for one in (step, seen, seen if whole is None else whole))
        return event_of(self.ledger, name, track, other, (shown, seen, whole), {})

    def _beginnings(self, step: int, newborn: Sequence[int], present: dict[int, list[Filament]]) -> Iterator[Event]:
        proven = [(track, self.unproven.pop(track)) for track in present if track in self.unproven]
        for track in newborn:
            if self.histories[track][-1].area >= LARGE:
                proven.append((track, step))
            else:
                self.unproven[track] = step
        for track, first in proven:
            if self._is_after_gap(first):
                continue
            footprint = self._footprint(track, first)
            before = Place(footprint, self._frame(first - 1))
            if before.where == "east":
                # In less time the Sun has hardly turned, and the detector has only just caught it.
                if self._days(self._watch_back(first), first) >= SLIGHT_TURN_DAYS:
                    yield self._event("rotated_in", track, first, first)
            elif not before.is_occupied and (since := self._filled_since(footprint, first)) is not None:
                yield self._event("formed", track, since, first)

    def _filled_since(self, footprint: Footprint, first: int) -> int | None:
        """The step at which a place ceased to be empty; None unless it was empty early in the watch before."""

        def is_empty(step: int) -> bool:
            return Place(footprint, self._frame(step)).repointed().is_empty

        # Chance clears a place in a frame now and then, so the early steps vote.
        watch = range(self._watch_back(first), first)
        early = watch[: len(watch) // 4 + 1]
        if 2 * sum(map(is_empty, votes := early[:: len(early) // 5 + 1])) <= len(votes):
            return None
        since = watch[0] + bisect_left(watch, True, 1, key=lambda step: not is_empty(step))
        return None if self._is_after_gap(since) else since

    def _whole(self, track: int, step: int) -> int | None:
        """The step, shortly before this one, that shows a track at its usual size."""
        past = [one for one in self.histories[track] if one.step < step]
        if not past:
            return None
        recent = past[bisect_left(past, -RECENT_DAYS, key=lambda one: self._days(past[-1].step, one.step)) :]
        usual = np.median([one.area for one in recent])
        return next(one.step for one in recent if one.area >= usual)

    def _lost_part(self, track: int, whole: int, step: int, pause: float) -> Place | None:
        """The part of a track's place that no filament holds any more, if it is enough for an event."""
        footprint = self._footprint(track, whole)
        place = Place(footprint, self._frame(step))
        least = min(LARGE, max(MOST * footprint.area, TURNOVER * pause))
        return place.vacated(least) and place.repointed().vacated(least)

    def _loss(self, case: _Case, part: Place) -> Event:
        """A case's event, with the position and the fraction of the part that is now lost."""
        event, frame = case.event, part.footprint.frame
        lost: dict[str, Any] = {"lost_fraction": part.footprint.area / event.values["area"]}
        lost["pixel"] = frame.disk.to_pixels(part.footprint.sky.mean(0)).tolist()
        return event_of(self.ledger, event.name, case.track, 0, (event.frame, event.seen, event.whole), lost)

    def _open_loss(self, track: int, step: int) -> None:
        whole = self._whole(track, step)
        if whole is None:
            return
        seen = max(one.step for one in self.histories[track] if one.step < step)
        # A filament that the detector has lost, but that is still dark, may go later.
        if seen < self._watch_back(step):
            return
        part = self._lost_part(track, whole, step, self._days(seen, step))
        if part is not None and part.is_empty and part.has_lost_matter:
            event = self._event("disappeared", track, step, seen, whole)
            case = self.losses[track] = _Case(track, step, event, whole, lead=1)
            case.event = self._loss(case, part)
        elif self._last(track) == step - 1 and Place(self._footprint(track, whole), self._frame(step)).where == "west":
            self.losses[track] = _Case(track, step, self._event("rotated_out", track, step, seen, whole))

    def _note_flight(self, track: int, step: int, pieces: Sequence[Filament]) -> None:
        """Open an eruption if a track moves fast, or make one of a loss that has just begun."""
        case = self.losses.get(track)
        if case is not None and (case.event.name != "disappeared" or self._days(case.step, step) > RECENT_DAYS):
            return
        shares = np.nan_to_num([one.known.get("fast_share", 0) for one in pieces])
        fast_area = float(shares @ [one.area.value for one in pieces])
        is_fast = fast_area >= min(ERUPTING_SHARE * self.histories[track][-1].area, LARGE)
        first = step if is_fast else self._took_off(track, step, pieces)
        if first is None or track in self.unproven or self._is_crossed(track, step):
            return
        # A filament may be in flight when it is first seen, or first after a gap.
        whole = None if self._is_after_gap(first) else self._whole(track, first)
        seen = first if whole is None else max(one.step for one in self.histories[track] if one.step < first)
        whole = first if whole is None else whole
        self.losses[track] = _Case(track, first, self._event("erupted", track, first, seen, whole), whole)
        self._sample(self.losses[track], step)
        # It has only passed in front of those.
        self.mergers = {
            other: case for other, case in self.mergers.items() if case.event.other_track != track or case.step < first
        }

    def _is_erupting(self, track: int) -> bool:
        return track in self.losses and self.losses[track].event.name == "erupted"

    def _is_crossed(self, track: int, step: int) -> bool:
        """Whether another's eruption has just touched a track, whose outline then says nothing of its own motion."""
        own = KDTree(self._footprint(track, step).sky)
        return any(
            own.query(self._footprint(other, one.step).sky)[0].min() < PIECE_GAP
            for other in filter(self._is_erupting, self.losses)
            for one in self.histories.get(other, [])[-3:]
            if self._days(one.step, step) <= FLIGHT_DAYS
        )

    def _took_off(self, track: int, step: int, pieces: Sequence[Filament]) -> int | None:
        """The first step of a fast motion across the sky that has lasted until this one, if there is one."""
        frame, (*past, now) = self._frame(step), self.histories[track]
        speed = ERUPTING_SPEED * 86400 / frame.viewpoint.kilometres_per_arcsec  # arcsec a day
        for index, then in reversed(list(enumerate(past[:-1]))):
            if (days := self._days(then.step, step)) > FLIGHT_DAYS:
                return None
            least, shift = max(LEAST_FLIGHT, speed * days), np.array([now.x - then.x, now.y - then.y])
            # The centroid is only a quick sign: a part that moves shifts it by its share.
            # Seeing and the detector make single jumps, so half way in time it must have been on its way.
            half_way = past[(index + len(past)) // 2]
            progress = np.array([half_way.x - then.x, half_way.y - then.y]) @ shift / (shift @ shift + 1e-9)
            if 0.1 < progress < 0.8 and np.hypot(*shift) >= ERUPTING_SHARE * least:
                place = Place(self._footprint(track, then.step), frame, self._jitter(then.step, step))
                moved = _moved(place, Footprint.of(pieces, frame))
                if moved is not None and np.hypot(*moved) >= least:
                    return then.step + 1
                if np.hypot(*shift) >= 2 * LEAST_FLIGHT:
                    return None
        return None

    def _jitter(self, first: int, last: int) -> tuple[float, float]:
        """The shift, beyond rotation, that three tracks or more share between two steps."""
        pairs = np.array(
            [
                (one.x, one.y, history[-1].x, history[-1].y)
                for history in self.histories.values()
                for one in history[max(first - last - 1, -len(history)) :][:1]
                if (one.step, history[-1].step) == (first, last)
            ]
        )
        if len(pairs) < 3:
            return 0, 0
        turned = Place(Footprint(pairs[:, :2], 0, self._frame(first)), self._frame(last)).sky
        return tuple(np.median(pairs[:, 2:] - turned, axis=0))

    def _sample(self, case: _Case, step: int) -> bool:
        """Put a frame to an open loss, and give whether the loss stands."""
        place = Place(self._footprint(case.track, case.whole), self._frame(step))
        part = self._lost_part(case.track, case.whole, step, self._days(max(case.step - 1, 0), case.step))
        if (
            part is not None
            and case.event.name == "disappeared"
            and not _holds(part, place, case.event.values["pixel"])
        ):
            return False  # that part is back, and another is a new loss
        if part is not None and part.is_empty:
            case.event, case.lead = self._loss(case, part), case.lead + 1
        elif case.event.name == "erupted" and not case.lead:  # it has yet to leave its place
            return self._days(case.step, step) <= RECENT_DAYS
        elif part is not None or place.where == "disk":
            case.lead = case.lead - 1 if part is not None else 0
        return case.lead > 0

    def _review(self, step: int, present: dict[int, list[Filament]]) -> Iterator[Event]:
        """Withdraw, confirm or carry on each open case."""
        splits, self.splits = self.splits, {}
        # A gap that closes again in the next frame was the detection's, not the filament's.
        yield from (case.event for track, case in splits.items() if len(present.get(track, ())) > 1)
        for cases in (self.losses, self.mergers):
            for track, case in list(cases.items()):
                if case.whole < 0:  # an ending, which stands unless the track returns
                    is_open = bool(remembered(step - case.step + 1, self._days(case.step - 1, step)))
                    stands = not (is_open and track in present)
                else:
                    is_open = self._days(case.step, step) <= REMEMBERED_DAYS
                    is_small = case.event.values["area"] < LARGE and step == case.step + 1
                    is_sampled = is_open or not case.lead or (is_small and not self._is_after_gap(step))
                    stands = not is_sampled or self._sample(case, step)
                if not (stands and is_open):
                    del cases[track]
                if stands and not is_open:
                    yield case.event
                    # What is left is the track from now on, or the same loss would be found again.
                    self.histories[track][:] = [one for one in self.histories[track] if one.step >= step - 1]
                    if not self.histories[track]:
                        del self.histories[track]

    def _open_splits_and_mergers(self, step: int, verdict: Verdict, present: dict[int, list[Filament]]) -> None:
        areas = {one.label: one.area.value for one in self._frame(step).filaments}
        children, last = defaultdict(list), self.ledger.sequence[step - 1].id
        names = {frame: self.ledger.names(frame) for frame in {parent.frame for _, parent in verdict.parents}}
        for label, parent in verdict.parents:
            track, other = verdict.names[label], names[parent.frame][parent.label]
            if other in self.losses or self._is_erupting(track):  # that says more
                continue
            if track == other and parent.frame == last and areas[label] >= SMALLEST_TRACKED:
                children[track, parent.label].append(label)
            elif other not in present and other in self.histories and other not in self.mergers:
                seen = self._last(other)
                pieces = self._frame(seen).filaments if self.ledger.sequence[seen].id == parent.frame else ()
                if any(one.label == parent.label and one.area.value >= SMALLEST_TRACKED for one in pieces):
                    self.mergers[other] = _Case(other, seen + 1, self._event("merged", other, step, seen, other=track))
        for (track, label), labels in children.items():
            if len(labels) > 1:
                before = self._frame(step - 1)
                whole = Footprint.of([one for one in before.filaments if one.label == label], before)
                gap = Place(whole, self._frame(step)).vacated(SMALLEST_TRACKED / 4)
                if gap is not None and gap.is_empty:
                    self.splits[track] = _Case(track, step, self._event("split", track, step, step - 1))

    def _forget(self, step: int) -> None:
        """Keep of each track what a later rule can ask for."""
        for track, history in list(self.histories.items()):
            last = history[-1].step
            if not remembered((step - last) // 2, self._days(last, step) / 2):
                del self.histories[track]
                self.unproven.pop(track, None)
            while len(history) > 2 and self._days(history[0].step, history[-2].step) > RECENT_DAYS + FLIGHT_DAYS:
                del history[0]


def _holds(part: Place, whole: Place, pixel: Sequence[float]) -> bool:
    """Whether a part reaches the point of the whole that is nearest to a pixel of their frame."""
    sky = whole.footprint.sky
    point = sky[KDTree(sky).query(whole.footprint.frame.disk.to_sky(np.array(pixel)))[1]]
    return bool(KDTree(part.footprint.sky).query(point)[0] < PIECE_GAP / 2)


def _moved(place: Place, now: Footprint) -> np.ndarray | None:
    """The shift of a filament from its place, or else that of the part which has left it."""
    shift = shift_between(place.sky, now.sky)
    if shift is None and now.area >= LARGE:
        left = KDTree(now.sky).query(place.sky)[0] > SPACING
        come = KDTree(place.sky).query(now.sky)[0] > SPACING
        if min(left.mean() * place.footprint.area, come.mean() * now.area) >= min(ERUPTING_SHARE * now.area, LARGE):
            return shift_between(place.sky[left], now.sky[come])
    return shift
