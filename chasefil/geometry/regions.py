"""The ways in which a user can point at pixels."""

from typing import Any

import numpy as np
from astropy.coordinates import SkyCoord
from skimage.draw import polygon2mask
from sunpy.map import GenericMap

from chasefil.exceptions import InputError
from chasefil.geometry.disk import Disk
from chasefil.geometry.pointing import stated_disk, states_scale

#: A boolean array or Map on the grid, a filament or a catalogue, a pair of slices (rows, columns), or a SkyCoord:
#: one point, two opposite corners of a box, or the vertices of a polygon.
Region = Any


def values_on_grid(mask: Any, disk: Disk) -> np.ndarray:
    """The values of an array or Map that must lie on the grid of ``disk``; 0 where they are masked or NaN."""
    if isinstance(mask, GenericMap):
        if mask.data.shape == disk.shape and states_scale(mask) and not stated_disk(mask).matches(disk):
            raise InputError("the mask is on another grid: its WCS differs from the observation's; reproject it first")
        mask = np.ma.masked_array(mask.data, mask.mask)
    values = np.asarray(np.ma.filled(mask, 0))
    if values.dtype.kind not in "buif":
        raise InputError(f"a mask must be an array of numbers or a Map, not {type(mask).__name__}")
    if values.shape != disk.shape:
        raise InputError(f"the mask is on another grid: its shape is {values.shape}, the observation's {disk.shape}")
    return np.nan_to_num(values) if values.dtype.kind == "f" else values


def region_mask(region: Region, disk: Disk) -> np.ndarray:
    """A region as a boolean array on the grid of ``disk``; None is all of it."""
    if region is None:
        return np.ones(disk.shape, bool)
    if hasattr(region, "to_mask"):
        return values_on_grid(region.to_mask(), disk) > 0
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


def region_pixels(region: Region, disk: Disk) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of a region that must not be empty."""
    rows, columns = np.nonzero(region_mask(region, disk))
    if not len(rows):
        raise InputError("the region holds no pixel of the observation")
    return rows, columns
