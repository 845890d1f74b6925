"""Finding the solar limb in an image, whatever the sky looks like."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from astropy.stats import sigma_clip
from scipy import ndimage
from scipy.linalg import polar
from skimage.measure import ransac

from chasefil._util.boxes import binned, field_of
from chasefil._util.quiet import ignoring
from chasefil.geometry.ellipse import Circle, Ellipse

COARSE_SIDE = 320  # pixels: the limb is first sought in a copy this small
RAYS = 720
#: Fractions of the limb in view that lie on the ellipse. Above the first no better one is sought. Below the second
#: it is not a limb: chance puts a third of the edges of a plain chromosphere there.
CLEAR, DOUBTFUL = 0.9, 0.55
LEAST_COVERAGE = 0.15  # of the whole limb: a shorter arc of a real limb places the centre worse than any header
WIDEST_GAP = np.radians(100)  # a limb that lacks more than this at a stretch cannot tell an oval from a shift
MOST_OVAL = 2.0  # raw spectroheliograms come up to three times as long as wide


@dataclass(frozen=True)
class Limb:
    """An ellipse in zero-based pixels, with the fractions of the limb in view, and of the whole, that lie on it."""

    ellipse: Ellipse
    roundness: float
    coverage: float
    #: The positions (x, y) that were fitted, and their rms distance from the ellipse.
    points: np.ndarray
    scatter: float


def fit_limb(image: np.ndarray, matrix: np.ndarray | None = None, *, thorough: bool = True) -> Limb | None:
    """The solar limb, or None where too little of one is in view.

    ``matrix`` takes pixels to the sky, and gives the shape of a limb that is too short to show its own. Unless
    ``thorough``, only a plain, round limb is looked for, which is far quicker where there is none.
    Rings, logos and text add edges, so several ellipses are tried, and the innermost well-supported one is the Sun's.
    """
    image = np.asarray(image, "f4")
    if not np.isfinite(image.sum()):
        image = np.nan_to_num(image, nan=0, posinf=0, neginf=0)
    shrink = max(round(max(image.shape) / COARSE_SIDE), 1)
    if min(image.shape) < 16 * shrink:
        return None
    small = binned(image, shrink)
    stretch = np.eye(2) if matrix is None else polar(matrix / np.sqrt(abs(np.linalg.det(matrix))))[1]
    rays = _Rays(image, field_of(small), shrink, stretch)
    limbs: list[Limb] = []
    for edges, by_texture, model in _attempts(small):
        for rough in _rough_ellipses(edges @ stretch, model, small.shape):
            ellipse = rough.transformed(np.linalg.inv(stretch))
            limb = rays.follow(ellipse, by_texture) if _holds_a_disk(small, rays.field, ellipse) else None
            if limb is not None and limb.coverage > LEAST_COVERAGE and limb.roundness > DOUBTFUL:
                limbs.append(limb)
        if not thorough or ((best := _innermost(limbs)) is not None and best.roundness > CLEAR):
            break
    return _innermost(limbs)


def _innermost(limbs: list[Limb]) -> Limb | None:
    """Of the well-supported limbs, the best fit to the innermost edge."""
    most = max((limb.coverage for limb in limbs), default=0)
    supported = [limb for limb in limbs if limb.coverage > 0.8 * most]
    smallest = min((limb.ellipse.radius for limb in supported), default=0)
    inner = [limb for limb in supported if limb.ellipse.radius < 1.02 * smallest]
    return max(inner, key=lambda limb: limb.coverage, default=None)


def _attempts(small: np.ndarray) -> Iterator[tuple[np.ndarray, bool, type[Ellipse]]]:
    """Edge points, whether they are of the texture, and a model. A circle is far quicker to find than an ellipse."""
    tried = []
    for picture, by_texture in _pictures(small):
        tried.append((_edge_points(picture), by_texture))
        yield *tried[-1], Circle
    for edges, by_texture in tried:
        yield edges, by_texture, Ellipse


def _pictures(small: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """The image; then without thin lines and fibrils; then its texture, for a sky that is as bright as the disk."""
    yield small, False
    yield cv2.medianBlur(small, 5), False
    texture = _texture(small)
    yield cv2.medianBlur(np.minimum(texture, 0.3 * np.percentile(texture, 75)), 5), True


def _texture(small: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((2, 2), "u1"))


def _edge_points(picture: np.ndarray) -> np.ndarray:
    """Positions (x, y) on the strongest edges that are not straight, as borders and the ends of a region scan are."""
    low, high = np.percentile(picture, [1, 99])
    grey = cv2.GaussianBlur(np.clip((picture - low) * (255 / max(high - low, 1e-30)), 0, 255), (0, 0), 1)
    dx, dy = cv2.spatialGradient(grey.astype("u1"))
    edges = cv2.Canny(dx, dy, 25, 50, L2gradient=True)
    shortest = max(picture.shape) // 4
    lines = cv2.HoughLinesP(edges, 1, np.radians(0.5), shortest, minLineLength=shortest, maxLineGap=2)
    if lines is not None:
        cv2.polylines(edges, list(lines.reshape(-1, 2, 2)), False, (0,), 3)
    rows, columns = np.nonzero(edges)
    strongest = np.argsort(-np.hypot(dx[rows, columns], dy[rows, columns]), kind="stable")[:2400:3]
    return np.c_[columns, rows][strongest].astype(float)


def _rough_ellipses(points: np.ndarray, model: type[Ellipse], shape: tuple[int, ...]) -> Iterator[Ellipse]:
    """A few ellipses along which many of the points lie."""

    def could_be_the_sun(ellipse: Ellipse, _: np.ndarray | None = None) -> bool:
        return 0.1 * min(shape) < ellipse.radius < 1.5 * max(shape) and ellipse.ovalness < MOST_OVAL

    fewest = 15
    for _ in range(3):
        if len(points) < fewest:
            return
        sample = 3 if model is Circle else 5
        trials = min(int(3 * (len(points) / fewest) ** sample), 200)  # enough to draw from `fewest` inliers thrice
        with ignoring(UserWarning):  # that nothing was found
            found, inliers = ransac(
                points, model, sample, 1.2, None, could_be_the_sun, trials, stop_probability=0.99, rng=0
            )
        if found is None or inliers.sum() < fewest or not could_be_the_sun(found):
            return
        yield found
        if model is Ellipse:  # five points are seldom drawn from the limb where a field stop's edge is the stronger
            counts, edges = np.histogram(found.distances(points), 9, (0.8, 0.98))
            if counts.max() >= max(fewest, inliers.sum() // 4):
                size = edges[counts.argmax()] + 0.01
                yield found.transformed(size * np.eye(2), (1 - size) * found.center)
        # What rivals a limb is a ring near it, not the features well inside.
        points, fewest = points[~inliers & (found.distances(points) > 0.8)], max(fewest, inliers.sum() // 2)


def _holds_a_disk(small: np.ndarray, field: np.ndarray, ellipse: Ellipse) -> bool:
    """Whether the inside is brighter than the outside, or else rougher: a sunspot's is neither."""
    distance = ellipse.distances(np.stack(np.meshgrid(*map(np.arange, small.shape[::-1])), -1))
    inside, outside = (distance < 0.9) & field, distance > 1.03
    if inside.sum() < 20 or outside.sum() < 20:
        return False
    level, texture = np.median(small[inside]), _texture(small)
    is_brighter = level - np.percentile(small[outside], 25) > 0.3 * abs(level)
    return bool(is_brighter or np.median(texture[outside]) <= 0.6 * np.median(texture[inside]))


