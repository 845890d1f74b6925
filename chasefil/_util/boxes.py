"""Boxes and margins on a pixel grid, which keep each filament's work small."""

import cv2
import numpy as np

Box = tuple[slice, slice]


def box_around(mask: np.ndarray, margin: int) -> Box:
    """The smallest box that holds a mask, widened within the grid; the whole grid for an empty mask."""
    if not mask.any():
        return slice(0, mask.shape[0]), slice(0, mask.shape[1])
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return widened((slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)), margin, mask.shape)


def widened(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    """A box with a margin, as far as the grid allows."""
    rows, columns = (
        slice(max(side.start - margin, 0), min(side.stop + margin, size)) for side, size in zip(box, shape, strict=True)
    )
    return rows, columns


def distance_from(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance, in pixels, from the nearest pixel of a mask."""
    return cv2.distanceTransform((~mask).view("u1"), cv2.DIST_L2, cv2.DIST_MASK_5)


def grown(mask: np.ndarray, reach: float) -> np.ndarray:
    """A mask grown by ``reach`` pixels in rows and columns."""
    side = 2 * int(np.ceil(reach)) + 1
    return cv2.dilate(mask.view("u1"), np.ones((side, side), "u1")).view(bool)


def circle(reach: int) -> np.ndarray:
    """A round structuring element, which reaches so many pixels from its centre."""
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)


def pieces_holding(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected pieces of a mask that hold any of the seeds."""
    inside, owners = pixels_and_pieces(mask)
    return _mask_of(inside[np.isin(owners, owners[seeds.take(inside)], kind="table")], mask.shape)


def large_pieces(mask: np.ndarray, pixels: float) -> np.ndarray:
    """The connected pieces of a mask that have at least so many pixels; see the benchmarks for scikit-image's."""
    inside, owners = pixels_and_pieces(mask)
    return _mask_of(inside[np.bincount(owners)[owners] >= pixels], mask.shape)


def pixels_and_pieces(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mask's pixels in the flat grid, and each one's piece from 1. Most masks are nearly empty, so this is quick."""
    inside = np.flatnonzero(mask)
    return inside, cv2.connectedComponents(mask.view("u1"))[1].take(inside)


def _mask_of(inside: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape, bool)
    mask.flat[inside] = True
    return mask


def binned(image: np.ndarray, factor: int) -> np.ndarray:
    """The means of squares of ``factor`` pixels; what is left over at the far edges is dropped."""
    rows, columns = (size // factor for size in image.shape)
    return cv2.resize(image[: rows * factor, : columns * factor], (columns, rows), interpolation=cv2.INTER_AREA)


def field_of(image: np.ndarray) -> np.ndarray:
    """The convex part of a grid that holds data. Around it lie only the zeros or NaN of what was not scanned."""
    field = np.zeros(image.shape, "u1")
    outlines = cv2.findContours((abs(image) > 0).view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if outlines:
        cv2.fillConvexPoly(field, cv2.convexHull(np.vstack(outlines)), (1,))
    return field.view(bool)
