"""Tables whose columns each have a unit and a description."""

import html
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np
from astropy.table import Column, QTable, Table
from astropy.time import Time

from chasefil import __version__

NOTEBOOK_ROWS = 12


class Heading(NamedTuple):
    """What a column holds."""

    description: str
    unit: u.UnitBase | None = None
    kind: type = float
    #: What stands for a value that a row lacks. Only floats can be NaN: other kinds name theirs, or must be given.
    missing: Any = np.nan


def make_table(rows: Sequence[Mapping[str, Any]], headings: Mapping[str, Heading]) -> QTable:
    """A table of plain values with each column's unit and description. Times are given as ISO strings."""
    table = QTable(meta={"chasefil_version": __version__})
    for name, (description, unit, kind, missing) in headings.items():
        may_lack = kind is float or missing is not np.nan
        values = [row.get(name, missing) if may_lack else row[name] for row in rows]
        if kind is Time:
            known = np.array([bool(value) for value in values], bool)
            times = np.ma.masked_array([value or "2000-01-01T00:00:00" for value in values], ~known, dtype="U32")
            table[name] = Time(times.data if known.all() else times, format="isot", scale="utc")
        else:
            table[name] = Column(np.array(values, kind), unit=unit)
        table[name].info.description = description
    return table


def html_of(result: object, table: QTable) -> str:
    """A result in a notebook: its one-line account, over the first rows of its table."""
    shown = Table(table[:NOTEBOOK_ROWS])
    for column in shown.itercols():
        if isinstance(column, Column) and column.dtype.kind == "f":
            column.format = ".4g"
    more = f"<p>and {len(table) - len(shown)} more rows</p>" if len(table) > len(shown) else ""
    rows = "".join(shown.pformat(html=True, max_lines=-1, max_width=-1))
    return f"<p><b>{html.escape(repr(result).strip('<>'))}</b></p>{rows}{more}"
