"""Carrying a ledger forward over its new, late and corrected frames, without changing a number that it has given."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np

from chasefil.geometry.orientation import UPRIGHT
from chasefil.tracking.compass import WITNESSES, Compass, Correction, fits, is_alike, orientation_among
from chasefil.tracking.csrt import CsrtLinker
from chasefil.tracking.event_rows import event_of, footprint_of
from chasefil.tracking.events import Chronicle
from chasefil.tracking.frames import LONGEST_GAP, REMEMBERED_DAYS, REMEMBERED_FRAMES, Frame, Names
from chasefil.tracking.ledger import Entry, Event, Evidence, Ledger, Link
from chasefil.tracking.overlap import OverlapLinker, Verdict

LINKERS: dict[str, Any] = {"overlap": OverlapLinker, "csrt": CsrtLinker}
NEIGHBOURS = 4  # frames that a late one takes its numbers from
#: Days. A frame that arrives late between two this close would hardly move an event, so those are not read again.
CLOSE_DAYS = 15 / 1440
_LOSSES = {"disappeared", "erupted"}


class Update:
    """One run's work on a ledger. `finish` stores the state from which the next goes on."""

    def __init__(self, ledger: Ledger, method: str) -> None:
        self.ledger, self.method = ledger, method
        self.linker, self.chronicle = (
            LINKERS[method](ledger, ledger.state("linker")),
            Chronicle(ledger, ledger.state("events")),
        )
        self.compass = Compass(**json.loads(stored)) if (stored := ledger.state("compass")) else None
        #: The day from which links and events must be read again.
        self._stale = np.inf
        self._unconfirmed = {_key(event) for event, _ in ledger.events("confirmed = 0")}
        self._confirmed: list[Event] = []

    def news(self) -> list[tuple[Event, bool]]:
        """The events that this update has added or confirmed, each with whether it is confirmed."""
        added = [pair for pair in self.ledger.events("confirmed = 0") if _key(pair[0]) not in self._unconfirmed]
        return sorted(added + [(event, True) for event in self._confirmed], key=lambda pair: pair[0][:3])

    @staticmethod
    def settled_before(ledger: Ledger) -> float:
        """The day before which no event can still be open."""
        last = ledger.sequence[-REMEMBERED_FRAMES - 1 :]
        return min(last[0].days, last[-1].days - REMEMBERED_DAYS) if last else np.inf

    def corrected(self, number: int, frame: Frame | None) -> None:
        """Put in a frame that has been measured again, or with None take one out."""
        ledger, entry = self.ledger, self.ledger.entry(number)
        old, names, role = ledger.frame(number), ledger.names(number), ledger.role(number)
        self._stale = min(self._stale, entry.days)
        self._unlink_from(entry)
        if frame is None:
            ledger.remove(number)
            return
        ledger.replace(number, frame)
        if not frame.oriented(old.orientation).disk.matches(old.disk):  # the user has given another north
            ledger.orient(number, UPRIGHT)
            ledger.set_evidence(number, Evidence.NONE)
            old = Frame(number, tuple(one.on(frame.disk) for one in old.filaments), frame.disk, False, None, None)
        if role != "new":
            ledger.set_role(number, "new")
            self._join(entry, earlier=(old, names))
            self._refresh_events([entry])

    def _unlink_from(self, parent: Entry) -> None:
        """Frames aside are not linked again, and would go on naming labels that are no more."""
        ledger = self.ledger
        for entry in ledger.entries[
            bisect_left(ledger.entries, parent) : bisect_left(ledger.entries, (parent.days + CLOSE_DAYS,))
        ]:
            links = ledger.links(entry.id)
            if len(kept := [link for link in links if link.earlier_frame != parent.id]) < len(links):
                ledger.identify(entry.id, ledger.names(entry.id), kept)

    def advance(self, counted: Callable[[list[Entry]], Iterable[Entry]] = iter) -> None:
        """Track the frames that are new. ``counted`` may wrap them in a progress bar."""
        ledger = self.ledger
        new = [Entry(*row) for row in ledger.database.execute("SELECT days, name, id FROM frames WHERE role = 'new'")]
        late = [entry for entry in new if ledger.sequence and entry < ledger.sequence[-1]]
        # From the known frames outwards, so that their numbers spread through a stretch that is filled in.
        late.sort(key=lambda entry: (abs(next(self._around(entry)).days - entry.days), entry))
        is_late = set(late)
        for entry in counted(late + sorted(set(new) - is_late)):
            if entry in is_late:
                self._join(entry)
            else:
                self._append(entry)
        self._catch_up()

    def adopt(self) -> None:
        """Take up frames whose tracks, links and settled events are in the ledger already."""
        self._stale = self.settled_before(self.ledger)
        self._catch_up(relink=False)
        if self.ledger.sequence:
            last = self.ledger.sequence[-1]
            self.compass = Compass(last.days, last.id)

    def finish(self) -> None:
        """Store the unconfirmed events and the state."""
        ledger = self.ledger
        before = {json.dumps(event): event for event, _ in ledger.events("confirmed = 0")}
        after = {json.dumps(event): event for event in self.chronicle.unconfirmed() if not self._is_known(event)}
        for text in before.keys() - after.keys():
            ledger.withdraw(before[text])
        for text in after.keys() - before.keys():
            ledger.record(after[text], confirmed=False)
        ledger.keep("linker", self.linker.state())
        ledger.keep("events", self.chronicle.state())
        ledger.keep("compass", json.dumps(asdict(self.compass)) if self.compass else None)

    def _around(self, entry: Entry) -> Iterator[Entry]:
        """The frames of the sequence about a time, the nearest first."""
        middle = bisect_left(self.ledger.sequence, entry)
        near = self.ledger.sequence[max(middle - NEIGHBOURS, 0) : middle + NEIGHBOURS]
        return iter(sorted(near, key=lambda other: abs(other.days - entry.days)))

    def _witnesses(self, entry: Entry, most: int) -> list[Frame]:
        near = (other for other in self._around(entry) if abs(other.days - entry.days) <= LONGEST_GAP)
        return [self.ledger.frame(other.id) for other in islice(near, most)]

    def _set_aside_if_suspect(self, entry: Entry) -> bool:
        """A suspect frame's filaments cannot be trusted to orient it, so it shares the turn of its stretch."""
        frame = self.ledger.frame(entry.id)
        if frame.suspect:
            self.ledger.set_role(entry.id, "suspect")
            self.ledger.identify(entry.id, {})
            alike = any(is_alike(frame, one) for one in self._witnesses(entry, 1))
            if self.compass and entry.days >= self.compass.start and alike:
                self.ledger.orient(entry.id, self.compass.shared(entry.days))
        return frame.suspect

    def _append(self, entry: Entry) -> None:
        """A frame that is later than all before it."""
        ledger = self.ledger
        if self._set_aside_if_suspect(entry):
            return
        witnesses = self._witnesses(entry, WITNESSES)
        if self.compass is None or not witnesses:
            self.compass = Compass(entry.days, entry.id)
        else:
            key = ledger.frame(self.compass.key) if ledger.role(self.compass.key) == "sequence" else witnesses[0]
            was_sure = self.compass.is_sure
            orientation, correction = self.compass.orient(ledger.frame(entry.id), witnesses, key)
            if correction is not None:
                self._correct_stretch(self.compass, correction)
            ledger.orient(entry.id, orientation)
            self._weigh(entry, self.compass.is_sure)
            for other in self._stretch(self.compass) if self.compass.is_sure and not was_sure else ():
                if ledger.evidence(other.id):
                    ledger.set_evidence(other.id, Evidence.MEASURED)
        self._catch_up()
        ledger.set_role(entry.id, "sequence")
        step = len(ledger.sequence) - 1
        self._confirm(self.chronicle.add(step, self._link(step, {})))

    def _weigh(self, entry: Entry, is_sure: bool) -> None:
        """Note whether a frame fits its neighbours; if it fits the nearest, so does that."""
        frame, witnesses = self.ledger.frame(entry.id), self._witnesses(entry, WITNESSES)
        if fits(frame, witnesses):
            evidence = Evidence.MEASURED if is_sure else Evidence.FITTING
            self.ledger.set_evidence(entry.id, evidence)
            if not self.ledger.evidence(witnesses[0].number) and fits(frame, witnesses[:1]):
                self.ledger.set_evidence(witnesses[0].number, evidence)

    def _stretch(self, compass: Compass) -> list[Entry]:
        entries = self.ledger.entries[bisect_left(self.ledger.entries, (compass.start,)) :]
        return [entry for entry in entries if self.ledger.role(entry.id) != "new"]

    def _correct_stretch(self, compass: Compass, correction: Correction) -> None:
        ledger = self.ledger
        for days, _, frame in self._stretch(compass):
            ledger.orient(frame, correction(days, ledger.orientation(frame), bool(ledger.evidence(frame))))
        self._refresh_events(self._stretch(compass))
        # Only the state at the end has to be made anew: the links and confirmed events stand.
        self._stale = min(self._stale, ledger.sequence[-1].days)

    def _refresh_events(self, changed: list[Entry]) -> None:
        """Give the confirmed events of some frames the positions that those now have."""
        ledger, ids = self.ledger, {entry.id for entry in changed}
        span = changed[0].days - LONGEST_GAP, changed[-1].days + LONGEST_GAP
        for old, _ in ledger.events("confirmed AND days BETWEEN ? AND ?", *span):
            frames = old.frame, old.seen, old.whole
            if ids & set(frames) and all(map(ledger.role, frames)) and footprint_of(ledger, old.track, old.whole).area:
                ledger.withdraw(old)
                ledger.record(event_of(ledger, old.name, old.track, old.other_track, frames, old.values), True)

    def _join(self, entry: Entry, earlier: tuple[Frame, Names] | None = None) -> None:
        """A frame among those already tracked, which takes their numbers. ``earlier`` is its own last measurement."""
        ledger = self.ledger
        if self._set_aside_if_suspect(entry):
            return
        witnesses, pinned = self._witnesses(entry, NEIGHBOURS), {}
        known = [(one, ledger.names(one.number)) for one in witnesses]
        if earlier is not None:
            known.insert(0, earlier)
            shapes = {_shape_of(one): earlier[1].get(one.label) for one in earlier[0].filaments}
            pinned = {
                one.label: track
                for one in ledger.frame(entry.id).filaments
                if (track := shapes.get(_shape_of(one))) is not None
            }
        elif witnesses:
            shared = witnesses[0].orientation if all(one.orientation != UPRIGHT for one in witnesses) else UPRIGHT
            ledger.orient(entry.id, orientation_among(ledger.frame(entry.id), witnesses[:WITNESSES], shared))
            self._weigh(entry, any(ledger.is_measured(one.number) for one in witnesses))
        linker = OverlapLinker(ledger)
        for step, (frame, names) in enumerate(reversed(known)):
            linker.add(step, frame, {one.label: names.get(one.label, 0) for one in frame.filaments})
        verdict = linker.add(len(known), ledger.frame(entry.id), pinned)

        place = bisect_left(ledger.sequence, entry)
        pause = np.diff([one.days for one in ledger.sequence[max(place - 1, 0) : place + 1]])
        is_aside = earlier is None and len(pause) == 1 and pause[0] <= CLOSE_DAYS
        ledger.identify(entry.id, verdict.names)
        if is_aside:
            linker, before = OverlapLinker(ledger), ledger.sequence[place - 1].id
            linker.add(0, ledger.frame(before), ledger.names(before))
            ledger.identify(entry.id, verdict.names, _links(linker.add(1, ledger.frame(entry.id), verdict.names)))
        else:
            self._stale = min(self._stale, entry.days)
        ledger.set_role(entry.id, "aside" if is_aside else "sequence")

    def _catch_up(self, relink: bool = True) -> None:
        """Go over the sequence again from a little before its first change, with every track as it is."""
        if self._stale == np.inf:
            return
        ledger, sequence = self.ledger, self.ledger.sequence
        changed = bisect_left(sequence, (self._stale,))
        # Twice what is remembered: a case that is open at the change needs the history from before it opened.
        start = min(changed - 2 * REMEMBERED_FRAMES - 2, bisect_left(sequence, (self._stale - 2 * REMEMBERED_DAYS,)))
        self.linker, self.chronicle, self._stale = LINKERS[self.method](ledger), Chronicle(ledger), np.inf
        for step in range(max(start, 0), len(sequence)):
            confirmed = self.chronicle.add(
                step, self._link(step, ledger.names(sequence[step].id), relink and step >= changed)
            )
            self._confirm(confirmed if step >= changed else [])

    def _link(self, step: int, pinned: Names, relink: bool = True) -> Verdict:
        frame = self.ledger.frame(self.ledger.sequence[step].id)
        verdict: Verdict = self.linker.add(step, frame, pinned)
        if relink:
            self.ledger.identify(frame.number, verdict.names, _links(verdict))
        return verdict

    def _confirm(self, events: Iterable[Event]) -> None:
        for event in events:
            if not self._is_known(event):
                self.ledger.withdraw(event)  # as unconfirmed
                self.ledger.record(event, confirmed=True)
                self._confirmed.append(event)

    def _is_known(self, event: Event) -> bool:
        """Whether it has been confirmed already, perhaps with another time, before a late frame came."""
        for old, _ in self.ledger.events("track = ? AND confirmed", event.track):
            if (old.name == event.name and old.other_track == event.other_track) or {old.name, event.name} == _LOSSES:
                first, second = sorted((old, event), key=lambda one: one.days)
                watch = REMEMBERED_DAYS * (event.name in _LOSSES)
                is_one_change = second.values["last_seen"] < first.values["time"] or second.days - first.days <= watch
                if is_one_change or event.name not in {"split", *_LOSSES}:
                    return True
        return False


def _key(event: Event) -> tuple:
    return event.track, event.name, event.other_track


def _shape_of(filament: Any) -> tuple:
    return *(side.start for side in filament.box), filament.packed_mask.shape, filament.packed_mask.tobytes()


def _links(verdict: Verdict) -> list[Link]:
    """Each edge under the HEK's word for it."""
    parents, children = (Counter(ends) for ends in zip(*verdict.parents, strict=True)) if verdict.parents else ({}, {})
    return [
        Link(
            label,
            "merges_from" if parents[label] > 1 else "splits_from" if children[parent] > 1 else "follows",
            *parent,
        )
        for label, parent in verdict.parents
    ]
