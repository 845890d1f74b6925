"""Pictures and movies that follow one track."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.files import whole_file
from chasefil._util.units import KM_PER_S
from chasefil.cloud.model import FEWEST_CHANNELS, CloudModel
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk
from chasefil.geometry.rotation import Anchors
from chasefil.readers.observations import disk_of, image_of, pixels_of_map
from chasefil.tracking.frames import FILAMENT_RADIUS, anchors_of
from chasefil.visualization.pictures import turned_like

MARGIN = 30.0  # arcsec
LARGEST_SIDE = 500  # pixels of a cut-out, so that a long movie fits in memory
BRIGHTNESS = "Intensity over its median"


@dataclass(frozen=True)
class Cutout:
    """One time, north up: the intensity over its median, the velocity if there is one, and the pieces seen."""

    disk: Disk
    brightness: np.ndarray
    velocity: np.ndarray | None
    pieces: Sequence[Filament]


def cutouts_of(
    sightings: Sequence[Sequence[Filament]],
    images: Iterable[HalphaCube | GenericMap],
    most: int | None = None,
    *,
    doppler: bool = False,
) -> list[Cutout]:
    """Of the images from a track's first sighting to the first after its last, in a field that holds all its moves."""
    seen = {pieces[0].disk.viewpoint.isot: pieces for pieces in sightings}
    timed = sorted(((disk_of(image).viewpoint, image) for image in images), key=lambda pair: pair[0].days)
    if not any(view.isot in seen for view, _ in timed):
        raise InputError("none of the images was taken at the time of a tracked frame")
    later = [pair for pair in timed if pair[0].isot > max(seen)][:1]
    timed = [pair for pair in timed if pair[0].isot in seen or (most is None and min(seen) < pair[0].isot < max(seen))]
    timed += later
    timed = [
        timed[index] for index in np.unique(np.linspace(0, len(timed) - 1, most or len(timed)).round().astype(int))
    ]
    points = np.vstack([anchors_of(pieces).rows[::5] for pieces in sightings[:: len(sightings) // 50 + 1]])
    places = [
        Anchors(np.vstack([points, anchors_of(sightings[-1]).rows]), FILAMENT_RADIUS).seen_from(view)[0]
        for view, _ in timed
    ]
    field = 1.1 * max(np.ptp(sky, axis=0).max() for sky in places) + 2 * MARGIN
    scale = max(sightings[0][0].disk.scale, field / LARGEST_SIDE)
    side, cutouts = int(field / scale), []
    for (view, observation), sky in zip(timed, places, strict=True):
        pieces, image = seen.get(view.isot, ()), image_of(observation)
        image = turned_like(image, pieces[0].disk) if pieces else image
        grid = Disk((side, side), (side - 1 - (sky.min(0) + sky.max(0)) / scale) / 2, scale * np.eye(2), view)
        where = disk_of(image).to_pixels(grid.to_sky(np.moveaxis(np.indices(grid.shape)[::-1], 0, -1))).astype("f4")
        values = cv2.remap(pixels_of_map(image), where, None, cv2.INTER_LINEAR, borderValue=(np.nan,))
        usual = values[np.isfinite(values) & ((grid.mu() > 0) | ~grid.mu().any())]
        velocity = None
        if doppler and isinstance(observation, HalphaCube) and len(observation.wavelengths) >= FEWEST_CHANNELS:
            own = FilamentCatalog(tuple(one.on(observation.disk) for one in pieces), observation.disk)
            velocity = CloudModel().fit(observation, own).velocity.data
            velocity = cv2.remap(velocity, where, None, cv2.INTER_NEAREST, borderValue=(np.nan,))
        cutouts.append(Cutout(grid, values / (np.median(usual) if usual.size else 1), velocity, pieces))
    return cutouts


def _colours(cutouts: Sequence[Cutout]) -> dict[str, Any]:
    return plotting.colour_scale(np.array([one.brightness[::2, ::2] for one in cutouts]), None, grey=True)


def draw_cutouts(cutouts: Sequence[Cutout]) -> Figure:
    """Side by side, on one scale."""
    columns = min(len(cutouts), 3)
    rows = -(-len(cutouts) // columns)
    figure, colours = plotting.new_figure(4.4 * columns + 1, 4.2 * rows), _colours(cutouts)
    grid = figure.add_gridspec(rows, columns)
    for index, cutout in enumerate(cutouts):
        axes = plotting.sky_axes(cutout.disk.wcs, figure=figure, place=grid[index])
        drawn = axes.imshow(cutout.brightness, origin="lower", **colours)
        axes.set(title=cutout.disk.viewpoint.isot[:19], autoscale_on=False)
        for piece in cutout.pieces:
            piece.plot(axes)
    figure.colorbar(drawn, ax=figure.axes, label=BRIGHTNESS, shrink=0.8)
    return figure


def write_movie(cutouts: Sequence[Cutout], path: Path, title: str, rate: int) -> Path:
    """As H.264, which browsers and journals take."""
    import av

    velocities = [one.velocity[np.isfinite(one.velocity)] for one in cutouts if one.velocity is not None]
    panels = {BRIGHTNESS: _colours(cutouts)}
    if velocities:
        panels["Line-of-sight velocity (km/s)"] = plotting.colour_scale(np.concatenate(velocities), KM_PER_S)
    figure = Figure((7.2 * len(panels), 6.4), dpi=100)
    figure.subplots_adjust(0.12 / len(panels), 0.1, 0.96, 0.92)
    canvas, heading, drawn, outlines = FigureCanvasAgg(figure), figure.suptitle(""), [], []
    for axes, (label, colours) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        drawn.append(axes.imshow(cutouts[0].brightness, origin="lower", **colours))
        outlines.append(axes.add_collection(LineCollection([], color="tab:cyan", linewidth=0.6)))
        axes.set(xlabel="Solar X (arcsec)", ylabel="Solar Y (arcsec)")
        figure.colorbar(drawn[-1], label=label, shrink=0.8)
    with whole_file(path) as partial, av.open(str(partial), "w", format="mp4") as movie:
        stream = movie.add_stream("libx264", rate, width=720 * len(panels), height=640, pix_fmt="yuv420p")
        for cutout in cutouts:
            corners = cutout.disk.to_sky(np.array([[0, 0], cutout.disk.shape]) - 0.5).T
            velocity = cutout.brightness * np.nan if cutout.velocity is None else cutout.velocity
            curves = [piece.disk.to_sky(curve) for piece in cutout.pieces for curve in piece.outline_pixels()]
            for picture, lines, values in zip(drawn, outlines, (cutout.brightness, velocity), strict=False):
                picture.set(data=values, extent=corners.ravel())
                picture.axes.set(xlim=corners[0], ylim=corners[1])
                lines.set_segments(curves)
            heading.set_text(f"{title}, {cutout.disk.viewpoint.isot[:19]}")
            canvas.draw()
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(canvas.buffer_rgba()), "rgba")))
        movie.mux(stream.encode())
    return path
