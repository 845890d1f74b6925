"""Brightness along one path against time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.time import Time

from chasefil._util import plotting
from chasefil._util.units import quantity_input
from chasefil.dynamics.jitter import in_order, scan_time, steadied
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

    def plot(self, axes: Any = None) -> Any:
        """Draw it, with time running to the right."""
        axes = plotting.plain_axes(axes)
        hours = (self.times - self.times[0]).to_value(u.hour)
        colours = plotting.colour_scale(self.data, self.unit, grey=True)
        mesh = axes.pcolormesh(hours, self.distance.value, self.data.T, rasterized=True, **colours)
        axes.set(xlabel=f"Hours after {self.times[0].isot[:19]}", ylabel="Along the path (arcsec)")
        axes.figure.colorbar(mesh, ax=axes, label=plotting.axis_label("Intensity", self.unit))
        return axes


@quantity_input
def time_distance(images: Iterable[Any], path: SkyCoord, width: u.Quantity[u.arcsec] = 5 * u.arcsec) -> TimeDistance:
    """Sample Maps or cubes along a path, averaged over ``width``, with rotation and jitter taken out.

    The path is drawn on the observation nearest its own time.
    """
    followers, index = in_order(images, getattr(path, "obstime", None))
    sky, distance, _ = strip_grid(followers[index].disk, path, width)
    followers = steadied(followers, index, sky)
    data = np.array([finite_mean(follower.sample(follower.pixels(sky)), 0) for follower in followers])
    times = Time([scan_time(follower, sky.mean((0, 1))) for follower in followers])
    return TimeDistance(data, followers[index].observation.unit or u.one, times, distance, path)
