"""The filaments of one Carrington rotation."""

import astropy.units as u
import numpy as np
import sunpy.map
from astropy.time import Time
from matplotlib.colors import Normalize
from scipy import ndimage
from sunpy.coordinates import get_earth, sun

from chasefil.exceptions import InputError
from chasefil.statistics.survey import WIDEST, Source, Survey, half_width
from chasefil.tracking.lives import DEGREE

CELL = 0.5  # degrees
SHAPE = (round(180 / CELL), round(360 / CELL))
SHARPNESS = 20.0  # degrees from the central meridian, at which a sighting counts for 1/e of one on it


def synoptic_map(run: Source, rotation: int | None = None) -> sunpy.map.GenericMap:
    """A Carrington map of the fraction of the surface under filaments.

    Each sighting is drawn as a bar of its length, tilt and area. Those near the central meridian count for most.

    Parameters
    ----------
    run : Run, Tracks or path-like
        The results, or their folder.
    rotation : int, optional
        The Carrington rotation. By default, the one that the frames cover best.

    Returns
    -------
    sunpy.map.GenericMap
        In cells of half a degree; NaN where nothing was seen.
    """
    survey = Survey.of(run)
    marks = np.arange(survey.days[0] - 1, survey.days[-1] + 6, 5)
    turns = np.interp(survey.days, marks, sun.carrington_rotation_number(Time(marks, format="mjd")))
    numbers, places = np.unique(turns.astype(int), return_inverse=True)
    rotation = int(numbers[np.bincount(places, survey.weights).argmax()]) if rotation is None else rotation
    meridians = 360 * (rotation + 1 - turns)  # in this rotation's longitude, which runs on beyond 0 and 360
    near = abs(meridians - 180) < 180 + WIDEST
    if rotation != int(rotation) or not near.any():
        raise InputError(f"no frame shows rotation {rotation}; the run covers {numbers[0]} to {numbers[-1]}")

    latitudes, longitudes = (CELL * (np.arange(size) + 0.5) for size in SHAPE)
    latitudes, exposure = latitudes - 90, np.zeros(SHAPE)
    # Frames whose meridians share a cell see the same surface.
    groups, firsts, member = np.unique(meridians[near] // CELL, return_index=True, return_inverse=True)
    weights = np.bincount(member, (survey.weights * survey.usable)[near])
    for meridian, b0, weight in zip((groups + 0.5) * CELL, survey.b0[near][firsts], weights, strict=True):
        seen = abs(longitudes - meridian) < WIDEST
        apart = longitudes[seen] - meridian
        exposure[:, seen] += weight * _closeness(apart) * (abs(apart) < half_width(latitudes, b0)[:, None])

    chosen = near[survey["frame"]]
    frame, longitude, latitude, length, area, tilt = (
        survey[name][chosen] for name in ("frame", "longitude", "latitude", "surface_length", "surface_area", "tilt")
    )
    length, tilt = np.nan_to_num(length) / DEGREE, np.radians(np.nan_to_num(tilt))
    counts = (length / CELL * 1.5).astype(int) + 1
    row = np.repeat(np.arange(len(counts)), counts)
    along = ((np.arange(len(row)) - (np.cumsum(counts) - counts)[row] + 0.5) / counts[row] - 0.5) * length[row]
    west = longitude[row] + along * np.cos(tilt[row]) / np.cos(np.radians(latitude[row]))
    weights = (survey.weights[frame] * area / counts)[row] * _closeness(west)
    points = latitude[row] + along * np.sin(tilt[row]), meridians[frame][row] + west
    covered = np.histogram2d(*points, SHAPE, [(-90, 90), (0, 360)], weights=weights)[0]
    surface = (CELL * DEGREE) ** 2 * np.cos(np.radians(latitudes))[:, None]
    share = ndimage.gaussian_filter(covered, 1) / surface / np.where(exposure > 0, exposure, np.nan)

    middle = sun.carrington_rotation_time(rotation + 0.5)
    header = sunpy.map.make_heliographic_header(
        middle, get_earth(middle), SHAPE, frame="carrington", map_center_longitude=180 * u.deg
    )
    chart = sunpy.map.Map(
        share.clip(max=1).astype("f4"),
        {**header, "car_rot": int(rotation), "instrume": f"Filaments of rotation {rotation}"},
    )
    chart.plot_settings.update(cmap="magma_r", norm=Normalize(0, 0.5), title=f"Carrington rotation {rotation}")
    return chart


def _closeness(apart: np.ndarray) -> np.ndarray:
    return np.exp(-np.square(apart / SHARPNESS))
