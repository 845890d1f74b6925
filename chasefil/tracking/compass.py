"""Finding where north really lies, from the other frames and from the Sun's rotation.

Archives hold the odd frame that was saved without its P angle taken out, and whole series with celestial north up.
Each decision uses only the frames so far, so a series fed one frame at a time is oriented as one fed at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from chasefil.geometry.orientation import UPRIGHT, UPSIDE_DOWN, Orientation, p_angle
from chasefil.readers.observations import NORTH_ASSUMED
from chasefil.tracking.frames import Frame
from chasefil.tracking.misalignment import Comparison

WITNESSES = 3  # frames that one is held against, so that a poor neighbour does not decide alone
#: Days between two frames whose filaments show which way the Sun turns: far enough to move, and not to change.
BASELINE = (0.7, 3.2)
PAIRS = 8  # of the latest such pairs, which give the direction together
SAME_TURN = 2.0  # degrees: less than this is not told from the filaments' own motions
#: Degrees. A turn that all frames share must be over the first, plus the second over the root of the number of pairs.
LEAST_SHARED_TURN = (2.5, 4.0)
#: Filaments' worth of misfit, summed over pairs, by which one handedness must beat the other.
HANDEDNESS = 4.0
#: The same, by which a turn of the first frame must win where few filaments fit at all. Chance gives up to 4.
PLAIN_GAIN = 6.5

#: From a frame's day, its orientation so far and whether it fits its neighbours, its new orientation.
Correction = Callable[[float, Orientation, bool], Orientation]


def orientation_among(frame: Frame, witnesses: Sequence[Frame], likely: Orientation) -> Orientation:
    """That of a frame as its input states it, by frames whose own are settled, the nearest first."""
    comparison = Comparison(frame, witnesses)
    if comparison.is_possible:
        fit = comparison.best_of([likely, UPRIGHT])
        if comparison.is_good(fit):
            return fit.correction
        turned = comparison.best_turn(Orientation(0, likely.mirror))
        rival = max(fit.fitting, Comparison(frame.oriented(fit.correction), witnesses).after_a_jump().fitting)
        if comparison.is_good(turned) and turned.fitting >= 2 * rival:
            near = (one for one in (likely, UPRIGHT) if turned.correction.is_near(one, SAME_TURN))
            return next(near, turned.correction)
    return likely if is_alike(frame, witnesses[0]) else UPRIGHT


def fits(frame: Frame, witnesses: Sequence[Frame]) -> bool:
    """Whether a frame's filaments lie on those of others, as all are now oriented."""
    comparison = Comparison(frame, witnesses)
    return comparison.is_possible and comparison.is_good(comparison.best_of([UPRIGHT]))


def is_alike(first: Frame, second: Frame) -> bool:
    """Whether two frames come from one source, and so probably share an error."""
    return all(first.disk.cards.get(key) == second.disk.cards.get(key) for key in ("INSTRUME", "NORTH"))


