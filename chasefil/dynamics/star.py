"""The Sun as a star: the spectrum of the whole disk through a series, and a filament's part in its change."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable
from astropy.time import Time
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from scipy.interpolate import CubicSpline

from chasefil._util import plotting
from chasefil._util.boxes import grown
from chasefil._util.columns import Heading, make_table
from chasefil._util.threads import thread_map
from chasefil._util.units import quantity_input, value_in
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.geometry.regions import Region, region_mask
from chasefil.spectra.passband import Passband
from chasefil.spectra.quiet_line import continuum_of, line_centers

#: The share of the disk that a scan must hold. A missing strip changes the mean profile by more than a filament does.
WHOLE_DISK = 0.995
_COLUMNS = {
    "time": Heading("Start of the scan, in UTC", kind=Time),
    "equivalent_width": Heading("Of H-alpha in the whole disk, within the window; positive in absorption", u.AA),
    "change": Heading("Of the equivalent width, since the first scan", u.AA),
    "region_change": Heading("The part of that change that arises in the region", u.AA),
    "share": Heading("The region's change over the whole disk's", u.one),
}


@dataclass(frozen=True, eq=False, repr=False)
class SunAsAStar:
    """The result of `sun_as_a_star`. Spectra are arrays (time, wavelength), over the whole disk's continuum."""

    times: Time
    #: From the core of each scan's own line.
    offsets: u.Quantity
    #: Of the whole disk.
    spectra: np.ndarray
    #: What the region's own change adds to them, since the first scan.
    region_contrast: np.ndarray

    def __repr__(self) -> str:
        return f"<SunAsAStar of {len(self.times)} scan(s), from {self.times[0].isot}>"

    @property
    def contrast(self) -> np.ndarray:
        """The change of `spectra` since the first scan."""
        return self.spectra - self.spectra[0]

    def to_table(self) -> QTable:
        """A row for each scan: ``equivalent_width``, its ``change``, the ``region_change`` and its ``share``.

        Returns
        -------
        astropy.table.QTable
        """
        widths = np.gradient(self.offsets.value)
        change, own = -self.contrast @ widths, -self.region_contrast @ widths
        share = np.divide(own, change, out=np.full_like(own, np.nan), where=change != 0)
        columns = (self.times.isot, (1 - self.spectra) @ widths, change, own, share)
        return make_table([dict(zip(_COLUMNS, row, strict=True)) for row in zip(*columns, strict=True)], _COLUMNS)

    def plot(self) -> Figure:
        """Draw the dynamic spectrum of the change, and the equivalent width's.

        Returns
        -------
        matplotlib.figure.Figure
        """
        figure, table = plotting.new_figure(7, 7), self.to_table()
        upper, lower = figure.subplots(2, sharex=True)
        minutes = (self.times - self.times[0]).to_value(u.min)
        mesh = upper.pcolormesh(minutes, self.offsets.value, self.contrast.T, cmap="PuOr_r", norm=CenteredNorm())
        figure.colorbar(mesh, ax=upper, label="Change, over the continuum")
        upper.set_ylabel("From line centre (Å)")
        for name, label in (("change", "whole disk"), ("region_change", "region")):
            lower.plot(minutes, table[name].to_value(u.AA) * 1e3, "o-", label=label)
        lower.set(xlabel=f"Minutes after {self.times[0].isot[:19]}", ylabel="Change of equivalent width (mÅ)")
        lower.legend()
        return figure


@quantity_input
def sun_as_a_star(
    cubes: Iterable[HalphaCube], region: Region = None, margin: u.Quantity[u.arcsec] = 30 * u.arcsec
) -> SunAsAStar:
    """Add up full-disk scans into the spectra that a distant observer would see.

    Each spectrum is divided by its continuum and centred on its own core, so that changes of exposure and the
    spacecraft's motion drop out.

    Parameters
    ----------
    cubes : iterable of HalphaCube
        Scans of the whole disk, in any order.
    region : Filament, Track, SkyCoord or mask, optional
        The part whose fraction of the change is wanted (see `HalphaCube.spectrum`); by default, all. A filament turns
        with the Sun, and a track stands for every place in which it was seen.
    margin : Quantity
        The angle by which a filament or a track is widened, to take in its faint edges and its motion.

    Returns
    -------
    SunAsAStar
    """
    cubes = [cubes] if isinstance(cubes, HalphaCube) else list(cubes)
    if not cubes or not all(isinstance(cube, HalphaCube) for cube in cubes):
        raise InputError("the Sun as a star needs one HalphaCube or more")
    cubes.sort(key=lambda cube: cube.disk.viewpoint.days)
    sums = [_sums(cube, _mask(region, cube, value_in(margin, u.arcsec, "margin"))) for cube in cubes]
    offsets = sums[0][0]
    offsets = offsets[(offsets >= max(own[0] for own, _ in sums)) & (offsets <= min(own[-1] for own, _ in sums))]
    if len(offsets) < 5:
        raise InputError("the cubes share fewer than five channels")
    whole, inside = np.stack([CubicSpline(own, light, axis=1)(offsets) for own, light in sums], 1)
    continuum = continuum_of(offsets, whole)[:, None]
    # Turning changes how much of the disk the region covers, which is no change of its spectrum.
    own, weight = inside / continuum_of(offsets, inside)[:, None], continuum_of(offsets, inside)[:, None] / continuum
    times = Time([cube.disk.viewpoint.isot for cube in cubes], format="isot")
    return SunAsAStar(times, offsets * u.AA, whole / continuum, (own - own[0]) * weight)


def _mask(region: Any, cube: HalphaCube, margin: float) -> np.ndarray | None:
    if region is None:
        return None
    if hasattr(region, "sightings") or hasattr(region, "to_mask"):
        mask = np.zeros(cube.disk.shape, bool)
        for piece in getattr(region, "filaments", [region]):
            mask |= region_mask(piece, cube.disk)
        mask = grown(mask, margin / cube.disk.scale)
    else:
        mask = region_mask(region, cube.disk)
    if not mask.any():
        raise InputError(f"the region holds no pixel of the scan of {cube.disk.viewpoint.isot}")
    return mask


def _sums(cube: HalphaCube, mask: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The channels' offsets from the line's core, and the light (2, channel) of the whole field and of the mask."""
    disk, channels, rows = cube.disk, cube.channels_within(np.inf), np.arange(cube.disk.shape[0])
    seen = np.count_nonzero((cube.limb_image() > 0) & (disk.mu() > 0)) * disk.scale**2 / (np.pi * disk.limb**2)
    if seen < WHOLE_DISK:
        raise InputError(f"the scan of {disk.viewpoint.isot} holds {seen:.1%} of the disk, and all of it is needed")

    def add_up(channel: int) -> tuple[float, float]:
        image = cube.read_rows(channel, rows)
        return np.nansum(image, dtype=float), np.nansum(image[() if mask is None else mask], dtype=float)

    light, offsets = np.array(thread_map(add_up, channels)).T, cube.offsets.value[channels]
    core = line_centers(offsets, light[:1], Passband.of(0, float(np.median(np.diff(offsets)))))[0]
    return offsets - np.nan_to_num(core), light
