"""An image unrolled along a path."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.wcs import WCS
from matplotlib.axes import Axes
from scipy import interpolate
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.units import quantity_input, value_in
from chasefil.exceptions import InputError
from chasefil.filaments import curves
from chasefil.geometry.disk import Disk
from chasefil.readers.observations import disk_of, pixels_of_map

MAX_STRIP_PIXELS = 10**8


@dataclass(frozen=True, eq=False, repr=False)
class Strip:
    """Values on a grid (across, along) that follows a path. NaN is no value."""

    data: np.ndarray
    unit: u.UnitBase
    #: Of each column from the path's start: in arcsec, or from 0 to 1 once normalised.
    distance: u.Quantity
    #: Of each row from the path, positive to its left on the sky: in arcsec, or from -1 to 1 once normalised.
    offset: u.Quantity
    #: Pixel positions (across, along, 2) of the samples on ``disk``; None once normalised.
    pixels: np.ndarray | None = None
    disk: Disk | None = None

    def __repr__(self) -> str:
        return f"<Strip of shape {self.data.shape}, {self.distance[-1]:.1f} long>"

    @property
    def coords(self) -> SkyCoord:
        """Where on the sky each value was taken."""
        if self.pixels is None or self.disk is None:
            raise InputError("a normalised strip has no place on the sky")
        return self.disk.coords(self.pixels)

    @property
    def wcs(self) -> WCS:
        """From the strip's pixels to distance and offset."""
        wcs = WCS(naxis=2)
        wcs.wcs.ctype, wcs.wcs.cunit, wcs.wcs.crpix = ["ALONG", "ACROSS"], [self.distance.unit] * 2, [1, 1]
        wcs.wcs.crval = [self.distance[0].value, self.offset[0].value]
        wcs.wcs.cdelt = [np.diff(self.distance)[0].value, np.diff(self.offset)[0].value]
        return wcs

    def along(self) -> u.Quantity:
        """The mean across the strip at each `distance`.

        Returns
        -------
        Quantity
        """
        return finite_mean(self.data, 0) * self.unit

    def across(self) -> u.Quantity:
        """The mean along the strip at each `offset`.

        Returns
        -------
        Quantity
        """
        return finite_mean(self.data, 1) * self.unit

    def normalized(self, shape: tuple[int, int] = (21, 101)) -> "Strip":
        """The strip on a grid of ``shape`` that is the same for every filament, whatever its size.

        Parameters
        ----------
        shape : tuple of int
            The samples across and along.

        Returns
        -------
        Strip
        """
        rows, columns = (np.linspace(0, old - 1, new) for old, new in zip(self.data.shape, shape, strict=True))
        data = curves.sample_finite(self.data, np.stack(np.meshgrid(columns, rows), -1))
        return Strip(data, self.unit, np.linspace(0, 1, shape[1]) * u.one, np.linspace(-1, 1, shape[0]) * u.one)

    @classmethod
    def stack(cls, strips: Iterable["Strip"], shape: tuple[int, int] = (21, 101)) -> "Strip":
        """The mean of many strips, each normalised first and given equal weight.

        Parameters
        ----------
        strips : iterable of Strip
            Of one kind of quantity.
        shape : tuple of int
            As for `normalized`.

        Returns
        -------
        Strip
        """
        alike = [strip.normalized(shape) for strip in strips]
        if not alike or not all(strip.unit.is_equivalent(alike[0].unit) for strip in alike):
            raise InputError("stacking needs one strip or more, all of the same kind of quantity")
        values = np.array([strip.unit.to(alike[0].unit, strip.data) for strip in alike])
        return replace(alike[0], data=finite_mean(values, 0))

    def plot(self, axes: Axes | None = None, name: str = "Value") -> Axes:
        """Draw the strip, with a colour bar called ``name``.

        Parameters
        ----------
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        name : str
            Of the quantity.

        Returns
        -------
        matplotlib.axes.Axes
        """
        axes = plotting.plain_axes(axes)
        colours = plotting.colour_scale(self.data, self.unit, grey=True)
        mesh = axes.pcolormesh(self.distance.value, self.offset.value, self.data, rasterized=True, **colours)
        axes.set_xlabel(plotting.axis_label("Along the path", self.distance.unit))
        axes.set_ylabel(plotting.axis_label("Across the path", self.offset.unit))
        axes.figure.colorbar(mesh, ax=axes, label=plotting.axis_label(name, self.unit))
        return axes


@quantity_input
def straighten(image: GenericMap, path: SkyCoord, width: u.Quantity[u.arcsec]) -> Strip:
    """Sample a Map along the normals of a path, about once a pixel, over a full ``width`` given as an angle.

    A path of few points is joined by a spline. A helioprojective path keeps its place on the sky whatever the
    Map's time.

    Parameters
    ----------
    image : sunpy.map.GenericMap
        Of any quantity.
    path : SkyCoord
        Two points or more.
    width : Quantity
        An angle.

    Returns
    -------
    Strip

    References
    ----------
    - Zheng et al. (2024), ApJ 965, 150, doi:10.3847/1538-4357/ad2be9
    """
    disk = disk_of(image)
    sky, distance, offset = strip_grid(disk, path, width)
    pixels = disk.to_pixels(sky)
    return Strip(
        curves.sample_finite(pixels_of_map(image), pixels), image.unit or u.one, distance, offset, pixels, disk
    )


def strip_grid(disk: Disk, path: SkyCoord, width: u.Quantity) -> tuple[np.ndarray, u.Quantity, u.Quantity]:
    """The points (across, along, 2) of a strip in arcsec, with their distances along and across the path."""
    return strip_along(disk, disk.to_sky(disk.pixels_of(path)).reshape(-1, 2), value_in(width, u.arcsec, "width") / 2)


def strip_along(disk: Disk, sky: np.ndarray, half_width: float) -> tuple[np.ndarray, u.Quantity, u.Quantity]:
    """As `strip_grid`, from arcsec."""
    if not np.isfinite(sky).all() or not curves.arc_lengths(sky)[-1] > 0 or not half_width:
        raise InputError("the path needs two distinct points or more, all finite, and a width above zero")
    if curves.arc_lengths(sky)[-1] * 2 * half_width / disk.scale**2 > MAX_STRIP_PIXELS:
        raise InputError(f"the strip would be over the limit of {MAX_STRIP_PIXELS:,} pixels; check the units")
    along, distinct = np.unique(curves.arc_lengths(sky), return_index=True)
    spline = interpolate.make_interp_spline(along, sky[distinct], k=min(len(along) - 1, 2))
    points = curves.resampled(spline(np.linspace(0, along[-1], int(2 * along[-1] / disk.scale) + 2)), disk.scale)
    normals = curves.left_of(curves.tangents(curves.smoothed(points, max(curves.SMOOTHING / disk.scale, 1))))
    offset = np.linspace(-half_width, half_width, 2 * max(round(half_width / disk.scale), 1) + 1)
    distance = np.linspace(0, curves.arc_lengths(points)[-1], len(points))
    return points + offset[:, None, None] * normals, distance * u.arcsec, offset * u.arcsec


def finite_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of the values that are there; NaN where none is."""
    return np.ma.masked_invalid(values).mean(axis).filled(np.nan)
