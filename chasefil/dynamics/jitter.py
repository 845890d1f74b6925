"""Following a patch of the Sun through a sequence, past rotation and the jitter of the pointing."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from astropy.time import Time
from scipy import ndimage
from skimage.filters import apply_hysteresis_threshold, window
from skimage.registration import phase_cross_correlation
from sunpy.map import GenericMap

from chasefil._util.boxes import grown
from chasefil.cube import HalphaCube
from chasefil.exceptions import ChasefilWarning, InputError
from chasefil.geometry.disk import Disk
from chasefil.geometry.rotation import carried
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.readers.observations import disk_of, pixels_of_map

#: Arcsec. Jitter is measured over a field at least this wide, which holds chromosphere beside any filament.
CONTEXT = 300.0
#: Arcsec. Dark patches over this wide are left out as filaments, with this margin for their faint, moving edges.
FILAMENT_WIDTH, FILAMENT_MARGIN = 6.0, 12.0
LARGEST_PATCH = 600  # pixels a side
LARGEST_JITTER = 30.0  # arcsec
#: Correlations with the key frame: below the first the shift is not trusted, and below the second, as the
#: chromosphere evolves, the frame becomes the new key.
UNRELATED, STALE = 0.25, 0.6


@dataclass(frozen=True)
class Follower:
    """Where points of a reference frame's sky lie in one observation."""

    observation: Any
    disk: Disk
    reference: Viewpoint
    #: In arcsec: how far the observation's features lie from where its WCS and rotation put them.
    jitter: np.ndarray

    def pixels(self, sky: np.ndarray) -> np.ndarray:
        """Points off the disk keep their place on the sky; those that have turned behind the limb are NaN."""
        return self.disk.to_pixels(carried(sky + self.jitter, self.reference, self.disk.viewpoint))

    def sample(self, pixels: np.ndarray, channel: int | None = None) -> np.ndarray:
        """Values at ``pixels`` (rows, columns, 2), by cubic interpolation: of a channel, or else at line centre."""
        inside = self.disk.contains(pixels)
        if not inside.any():
            return np.full(inside.shape, np.nan, "f4")
        heights = pixels[inside][:, 1]
        rows = np.arange(max(int(heights.min()) - 2, 0), min(int(heights.max()) + 4, self.disk.shape[0]))
        if not isinstance(self.observation, HalphaCube):
            image = pixels_of_map(self.observation)[rows]
        else:
            cube = self.observation
            image = cube.read_band(0, rows=rows) if channel is None else cube.read_rows(channel, rows).astype("f4")
        where = np.nan_to_num(pixels - [0, rows[0]]).astype("f4")
        return np.where(inside, cv2.remap(image, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), np.nan)


def in_order(observations: Iterable[HalphaCube | GenericMap], time: Time | None) -> tuple[list[Follower], int]:
    """Observations in order of time, and the place of the reference: the one nearest ``time``, or else the first."""
    timed = sorted(((disk_of(one), one) for one in observations), key=lambda pair: pair[0].viewpoint.days)
    if not timed:
        raise InputError("there are no observations")
    days = np.array([disk.viewpoint.days for disk, _ in timed])
    index = 0 if time is None else int(abs(days - np.mean(time.utc.mjd)).argmin())
    return [Follower(one, disk, timed[index][0].viewpoint, np.zeros(2)) for disk, one in timed], index


def steadied(followers: list[Follower], index: int, sky: np.ndarray) -> list[Follower]:
    """The followers with their jitter around the points ``sky`` measured, outwards in time from the reference."""
    points = sky.reshape(-1, 2)
    margin = np.maximum((CONTEXT - np.ptp(points, axis=0)) / 2, LARGEST_JITTER)
    low, high = points.min(0) - margin, points.max(0) + margin
    step = max(followers[index].disk.scale, (high - low).max() / LARGEST_PATCH)
    patch = np.stack(np.meshgrid(*(np.arange(a, b, step) for a, b in zip(low, high, strict=True))), -1)
    earlier, later = (list(_steady(part, patch, step)) for part in (followers[index::-1], followers[index:]))
    return earlier[:0:-1] + later


