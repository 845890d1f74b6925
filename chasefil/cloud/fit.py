"""The result of a cloud-model fit."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import QTable
from astropy.wcs import WCS
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.units import KM_PER_S, SPEED_OF_LIGHT
from chasefil.cloud.background import ring_of
from chasefil.cloud.forward import through_clouds
from chasefil.cloud.mass import ATOM_MASS
from chasefil.exceptions import InputError
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk
from chasefil.geometry.viewpoint import ARCSEC, SOLAR_RADIUS
from chasefil.spectra.passband import Passband
from chasefil.spectra.quiet_line import relative_continuum
from chasefil.visualization.filament_views import six_views

#: km/s. Flows in a quiescent filament stay below this; eruptions and surges pass it.
FAST = 20.0
PARAMETERS = ("velocity", "optical_depth", "source", "doppler_width")
_WITH_ERRORS = (*PARAMETERS, *(f"{name}_error" for name in PARAMETERS))
QUANTITIES: tuple[str, ...] = (
    *_WITH_ERRORS,
    "residual",
    "zero_wavelength",
    "column_density",
    "column_density_error",
    "absorption",
)
#: Those of the slower of two clouds, and whether it is the one in front.
OTHER_QUANTITIES: tuple[str, ...] = tuple(f"other_{name}" for name in (*_WITH_ERRORS, "in_front"))


class CloudFlag(enum.IntFlag):
    """Why a pixel has no value, or one to be wary of. Flags add up."""

    #: The background alone explains the spectrum. No value.
    NO_CLOUD = 1
    #: A parameter rests on a bound, so its value is only a limit. No value if that is the velocity.
    AT_BOUND = 2
    #: The fit did not settle. No value.
    NOT_CONVERGED = 4
    #: The misfit is far beyond the surroundings' scatter, or there may be two clouds where one is given. The value
    #: is kept.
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
    """The spectra (pixel, channel) behind a fit, and how a channel averages; wavelengths in angstrom."""

    wavelengths: np.ndarray
    observed: np.ndarray
    background: np.ndarray
    passband: Passband


def _map_of(name: str, doc: str) -> Any:
    return property(lambda self: self.map(name), doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class CloudFit:
    """Cloud parameters at each pixel of a mask, from `CloudModel.fit`. Its Maps are NaN where there is no value.

    Velocity is along the line of sight, positive for redshift (away from us), and zero for the line core of the
    chromosphere nearby, so that solar rotation and the observer's motion drop out. Errors are one σ, and include
    what is not known of the background. Where a pixel holds two clouds, the Maps of the parameters show the faster.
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
    column_density = _map_of("column_density", "Hydrogen atoms and ions along the line of sight, per cm².")
    column_density_error = _map_of("column_density_error", "Its error, with the assumed thickness's and ionisation's.")
    absorption = _map_of("absorption", "The equivalent width that the filament adds to the pixel's line, in angstrom.")
    flags = _map_of("flags", "The sum of each pixel's `CloudFlag` values; 0 for a sound fit, and outside the mask.")

    def __repr__(self) -> str:
        fitted, flagged = np.isfinite(self.values["velocity"]).sum(), np.count_nonzero(self.values["flags"])
        return f"<CloudFit of {len(self.pixels)} pixel(s): {fitted} with a value, {flagged} flagged>"

    @property
    def wcs(self) -> WCS:
        """The WCS of the Maps."""
        return self.disk.wcs

    def unit_of(self, name: str) -> u.UnitBase:
        """The unit of one of the Maps.

        Parameters
        ----------
        name : str
            That of a Map, such as ``"velocity"``.

        Returns
        -------
        astropy.units.Unit
        """
        units = {"velocity": KM_PER_S, "source": self.intensity_unit, "doppler_width": u.AA, "zero_wavelength": u.AA}
        units |= {"column_density": u.cm**-2, "absorption": u.AA}
        return units.get(name.removeprefix("other_").removesuffix("_error"), u.one)

    @cached_property
    def components(self) -> tuple["CloudFit", ...]:
        """The blue and the red cloud of a fit with ``components=2``; else this fit alone.

        A pixel with one cloud gives it to the side that it is shifted to, and has NaN in the other. Column density
        and absorption are shared out by each cloud's τ₀ w.
        """
        if "other_velocity" not in self.values:
            return (self,)
        values = self.values
        is_blue = values["velocity"] < np.nan_to_num(values["other_velocity"])
        atoms = sum(
            np.nan_to_num(values[f"{one}optical_depth"] * values[f"{one}doppler_width"]) for one in ("", "other_")
        )
        clouds = []
        for is_own in (is_blue, ~is_blue):
            own = {name: np.where(is_own, values[name], values[f"other_{name}"]) for name in _WITH_ERRORS}
            share = own["optical_depth"] * own["doppler_width"] / np.where(atoms > 0, atoms, np.float32("nan"))
            own |= {name: values[name] * share for name in ("column_density", "column_density_error", "absorption")}
            own |= {name: values[name] for name in ("residual", "zero_wavelength")}
            absent = np.isnan(own["velocity"]) & np.isfinite(values["velocity"])
            own["flags"] = np.where(absent, np.uint8(CloudFlag.NO_CLOUD), values["flags"])
            clouds.append(replace(self, values=own, spectra=None))
        return tuple(clouds)

    @cached_property
    def _maps(self) -> dict[str, GenericMap]:
        return {}

    def map(self, name: str) -> GenericMap:
        """One of the Maps by name. Each is built on first use, as a fit covers a hundredth of its grid.

        Parameters
        ----------
        name : str
            Such as ``"velocity"``.

        Returns
        -------
        sunpy.map.GenericMap
        """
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
        """A filament's cloud columns, as plain numbers in the catalogue's units.

        Parameters
        ----------
        filament : Filament
            On the grid of the fit.

        Returns
        -------
        dict
        """
        if not filament.disk.matches(self.disk):
            raise InputError("the filament is on another grid, or of another time, than the cloud fit")
        pixels = filament.pixels
        found = self._find(pixels)
        empty = np.count_nonzero(self.values["flags"][found] == CloudFlag.NO_CLOUD)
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
            **self._totals(found, len(pixels) / (len(found) + empty)),
        }

    def _totals(self, found: np.ndarray, filling: float) -> dict[str, float]:
        """Sums over these pixels, times ``filling`` for those of the filament where the fit failed."""
        view, mu = self.disk.viewpoint, self.disk.mu(*np.divmod(self.pixels[found], self.disk.shape[1])).astype(float)
        # Float32 cannot hold the number of atoms.
        square_cm = (100 * self.disk.scale * ARCSEC * (view.distance - SOLAR_RADIUS * mu)) ** 2
        light = relative_continuum(mu) * self.disk.scale**2 / (np.pi * view.solar_radius**2)
        # What is assumed is the same at every pixel, so the errors add up whole.
        return {
            "mass": filling * ATOM_MASS * float(self.values["column_density"][found] @ square_cm),
            "mass_error": filling * ATOM_MASS * float(self.values["column_density_error"][found] @ square_cm),
            "equivalent_width": filling * float(self.values["absorption"][found] @ light),
        }

    def spectrum(self, where: SkyCoord | tuple[int, int]) -> QTable:
        """A pixel's ``wavelength``, ``observed``, ``background`` and ``model``, by coordinate or (row, column).

        Parameters
        ----------
        where : SkyCoord or tuple of int
            A coordinate, or a pixel as (row, column).

        Returns
        -------
        astropy.table.QTable
        """
        if self.spectra is None:
            raise InputError("a stored fit, or one component, keeps no spectra; the whole fit of a cube has them")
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
        own = {name: column[index] for name, column in self.values.items()}
        clouds = [
            np.array([own["zero_wavelength"] * (1 + float(velocity) / SPEED_OF_LIGHT), *rest])
            for prefix in ("", "other_")[: 1 + np.isfinite(own.get("other_velocity", np.nan))]
            for velocity, *rest in [[own[prefix + name] for name in PARAMETERS]]
        ]
        in_order = clouds if own.get("other_in_front") else clouds[::-1]
        background, passband = self.spectra.background[index], self.spectra.passband
        table["model"] = through_clouds(self.spectra.wavelengths, background, in_order, passband) * unit
        return table

    def plot(self, filament: Filament | None = None) -> Figure:
        """Draw the four parameters' maps, whole or around one filament.

        Parameters
        ----------
        filament : Filament, optional
            The one to zoom to.

        Returns
        -------
        matplotlib.figure.Figure
        """
        maps = {name.replace("_", " ").capitalize(): self.map(name) for name in PARAMETERS}
        return plotting.map_panels(maps, None if filament is None else filament.surroundings())

    def plot_spectrum(self, where: SkyCoord | tuple[int, int], axes: Axes | None = None) -> Axes:
        """Draw a pixel's spectrum with its background and its model.

        Parameters
        ----------
        where : SkyCoord or tuple of int
            A coordinate, or a pixel as (row, column).
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        table, axes = self.spectrum(where), plotting.spectrum_axes(axes, self.intensity_unit)
        for name, style in (("observed", "k."), ("background", "C7--"), ("model", "C3-")):
            axes.plot(table["wavelength"].value, table[name].value, style, label=name)
        axes.set_title(f"v = {table.meta['velocity'].value:.1f} km/s, τ₀ = {table.meta['optical_depth'].value:.2f}")
        axes.legend()
        return axes

    def plot_filament(self, filament: Filament, image: GenericMap) -> Figure:
        """Draw Zheng et al.'s six views of a filament, over its line-centre ``image``.

        Parameters
        ----------
        filament : Filament
            On the grid of the fit.
        image : sunpy.map.GenericMap
            On the same grid.

        Returns
        -------
        matplotlib.figure.Figure
        """
        taken = np.zeros(self.disk.shape, bool)
        taken.flat[self.pixels] = True
        return six_views(filament, image, self.velocity, ring_of(filament, taken, *self.ring), self.ring[1] + 5)
