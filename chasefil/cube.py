"""A spectral cube of the H-alpha line."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import astropy.units as u
import matplotlib.figure
import numpy as np
from astropy.utils.shapes import simplify_basic_index
from astropy.wcs import WCS
from astropy.wcs.wcsapi import HighLevelWCSWrapper, SlicedLowLevelWCS
from astropy.wcs.wcsapi.wrappers import BaseWCSWrapper
from matplotlib.axes import Axes
from ndcube import NDCube
from ndcube.utils.wcs import pixel_axis_to_physical_types
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.stored_array import RowSource, StoredArray
from chasefil._util.threads import thread_map
from chasefil._util.units import (
    H_ALPHA,
    H_ALPHA_VACUUM,
    KM_PER_S,
    SPEED_OF_LIGHT,
    in_angstrom,
    quantity_input,
    value_in,
)
from chasefil.exceptions import ChasefilWarning, InputError
from chasefil.geometry.disk import CARDS, Disk
from chasefil.geometry.pointing import Optics, checked_against_limb
from chasefil.geometry.regions import Region, region_pixels
from chasefil.spectra.line_profile import Line, channel_weights, line_moments, strong_line

BLOCK = 2**23  # values held at once where a region may be the whole scan
#: The entry of ``meta`` that holds a `LimbCheck` once the WCS has been held against the limb. Slices inherit it.
LIMB_CHECK = "limb_check"
#: Angstrom. No motion of the Sun or an observer shifts the whole line by the first; beyond the second, it is another.
MISCALIBRATED, NOT_H_ALPHA = 0.3, 4.0


@dataclass(frozen=True, repr=False)
class Moments:
    """Maps of a line's moments, NaN outside the region measured."""

    #: The line's area above its wings: positive in emission, negative in absorption.
    intensity: GenericMap
    #: The centroid in km/s from the rest wavelength; positive is redshift.
    velocity: GenericMap
    #: The standard deviation in angstrom.
    width: GenericMap

    def __repr__(self) -> str:
        return f"<Moments of {np.isfinite(self.velocity.data).sum()} spectra: intensity, velocity, width>"

    def plot(self) -> matplotlib.figure.Figure:
        """Draw the three maps.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plotting.map_panels({"Intensity": self.intensity, "Velocity": self.velocity, "Width": self.width})


class HalphaCube(NDCube):
    """An `~ndcube.NDCube` with one spectral and two helioprojective axes, in any order.

    `chasefil.read_cube` makes one from a CHASE file. For another instrument, pass an array and its WCS, which
    must hold the time (``DATE-OBS``). The observer is the Earth unless the WCS names one, and where the limb
    contradicts the WCS, all that is measured follows the limb. The spectral axis may be of velocity. ``meta`` may give
    ``"rest_wavelength"`` and ``"spectral_resolution"`` (the instrument profile's FWHM) as Quantities.

    Parameters
    ----------
    data : array-like
        The intensities, in numpy or dask.
    wcs : astropy.wcs.WCS
        Or any WCS that ndcube takes.
    **options
        Those of `~ndcube.NDCube`, such as ``unit``, ``mask`` and ``meta``.
    """

    def __repr__(self) -> str:
        text = f"<HalphaCube {self.meta.get('INSTRUME', '')} of shape {self.shape}".replace("  ", " ")
        try:
            text += f", {self.wavelengths.min().value:.2f} to {self.wavelengths.max():.2f}"
            text += f", {self._stated_disk.viewpoint.isot}"
        except InputError:
            pass  # a slice may lack either
        return text + ">"

    __str__ = __repr__

    def __getitem__(self, item: Any) -> Any:
        return super().__getitem__(plain_index(item, self.shape))

    @cached_property
    def spectral_axis(self) -> int:
        """The array axis along which the wavelength runs."""
        for axis in range(self.data.ndim):
            if any(kind and kind.startswith(("em.wl", "spect.dopplerVeloc")) for kind in self._kinds_along(axis)):
                return axis
        raise InputError("the cube has no wavelength axis (CTYPE AWAV, WAVE or VOPT)")

    def _kinds_along(self, axis: int) -> np.ndarray:
        # ndcube's array_axis_physical_types ties the cube into a cycle, which keeps an unpacked file long after use.
        return np.asarray(pixel_axis_to_physical_types(self.data.ndim - 1 - axis, self.wcs.low_level_wcs))

    def _wcs_along(self, spectral: bool) -> HighLevelWCSWrapper:
        kept = [slice(None) if (axis == self.spectral_axis) == spectral else 0 for axis in range(self.data.ndim)]
        return HighLevelWCSWrapper(SlicedLowLevelWCS(self.wcs.low_level_wcs, tuple(kept)))

    @cached_property
    def wavelengths(self) -> u.Quantity:
        """The wavelength of each channel, in angstrom."""
        wcs = self._wcs_along(spectral=True).low_level_wcs
        values = wcs.pixel_to_world_values(np.arange(self.shape[self.spectral_axis]))
        return (values * u.Unit(wcs.world_axis_units[0])).to(u.AA, u.doppler_optical(H_ALPHA * u.AA))

    @property
    def _image_shape(self) -> tuple[int, int]:
        if self.data.ndim != 3:
            raise InputError(f"this needs a cube with three axes, but its shape is {self.shape}")
        rows, columns = (size for axis, size in enumerate(self.shape) if axis != self.spectral_axis)
        return rows, columns

    @cached_property
    def _stated_disk(self) -> Disk:
        shape = self._image_shape
        disk = Disk.from_wcs(self._wcs_along(spectral=False).low_level_wcs, shape, self.meta)
        return replace(disk, limb_check=self.meta.get(LIMB_CHECK))

    @cached_property
    def disk(self) -> Disk:
        """Where the Sun lies on the cube's images: as the WCS says, unless the limb shows otherwise.

        :meta private:
        """
        stated = self._stated_disk
        return stated if stated.limb_check else checked_against_limb(stated, self.limb_image(), Optics())

    def limb_image(self) -> np.ndarray:
        """The channel nearest to line centre, as an array. A cut-out of one wing has none, but its limb will do.

        :meta private:
        """
        return self._weighted_rows({int(abs(self.wavelengths.value - self._rest).argmin()): 1.0}, None)

    @cached_property
    def _rest(self) -> float:
        if "rest_wavelength" in self.meta:
            return in_angstrom(self.meta["rest_wavelength"])
        line, scales = self._line, np.array([H_ALPHA, H_ALPHA_VACUUM])
        if line.is_quiet_sun and MISCALIBRATED < abs(scales - line.core).min() < NOT_H_ALPHA:
            return line.core
        # WAVE means vacuum by the standard, but is as often written for air, so the data must tell.
        if not line.is_quiet_sun and "em.wl" not in self._kinds_along(self.spectral_axis):
            return H_ALPHA
        seen = line.core if np.isfinite(line.core) else self.wavelengths.value.mean()
        return float(scales[abs(scales - seen).argmin()])

    @cached_property
    def rest_wavelength(self) -> u.Quantity:
        """H-alpha at rest on the cube's wavelength scale, in angstrom."""
        covered = self.wavelengths.value.min() <= self._rest <= self.wavelengths.value.max()
        if not covered and "rest_wavelength" not in self.meta:
            raise InputError(f"the cube's wavelengths do not cover H-alpha: {self!r}")
        if "rest_wavelength" not in self.meta and self._rest not in (H_ALPHA, H_ALPHA_VACUUM):
            message = f"the cube's wavelengths put H-alpha at {self._rest:.2f} angstrom; that is taken as at rest"
            warnings.warn(message, ChasefilWarning, stacklevel=3)
        return self._rest * u.AA

    @cached_property
    def offsets(self) -> u.Quantity:
        """Each channel's distance from the rest wavelength, in angstrom."""
        return self.wavelengths - self.rest_wavelength

    def channels_within(self, reach: float) -> np.ndarray:
        """The channels within ``reach`` angstrom of the rest wavelength, in order of rising wavelength.

        :meta private:
        """
        order = np.argsort(self.offsets.value)
        return order[abs(self.offsets.value[order]) <= reach]

    @property
    def _source(self) -> RowSource | None:
        source = self.data.source if isinstance(self.data, StoredArray) else None
        return source if source is not None and self.spectral_axis == source.axis and self.mask is None else None

    def read_rows(self, channel: int, rows: np.ndarray, widths: np.ndarray | None = None) -> np.ndarray:
        """The given rows, in rising order, of one channel's image; NaN where the cube is masked.

        ``widths`` says how many columns of each are needed; the rest may be left undecoded.

        :meta private:
        """
        if (source := self._source) is not None:
            return source.rows(channel, rows, widths)
        index: list[Any] = [slice(rows[0], rows[-1] + 1), slice(None)]
        index.insert(self.spectral_axis, channel)
        values = np.asarray(self.data[tuple(index)], "f4")
        if self.mask is not None:
            values = np.where(np.broadcast_to(self.mask, self.shape)[tuple(index)], np.float32("nan"), values)
        return values[rows - rows[0]]

    def read_spectra(self, rows: np.ndarray, columns: np.ndarray, channels: np.ndarray | None = None) -> np.ndarray:
        """The spectra (pixel, channel) at the given pixels, as float32. Each row is decoded once.

        :meta private:
        """
        channels = np.arange(len(self.wavelengths)) if channels is None else channels
        if self._source is not None and (whole := self._source.spectra(rows, columns, channels)) is not None:
            return whole
        spectra = np.empty((len(channels), len(rows)), "f4")
        needed, place = np.unique(rows, return_inverse=True)
        widths = np.zeros(len(needed), int)
        np.maximum.at(widths, place, columns + 1)
        place = place * self._image_shape[1] + columns

        def read(slot: int) -> None:
            spectra[slot] = self.read_rows(channels[slot], needed, widths).take(place)

        thread_map(read, range(len(channels) if len(rows) else 0))
        return np.ascontiguousarray(spectra.T)

    def read_band(self, offset: float, width: float = 0, rows: np.ndarray | None = None) -> np.ndarray:
        """`image_at` as a float32 array, from angstrom, and for some rows only if they are given.

        :meta private:
        """
        order = self.channels_within(np.inf)
        offsets = self.offsets.value[order]
        slack = np.diff(offsets).max(initial=1e-3) / 2
        if offset - width / 2 < offsets[0] - slack or offset + width / 2 > offsets[-1] + slack:
            covered = f"{offsets[0]:+.2f} to {offsets[-1]:+.2f}"
            raise InputError(f"the band at {offset:+.2f} angstrom from line centre leaves the cube's {covered}")
        weights = channel_weights(offsets, offset, width)
        return self._weighted_rows(dict(zip(order[weights > 0], weights[weights > 0], strict=True)), rows)

    def _weighted_rows(self, weights: Mapping[int, float], rows: np.ndarray | None) -> np.ndarray:
        rows = np.arange(self._image_shape[0]) if rows is None else rows
        image = np.zeros((len(rows), self._image_shape[1]), "f4")

        def add_up(part: slice) -> None:
            for channel, weight in weights.items():
                image[part] += np.float32(weight) * self.read_rows(channel, rows[part])

        thread_map(add_up, (slice(start, start + 256) for start in range(0, len(rows), 256)))
        return image

    def measured_core(self) -> float:
        """The wavelength in angstrom of the line's core in a typical spectrum; NaN if no strong line shows.

        Returns
        -------
        float

        :meta private:
        """
        return self._line.core

    @cached_property
    def _line(self) -> Line:
        order = np.argsort(self.wavelengths.value)
        if self.data.ndim == 1:
            return strong_line(self.wavelengths.value[order], np.asarray(self.data, float)[None, order])
        rows, columns = (np.unique(np.linspace(0, size - 1, 9)[1:-1].astype(int)) for size in self._image_shape)
        spectra = self.read_spectra(np.repeat(rows, len(columns)), np.tile(columns, len(rows)), order)
        line = strong_line(self.wavelengths.value[order], spectra)
        if np.isfinite(line.core):
            return line
        # A prominence may fill little of its field.
        nearest = (int(abs(self.wavelengths.value - rest).argmin()) for rest in (H_ALPHA, H_ALPHA_VACUUM))
        contrast = np.nan_to_num(abs(self._weighted_rows(dict(zip(nearest, (1, -1), strict=True)), None)))
        brightest = np.argpartition(-contrast, min(20, contrast.size - 1), axis=None)[:20]
        spectra = self.read_spectra(*np.divmod(brightest, contrast.shape[1]), order)
        return strong_line(self.wavelengths.value[order], spectra)._replace(is_quiet_sun=False)

    @quantity_input
    def image_at(self, offset: u.Quantity[u.AA], width: u.Quantity[u.AA] = 0 * u.AA) -> GenericMap:
        """The mean over a band of full ``width``, centred ``offset`` from the rest wavelength, as a Map.

        Parameters
        ----------
        offset : Quantity
            A wavelength; positive is to the red.
        width : Quantity
            A wavelength. With 0, the two nearest channels are interpolated.

        Returns
        -------
        sunpy.map.GenericMap
        """
        shift = value_in(offset, u.AA, "offset", signed=True)
        image = self.read_band(shift, value_in(width, u.AA, "width"))
        return self.disk.to_map(image, self.unit, WAVELNTH=self.rest_wavelength.value + shift, WAVEUNIT="Angstrom")

    def line_center(self) -> GenericMap:
        """The image at H-alpha's rest wavelength, interpolated between the two nearest channels.

        Returns
        -------
        sunpy.map.GenericMap
        """
        return self.image_at(0 * u.AA)

    def _in_blocks(
        self, rows: np.ndarray, columns: np.ndarray, channels: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        step = max(BLOCK // len(channels), 1)
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            yield part, self.read_spectra(rows[part], columns[part], channels)

    def spectrum(self, region: Region | None = None) -> "HalphaCube":
        """The mean spectrum of a region, as a cube with the spectral axis alone. Missing values are left out.

        Parameters
        ----------
        region
            A boolean array or Map on the cube's grid, a filament, a pair of slices (rows, columns), or a SkyCoord:
            one point, two opposite corners of a box, or the vertices of a polygon. By default, the whole field.
            A filament from another grid or time is carried over by its coordinates, turning with the Sun.

        Returns
        -------
        HalphaCube
        """
        rows, columns = region_pixels(region, self.disk)
        total, count = np.zeros((2, len(self.wavelengths)))
        for _, spectra in self._in_blocks(rows, columns, np.arange(len(total))):
            total += np.nansum(spectra, axis=0, dtype=float)
            count += np.isfinite(spectra).sum(0)
        mean = np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)
        return HalphaCube(mean, self._wcs_along(spectral=True), unit=self.unit, meta=dict(self.meta))

    @quantity_input
    def moments(self, region: Region | None = None, *, window: u.Quantity[u.AA] = 2 * u.AA) -> Moments:
        """The line's area, velocity and width at each pixel of a region (see `spectrum`), on or off the disk.

        The line is what lies beyond the level of both ends of the spectrum, cut at ``window`` from line centre.

        Parameters
        ----------
        region : optional
            As for `spectrum`.
        window : Quantity
            A wavelength.

        Returns
        -------
        Moments
        """
        rows, columns = region_pixels(region, self.disk)
        channels = self.channels_within(value_in(window, u.AA, "window"))
        if len(channels) < 3:
            raise InputError("moments need three channels or more in the window")
        images = np.full((3, *self.disk.shape), np.nan, "f4")
        for part, spectra in self._in_blocks(rows, columns, channels):
            images[:, rows[part], columns[part]] = line_moments(self.offsets.value[channels], spectra)
        images[1] *= SPEED_OF_LIGHT / self.rest_wavelength.value
        units = ((self.unit or u.one) * u.AA, KM_PER_S, u.AA)
        return Moments(*map(self.disk.to_map, images, units))

    def axis_world_coords_values(self, *axes: Any, pixel_corners: bool = False, wcs: Any = None) -> tuple:
        """As ndcube's, which cannot make a field's name of the type of air wavelengths. Here it is ``em_wl``.

        :meta private:
        """
        if wcs is self.extra_coords:
            return super().axis_world_coords_values(*axes, pixel_corners=pixel_corners, wcs=wcs)
        plain = NDCube(self.data, _PlainTypes((self.wcs if wcs is None else wcs).low_level_wcs))
        axes = tuple(axis.partition(";")[0] if isinstance(axis, str) else axis for axis in axes)
        return plain.axis_world_coords_values(*axes, pixel_corners=pixel_corners)

    def plot(self, axes: Axes | None = None, **options: object) -> Axes:
        """Draw a single spectrum against wavelength, or anything else as `ndcube.NDCube.plot` does.

        Parameters
        ----------
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        **options
            Passed on to matplotlib or ndcube.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if self.data.ndim != 1 or not re.search("em.wl|spect", str(self.array_axis_physical_types)):
            return super().plot(axes=axes, **options)
        axes = plotting.spectrum_axes(axes, self.unit)
        axes.plot(self.wavelengths.value, self.data, **options)  # type: ignore[arg-type]
        return axes

    @property
    def time_map(self) -> GenericMap:
        """When each pixel was scanned, in seconds after the Map's date; NaN outside the field."""
        if "scan_clock" not in self.meta:
            raise InputError("this cube does not record when its pixels were scanned")
        return self.disk.to_map(self.meta["scan_clock"].seconds_on(self.disk), u.s)


class _PlainTypes(BaseWCSWrapper):
    """A WCS whose physical types have lost their qualifiers."""

    @property
    def world_axis_physical_types(self) -> list[str | None]:
        return [kind and kind.partition(";")[0] for kind in self._wcs.world_axis_physical_types]

    def pixel_to_world_values(self, *pixels: np.ndarray) -> Any:
        return self._wcs.pixel_to_world_values(*pixels)

    def world_to_pixel_values(self, *world: np.ndarray) -> Any:
        return self._wcs.world_to_pixel_values(*world)


def plain_index(item: Any, shape: tuple[int, ...]) -> tuple[int | slice, ...]:
    """An index as a sliced WCS needs it: with no negative position, and no step of 1 written out."""
    index = simplify_basic_index(item, shape=shape)
    return tuple(slice(one.start, one.stop) if getattr(one, "step", None) == 1 else one for one in index)


def air_wavelengths(first: float, step: float) -> dict[str, Any]:
    """The cards of a spectral axis from ``first`` in steps of ``step`` angstrom."""
    return {"CTYPE3": "AWAV", "CUNIT3": "Angstrom", "CRPIX3": 1, "CRVAL3": first, "CDELT3": step}


def cube_wcs(disk: Disk, spectral: Mapping[str, Any]) -> WCS:
    """The WCS of a cube (wavelength, y, x), from its grid and the cards of its third axis."""
    cards = {key: value for key, value in disk.header().items() if key not in CARDS}
    return WCS(cards | dict(spectral), fix=False)
