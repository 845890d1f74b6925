"""Brightness along one path against time."""

from collections.abc import Iterable
from dataclasses import dataclass

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.time import Time
from matplotlib.axes import Axes
from scipy import ndimage
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.units import KM_PER_S, quantity_input
from chasefil.cube import HalphaCube
from chasefil.dynamics.jitter import in_order, scan_time, steadied
from chasefil.dynamics.oscillation import Oscillation, fit_oscillation
from chasefil.filaments.straightening import finite_mean, strip_grid


@dataclass(frozen=True, eq=False, repr=False)
class TimeDistance:
    """Values (time, distance) along a `path` that turns with the Sun."""

    data: np.ndarray
    unit: u.UnitBase
    times: Time
    distance: u.Quantity
    path: SkyCoord

    def __repr__(self) -> str:
        return f"<TimeDistance of {len(self.times)} time(s) along {self.distance[-1]:.0f}>"

    def positions(self) -> u.Quantity:
        """Where the filament crosses the path at each time: the centroid of the darker half of its trough.

        Returns
        -------
        Quantity
        """
        rows = np.ma.masked_invalid(self.data)
        level = np.ma.median(rows, 1)[:, None]
        darkness = ndimage.gaussian_filter1d(((level - rows) / abs(level)).filled(0), 1, axis=1)
        # Another filament may cross the path, so only the trough that is darkest on average is followed.
        usual = darkness.mean(0)
        troughs = ndimage.label(usual > 0.15 * usual.max())[0]
        near = troughs == troughs[usual.argmax()]
        positions = np.full(len(darkness), np.nan)
        for time, row in enumerate(darkness):
            if (peak := row[near].max()) > 0:
                stretches = ndimage.label(row > peak / 2)[0]
                own = stretches == stretches[np.where(near, row, 0).argmax()]
                positions[time] = np.average(self.distance.value[own], weights=row[own] - peak / 2)
        return positions * self.distance.unit

    def fit_oscillation(self) -> Oscillation:
        """Fit a damped oscillation, as `chasefil.fit_oscillation` does.

        It is fitted to the `positions`, where an amplitude under a tenth of a pixel is never significant. If the Maps
        were of velocity, it is fitted to their mean along the path.

        Returns
        -------
        Oscillation
        """
        if self.unit.is_equivalent(KM_PER_S):
            return fit_oscillation(self.times, finite_mean(self.data, 1) * self.unit)
        return fit_oscillation(self.times, self.positions(), 0.1 * (self.distance[1] - self.distance[0]))

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw it, with time running to the right.

        Parameters
        ----------
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        axes = plotting.plain_axes(axes)
        hours = (self.times - self.times[0]).to_value(u.hour)
        colours = plotting.colour_scale(self.data, self.unit, grey=True)
        mesh = axes.pcolormesh(hours, self.distance.value, self.data.T, rasterized=True, **colours)
        axes.set(xlabel=f"Hours after {self.times[0].isot[:19]}", ylabel="Along the path (arcsec)")
        axes.figure.colorbar(mesh, ax=axes, label=plotting.axis_label("Intensity", self.unit))
        return axes


@quantity_input
def time_distance(
    images: Iterable[HalphaCube | GenericMap],
    path: SkyCoord,
    width: u.Quantity[u.arcsec] = 5 * u.arcsec,
    *,
    align: bool = True,
) -> TimeDistance:
    """Sample Maps or cubes along a path, with rotation and jitter taken out.

    Parameters
    ----------
    images : iterable of Map or HalphaCube
        In any order.
    path : SkyCoord
        Two points or more. It is drawn on the observation nearest its own time.
    width : Quantity
        The angle over which values are averaged across the path.
    align : bool
        Whether to take out jitter, which is measured on the chromosphere around the path and never on filaments.
        Maps of velocity show no chromosphere, and are never aligned.

    Returns
    -------
    TimeDistance
    """
    followers, index = in_order(images, getattr(path, "obstime", None))
    sky, distance, _ = strip_grid(followers[index].disk, path, width)
    unit = followers[index].observation.unit or u.one
    followers = steadied(followers, index, sky) if align and not unit.is_equivalent(KM_PER_S) else followers
    data = np.array([finite_mean(follower.sample(follower.pixels(sky)), 0) for follower in followers])
    times = Time([scan_time(follower, sky.mean((0, 1))) for follower in followers])
    return TimeDistance(data, unit, times, distance, path)
