"""A region of many observations as one cube."""

from collections.abc import Iterable
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.time import Time
from ndcube.extra_coords.table_coord import TimeTableCoordinate
from ndcube.wcs.wrappers import CompoundLowLevelWCS
from sunpy.map import GenericMap

from chasefil._util.threads import thread_map
from chasefil._util.units import H_ALPHA
from chasefil.cube import LIMB_CHECK, HalphaCube, air_wavelengths, cube_wcs
from chasefil.dynamics.jitter import Follower, in_order, scan_time, steadied
from chasefil.dynamics.series import Series
from chasefil.exceptions import InputError
from chasefil.geometry.disk import Disk
from chasefil.geometry.regions import Region, region_pixels
from chasefil.spectra.line_profile import channel_weights


def coalign(observations: Iterable[HalphaCube | GenericMap], region: Region, *, align: bool = True) -> Series:
    """Cut one region out of many cubes or Maps, with differential rotation and jitter taken out.

    Parameters
    ----------
    observations
        All `HalphaCube` objects or all Maps, in any order.
    region
        Two opposite corners as a SkyCoord, a filament, or any other region (see `HalphaCube.spectrum`). It is drawn
        on the observation nearest its own time, or on the earliest if it has none.
    align
        Whether to take out jitter, which is measured on the chromosphere around the region and never on filaments.

    Returns
    -------
    Series
        With axes (time, y, x) or (time, wavelength, y, x), north up, at the reference's plate scale and in its
        wavelengths as far as all cubes cover them. Times are those at which the region's centre was scanned.
        ``meta["jitter"]`` holds the shift (west, north) taken out of each frame. What is out of view is NaN.

    References
    ----------
    - Howard, Harvey & Forgach (1990), Sol. Phys. 130, 295, for the rotation law.
    """
    followers, index = in_order(observations, getattr(region, "obstime", getattr(region, "time", None)))
    reference = followers[index]
    cubes = [one.observation for one in followers if isinstance(one.observation, HalphaCube)]
    if 0 < len(cubes) < len(followers):
        raise InputError("coalign takes all cubes or all Maps; use cube.line_center() to mix them")
    if len({one.observation.unit for one in followers}) > 1:
        raise InputError("the observations are in different units")

    grid = _north_up_grid(reference.disk, region)
    sky = grid.to_sky(np.stack(np.meshgrid(np.arange(grid.shape[1]), np.arange(grid.shape[0])), -1))
    followers = steadied(followers, index, sky) if align else followers
    if cubes:
        wavelengths = _common_wavelengths(cubes, reference.observation)
        wcs = cube_wcs(grid, air_wavelengths(wavelengths[0], np.diff(wavelengths).mean()))
        data = np.empty((len(followers), len(wavelengths), *grid.shape), "f4")
        for planes, follower in zip(data, followers, strict=True):
            planes[:] = _resampled_cube(follower, sky, wavelengths)
    else:
        wcs, data = grid.wcs, np.array([follower.sample(follower.pixels(sky)) for follower in followers], "f4")
    times = Time([scan_time(follower, sky.mean((0, 1))) for follower in followers])
    clock = TimeTableCoordinate(times, names="time", physical_types="time").wcs
    meta: dict[str, Any] = {
        "frame_wcs": wcs,
        "jitter": np.array([follower.jitter for follower in followers]) * u.arcsec,
        "times": times,
    }
    meta |= {**grid.cards, LIMB_CHECK: grid.limb_check}
    if cubes:
        meta |= {
            key: reference.observation.meta[key] for key in {"spectral_resolution"} & set(reference.observation.meta)
        }
        meta["rest_wavelength"] = H_ALPHA * u.AA
    return Series(data, CompoundLowLevelWCS(wcs, clock), unit=reference.observation.unit, meta=meta)


def _north_up_grid(disk: Disk, region: Region) -> Disk:
    rows, columns = region_pixels(region, disk)
    pixels = disk.pixels_of(region) if isinstance(region, SkyCoord) and region.size > 1 else np.c_[columns, rows]
    sky = disk.to_sky(pixels)
    width, height = np.rint(np.ptp(sky, axis=0) / disk.scale).astype(int) + 1
    return Disk(
        (height, width), -sky.min(0) / disk.scale, disk.scale * np.eye(2), disk.viewpoint, disk.cards, disk.limb_check
    )


def _common_wavelengths(cubes: list[HalphaCube], reference: HalphaCube) -> np.ndarray:
    """An even grid in air, so that cubes on vacuum and air scales agree."""
    own = np.linspace(reference.offsets.value.min(), reference.offsets.value.max(), len(reference.offsets))
    low, high = max(cube.offsets.value.min() for cube in cubes), min(cube.offsets.value.max() for cube in cubes)
    shared = own[(own >= low - 1e-6) & (own <= high + 1e-6)]
    if len(shared) < 2:
        raise InputError("the cubes share no range of wavelengths")
    return shared + H_ALPHA


def _resampled_cube(follower: Follower, sky: np.ndarray, wavelengths: np.ndarray) -> np.ndarray:
    cube, pixels = follower.observation, follower.pixels(sky)
    order = cube.channels_within(np.inf)
    planes = np.array(thread_map(lambda channel: follower.sample(pixels, channel), order))
    step = np.diff(wavelengths).mean()
    weights = (channel_weights(cube.offsets.value[order], offset, step) for offset in wavelengths - H_ALPHA)
    return np.array([np.tensordot(row[row > 0], planes[row > 0], 1) for row in weights], "f4")
