"""From the network's probabilities to a mask, by judging whole pieces."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from chasefil.exceptions import InputError

__all__ = ["Decision"]

# The rules that are tried. A tie goes to the earliest, so the plainest come first.
_OUTLINES = (0.5, 0.4, 0.6, 0.3, 0.7)
_CONFIDENCES = (0.0, 0.7, 0.8, 0.9)
_AREAS = (0.0, 70.0, 110.0, 150.0)


@dataclass(frozen=True)
class Decision:
    """The rule that turns probabilities into a mask. The defaults are a plain cut at 0.5.

    Parameters
    ----------
    outline
        Pixels above this probability make up the candidate pieces.
    confidence
        A piece stays only if its mean probability reaches this.
    area
        A piece stays only if it covers this many arcsec².
    """

    outline: float = 0.5
    confidence: float = 0.0
    area: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.outline < 1 and 0 <= self.confidence < 1 and self.area >= 0):
            raise InputError("a decision needs probabilities between 0 and 1, and an area that is not negative")

    def apply(self, probability: np.ndarray, scale: float) -> np.ndarray:
        """Give the boolean mask of a probability image whose pixels measure ``scale`` arcsec."""
        pieces = _Pieces(probability, self.outline, scale)
        mask = np.zeros(probability.shape, bool)
        mask.flat[pieces.pixels] = pieces.kept_by(self)[pieces.owners]
        return mask

    @classmethod
    def best(cls, cases: Iterable[tuple[np.ndarray, np.ndarray, float]]) -> "Decision":
        """Find the rule with the highest mean IoU over cases of (probability, true mask, arcsec per pixel)."""
        totals: dict[Decision, float] = {}
        for probability, truth, scale in cases:
            true = np.count_nonzero(truth)
            for outline in _OUTLINES:
                pieces = _Pieces(probability, outline, scale)
                hits = np.bincount(pieces.owners, truth.flat[pieces.pixels])
                for rule in (cls(outline, *limits) for limits in product(_CONFIDENCES, _AREAS)):
                    kept = pieces.kept_by(rule)
                    shared = hits[kept].sum()
                    totals[rule] = totals.get(rule, 0) + shared / max(true + pieces.sizes[kept].sum() - shared, 1)
        return max(totals, key=totals.__getitem__)


class _Pieces:
    """The connected regions above a probability, held as lists of pixels, since they cover little of an image."""

    def __init__(self, probability: np.ndarray, outline: float, scale: float) -> None:
        above = probability > outline
        self.pixels = np.flatnonzero(above)
        self.owners: np.ndarray = cv2.connectedComponents(above.view(np.uint8))[1].flat[self.pixels] - 1
        self.sizes = np.bincount(self.owners)
        self._areas = self.sizes * scale**2
        self._confidences = np.bincount(self.owners, probability.flat[self.pixels]) / self.sizes

    def kept_by(self, rule: Decision) -> np.ndarray:
        return (self._confidences >= rule.confidence) & (self._areas >= rule.area)
