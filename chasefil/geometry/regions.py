"""The ways in which a user can point at pixels."""

from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from astropy.coordinates import SkyCoord
from skimage.draw import polygon2mask
from sunpy.map import GenericMap

from chasefil._util.boxes import box_around
from chasefil.exceptions import InputError
from chasefil.geometry.disk import Disk
from chasefil.geometry.rotation import carried


@runtime_checkable
class Outlined(Protocol):
    """A filament or a catalogue."""

    @property
    def disk(self) -> Disk:
        """Its grid."""

    def to_mask(self) -> np.ndarray:
        """Its pixels."""


#: A boolean array or Map on the grid, a filament or a catalogue, a pair of slices (rows, columns), or a SkyCoord:
#: one point, two opposite corners of a box, or the vertices of a polygon.
Region: TypeAlias = np.ndarray | GenericMap | Outlined | tuple[slice, slice] | SkyCoord


def values_on_grid(mask: Any, disk: Disk) -> np.ndarray:
    """The values of an array or Map that must lie on the grid of ``disk``; 0 where they are masked or NaN."""
    if isinstance(mask, GenericMap):
        placed = any(mask.meta.get(key) for key in ("cdelt1", "cd1_1", "cd1_2"))  # else sunpy makes up 1 arcsec
        if mask.data.shape == disk.shape and placed and not Disk.from_wcs(mask.wcs, disk.shape, {}).matches(disk):
            raise InputError(
                "the mask is on another grid, or of another time, than the observation; reproject it first"
            )
        mask = np.ma.masked_array(mask.data, mask.mask)
    values = np.asarray(np.ma.filled(mask, 0))
    if values.dtype.kind not in "buif":
        raise InputError(f"a mask must be an array of numbers or a Map, not {type(mask).__name__}")
    if values.shape != disk.shape:
        raise InputError(f"the mask is on another grid: its shape is {values.shape}, the observation's {disk.shape}")
    return np.nan_to_num(values) if values.dtype.kind == "f" else values


def _carried_mask(mask: np.ndarray, source: Disk, target: Disk) -> np.ndarray:
    """A mask on another grid, at the place to which the Sun has turned it by that grid's time."""
    if source.matches(target):
        return mask
    result = np.zeros(target.shape, bool)
    box = box_around(mask, 0)
    own = np.argwhere(mask[box])[:, ::-1] + [box[1].start, box[0].start]
    there = target.to_pixels(carried(source.to_sky(own), source.viewpoint, target.viewpoint))
    there = there[np.isfinite(there).all(1)]
    if len(there):
        # Each pixel of the target looks back, or a finer grid would be left with holes.
        margin = 2 + 3 * source.scale / target.scale
        low, high = (
            np.clip(end, 0, target.shape[::-1]).astype(int) for end in (there.min(0) - margin, there.max(0) + margin)
        )
        rows, columns = np.mgrid[low[1] : high[1], low[0] : high[0]].reshape(2, -1)
        back = source.to_pixels(carried(target.to_sky(np.c_[columns, rows]), target.viewpoint, source.viewpoint))
        inside = source.contains(back)
        result[rows[inside], columns[inside]] = mask[tuple(np.floor(back[inside] + 0.5).astype(int).T[::-1])]
    return result


def region_mask(region: Region | None, disk: Disk) -> np.ndarray:
    """A region as a boolean array on the grid of ``disk``; None is all of it."""
    if region is None:
        return np.ones(disk.shape, bool)
    if isinstance(region, Outlined):
        return _carried_mask(region.to_mask(), region.disk, disk)
    mask = np.zeros(disk.shape, bool)
    if isinstance(region, tuple) and all(isinstance(part, slice) for part in region):
        mask[region] = True
    elif not isinstance(region, SkyCoord):
        mask = values_on_grid(region, disk) > 0
    elif region.size == 1:
        pixel = disk.pixels_of(region).ravel()
        if disk.contains(pixel):
            mask[round(pixel[1]), round(pixel[0])] = True
    else:
        vertices = disk.pixels_of(region)
        if region.size == 2:
            (left, bottom), (right, top) = disk.to_sky(vertices)
            vertices = disk.to_pixels(np.array([[left, bottom], [right, bottom], [right, top], [left, top]]))
        if np.isfinite(vertices).all():
            mask = polygon2mask(disk.shape, vertices[:, ::-1])
    return mask


def region_pixels(region: Region | None, disk: Disk) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of a region that must not be empty."""
    rows, columns = np.nonzero(region_mask(region, disk))
    if not len(rows):
        raise InputError("the region holds no pixel of the observation")
    return rows, columns
