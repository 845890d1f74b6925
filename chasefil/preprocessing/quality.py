"""Telling a spoiled frame from a good one. A false eruption is worse than a frame left out."""

import cv2
import numpy as np

from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.lost_pixels import UNSCANNED

MIN_ROUNDNESS = 0.85  # good real frames have 0.9 or more, and a picture whose limb is clipped to black 0.8 or less
MAX_PATCHINESS = 0.33  # good real frames reach 0.29, and cloud gives 0.6 or more
MAX_STRIPING = 0.35  # the raster leaves up to 0.22 in good CHASE scans
MIN_DETAIL = 0.4  # good real frames have 0.8 or more
#: Shares of the disk in view. Flares and plage saturate small patches of good frames.
MAX_LOST, MAX_SATURATED = 0.001, 0.02


def problems_of(flat: FlatImage) -> list[str]:
    """The reasons not to trust a frame; none for a good one."""
    if not flat.usable.any():
        return ["no usable part of the solar disk is in view"]
    problems = [
        f"{share:.1%} of the disk is lost to {cause}"
        for cause, share in flat.losses.items()
        if cause != UNSCANNED and share > (MAX_SATURATED if cause == "saturation" else MAX_LOST)
    ]
    check = flat.disk.limb_check
    if check is not None and check.roundness is not None and check.roundness < MIN_ROUNDNESS:
        problems.append("the disk is squashed or blocked: its limb is not round")
    # The measures below are statistics of a whole disk; one active region would mislead them.
    if flat.usable_share > 0.5:
        patchiness, striping, detail = _texture(flat)
        if patchiness > MAX_PATCHINESS:
            problems.append(f"cloud or uneven light: large patches differ in brightness by {patchiness:.0%}")
        if striping > MAX_STRIPING:
            problems.append("stripes run across the disk")
        if detail < MIN_DETAIL:
            problems.append("the image is blurred or smeared")
    return problems


def _texture(flat: FlatImage) -> tuple[float, float, float]:
    """The range of large-scale brightness, the share of fine detail that is in stripes, and fine over coarse detail."""
    relative, usable, factor = flat.coarse
    disk = flat.disk.binned(factor)
    inside = usable & (disk.mu() > 0.35)
    pixel = 1 / disk.scale  # per arcsec

    # A median over 200 arcsec passes over filaments and most plage, but not cloud.
    grey = np.clip(relative * 128, 0, 255).astype("u1")
    broad = cv2.medianBlur(grey, 2 * int(100 * pixel) + 1)[inside] / 128
    smooth, smoother = (cv2.GaussianBlur(relative, (0, 0), sigma * pixel) for sigma in (5, 20))
    fine = relative - smooth
    scatter = max(float(np.median(abs(fine[inside]))), 1e-6)
    clipped = np.clip(fine / scatter, -3, 3) * inside
    stripes = [
        np.sqrt((clipped.sum(axis) ** 2 / np.maximum(inside.sum(axis), 1)).sum() / inside.sum()) for axis in (0, 1)
    ]
    detail = scatter / max(float(np.median(abs(smooth - smoother)[inside])), 1e-6)
    return float(np.ptp(np.percentile(broad, [1, 99]))), float(max(stripes)), detail
