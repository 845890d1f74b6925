"""Making a folder's store from its tables: for format 1, which had none, and where it has been lost."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from astropy.table import QTable

from chasefil.exceptions import ReadError
from chasefil.results.run import Run
from chasefil.results.store import Miss, Store
from chasefil.tracking.event_rows import event_of
from chasefil.tracking.ledger import Evidence, Link
from chasefil.tracking.update import Update


def restore(store: Store, run: Run, *, skip_damaged: bool, counted: Callable[[list], Iterable]) -> None:
    """Fill an empty store, keeping every track number, link and event. No file is changed."""
    ledger, settings, ids = store.ledger, run.frames.meta["settings"], {}
    ledger.keep("settings", json.dumps({key: settings[key] for key in ("weights_sha256", "cloud_model", "tracker")}))
    for row in run.frames[len(run) :]:
        store.note_miss(row["file"], Miss(row["status"], row["reason"]))
    names: dict[int, dict[int, int]] = defaultdict(dict)
    links = defaultdict(list)
    for frame, label, track in zip(*(run.catalog[name].tolist() for name in ("frame", "label", "track")), strict=True):
        names[frame][label] = track
    for frame, *link in zip(*(column.tolist() for column in run.links.itercols()), strict=True):
        links[frame].append(link)

    for number in counted(list(range(len(run)))):
        row = run.frames[number]
        try:
            record, frame = run.file(number).for_tracking()
        except ReadError as error:
            if skip_damaged:
                continue
            raise ReadError(f"{error}; restore it, or pass --overwrite to go on without that frame") from error
        # Named by its place in the old order, which may differ from ours among frames of one time.
        ids[number] = added = ledger.add(frame, f"{number:09d}")
        store.enter(added, row["stem"], record)
        ledger.orient(added, run.orientation(number))
        ledger.set_evidence(added, Evidence.MEASURED if run.orientation_source(number) == "measured" else Evidence.NONE)
        ledger.set_role(added, "suspect" if frame.suspect else "sequence")
        kept = [
            Link(label, kind, ids[earlier], parent) for label, kind, earlier, parent in links[number] if earlier in ids
        ]
        ledger.identify(added, names[number], kept)

    sightings = defaultdict(list)
    for number, added in ids.items():
        for track in set(names[number].values()):
            sightings[track].append(added)
    _keep_events(
        store, run.events, sightings, {run.frames["time"][number].unmasked.isot: ids[number] for number in ids}
    )
    update = Update(ledger, settings["tracker"])
    update.adopt()
    update.finish()


def _keep_events(store: Store, events: QTable, sightings: dict[int, list[int]], frames: dict[str, int]) -> None:
    """Format 1 did not say which events were settled. Those near the end, but for eruptions, are found again."""
    ledger = store.ledger
    settled = Update.settled_before(ledger)
    for row, time in zip(events, events["time"].isot if len(events) else (), strict=True):
        track, name, shown = int(row["track"]), str(row["event"]), frames.get(time)
        if shown is None or not sightings[track]:
            continue
        days = ledger.entry(shown).days
        if row["confirmed"] if "confirmed" in row.colnames else name == "erupted" or days < settled:
            earlier = [one for one in sightings[track] if ledger.entry(one).days < days]
            seen = earlier[-1] if earlier and name not in ("formed", "rotated_in") else sightings[track][0]
            lost = float(row["lost_fraction"]) if "lost_fraction" in row.colnames else np.nan
            ledger.record(
                event_of(ledger, name, track, int(row["other_track"]), (shown, seen, seen), {"lost_fraction": lost}),
                True,
            )
