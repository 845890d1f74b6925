"""The drawing habits that all results share. pyplot is imported late, as a batch run never needs it."""

from typing import Any

import astropy.units as u
import numpy as np
from astropy.wcs import WCS
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patheffects import withStroke
from sunpy.map import GenericMap

from chasefil._util.boxes import Box, box_around
from chasefil._util.units import KM_PER_S

VELOCITY_COLOURS = colormaps["RdBu_r"].with_extremes(bad="0.8")
_SPELLED_OUT = {u.arcsec: "arcsec", KM_PER_S: "km/s"}


def new_figure(width: float = 7, height: float = 6) -> Figure:
    """A pyplot figure, sized in inches, that lays itself out."""
    import matplotlib.pyplot as plt

    # The layout allows too little for the labels of axes with square pixels, so the panels are set further apart.
    return plt.figure(figsize=(width, height), layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.12, hspace=0.05))


def plain_axes(axes: Axes | None) -> Axes:
    """The user's axes, or those of a new figure."""
    return new_figure(7, 4.5).add_subplot() if axes is None else axes


def spectrum_axes(axes: Axes | None, unit: u.UnitBase | None) -> Axes:
    """The user's axes or new ones, labelled for intensity against wavelength."""
    axes = plain_axes(axes)
    axes.set(xlabel="Wavelength (Å)", ylabel=axis_label("Intensity", unit))
    axes.ticklabel_format(useOffset=False)
    return axes


def sky_axes(wcs: WCS, axes: Any = None, figure: Figure | None = None, place: Any = 111) -> Any:
    """The user's axes, or new WCS axes in arcsec."""
    if axes is None:
        axes = (figure or new_figure()).add_subplot(place, projection=wcs)
        axes.coords[0].set_axislabel("Solar X (arcsec)")
        axes.coords[1].set_axislabel("Solar Y (arcsec)")
        for coordinate in axes.coords:
            coordinate.set_format_unit(u.arcsec, show_decimal_unit=False)
            coordinate.set_ticklabel(exclude_overlapping=True)
        axes.set_aspect("equal")
        # Until the first drawing, WCSAxes leaves its background at pixel 0, and a zoomed layout collapses to fit that.
        axes.patch.set_in_layout(False)
    return axes


def from_grid(axes: Any, wcs: WCS) -> Any:
    """The transform that puts pixel positions of ``wcs`` on WCS axes."""
    return axes.transData if axes.wcs is wcs else axes.get_transform(wcs)


def colour_scale(values: np.ndarray, unit: u.UnitBase | None, *, grey: bool = False) -> dict[str, Any]:
    """Colours that ignore outliers; velocities diverge about zero, with blue for blueshift."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite[:: len(finite) // 200_000 + 1], [0.5, 99.7]) if finite.size else (0, 1)
    if unit == KM_PER_S:
        reach = max(-low, high, 1)
        return {"cmap": VELOCITY_COLOURS, "norm": Normalize(-reach, reach)}
    return {"cmap": "gray" if grey else "viridis", "norm": Normalize(low, high)}


def draw_map(axes: Any, image: GenericMap, box: Box | None = None, *, bar: str | None = None) -> None:
    """Draw a Map, zoomed to ``box``: in grey, or in colour with a colour bar named ``bar``."""
    rows, columns = box or (slice(0, image.data.shape[0]), slice(0, image.data.shape[1]))
    values = image.data[rows, columns]
    left, bottom = columns.start - 0.5, rows.start - 0.5
    extent = (left, left + values.shape[1], bottom, bottom + values.shape[0])
    colours = colour_scale(values, image.unit, grey=bar is None)
    drawn = axes.imshow(values, origin="lower", extent=extent, **colours)
    axes.set(xlim=extent[:2], ylim=extent[2:])
    if bar is not None:
        axes.figure.colorbar(drawn, ax=axes, label=axis_label(bar, image.unit))


def write_name(axes: Any, place: np.ndarray, name: Any, wcs: WCS) -> None:
    """Write a label beside a pixel position of ``wcs``, so that it shows against both plage and sky."""
    style = {"color": "gold", "fontsize": 8, "path_effects": [withStroke(linewidth=1.5, foreground="black")]}
    axes.text(*place, f" {name}", transform=from_grid(axes, wcs), clip_on=True, parse_math=False, **style)


def axis_label(name: str, unit: u.UnitBase | None) -> str:
    """A name with its unit, if it has one."""
    return name if unit in (None, u.one) else f"{name} ({_SPELLED_OUT.get(unit) or format(unit, 'latex_inline')})"


def panel_height(box: Box) -> float:
    """In inches, for a panel of the usual width that shows ``box`` with square pixels."""
    rows, columns = (side.stop - side.start for side in box)
    return 1.2 + 3.3 * float(np.clip(rows / columns, 0.45, 1.2))


def map_panels(images: dict[str, GenericMap], box: Box | None = None) -> Figure:
    """Maps side by side, zoomed to ``box`` or else to where the first has values."""
    columns = 2 if len(images) == 4 else len(images)
    rows = len(images) // columns
    box = box or box_around(np.isfinite(next(iter(images.values())).data), 10)
    figure = new_figure(5.2 * columns, panel_height(box) * rows)
    grid = figure.add_gridspec(rows, columns)
    for index, (name, image) in enumerate(images.items()):
        draw_map(sky_axes(image.wcs, figure=figure, place=grid[index]), image, box, bar=name)
    return figure