@dataclass(frozen=True)
class _Rays:
    """Measures the limb at full resolution. ``field`` is on the grid binned by ``shrink``."""

    image: np.ndarray
    field: np.ndarray
    shrink: int
    stretch: np.ndarray

    def follow(self, rough: Ellipse, by_texture: bool) -> Limb | None:
        """The limb near an ellipse of the binned grid."""
        ellipse = rough.transformed(self.shrink * np.eye(2), (self.shrink - 1) / 2)
        reach = max(0.025 * rough.radius, 3.5) * self.shrink
        for _ in range(3):
            limb = self._fit(*self._edge(ellipse, reach, by_texture))
            if limb is None or limb.roundness < DOUBTFUL / 2:
                return None
            before, ellipse = ellipse, limb.ellipse
            if abs(ellipse.center - before.center).max() + abs(ellipse.axes - before.axes).max() < reach / 4:
                break
        return limb

    def _edge(self, ellipse: Ellipse, reach: float, by_texture: bool) -> tuple[np.ndarray, np.ndarray]:
        """The steepest point (x, y) of each ray that is in view, and how steep it is."""
        angle = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
        directions = np.c_[np.cos(angle), np.sin(angle)] @ ellipse.axes / ellipse.radius
        steps = ellipse.radius + np.arange(-reach, reach, 0.5)
        inner, outer = (ellipse.center + step * directions for step in (steps[0], steps[-1]))
        last = np.array(self.image.shape[::-1]) - 1
        in_view = ((np.minimum(inner, outer) >= 0) & (np.maximum(inner, outer) <= last)).all(1)
        in_view &= ndimage.map_coordinates(self.field, inner.T[::-1] / self.shrink, order=0, mode="nearest")
        if not in_view.any():
            return np.empty((0, 2)), np.empty(0)
        directions = directions[in_view]
        where = (ellipse.center + steps[:, None] * directions[:, None]).astype("f4")
        rays = cv2.remap(self.image, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if by_texture:
            rays = abs(rays - rays[:, -1:])
            rays = np.minimum(np.maximum.accumulate(rays[:, ::-1], axis=1)[:, ::-1], 0.5 * np.median(rays[:, 0]))
        slope = ndimage.gaussian_filter1d(rays, max(ellipse.radius / 400, 1.5), order=1, mode="nearest")
        # The limb is a rise where the sky is bright, and in GONG's pictures, which brighten all that lies beyond it.
        if np.median(slope.max(1)) < -np.median(slope.min(1)):
            slope = -slope
        peak = slope[:, 1:-1].argmax(1) + 1
        before, at, after = (slope[np.arange(len(peak)), peak + step] for step in (-1, 0, 1))
        edge = steps[peak] + 0.5 * np.clip((after - before) / np.maximum(2 * (2 * at - before - after), 1e-20), -1, 1)
        # A ray that is steepest at either end has only a gradient in it, and no edge.
        return ellipse.center + edge[:, None] * directions, at * (abs(steps[peak] - ellipse.radius) < 0.8 * reach)

    def _fit(self, points: np.ndarray, steepness: np.ndarray) -> Limb | None:
        if len(points) < LEAST_COVERAGE * RAYS:
            return None
        # CHASE's raster bends its limb by up to 1 %, so rays are clipped by their own scatter: a fixed, tight cut
        # would centre the fit on whichever stretch happens to be roundest.
        points, seen = points[steepness > max(0.15 * np.percentile(steepness, 75), 0)] @ self.stretch, len(points)
        kept = points
        for _ in range(5):
            if len(kept) < 20:
                return None
            ellipse: Ellipse = Circle.from_estimate(kept)
            angles = np.sort(np.arctan2(*(kept - ellipse.center).T))
            if np.diff(angles, append=angles[0] + 2 * np.pi).max() < WIDEST_GAP:
                ellipse = Ellipse.from_estimate(kept)
            residuals = ellipse.residuals(points)
            kept = points[~sigma_clip(residuals, 3, maxiters=3).mask]
        count = np.count_nonzero(abs(residuals) < max(0.007 * ellipse.radius, 1.0))
        back, scatter = np.linalg.inv(self.stretch), float(ellipse.residuals(kept).std())
        return Limb(ellipse.transformed(back), count / seen, count / RAYS, kept @ back, scatter)
