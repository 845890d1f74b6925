"""Errors of a frame's WCS that all its filaments betray together: a jump of the pointing, or a turn of north."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import cv2
import numpy as np
from scipy.spatial import KDTree

from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.geometry.disk import rotation_matrix
from chasefil.tracking.frames import LONGEST_GAP, Frame, anchors_of, points_of, tolerance

LARGEST_JUMP, JUMP_CELL = 80.0, 8.0  # arcsec
TURNS = np.arange(-179.5, 180.1, 0.5)  # degrees
#: A frame fits others if this many of its filaments, and this share of them, lie on theirs. Under a wrong turn
#: about one filament in twenty does.
FEWEST_FITTING, FITTING_SHARE = 5, 0.4
WITNESSES = 3  # frames that one is held against, so that a poor neighbour does not decide alone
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


def upright(frames: Sequence[Frame]) -> list[Frame]:
    """The frames, in order of time, with those whose north is wrong turned to fit the rest.

    Archives hold the odd frame that was saved without its P angle taken out, or upside down. The longest stretch of
    frames that fit one another as they stand is taken to be right.
    """
    fits = [_Comparison.of(frame, [before]).fits for before, frame in pairwise(frames)]
    stretches = [list(steps) for fit, steps in groupby(range(len(fits)), fits.__getitem__) if fit]
    longest = max(stretches, key=len, default=[0])
    start, result = longest[len(longest) // 2], list(frames)
    for direction, end in ((1, len(frames)), (-1, -1)):
        for step in range(start + direction, end, direction):
            neighbour = step - direction
            if result[neighbour].turn or not fits[min(step, neighbour)]:
                settled = range(neighbour, start - direction, -direction)[:WITNESSES]
                turn = _Comparison.of(frames[step], [result[other] for other in settled]).turn()
                result[step] = frames[step].turned(turn)
    return result


@dataclass(frozen=True)
class _Comparison:
    """Some points of each filament of a frame, and the points at which other frames expect filaments."""

    samples: np.ndarray
    expected: KDTree
    reach: float

    @classmethod
    def of(cls, frame: Frame, witnesses: Sequence[Frame]) -> "_Comparison":
        view = frame.viewpoint
        shapes = [points_of(one, frame.disk) for one in frame.filaments if one.area.value >= SMALLEST_TRACKED]
        samples = np.reshape([sky[np.arange(SAMPLES) * len(sky) // SAMPLES] for sky in shapes], (-1, SAMPLES, 2))
        samples = samples[np.hypot(*samples.mean(1).T) < INNER_DISK * view.solar_radius]
        near = [one for one in witnesses if one.filaments and abs(view.days - one.viewpoint.days) <= LONGEST_GAP]
        seen = [anchors_of(one.filaments, one.disk).seen_from(view) for one in near]
        expected = np.vstack([np.zeros((0, 2)), *(sky[mu > 0] for sky, mu in seen)])
        days = min((abs(view.days - one.viewpoint.days) for one in near), default=0)
        return cls(samples, KDTree(expected), max(float(tolerance(days)), JUMP_CELL))

    def _distances(self, samples: np.ndarray) -> np.ndarray:
        """In units of the reach, and at most 1."""
        return np.minimum(self.expected.query(samples, distance_upper_bound=self.reach)[0] / self.reach, 1)

    def _fitting(self, samples: np.ndarray) -> int:
        return int(((self._distances(samples) < 1).mean(-1) > 0.5).sum())

    @property
    def _needed(self) -> float:
        return max(FEWEST_FITTING, FITTING_SHARE * len(self.samples))

    @property
    def fits(self) -> bool:
        """Whether the frame fits as it stands."""
        return self._fitting(self.samples) >= self._needed

    def turn(self) -> float:
        """The angle of north, as for `rotation_matrix`; zero unless it fits far better than none or than a jump."""
        if len(self.samples) < FEWEST_FITTING or not self.expected.n or self.fits:
            return 0.0
        turned = np.array([self.samples @ rotation_matrix(turn).T for turn in TURNS])
        best = (self._distances(turned) ** 2).sum((1, 2)).argmin()
        jump = pointing_jump(self.expected.data, self.samples.reshape(-1, 2))
        rival = max(self._fitting(self.samples), self._fitting(self.samples - jump))
        return float(TURNS[best]) if self._fitting(turned[best]) >= max(self._needed, 2 * rival) else 0.0
