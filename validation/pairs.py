"""Real frames a few hours apart: how many filaments are in both, and whether the errors and confidences hold."""

from collections.abc import Iterable, Iterator
from itertools import chain, combinations
from typing import Any

import networkx
import numpy as np
from scipy.spatial import KDTree

import chasefil
from chasefil.geometry.rotation import carried
from validation.setting import Setting

HOURS = (0.9, 4.3)
#: Two filaments are one if this share of the pixels of either lies within so many arcsec of the other.
SHARE, REACH = 0.2, 3.0
SMALL, LARGE = 216, 1000  # arcsec²
Row = dict[str, Any]
Group = list[list[Row]]


def groups_of(first: chasefil.FilamentCatalog, second: chasefil.FilamentCatalog) -> Iterator[Group]:
    """Each set of filaments that overlap after rotation, as their rows in the first frame and in the second."""
    view = second.disk.viewpoint
    skies = [
        [np.nan_to_num(carried(one.disk.to_sky(one.pixels), one.disk.viewpoint, view), nan=1e5) for one in catalog]
        for catalog in (first, second)
    ]
    trees = [list(map(KDTree, sky)) for sky in skies]
    graph = networkx.Graph()
    graph.add_nodes_from((side, index) for side in (0, 1) for index in range(len(skies[side])))
    for side in (0, 1):
        for index, sky in enumerate(skies[side]):
            for other, tree in enumerate(trees[1 - side]):
                if np.isfinite(tree.query(sky, distance_upper_bound=REACH)[0]).mean() >= SHARE:
                    graph.add_edge((side, index), (1 - side, other))
    for nodes in networkx.connected_components(graph):
        yield [[(first, second)[side][i].measurements() for s, i in nodes if s == side] for side in (0, 1)]


def paired(catalogs: Iterable[chasefil.FilamentCatalog]) -> list[list[Group]]:
    """The groups of each pair of valid frames."""
    return [
        list(groups_of(first, second))
        for first, second in combinations([one for one in catalogs if not one.problems], 2)
        if HOURS[0] < abs(second.time - first.time).to_value("hour") < HOURS[1]
    ]


def sightings(groups: Iterable[Group]) -> list[tuple[Row, bool]]:
    """Each filament of either frame, and whether the other frame has it too."""
    return [(row, bool(group[1 - side])) for group in groups for side in (0, 1) for row in group[side]]


def totals(groups: Iterable[Group], name: str) -> np.ndarray:
    """The sums of a column over each group, in the first frame and in the second."""
    return np.array([[sum(row[name] for row in side) for side in group] for group in groups])


def pairs(setting: Setting) -> Iterator[str]:
    """From BBSO's frames of August 2015."""
    images = map(chasefil.read_image, setting.files("bbso/2015-08-pairs/*"))
    groups = list(chain(*paired(map(chasefil.FilamentSegmenter().detect, images))))
    found = sightings(groups)
    small = [again for row, again in found if SMALL <= row["area"] <= LARGE]
    yield (f"{np.mean(small):.1%} of {len(small)} filaments of {SMALL} to {LARGE} arcsec2 are in both frames")
    both = [group for group in groups if all(group)]
    areas = totals(both, "area").mean(1)
    for name in ("area", "length"):
        values = totals(both, name)
        errors = np.array(
            [np.linalg.norm([row.get(f"{name}_error", np.nan) for side in g for row in side]) for g in both]
        )
        changes = abs(values[:, 0] - values[:, 1])
        for size, chosen in (("large", areas > LARGE), ("small", areas <= LARGE)):
            stated = chosen & np.isfinite(errors)
            yield (
                f"{name} of {chosen.sum()} {size} ones changes by {np.median((changes / values.mean(1))[chosen]):.1%} "
                f"in the median; {(changes <= errors)[stated].sum() / max(stated.sum(), 1):.0%} within their errors"
            )
    confidence, again = np.array([(row.get("confidence", np.nan), again) for row, again in found]).T
    for low, high in ((0, 0.6), (0.6, 0.8), (0.8, 0.95), (0.95, 1)):
        if (chosen := (confidence > low) & (confidence <= high)).any():
            yield (
                f"{chosen.sum()} with confidence {confidence[chosen].mean():.2f}: {again[chosen].mean():.0%} in both"
            )
