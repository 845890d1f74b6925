"""From the network's probabilities to a mask, by judging whole pieces."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from chasefil._util.boxes import pixels_and_pieces
from chasefil.exceptions import InputError
from chasefil.filaments.pieces import SMALLEST_TRACKED

__all__ = ["Decision"]

# The rules that are tried. A tie goes to the earliest, so the plainest come first.
_OUTLINES = (0.5, 0.4, 0.6, 0.3, 0.7)
_CONFIDENCES = (0.0, 0.7, 0.8, 0.9)
_AREAS = (0.0, 70.0, 110.0, 150.0)
# About the standard error of the difference between neighbouring rules' mean IoU, on a dozen images.
_IOU_TOLERANCE = 0.003

Case = tuple[np.ndarray, np.ndarray, float]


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
    def best(cls, cases: Iterable[Case]) -> "Decision":
        """Find the best rule for cases of (probability, true mask, arcsec per pixel).

        Of the rules with nearly the highest mean IoU, it is the one that finds the most labelled pieces. IoU hardly
        feels a small filament, and labels leave many out, so on its own it favours rules that drop them.
        """
        merits = _merits(cases)
        highest = max(iou for iou, _ in merits.values())
        close = {rule: (found, iou) for rule, (iou, found) in merits.items() if iou >= highest - _IOU_TOLERANCE}
        return max(close, key=close.__getitem__)


def _merits(cases: Iterable[Case]) -> dict[Decision, np.ndarray]:
    """Give each rule's IoU and the fraction of labelled pieces that it half finds, as means over the cases."""
    figures = defaultdict(list)
    for probability, truth, scale in cases:
        labelled = _Pieces(truth, 0.5, scale)
        counted = labelled.sizes * scale**2 >= SMALLEST_TRACKED
        for outline in _OUTLINES:
            pieces = _Pieces(probability, outline, scale)
            _, ours, theirs = np.intersect1d(pieces.pixels, labelled.pixels, True, return_indices=True)
            for rule in (Decision(outline, *limits) for limits in product(_CONFIDENCES, _AREAS)):
                kept = pieces.kept_by(rule)
                hits = kept[pieces.owners[ours]]
                iou = hits.sum() / max(len(labelled.pixels) + pieces.sizes[kept].sum() - hits.sum(), 1)
                found = 2 * np.bincount(labelled.owners[theirs], hits, len(labelled.sizes)) >= labelled.sizes
                figures[rule].append((iou, found[counted].sum() / max(counted.sum(), 1)))
    return {rule: np.mean(rows, axis=0) for rule, rows in figures.items()}


class _Pieces:
    """The connected regions above a probability, held as lists of pixels, since they cover little of an image."""

    def __init__(self, probability: np.ndarray, outline: float, scale: float) -> None:
        self.pixels, pieces = pixels_and_pieces(probability > outline)
        self.owners = pieces - 1
        self.sizes = np.bincount(self.owners)
        self._areas = self.sizes * scale**2
        self._confidences = np.bincount(self.owners, probability.flat[self.pixels]) / self.sizes

    def kept_by(self, rule: Decision) -> np.ndarray:
        return (self._confidences >= rule.confidence) & (self._areas >= rule.area)
