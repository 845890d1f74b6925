"""Score a folder written by ``chasefil run`` against the truth, and print the figures as JSON.

score.py masks  OUT data/chase/labels   real images: precision, recall and IoU, each a mean over images
score.py scan   OUT SCANS/truth         stand-in scans: pointing, velocity, optical depth, sunspots
score.py tracks OUT SEQUENCE/truth      stand-in sequences: the share of right identities; the vanishing filament
score.py eruptions OUT data/catalogues/eruptions.csv   real days: how many catalogued eruptions are reported
score.py chirality OUT data/catalogues/chirality.csv   real days: agreement with people; the hemispheric rule
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from astropy.wcs import WCS
from PIL import Image
from sunpy.coordinates import sun


def masks(out: Path, truth: Path) -> dict:
    """Each a mean over the images."""
    rows = []
    for path in sorted(truth.glob("*.png")):
        true = np.flipud(Image.open(path)) > 0
        found = fits.getdata(out / "frames" / f"{path.stem}.fits", "LABELS") > 0
        both = (true & found).sum()
        rows.append([both / max(found.sum(), 1), both / true.sum(), both / (true | found).sum()])
    return dict(zip(["precision", "recall", "iou"], np.mean(rows, axis=0), strict=True), images=len(rows))


def scan(out: Path, truth: Path) -> dict:
    """One set of figures per scan. Errors are over the true filament pixels that were given a value."""
    figures = {}
    for path in sorted(truth.glob("*.npz")):
        true = dict(np.load(path))
        with fits.open(out / "frames" / f"{path.stem}.fits") as hdus:
            found, wcs = hdus["LABELS"].data > 0, WCS(hdus["LABELS"].header)
            velocity, depth = hdus["VELOCITY"].data, hdus["OPTICAL_DEPTH"].data
        inside = true["labels"] > 0
        largest = true["labels"] == np.bincount(true["labels"][inside]).argmax()
        fitted = inside & found & np.isfinite(velocity)
        error = abs(velocity - true["velocity"])[fitted]
        row, column = np.nonzero(inside)
        west, north = wcs.pixel_to_world_values(column, row)
        offset = np.hypot(((west + 180) % 360 - 180) * 3600 - true["x"][inside], north * 3600 - true["y"][inside])
        figures[path.stem] = {
            "iou": (inside & found).sum() / (inside | found).sum(),
            "recall": found[inside].mean(),
            "largest_found": found[largest].mean(),
            "sunspots_taken": found[true["sunspots"]].mean(),
            "pointing_arcsec": offset.max(),
            "fitted": fitted.sum() / (inside & found).sum(),
            "velocity_median_kms": np.median(error),
            "velocity_p95_kms": np.percentile(error, 95),
            "optical_depth_median_relative": np.median(abs(depth / true["optical_depth"] - 1)[fitted]),
        }
    return figures


def tracks(out: Path, truth: Path) -> dict:
    """Follow each true piece of 200 pixels or more that is seen in over three frames, as the paper does.

    A sighting is right when its track is that piece's usual one, and that track mostly follows the
    piece's group (pieces within 50 pixels in the first frame). A detection of 200 pixels that has no
    track is wrong. Pieces that were not detected count against coverage.
    """
    catalog = Table.read(out / "catalog.ecsv")
    track_of = {(Path(row["file"]).stem, row["label"]): row["track"] for row in catalog}
    sightings, groups_of_track, present, gone_at = defaultdict(list), defaultdict(Counter), 0, 0
    for index, path in enumerate(sorted(truth.glob("*.npz"))):
        true = dict(np.load(path))
        found = fits.getdata(out / "frames" / f"{path.stem}.fits", "LABELS")
        pieces, under = true["labels"][true["labels"] > 0], found[true["labels"] > 0]
        sizes = np.bincount(found.ravel())
        if true["erupting"] in pieces:
            gone_at = index + 1
        for piece in np.flatnonzero(np.bincount(pieces) >= 200):
            present += 1
            labels = (label for label in under[pieces == piece] if label and sizes[label] >= 200)
            for track, _ in Counter(track_of[path.stem, label] for label in labels).most_common(1):
                sightings[piece].append(track)
                groups_of_track[track][true["groups"][piece]] += 1

    group_of = {track: votes.most_common(1)[0][0] for track, votes in groups_of_track.items() if track}
    right = counted = 0
    for piece, seen in sightings.items():
        if len(seen) > 3:
            track, times = Counter(seen).most_common(1)[0]
            right += times * (group_of.get(track) == true["groups"][piece])
            counted += len(seen)
    vanishing = {track for track, group in group_of.items() if group == true["groups"][true["erupting"]]}
    figures = {"accuracy": right / max(counted, 1), "sightings": counted, "coverage": counted / present}
    return figures | disappearances(out, catalog, vanishing, gone_at)


def disappearances(out: Path, catalog: Table, vanishing: set[int], gone_at: int) -> dict:
    """Whether the vanishing filament is reported within a frame, and how many other large ones are."""
    frame_times = np.unique(Time(catalog["time"]).jd)
    reported, false = False, 0
    for row in Table.read(out / "events.ecsv"):
        if row["event"] not in ("disappeared", "erupted"):
            continue
        if row["track"] in vanishing:
            reported |= abs(abs(frame_times - Time(row["time"]).jd).argmin() - gone_at) <= 1
        else:
            false += np.median(catalog["area"][catalog["track"] == row["track"]].data) > 1000
    return {"vanishing_reported": reported, "false_reports": false}


def eruptions(out: Path, truth: Path) -> dict:
    """Quiescent eruptions between usable frames at most 2.3 days apart, and how many an event matches.

    An event matches if its track's last sighting before it has a piece within 12 degrees, plus half that piece's
    length up to 10 more. ``by_chance`` is the same count with the eruptions moved by 20 and 40 days.
    """
    catalog, frames, events = (Table.read(out / f"{name}.ecsv") for name in ("catalog", "frames", "events"))
    days = np.sort(julian(frames["time"][frames["status"] == "ok"]))
    seen, pieces = julian(catalog["time"]), []
    events = events[np.isin(events["event"], ["disappeared", "erupted"])]
    for track, gone in zip(events["track"], julian(events["time"]), strict=True):
        before = (catalog["track"] == track) & (seen < gone - 1e-4)
        for row in catalog[before & (seen == seen[before].max())] if before.any() else ():
            pieces.append([seen[before].max(), gone, row["longitude"], row["latitude"], row["surface_length"] / 12.15])
    last, gone, longitude, latitude, length = np.array(pieces, float).T

    def matched(day: float, lon: float, lat: float) -> bool:
        apart = np.hypot((longitude + 13.2 * (day - last) - lon) * np.cos(np.radians(lat)), latitude - lat)
        return bool(((last < day + 0.3) & (gone > day - 0.3) & (apart < 12 + np.minimum(length / 2, 10))).any())

    found, chance = {}, 0.0
    for row in Table.read(truth):
        time = Time(row["start"])
        after = np.searchsorted(days, time.jd)
        if row["type"] != "QS" or not 0 < after < len(days) or days[after] - days[after - 1] > 2.3:
            continue
        x, y = np.array([row["x"], row["y"]]) / sun.angular_radius(time).value
        z, b0 = np.sqrt(1 - x**2 - y**2), sun.B0(time).rad
        place = np.degrees([np.arctan2(x, z * np.cos(b0) - y * np.sin(b0)), np.arcsin(y * np.cos(b0) + z * np.sin(b0))])
        found[int(row["id"])] = matched(time.jd, *place)
        chance += np.mean([matched(time.jd + shift, *place) for shift in (-40, -20, 20, 40)])
    figures = {
        "reported": sum(found.values()),
        "of": len(found),
        "by_chance": chance,
        "events_a_frame": len(events) / len(days),
    }
    return figures | {"missed": [number for number, hit in found.items() if not hit]}


def chirality(out: Path, truth: Path) -> dict:
    """The rule is over filaments over 100 arcsec long and 10 degrees from the equator, within 60 of the meridian."""
    catalog = Table.read(out / "catalog.ecsv")
    hand = np.select([catalog["chirality"] == "dextral", catalog["chirality"] == "sinistral"], [1, -1])
    hand_of = {
        (Path(name).stem, label): sign
        for name, label, sign in zip(catalog["file"], catalog["label"], hand, strict=True)
    }
    votes = []
    for row in Table.read(truth):
        if (path := out / "frames" / f"{row['stem']}.fits").exists():
            labels = fits.getdata(path, "LABELS")
            rows, columns = np.nonzero(labels)
            apart = np.hypot(rows - row["row"], columns - row["column"])
            if apart.min() < 25:
                label = labels[rows[apart.argmin()], columns[apart.argmin()]]
                votes.append(hand_of[row["stem"], label] * (1 if row["chirality"] == "dextral" else -1))
    latitude, votes = np.array(catalog["latitude"]), np.array(votes)
    counted = (np.array(catalog["length"]) > 100) & (abs(latitude) > 10) & (abs(np.array(catalog["longitude"])) < 60)
    rule = (hand * np.sign(latitude))[counted]
    figures = {"decided": np.mean(rule != 0), "hemispheric_rule": np.mean(rule[rule != 0] > 0)}
    return figures | {
        "agree": int((votes > 0).sum()),
        "disagree": int((votes < 0).sum()),
        "undecided": int((votes == 0).sum()),
    }


def julian(times: Time) -> np.ndarray:
    """Plain Julian dates."""
    return np.array(Time(times).unmasked.jd)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    score = {"masks": masks, "scan": scan, "tracks": tracks, "eruptions": eruptions, "chirality": chirality}[
        sys.argv[1]
    ]
    print(json.dumps(score(Path(sys.argv[2]), Path(sys.argv[3])), indent=1, default=float))
