"""Maps of velocity across the sky."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import astropy.units as u
import numpy as np
from astropy.time import Time
from matplotlib.axes import Axes
from scipy import ndimage
from skimage.registration import optical_flow_ilk
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.threads import thread_map
from chasefil._util.units import KM_PER_S, quantity_input, value_in
from chasefil.dynamics.series import Series
from chasefil.exceptions import InputError
from chasefil.readers.observations import pixels_of_map


@dataclass(frozen=True, eq=False, repr=False)
class Flow:
    """The result of `flow`: a step for each pair of frames. ``flow[n]`` gives the step's two Maps (x, y)."""

    #: The middle of each step.
    times: Time
    #: Maps in km/s, positive to the west and to the north, of what lay at each pixel when the step began;
    #: NaN along the edges.
    velocity_x: tuple[GenericMap, ...]
    velocity_y: tuple[GenericMap, ...]
    #: The image with which each step begins.
    images: tuple[GenericMap, ...]

    def __repr__(self) -> str:
        return f"<Flow of {len(self)} step(s), of shape {self.images[0].data.shape}>"

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, step: int) -> tuple[GenericMap, GenericMap]:
        return self.velocity_x[step], self.velocity_y[step]

    def __iter__(self) -> Iterator[tuple[GenericMap, GenericMap]]:
        return zip(self.velocity_x, self.velocity_y, strict=True)

    def plot(self, step: int = 0, axes: Axes | None = None) -> Axes:
        """Draw one step as arrows over its image, on new WCS axes or on those of that image.

        Parameters
        ----------
        step : int
            From 0.
        axes : astropy.visualization.wcsaxes.WCSAxes, optional
            By default, new ones.

        Returns
        -------
        astropy.visualization.wcsaxes.WCSAxes
        """
        image = self.images[step]
        axes, stride = plotting.sky_axes(image.wcs, axes), max(image.data.shape) // 40 + 1
        plotting.draw_map(axes, image)
        rows, columns = np.indices(image.data.shape)[:, ::stride, ::stride]
        x, y = (one.data[rows, columns] for one in self[step])
        key = max(float(f"{np.nanpercentile(np.hypot(x, y), 99):.1g}"), 1)
        arrows = axes.quiver(columns, rows, x, y, color="gold", scale=20 * key, minlength=0)
        axes.quiverkey(arrows, 0.9, 1.02, key, f"{key:g} km/s", color="black")
        axes.set_title(self.times[step].isot[:19], loc="left")
        return axes


@quantity_input
def flow(series: Series, window: u.Quantity[u.arcsec] = 20 * u.arcsec) -> Flow:
    """Measure the velocity across the sky between successive frames, by scikit-image's Lucas-Kanade optical flow.

    It is the motion of the pattern at line centre. Where a filament is smooth along its length, flow along it does not
    show, and a step should move it by less than its width; `Track.motion` follows faster ones.

    Parameters
    ----------
    series : Series
        From `coalign`, which has taken out rotation and jitter.
    window : Quantity
        The angle over which the velocity is taken to be uniform.

    Returns
    -------
    Flow

    References
    ----------
    - `skimage.registration.optical_flow_ilk`, which lists the papers behind it.
    """
    if not isinstance(series, Series) or len(series.data) < 2:
        raise InputError("flow needs a series of two frames or more, from coalign")
    disk, times = series.disk, series.meta["times"]
    seconds = (times[1:] - times[:-1]).to_value(u.s)
    if not (seconds > 0).all():
        raise InputError("two frames of the series have the same time")
    images = [series.image(time) for time in range(len(times))]
    radius = max(round(value_in(window, u.arcsec, "window") / disk.scale / 2), 4)

    def shifts(pair: tuple[GenericMap, GenericMap]) -> np.ndarray:
        before, after = (data / np.nanmedian(data) - 1 for data in map(pixels_of_map, pair))
        known = np.isfinite(before + after)
        moved = optical_flow_ilk(np.where(known, before, 0), np.where(known, after, 0), radius=radius, gaussian=True)
        # At an edge, half of the window is missing.
        known = ndimage.minimum_filter(known, radius | 1, mode="constant")
        return np.where(known, np.tensordot(disk.matrix, moved[::-1], 1), np.nan).astype("f4")

    speeds = (
        shift * np.float32(disk.viewpoint.kilometres_per_arcsec / pause)
        for shift, pause in zip(thread_map(shifts, pairwise(images)), seconds, strict=True)
    )
    x, y = zip(*([disk.to_map(part, KM_PER_S) for part in both] for both in speeds), strict=True)
    return Flow(times[:-1] + seconds / 2 * u.s, x, y, tuple(images[:-1]))
