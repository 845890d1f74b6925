"""The butterfly diagram and a synoptic map, for the report of a long run."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import chasefil
from chasefil._util.files import whole_file
from chasefil.results.run import Run
from chasefil.tracking.tracks import Tracks

OVERVIEW_DAYS = 20  # the least span that makes either worth showing
#: They need the whole catalogue, so a growing folder draws them again only once it has this share more frames, or
#: reaches this many days further.
GROWTH, STALE_DAYS = 0.1, 7.0


def draw_overview(source: Run | Tracks, folder: Path, days: np.ndarray, *, only_if_stale: bool = False) -> None:
    """Into ``views/``, given the days of the valid frames."""
    paths = [folder / "views" / f"{name}.png" for name in ("synoptic", "butterfly")]
    if not len(days) or np.ptp(days) < OVERVIEW_DAYS:
        return
    if only_if_stale and all(path.exists() for path in paths):
        with Image.open(paths[-1]) as picture:
            count, last = json.loads(picture.info["Comment"])
        if count <= len(days) < (1 + GROWTH) * count and days[-1] < last + STALE_DAYS:
            return
    # WCS axes and a fitted layout would take four times as long.
    figures = [Figure((7.2, 3.4)) for _ in paths]
    chart = chasefil.statistics.synoptic_map(source)
    style = chart.plot_settings
    axes = figures[0].add_subplot(title=style["title"], xticks=range(0, 361, 90), yticks=range(-90, 91, 30))
    axes.imshow(chart.data, style["cmap"], style["norm"], origin="lower", extent=(0, 360, -90, 90))
    axes.set(xlabel="Carrington longitude (deg)", ylabel="Latitude (deg)")
    axes = chasefil.statistics.butterfly(source).plot(figures[1].add_subplot())
    axes.set_title(f"The first {len(days):,} valid frames")
    for figure, path in zip(figures, paths, strict=True):
        figure.subplots_adjust(0.1, 0.15, 0.97, 0.9)
        with whole_file(path) as partial:
            figure.savefig(partial, format="png", dpi=100, metadata={"Comment": json.dumps([len(days), days[-1]])})
