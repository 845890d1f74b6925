"""The six views of a filament that Zheng et al. (2024) draw."""

import numpy as np
from matplotlib.figure import Figure
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil.filaments.filament import Filament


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
    profiles = {"Along": (strip.distance, strip.along()), "Across": (strip.offset, strip.across())}
    for place, (name, (position, mean)) in zip((grid[2, 2], grid[3, 2]), profiles.items(), strict=True):
        axes = figure.add_subplot(place)
        axes.axhline(0, color="0.7", linewidth=0.8)
        axes.plot(position.value, mean.value, "k")
        axes.set(xlabel=f"{name} the spine (arcsec)", ylabel="Mean (km/s)")
    return figure
