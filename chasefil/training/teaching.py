"""Model-labelled images: what a trained network sees in clean frames, checked against the frames before and after."""

from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from chasefil._util.boxes import binned, grown
from chasefil.geometry.rotation import carried
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.quality import problems_of
from chasefil.segmentation.detector import Detector

__all__ = ["model_labelled"]

_FAINT = 0.25  # the probability at which a piece is worth checking
_LONGEST_GAP = 1.3  # days: most small filaments outlast a day, and few two
_DRIFT = 15.0  # arcsec: a day's own motion, and the error of a picture's orientation
_PLAIN_MU = 0.3  # nearer the limb, a frame that lacks a filament says little


class _Seen(NamedTuple):
    flat: FlatImage
    probability: np.ndarray


def model_labelled(frames: Iterable[FlatImage], teacher: Detector) -> Iterator[tuple[FlatImage, np.ndarray]]:
    """Give each frame, of some in order of time, with the teacher's labels from 0 to 1. Suspect frames are left out.

    A faint piece that both neighbouring frames also hold is made certain. One that neither holds, although both
    show its place, is erased: such pieces are the real cloud, dust, rims and fibrils that fooled the teacher.
    """
    clear = filterfalse(problems_of, frames)
    seen = (_Seen(flat, teacher.detect(flat).probability) for flat in clear)
    before = None
    for now, after in pairwise(chain(seen, [None])):
        assert now is not None
        yield now.flat, _checked(now, *filter(None, (before, after)))
        before = now


def _checked(seen: _Seen, *others: _Seen) -> np.ndarray:
    disk, faint = seen.flat.disk, seen.probability > _FAINT
    count, pieces = cv2.connectedComponents(faint.view(np.uint8))
    owners, sky = pieces[faint].astype(int), disk.to_sky(np.argwhere(faint)[:, ::-1])
    half = np.bincount(owners, minlength=count) / 2
    shown, held = np.zeros(count, int), np.zeros(count, int)
    for other in others:
        if abs(other.flat.disk.viewpoint.days - disk.viewpoint.days) < _LONGEST_GAP:
            _, usable, factor = other.flat.coarse
            grid = other.flat.disk.binned(factor)
            pixels = grid.to_pixels(carried(sky, disk.viewpoint, grid.viewpoint))
            inside = grid.contains(pixels)
            x, y = np.rint(pixels[inside]).astype(int).T
            marked = grown(binned(other.probability, factor) > _FAINT, _DRIFT / grid.scale)
            shown += np.bincount(owners[inside], (usable & (grid.mu() > _PLAIN_MU))[y, x], count) > half
            held += np.bincount(owners[inside], marked[y, x], count) > half / 2
    peaks = np.ones(count, np.float32)
    peaks[1:] = 0
    np.maximum.at(peaks, owners, seen.probability[faint])
    gains = np.select([held == 2, (held == 0) & (shown == 2)], [1 / peaks, 0], 1)
    labels = seen.probability.copy()
    labels[faint] *= gains[owners]
    return labels
