"""Small pictures of each track in a frame, for the report. The page draws their axes."""

import base64
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from sunpy.map import GenericMap

from chasefil import plotting
from chasefil.disk import Disk
from chasefil.filaments.curves import sample_finite
from chasefil.filaments.filament import Filament
from chasefil.filaments.straightening import strip_grid
from chasefil.pointing import stated_disk
from chasefil.units import KM_PER_S

MARGIN = 25.0  # arcsec around a track
MOST_SAMPLES = 300  # along a side: the page shows no more


def close_ups(
    filaments: Sequence[Filament], tracks: Mapping[int, int], image: GenericMap, velocity: np.ndarray | None
) -> dict[int, Any]:
    """By track, its surroundings and its straightened view, from an 8-bit image and any velocities.

    ``tracks`` gives each label's track. Lengths are in arcsec, with north up, and velocities in km/s.
    """
    pieces = defaultdict(list)
    for filament in filaments:
        if track := tracks[filament.label]:
            pieces[track].append(filament)
    grid = stated_disk(image)
    return {track: _close_up(group, image.data, grid, velocity) for track, group in pieces.items()}


def _close_up(pieces: Sequence[Filament], grey: np.ndarray, grid: Disk, velocity: np.ndarray | None) -> dict[str, Any]:
    largest = max(pieces, key=lambda piece: piece.area.value)
    disk, spine = largest.disk, largest.spine()
    outlines = [disk.to_sky(outline) for piece in pieces for outline in piece.outline_pixels()]
    low, high = np.vstack(outlines).min(0), np.vstack(outlines).max(0)
    middle, half = (low + high) / 2, (high - low).max() / 2 + MARGIN
    strip, distance, offset = strip_grid(disk, spine.coords, 4 * largest.area / spine.length)
    strip = strip[::-1, :: len(distance) // MOST_SAMPLES + 1]

    def square(scale: float) -> np.ndarray:
        count = min(round(2 * half / scale) + 1, MOST_SAMPLES)
        steps = ((np.arange(count) + 0.5) / count * 2 - 1) * half
        return middle + np.stack(np.meshgrid(steps, -steps), -1)

    close_up: dict[str, Any] = {
        "pieces": len(pieces),
        "bounds": _rounded(np.c_[low, high]),
        "square": _rounded(middle[:, None] + [-half, half]),
        "strip": _rounded(np.array([distance.value[[0, -1]], offset.value[[0, -1]]])),
        "outlines": [_simplified(outline) for outline in outlines],
        "spine": _simplified(disk.to_sky(spine.pixels)),
    }
    shades = [sample_finite(grey, grid.to_pixels(sky)) for sky in (square(grid.scale), strip)]
    darkest, brightest = np.nanmin(shades[0]), np.nanmax(shades[0])
    stretched = (np.nan_to_num((one - darkest) * 255 / max(brightest - darkest, 1)).clip(0, 255) for one in shades)
    close_up["image"] = [_data_url(one.astype("u1"), "jpeg") for one in stretched]
    if velocity is not None:
        scale = plotting.colour_scale(np.concatenate([velocity[one.box][one.mask] for one in pieces]), KM_PER_S)
        speeds = (sample_finite(velocity, disk.to_pixels(sky)) for sky in (square(disk.scale), strip))
        coloured = (scale["cmap"](scale["norm"](one), bytes=True) for one in speeds)
        close_up["velocity"] = [_data_url(cv2.cvtColor(one, cv2.COLOR_RGBA2BGR), "png") for one in coloured]
        close_up["reach"] = float(scale["norm"].vmax)
    return close_up


def _rounded(values: np.ndarray) -> list[Any]:
    return list(values.astype(float).round(1).tolist())


def _simplified(curve: np.ndarray) -> list[float]:
    return _rounded(cv2.approxPolyDP(curve.astype("f4"), 0.6, closed=False).ravel())


def _data_url(picture: np.ndarray, kind: str) -> str:
    options = [cv2.IMWRITE_JPEG_QUALITY, 80] if kind == "jpeg" else []
    encoded = cv2.imencode(f".{kind}", picture, options)[1]
    return f"data:image/{kind};base64,{base64.b64encode(encoded.tobytes()).decode()}"
