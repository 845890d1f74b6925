"""The columns that tracking adds to a catalogue, and those of its events."""

from collections.abc import Iterable
from typing import Any

import astropy.units as u
from astropy.table import QTable
from astropy.time import Time

from chasefil._util.columns import Heading, make_table
from chasefil.filaments.columns import SHAPE_COLUMNS, TRACK
from chasefil.geometry.orientation import UPRIGHT, Orientation
from chasefil.readers.observations import NORTH_ASSUMED, NORTH_GIVEN
from chasefil.tracking.ledger import Event

FRAME = {"frame": Heading("The catalogue's place in the input, from 0", kind=int)}
ORIENTATION = {
    "orientation": Heading(
        "Whence north and east: header, given (by the user), measured (from the Sun's rotation or the other frames), "
        "or assumed, in which case the frame may be turned or mirrored",
        kind=str,
    )
}
EVENT_COLUMNS = {
    "time": Heading("The first frame that shows the change, in UTC", kind=Time),
    **TRACK,
    "event": Heading("formed, rotated_in, split, merged, same_as, rotated_out, disappeared or erupted", kind=str),
    "other_track": Heading("The track that it merged into, or has proved to be; 0 is none", kind=int),
    "last_seen": Heading("The last sighting before the change, or for a beginning the first after it", kind=Time),
    **{name: SHAPE_COLUMNS[name] for name in ("x", "y", "longitude", "latitude")},
    "position_angle": Heading("Of the centroid, anticlockwise from solar north, from 0 to 360", u.deg),
    "area": Heading("Area on the sky, when it was last whole", u.arcsec**2),
    "lost_fraction": Heading(
        "The share of that area which has gone; NaN for other events, or while an eruption is in its place", u.one
    ),
    "confirmed": Heading("False while later frames could still withdraw the event", kind=bool),
}


def events_table(events: Iterable[tuple[Event, bool]]) -> QTable:
    """A row for each event."""
    return make_table(event_rows(events), EVENT_COLUMNS)


def event_rows(events: Iterable[tuple[Event, bool]]) -> list[dict[str, Any]]:
    """Plain values for `EVENT_COLUMNS`, from each event and whether it is confirmed."""
    return [
        {**event.values, "track": event.track, "event": event.name, "other_track": event.other_track, "confirmed": sure}
        for event, sure in events
    ]


def orientation_source(north: str | None, orientation: Orientation, is_measured: bool) -> str:
    """The ``orientation`` column, from a frame's NORTH card and what tracking has found."""
    if north == NORTH_ASSUMED:
        return "measured" if is_measured else "assumed"
    return "measured" if orientation != UPRIGHT else "given" if north == NORTH_GIVEN else "header"
