"""The tables of a run: their columns, and their text as ECSV."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import astropy.units as u
from astropy.table import MaskedColumn, QTable

from chasefil._util.columns import Heading, make_table
from chasefil.filaments.columns import (
    CLASS_COLUMNS,
    CLOUD_COLUMNS,
    LABEL,
    RELIABILITY_COLUMNS,
    SHAPE_COLUMNS,
    TIME,
    TRACK,
)
from chasefil.prominences.catalog import LINE_COLUMNS, PROMINENCE_COLUMNS
from chasefil.readers.checks import decoding
from chasefil.results.provenance import check_format, provenance
from chasefil.tracking.columns import ORIENTATION

TABLES = ("frames.ecsv", "catalog.ecsv", "links.ecsv", "events.ecsv", "tracks.ecsv", "prominences.ecsv")
#: The size and checksum of each table, as they were written together.
MANIFEST = "checksums.json"
Row = dict[str, Any]

FRAME = {"frame": Heading("The frame's number, from 0 in order of time", kind=int)}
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
    "prominences": Heading("Number of prominences found; NaN where none could be seen, or none was sought", u.one),
    "sky": Heading("clear, blanked, out of view or not searched", kind=str, missing="not searched"),
    "pointing": Heading("Where the position of the disk came from", kind=str),
    "north": Heading("Where the input's direction of solar north came from", kind=str),
    "turn": Heading("How far anticlockwise of that north proved to lie. All results allow for it", u.deg),
    "mirrored": Heading("Whether, with that turn undone, east proved to be on the right", kind=bool),
    **ORIENTATION,
    "detector": Heading("The start of the SHA-256 of the weights that found its filaments, or mask", kind=str),
    "precision": Heading("The arithmetic that the network ran in, which changes about 1 % of a mask", kind=str),
    "checksum": Heading("Of its measurements, which ties its file to these tables", kind=int),
}
UNMEASURED: Row = {name: "" for name, heading in FRAME_COLUMNS.items() if heading.kind is not float}
UNMEASURED |= {"frame": -1, "filaments": 0, "mirrored": False, "checksum": 0}
LINK_COLUMNS = {
    **FRAME,
    **LABEL,
    "link": Heading("follows, merges_from or splits_from", kind=str),
    "earlier_frame": Heading("The frame of the filament that it came from", kind=int),
    "earlier_label": Heading("The label of the filament that it came from", kind=int),
}


class FrameRows(NamedTuple):
    """One frame's rows of the tables, as plain values."""

    frame: Row
    catalog: list[Row]
    links: list[Row]
    prominences: Sequence[Row] = ()


def catalog_columns(with_cloud: bool) -> dict[str, Heading]:
    """Those of ``catalog.ecsv``."""
    measured = SHAPE_COLUMNS | RELIABILITY_COLUMNS | CLASS_COLUMNS
    return FRAME | TIME | FILE | LABEL | TRACK | measured | ORIENTATION | (CLOUD_COLUMNS if with_cloud else {})


def prominence_columns(with_line: bool) -> dict[str, Heading]:
    """Those of ``prominences.ecsv``."""
    track = {
        "track": Heading("The filament that it continues, as earlier frames or this one show; 0 is none", kind=int)
    }
    return FRAME | TIME | FILE | PROMINENCE_COLUMNS | track | (LINE_COLUMNS if with_line else {})


def table_of(rows: Sequence[Row], columns: Mapping[str, Heading], settings: Mapping[str, Any]) -> QTable:
    """A table that says how it was made."""
    table = make_table(rows, columns)
    table.meta = provenance(settings)
    return table


def ecsv_lines(table: QTable) -> tuple[bytes, list[bytes]]:
    """The header, and a line for each row."""
    text = io.StringIO()
    table.write(text, format="ascii.ecsv")
    lines = text.getvalue().encode().splitlines(keepends=True)
    return b"".join(lines[: len(lines) - len(table)]), lines[len(lines) - len(table) :]


def parse_table(path: Path, content: bytes) -> QTable:
    """One of the tables, with text that is empty as an empty string."""
    with decoding(path):
        table = QTable.read(content.decode().splitlines(), format="ascii.ecsv")
        check_format(table.meta.get("format_version"))
    for name in table.colnames:
        if isinstance(table[name], MaskedColumn) and table[name].dtype.kind == "U":
            table[name] = table[name].filled("")
    return table
