"""Check a growing results folder on real daily pictures: ``python validation/growing_folder.py FOLDER``.

It takes some minutes. The manual's figures are for BBSO's frames of June 2016.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

import chasefil

TABLES = ("frames", "catalog", "links", "events")
TURN, DAYS = 22, 8


def run(inputs: list[Path], out: Path, masks: Path | None = None) -> chasefil.Run:
    """Without the report."""
    return chasefil.run(inputs, out, masks=masks, report=False, progress=False)


def same_tables(first: Path, second: Path, names: tuple[str, ...] = TABLES) -> bool:
    """Byte for byte."""
    return all((first / f"{name}.ecsv").read_bytes() == (second / f"{name}.ecsv").read_bytes() for name in names)


def fed_daily(files: list[Path], whole: chasefil.Run, scratch: Path) -> None:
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
    print(f"Fed daily: {changed} of {len(tracks)} numbers changed, {len(events)} events at the end")
    print(f"  withdrawn: {withdrawn[True]} confirmed, {withdrawn[False]} unconfirmed")
    print(f"  tables equal to one run's: {same_tables(result.folder, whole.folder)}")


def turned(files: list[Path], whole: chasefil.Run, which: range, folder: Path) -> None:
    """Turn some pictures, and measure how far each large filament of the unturned run is from the nearest in theirs."""
    folder.mkdir()
    for index, path in enumerate(files):
        Image.open(path).rotate(TURN * (index in which), Image.Resampling.BICUBIC).save(folder / f"{path.stem}.png")
    result, distances = run(sorted(folder.glob("*.png")), folder / "out"), []
    for frame in range(len(files)):
        ours, theirs = (one.catalog[one.catalog["frame"] == frame] for one in (result, whole))
        for row in theirs[(theirs["area"].value > 500) & ~theirs["near_limb"]]:
            apart = np.hypot(
                (ours["longitude"] - row["longitude"]) * np.cos(row["latitude"]), ours["latitude"] - row["latitude"]
            )
            distances.append(apart.min().value)
    print(f"{len(which)} of {len(files)} turned by {TURN}: found {result.frames['turn'].value.tolist()}")
    print(f"  {len(distances)} filaments: {np.median(distances):.2f} degrees off in the median")
    print(f"  the farthest: {np.sort(distances)[-5:].round(2).tolist()}")


def main(folder: Path) -> None:
    """Print each figure."""
    files = sorted(folder.iterdir())
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        scratch = Path(name)
        whole = run(files, scratch / "whole")
        fed_daily(files, whole, scratch)
        chasefil.export_masks(whole, scratch / "masks")
        again = run(files, scratch / "from masks", scratch / "masks")
        print(f"Unedited masks give the same tables: {same_tables(again.folder, whole.folder, TABLES[1:])}")
        turned(files[:DAYS], whole, range(DAYS), scratch / "all")
        turned(files[:DAYS], whole, range(3, 4), scratch / "one")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
