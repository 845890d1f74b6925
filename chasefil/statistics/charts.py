"""The tables of statistics, and how each is drawn."""

from collections.abc import Mapping
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable
from astropy.time import Time
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from chasefil import __version__
from chasefil._util import plotting


class Statistic(QTable):
    """A `~astropy.table.QTable` that can draw itself. ``meta["statistic"]`` names the call that made it."""

    @classmethod
    def of(cls, name: str, columns: Mapping[str, tuple[Any, str]], **meta: float) -> "Statistic":
        """From each column's values and description.

        :meta private:
        """
        table = cls({key: values for key, (values, _) in columns.items()})
        table.meta.update(meta, statistic=name, chasefil_version=__version__)
        for key, (_, description) in columns.items():
            table[key].info.description = description
        if "time" in columns:
            table["time"].format = "isot"
        return table

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw it.

        Parameters
        ----------
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure. `distributions` takes four.

        Returns
        -------
        matplotlib.axes.Axes
            Or the four of `distributions`.
        """
        if self.meta["statistic"] == "distributions":
            return _distributions(self, plotting.new_figure(9, 6.5).subplots(2, 2) if axes is None else axes)
        draw = {"butterfly": _butterfly, "asymmetry": _asymmetry}.get(self.meta["statistic"], _by_latitude)
        draw(self, axes := plotting.plain_axes(axes))
        return axes


def _with_dates(axes: Any) -> None:
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))


def _butterfly(table: Statistic, axes: Any) -> None:
    period, band, days = table.meta["period"], table.meta["band"], table["time"].mjd
    columns, rows = (
        np.rint((days - days.min()) / period).astype(int),
        ((table["latitude"].value + 90) // band).astype(int),
    )
    grid = np.ma.masked_all((round(180 / band), columns.max() + 1))
    grid[rows, columns] = 100 * table["coverage"].value
    edges = Time(days.min() + period * (np.arange(grid.shape[1] + 1) - 0.5), format="mjd").datetime
    mesh = axes.pcolormesh(
        edges,
        np.linspace(-90, 90, len(grid) + 1),
        grid,
        cmap="magma_r",
        vmin=0,
        vmax=np.percentile(grid.compressed(), 99) or 1,
    )
    axes.set(ylabel="Latitude (deg)", facecolor="0.85")
    axes.figure.colorbar(mesh, ax=axes, label="Surface under filaments (%)", extend="max")
    _with_dates(axes)


def _asymmetry(table: Statistic, axes: Any) -> None:
    axes.axhline(0, color="0.7", linewidth=0.8)
    axes.errorbar(
        table["time"].datetime, table["asymmetry"].value, table["asymmetry_error"].value, fmt="o", markersize=4
    )
    axes.set(ylabel="(North − south) / (north + south)", ylim=(-1, 1))
    _with_dates(axes)


def _distributions(table: Statistic, panels: Any) -> Any:
    for axes, name in zip(np.ravel(panels), table.colnames[::2], strict=True):
        middles, is_size = table[name].value, name.startswith("surface")
        axes.step(middles, 100 * table[f"{name}_share"].value, where="mid")
        label = plotting.axis_label(name.replace("_", " ").capitalize(), table[name].unit)
        axes.set(xlabel=label, ylabel="Filaments (%)", xscale="log" if is_size else "linear", ylim=(0, None))
    return panels


def _by_latitude(table: Statistic, axes: Any) -> None:
    name = table.meta["statistic"]
    axes.errorbar(table["latitude"].value, table[name].value, table[f"{name}_error"].value, fmt="o", label="measured")
    if "published" in table.colnames:
        axes.plot(table["latitude"].value, table["published"].value, color="0.4", label="14.48 − 2.16 sin² latitude")
        axes.legend()
    else:
        axes.axhline(0, color="0.7", linewidth=0.8)
    title = "Sidereal rotation (deg/day)" if table[name].unit == u.deg / u.day else "Drift to the north (m/s)"
    axes.set(xlabel="Latitude (deg)", ylabel=title)
