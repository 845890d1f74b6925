"""Straight dark lines right across the disk: dust on a slit, weak rows of a detector, or a wire."""

from dataclasses import dataclass

import cv2
import numpy as np

from chasefil._util.boxes import binned
from chasefil.geometry.disk import Disk

_CELL = 4.0  # arcsec: the grid on which lines are sought
_REACH = 20.0  # arcsec to either side of a line, within which its profile is measured
_DARKEST = 0.03  # the share of cells that vote; a line that is fainter than these is not taken for a filament
#: Solar radii. A line is looked at if its dark cells add up to this length. Real filaments seldom reach it.
_LEAST_VOTES = 0.6
#: A line is this dark, and half as dark as is usual for it, over this share of its chord. No filament is so straight
#: for so long.
_LEAST_DEPTH, _DARK_SHARE = 0.02, 0.85
_MOST_LINES = 5  # more are stripes, which make a frame suspect
_STATIONS = 16  # along a line, at each of which its middle is found
_LEAST_TRANSMISSION = 0.3  # less light than this leaves nothing to restore


@dataclass(frozen=True)
class _Line:
    """The pixels (x, y) that lie ``distance`` from the disk's centre in the direction ``angle``."""

    disk: Disk
    angle: float
    distance: float

    @property
    def along(self) -> np.ndarray:
        radius = self.disk.limb / self.disk.scale
        half = np.sqrt(max((0.97 * radius) ** 2 - self.distance**2, 0))
        return np.linspace(-half, half, 30 * _STATIONS)

    @property
    def across(self) -> np.ndarray:
        reach = max(round(_REACH / self.disk.scale), 4)
        return np.arange(-reach, reach + 0.1, 0.5)

    def depths(self, relative: np.ndarray) -> np.ndarray:
        """The darkening from the brightness on either side, as (station, across)."""
        points = (self.distance + self.across + 1j * self.along[:, None]) * np.exp(1j * self.angle)
        where = (np.dstack([points.real, points.imag]) + self.disk.center).astype("f4")
        strip = cv2.remap(relative, where, None, cv2.INTER_LINEAR, borderValue=(1,))
        profiles = np.median(strip.reshape(_STATIONS, -1, len(self.across)), 1)
        return np.asarray(1 - profiles / np.maximum(profiles[:, [0, 2, -3, -1]].mean(1, keepdims=True), 0.1))

    def centred(self, relative: np.ndarray) -> "_Line":
        """Through the middle of the darkening at most stations."""
        depth = self.depths(relative)
        weights = (depth - depth.max(1, keepdims=True) / 2).clip(0) + 1e-9
        middles, places = weights @ self.across / weights.sum(1), self.along.reshape(_STATIONS, -1).mean(1)
        half = _STATIONS // 2
        slope = np.median((middles[half:] - middles[:half]) / (places[half:] - places[:half]))
        return _Line(self.disk, self.angle - slope, self.distance + np.median(middles - slope * places))

    def distances(self) -> np.ndarray:
        """Of the grid's pixels from it."""
        x, y = (np.arange(size) - middle for size, middle in zip(self.disk.shape[::-1], self.disk.center, strict=True))
        return np.add.outer(y * np.sin(self.angle) - self.distance, x * np.cos(self.angle), dtype="f4")


def scan_line_transmission(relative: np.ndarray, usable: np.ndarray, disk: Disk) -> np.ndarray | None:
    """The fraction of a flattened image's light that its lines let through; None if it has none.

    Dividing by it keeps the filaments that lie under them.
    """
    factor = min(max(round(_CELL / disk.scale), 1), *disk.shape)
    grid, cells = disk.binned(factor), binned(relative, factor)
    inside, radius = (binned(usable.view("u1"), factor) > 0) & (grid.mu() > 0.25), grid.limb / grid.scale
    if np.count_nonzero(inside) < max(radius, 20) ** 2:
        return None
    depth = cv2.blur(cells, (9, 9)) - cells
    dark = inside & (depth > max(np.quantile(depth[inside][::7], 1 - _DARKEST), _LEAST_DEPTH / 2))
    transmission = None
    for _ in range(_MOST_LINES):
        found = cv2.HoughLines(dark.view("u1"), 2, 2 / radius, int(_LEAST_VOTES * radius))
        if found is None or not len(found):  # by the version of OpenCV
            break
        reach, angle = found.reshape(-1, 2)[0].tolist()
        distance = reach - grid.center @ [np.cos(angle), np.sin(angle)]
        dark &= abs(_Line(grid, angle, distance).distances()) > 3
        if abs(distance) > 0.85 * radius:
            continue
        line = _Line(disk, angle, distance * factor).centred(relative).centred(relative)
        depths = line.depths(relative)
        profile = 1 - np.median(depths, axis=0)
        if np.quantile(depths[:, profile.argmin()], 1 - _DARK_SHARE) > max((1 - profile.min()) / 2, _LEAST_DEPTH):
            profile = profile.clip(_LEAST_TRANSMISSION, None)
            own = np.interp(line.distances(), line.across, profile, 1, 1).astype("f4")
            relative, transmission = relative / own, own if transmission is None else transmission * own
    return transmission
