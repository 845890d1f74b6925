"""Finding the solar limb in an image."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from chasefil._util.boxes import binned

COARSE_SIDE = 320  # pixels: the circle is first sought in a copy this small
RAYS = 720


@dataclass(frozen=True)
class Limb:
    """A circle in zero-based pixels, with the shares of the limb in view, and of the whole, that lie on it."""

    center: np.ndarray
    radius: float
    roundness: float
    coverage: float


def fit_limb(image: np.ndarray) -> Limb | None:
    """The solar limb, or None where less than about a third of one is in view.

    Rings, logos and text add edges of their own, so several circles are tried, and the innermost one that is
    well supported and holds a bright disk is the Sun.
    """
    image = np.asarray(image, "f4")
    if not np.isfinite(image.sum()):
        image = np.nan_to_num(image, nan=0, posinf=0, neginf=0)
    shrink = max(round(max(image.shape) / COARSE_SIDE), 1)
    if min(image.shape) < 16 * shrink:
        return None
    small = binned(image, shrink)
    limbs = []
    for center, radius in _rough_circles(small):
        if _is_bright_disk(small, center, radius):
            reach = max(0.025 * radius, 3.5) * shrink
            limb = _refine(image, (center + 0.5) * shrink - 0.5, radius * shrink, reach)
            if limb is not None and limb.coverage > 0.3 and limb.roundness > 0.55:
                limbs.append(limb)
    best = max((limb.coverage for limb in limbs), default=0)
    return min((limb for limb in limbs if limb.coverage > 0.8 * best), key=lambda limb: limb.radius, default=None)


def _rough_circles(small: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Up to three circles along which edges run, by random sample consensus."""
    low, high = np.percentile(small, [1, 99])
    if high <= low:
        return []
    grey = cv2.GaussianBlur(np.clip((small - low) * (255 / (high - low)), 0, 255), (0, 0), 1)
    dx, dy = cv2.spatialGradient(grey.astype("u1"))
    rows, columns = np.nonzero(cv2.Canny(dx, dy, 25, 50, L2gradient=True))
    strength = np.hypot(dx[rows, columns], dy[rows, columns])
    strongest = np.argsort(-strength, kind="stable")[:3000][::2]
    points = (columns + 1j * rows)[strongest].astype("c8")
    normals = ((dx[rows, columns] + 1j * dy[rows, columns]) / strength)[strongest].astype("c8")

    random = np.random.default_rng(0)
    circles: list[tuple[np.ndarray, float]] = []
    while len(circles) < 3 and len(points) > 20:
        a, b, c = points[random.integers(len(points), size=(3, 400))]
        with np.errstate(all="ignore"):
            ratio = (c - a) / (b - a)
            centers = a + (b - a) * (ratio - abs(ratio) ** 2) / (2j * ratio.imag)
            radii = abs(a - centers)
        sized = (radii > 0.1 * min(small.shape)) & (radii < 1.5 * max(small.shape))
        if not sized.any():
            break
        offsets = points - centers[sized, None]
        distances = abs(offsets)
        radial = abs((offsets * normals.conj()).real) > 0.95 * distances
        on_circle = radial & (abs(distances - radii[sized, None]) < 1.2)
        inliers = on_circle[on_circle.sum(1).argmax()]
        if inliers.sum() < 15:
            break
        circles.append(_circle_through(points[inliers].real, points[inliers].imag))
        points, normals = points[~inliers], normals[~inliers]
    return circles


def _is_bright_disk(small: np.ndarray, center: np.ndarray, radius: float) -> bool:
    rows, columns = np.ogrid[: small.shape[0], : small.shape[1]]
    distance = np.hypot(columns - center[0], rows - center[1]) / radius
    inside, outside = small[distance < 0.9], small[distance > 1.03]
    if inside.size < 20 or outside.size < 20:
        return False
    level, sky = np.median(inside), np.percentile(outside, 25)
    return bool(level - sky > 0.3 * abs(level))


def _refine(image: np.ndarray, center: np.ndarray, radius: float, reach: float) -> Limb | None:
    """The circle through the sharpest edge of each ray, within ``reach`` pixels of a rough circle."""
    angle = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)[:, None]
    steps = radius + np.arange(-reach, reach, 0.5)
    x, y = center[0] + steps * np.cos(angle), center[1] + steps * np.sin(angle)
    rays = cv2.remap(image, x.astype("f4"), y.astype("f4"), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    in_view = ((x >= 0) & (y >= 0) & (x <= image.shape[1] - 1) & (y <= image.shape[0] - 1)).all(1)
    if in_view.sum() < RAYS // 6:
        return None
    slope = ndimage.gaussian_filter1d(rays[in_view], max(radius / 400, 1.5), order=1, mode="nearest")
    # GONG brightens everything beyond the limb, which makes its limb a rise where others have a fall.
    if np.median(slope.max(1)) < -np.median(slope.min(1)):
        slope = -slope
    peak = slope[:, 1:-1].argmax(1) + 1
    before, at, after = (slope[np.arange(len(peak)), peak + step] for step in (-1, 0, 1))
    edge = steps[peak] + 0.5 * np.clip((after - before) / np.maximum(2 * (2 * at - before - after), 1e-20), -1, 1)
    x, y = center[0] + edge * np.cos(angle[in_view, 0]), center[1] + edge * np.sin(angle[in_view, 0])

    # CHASE's raster bends its limb by up to 1 %, so rays are clipped by their own scatter: a fixed, tight cut would
    # centre the circle on whichever stretch happens to be roundest.
    kept = sharp = at > 0.15 * np.percentile(at, 75)
    for _ in range(5):
        if kept.sum() < 20:
            return None
        center, radius = _circle_through(x[kept], y[kept])
        residual = np.hypot(x - center[0], y - center[1]) - radius
        kept = sharp & (abs(residual) < max(2.5 * residual[kept].std(), 0.5))
    on_circle = sharp & (abs(residual) < max(0.007 * radius, 1.0))
    return Limb(center, radius, float(on_circle.mean()), float(on_circle.sum() / RAYS))


def _circle_through(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    x, y = x.astype(float), y.astype(float)
    solution = np.linalg.lstsq(np.c_[2 * x, 2 * y, np.ones_like(x)], x**2 + y**2)[0]
    return solution[:2], float(np.sqrt(solution[2] + solution[:2] @ solution[:2]))
