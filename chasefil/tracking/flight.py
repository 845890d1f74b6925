"""Filaments that move across the sky far faster than the Sun turns."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.tracking.frames import SPACING

FASTEST = 800.0  # km/s: few filaments that are still dark in H-alpha reach 600
#: Days. Over longer pauses an erupting filament changes too much to be known by its shape.
LONGEST_PAUSE = 10 / 1440
STRAYED = 4.5  # arcsec, which is more than seeing shifts an outline
ALIKE = 0.6  # the share of a shape that must land on filaments


def shift_between(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """How a shape, given as points in arcsec, has moved; None if it has rather grown, shrunk or changed."""
    shift = after.mean(0) - before.mean(0)
    reach = max(SPACING, np.hypot(*shift) / 4)

    def misfit(moved: np.ndarray) -> float:
        return max(np.mean(KDTree(one).query(other)[0] > reach) for one, other in ((moved, after), (after, moved)))

    return shift if misfit(before + shift) < min(0.5 * misfit(before), 0.4) else None


def flights(
    old: np.ndarray, groups: np.ndarray, velocities: np.ndarray, new: np.ndarray, days: float, view: Viewpoint
) -> np.ndarray:
    """For each ``old`` point, the velocity (arcsec a day) that takes a group from its place to where it has appeared.

    A group that is in flight already keeps its velocity if that fits, as when it passes in front of another filament.
    """
    found = np.zeros_like(old)
    if not 0 < days <= LONGEST_PAUSE or not len(old):
        return found
    flying, tree = velocities.any(1), KDTree(new)
    for group in np.unique(groups[flying]):
        own = flying & (groups == group)
        if np.mean(tree.query(old[own] + velocities[own] * days)[0] < 2 * SPACING) > 0.5:
            found[own] = velocities[own]
    has_left = tree.query(old)[0] > STRAYED
    has_come = KDTree(old).query(new)[0] > STRAYED
    reach = FASTEST * days * 86400 / view.kilometres_per_arcsec
    for group in sorted(np.unique(groups[has_left]), key=lambda one: -np.count_nonzero(has_left[groups == one])):
        own = groups == group
        # Any two specks are alike.
        if np.count_nonzero(own & has_left) * SPACING**2 < SMALLEST_TRACKED * (
            1 if has_left[own].mean() > ALIKE else 2
        ):
            continue
        for stray in (own, own & has_left):
            shift = _best_shift(old[stray], new, has_come, reach)
            distance, nearest = tree.query(old[stray] + shift)
            landed = distance <= SPACING
            if landed.mean() > ALIKE and has_come[nearest[landed]].sum() > has_left[stray].sum() / 2:
                found[stray] = shift / days
                has_come[nearest[landed]] = False
                break
    return found


def _best_shift(shape: np.ndarray, points: np.ndarray, are_new: np.ndarray, reach: float) -> np.ndarray:
    """That which lays a shape on the most points. Those that were there before count for half."""
    margin, corner = int(reach / SPACING) + 1, shape.min(0)
    size = (np.ptp(shape, axis=0) // SPACING).astype(int) + 1
    template, picture = np.zeros(size, "f4"), np.zeros(size + 2 * margin, "f4")
    template[tuple(((shape - corner) // SPACING).astype(int).T)] = 1
    cells = ((points - corner) // SPACING).astype(int) + margin
    inside = ((cells >= 0) & (cells < picture.shape)).all(1)
    picture[tuple(cells[inside].T)] = np.where(are_new[inside], 1, 0.5)
    overlap = cv2.matchTemplate(cv2.blur(picture, (3, 3)), template, cv2.TM_CCORR)
    return (np.array(np.unravel_index(overlap.argmax(), overlap.shape)) - margin) * SPACING