@dataclass
class Compass:
    """What is known of the orientation of one unbroken stretch of frames, which begins on the day ``start``."""

    start: float
    #: The id of the frame with which the next pair begins.
    key: int
    #: The orientation that most frames share; without the P angle if they have celestial north up.
    turn: float = 0.0
    mirror: bool = False
    celestial: bool = False
    #: What each of the latest pairs says is still wrong, in degrees, and the number of pairs in all.
    errors: list[float] = field(default_factory=list)
    pairs: int = 0
    #: By how much the frames fit better as they are than mirrored.
    handedness: float = 0.0
    #: Before any pair: how many more frames are as they were stated than are turned to fit those.
    majority: int = 1

    def shared(self, days: float) -> Orientation:
        """The orientation of most frames, on a day."""
        return Orientation(self.turn, False).then(Orientation(p_angle(days) * self.celestial, self.mirror))

    @property
    def is_sure(self) -> bool:
        """Whether the rotation has shown both where west is and which pole is which."""
        return self.handedness > HANDEDNESS

    def orient(self, frame: Frame, witnesses: Sequence[Frame], key: Frame) -> tuple[Orientation, Correction | None]:
        """A new frame's orientation, and any correction that the earlier frames of the stretch now need."""
        days = frame.viewpoint.days
        own = orientation_among(frame, witnesses, self.shared(days))
        if own != self.shared(days) and not self.is_sure and _may_be_mirrored(frame):
            # A mirrored Sun's axis leans the wrong way, which a small turn of each frame would partly make up for.
            nearest = Comparison(frame.oriented(self.shared(days)), witnesses[:1])
            if nearest.is_possible:
                turned = Comparison(frame, witnesses[:1]).best_of([own])
                is_mirrored = nearest.best_turn(UPSIDE_DOWN, 12, theirs=True).misfit < turned.misfit
                own = self.shared(days) if is_mirrored else own
        baseline = days - key.viewpoint.days
        if baseline >= BASELINE[0]:
            self.key = frame.number
        if BASELINE[0] <= baseline <= BASELINE[1] and Comparison(frame, [key]).is_possible:
            own, correction = self._survey(frame, own, key) if self.pairs else self._first_survey(frame, own, key)
            if self.pairs:
                return own, correction
        if not self.pairs:
            self.majority += 1 if own == UPRIGHT else -1 if own.is_near(witnesses[0].orientation, SAME_TURN) else 0
            if self.majority <= 0:
                self.majority = 1
                return UPRIGHT, _by(Orientation(-own.turn), only_fitting=True)
        return own, None

    def _first_survey(self, frame: Frame, own: Orientation, key: Frame) -> tuple[Orientation, Correction | None]:
        """Nothing is settled yet, so any turn is tried, of both frames and of the earlier alone."""
        comparison = Comparison(frame.oriented(own), [key])
        standing = comparison.best_of([UPRIGHT])
        if comparison.is_good(standing):
            return self._survey(frame, own, key)
        stated = Comparison(frame, [key])
        starts = [UPRIGHT, UPSIDE_DOWN] if _may_be_mirrored(frame) else [UPRIGHT]
        options = [(comparison.best_turn(start, theirs=True), own) for start in starts]
        options.append((stated.best_turn(theirs=True), UPRIGHT))
        both, start = min(options, key=lambda option: option[0].misfit)
        earlier = stated.best_turn(own=False, theirs=True)
        best = min(earlier, both, key=lambda fit: fit.misfit - (fit is earlier))  # one wrong frame is the likelier
        is_plain = best is earlier and standing.misfit - best.misfit > PLAIN_GAIN
        if not (comparison.is_good(best) or is_plain) or best.fitting < 1.5 * standing.fitting:
            return own, None
        if best is earlier:
            self.errors, self.pairs = [0.0], 1
            return UPRIGHT, _by(best.correction, only_fitting=True, and_on=key.viewpoint.days)
        # One pair can hardly tell a mirror, so that is left to the sum over several.
        return self._survey(
            frame, start, key, best.correction.then(UPSIDE_DOWN) if best.correction.mirror else best.correction
        )

    def _survey(
        self, frame: Frame, own: Orientation, key: Frame, around: Orientation = UPRIGHT
    ) -> tuple[Orientation, Correction | None]:
        """Add what a pair says of the direction in which the Sun turns, and act if the pairs agree on an error."""
        comparison = Comparison(frame.oriented(own), [key])
        fit = comparison.best_turn(around, 12, theirs=True)
        flipped = (
            comparison.best_turn(fit.correction.then(UPSIDE_DOWN), 12, theirs=True)
            if _may_be_mirrored(frame) and not self.is_sure
            else None
        )
        if not comparison.is_good(fit) and not (flipped and comparison.is_good(flipped)):
            return own, None
        self.errors, self.pairs = [*self.errors, fit.correction.turn][-PAIRS:], self.pairs + 1
        if flipped is not None:
            self.handedness += flipped.misfit - fit.misfit
        error = float(np.degrees(np.angle(np.exp(1j * np.radians(self.errors)).sum())))
        if flipped is not None and self.handedness < -HANDEDNESS:
            self.errors, self.pairs, self.handedness = [0.0], 1, -self.handedness
            return self._corrected(frame, own, flipped.correction, everywhere=True)
        is_turned = own != UPRIGHT and own == self.shared(frame.viewpoint.days)
        least = LEAST_SHARED_TURN[0] + LEAST_SHARED_TURN[1] / len(self.errors) ** 0.5
        # A turn that has been found is refined over its first pairs. Later, the earlier frames are left in peace.
        refining = is_turned and self.pairs <= PAIRS
        if abs(error) < (0.25 if refining else least):
            return own, None
        self.errors = [(one - error + 180) % 360 - 180 for one in self.errors]
        return self._corrected(frame, own, Orientation(error), everywhere=self.pairs <= PAIRS)

    def _corrected(
        self, frame: Frame, own: Orientation, change: Orientation, *, everywhere: bool
    ) -> tuple[Orientation, Correction | None]:
        before, days = replace(self), frame.viewpoint.days
        is_shared, own = own == self.shared(days), _by(change)(days, own, True)
        # The pairs tell the turn at their middle, and the P angle moves by up to 0.4° a day.
        middle = days if before.celestial else max(days - PAIRS / 2, (self.start + days) / 2)
        self.celestial = own != UPRIGHT and own.is_near(Orientation(p_angle(middle), own.mirror), 1.5 * SAME_TURN)
        self.turn, self.mirror = own.turn - p_angle(middle) * self.celestial, own.mirror

        def correction(days: float, old: Orientation, fitting: bool) -> Orientation:
            return self.shared(days) if is_shared and old == before.shared(days) else _by(change)(days, old, fitting)

        return self.shared(days), correction if everywhere or self.celestial > before.celestial else None


def _may_be_mirrored(frame: Frame) -> bool:
    return frame.disk.cards.get("NORTH") == NORTH_ASSUMED


def _by(change: Orientation, *, only_fitting: bool = False, and_on: float | None = None) -> Correction:
    """An error that some frames do not share with the rest tells nothing of one that fits none of them."""

    def correction(days: float, old: Orientation, fitting: bool) -> Orientation:
        if only_fitting and not fitting and days != and_on:
            return old
        new = old.then(change)
        return UPRIGHT if new.is_near(UPRIGHT, SAME_TURN) else new

    return correction
