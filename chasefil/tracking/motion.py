"""How a whole filament moves, with the Sun's rotation taken out."""

from collections.abc import Sequence
from itertools import pairwise

import astropy.units as u
import numpy as np
from astropy.table import QTable
from scipy import signal

from chasefil._util.columns import Heading, make_table
from chasefil._util.units import KM_PER_S
from chasefil.exceptions import InputError
from chasefil.filaments.columns import TIME
from chasefil.filaments.filament import Filament
from chasefil.geometry.rotation import Anchors
from chasefil.geometry.viewpoint import SOLAR_RADIUS
from chasefil.tracking.frames import FILAMENT_RADIUS

#: Shifts that give this share of the best overlap are averaged, so that a ragged outline does not pick the peak.
GOOD_OVERLAP = 0.8
COLUMNS = {
    **TIME,
    "velocity_x": Heading("Across the sky, positive to the west, with rotation taken out", KM_PER_S),
    "velocity_y": Heading("Across the sky, positive to the north", KM_PER_S),
    "velocity_los": Heading("Along the line of sight, positive away from us; NaN without a cloud fit", KM_PER_S),
    "speed": Heading("In three dimensions; for a track with no cloud fit at all, across the sky alone", KM_PER_S),
    "acceleration": Heading("The rate at which the speed grows", u.m / u.s**2),
    "position_angle": Heading("Of the motion across the sky, anticlockwise from north, from 0 to 360", u.deg),
    "inclination": Heading("Of the motion, from the local vertical; NaN without a cloud fit", u.deg),
    "height": Heading("Above the photosphere, if it began at 14 Mm; NaN without a cloud fit", u.Mm),
}


def motion_of(sightings: Sequence[Sequence[Filament]], line_of_sight: np.ndarray) -> QTable:
    """The table of `Track.motion`, from the pieces in each frame and their mean velocities in km/s."""
    views = [pieces[0].disk.viewpoint for pieces in sightings]
    seconds = (np.array([view.days for view in views]) - views[0].days) * 86400
    if len(views) < 2 or not (np.diff(seconds) > 0).all():
        raise InputError("motion needs a track that was seen twice or more, each at another time")
    steps = np.array([_shift(*pair) for pair in pairwise(sightings)]) * views[0].kilometres_per_arcsec
    travel = np.cumsum([(0, 0), *steps], axis=0)
    across, is_fitted = np.gradient(travel, seconds, axis=0), np.isfinite(line_of_sight)
    velocity = np.c_[across, -line_of_sight]  # west, north, and towards us
    speed = np.linalg.norm(velocity if is_fitted.any() else across, axis=1)

    approach = np.full(len(views), np.nan)
    if is_fitted.any():
        towards = np.interp(seconds, seconds[is_fitted], velocity[is_fitted, 2])
        approach = np.cumsum([0, *(np.diff(seconds) * (towards[1:] + towards[:-1]) / 2)])
    first, radius = _sky(sightings[0]).mean(0), SOLAR_RADIUS / 1e3
    start = np.r_[first / views[0].solar_radius, FILAMENT_RADIUS * views[0].to_globe(first, FILAMENT_RADIUS)[2]]
    start[:2] *= 1 - start[2] * SOLAR_RADIUS / views[0].distance  # what is nearer to us looks larger
    place = start * radius + np.c_[travel, approach]
    distance = np.linalg.norm(place, axis=1)
    upward = (velocity * place).sum(1) / np.maximum(speed * distance, 1e-30)
    columns = (
        [view.isot for view in views],
        *across.T,
        line_of_sight,
        speed,
        1e3 * np.gradient(speed, seconds),
        np.degrees(np.arctan2(-across[:, 0], across[:, 1])) % 360,
        np.degrees(np.arccos(upward.clip(-1, 1))),
        (distance - radius) / 1e3,
    )
    return make_table([dict(zip(COLUMNS, row, strict=True)) for row in zip(*columns, strict=True)], COLUMNS)


def _sky(pieces: Sequence[Filament]) -> np.ndarray:
    return pieces[0].disk.to_sky(np.vstack([one.pixels for one in pieces]))


def _shift(before: Sequence[Filament], after: Sequence[Filament]) -> np.ndarray:
    """In arcsec, beyond rotation. Unlike a centroid, the best overlap stays put when the detector drops a piece."""
    source, target, old = before[0].disk, after[0].disk, _sky(before)
    turned = Anchors.at(old, source.viewpoint, FILAMENT_RADIUS).seen_from(target.viewpoint)[0]
    shapes, cell = (np.where(np.isnan(turned), old, turned), _sky(after)), max(source.scale, target.scale)
    pictures, corners = [], [shape.min(0) - cell for shape in shapes]
    for shape, corner in zip(shapes, corners, strict=True):
        # Each point is shared among four cells, which keeps fractions of a pixel.
        whole, fraction = np.divmod((shape - corner) / cell, 1)
        pictures.append(picture := np.zeros(whole.max(0).astype(int) + 2))
        for side in np.ndindex(2, 2):
            np.add.at(picture, tuple((whole + side).astype(int).T), np.where(side, fraction, 1 - fraction).prod(1))
    overlap = signal.correlate(pictures[1], pictures[0])
    weights = np.maximum(overlap - GOOD_OVERLAP * overlap.max(), 0)
    lag = np.average(np.argwhere(weights), 0, weights[weights > 0]) + 1 - pictures[0].shape
    return lag * cell + corners[1] - corners[0]
