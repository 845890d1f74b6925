"""What stands out from the sky above the limb, on arrays."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from chasefil._util.boxes import grown, pieces_holding
from chasefil.geometry.disk import Disk

HIGHEST = 300.0  # arcsec above the limb, to which the sky is searched
RIM = 6.0  # arcsec above the limb's half-brightness edge, which spicules fill
SLACK = 24.0  # arcsec by which the limb may stray from a circle
FINEST = 2.0  # arcsec: the unrolled sky's cells
THINNEST = 6.0  # arcsec: the width that a prominence has somewhere
EDGE = 0.4
SECTORS = 180
#: The sky's level is the median over this many sectors, which outlast any prominence. A seed must also stand out from
#: the lower quartile over the second number, as a broad glow does not.
BROAD, NARROW = 21, 7
#: A prominence has a seed this many times the sky's scatter, and this share of the disk's brightness, above the sky.
#: Its outline lies at half of that.
SEED_SCATTER, SEED_SHARE, SEED_OF_SKY = 7.0, 0.05, 0.25
#: Arcsec. A seed must lie higher than bushes of spicules reach, and something must lie lower than corners' lettering.
LOWEST_SEED, HIGHEST_FOOT = 13.0, 120.0


class Sky(NamedTuple):
    """The prominences' pixels on the image's grid, and a word for what the sky allows."""

    mask: np.ndarray
    state: str


def search_sky(image: np.ndarray, disk: Disk) -> Sky:
    """Unroll the sky, take out its glow at each height and angle, and keep what is bright."""
    cell, mask = max(disk.scale, FINEST), np.zeros(disk.shape, bool)
    width = max(round(2 * np.pi * disk.limb / SECTORS / cell), 1)
    angles = np.linspace(0, 2 * np.pi, SECTORS * width, endpoint=False)
    # In the image's own axes, so that the result does not depend on where north is thought to be.
    outward = np.c_[np.cos(angles), np.sin(angles)]
    outward /= np.hypot(*(outward @ disk.matrix.T).T)[:, None]

    def unrolled(radii: np.ndarray) -> np.ndarray:
        where = (radii[..., None] * outward + disk.center).astype("f4")
        return cv2.remap(image, where, None, cv2.INTER_LINEAR, borderValue=(np.nan,))

    across = np.arange(-SLACK - 20, SLACK, cell / 2)
    edge = unrolled(disk.limb + across[:, None])
    seen = np.isfinite(edge).all(0)
    if not seen.any() or not (brightness := float(np.median(edge[0, seen]))) > 0:
        return Sky(mask, "out of view")
    # The outermost fall, since GONG's brightened ring stands above the disk's own edge.
    fall = np.nan_to_num(-np.gradient(edge, axis=0))
    fall = ndimage.uniform_filter1d(fall, width, axis=1, mode="wrap")
    limb = disk.limb + _smooth(np.where(seen, across[fall.argmax(0)], np.nan)[None], width, NARROW, 40)[0]
    limb = np.nan_to_num(limb, nan=disk.limb)  # where it is out of view
    heights = np.arange(RIM, HIGHEST, cell)
    sky = unrolled(limb + heights[:, None])
    known, is_dark = np.isfinite(sky), sky <= 0.004 * brightness
    if is_dark[heights < 60].mean() < 0.5:
        # Where a glowing sky turns black, the field of view ends.
        beyond = cv2.erode((is_dark & (heights > 40)[:, None]).view("u1"), np.ones((3, 7), "u1")).view(bool)
        known &= ~grown(beyond, 16 / cell)
    if known[heights < 30].mean() < 0.01:
        return Sky(mask, "out of view")
    sharp, sky = sky, cv2.GaussianBlur(np.where(known, sky, np.nan), (3, 3), FINEST / cell * 0.8)

    level = _smooth(sky, width, BROAD, 50)
    excess = np.nan_to_num(sky - level)
    scatter = 1.48 * _smooth(abs(sky - level), width, BROAD, 50)
    least = np.maximum(np.maximum(SEED_SCATTER * scatter, SEED_OF_SKY * level), SEED_SHARE * brightness)
    seeds = (excess > least) & (sky - _smooth(sky, width, NARROW, 25) > least) & (heights >= LOWEST_SEED)[:, None]
    # A slit's dust draws thin lines across the sky.
    side = max(round(THINNEST / cell), 1)
    thick = cv2.morphologyEx((excess > least / 2).view("u1"), cv2.MORPH_OPEN, np.ones((side, side), "u1")).view(bool)
    # Twice round, for a prominence that lies across the seam.
    bright, seeds = np.tile((excess > least / 2) & grown(thick, 2 * side), 2), np.tile(seeds & thick, 2)
    found = pieces_holding(pieces_holding(bright, seeds), bright & (heights < HIGHEST_FOOT)[:, None])
    found = np.logical_or(*np.split(found, 2, axis=1))
    # Blur widens a bright prominence's outline, which is therefore drawn no lower than a share of the edge beside it.
    found &= (sharp - level > EDGE * cv2.dilate(excess, np.ones((3, 3), "u1"))) | ndimage.binary_erosion(found)

    count, _, boxes, _ = cv2.connectedComponentsWithStats(found.view("u1"))
    for left, low, columns, rows, _ in boxes[1:count]:
        turns = np.arange(left - 1, left + columns + 1) % len(angles)
        corners = (limb[turns] + heights[[low, low + rows - 1], None])[..., None] * outward[turns] + disk.center
        start, stop = (
            np.clip(end, 0, disk.shape[::-1]).astype(int)
            for end in (corners.min((0, 1)) - 2 * cell / disk.scale, corners.max((0, 1)) + 2 * cell / disk.scale + 1)
        )
        y, x = np.mgrid[start[1] : stop[1], start[0] : stop[0]]
        turn = np.rint(np.arctan2(y - disk.center[1], x - disk.center[0]) / angles[1]).astype(int) % len(angles)
        height = np.rint((np.hypot(*np.moveaxis(disk.to_sky(np.stack([x, y], -1)), -1, 0)) - limb[turn] - RIM) / cell)
        mask[y, x] |= found[height.clip(0, len(heights) - 1).astype(int), turn] & (height >= 0)
    is_flat = np.mean(abs(excess[heights < 60][known[heights < 60]]) < 1e-4 * brightness) > 0.8
    return Sky(mask, "featureless" if is_flat else "clear")


def _smooth(values: np.ndarray, width: int, sectors: int, percentile: float) -> np.ndarray:
    """Along each row of an unrolled image: a percentile, over so many sectors, of the sectors' medians."""
    medians = np.sort(values.reshape(len(values), SECTORS, width), axis=2)[..., width // 2]
    around = np.sort(medians[:, (np.arange(SECTORS)[:, None] + np.arange(sectors) - sectors // 2) % SECTORS], axis=2)
    # NaN sorts last, so the percentile is taken of what is in view.
    rank = (np.isfinite(around).sum(2, keepdims=True) * percentile / 100).astype(int)
    levels = np.take_along_axis(around, rank, 2)[..., 0].astype("f4")
    wrapped = np.c_[levels[:, -1:], levels, levels[:, :1]]
    return cv2.resize(wrapped, (wrapped.shape[1] * width, len(values)))[:, width:-width]
