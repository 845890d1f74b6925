"""Reading the spectra that a fit needs in one pass, and pairing each pixel with its background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from ndcube import NDCube

from chasefil.cloud.background import FEWEST_PIXELS, Surroundings, is_quiet, modes_of, ring_of
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk
from chasefil.geometry.regions import region_pixels
from chasefil.preprocessing.quiet_sun import QuietSun

#: For some pixels' indices: their backgrounds (n, channel), and the modes in which those may be wrong.
Estimate = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Groups = list[tuple[np.ndarray, Estimate]]
QUIET_SAMPLES = 20_000  # pixels that give the limb darkening, or a region's mean spectrum


@dataclass(frozen=True, eq=False)
class Scene:
    """The pixels to fit, in the grid's order. With ``plain``, a background is one fixed mean spectrum."""

    cube: HalphaCube
    disk: Disk
    channels: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    plain: bool

    @cached_property
    def mu(self) -> np.ndarray:
        """μ at each pixel; 0 off the disk."""
        return self.disk.mu(self.rows, self.columns)

    def _read(self, others: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The spectra of the pixels to fit, and then of each other set of positions (x, y)."""
        sets = [np.c_[self.columns, self.rows], *others]
        columns, rows = np.vstack(sets).T
        spectra = self.cube.read_spectra(rows, columns, self.channels)
        self._bridge_dead_channels(spectra[len(self.rows) :])
        return np.split(spectra, np.cumsum([len(one) for one in sets[:-1]]))

    def _bridge_dead_channels(self, spectra: np.ndarray) -> None:
        """Or one dead channel would disqualify every background. The fit itself gives that channel no weight."""
        alive = np.count_nonzero(spectra > 0, axis=0)
        dead = alive < 0.5 * alive.max()
        if dead.any():
            offsets = self.cube.offsets.value[self.channels]
            shares = [np.interp(offsets[dead], offsets[~dead], one) for one in np.eye((~dead).sum())]
            spectra[:, dead] = spectra[:, ~dead] @ np.array(shares)

    def given(self, background: Any) -> tuple[np.ndarray, Groups]:
        """The observed spectra, with the user's spectrum or region as the background of them all."""
        everything = np.arange(len(self.rows))
        is_region = isinstance(background, SkyCoord | tuple | Filament) or hasattr(background, "to_mask")
        if is_region or np.ndim(getattr(background, "data", background)) == 2:
            rows, columns = region_pixels(background, self.disk)
            observed, spectra = self._read([np.c_[columns, rows][:: len(rows) // QUIET_SAMPLES + 1]])
            if not _sound(spectra).any():
                raise InputError("the background region holds no whole spectrum")
            return observed, [(everything, self._mean_of(spectra[_sound(spectra)]))]
        spectrum = self._on_channels(background)
        return self._read([])[0], [(everything, _fixed(spectrum, np.empty((0, len(spectrum)), "f4")))]

    def _on_channels(self, spectrum: Any) -> np.ndarray:
        """A user's spectrum at the fitted channels. One from another scan is interpolated to this one's."""
        wavelengths, unit = self.cube.wavelengths.value, getattr(spectrum, "unit", None)
        values = np.asarray(spectrum.data if isinstance(spectrum, NDCube) else spectrum, float)
        if unit not in (None, u.one) and self.cube.unit is not None:
            if not self.cube.unit.is_equivalent(unit):
                raise InputError(f"the background spectrum is in {unit}, and the cube in {self.cube.unit}")
            values = u.Quantity(values, unit).to_value(self.cube.unit)
        own = spectrum.wavelengths.value if isinstance(spectrum, HalphaCube) else wavelengths
        if values.shape != own.shape or not (values > 0).any():
            raise InputError(f"the background must be a region, or {len(own)} positive values, one for each channel")
        order = np.argsort(own)
        return np.interp(wavelengths[self.channels], own[order], values[order]).astype("f4")

    def _mean_of(self, spectra: np.ndarray) -> Estimate:
        mean = spectra.mean(0, dtype=float).astype("f4")
        fixed = self.plain or len(spectra) < FEWEST_PIXELS
        return _fixed(mean, np.empty((0, len(mean)), "f4") if fixed else modes_of(spectra - mean))

    def around(
        self, filaments: Sequence[Filament], taken: np.ndarray, ring: tuple[float, ...]
    ) -> tuple[np.ndarray, Groups]:
        """The observed spectra, with a background from each filament's ring. A filament with no ring is left out."""
        rows_read = None if self.plain else np.any(taken, axis=1)
        rings = [ring_of(filament, taken, ring[0], ring[1], rows_read) for filament in filaments]
        spread = self._spread(taken)
        observed, samples, *ring_spectra = self._read([spread, *rings])
        index = self.rows * self.disk.shape[1] + self.columns
        groups, quiet_sun = [], None
        for filament, pixels, spectra in zip(filaments, rings, ring_spectra, strict=True):
            sound = _sound(spectra)
            if sound.sum() < FEWEST_PIXELS:
                continue
            if self.plain:
                estimate = self._mean_of(spectra[sound])
            else:
                if quiet_sun is None:
                    known, values = (spread, samples) if _sound(samples).sum() > 100 else (pixels, spectra)
                    quiet_sun = QuietSun.from_rings(self.disk.mu(known[:, 1], known[:, 0]), values)
                estimate = self._local(pixels[sound], spectra[sound], quiet_sun)
            groups.append((np.searchsorted(index, filament.pixels @ [1, self.disk.shape[1]]), estimate))
        return observed, groups

    def _spread(self, taken: np.ndarray) -> np.ndarray:
        """Positions (x, y) clear of filaments, right across the disk, on rows that are decoded anyway."""
        rows = np.unique(self.rows)
        rows = rows[:: len(rows) // 60 + 1]
        columns = np.arange(0, self.disk.shape[1], len(rows) * self.disk.shape[1] // QUIET_SAMPLES + 1)
        x, y = (axis.ravel() for axis in np.meshgrid(columns, rows))
        return np.c_[x, y][~taken[y, x] & (self.disk.mu(y, x) > 0)]

    def _local(self, pixels: np.ndarray, spectra: np.ndarray, quiet_sun: QuietSun) -> Estimate:
        """Limb darkening is known at each pixel. The ring gives the rest: rotation and local brightness."""
        darkening = quiet_sun.at(self.disk.mu(pixels[:, 1], pixels[:, 0]), slice(None)).T
        ratios = spectra / darkening
        quiet = is_quiet(ratios, self.cube.offsets.value[self.channels])
        sky = self.disk.to_sky(pixels[quiet])
        surroundings = Surroundings.of(sky, ratios[quiet])
        modes = modes_of(spectra[quiet] - surroundings.at(sky) * darkening[quiet])

        def estimate(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            around = surroundings.at(self.disk.to_sky(np.c_[self.columns[members], self.rows[members]]))
            return around * quiet_sun.at(self.mu[members], slice(None)).T, modes

        return estimate


def _sound(spectra: np.ndarray) -> np.ndarray:
    return (spectra > 0).all(1) & np.isfinite(spectra).all(1)


def _fixed(spectrum: np.ndarray, modes: np.ndarray) -> Estimate:
    return lambda members: (spectrum[None], modes)
