"""Two years of BBSO's daily frames, beside what people have catalogued and published."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.table import Table
from astropy.time import Time

import chasefil
from chasefil import statistics
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.tracking.census import Census
from chasefil.tracking.lives import Hour, Life
from validation.samples import draw_samples
from validation.setting import Setting, run, scored


def chirality(run: chasefil.Run) -> Iterator[str]:
    """Of filaments over 100 arcsec long, over 10 degrees from the equator and within 60 of the meridian."""
    table = run.catalog
    table = table[
        (table["length"].value > 100) & (abs(table["latitude"].value) > 10) & (abs(table["longitude"].value) < 60)
    ]
    years = np.array([time[:4] for time in table["time"].isot])
    for year in np.unique(years):
        decided = table[(years == year) & (table["chirality"] != "unknown")]
        obey = np.mean((decided["chirality"] == "dextral") == (decided["latitude"] > 0))
        yield f"{year}: {len(decided) / np.sum(years == year):.0%} decided, and {obey:.0%} obey the hemispheric rule"


def prominences(run: chasefil.Run) -> Iterator[str]:
    """Tracks over 2,000 arcsec² that pass 55 degrees west, and are watched for the next three days."""
    table, found, days = run.catalog, run.prominences, run.frames["time"][run.frames["sky"] == "clear"].mjd
    table = table[(table["area"].value > 2000) & (table["longitude"].value > 55) & (table["track"] > 0)]
    table = table[::-1][np.unique(table["track"][::-1], return_index=True)[1]]
    found, counts = found[found["position_angle"].value > 180], Counter()
    seen = found["time"].mjd
    for row in table:
        if ((days > row["time"].mjd) & (days < row["time"].mjd + 3.2)).any():
            later, year = found[(seen > row["time"].mjd) & (seen < row["time"].mjd + 3.2)], row["time"].isot[:4]
            counts[year, "filaments"] += 1
            counts[year, "tied"] += row["track"] in later["track"]
            for name, sign in (("followed", 1), ("mirrored", -1)):
                counts[year, name] += bool((abs(later["latitude"] - sign * row["latitude"]) < 7 * u.deg).any())
    yield f"Prominences within 7 degrees of a filament's latitude: {dict(sorted(counts.items()))}"


def returns(run: chasefil.Run) -> Iterator[str]:
    """Links across a rotation, and those that remain when the earlier tracks are moved in longitude."""
    with closing(sqlite3.connect(f"{(run.folder / 'ledger.sqlite').resolve().as_uri()}?mode=ro", uri=True)) as database:
        census, days, links = Census(database), run.frames["time"][run.frames["status"] == "ok"].mjd, Counter()
        for row in run.summary[(run.summary["lifetime"].value >= 0.7) & (run.summary["surface_length"].value >= 40)]:
            hours = database.execute(
                f"SELECT {', '.join(Hour._fields)} FROM hours WHERE track = ?", (int(row["track"]),)
            )
            life = Life(
                [Hour._make(np.nan if one is None else one for one in hour) for hour in hours], np.array(days), []
            )
            links["candidates"] += bool(row["start_cut"])
            for offset in (0, -90, -45, 45, 90) if row["start_cut"] else ():
                links[offset] += bool(census.earlier(life, offset))
    chance = sum(links[offset] for offset in (-90, -45, 45, 90)) / 4
    yield f"{links[0]} of {links['candidates']} tracks return; {chance:.0f} would by chance"


def cycle(run: chasefil.Run) -> Iterator[str]:
    """Rates, and the findings of Hao et al. (2015)."""
    yield from statistics.rotation_rate(run).pformat(max_lines=-1, max_width=-1)
    shares, tracks = statistics.distributions(run), run.summary
    yield f"Shares by 10 degrees of latitude, from the south: {shares['latitude_share'].round(3)}"
    yield f"Tilts within 60 degrees of the equator: {shares['tilt_share'][abs(shares['tilt'].value) < 60].sum():.0%}"
    poleward = (tracks["drift"] * np.sign(tracks["latitude"].value)).value * 140.5
    for name, chosen in (("below", abs(tracks["latitude"].value) < 50), ("above", abs(tracks["latitude"].value) >= 50)):
        own = poleward[chosen & np.isfinite(poleward)]
        error = 1.25 * np.ptp(np.percentile(own, [16, 84])) / 2 / np.sqrt(len(own))
        yield f"Poleward drift {name} 50 degrees: {np.median(own):.1f} ± {error:.1f} m/s, from {len(own)} tracks"


def kinds(run: chasefil.Run, eruptions: Path) -> Iterator[str]:
    """The nearest filament over 30 arcsec long, within 6 degrees of each eruption in the 1.5 days before it."""
    table, pairs = run.catalog[run.catalog["length"].value > 30], Counter()
    days = table["time"].mjd
    for row in Table.read(eruptions):
        time = Time(row["start"])
        longitude, latitude, _ = Viewpoint.earth(time).to_globe(np.array([row["x"], row["y"]], float))
        near = np.flatnonzero((days < time.mjd) & (days > time.mjd - 1.5))
        west = (table["longitude"].value[near] + 13.2 * (time.mjd - days[near]) - longitude) * np.cos(
            np.radians(latitude)
        )
        apart = np.nan_to_num(np.hypot(west, table["latitude"].value[near] - latitude), nan=99)
        if apart.min(initial=99) < 6:
            pairs[str(row["type"]), str(table["kind"][near[apart.argmin()]])] += 1
    yield f"Catalogued type and our kind: {dict(sorted(pairs.items()))}"


def continuity(run: chasefil.Run) -> Iterator[str]:
    """Filaments over 150 arcsec long, within 50 degrees of the meridian, that have a valid frame on the next day."""
    table, frames, kept = run.catalog, run.frames[run.frames["status"] == "ok"], []
    for (frame, time), (after, later) in pairwise(zip(frames["frame"], frames["time"].mjd, strict=True)):
        if later - time < 1.3:
            rows = table[
                (table["frame"] == frame) & (table["length"].value > 150) & (abs(table["longitude"].value) < 50)
            ]
            kept += np.isin(rows["track"], table["track"][table["frame"] == after]).tolist()
    yield f"{sum(kept)} of {len(kept)} long filaments keep their track into the next day"


def orientations(run: chasefil.Run) -> Iterator[str]:
    """What became of the frames."""
    frames = run.frames
    yield f"Frames: {dict(Counter(frames['status'].tolist()))}, {dict(Counter(frames['orientation'].tolist()))}"
    yield f"Turned: { {row['time'].isot[:10]: round(row['turn'].value) for row in frames if row['turn'].value} }"


def archive(setting: Setting) -> Iterator[str]:
    """All of it, and sheets of samples to look at."""
    result = run(setting.files("archive/bbso/*"), setting.work)
    for name in ("eruptions", "chirality"):
        yield f"{name}: {scored(name, result.folder, setting.files(f'catalogues/{name}.csv')[0])}"
    for check in (orientations, continuity, chirality, prominences, returns, cycle):
        yield from check(result)
    yield from kinds(result, setting.data / "catalogues/eruptions.csv")
    yield f"Samples to look at: {', '.join(map(str, draw_samples(result)))}"
