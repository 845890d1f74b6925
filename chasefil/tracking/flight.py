"""Filaments that move across the sky far faster than the Sun turns."""

import numpy as np
from scipy.spatial import KDTree

from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.tracking.frames import SPACING

FASTEST = 800.0  # km/s: few filaments that are still dark in H-alpha reach 600
#: Days. Over longer pauses an erupting filament changes too much to be known by its shape.
LONGEST_PAUSE = 10 / 1440


def shift_between(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """How a shape, given as points in arcsec, has moved; None if it has rather grown, shrunk or changed."""
    shift = after.mean(0) - before.mean(0)
    reach = max(SPACING, np.hypot(*shift) / 4)

    def misfit(moved: np.ndarray) -> float:
        return max(np.mean(KDTree(one).query(other)[0] > reach) for one, other in ((moved, after), (after, moved)))

    return shift if misfit(before + shift) < min(0.5 * misfit(before), 0.4) else None


def flights(
    old: np.ndarray,
    groups: np.ndarray,
    velocities: np.ndarray,
    new: np.ndarray,
    pieces: np.ndarray,
    days: float,
    view: Viewpoint,
) -> np.ndarray:
    """For each ``old`` point, the velocity (arcsec a day) that takes a group from its place onto a new piece.

    A group that is in flight already keeps its velocity if that fits, as when it passes in front of another filament.
    """
    found = np.zeros_like(old)
    if not 0 < days <= LONGEST_PAUSE or not len(old):
        return found
    flying = velocities.any(1)
    for group in np.unique(groups[flying]):
        own = flying & (groups == group)
        if np.mean(KDTree(new).query(old[own] + velocities[own] * days)[0] < 2 * SPACING) > 0.5:
            found[own] = velocities[own]
    left, come = _strays(old, groups, new), _strays(new, pieces, old)
    reach = FASTEST * days * 86400 / view.kilometres_per_arcsec
    pairs = sorted(
        (float(np.hypot(*(new[to].mean(0) - old[source].mean(0)))), first, second)
        for first, source in enumerate(left)
        for second, to in enumerate(come)
    )
    taken: tuple[set[int], set[int]] = set(), set()
    for distance, first, second in pairs:
        is_free = distance <= reach and first not in taken[0] and second not in taken[1]
        if is_free and (shift := shift_between(old[left[first]], new[come[second]])) is not None:
            found[left[first]] = shift / days
            taken[0].add(first)
            taken[1].add(second)
    return found


def _strays(points: np.ndarray, pieces: np.ndarray, others: np.ndarray) -> list[np.ndarray]:
    """Each piece that lies mostly clear of the ``others``; and of the rest, any large part that does."""
    is_clear = np.isinf(KDTree(others).query(points, distance_upper_bound=1.5 * SPACING)[0])
    strays = []
    for piece in np.unique(pieces[is_clear]):
        own = pieces == piece
        stray = own if is_clear[own].mean() > 0.5 else own & is_clear
        # Any two specks are alike.
        if stray.sum() * SPACING**2 >= SMALLEST_TRACKED * (1 if stray is own else 2):
            strays.append(stray)
    return strays
