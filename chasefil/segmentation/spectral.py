"""What the line's wings add to a detection at line centre: fast filaments, and the sunspots to leave out.

A cloud absorbs over about ±0.35 Å, so one that moves at 30 km/s has no contrast at line centre, but is very dark
in one wing and not in the other. A sunspot is dark in both wings, right out to the continuum.
"""

import cv2
import numpy as np

from chasefil.bands import Bands
from chasefil.boxes import box_around, grown, large_pieces, pieces_holding
from chasefil.cube import HalphaCube
from chasefil.flat_image import FlatImage
from chasefil.threads import thread_map

SEARCH_STEP = 3.0  # arcsec between the rows searched
#: Angstrom from line centre, to either side: 27 to 140 km/s, close enough that no cloud fits between two.
OFFSETS = (0.6, 0.9, 1.3, 1.75, 2.2, 2.65, 3.1)
FAR_WING = 1.25  # angstrom: beyond it the light is the photosphere's
#: One-sided darkening. Mottles in real wings reach the second, but not the first over so large an area.
STRONG, FAINT, STRONG_AREA = 0.3, 0.12, 200.0
#: A penumbra has under 0.9 of the photosphere's brightness, which granules and pores of this area do not mimic.
SUNSPOT_CONTRAST, SUNSPOT_AREA = 0.86, 30.0


def with_spectra(mask: np.ndarray, cube: HalphaCube, flat: FlatImage, smallest: float) -> np.ndarray:
    """A line-centre mask with fast filaments added and sunspots removed. ``smallest`` is a piece's least arcsec²."""
    bands = Bands(cube, flat, max(round(SEARCH_STEP / flat.disk.scale), 1))
    offsets = [sign * offset for offset in OFFSETS for sign in (-1, 1) if bands.covers(sign * offset)]
    if not offsets or min(bands.disk.shape) < 2 or not bands.trusted.any():
        return mask
    planes = dict(zip(offsets, thread_map(lambda offset: bands.contrast(bands.nearest(offset)), offsets), strict=True))
    inner, area = bands.trusted, bands.disk.scale**2

    far = [plane for offset, plane in planes.items() if abs(offset) > FAR_WING]
    continuum = np.max(far, axis=0) if len(far) > 1 else np.ones(bands.disk.shape, "f4")
    spots = large_pieces((continuum < SUNSPOT_CONTRAST) & inner, SUNSPOT_AREA / area)
    darkening = np.max(
        [1 - plane / np.minimum(planes.get(-offset, continuum), 1) for offset, plane in planes.items()], axis=0
    )
    darkening *= inner & ~spots
    strong = large_pieces(darkening > STRONG, STRONG_AREA / area)
    if not (strong.any() or spots.any()):
        return mask

    mask = mask.copy()
    if strong.any():
        # Joined to strong parts by more than a thread, so that the region does not leak out along the network.
        faint = cv2.morphologyEx((darkening > FAINT).view("u1"), cv2.MORPH_OPEN, np.ones((2, 2), "u1")).view(bool)
        near = grown(pieces_holding(grown(faint, 1) & (darkening > FAINT) | strong, strong), 1)
        # The edge of a dark cloud is blurred over the thinned grid, and lies where half the darkening is reached.
        level = np.maximum(0.45 * cv2.dilate(darkening, np.ones((3, 3), "u1")), FAINT)
        _paint(mask, np.where(near, darkening - level, -1), bands, True)
    _paint(mask, np.where(grown(spots, 1), np.float32(1), np.float32(-1)), bands, False)
    return large_pieces(mask & flat.usable, smallest / flat.disk.scale**2)


def _paint(mask: np.ndarray, field: np.ndarray, bands: Bands, value: bool) -> None:
    """Set the mask wherever a field on the thinned grid, interpolated, is positive."""
    rows, columns = box_around(field > 0, 1)
    part = cv2.resize(field[rows, columns].astype("f4"), None, fx=bands.step, fy=bands.step)
    bottom, left = rows.start * bands.step, columns.start * bands.step
    mask[bottom : bottom + part.shape[0], left : left + part.shape[1]][part > 0] = value
