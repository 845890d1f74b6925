"""The result of a cloud-model fit."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import QTable
from astropy.wcs import WCS
from matplotlib.figure import Figure
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.units import KM_PER_S
from chasefil.cloud.background import ring_of
from chasefil.cloud.forward import cloud_spectrum
from chasefil.exceptions import InputError
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk
from chasefil.visualization.filament_views import six_views

#: km/s. Flows in a quiescent filament stay below this; eruptions and surges pass it.
FAST = 20.0
PARAMETERS = ("velocity", "optical_depth", "source", "doppler_width")
QUANTITIES = (*PARAMETERS, *(f"{name}_error" for name in PARAMETERS), "residual", "zero_wavelength")


class CloudFlag(enum.IntFlag):
    """Why a pixel has no value, or one to be wary of. Flags add up."""

    #: The background alone explains the spectrum. No value.
    NO_CLOUD = 1
    #: A parameter rests on a bound, so its value is only a limit. No value if that is the velocity.
    AT_BOUND = 2
    #: The fit did not settle. No value.
    NOT_CONVERGED = 4
    #: One cloud leaves a clear misfit, as two components do. The value is kept.
    POOR_FIT = 8
    #: The cloud lies within a Doppler width of the end of the spectrum. The value is kept.
    WINDOW_EDGE = 16
    #: The pixel is beyond the limb, where there is no background to absorb. No value.
    OFF_DISK = 32
    #: No usable chromosphere lies around the filament. No value.
    NO_BACKGROUND = 64
    #: Over a quarter of the spectrum is missing. No value.
    MISSING_DATA = 128


@dataclass(frozen=True)
class FittedSpectra:
    """The spectra (pixel, channel) behind a fit, and the instrument profile's FWHM; wavelengths in angstrom."""

    wavelengths: np.ndarray
    observed: np.ndarray
    background: np.ndarray
    resolution: float


