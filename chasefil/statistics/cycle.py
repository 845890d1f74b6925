"""Filaments by latitude and time."""

import astropy.units as u
import numpy as np

from chasefil._util.units import quantity_input, value_in
from chasefil.exceptions import InputError
from chasefil.geometry.viewpoint import SOLAR_RADIUS
from chasefil.statistics.charts import Statistic
from chasefil.statistics.survey import Source, Survey, half_width

ROTATION = 27.2753 * u.day
BINS = 18
#: Sizes are binned over these ranges, in Mm and Mm², so that the bins of any two runs agree.
_RANGES = {"surface_length": (4, 2000), "surface_area": (20, 80_000), "tilt": (-90, 90), "latitude": (-90, 90)}
LEAST_WIDTH = 10.0  # degrees: a band that shows less longitude than twice this is too poorly seen to scale up
TILTED_LENGTH = 30.0  # Mm: a shorter filament has no clear direction


def band_edges(band: u.Quantity) -> np.ndarray:
    """Of latitude, in degrees."""
    count = 180 / (value_in(band, u.deg, "band") or np.inf)
    if not 1 <= count <= 360 or abs(count - round(count)) > 1e-6:
        raise InputError("band must divide 180 degrees evenly, and be half a degree or more")
    return np.linspace(-90, 90, round(count) + 1)


def _days_in(period: u.Quantity) -> float:
    if not (days := value_in(period, u.day, "period")):
        raise InputError("period must be above 0")
    return days


def _scaled_up(survey: Survey) -> np.ndarray:
    """For each counted row: its frame's days, over the fraction of its circle of latitude that was watched."""
    frame = survey["frame"]
    width = np.maximum(half_width(survey["latitude"], survey.b0[frame]), LEAST_WIDTH)
    return survey.weights[frame] / survey.usable[frame] * 180 / width


@quantity_input
def butterfly(run: Source, period: u.Quantity[u.day] = ROTATION, band: u.Quantity[u.deg] = 5 * u.deg) -> Statistic:
    """The fraction of the surface under filaments, by time and latitude.

    Parameters
    ----------
    run : Run, Tracks or path-like
        The results, or their folder.
    period, band : Quantity
        The size of a cell, in time and in latitude.

    Returns
    -------
    Statistic
        A row for each cell that was watched: ``time``, ``latitude``, ``coverage``, the mean ``number`` of filaments
        right round the Sun, and the ``exposure``.
    """
    survey, edges = Survey.of(run), band_edges(band)
    places, times = survey.periods(_days_in(period))
    middles = (edges[1:] + edges[:-1]) / 2
    exposure = np.zeros((len(times), len(middles)))
    np.add.at(exposure, places, survey.exposure(middles) * (half_width(middles, survey.b0[:, None]) >= LEAST_WIDTH))
    cells = places[survey["frame"]] * len(middles) + np.digitize(survey["latitude"], edges[1:-1])
    weights = survey.weights[survey["frame"]]
    number, area = (np.bincount(cells, one, exposure.size) for one in (weights, weights * survey["surface_area"]))
    rows, columns = np.nonzero(exposure)
    seen, surface = exposure.ravel() > 0, 2 * np.pi * (SOLAR_RADIUS / 1e6) ** 2 * np.diff(np.sin(np.radians(edges)))
    watched = exposure[rows, columns]
    values = {
        "time": (times[rows], "The middle of the period"),
        "latitude": (middles[columns] * u.deg, "The middle of the band"),
        "coverage": (area[seen] / watched / surface[columns] * u.one, "The share of the surface under filaments"),
        "number": (number[seen] / watched * u.one, "Of filaments in the band at one time, right round the Sun"),
        "exposure": (watched * u.day, "The time watched, times the share of the band that was in view"),
    }
    return Statistic.of("butterfly", values, period=_days_in(period), band=float(edges[1] - edges[0]))


@quantity_input
def asymmetry(run: Source, period: u.Quantity[u.day] = ROTATION) -> Statistic:
    """The area of filaments in each hemisphere, through time.

    Parameters
    ----------
    run : Run, Tracks or path-like
        The results, or their folder.
    period : Quantity
        The time over which each row averages.

    Returns
    -------
    Statistic
        ``time``, the mean areas ``north`` and ``south`` right round the Sun, and their ``asymmetry`` with its error.
        The error is that of counting tracks.
    """
    survey = Survey.of(run)
    places, times = survey.periods(_days_in(period))
    place = places[survey["frame"]]
    area = _scaled_up(survey) * survey["surface_area"] / np.bincount(places, survey.weights)[place]
    cell = 2 * place + (survey["latitude"] < 0)
    groups, member = np.unique(survey["track"] * 2 * len(times) + cell, return_inverse=True)
    north, south = np.bincount(cell, area, 2 * len(times)).reshape(-1, 2).T
    variances = np.bincount(groups % (2 * len(times)), np.bincount(member, area) ** 2, 2 * len(times)).reshape(-1, 2).T
    total = np.where(north + south > 0, north + south, np.nan)
    error = 2 * np.sqrt(south**2 * variances[0] + north**2 * variances[1]) / total**2
    values = {
        "time": (times, "The middle of the period"),
        "north": (north * u.Mm**2, "Mean area of filaments in the whole northern hemisphere"),
        "south": (south * u.Mm**2, "Mean area of filaments in the whole southern hemisphere"),
        "asymmetry": ((north - south) / total * u.one, "North less south, over their sum"),
        "asymmetry_error": (np.where(north * south > 0, error, np.nan) * u.one, "Its error (1 sigma)"),
    }
    return Statistic.of("asymmetry", values, period=_days_in(period))


def distributions(run: Source) -> Statistic:
    """Histograms of the length, area, tilt and latitude of the filaments that are on the Sun at a random time.

    Parameters
    ----------
    run : Run, Tracks or path-like
        The results, or their folder.

    Returns
    -------
    Statistic
        For each of ``surface_length``, ``surface_area``, ``tilt`` and ``latitude``, the middles of 18 bins, and the
        ``_share`` of filaments in each. The end bins hold all beyond them. Tilts are of filaments over 30 Mm long.
    """
    survey, values = Survey.of(run), {}
    weights = _scaled_up(survey)
    for name, limits in _RANGES.items():
        ticks = (np.geomspace if limits[0] > 0 else np.linspace)(*limits, 2 * BINS + 1)
        known = np.isfinite(survey[name]) & ((survey["surface_length"] > TILTED_LENGTH) | (name != "tilt"))
        counts = np.bincount(np.digitize(survey[name][known], ticks[2:-1:2]), weights[known], BINS)
        values[name] = ticks[1::2] * survey.catalog[name].unit, "The middle of the bin"
        values[f"{name}_share"] = counts / (counts.sum() or np.nan) * u.one, "The share of filaments in the bin"
    return Statistic.of("distributions", values)
