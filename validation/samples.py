"""Sheets of random disappearances and prominences, for the figures that rest on looking."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.table import Row
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import chasefil
from chasefil.geometry.rotation import carried

SAMPLES = 40


def _close_up(axes: Axes, catalog: chasefil.FilamentCatalog, sky: np.ndarray, side: float, top: float) -> None:
    """Around a point in arcsec, from the darkest value in view to the percentile ``top``."""
    image = catalog.image
    (x, y), half = (
        np.rint(image.wcs.world_to_pixel_values(*sky / 3600)).astype(int),
        int(side / 2 / image.scale[0].value),
    )
    part = np.pad(image.data, half)[y : y + 2 * half, x : x + 2 * half]
    axes.imshow(part, "gray", origin="lower", vmax=max(np.percentile(part, top), 20))
    axes.plot(half, half, "o", markersize=40, markerfacecolor="none", color="tab:cyan", markeredgewidth=0.4)
    axes.set_axis_off()


def _drawn(rows: list[Row]) -> list[Row]:
    return [rows[index] for index in np.random.default_rng(0).permutation(len(rows))[:SAMPLES]]


def draw_samples(run: chasefil.Run) -> Iterator[Path]:
    """Write the two sheets into the run's folder. A disappearance is a pair of panels, before and after."""
    figure, days = Figure((20, 16), layout="constrained"), run.frames["time"].mjd
    losses = [row for row in run.events if row["event"] == "disappeared" and row["area"].value > 1000]
    for row, panels in zip(_drawn(losses), figure.subplots(8, 10).reshape(-1, 2), strict=False):
        before, after = (run.filaments(int(abs(days - row[key].mjd).argmin())) for key in ("last_seen", "time"))
        sky = np.array([row["x"].value, row["y"].value])
        for axes, catalog in zip(panels, (before, after), strict=True):
            _close_up(axes, catalog, carried(sky, before.disk.viewpoint, catalog.disk.viewpoint), 360, 99)
    figure.savefig(path := run.folder / "disappearances.png")
    yield path

    figure = Figure((16, 10), layout="constrained")
    for row, axes in zip(_drawn(list(run.prominences)), figure.subplots(5, 8).flat, strict=False):
        catalog, angle = run.filaments(int(row["frame"])), row["position_angle"].to_value("rad")
        sky = (catalog.disk.limb + row["height"].value / 2) * np.array([-np.sin(angle), np.cos(angle)])
        _close_up(axes, catalog, sky, 240, 75)
    figure.savefig(path := run.folder / "prominences.png")
    yield path
