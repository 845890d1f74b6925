"""A run's catalogue for programs that do not read ECSV."""

import csv
import json
import string
from pathlib import Path
from urllib.parse import quote

import numpy as np
from astropy.io import fits
from astropy.table import Table

from chasefil._util.files import PathLike, check_absent, whole_file
from chasefil.exceptions import InputError
from chasefil.results.by_frame import Results
from chasefil.results.run import Run
from chasefil.tracking.tracks import Tracks

_KEPT_IN_FITS = string.punctuation.replace("%", "") + " "
_FORMULA_STARTS = ("=", "+", "-", "@", " ")


def export_catalog(run: Run | Tracks, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write a run's catalogue as FITS or CSV, with the columns and units of ``catalog.ecsv``.

    Parameters
    ----------
    run : Run or Tracks
        The results.
    path : path-like
        Its suffix, ``.fits`` or ``.csv``, sets the format. FITS holds only ASCII, so there the ``file`` column is
        percent-encoded, which `urllib.parse.unquote` undoes. CSV is UTF-8, and a file name that a spreadsheet would
        take for a formula gets ``./`` in front.
    overwrite : bool, optional
        Whether to replace a file that is there.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    check_absent(path, overwrite)
    results = Results.of(run)
    path = Path(path)
    write = {".fits": _write_fits, ".csv": _write_csv}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path}: the name must end in .fits or .csv")
    table = Table(results.catalog)
    table["time"] = np.array(results.catalog["time"].isot, "U23")
    table["time"].description = results.catalog["time"].info.description
    with whole_file(path) as partial:
        write(table, partial)
    return path


def _write_fits(table: Table, path: Path) -> None:
    record, descriptions = table.meta, [column.description for column in table.itercols()]
    table.meta = {}
    table["file"] = np.array([quote(name, _KEPT_IN_FITS) for name in table["file"]], str)
    hdu = fits.table_to_hdu(table, character_as_bytes=True)
    hdu.header.update({f"TCOMM{number}": text for number, text in enumerate(descriptions, 1)})
    hdu.header.update(EXTNAME="CATALOG", CREATOR=f"chasefil {record['chasefil_version']}")
    hdu.header.update(FORMATV=record["format_version"], WEIGHTS=record["settings"]["weights_sha256"])
    hdu.header["SETTINGS"] = json.dumps(record["settings"])
    hdu.header["COMMENT"] = "The file column is percent-encoded UTF-8."
    hdu.writeto(path)


def _write_csv(table: Table, path: Path) -> None:
    # CSV has no header to hold these, and a comment line would trip most readers.
    stamp = {name: table.meta[name] for name in ("format_version", "chasefil_version")}
    stamp["weights_sha256"] = table.meta["settings"]["weights_sha256"]
    columns = {name: table[name].tolist() for name in table.colnames}
    columns["file"] = [f"./{name}" if name.startswith(_FORMULA_STARTS) else name for name in columns["file"]]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow([*columns, *stamp])
        writer.writerows([*row, *stamp.values()] for row in zip(*columns.values(), strict=True))
