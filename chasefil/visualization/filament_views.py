"""The six views of a filament that Zheng et al. (2024) draw."""

import numpy as np
from matplotlib.figure import Figure
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil.filaments.filament import Filament
from chasefil.filaments.straightening import finite_mean


def six_views(filament: Filament, image: GenericMap, velocity: GenericMap, ring: np.ndarray, margin: float) -> Figure:
    """Outline with the ring's pixels, velocity, skeleton, spine, straightened velocity, and its distributions."""
    box, spine = filament.surroundings(margin), filament.spine()
    figure = plotting.new_figure(14, 2 * max(plotting.panel_height(box), 3.6))
    grid = figure.add_gridspec(4, 3)
    places = [grid[:2, 0], grid[:2, 1], grid[:2, 2], grid[2:, 0]]
    panels = [plotting.sky_axes(filament.wcs, figure=figure, place=place) for place in places]
    for axes, title in zip(
        panels, ("Outline and background ring", "Velocity", "Skeleton", "Spine and barbs"), strict=True
    ):
        axes.set_title(title)
        if title == "Velocity":
            plotting.draw_map(axes, velocity, box, bar=title)
        else:
            plotting.draw_map(axes, image, box)
    panels[0].plot(*ring.T, ".", color="gold", markersize=1, alpha=0.6)
    for outline in filament.outline_pixels():
        panels[0].plot(*outline.T, color="tab:cyan", linewidth=0.8)
    panels[2].plot(*spine.skeleton.T, ".", color="gold", markersize=1.5)
    spine.plot(panels[3])

    strip = filament.straighten(velocity)
    strip.plot(figure.add_subplot(grid[2:, 1]), "Velocity").set_title("Straightened")
    # Samples beside the filament would be those of its neighbours.
    own = np.where(filament.straighten(filament.disk.to_map(filament.to_mask() * 1.0)).data > 0.5, strip.data, np.nan)
    along, across = figure.add_subplot(grid[2, 2]), figure.add_subplot(grid[3, 2])
    for axes, name, (position, mean) in (
        (along, "Along", (strip.distance, finite_mean(own, 0))),
        (across, "Across", (strip.offset, finite_mean(own, 1))),
    ):
        axes.axhline(0, color="0.7", linewidth=0.8)
        axes.plot(position.value, mean, "k", linewidth=1, label="mean", zorder=3)
        axes.set(xlabel=f"{name} the spine (arcsec)", ylabel="Velocity (km/s)")
    along.plot(strip.distance.value, own[len(own) // 2], ".", color="tab:red", markersize=3, label="on the spine")
    offsets = np.broadcast_to(strip.offset.value[:, None], own.shape)
    across.plot(offsets.ravel(), own.ravel(), ".", markersize=1.5, alpha=0.5, label="every pixel", rasterized=True)
    along.legend(fontsize="small")
    across.legend(fontsize="small")
    return figure