def _map_of(name: str, doc: str) -> Any:
    return property(lambda fit: fit.map(name), doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class CloudFit:
    """Cloud parameters at each pixel of a mask, from `CloudModel.fit`. Its Maps are NaN where there is no value.

    Velocity is along the line of sight, positive for redshift (away from us), and zero for the line core of the
    chromosphere nearby, so that solar rotation and the observer's motion drop out. Errors are one σ.
    """

    disk: Disk
    #: Indices into the flattened grid, rising.
    pixels: np.ndarray
    #: For each of the Maps and ``flags``, the values at those pixels.
    values: Mapping[str, np.ndarray]
    intensity_unit: u.UnitBase
    #: The inner and outer distance of the background ring, in arcsec.
    ring: tuple[float, float]
    #: None for a fit that was read back from a run.
    spectra: FittedSpectra | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)

    velocity = _map_of("velocity", "The line-of-sight velocity, in km/s.")
    optical_depth = _map_of("optical_depth", "The optical depth at the cloud's own line centre.")
    source = _map_of("source", "The source function, in the cube's unit.")
    doppler_width = _map_of("doppler_width", "The Doppler width, in angstrom.")
    velocity_error = _map_of("velocity_error", "The error of the velocity, in km/s.")
    optical_depth_error = _map_of("optical_depth_error", "The error of the optical depth.")
    source_error = _map_of("source_error", "The error of the source function, in the cube's unit.")
    doppler_width_error = _map_of("doppler_width_error", "The error of the Doppler width, in angstrom.")
    residual = _map_of("residual", "The rms misfit over the mean background; with the paper's preset, of the contrast.")
    zero_wavelength = _map_of("zero_wavelength", "The wavelength taken as zero velocity, in angstrom.")
    flags = _map_of("flags", "The sum of each pixel's `CloudFlag` values; 0 for a sound fit, and outside the mask.")

    def __repr__(self) -> str:
        fitted, flagged = np.isfinite(self.values["velocity"]).sum(), np.count_nonzero(self.values["flags"])
        return f"<CloudFit of {len(self.pixels)} pixel(s): {fitted} with a value, {flagged} flagged>"

    @property
    def wcs(self) -> WCS:
        """The WCS of the Maps."""
        return self.disk.wcs

    def unit_of(self, name: str) -> u.UnitBase:
        """The unit of one of the Maps."""
        units = {"velocity": KM_PER_S, "source": self.intensity_unit, "doppler_width": u.AA, "zero_wavelength": u.AA}
        return units.get(name.removesuffix("_error"), u.one)

    @cached_property
    def _maps(self) -> dict[str, GenericMap]:
        return {}

    def map(self, name: str) -> GenericMap:
        """One of the Maps by name. Each is built on first use, as a fit covers a hundredth of its grid."""
        if name not in self._maps:
            image = np.full(self.disk.shape, 0 if name == "flags" else np.nan, self.values[name].dtype)
            image.flat[self.pixels] = self.values[name]
            self._maps[name] = self.disk.to_map(image, self.unit_of(name))
        return self._maps[name]

    def _find(self, positions: np.ndarray) -> np.ndarray:
        """Where pixel positions (x, y) stand in `pixels`; those that were not fitted are left out."""
        positions = positions[self.disk.contains(positions)]
        wanted = positions[:, 1] * self.disk.shape[1] + positions[:, 0]
        found = np.searchsorted(self.pixels, wanted)
        inside = found < len(self.pixels)
        return found[inside][self.pixels[found[inside]] == wanted[inside]]

    def summary(self, filament: Filament) -> dict[str, float]:
        """A filament's velocity columns, as plain numbers in the catalogue's units."""
        if not filament.disk.matches(self.disk):
            raise InputError("the filament is on another grid, or of another time, than the cloud fit")
        pixels = filament.pixels
        found = self._find(pixels)
        found = found[np.isfinite(self.values["velocity"][found])]
        if not len(found):
            return {"velocity": np.nan, "fitted_share": 0.0}
        velocity = self.values["velocity"][found].astype(float)
        return {
            "velocity": velocity.mean(),
            "velocity_spread": velocity.std(),
            "fast_share": np.count_nonzero(abs(velocity) > FAST) / len(pixels),
            **{name: float(np.median(self.values[name][found])) for name in ("optical_depth", "doppler_width")},
            "fitted_share": len(found) / len(pixels),
        }

    def spectrum(self, where: SkyCoord | tuple[int, int]) -> QTable:
        """A pixel's ``wavelength``, ``observed``, ``background`` and ``model``, by coordinate or (row, column)."""
        if self.spectra is None:
            raise InputError("a stored fit keeps no spectra; fit the cube again to see them")
        position = self.disk.pixels_of(where) if isinstance(where, SkyCoord) else np.array(where[::-1])
        found = self._find(np.rint(position).astype(int).reshape(1, 2))
        if not len(found):
            raise InputError("that pixel is not in the fitted mask")
        index, unit = found[0], self.intensity_unit
        table = QTable({"wavelength": self.spectra.wavelengths * u.AA})
        table["observed"], table["background"] = (
            self.spectra.observed[index] * unit,
            self.spectra.background[index] * unit,
        )
        table.meta = {name: self.values[name][index] * self.unit_of(name) for name in (*PARAMETERS, "zero_wavelength")}
        resolution = self.spectra.resolution * u.AA
        table["model"] = cloud_spectrum(table["wavelength"], table["background"], **table.meta, resolution=resolution)
        return table

    def plot(self, filament: Filament | None = None) -> Figure:
        """Draw the four parameters' maps, whole or around one filament."""
        maps = {name.replace("_", " ").capitalize(): self.map(name) for name in PARAMETERS}
        return plotting.map_panels(maps, None if filament is None else filament.surroundings())

    def plot_spectrum(self, where: SkyCoord | tuple[int, int], axes: Any = None) -> Any:
        """Draw a pixel's spectrum with its background and its model."""
        table, axes = self.spectrum(where), plotting.spectrum_axes(axes, self.intensity_unit)
        for name, style in (("observed", "k."), ("background", "C7--"), ("model", "C3-")):
            axes.plot(table["wavelength"].value, table[name].value, style, label=name)
        axes.set_title(f"v = {table.meta['velocity'].value:.1f} km/s, τ₀ = {table.meta['optical_depth'].value:.2f}")
        axes.legend()
        return axes

    def plot_filament(self, filament: Filament, image: GenericMap) -> Figure:
        """Draw Zheng et al.'s six views of a filament, over its line-centre ``image``."""
        taken = np.zeros(self.disk.shape, bool)
        taken.flat[self.pixels] = True
        return six_views(filament, image, self.velocity, ring_of(filament, taken, *self.ring), self.ring[1] + 5)
