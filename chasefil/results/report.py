"""The pictures of a run, and the page that shows them."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import astropy.units as u
import jinja2
import numpy as np
from astropy.table import QTable
from PIL import Image
from tqdm.auto import tqdm

from chasefil._util import plotting
from chasefil._util.files import whole_file
from chasefil.readers.observations import disk_of
from chasefil.results.by_frame import StoredFrame, stored_frames
from chasefil.results.close_ups import close_ups
from chasefil.results.run import Run
from chasefil.visualization.pictures import draw_frame, view_of

PICTURE_SIDE = 1050  # pixels, which makes them 2 arcsec for the whole disk
_SIGHTING_COLUMNS = ("frame", "track", "area", "length", "longitude", "latitude", "velocity", "velocity_spread")


def write_report(run: Run, *, progress: bool = True) -> None:
    """Write ``report.html`` into a run's folder, with the ``pictures/`` and ``views/`` that it shows.

    The page needs neither a network nor a server, and the inputs are not read again.

    Parameters
    ----------
    run
        A finished run.
    progress
        Whether to show a progress bar.
    """
    for frame in tqdm(stored_frames(run), "Drawing", len(run), unit="frame", disable=not (progress and len(run))):
        _draw(frame, run.folder)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("chasefil.results", "page"), autoescape=True)
    page = pages.get_template("report.html").stream(run.frames.meta, name=run.folder.resolve().name, data=_data(run))
    with whole_file(run.folder / "report.html") as partial, partial.open("wb") as file:
        page.dump(file, "utf-8", "backslashreplace")


def _draw(frame: StoredFrame, folder: Path) -> None:
    """Write one frame's picture, and its close-ups as a script: a page on disk may load that, but not JSON."""
    number, file, _, tracks = frame
    catalog = file.catalog()
    picture = draw_frame(catalog.image, catalog.filaments, tracks, PICTURE_SIDE)
    with whole_file(folder / "pictures" / f"{file.path.stem}.jpg") as partial:
        Image.fromarray(picture).save(partial, "JPEG", quality=85, subsampling=0)

    velocity = file.image("VELOCITY").data if any("velocity" in one.known for one in catalog) else None
    views = {
        "to_picture": (view_of(disk_of(catalog.image), PICTURE_SIDE) / PICTURE_SIDE).tolist(),
        "tracks": close_ups(catalog.filaments, tracks, catalog.image, velocity),
    }
    with whole_file(folder / "views" / f"{file.path.stem}.js") as partial:
        partial.write_text(f"receiveViews({number}, {json.dumps(views, separators=(',', ':'))});")


def _data(run: Run) -> dict[str, Any]:
    """What the page needs of the tables."""
    frames = _columns(run.frames, ("time", "file", "status", "reason", "frame", "instrument", "filaments", "turn"))
    frames["stem"] = [quote(frame.file.path.stem) for frame in stored_frames(run)]
    colours = plotting.VELOCITY_COLOURS(np.linspace(0, 1, 11), bytes=True)[:, :3]
    return {
        "inputs": frames,
        "sightings": _columns(run.catalog[run.catalog["track"] > 0], _SIGHTING_COLUMNS),
        "events": _columns(run.events, ("time", "track", "event", "other_track")),
        "velocity_colours": colours.tolist(),
    }


def _columns(table: QTable, names: tuple[str, ...]) -> dict[str, list[Any]]:
    """Those of the named columns that a table has, as short lists that JSON can hold; None is no value."""
    columns = {}
    for name in (name for name in names if name in table.colnames):
        column = table[name]
        if name == "time":
            columns[name] = np.where(column.mask, "", column.unmasked.isot).tolist()
        elif isinstance(column, u.Quantity):
            columns[name] = np.ma.masked_invalid(column.value.round(1)).tolist()
        else:
            columns[name] = column.tolist()
    return columns
