"""How well a frame's filaments lie on other frames', as it stands, shifted or turned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.geometry.orientation import UPRIGHT, Orientation
from chasefil.geometry.rotation import Anchors
from chasefil.tracking.frames import FILAMENT_RADIUS, Frame, tolerance

LARGEST_JUMP, JUMP_CELL = 80.0, 8.0  # arcsec
#: A frame fits others if this many of its filaments, and this fraction of them, lie on theirs. Under a wrong turn
#: about one filament in twenty does.
FEWEST_FITTING, FITTING_FRACTION = 5, 0.4
SAMPLES = 9  # points of each filament
INNER_DISK = 0.94  # solar radii: filaments further out may have been behind the limb a day before


def pointing_jump(predicted: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """The pointing jump, in arcsec, that the whole frame agrees on; zero unless it fits far better than none."""
    margin = int(LARGEST_JUMP / JUMP_CELL)
    corner = np.minimum(predicted.min(0), sky.min(0))
    cells = [((points - corner) / JUMP_CELL).astype(int) for points in (predicted, sky)]
    before, after = np.zeros((2, *(np.maximum(cells[0].max(0), cells[1].max(0)) + 1)), "f4")
    before[tuple(cells[0].T)] = after[tuple(cells[1].T)] = 1
    overlap = cv2.matchTemplate(np.pad(after, margin), before, cv2.TM_CCORR)
    if overlap.max() < max(1.5 * overlap[margin, margin], 0.45 * min(before.sum(), after.sum())):
        return np.zeros(2)
    return (np.array(np.unravel_index(overlap.argmax(), overlap.shape)) - margin) * JUMP_CELL


class Fit(NamedTuple):
    """A correction, with the filaments that then fit, and the sum over all of their squared misfit from 0 to 1."""

    correction: Orientation
    fitting: int
    misfit: float


@dataclass(frozen=True)
class Comparison:
    """A frame held against some that were taken near it in time."""

    frame: Frame
    witnesses: Sequence[Frame]

    @cached_property
    def _samples(self) -> np.ndarray:
        """(filament, sample, 2)."""
        shapes = [self.frame.shapes[one.label] for one in self.frame.filaments if one.area.value >= SMALLEST_TRACKED]
        samples = np.reshape([sky[np.arange(SAMPLES) * len(sky) // SAMPLES] for sky in shapes], (-1, SAMPLES, 2))
        return samples[np.hypot(*samples.mean(1).T) < INNER_DISK * self.frame.viewpoint.solar_radius]

    @property
    def is_possible(self) -> bool:
        """Whether there are enough filaments to tell anything."""
        return len(self._samples) >= FEWEST_FITTING and any(one.filaments for one in self.witnesses)

    def is_good(self, fit: Fit) -> bool:
        """Whether a correction makes the frame fit."""
        return fit.fitting >= max(FEWEST_FITTING, FITTING_FRACTION * len(self._samples))

    def _carried(self, sky: np.ndarray, witness: Frame) -> np.ndarray:
        moved, mu = Anchors.at(sky, self.frame.viewpoint, FILAMENT_RADIUS).seen_from(witness.viewpoint)
        return np.where(mu[..., None] > 0, moved, 1e5)

    def best_of(
        self, corrections: Sequence[Orientation], *, own: bool = True, theirs: bool = False, shift: np.ndarray | int = 0
    ) -> Fit:
        """The best of some corrections to the frame's ``own`` orientation, to ``theirs``, or to both."""
        matrices = np.array([one.matrix for one in corrections])[:, None]
        sky = self._samples @ matrices.mT if own else self._samples[None]
        distances = np.ones((len(corrections), *self._samples.shape[:2]))
        days = min(abs(self.frame.viewpoint.days - one.viewpoint.days) for one in self.witnesses)
        reach = max(float(tolerance(days)), JUMP_CELL)
        for witness in self.witnesses:
            there = self._carried(sky, witness) - shift
            there = there @ matrices if theirs else there
            distances = np.minimum(distances, witness.tree.query(there, distance_upper_bound=reach)[0] / reach)
        misfits = (distances**2).mean(2).sum(1)
        best = int(misfits.argmin())
        return Fit(corrections[best], int(((distances[best] < 1).mean(1) > 0.5).sum()), float(misfits[best]))

    def best_turn(
        self, around: Orientation = UPRIGHT, within: float = 180, *, own: bool = True, theirs: bool = False
    ) -> Fit:
        """As `best_of`, over the turns ``within`` some degrees of a correction."""
        # Turning one side alone moves a filament near the limb by its own width in a degree.
        for span, step in ((within, 2.0 if own and theirs else 1.0), (2.0, 0.1)):
            turns = np.arange(-span, span + step / 2, step).tolist()
            fit = self.best_of([around.then(Orientation(turn)) for turn in turns], own=own, theirs=theirs)
            around = fit.correction
        return fit

    def after_a_jump(self) -> Fit:
        """The fit once any pointing jump is taken out."""
        nearest = next(one for one in self.witnesses if one.filaments)
        there = self._carried(self._samples.reshape(-1, 2), nearest)
        there = there[there[:, 0] < 1e5]
        return self.best_of([UPRIGHT], shift=pointing_jump(nearest.tree.data, there) if len(there) else 0)
