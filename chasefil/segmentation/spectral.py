"""What the line's wings add to a detection at line centre: fast filaments, and the sunspots to leave out.

A cloud absorbs over about ±0.35 Å, so one that moves at 30 km/s has no contrast at line centre, but is very dark
in one wing and not in the other. A sunspot is dark in both wings, right out to the continuum.
"""

from collections.abc import Mapping
from functools import reduce

import cv2
import numpy as np
from scipy import ndimage

from chasefil._util.boxes import grown, large_pieces, pieces_holding
from chasefil._util.threads import thread_map
from chasefil.cube import HalphaCube
from chasefil.filaments.pieces import SMALLEST_PIECE
from chasefil.preprocessing.bands import Bands
from chasefil.preprocessing.flat_image import FlatImage

SEARCH_STEP = 3.0  # arcsec between the rows searched
#: Angstrom from line centre, to either side: 27 to 140 km/s, close enough that no cloud fits between two.
OFFSETS = (0.6, 0.9, 1.3, 1.75, 2.2, 2.65, 3.1)
FAR_WING = 1.25  # angstrom: beyond it the light is the photosphere's
#: One-sided darkening. Mottles in real wings reach the second, but not the first over so large an area.
STRONG, FAINT, STRONG_AREA = 0.3, 0.1, 200.0
THREAD = 3.0  # arcsec
#: A penumbra has under 0.9 of the photosphere's brightness, which granules and pores of this area do not mimic.
SUNSPOT_BRIGHTNESS, SUNSPOT_AREA = 0.86, 30.0


def with_spectra(mask: np.ndarray, cube: HalphaCube, flat: FlatImage) -> np.ndarray:
    """A line-centre mask with fast filaments added and sunspots removed."""
    bands = Bands(cube, flat, max(round(SEARCH_STEP / flat.disk.scale), 1))
    offsets = [sign * offset for offset in OFFSETS for sign in (-1, 1) if bands.covers(sign * offset)]
    if not offsets or min(bands.disk.shape) < 2 or not bands.trusted.any():
        return mask
    read = dict(zip(offsets, thread_map(lambda offset: bands.read(bands.nearest(offset)), offsets), strict=True))
    relative, area = {offset: band.relative for offset, band in read.items()}, bands.disk.scale**2
    spots = grown(large_pieces((_continuum(relative) < SUNSPOT_BRIGHTNESS) & bands.trusted, SUNSPOT_AREA / area), 1)

    mask = mask.copy()
    for side in (-1, 1):
        darkening = _darkening(relative, side) * (bands.trusted & ~spots)
        strong = large_pieces(darkening > STRONG, STRONG_AREA / area)
        if not strong.any():
            continue
        # The thinned grid only says where to look. It would break a thin filament, and blur a thick one's edge.
        regions = cv2.connectedComponents(pieces_holding(grown(darkening > FAINT, 1), strong).view("u1"))[1]
        for box in ndimage.find_objects(regions):
            close_ups = {offset: bands.close_up(band, box) for offset, band in read.items()}
            faint = (_darkening(close_ups, side) > FAINT) & (bands.enlarged(bands.trusted[box]) > 0)
            # Joined to the strong parts by more than a thread, so that it does not leak out along the network.
            thread = np.ones((round(THREAD / flat.disk.scale) or 1,) * 2, bool)
            seeds = bands.enlarged(strong[box]) > 0
            mask[bands.in_full(box)] |= pieces_holding(ndimage.binary_opening(faint, thread), seeds)
    for box in ndimage.find_objects(cv2.connectedComponents(spots.view("u1"))[1]):
        mask[bands.in_full(box)] &= bands.enlarged(spots[box]) == 0
    return large_pieces(mask & flat.usable, SMALLEST_PIECE / flat.disk.scale**2)


def _continuum(relative: Mapping[float, np.ndarray]) -> np.ndarray:
    """The photosphere's relative brightness: a cloud may darken any one of the far wing's bands, but not all."""
    far = [plane for offset, plane in relative.items() if abs(offset) > FAR_WING]
    return reduce(np.maximum, far) if len(far) > 1 else np.ones_like(next(iter(relative.values())))


def _darkening(relative: Mapping[float, np.ndarray], side: int) -> np.ndarray:
    """How much darker one wing is than the other, at the offset where that is most."""
    continuum = _continuum(relative)
    ratios = (
        plane / np.minimum(relative.get(-offset, continuum), 1)
        for offset, plane in relative.items()
        if offset * side > 0
    )
    return 1 - reduce(np.minimum, ratios, np.ones_like(continuum))
