"""Limb darkening: fitting it and taking it out."""

from dataclasses import dataclass
from typing import Literal, TypeVar

import astropy.units as u
import dask.array
import numpy as np
from matplotlib.axes import Axes
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.geometry.disk import Disk
from chasefil.preprocessing.quiet_sun import TABLE_MU, QuietSun, quiet_sun_of
from chasefil.readers.observations import disk_of, pixels_of_map

Observation = TypeVar("Observation", HalphaCube, GenericMap)
SAMPLED_ROWS = 150  # of a cube: enough for ring medians good to a few parts in a thousand


@dataclass(frozen=True)
class LimbDarkeningModel:
    """I(μ) = a + bμ + cμ² at every wavelength (Pierce & Slaughter 1977), with μ = √(1 − (r/R)²).

    Parameters
    ----------
    method
        ``"rings"`` fits the medians of rings, and follows the medians themselves near the limb, where a quadratic
        is poor. ``"equator"`` is Zheng et al.'s fit along the equator out to 0.95 R, with 3σ clipping.

    References
    ----------
    - Pierce & Slaughter (1977), as given by Zheng et al. (2024), ApJ 965, 150, doi:10.3847/1538-4357/ad2be9

    Examples
    --------
    >>> import chasefil
    >>> from chasefil.simulation import SimulatedSun
    >>> image = SimulatedSun().scan(binning=8).image()
    >>> flat = chasefil.LimbDarkeningModel().fit(image).correct(image)
    >>> flat.data.shape
    (528, 528)
    """

    method: Literal["rings", "equator"] = "rings"

    def __post_init__(self) -> None:
        if self.method not in ("rings", "equator"):
            raise InputError(f"method must be 'rings' or 'equator', not {self.method!r}")

    def fit(self, observation: HalphaCube | GenericMap) -> "LimbDarkening":
        """Measure the limb darkening of a cube or a Map.

        Parameters
        ----------
        observation : HalphaCube or sunpy.map.GenericMap
            Of the whole disk, or of much of it.

        Returns
        -------
        LimbDarkening
        """
        disk = disk_of(observation).showing_the_sun()
        if self.method == "rings" and not isinstance(observation, HalphaCube):
            return LimbDarkening(quiet_sun_of(pixels_of_map(observation), disk.mu()), None, observation.unit or u.one)
        rows, columns = _spread_pixels(disk) if self.method == "rings" else _equator_pixels(disk)
        if isinstance(observation, HalphaCube):
            samples, wavelengths = observation.read_spectra(rows, columns), observation.wavelengths
        else:
            samples, wavelengths = pixels_of_map(observation)[rows, columns, None], None
        fit = QuietSun.from_rings if self.method == "rings" else QuietSun.from_equator
        return LimbDarkening(fit(disk.mu(rows, columns), samples), wavelengths, observation.unit or u.one)


def _spread_pixels(disk: Disk) -> tuple[np.ndarray, np.ndarray]:
    row_step, column_step = max(disk.shape[0] // SAMPLED_ROWS, 1), max(disk.shape[1] // 1000, 1)
    rows, columns = np.mgrid[: disk.shape[0] : row_step, : disk.shape[1] : column_step].reshape(2, -1)
    on_disk = disk.mu(rows, columns) > 0
    return rows[on_disk], columns[on_disk]


def _equator_pixels(disk: Disk) -> tuple[np.ndarray, np.ndarray]:
    west = np.arange(-disk.limb, disk.limb, disk.scale)
    pixels = disk.to_pixels(np.c_[west, np.zeros_like(west)])
    if not disk.contains(pixels).mean() > 0.4:
        raise InputError("the equator fit needs the line through disk centre in view; use method='rings'")
    columns, rows = np.rint(pixels[disk.contains(pixels)]).astype(int).T
    return rows, columns


@dataclass(frozen=True, repr=False)
class LimbDarkening:
    """Fitted limb darkening, from `LimbDarkeningModel.fit`."""

    quiet_sun: QuietSun
    #: In angstrom; None if the fit was to a Map.
    wavelengths: u.Quantity | None
    unit: u.UnitBase

    def __repr__(self) -> str:
        return f"<LimbDarkening at {len(self.quiet_sun.table)} wavelength(s)>"

    @property
    def coefficients(self) -> u.Quantity:
        """(a, b, c) in the observation's unit: shape (3,) for a Map, and (channel, 3) for a cube."""
        return self.quiet_sun.coefficients[0 if self.wavelengths is None else slice(None)] * self.unit

    def correct(self, observation: Observation) -> Observation:
        """A copy in which the quiet Sun is everywhere as bright as at disk centre. A lazy cube stays lazy.

        Pixels beyond the limb are kept, scaled as the limb is.

        Parameters
        ----------
        observation : HalphaCube or sunpy.map.GenericMap
            The one that was fitted, or one like it.

        Returns
        -------
        HalphaCube or sunpy.map.GenericMap
        """
        mu = disk_of(observation).mu()
        if isinstance(observation, GenericMap):
            if self.wavelengths is not None:
                raise InputError("this limb darkening was fitted to a cube; fit the Map itself to correct it")
            flat = observation.data * self._gain(mu, 0)
            return type(observation)(flat, observation.meta.copy(), mask=observation.mask)
        if self.wavelengths is None or not _same(self.wavelengths, observation.wavelengths):
            raise InputError("this limb darkening was fitted at other wavelengths than the cube has")
        shared = dask.delayed(mu)
        gains = [dask.delayed(self._gain)(shared, channel) for channel in range(len(self.wavelengths))]
        gain = dask.array.stack([dask.array.from_delayed(g, mu.shape, "f4") for g in gains], observation.spectral_axis)
        flat = gain * observation.data
        flat = flat if isinstance(observation.data, dask.array.Array) else flat.compute()
        return HalphaCube(
            flat, observation.wcs, mask=observation.mask, unit=observation.unit, meta=dict(observation.meta)
        )

    def _gain(self, mu: np.ndarray, channel: int) -> np.ndarray:
        return self.quiet_sun.table[channel, -1] / self.quiet_sun.at(mu, channel)

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw the quiet Sun's brightness against distance from disk centre, at up to five wavelengths.

        Parameters
        ----------
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        axes = plotting.plain_axes(axes)
        table = self.quiet_sun.table
        darkest = table[:, -1].argmin()
        for channel in np.unique(np.linspace(0, darkest, 5).astype(int)):
            name = None if self.wavelengths is None else f"{self.wavelengths[channel].value:.2f} Å"
            axes.plot(np.sqrt(1 - TABLE_MU**2), table[channel] / table[channel, -1], label=name)
        axes.set(xlabel="Distance from disk centre (limb radii)", ylabel="Brightness over that of disk centre")
        if self.wavelengths is not None:
            axes.legend()
        return axes


def _same(first: u.Quantity, second: u.Quantity) -> bool:
    """Whether two wavelength grids agree as well as CHASE's do from scan to scan."""
    return first.shape == second.shape and bool(abs(first - second).max() < 0.15 * u.AA)
