"""Scoring masks against labels, by pixel and by whole filament."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from astropy.table import QTable
from matplotlib.axes import Axes

from chasefil._util import plotting
from chasefil.exceptions import InputError

__all__ = ["Scores", "score"]

_COLUMNS = {
    "precision": "The share of detected pixels that are labelled",
    "recall": "The share of labelled pixels that are detected",
    "iou": "Pixels both detected and labelled, over pixels that are either",
    "filament_precision": "The share of detected pieces that lie at least half on labels",
    "filament_recall": "The share of labelled pieces that are at least half detected",
    "panoptic_quality": "The summed IoU of whole filaments that match, over the mean number detected and labelled",
}


@dataclass(frozen=True)
class Scores:
    """How well masks match their labels.

    Attributes
    ----------
    table : astropy.table.QTable
        A row for each image: ``image``, ``precision``, ``recall`` and ``iou`` by pixel, and ``filament_precision``
        and ``filament_recall`` by connected piece. ``panoptic_quality`` (Kirillov et al. 2019) is by whole filament:
        a detected and a labelled one match if their IoU is over 0.5. A share of nothing is 1: no detections means no
        false ones.
    """

    table: QTable

    @property
    def mean(self) -> dict[str, float]:
        """Each score's mean over the images, which is how Zheng et al. 2024 report them."""
        return {name: float(self.table[name].mean()) for name in _COLUMNS}

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.3f}" for name, value in self.mean.items())
        return f"<Scores, mean of {len(self.table)} images: {figures}>"

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw each image's precision, recall and IoU.

        Parameters
        ----------
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        axes = plotting.plain_axes(axes)
        positions = np.arange(len(self.table))
        for name, label, marker in (("precision", "Precision", "^"), ("recall", "Recall", "v"), ("iou", "IoU", "o")):
            axes.plot(positions, self.table[name], marker, label=f"{label}, mean {self.mean[name]:.3f}")
        axes.set_xticks(positions, self.table["image"], rotation=90, fontsize="small")
        axes.set(ylim=(0, 1.02), ylabel="Score")
        axes.legend()
        return axes


def score(cases: Iterable[tuple[str, np.ndarray, np.ndarray]]) -> Scores:
    """Score detections against labels.

    Parameters
    ----------
    cases
        For each image its name, the detected mask and the true mask. Any value but 0 is filament. In a boolean mask
        each connected piece is one filament, and in any other each value.

    Examples
    --------
    >>> score([("one", [[1, 1, 0, 0]], [[0, 1, 1, 1]])]).mean["iou"]
    0.25
    """
    rows = [(name, *_compare(name, np.asarray(found), np.asarray(true))) for name, found, true in cases]
    if not rows:
        raise InputError("there are no images to score")
    table = QTable(rows=rows, names=["image", *_COLUMNS], descriptions=["The image's name", *_COLUMNS.values()])
    for name in _COLUMNS:
        table[name].format = ".3f"
    return Scores(table)


def _compare(name: str, found: np.ndarray, true: np.ndarray) -> tuple[float, ...]:
    if found.shape != true.shape or found.ndim != 2:
        raise InputError(f"{name}: masks must be images of one shape, not {found.shape} and {true.shape}")
    quality = _panoptic_quality(*map(_numbered, (found, true)))
    found, true = found != 0, true != 0
    pixel_shares = (_share(true[found]), _share(found[true]), _share((found & true)[found | true]))
    return *pixel_shares, _share(_half_covered(found, true)), _share(_half_covered(true, found)), quality


def _numbered(mask: np.ndarray) -> np.ndarray:
    return cv2.connectedComponents(mask.astype(np.uint8))[1] if mask.dtype == bool else mask


def _panoptic_quality(found: np.ndarray, true: np.ndarray) -> float:
    ours, theirs = (Counter(labels[labels != 0].tolist()) for labels in (found, true))
    both = (found != 0) & (true != 0)
    overlaps = Counter(zip(found[both].tolist(), true[both].tolist(), strict=True))
    ious = [shared / (ours[one] + theirs[other] - shared) for (one, other), shared in overlaps.items()]
    return 2 * sum(iou for iou in ious if iou > 0.5) / (len(ours) + len(theirs)) if ours or theirs else 1.0


def _share(flags: np.ndarray) -> float:
    return float(flags.mean()) if flags.size else 1.0


def _half_covered(mask: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """Tell, for each connected piece of the mask, whether the cover takes in half of it."""
    owners = cv2.connectedComponents(mask.view(np.uint8))[1][mask] - 1
    return 2 * np.bincount(owners, cover[mask]) >= np.bincount(owners)
