"""From a filament's pixels to its centre line and side branches. All lengths are in pixels."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from chasefil._util.boxes import distance_from
from chasefil.filaments import curves

MARGIN = 3
SPECK = 64  # pixels of a box: a thresholded image has thousands of pieces this small, in few shapes
#: A hole this large, beside the filament's own area, makes it a loop; a smaller one is a gap between threads.
LOOP_HOLE = 0.3


@dataclass(frozen=True)
class CenterLine:
    """Points (x, y) about a pixel apart from tip to tip, each side branch from its root outwards, and the skeleton."""

    points: np.ndarray
    branches: list[np.ndarray]
    skeleton: np.ndarray


def center_line(mask: np.ndarray, smoothing: float) -> CenterLine:
    """The longest path through a mask's skeleton, centred, smoothed and carried out to the tips."""
    if mask.size <= SPECK:
        return _of_speck(mask.tobytes(), mask.shape, smoothing)
    return _traced(mask, smoothing)


@lru_cache(4096)
def _of_speck(pixels: bytes, shape: tuple[int, ...], smoothing: float) -> CenterLine:
    return _traced(np.frombuffer(pixels, bool).reshape(shape), smoothing)


def _traced(mask: np.ndarray, smoothing: float) -> CenterLine:
    body = _solid(np.pad(mask, MARGIN))
    depth = distance_from(~body)
    soft = cv2.GaussianBlur(body.astype("f4"), (0, 0), 0.6)
    rows, columns = np.nonzero(skeletonize(body))
    if not len(rows):  # thinning can erase a tiny square whole
        rows, columns = np.nonzero(depth == depth.max())
    nodes, node_depth = np.c_[columns, rows].astype(float), depth[rows, columns]
    tree = _spanning_tree(nodes, node_depth)
    path = _longest_path(tree)
    trunk = _without_forks(path, nodes, node_depth)

    if len(trunk) > 2 and curves.arc_lengths(nodes[trunk])[-1] > node_depth[trunk].max():
        sigma = max(smoothing, 2.0, 0.7 * float(np.median(node_depth[trunk])))
        points = curves.smoothed(curves.resampled(nodes[trunk], 1), sigma)
        points = _to_tips(curves.smoothed(_centred(points, soft, depth), sigma), soft)
        # A straight run to each tip drifts off a bend, so all but its last stretch is centred once more.
        trim = min(int(0.8 * np.median(node_depth[trunk])) + 1, (len(points) - 2) // 2)
        points = points[trim : len(points) - trim]
        points = _to_tips(curves.smoothed(_centred(points, soft, depth), 0.7 * sigma), soft)
    else:  # a blob, whose skeleton says nothing of its direction
        pixels = np.argwhere(body)[:, ::-1].astype(float)
        middle = pixels.mean(0, keepdims=True)
        points = middle if curves.sample(soft, middle)[0] > 0.5 * soft.max() else nodes[[node_depth.argmax()]]
        points = _to_tips(points + 0.1 * np.outer([-1, 1], curves.principal_axis(pixels)[0]), soft)
    branches = [_with_tip(branch, soft) - MARGIN for branch in _side_branches(tree, path, nodes, node_depth, smoothing)]
    return CenterLine(points - MARGIN, branches, nodes - MARGIN)


def _solid(mask: np.ndarray) -> np.ndarray:
    """One connected body: the pieces bridged by the shortest set of links, and the small holes filled."""
    body = mask.astype("u1")
    count, pieces = cv2.connectedComponents(body)
    if count > 2:
        edges = np.argwhere((body > 0) & (cv2.erode(body, np.ones((3, 3), "u1")) == 0))
        owners = pieces[tuple(edges.T)]
        joined = owners == owners[0]
        while not joined.all():
            gaps, nearest = KDTree(edges[joined]).query(edges[~joined])
            ends = [edges[joined][nearest[gaps.argmin()]], edges[~joined][gaps.argmin()]]
            # The link runs between the middles of the two ends, so that the spine need not swerve to a corner.
            start, stop = (_middle_near(end, pieces)[::-1].tolist() for end in ends)
            cv2.line(body, start, stop, (1,), 3)
            joined |= owners == pieces[tuple(ends[1])]
    count, spaces, stats, _ = cv2.connectedComponentsWithStats(1 - body, connectivity=4)
    small = stats[:, cv2.CC_STAT_AREA] < LOOP_HOLE * np.count_nonzero(body)
    small[spaces[0, 0]] = False
    return (body > 0) | small[spaces]


def _middle_near(end: np.ndarray, pieces: np.ndarray, reach: int = 10) -> np.ndarray:
    corner = np.maximum(end - reach, 0)
    around = pieces[corner[0] : end[0] + reach + 1, corner[1] : end[1] + reach + 1]
    own = np.argwhere(around == pieces[tuple(end)]) + corner
    return own[np.linalg.norm(own - own.mean(0), axis=1).argmin()]


def _spanning_tree(nodes: np.ndarray, depth: np.ndarray) -> sparse.csr_array:
    """The skeleton as a tree weighted by length. A loop is cut where the filament is thinnest."""
    first, second = KDTree(nodes).query_pairs(1.5, output_type="ndarray").T.astype("i4")
    shape = (len(nodes), len(nodes))
    thinness = sparse.csr_array((1 / (depth[first] + depth[second]), (first, second)), shape)
    tree = csgraph.minimum_spanning_tree(thinness).tocoo()
    # With each link both ways, no search has to transpose it.
    ends = np.concatenate([tree.row, tree.col]), np.concatenate([tree.col, tree.row])
    return sparse.csr_array((np.linalg.norm(nodes[ends[0]] - nodes[ends[1]], axis=1), ends), shape)


def _longest_path(tree: sparse.csr_array) -> np.ndarray:
    end = 0
    for _ in range(2):  # in a tree, the node farthest from any other is an end of the longest path
        distance, previous = csgraph.dijkstra(tree, indices=end, return_predecessors=True)
        end = int(np.nan_to_num(distance, posinf=-1).argmax())
    return _walk_back(end, previous)


def _walk_back(node: int, previous: np.ndarray) -> np.ndarray:
    path, steps = [node], previous.tolist()
    while steps[path[-1]] >= 0:
        path.append(steps[path[-1]])
    return np.array(path)


def _without_forks(path: np.ndarray, nodes: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The path less its ends, where a skeleton veers into a corner up to √2 half-widths from the axis."""
    along = curves.arc_lengths(nodes[path])
    first = np.flatnonzero(along <= 1.6 * depth[path] + 1)[-1]
    last = np.flatnonzero(along[-1] - along <= 1.6 * depth[path] + 1)[0]
    return path[first : last + 1]


def _centred(points: np.ndarray, soft: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Points moved to the middle of the filament's cross-section: a skeleton is bound to whole pixels."""
    normals = curves.left_of(curves.tangents(points))
    reach = ndimage.uniform_filter1d(curves.sample(depth, points), 9, mode="nearest") + 2
    offsets = reach[:, None] * np.linspace(-1, 1, 31)
    weights = curves.sample(soft, points[:, None] + offsets[..., None] * normals[:, None])
    return points + normals * ((weights * offsets).sum(1) / (weights.sum(1) + 0.1))[:, None]


def _to_tips(points: np.ndarray, soft: np.ndarray) -> np.ndarray:
    backward, forward = curves.tangents(points)[[0, -1]] * [[-1], [1]]
    return curves.resampled(np.vstack([_tip(points[0], backward, soft), points, _tip(points[-1], forward, soft)]), 1)


def _tip(point: np.ndarray, direction: np.ndarray, soft: np.ndarray) -> np.ndarray:
    """Where a ray from inside the filament leaves it."""
    steps = np.arange(0, np.hypot(*soft.shape), 0.25)
    values = curves.sample(soft, point + steps[:, None] * direction)
    half = np.maximum.accumulate(values) / 2
    outside = int(np.argmax(values <= half))
    if outside == 0:
        return point
    return point + direction * np.interp(half[outside], values[[outside, outside - 1]], steps[[outside, outside - 1]])


def _side_branches(
    tree: sparse.csr_array, path: np.ndarray, nodes: np.ndarray, depth: np.ndarray, shortest: float
) -> list[np.ndarray]:
    """The branches that stand out from the body by ``shortest``, and by most of its half-width."""
    if len(path) == len(nodes):
        return []
    distance, previous, roots = csgraph.dijkstra(tree, indices=path, return_predecessors=True, min_only=True)
    aside = np.flatnonzero(np.isfinite(distance) & (distance > 0))
    count, owner = csgraph.connected_components(tree[aside][:, aside], directed=False)
    branches = []
    for branch in range(count):
        members = aside[owner == branch]
        leaf = members[distance[members].argmax()]
        root_depth = depth[roots[leaf]]
        if distance[leaf] + depth[leaf] - root_depth > max(shortest, 0.7 * root_depth, 3):
            branches.append(nodes[_walk_back(leaf, previous)[::-1]])
    return branches


def _with_tip(branch: np.ndarray, soft: np.ndarray) -> np.ndarray:
    direction = curves.tangents(branch[[(len(branch) - 1) // 2, -1]])[0]
    return np.vstack([branch, _tip(branch[-1], direction, soft)])
