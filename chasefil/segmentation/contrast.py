"""Brightness in units of an image's own texture, so that the telescope and the processing drop out."""

import math

import cv2
import numpy as np

from chasefil._util.boxes import circle

__all__ = ["equalized", "normalized", "resized"]

# Scatter is measured on squares of this many pixels, where seeing and pixel noise matter little.
_BIN = 4
# The σ of the background, in pixels: several times the width of the widest filament.
_BACKGROUND = 80
# Real chromospheres vary by 1 % or more. The floor keeps the rounding noise of a blank disk from being magnified.
_LEAST_SCATTER = 0.004
#: The median size of each octave of detail in the quiet half of a normalised CHASE image, from the finest up.
_OCTAVES = np.array([0.140, 0.127, 0.093, 0.062, 0.044])
# The octave of about 8 to 16 pixels: too coarse for seeing to change, and too fine for cloud.
_STEADY = 3
# An octave's gain beside the steady one's. Finer detail that needs more is lost, and only its noise would rise. The
# coarsest has no noise, and GONG's sharpened pictures need much of it.
_LEAST_GAIN, _MOST_GAINS = 1 / 3, np.array([3, 3, 3, 3, 5])
# Octaves overlap, so the gain of one shows in its neighbours, and later rounds take that back. Many more rounds would
# set neighbouring gains against each other.
_ROUNDS = 3
# In cells of the steady octave: how far the coarsest one spreads a filament, and a bright or dark rim.
_FEATURE_REACH, _RIM_REACH = 3, 9
# The share of the disk that sets the contrast. The rest is left for plage and filaments.
_CALM_SHARE = 0.75
#: The median size of the detail from about 4 to 16 pixels, in the same unit, on that share of the disk.
_COARSE_DETAIL = 0.0905
# The σ, in pixels, over which contrast is levelled: enough for local enhancement, and wider than an active region.
_LEVELLING = 160
# In a field of the first side, in pixels, one filament decides the octaves. From the second, the quiet Sun does.
_TRUSTED_SIDES = (250, 600)
# The steady octave over CHASE's. Under the first there is no chromosphere to go by, as in a drawing with faint noise.
# Real frames have more than the second, even when sharpened twice.
_TRUSTED_TEXTURES = (0.45, 0.57)
_DEEPEST = 4.0  # such an image is scaled so that its darkest point is like a dark real filament


def resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample an image: by averaging where it shrinks, and by cubics where it grows."""
    if image.shape == shape:
        return image
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA if shape < image.shape else cv2.INTER_CUBIC)


def normalized(relative: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Express brightness so that no offset, gain or large-scale gradient of the image changes it."""
    binned, weights = _binned(relative), _binned(usable).astype(np.float32)
    if not weights.any():
        return np.zeros_like(relative)
    scatter = _quiet_scatter(binned, weights)
    limit, level = 1.5 * scatter, np.median(binned[weights > 0])
    # Clipping keeps filaments and plage from dragging the background along, but moves it only so far in a round.
    # It therefore starts within that reach of the plain local mean, however steep the image's gradients are.
    mean = _smoothed(binned - level, weights) + level
    background = np.clip(level, mean - limit, mean + limit)
    for _ in range(3):
        background += _smoothed((binned - background).clip(-limit, limit), weights)
    departure: np.ndarray = cv2.resize(background, relative.shape[::-1])
    np.subtract(relative, departure, out=departure)
    departure /= 3 * scatter
    return departure


