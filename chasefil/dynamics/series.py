"""A co-aligned sequence, whose frames are observations again."""

from typing import Any

import numpy as np
from astropy.wcs.wcsapi import SlicedLowLevelWCS
from ndcube import NDCube
from sunpy.map import GenericMap

from chasefil.cube import HalphaCube, plain_index
from chasefil.geometry.disk import CARDS, Disk


class Series(NDCube):
    """An `~ndcube.NDCube` with axes (time, y, x) or (time, wavelength, y, x), from `coalign`.

    One time of a series of cubes, ``series[3]``, is a `HalphaCube`; `image` gives one time as a Map. All have the WCS
    of the reference frame, so one mask serves for every time. ``meta["times"]`` holds the times of observation.
    """

    def __getitem__(self, item: Any) -> Any:
        index = plain_index(item, self.shape)
        sliced = super().__getitem__(index)
        frame_wcs = self.meta["frame_wcs"]
        if any(part != slice(0, size) for part, size in zip(index[1:], self.shape[1:], strict=True)):
            if not any(isinstance(part, slice) for part in index[1:]):
                return NDCube(sliced.data, sliced.wcs, unit=self.unit, meta=dict(self.meta))
            frame_wcs = SlicedLowLevelWCS(frame_wcs, index[1:])
        meta = dict(self.meta) | {name: self.meta[name][index[0]] for name in ("times", "jitter")}
        if isinstance(index[0], slice):
            return Series(sliced.data, sliced.wcs, unit=self.unit, meta=meta | {"frame_wcs": frame_wcs})
        if sliced.data.ndim == 3:
            return HalphaCube(sliced.data, frame_wcs, unit=self.unit, meta=meta)
        return NDCube(sliced.data, sliced.wcs, unit=self.unit, meta=meta)

    @property
    def disk(self) -> Disk:
        """Where the Sun lies on every frame.

        :meta private:
        """
        if self.data.ndim == 4:
            return self[0].disk
        wcs = self.meta["frame_wcs"]
        disk = Disk.from_wcs(wcs, self.shape[1:], {key: self.meta[key] for key in CARDS if key in self.meta})
        return disk.taken_as_right()

    def image(self, time: int) -> GenericMap:
        """One frame as a Map: for cubes, the line-centre image.

        Parameters
        ----------
        time : int
            The frame's place, from 0.

        Returns
        -------
        sunpy.map.GenericMap
        """
        if self.data.ndim == 4:
            return self[time].line_center()
        return self.disk.to_map(np.asarray(self.data[time]), self.unit)