def _steady(followers: list[Follower], patch: np.ndarray, step: float) -> Iterator[Follower]:
    key = _texture(followers[0], patch, step)
    yield followers[0]
    for follower in followers[1:]:
        moved, texture = follower, _texture(follower, patch, step)
        # The window pulls a large shift towards zero, so it is measured again as the frames come to agree.
        for _ in range(3 if all(map(np.any, _shared(key, texture))) else 0):
            shift = phase_cross_correlation(*_shared(key, texture), upsample_factor=50, normalization=None)[0]
            moved = Follower(moved.observation, moved.disk, moved.reference, moved.jitter - shift[::-1] * step)
            if abs(shift).max() < 0.1:
                break
            texture = _texture(moved, patch, step)
        likeness = float(np.prod(_shared(key, texture), 0).sum())
        if likeness < UNRELATED or np.hypot(*moved.jitter) > LARGEST_JITTER:
            message = f"The frame of {follower.disk.viewpoint.isot} is too unlike the others to measure its jitter."
            warnings.warn(message, ChasefilWarning, stacklevel=2)
            moved = follower
        if likeness < STALE:
            key = _texture(moved, patch, step)
        yield moved


def _shared(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """Two textures at unit norm, where both have values. A hole that moved with its filament would pull the shift."""
    weight = cv2.GaussianBlur(cv2.erode(((first != 0) & (second != 0)).astype("f4"), np.ones((7, 7))), (7, 7), 2)
    return [one * weight / max(np.linalg.norm(one * weight), 1e-30) for one in (first, second)]


def _filaments_in(values: np.ndarray, step: float) -> np.ndarray:
    """Whatever is broad and dark, with a margin."""
    known = np.isfinite(values)
    if not known.any():
        return known
    smooth = cv2.GaussianBlur(np.where(known, values, np.median(values[known])), (0, 0), FILAMENT_WIDTH / 2 / step)
    coarse = cv2.resize(smooth, None, fx=min(step / 12, 1), fy=min(step / 12, 1), interpolation=cv2.INTER_AREA)
    depth = cv2.resize(ndimage.median_filter(coarse, 9, mode="nearest"), smooth.shape[::-1]) - smooth
    scatter = 1.48 * np.median(abs(depth[known]))
    return grown(apply_hysteresis_threshold(depth, 2 * scatter, 3.5 * scatter), FILAMENT_MARGIN / step)


def _texture(follower: Follower, patch: np.ndarray, step: float) -> np.ndarray:
    """The chromosphere's fine structure; 0 elsewhere. Clipped, so that a flare counts for no more than network."""
    values = follower.sample(follower.pixels(patch))
    known = (np.isfinite(values) & ~_filaments_in(values, step)).astype("f4")
    values = np.nan_to_num(values) * known
    fine, broad = (
        cv2.GaussianBlur(values, (0, 0), sigma) / np.maximum(cv2.GaussianBlur(known, (0, 0), sigma), 1e-3)
        for sigma in (1, 4)
    )
    detail = (fine - broad) * known
    limit = 1.5 * detail.std()
    detail = detail.clip(-limit, limit) * window(("tukey", 0.5), detail.shape[0])[:, None]
    detail *= window(("tukey", 0.5), detail.shape[1])
    return detail


def scan_time(follower: Follower, sky: np.ndarray) -> Time:
    """When the point ``sky`` was observed: a raster reaches it up to 46 s after its start."""
    start, pixel = follower.disk.viewpoint.time, follower.pixels(sky)
    if "scan_clock" not in follower.observation.meta or not follower.disk.contains(pixel):
        return start
    seconds = follower.observation.time_map.quantity[round(pixel[1]), round(pixel[0])]
    return start + np.nan_to_num(seconds)
