"""The pictures of a run, and the page that shows them."""

import json
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np
from astropy.table import QTable
from astropy.time import Time
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from PIL import Image
from tqdm.auto import tqdm

from chasefil._util import plotting
from chasefil._util.files import PathLike, check_absent, file_in, whole_file
from chasefil.exceptions import InputError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.readers.observations import disk_of
from chasefil.results.by_frame import Results
from chasefil.results.close_ups import close_ups
from chasefil.results.frame_file import FrameFile
from chasefil.results.overview import OVERVIEW_DAYS, draw_overview
from chasefil.results.run import Run
from chasefil.results.tables import FrameRows, Row
from chasefil.tracking.tracks import Tracks
from chasefil.visualization.pictures import Sketch, draw_frame, view_of

REPORT = "report.html"
PICTURE_SIDE = 1050  # pixels, which makes them 2 arcsec for the whole disk
_INPUT_COLUMNS = (
    "time",
    "file",
    "status",
    "reason",
    "frame",
    "instrument",
    "filaments",
    "turn",
    "mirrored",
    "orientation",
    "sky",
)
_SIGHTING_COLUMNS = (
    "track",
    "area",
    "length",
    "longitude",
    "latitude",
    "velocity",
    "velocity_spread",
    "mass",
    "chirality",
    "kind",
)
_PROMINENCE_COLUMNS = ("position_angle", "height", "area", "track")
_EVENT_COLUMNS = (
    "time",
    "track",
    "event",
    "other_track",
    "confirmed",
    "last_seen",
    "longitude",
    "latitude",
    "area",
    "lost_fraction",
)


def write_report(
    run: Run | Tracks, out: PathLike | None = None, *, overwrite: bool = False, progress: bool = True
) -> Path:
    """Write ``report.html``, with the ``pictures/`` and ``views/`` that it shows.

    The page needs neither a network nor a server, and the inputs are not read again.

    Parameters
    ----------
    run : Run or Tracks
        Tracks keep no images, so their pictures show only where the disk is dark.
    out : path-like, optional
        The folder to write into. By default a run's own, and ``chasefil-report`` for tracks.
    overwrite : bool, optional
        Whether to replace a report in a folder that is not the run's own.
    progress : bool, optional
        Whether to show a progress bar.

    Returns
    -------
    pathlib.Path
        The page.
    """
    results, own = Results.of(run), run.folder if isinstance(run, Run) else None
    folder = Path(out or own or "chasefil-report")
    if own is None or folder.resolve() != own.resolve():
        if (folder / "frames.ecsv").exists():
            raise InputError(f"{folder} holds another run, whose pictures these would replace; choose another folder")
        check_absent(folder / REPORT, overwrite)
    inputs = _rows(results.frames, (*_INPUT_COLUMNS, "stem"))
    sightings = _by_frame(results.catalog, _SIGHTING_COLUMNS)
    above = _by_frame(run.prominences, _PROMINENCE_COLUMNS) if isinstance(run, Run) else {}
    frames = [
        FrameRows(row, sightings.get(row["frame"], []), [], above.get(row["frame"], []))
        for row in inputs
        if row["frame"] >= 0
    ]
    draw_overview(run, folder, np.asarray(results.frames["time"][results.frames["status"] == "ok"].unmasked.mjd))
    for frame in tqdm(results.by_frame(), "Drawing", len(frames), unit="frame", disable=not (progress and frames)):
        _draw(frame.catalog, frame.file, frame.tracks, folder, frames[frame.number].frame["stem"])
    head, parts, end = page_parts(
        folder, results.frames.meta, frames, inputs[len(frames) :], _rows(results.events, _EVENT_COLUMNS)
    )
    with whole_file(folder / REPORT) as partial:
        partial.write_bytes(b"".join([head, *parts, end]))
    return folder / REPORT


def draw_if_stale(file: FrameFile, rows: FrameRows, folder: Path) -> None:
    """Draw a frame unless that has been done since it was measured: its tracks do not change otherwise."""
    paths, measured = drawn_paths(folder, file.path.stem), file.path.stat().st_mtime_ns
    if not all(path.exists() and path.stat().st_mtime_ns >= measured for path in paths):
        _draw(file.catalog, file, {row["label"]: row["track"] for row in rows.catalog}, folder, file.path.stem)


