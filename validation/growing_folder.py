"""A results folder that grows a day at a time, and frames that were saved turned: BBSO's daily pictures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import chasefil
from validation.setting import Setting, run

TABLES = ("frames", "catalog", "links", "events")
TURN, DAYS = 22, 8


def same_tables(first: Path, second: Path, names: tuple[str, ...] = TABLES) -> bool:
    """Byte for byte."""
    return all((first / f"{name}.ecsv").read_bytes() == (second / f"{name}.ecsv").read_bytes() for name in names)


def fed_daily(files: list[Path], whole: chasefil.Run, scratch: Path) -> Iterator[str]:
    """Count the numbers that change and the events that are withdrawn."""
    tracks: list[int] = []
    events: dict[tuple, bool] = {}
    changed, withdrawn = 0, {True: 0, False: 0}
    for path in files:
        result = run([path], scratch / "daily")
        changed += np.count_nonzero(result.catalog["track"][: len(tracks)] != tracks)
        now = {(row["time"].isot, row["track"], row["event"]): bool(row["confirmed"]) for row in result.events}
        for event in events.keys() - now.keys():
            withdrawn[events[event]] += 1
        tracks, events = result.catalog["track"].tolist(), now
    yield (f"Fed daily: {changed} of {len(tracks)} numbers changed, {len(events)} events at the end")
    yield (f"  withdrawn: {withdrawn[True]} confirmed, {withdrawn[False]} unconfirmed")
    yield (f"  tables equal to one run's: {same_tables(result.folder, whole.folder)}")


def turned(files: list[Path], whole: chasefil.Run, which: range, turn: float, folder: Path) -> Iterator[str]:
    """Turn some pictures, and measure how far each large filament of the unturned run is from the nearest in theirs."""
    folder.mkdir()
    for index, path in enumerate(files):
        Image.open(path).rotate(turn * (index in which), Image.Resampling.BICUBIC).save(folder / f"{path.stem}.png")
    result, distances = run(sorted(folder.glob("*.png")), folder / "out"), []
    for frame in range(len(files)):
        ours, theirs = (one.catalog[one.catalog["frame"] == frame] for one in (result, whole))
        for row in theirs[(theirs["area"].value > 500) & ~theirs["near_limb"]]:
            apart = np.hypot(
                (ours["longitude"] - row["longitude"]) * np.cos(row["latitude"]), ours["latitude"] - row["latitude"]
            )
            distances.append(apart.min().value)
    yield (f"{len(which)} of {len(files)} turned by {turn}: found {result.frames['turn'].value.tolist()}")
    yield (f"  {len(distances)} filaments: {np.median(distances):.2f} degrees off in the median")
    yield (f"  the farthest: {np.sort(distances)[-5:].round(2).tolist()}")


def daily(setting: Setting) -> Iterator[str]:
    """From the frames of June 2016."""
    files, work = setting.files("bbso/2016-06-daily/*"), setting.work
    whole = run(files, work / "whole")
    yield from fed_daily(files, whole, work)
    chasefil.export_masks(whole, work / "masks")
    again = run(files, work / "from masks", masks=work / "masks")
    yield f"Unedited masks give the same tracks and events: {same_tables(again.folder, whole.folder, TABLES[2:])}"


def turns(setting: Setting) -> Iterator[str]:
    """From the first days of June 2016."""
    files = setting.files("bbso/2016-06-daily/*")[:DAYS]
    whole = run(files, setting.work / "whole")
    for name, which, turn in (("all", range(DAYS), TURN), ("back", range(DAYS), -TURN), ("one", range(3, 4), TURN)):
        yield from turned(files, whole, which, turn, setting.work / name)
