"""Bringing a folder's tables and its report up to date with its store, all together."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice

import numpy as np

from chasefil.results.provenance import FORMAT_VERSION, provenance
from chasefil.results.report import REPORT, draw_if_stale, page_parts
from chasefil.results.store import Store
from chasefil.results.tables import (
    FRAME_COLUMNS,
    LINK_COLUMNS,
    MANIFEST,
    FrameRows,
    Row,
    catalog_columns,
    ecsv_lines,
    prominence_columns,
    table_of,
)
from chasefil.results.tails import Tail, Tails
from chasefil.tracking.census import Census, hour_of
from chasefil.tracking.columns import EVENT_COLUMNS, event_rows
from chasefil.tracking.frames import LONGEST_GAP
from chasefil.tracking.ledger import Ledger
from chasefil.tracking.lives import SUMMARY_COLUMNS, Outcome


def publish(store: Store, *, report: bool, counted: Callable[[list[int]], Iterable[int]]) -> None:
    """Write what has changed, and commit. If anything fails, the tables and the store stay as they were."""
    ledger, settings, tails = store.ledger, store.settings, Tails(store.folder, store.ledger)
    census, measured = Census(store.database), cache(store.rows)
    first_track = _bring_up_to_date(census, ledger, measured)

    @cache
    def rows_of(number: int) -> FrameRows:
        own, days = measured(number), ledger.entries[number].days
        prominences = census.continued(days, own.frame["b0"], own.prominences)
        return own._replace(catalog=census.pooled(days, own.catalog), prominences=prominences)

    def frames_from(start: int) -> list[FrameRows]:
        return [rows_of(number) for number in range(start, len(ledger.entries))]

    def table(name: str, columns: dict, parts: Sequence[Sequence[Row]], start: int, end: Sequence[Row] = ()) -> Tail:
        head, lines = ecsv_lines(table_of([*(row for part in parts for row in part), *end], columns, settings))
        left = iter(lines)
        return Tail(name, head, start, [b"".join(islice(left, len(part))) for part in parts], b"".join(left))

    def frames(start: int) -> Tail:
        return table("frames.ecsv", FRAME_COLUMNS, [[one.frame] for one in frames_from(start)], start, store.misses())

    def catalog(start: int) -> Tail:
        return table(
            "catalog.ecsv", catalog_columns(store.has_cloud), [one.catalog for one in frames_from(start)], start
        )

    def links(start: int) -> Tail:
        return table("links.ecsv", LINK_COLUMNS, [one.links for one in frames_from(start)], start)

    def events(start: int) -> Tail:
        rows = event_rows(ledger.events("days >= ?", ledger.events_changed) if start else ledger.events())
        return table("events.ecsv", EVENT_COLUMNS, [[row] for row in rows], start)

    def prominences(start: int) -> Tail:
        parts = [one.prominences for one in frames_from(start)]
        return table("prominences.ecsv", prominence_columns(store.has_cloud), parts, start)

    def tracks(start: int) -> Tail:
        outcomes = defaultdict(list)
        for event, _ in ledger.events("track > ?", start):
            outcomes[event.track].append(Outcome(event.days, event.name, event.values["lost_fraction"]))
        rows = census.summaries(start + 1, np.array([entry.days for entry in ledger.sequence]), outcomes)
        parts = [[rows[track]] if track in rows else [] for track in range(start + 1, ledger.next_track())]
        return table("tracks.ecsv", SUMMARY_COLUMNS, parts, start)

    def page(start: int) -> Tail:
        for number in counted(
            [number for number in range(start, len(ledger.entries)) if ledger.entries[number].id not in store.damaged]
        ):
            draw_if_stale(store.file(rows_of(number).frame["stem"]), rows_of(number), store.folder)
        head, parts, end = page_parts(
            store.folder, provenance(settings), frames_from(start), store.misses(), event_rows(ledger.events())
        )
        return Tail(REPORT, head, start, parts, end)

    def tail_of(name: str, build: Callable[[int], Tail], unchanged: int) -> Tail:
        tail = build(unchanged if tails.intact_parts(name) >= unchanged else 0)
        return tail if not tail.start or tails.has_head(name, tail.head) else build(0)

    by_frame = {"frames.ecsv": frames, "catalog.ecsv": catalog, "links.ecsv": links, "prominences.ecsv": prominences}
    by_frame |= {REPORT: page} if report else {}
    changed = [tail_of(name, build, store.first_changed) for name, build in by_frame.items()]
    changed.append(
        tail_of(
            "events.ecsv", events, ledger.value("SELECT count(*) FROM events WHERE days < ?", ledger.events_changed)
        )
    )
    changed.append(tail_of("tracks.ecsv", tracks, first_track - 1))
    if not report and store.first_changed < len(ledger.entries):
        tails.forget(REPORT)  # it would show an earlier run
    with tails.writing(changed, MANIFEST, {"format_version": FORMAT_VERSION}):
        store.commit()


def _bring_up_to_date(census: Census, ledger: Ledger, measured: Callable[[int], FrameRows]) -> int:
    """Enter the frames that have changed, and give the first track whose summary may have."""
    since = ledger.rows_changed if census.first_track_since(0) else 0
    # A track's end is judged by the frames and the events after its last sighting.
    step = bisect_left(ledger.sequence, (min(since, ledger.events_changed) - LONGEST_GAP,))
    affected = ledger.sequence[step - 1].days if step else 0
    before = census.first_track_since(affected)
    first = bisect_left(ledger.entries, hour_of(since), key=lambda entry: hour_of(entry.days))
    frames = ((entry.days, measured(number)) for number, entry in enumerate(ledger.entries[first:], first))
    census.enter(since, ((days, own.frame["b0"], own.catalog) for days, own in frames))
    return min(filter(None, (before, census.first_track_since(affected), ledger.next_track())))
