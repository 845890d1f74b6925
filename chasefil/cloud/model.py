"""Fitting the cloud model to the filaments of a cube."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import astropy.units as u
import numpy as np
from ndcube import NDCube

from chasefil._util.threads import serial_algebra, thread_map
from chasefil._util.units import KM_PER_S, SPEED_OF_LIGHT, check_settings, in_angstrom, value_in
from chasefil.cloud.fit import OTHER_QUANTITIES, QUANTITIES, CloudFit, CloudFlag, FittedSpectra
from chasefil.cloud.inversion import Inversion
from chasefil.cloud.mass import Slab
from chasefil.cloud.scene import Group, Scene
from chasefil.cube import HalphaCube
from chasefil.exceptions import ChasefilWarning, InputError
from chasefil.filaments.catalog import FilamentCatalog, filaments_in
from chasefil.filaments.filament import Filament
from chasefil.filaments.masks import labels_of
from chasefil.geometry.disk import Disk
from chasefil.geometry.regions import Region, region_mask
from chasefil.spectra.passband import Passband

#: Angstrom. Beyond the first from line centre, where only fast clouds show, channels this far apart are enough
#: to find one, and decoding them all would double the time.
DENSE_REACH, SPARSE_STEP = 1.1, 0.14
FEWEST_CHANNELS = 5
WIDEST_PROFILE = 0.6  # angstrom: a wider one leaves nothing of a cloud's shape
CHUNK = 4096  # pixels fitted at a time


@dataclass(frozen=True, eq=False)
class CloudModel:
    """Beckers' cloud model: velocity, optical depth, source function and Doppler width at each filament pixel.

    Parameters
    ----------
    window
        Fit only the channels this near to line centre. By default the whole spectrum is used, thinned in the far
        wings.
    ring
        The inner and outer distance from a filament of the chromosphere that gives its background.
    max_velocity, max_optical_depth, max_doppler_width
        Upper bounds. By default the cloud may lie anywhere in the window.
    resolution
        The FWHM of the instrument profile, up to 0.6 Å; zero leaves it out. By default it is the cube's own, which
        for CHASE is 0.072 Å, and the model is also averaged over the width of each channel.
    preset
        ``"paper"`` is Zheng et al.'s plain recipe: one mean background for each filament, zero velocity at its
        first moment, least squares on the contrast in every channel, up to 100 km/s, with no priors and no
        instrument profile.
    components
        With 2, each pixel gets one cloud or two, as its spectrum needs; see `CloudFit.components`. With 1, a pixel
        that may hold two is flagged. Either way, the Maps show the faster of two.
    thickness, thickness_error
        The filament's assumed depth along the line of sight, and its error, which is by default half of it. Column
        density and mass go as its square root.
    ionization, ionization_error
        The assumed fraction of its hydrogen that is ionised. Column density and mass go as its inverse.

    References
    ----------
    - Beckers (1964), as given by Zheng et al. (2024), ApJ 965, 150, doi:10.3847/1538-4357/ad2be9
    - Tsiropoula & Schmieder (1997), A&A 324, 1183, for the density.

    Examples
    --------
    >>> import astropy.units as u
    >>> import numpy as np
    >>> import chasefil
    >>> from chasefil.simulation import SimulatedSun
    >>> scan = SimulatedSun(eruption=0 * u.hour).scan(binning=8)  # filament 1 rises at 35 km/s, give or take its flows
    >>> cloud = chasefil.CloudModel().fit(scan.cube(), scan.labels == 1)
    >>> print(np.nanmedian(abs(cloud.velocity.quantity - scan.velocity)) < 1 * u.km / u.s)
    True
    """

    window: u.Quantity[u.AA] | None = None
    ring: u.Quantity[u.arcsec] = field(default_factory=lambda: [10.4, 20.8] * u.arcsec)
    max_velocity: u.Quantity[KM_PER_S] | None = None
    max_optical_depth: float = 10.0
    max_doppler_width: u.Quantity[u.AA] | None = None
    resolution: u.Quantity[u.AA] | None = None
    preset: Literal["default", "paper"] = "default"
    components: int = 1
    thickness: u.Quantity[u.Mm] = field(default_factory=lambda: (Slab().thickness * u.cm).to(u.Mm))
    thickness_error: u.Quantity[u.Mm] | None = None
    ionization: float = Slab().ionization
    ionization_error: float = Slab().ionization_error

    def __post_init__(self) -> None:
        check_settings(self)
        if self.preset not in ("default", "paper"):
            raise InputError(f"preset must be 'default' or 'paper', not {self.preset!r}")
        for name, unit in _UNITS.items():
            if self._setting(name, 1) == 0 and name not in ("resolution", "thickness_error"):
                raise InputError(f"{name} must be above 0 {unit}")
        if self._setting("resolution", 0) > WIDEST_PROFILE:
            raise InputError(f"resolution must be {WIDEST_PROFILE} Angstrom or less")
        if not self.max_optical_depth > 0:
            raise InputError("max_optical_depth must be above 0")
        if self.components not in (1, 2):
            raise InputError(f"components must be 1 or 2, not {self.components!r}")
        if not (0 < self.ionization <= 1 and 0 <= self.ionization_error < np.inf):
            raise InputError("ionization must be above 0 and at most 1, and ionization_error 0 or more")
        ring = self.ring.to_value(u.arcsec)
        if np.shape(ring) != (2,) or not 0 <= ring[0] < ring[1]:
            raise InputError("ring must be an inner and a larger outer distance, such as [10, 20] * u.arcsec")

    def _setting(self, name: str, default: float) -> float:
        value = getattr(self, name)
        return default if value is None else value_in(value, _UNITS[name], name)

    @property
    def settings(self) -> dict[str, str]:
        """The settings as text, for the record."""
        return {setting.name: str(getattr(self, setting.name)) for setting in fields(self)}

    def fit(
        self, cube: HalphaCube, filaments: Region, background: Region | NDCube | u.Quantity | None = None
    ) -> CloudFit:
        """Fit every pixel of the filaments.

        Parameters
        ----------
        cube
            The scan, as observed: not flattened.
        filaments
            A `FilamentCatalog`, a `Filament`, or a mask on the cube's grid.
        background
            By default it is interpolated at each pixel from a ring around the filament. A region (see
            `HalphaCube.spectrum`) gives its mean spectrum instead; or give a spectrum, with a value for each of the
            cube's channels. The fit adjusts it by as much as the spectra around the filaments differ from it. Where
            there are none, a spectrum is taken as exact.

        Returns
        -------
        CloudFit

        Warns
        -----
        chasefil.ChasefilWarning
            If most pixels have no chromosphere around them to give a background.
        """
        if not isinstance(cube, HalphaCube):
            raise InputError(f"the cloud model needs a HalphaCube, not a {type(cube).__name__}")
        with serial_algebra():
            return self._fit(cube, *_pieces(filaments, cube), background)

    def _fit(self, cube: HalphaCube, pieces: tuple[Filament, ...], disk: Disk, background: Any) -> CloudFit:
        channels = self._channels(cube)
        inversion = self._inversion(cube, cube.offsets.value[channels])
        taken = np.zeros(disk.shape, bool)
        for piece in pieces:
            taken[piece.box] |= piece.mask
        pixels = np.flatnonzero(taken)
        scene = Scene(cube, disk, channels, *np.divmod(pixels, disk.shape[1]), plain=self.preset == "paper")
        ring = tuple(self.ring.to_value(u.arcsec))
        groups: list[Group]
        if not len(pixels):
            observed, groups = np.empty((0, len(channels)), "f4"), []
        elif background is None:
            observed, groups = scene.around(pieces, taken, ring)
        else:
            observed, groups = scene.given(background, taken, ring)

        names = QUANTITIES + OTHER_QUANTITIES * (self.components == 2)
        values = {name: np.full(len(pixels), np.nan, "f8" if name == "zero_wavelength" else "f4") for name in names}
        values["flags"] = np.where(scene.mu > 0, CloudFlag.NO_BACKGROUND, CloudFlag.OFF_DISK).astype("u1")
        used, slab = np.full_like(observed, np.nan), self._slab

        def fit_chunk(group: Group) -> None:
            members = group.members
            used[members], fitted = inversion.fit(observed[members], group.background(members), group.scatter)
            fitted["column_density"], fitted["column_density_error"] = slab.column_density(fitted)
            for name, column in values.items():
                column[members] = fitted[name]

        thread_map(fit_chunk, _chunks(groups, scene.mu > 0))
        if 2 * np.count_nonzero(values["flags"] == CloudFlag.NO_BACKGROUND) > np.count_nonzero(scene.mu):
            warnings.warn(_NO_BACKGROUND, ChasefilWarning, stacklevel=3)
        spectra = FittedSpectra(cube.wavelengths.value[channels], observed, used, inversion.passband)
        return CloudFit(disk, pixels, values, cube.unit or u.one, (ring[0], ring[1]), spectra, self.settings)

    @property
    def _slab(self) -> Slab:
        thickness = self._setting("thickness", 0)
        return Slab(thickness, self._setting("thickness_error", thickness / 2), self.ionization, self.ionization_error)

    def _channels(self, cube: HalphaCube) -> np.ndarray:
        channels = cube.channels_within(self._setting("window", np.inf))
        if len(channels) < FEWEST_CHANNELS:
            raise InputError(f"the cloud model needs {FEWEST_CHANNELS} channels, but the window has {len(channels)}")
        if self.window is None and self.preset == "default":
            offsets = cube.offsets.value[channels]
            stride = max(round(SPARSE_STEP / np.median(np.diff(offsets))), 1)
            channels = channels[(abs(offsets) <= DENSE_REACH) | (np.arange(len(channels))[::-1] % stride == 0)]
        return channels

    def _inversion(self, cube: HalphaCube, offsets: np.ndarray) -> Inversion:
        plain, rest = self.preset == "paper", cube.rest_wavelength.value
        reach = self._setting("max_velocity", 100 if plain else np.inf) * rest / SPEED_OF_LIGHT
        own = 0 if plain else in_angstrom(cube.meta.get("spectral_resolution", 0 * u.AA))
        if own > WIDEST_PROFILE and self.resolution is None:
            raise InputError(f"the cube's instrument profile is over {WIDEST_PROFILE} Angstrom; set resolution to 0")
        widest = self._setting("max_doppler_width", 3.0 if plain else 1.5)
        bounds = np.array(
            [
                [max(-reach, offsets[0]), 0, 0, min(0.01 if plain else 0.08, widest)],
                [min(reach, offsets[-1]), self.max_optical_depth, np.inf, widest],
            ]
        )
        step = 0 if plain or self.resolution is not None else np.median(abs(np.diff(cube.offsets.value)))
        passband = Passband.of(self._setting("resolution", own), float(step))
        return Inversion(offsets, rest, bounds, passband, self.components, plain)


_UNITS = {"window": u.AA, "max_velocity": KM_PER_S, "max_doppler_width": u.AA, "resolution": u.AA}
_UNITS |= {"thickness": u.cm, "thickness_error": u.cm}
_NO_BACKGROUND = (
    "most of the mask has no value, as it leaves no chromosphere nearby to give the background; "
    "mask the filaments alone, pass background=, or use HalphaCube.moments for a Dopplergram"
)


def _pieces(filaments: Any, cube: HalphaCube) -> tuple[tuple[Filament, ...], Disk]:
    if not isinstance(filaments, FilamentCatalog | Filament):
        return filaments_in(labels_of(region_mask(filaments, cube.disk), cube.disk), cube.disk), cube.disk
    disk = filaments.disk
    if not disk.matches(cube.disk):
        raise InputError("the filaments are on another grid, or of another time, than the cube")
    return ((filaments,) if isinstance(filaments, Filament) else filaments.filaments), disk


def _chunks(groups: list[Group], on_disk: np.ndarray) -> Iterator[Group]:
    for group in groups:
        members = group.members[on_disk[group.members]]
        for start in range(0, len(members), CHUNK):
            yield group._replace(members=members[start : start + CHUNK])
