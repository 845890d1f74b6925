"""Reading the spectra that a fit needs in one pass, and pairing each pixel with its background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from ndcube import NDCube

from chasefil._util.boxes import distance_from
from chasefil._util.threads import thread_map
from chasefil.cloud.background import FARTHEST, FEWEST_PIXELS, Surroundings, is_quiet, ring_of
from chasefil.cloud.scatter import Scatter
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.filaments.catalog import filaments_in
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk
from chasefil.geometry.regions import region_pixels
from chasefil.preprocessing.quiet_sun import QuietSun


class Group(NamedTuple):
    """Pixels that share their surroundings."""

    #: Their places among the scene's pixels.
    members: np.ndarray
    #: For some of those places, the backgrounds (n, channel), or one for all.
    background: Callable[[np.ndarray], np.ndarray]
    #: How far those may be wrong; None if nothing shows it.
    scatter: Scatter | None


COLLAR = 1.5  # arcsec from a mask, within which the filament itself may still show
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
    def offsets(self) -> np.ndarray:
        """Each channel's distance from line centre, in angstrom."""
        return self.cube.offsets.value[self.channels]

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
            shares = [np.interp(self.offsets[dead], self.offsets[~dead], one) for one in np.eye((~dead).sum())]
            spectra[:, dead] = spectra[:, ~dead] @ np.array(shares)

    def given(self, background: Any, taken: np.ndarray, ring: tuple[float, ...]) -> tuple[np.ndarray, list[Group]]:
        """The observed spectra, with the user's spectrum or region as the background of them all.

        The region and the ring around the pixels both show how far that may be from what the pixels hide.
        """
        whole = filaments_in(taken.view("u1"), self.disk)[0]
        around = self._collar(whole, taken, ring)
        if not self.plain:
            around = np.vstack([around, self._ring(whole, taken, ring)])
        is_region = isinstance(background, SkyCoord | tuple | Filament) or hasattr(background, "to_mask")
        if is_region or np.ndim(getattr(background, "data", background)) == 2:
            rows, columns = region_pixels(background, self.disk)
            observed, *seen = self._read([np.c_[columns, rows][:: len(rows) // QUIET_SAMPLES + 1], around])
            if not _sound(seen[0]).any():
                raise InputError("the background region holds no whole spectrum")
            mean = seen[0][_sound(seen[0])].mean(0, dtype=float).astype("f4")
            seen[0] = seen[0][:: len(seen[0]) // max(len(around), 500) + 1]
        else:
            (mean, dead), (observed, *seen) = self._on_channels(background), self._read([around])
            observed[:, dead] = np.nan  # a guess at the background would bias the fit
        sound = (spectra[_sound(spectra)] for spectra in seen)
        quiet = [spectra[is_quiet(spectra / mean, self.offsets)] for spectra in sound if len(spectra)]
        return observed, [self._sharing(np.arange(len(self.rows)), mean, np.vstack([seen[0][:0], *quiet]))]

    def _ring(self, filament: Filament, taken: np.ndarray, ring: tuple[float, ...]) -> np.ndarray:
        return ring_of(filament, taken, ring[0], ring[1], None if self.plain else self._rows_read)

    def _collar(self, filament: Filament, taken: np.ndarray, ring: tuple[float, ...]) -> np.ndarray:
        """What lies between a filament and its ring. It tests the ring's estimate where that is an extrapolation."""
        if self.plain or ring[0] <= COLLAR:
            return np.empty((0, 2), int)
        return self._ring(filament, taken, (COLLAR, ring[0]))

    @cached_property
    def _rows_read(self) -> np.ndarray:
        return np.bincount(self.rows, minlength=self.disk.shape[0]) > 0

    def _on_channels(self, spectrum: Any) -> tuple[np.ndarray, np.ndarray]:
        """A user's spectrum, interpolated to the fitted channels, and those of them at which it has no value."""
        wavelengths, unit = self.cube.wavelengths.value, getattr(spectrum, "unit", None)
        values = np.asarray(spectrum.data if isinstance(spectrum, NDCube) else spectrum, float)
        if unit not in (None, u.one) and self.cube.unit is not None:
            if not self.cube.unit.is_equivalent(unit):
                raise InputError(f"the background spectrum is in {unit}, and the cube in {self.cube.unit}")
            values = u.Quantity(values, unit).to_value(self.cube.unit)
        own = spectrum.wavelengths.value if isinstance(spectrum, HalphaCube) else wavelengths
        sound = (values > 0) & (values < np.inf)
        if values.shape != own.shape or sound.mean() <= 0.5:
            raise InputError(f"the background must be a region, or {len(own)} positive values, one for each channel")
        order, fitted = np.argsort(own), wavelengths[self.channels]
        own, values, sound = own[order], values[order], sound[order]
        # Not 1, since two cubes' wavelengths differ by rounding, which must not condemn a dead channel's neighbours.
        return np.interp(fitted, own[sound], values[sound]).astype("f4"), np.interp(fitted, own, sound) < 0.99

    def _sharing(self, members: np.ndarray, mean: np.ndarray, seen: np.ndarray) -> Group:
        is_known = len(seen) >= FEWEST_PIXELS and not self.plain
        return Group(members, lambda _: mean[None], Scatter.of(self.offsets, seen - mean) if is_known else None)

    def around(
        self, filaments: Sequence[Filament], taken: np.ndarray, ring: tuple[float, ...]
    ) -> tuple[np.ndarray, list[Group]]:
        """The observed spectra, with a background from each filament's ring. Pixels with none in reach are left out."""
        rings = [self._ring(filament, taken, ring) for filament in filaments]
        visible = [np.vstack([own, self._collar(one, taken, ring)]) for one, own in zip(filaments, rings, strict=True)]
        spread = self._spread(taken)
        observed, samples, *seen = self._read([spread, *visible])
        index = self.rows * self.disk.shape[1] + self.columns
        is_sampled = not self.plain and _sound(samples).sum() > 100
        everywhere = QuietSun.from_rings(self._mu_at(spread), samples) if is_sampled else None

        def group_of(number: int) -> Group | None:
            filament, sound = filaments[number], _sound(seen[number])
            pixels, spectra = visible[number][sound], seen[number][sound]
            in_ring = int(sound[: len(rings[number])].sum())
            if in_ring < FEWEST_PIXELS:
                return None
            depth = distance_from(~np.pad(filament.mask, 1))[1:-1, 1:-1][filament.mask] * self.disk.scale
            members = np.searchsorted(index, filament.pixels[depth < FARTHEST] @ [1, self.disk.shape[1]])
            if self.plain:
                return self._sharing(members, spectra.mean(0, dtype=float).astype("f4"), spectra)
            quiet_sun = everywhere or QuietSun.from_rings(self._mu_at(pixels), spectra)
            return self._local(members, pixels, spectra, in_ring, quiet_sun)

        return observed, [group for group in thread_map(group_of, range(len(filaments))) if group is not None]

    def _mu_at(self, pixels: np.ndarray) -> np.ndarray:
        return self.disk.mu(pixels[:, 1], pixels[:, 0])

    def _spread(self, taken: np.ndarray) -> np.ndarray:
        """Positions (x, y) clear of filaments, right across the disk, on rows that are decoded anyway."""
        rows = np.unique(self.rows)
        rows = rows[:: len(rows) // 60 + 1]
        columns = np.arange(0, self.disk.shape[1], len(rows) * self.disk.shape[1] // QUIET_SAMPLES + 1)
        x, y = (axis.ravel() for axis in np.meshgrid(columns, rows))
        return np.c_[x, y][~taken[y, x] & (self.disk.mu(y, x) > 0)]

    def _local(
        self, members: np.ndarray, pixels: np.ndarray, spectra: np.ndarray, in_ring: int, quiet_sun: QuietSun
    ) -> Group:
        """Limb darkening is known at each pixel. The first ``in_ring`` spectra give rotation and local brightness."""
        darkening = quiet_sun.spectra_at(self._mu_at(pixels))
        ratios, sky = spectra / darkening, self.disk.to_sky(pixels)
        quiet = np.r_[is_quiet(ratios[:in_ring], self.offsets), is_quiet(ratios[in_ring:], self.offsets)]
        ring = np.flatnonzero(quiet[:in_ring])
        surroundings = Surroundings.of(sky[ring], ratios[ring])
        scatter = Scatter.of(self.offsets, spectra[quiet] - surroundings.at(sky[quiet]) * darkening[quiet])

        def background(some: np.ndarray) -> np.ndarray:
            around = surroundings.at(self.disk.to_sky(np.c_[self.columns[some], self.rows[some]]))
            return around * quiet_sun.spectra_at(self.mu[some])

        return Group(members, background, scatter)


def _sound(spectra: np.ndarray) -> np.ndarray:
    return (spectra > 0).all(1) & np.isfinite(spectra).all(1)