def equalized(relative: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Normalise an image, and give each octave of its detail the strength that it has in CHASE, all over the disk.

    The quiet chromosphere is much the same every day, so its octaves measure what seeing, sharpening and local
    contrast enhancement have done to the image. They are those of a Laplacian pyramid (Burt & Adelson 1983).
    """
    plain = normalized(relative, usable)
    plain *= usable
    octaves, rest = _split(plain)
    unrest, inside = _unrest(octaves[_STEADY]), usable[:: 1 << _STEADY, :: 1 << _STEADY] > 0
    quiet = _quiet_half(unrest, inside)
    sizes = _typical_sizes(octaves, quiet)
    texture = sizes[_STEADY] / _OCTAVES[_STEADY]
    side = math.sqrt(np.count_nonzero(usable))
    trust = np.interp(side, _TRUSTED_SIDES, (0, 1)) * np.interp(texture, _TRUSTED_TEXTURES, (0, 1))
    if texture < _TRUSTED_TEXTURES[1]:
        plain *= _DEEPEST / max(-plain.min(), _DEEPEST)
    if trust == 0:
        return plain
    steady = 1 / max(texture, 0.5)
    gains = np.ones(len(_OCTAVES))
    for rounds_left in reversed(range(_ROUNDS)):
        gains = (gains * _OCTAVES / np.maximum(sizes, 1e-6)).clip(steady * _LEAST_GAIN, steady * _MOST_GAINS)
        image = _joined(octaves, rest, gains)
        if rounds_left:
            sizes = _typical_sizes(_split(image)[0], quiet)
    # Where fine detail is lost, no gains fit every octave. The coarser ones then set the unit, place by place.
    quarter = cv2.pyrDown(cv2.pyrDown(image))
    detail = cv2.GaussianBlur(quarter, (0, 0), 0.8) - cv2.GaussianBlur(quarter, (0, 0), 4)
    # Plage and filaments would pass for a stronger enhancement, and so weaken the filaments beside them.
    calm = inside & (unrest <= np.quantile(unrest[inside], _CALM_SHARE))
    calm = resized(calm.astype(np.float32), detail.shape) > 0.5
    image /= cv2.resize(_local_size(abs(detail), calm, _COARSE_DETAIL), image.shape[::-1])
    return image if trust == 1 else cv2.addWeighted(image, trust, plain, 1 - trust, 0)


def _split(image: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Give an image's octaves from the finest up, and the smooth rest."""
    octaves = []
    for _ in _OCTAVES:
        coarser = cv2.pyrDown(image)
        smooth = cv2.pyrUp(coarser, dstsize=image.shape[::-1])
        octaves.append(np.subtract(image, smooth, out=smooth))
        image = coarser
    return octaves, image


def _joined(octaves: list[np.ndarray], rest: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The inverse of `_split`, with a gain for each octave. The rest has that of the coarsest."""
    image = rest * np.float32(gains[-1])
    for octave, gain in zip(octaves[::-1], gains[::-1], strict=True):
        image = cv2.pyrUp(image, dstsize=octave.shape[::-1])
        cv2.scaleAdd(octave, gain, image, dst=image)
    return image


def _unrest(steady: np.ndarray) -> np.ndarray:
    """Give the size of the strongest feature near each cell of the steady octave."""
    return cv2.dilate(cv2.GaussianBlur(abs(steady), (0, 0), 1.2), circle(_FEATURE_REACH))


def _quiet_half(unrest: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Choose the cells of the steady octave that filaments, plage, lettering and the limb disturb least."""
    if not inside.any():
        return inside
    unrest = unrest + unrest.max() * (cv2.erode(inside.view(np.uint8), circle(_RIM_REACH), borderValue=(0,)) == 0)
    return np.asarray(inside & (unrest <= np.median(unrest[inside])))


def _typical_sizes(octaves: list[np.ndarray], quiet: np.ndarray) -> np.ndarray:
    """Give the median size of each octave, in the ``quiet`` cells of the steady one."""
    sizes = []
    for level, octave in enumerate(octaves):
        # An odd step meets both the pixels that the pyramid keeps and those that it interpolates, which differ.
        step = max(octave.shape) // 256 | 1
        cells = np.ix_(*(np.arange(0, side, step) << level >> _STEADY for side in octave.shape))
        values = octave[::step, ::step][quiet[cells]]
        sizes.append(np.median(abs(values)) if values.size else 0)
    return np.array(sizes, float)


def _local_size(sizes: np.ndarray, inside: np.ndarray, typical: float) -> np.ndarray:
    """Give the strength of some detail around each place, over its typical strength."""
    weights, local = inside.astype(np.float32), np.ones_like(sizes)
    for _ in range(3):
        # Filaments and plage are clipped away. For a normal distribution, this clipped mean is 0.94 of the median.
        clipped = np.minimum(sizes / np.float32(typical), 1.5 * local) / 0.94
        local = 1 + _smoothed(clipped - 1, weights, _LEVELLING)  # so that it is 1 where nothing is in reach
    return local.clip(0.5, 2)


def _binned(image: np.ndarray) -> np.ndarray:
    # OpenCV averages several times faster over whole squares, so the odd rows and columns are left out.
    rows, columns = (max(size // _BIN, 1) for size in image.shape)
    return resized(image[: rows * _BIN, : columns * _BIN], (rows, columns))


def _quiet_scatter(binned: np.ndarray, weights: np.ndarray) -> float:
    """Estimate the quiet Sun's standard deviation from the calmest places, since a cut-out may be mostly filament."""
    offsets, inside = binned - 1, weights > 0
    count, total, squares = (
        cv2.blur(plane, (7, 7))[inside] for plane in (weights, weights * offsets, weights * offsets**2)
    )
    variance = np.quantile(squares / count - (total / count) ** 2, 0.15)
    # The factor makes this the robust standard deviation of a whole CHASE disk.
    return max(1.4 * math.sqrt(max(variance, 0)), _LEAST_SCATTER)


def _smoothed(binned: np.ndarray, weights: np.ndarray, sigma: float = _BACKGROUND) -> np.ndarray:
    """Give the weighted Gaussian mean around each bin, for a σ in pixels."""
    total, weight = (cv2.GaussianBlur(_binned(plane), (0, 0), sigma / _BIN**2) for plane in (binned * weights, weights))
    return cv2.resize(total / np.maximum(weight, 1e-3), binned.shape[::-1])
