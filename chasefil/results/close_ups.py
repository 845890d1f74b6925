"""Small pictures of each track in a frame, for the report. The page draws their axes."""

import base64
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.units import KM_PER_S
from chasefil.filaments import curves
from chasefil.filaments.straightening import strip_along
from chasefil.geometry.disk import Disk
from chasefil.readers.observations import disk_of
from chasefil.visualization.pictures import Sketch

MARGIN = 25.0  # arcsec around a track
TOLERANCE = 0.6  # arcsec by which a drawn curve may stray
MOST_SAMPLES = 300  # along a side: the page shows no more


def close_ups(
    sketches: Sequence[Sketch], tracks: Mapping[int, int], image: GenericMap, velocity: np.ndarray | None
) -> dict[int, Any]:
    """By track, its surroundings and its straightened view, from an 8-bit image and any velocities.

    ``tracks`` gives each label's track. Lengths are in arcsec, with north up, and velocities in km/s.
    """
    pieces = defaultdict(list)
    for sketch in sketches:
        if track := tracks[sketch.filament.label]:
            pieces[track].append(sketch)
    grid = disk_of(image)
    return {track: _close_up(group, image.data, grid, velocity) for track, group in pieces.items()}


def _close_up(pieces: Sequence[Sketch], grey: np.ndarray, grid: Disk, velocity: np.ndarray | None) -> dict[str, Any]:
    largest, _, spine = max(pieces, key=lambda piece: piece.filament.area.value)
    disk, outlines = largest.disk, [outline for piece in pieces for outline in piece.outlines]
    low, high = np.vstack(outlines).min(0), np.vstack(outlines).max(0)
    middle, half = (low + high) / 2, (high - low).max() / 2 + MARGIN
    strip, distance, offset = strip_along(disk, spine, 2 * largest.area.value / curves.arc_lengths(spine)[-1])
    strip = strip[::-1, :: len(distance) // MOST_SAMPLES + 1]

    def sampled(values: np.ndarray, on: Disk, method: int, outside: float) -> list[np.ndarray]:
        """The square around the track, and the strip."""
        count = min(round(2 * half / on.scale) + 1, MOST_SAMPLES)
        step = 2 * half / count
        first = on.to_pixels(middle + np.array([-1, 1]) * (half - step / 2))
        warp = np.c_[np.linalg.inv(on.matrix) * [step, -step], first]
        return [
            cv2.warpAffine(values, warp, (count, count), flags=method | cv2.WARP_INVERSE_MAP, borderValue=(outside,)),
            cv2.remap(values, on.to_pixels(strip).astype("f4"), None, method, borderValue=(outside,)),
        ]

    close_up: dict[str, Any] = {
        "pieces": len(pieces),
        "bounds": _rounded(np.c_[low, high]),
        "square": _rounded(middle[:, None] + [-half, half]),
        "strip": _rounded(np.array([distance.value[[0, -1]], offset.value[[0, -1]]])),
        "outlines": [_rounded(curves.corners(outline, TOLERANCE).ravel()) for outline in outlines],
        "spine": _rounded(curves.corners(spine, TOLERANCE).ravel()),
    }
    shades = sampled(grey, grid, cv2.INTER_LINEAR, 0)
    darkest, brightest = cv2.minMaxLoc(shades[0])[:2]
    stretch = np.interp(np.arange(256), [darkest, brightest], [0, 255]).astype("u1")
    close_up["image"] = [_data_url(cv2.LUT(one, stretch), "jpeg") for one in shades]
    if velocity is not None:
        scale = plotting.colour_scale(np.concatenate([velocity[one.box][one.mask] for one, *_ in pieces]), KM_PER_S)
        speeds = sampled(velocity, disk, cv2.INTER_NEAREST, np.nan)
        coloured = (scale["cmap"](scale["norm"](one), bytes=True) for one in speeds)
        close_up["velocity"] = [_data_url(cv2.cvtColor(one, cv2.COLOR_RGBA2BGR), "png") for one in coloured]
        close_up["reach"] = float(scale["norm"].vmax)
    return close_up


def _rounded(values: np.ndarray) -> list[Any]:
    return list(values.astype(float).round(1).tolist())


def _data_url(picture: np.ndarray, kind: str) -> str:
    options = [cv2.IMWRITE_JPEG_QUALITY, 80] if kind == "jpeg" else []
    encoded = cv2.imencode(f".{kind}", picture, options)[1]
    return f"data:image/{kind};base64,{base64.b64encode(encoded.tobytes()).decode()}"