def drawn_paths(folder: Path, stem: str) -> tuple[Path, Path]:
    """Those of a frame's picture and its close-ups."""
    return file_in(folder / "pictures", f"{stem}.jpg"), file_in(folder / "views", f"{stem}.js")


def _draw(
    load: Callable[[], FilamentCatalog], file: FrameFile | None, tracks: dict[int, int], folder: Path, stem: str
) -> None:
    """Write one frame's picture, and its close-ups as a script: a page on disk may load that, but not JSON."""
    catalog, (picture, script) = load(), drawn_paths(folder, stem)
    above = (file and file.prominences(preview=False)) or ()
    spines = file.spines() if file else {}
    sketches = [Sketch.of(filament, spines.get(filament.label)) for filament in catalog]
    with whole_file(picture) as partial:
        drawn = draw_frame(catalog.image, sketches, tracks, PICTURE_SIDE, above)
        Image.fromarray(drawn).save(partial, "JPEG", quality=85, subsampling=0)

    velocity = file.image("VELOCITY").data if file and any("velocity" in one.known for one in catalog) else None
    views = {
        "to_picture": (view_of(disk_of(catalog.image), PICTURE_SIDE) / PICTURE_SIDE).tolist(),
        "radius": catalog.disk.viewpoint.solar_radius,
        "b0": catalog.disk.viewpoint.latitude,
        "tracks": close_ups(sketches, tracks, catalog.image, velocity),
    }
    with whole_file(script) as partial:
        partial.write_text(f"receiveViews({json.dumps(quote(stem))}, {json.dumps(views, separators=(',', ':'))});")


def page_parts(
    folder: Path, meta: Mapping[str, Any], frames: Sequence[FrameRows], misses: Sequence[Row], events: Sequence[Row]
) -> tuple[bytes, list[bytes], bytes]:
    """The page before its frames, a line for each of them, and the rest. A new frame then only adds a line."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader("chasefil.results", "page"), autoescape=True)
    pages.globals["verbatim"] = lambda name: Markup(files("chasefil.results").joinpath("page", name).read_text("utf-8"))
    colours = plotting.VELOCITY_COLOURS(np.linspace(0, 1, 11), bytes=True)[:, :3].tolist()
    rest = {"misses": [_picked(row, _INPUT_COLUMNS) for row in misses], "velocity_colours": colours}
    rest |= {"events": [_picked(row, _EVENT_COLUMNS) for row in events], "sighting_columns": list(_SIGHTING_COLUMNS)}
    rest |= {"prominence_columns": list(_PROMINENCE_COLUMNS), "overview_days": OVERVIEW_DAYS}
    head, end = (
        pages.get_template(name).render(meta, name=folder.resolve().name, rest=rest).encode("utf-8", "backslashreplace")
        for name in ("head.html", "end.html")
    )
    lines = []
    for own, catalog, _, prominences in frames:
        sightings = [[_short(row.get(name)) for name in _SIGHTING_COLUMNS] for row in catalog if row["track"]]
        line = _picked(own, _INPUT_COLUMNS) | {"stem": quote(own["stem"]), "sightings": sightings}
        line["prominences"] = [[_short(row[name]) for name in _PROMINENCE_COLUMNS] for row in prominences]
        lines.append(f"{htmlsafe_json_dumps(line, separators=(',', ':'))},\n".encode())
    return head, lines, end


def _picked(row: Row, names: Sequence[str]) -> Row:
    return {name: _short(row[name]) for name in names if name in row}


def _short(value: Any) -> Any:
    """As JSON can hold it; None is no value."""
    if not isinstance(value, float):
        return value
    return None if not np.isfinite(value) else round(value, 1) if 1 <= abs(value) < 1e6 else float(f"{value:.3g}")


def _by_frame(table: QTable, names: Sequence[str]) -> dict[int, list[Row]]:
    return {key: list(rows) for key, rows in groupby(_rows(table, ("frame", *names)), lambda row: row["frame"])}


def _rows(table: QTable, names: Sequence[str]) -> list[Row]:
    """Those of the named columns that a table has, as plain values."""
    columns = {
        name: (
            np.where(column.mask, "", column.unmasked.isot) if isinstance(column, Time) else np.asarray(column)
        ).tolist()
        for name, column in table.columns.items()
        if name in names
    }
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
