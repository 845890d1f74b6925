"""Deciding which connected pieces of a mask are one filament."""

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from chasefil._util.boxes import Box
from chasefil.filaments.curves import principal_axis

SMALLEST_PIECE = 69.0  # arcsec²: Zheng et al. drop smaller pieces as fibrils
SMALLEST_TRACKED = 216.0  # arcsec²: Zheng et al.'s 200 pixels
LONGEST_GAP = 15.0  # arcsec
END_LENGTH = 30.0  # arcsec: the stretch next to a gap that gives a piece's direction there
ALIGNMENT = np.cos(np.radians(30))
ELONGATED = 1.5  # length over width, below which an end has no direction


def label_filaments(mask: np.ndarray, scale: float) -> np.ndarray:
    """Number the filaments of a mask from the largest down. Pieces that continue one another share a number.

    ``scale`` is in arcsec per pixel.
    """
    count, pieces = cv2.connectedComponents(np.ascontiguousarray(mask).view("u1"))
    if count < 3:
        return pieces
    boxes = ndimage.find_objects(pieces)
    pixels = [np.argwhere(pieces[box] == number) + _corner(box) for number, box in enumerate(boxes, 1)]
    sizeable = np.array([len(points) for points in pixels]) * scale**2 >= SMALLEST_PIECE
    links = [
        pair
        for pair in _near_pairs(boxes, sizeable, LONGEST_GAP / scale)
        if _continue(*(pixels[i] * scale for i in pair))
    ]
    first, second = np.array(links, "i4").reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(links)), (first, second)), (count - 1, count - 1))
    groups = csgraph.connected_components(graph, directed=False)[1]
    areas = np.bincount(groups, [len(points) for points in pixels])
    ranks = np.argsort(np.argsort(-areas, kind="stable")) + 1
    for points, group in zip(pixels, groups, strict=True):
        pieces[tuple(points.T)] = ranks[group]
    return pieces


def _corner(box: Box) -> tuple[int, int]:
    return box[0].start, box[1].start


def _near_pairs(boxes: list[Box], sizeable: np.ndarray, gap: float) -> list[tuple[int, int]]:
    """The pairs whose boxes lie within ``gap``, but for pairs of specks, which have no direction."""
    low = np.array([_corner(box) for box in boxes])
    high = np.array([(rows.stop, columns.stop) for rows, columns in boxes])
    pairs = []
    for index in range(len(boxes)):  # boxes come in order of their first row
        later = slice(index + 1, np.searchsorted(low[:, 0], high[index, 0] + gap))
        near = (low[later, 1] < high[index, 1] + gap) & (low[index, 1] < high[later, 1] + gap)
        near &= sizeable[index] | sizeable[later]
        pairs += [(index, index + 1 + other) for other in np.flatnonzero(near).tolist()]
    return pairs


def _continue(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two pieces, as points in arcsec, face each other end to end across a short gap."""
    small, large = sorted((first, second), key=len)
    gaps, nearest = KDTree(small).query(large, distance_upper_bound=LONGEST_GAP)
    if not np.isfinite(gaps.min()):
        return False
    facing = (small[nearest[gaps.argmin()]], large[gaps.argmin()])
    ends = [
        piece[np.linalg.norm(piece - at, axis=1) < END_LENGTH] for piece, at in zip((small, large), facing, strict=True)
    ]
    across = ends[1].mean(0) - ends[0].mean(0)
    axes = [axis for axis, elongation in map(principal_axis, ends) if elongation > ELONGATED]
    return bool(axes) and all(abs(axis @ across) > ALIGNMENT * np.linalg.norm(across) for axis in axes)
