"""Telling a spoiled frame from a good one. A false eruption is worse than a frame left out."""

import cv2
import numpy as np

from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.lost_pixels import CLOUD, OBSTRUCTION, RIM, UNSCANNED

MIN_ROUNDNESS = 0.85  # good real frames have 0.9 or more, and a picture whose limb is clipped to black 0.8 or less
MAX_PATCHINESS = 3.3  # clear real frames have 1 to 2.2, and 2.8 under very uneven light
MAX_SMEAR = 0.25  # good real frames reach 0.19
MAX_STRIPING = 0.35  # the raster leaves up to 0.22 in good CHASE scans
MIN_DETAIL = 0.4  # good real frames have 0.8 or more
#: Shares of the disk in view. Flares and plage saturate small patches of good frames.
MAX_LOST, MAX_SATURATED = 0.001, 0.02
#: With more of the disk in shade, too few filaments are left to check its pointing, and the rest is seldom clear.
MAX_SHADED = 0.25
_LIMITS = {UNSCANNED: 1, RIM: 1, "saturation": MAX_SATURATED, CLOUD: MAX_SHADED, OBSTRUCTION: MAX_SHADED}


def problems_of(flat: FlatImage) -> list[str]:
    """The reasons not to trust a frame; none for a good one."""
    if not flat.usable.any():
        return ["no usable part of the solar disk is in view"]
    problems = [
        f"{share:.1%} of the disk is lost to {cause}"
        for cause, share in flat.losses.items()
        if share > _LIMITS.get(cause, MAX_LOST)
    ]
    check = flat.disk.limb_check
    if check is not None and check.roundness is not None and check.roundness < MIN_ROUNDNESS:
        problems.append("the disk is squashed or blocked: its limb is not round")
    if flat.light is not None and (flat.light.patchiness > MAX_PATCHINESS or flat.light.has_glare):
        problems.append("cloud or stray light makes the disk patchy")
    # The measures below are statistics of a whole disk; one active region would mislead them.
    if flat.usable_share > 0.5:
        smear, striping, detail = _texture(flat)
        if striping > MAX_STRIPING:
            problems.append("stripes run across the disk")
        elif detail < MIN_DETAIL or smear > MAX_SMEAR:
            problems.append("the image is blurred or smeared")
    return problems


def _texture(flat: FlatImage) -> tuple[float, float, float]:
    """How far the detail runs one way, the fraction of it that is in stripes, and fine over coarse detail."""
    relative, usable, factor = flat.coarse
    disk = flat.disk.binned(factor)
    mu = disk.mu()
    inside = usable & (mu > 0.35)
    pixel = 1 / disk.scale  # per arcsec

    smooth, smoother = (cv2.GaussianBlur(relative, (0, 0), sigma * pixel) for sigma in (5, 20))
    fine = relative - smooth
    scatter = max(float(np.median(abs(fine[inside]))), 1e-6)
    clipped = np.clip(fine / scatter, -3, 3) * inside
    stripes = [
        np.sqrt((clipped.sum(axis) ** 2 / np.maximum(inside.sum(axis), 1)).sum() / inside.sum()) for axis in (0, 1)
    ]
    detail = scatter / max(float(np.median(abs(smooth - smoother)[inside])), 1e-6)
    # Smear may turn across the disk, so it is measured in squares of 300 arcsec; and only where the globe itself does
    # not draw the detail out. Every gradient counts alike, so that filaments do not decide it.
    tensor = structure_tensor(smooth - smoother)
    directions = cv2.blur(tensor[..., :2] / tensor[..., 2:], (int(300 * pixel) + 1,) * 2)[usable & (mu > 0.8)]
    smear = float(np.median(np.hypot(*directions.T))) if directions.size else 0.0
    return smear, float(max(stripes)), detail


def structure_tensor(image: np.ndarray) -> np.ndarray:
    """Each pixel's squared gradient times the cosine and the sine of twice its direction, and alone."""
    x, y = cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1)
    return np.dstack([x * x - y * y, 2 * x * y, x * x + y * y + 1e-12])
