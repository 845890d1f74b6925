"""An event's time, position and size, from the frames that show it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chasefil.tracking.ledger import Event, Ledger
from chasefil.tracking.places import Footprint


def footprint_of(ledger: Ledger, track: int, frame: int) -> Footprint:
    """A track's pieces in the frame of that id."""
    names, held = ledger.names(frame), ledger.frame(frame)
    return Footprint.of([one for one in held.filaments if names.get(one.label) == track], held)


def event_of(
    ledger: Ledger, name: str, track: int, other: int, frames: tuple[int, int, int], lost: Mapping[str, Any]
) -> Event:
    """An event with its columns. ``frames`` are as in `Event`.

    For a loss, ``lost`` gives the ``lost_fraction``, and the ``pixel`` of that part's centroid in the whole frame.
    """
    shown, seen = (ledger.frame(frame) for frame in frames[:2])
    footprint = footprint_of(ledger, track, frames[2])
    values = {"time": shown.viewpoint.isot, "last_seen": seen.viewpoint.isot, "area": footprint.area}
    values |= {"lost_fraction": lost.get("lost_fraction", np.nan), "pixel": lost.get("pixel")}
    if values["pixel"] is not None:
        footprint = replace(footprint, sky=footprint.frame.disk.to_sky(np.array([values["pixel"]])))
    return Event(ledger.entry(frames[0]).days, track, name, other, *frames, values | footprint.position(seen))
