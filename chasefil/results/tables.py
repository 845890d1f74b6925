"""The tables of a run, as ECSV files."""

import io
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import Column, MaskedColumn, QTable

from chasefil._util.columns import Heading, make_table
from chasefil._util.files import whole_file
from chasefil.filaments.columns import LABEL, TIME
from chasefil.readers.checks import decoding
from chasefil.results.provenance import check_format, printable, provenance
from chasefil.tracking.tracks import FRAME, Tracks

FILE = {"file": Heading("The input, as it was named", kind=str)}
# The time comes first in each table: ECSV would take a row that began with a file called "#1" for a comment.
FRAME_COLUMNS = {
    **TIME,
    **FILE,
    "status": Heading("ok, suspect (measured, but kept out of tracks), failed or skipped", kind=str),
    "reason": Heading("Why the status is not ok", kind=str),
    "frame": Heading("The frame's number in the other tables, from 0 in order of time; -1 is none", kind=int),
    "stem": Heading("The name of its file in frames/, without the suffix", kind=str),
    "instrument": Heading("From the header or the file's name", kind=str),
    "plate_scale": Heading("The side of a pixel", u.arcsec / u.pix),
    "b0": Heading("Heliographic latitude of disk centre", u.deg),
    "usable_share": Heading("Share of the whole disk that is in view and not lost", u.one),
    "filaments": Heading("Number of filaments found", kind=int),
    "pointing": Heading("Where the position of the disk came from", kind=str),
    "north": Heading("Where the direction of solar north came from", kind=str),
    "turn": Heading("How far east of that the other frames put north. Unless it is 0, positions are wrong", u.deg),
}
_UNMEASURED = dict.fromkeys(("time", "stem", "instrument", "pointing", "north"), "") | {"frame": -1, "filaments": 0}
LINK_COLUMNS = {
    **FRAME,
    **LABEL,
    "link": Heading("follows, merges_from or splits_from", kind=str),
    "earlier_frame": Heading("The frame of the filament that it came from", kind=int),
    "earlier_label": Heading("The label of the filament that it came from", kind=int),
}


def write_tables(folder: Path, rows: Sequence[Mapping[str, Any]], tracks: Tracks, settings: Mapping[str, Any]) -> None:
    """Write the four tables. ``rows`` has one entry for each input: first the frames that were tracked, in order."""
    rows = [{key: printable(value) if isinstance(value, str) else value for key, value in row.items()} for row in rows]
    for frame in tracks.frames:
        rows[frame.number] = {**rows[frame.number], "turn": frame.turn}
    catalog = tracks.to_table()
    files = np.array([row["file"] for row in rows], str)[catalog["frame"]]
    catalog.add_column(Column(files, description=FILE["file"].description), name="file", index=2)
    links = [
        dict(zip(LINK_COLUMNS, (*later, link, *earlier), strict=True))
        for earlier, later, link in tracks.graph.edges(data="link")
    ]
    tables = {
        "catalog": catalog,
        "events": tracks.events,
        "links": make_table(links, LINK_COLUMNS),
        "frames": make_table([_UNMEASURED | row for row in rows], FRAME_COLUMNS),
    }
    # All four are on disk before any replaces its forerunner, so that a full disk cannot leave a mixed set.
    with ExitStack() as files_in_progress:
        for name, table in tables.items():
            table.meta = provenance(settings)
            text = io.StringIO()
            table.write(text, format="ascii.ecsv")
            partial = files_in_progress.enter_context(whole_file(folder / f"{name}.ecsv"))
            partial.write_bytes(text.getvalue().encode())


def read_table(path: Path) -> QTable:
    """One of the tables, with text that is empty as an empty string."""
    with decoding(path):
        table = QTable.read(path.read_text("utf-8").splitlines(), format="ascii.ecsv")
        check_format(table.meta.get("format_version"))
    for name in table.colnames:
        if isinstance(table[name], MaskedColumn) and table[name].dtype.kind == "U":
            table[name] = table[name].filled("")
    return table
