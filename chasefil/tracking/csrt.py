"""Zheng et al.'s tracking: boxes around groups of pieces, carried on by OpenCV's CSRT (Lukežič et al. 2017)."""

from functools import lru_cache
from itertools import count

import cv2
import numpy as np

from chasefil._util.boxes import distance_from
from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.tracking.frames import Frame, Names, Sighting
from chasefil.tracking.ledger import Ledger
from chasefil.tracking.overlap import PIECE_GAP, Verdict

#: Every frame is drawn north up at the paper's scale, in arcsec per pixel, with room for prominences and padding.
SCALE, SIDE = 1.04, 2400
PADDING = 10  # pixels
THINNEST = 0.1  # of a box's length: CSRT raises on thinner boxes

Rectangle = tuple[int, int, int, int]


class CsrtLinker:
    """Takes valid frames one at a time. One missed frame ends a track, so the frame before is all its state."""

    def __init__(self, ledger: Ledger, _state: bytes | None = None) -> None:
        self.ledger, self._grouped = ledger, lru_cache(2)(_grouped)

    def state(self) -> None:
        """Nothing but what the ledger holds."""

    def add(self, step: int, frame: Frame, pinned: Names) -> Verdict:
        """Link a frame. The labels in ``pinned`` have their tracks already."""
        before, earlier = self._grouped(self.ledger.frame(self.ledger.sequence[step - 1].id)) if step else (None, [])
        picture, groups = self._grouped(frame)
        carried = [(_carried(box, before, picture), members[0]) for box, members in earlier]
        verdict, unused = Verdict({one.label: 0 for one in frame.filaments}, [], []), count(self.ledger.next_track())
        for box, members in groups:
            overlap, parent = max(((_overlap(box, old), seen) for old, seen in carried), default=(0, members[0]))
            track = (self.ledger.track_of(parent) if overlap else 0) or next(unused)
            verdict.names.update({member.label: track for member in members})
            if overlap:
                verdict.parents.append((members[0].label, parent))
        verdict.names.update(pinned)
        return verdict


def _grouped(frame: Frame) -> tuple[np.ndarray, list[tuple[Rectangle, list[Sighting]]]]:
    """The binary picture, and each group's box and members, the largest first."""
    mask = np.zeros((SIDE, SIDE), "u1")
    places = []
    for filament in frame.filaments:
        for outline in filament.outline_pixels():
            cv2.fillPoly(mask, [_drawn(frame, outline)], (255,))
        places.append(_drawn(frame, filament.pixels))
        mask[tuple(places[-1].T[::-1])] = 255
    regions = cv2.connectedComponents((distance_from(mask > 0) <= PIECE_GAP / SCALE / 2).view("u1"))[1]
    owners = np.array([regions[points[0, 1], points[0, 0]] for points in places])
    areas = np.array([filament.area.value for filament in frame.filaments])
    groups = []
    for region in np.unique(owners):
        members = sorted(np.flatnonzero(owners == region), key=lambda index: -areas[index])
        if areas[members].sum() >= SMALLEST_TRACKED:
            box = _padded(np.vstack([places[index] for index in members]))
            groups.append((box, [Sighting(frame.number, frame.filaments[index].label) for index in members]))
    return cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR), groups


def _drawn(frame: Frame, pixels: np.ndarray) -> np.ndarray:
    return np.rint(frame.disk.to_sky(pixels) / SCALE + SIDE / 2).clip(0, SIDE - 1).astype("i4")


def _padded(points: np.ndarray) -> Rectangle:
    size = np.ptp(points, axis=0) + 1 + 2 * PADDING
    size = np.minimum(np.maximum(size, THINNEST * size.max()), SIDE).astype(int)
    corner = np.clip((points.min(0) + points.max(0) + 1 - size) // 2, 0, SIDE - size)
    return int(corner[0]), int(corner[1]), int(size[0]), int(size[1])


def _carried(box: Rectangle, before: np.ndarray | None, after: np.ndarray) -> Rectangle:
    """Where CSRT finds a box in the next picture; an empty box if it loses it."""
    tracker = cv2.TrackerCSRT.create()
    tracker.init(np.asarray(before), box)
    found, (left, bottom, width, height) = tracker.update(after)
    return (left, bottom, width, height) if found else (0, 0, 0, 0)


def _overlap(first: Rectangle, second: Rectangle) -> float:
    """Intersection over union."""
    shared = cv2.rectangleIntersectionArea(first, second)
    return shared / (first[2] * first[3] + second[2] * second[3] - shared)
