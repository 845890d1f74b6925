"""Telling an H-alpha image from the others that look like one: white light, Ca II and negatives."""

from itertools import pairwise

import cv2
import numpy as np
from skimage.measure import label, regionprops

from chasefil._util.boxes import binned
from chasefil.exceptions import InputError, NotHalphaError
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.quality import structure_tensor

_LEAST_TEXTURE = 0.002  # real H-alpha frames have 0.004 or more, and real continuum ones 0.0013 or less
_DRAWN_TEXTURE = 0.0003  # no photograph is so smooth, and a drawing is whatever its maker says
# In H-alpha, the plage around a sunspot is about as bright as the spot is dark. Faculae are ten times fainter.
_MOST_SPOT_OVER_PLAGE = 6.0
# The brightest 2 % of the detail over the darkest 2 %. Real H-alpha frames reach 1.4; Ca II has little that is dark.
_MOST_SKEW = 1.7
#: Over the brightness of disk centre. An image with a darker limb and sky than this is plainly a positive.
_DARKENED, _DARK_SKY = 0.9, 0.6
# A plain filament is this dark, so many arcsec long, and so many times longer than wide. No sunspot is all three.
_DEPTH, _LENGTH, _ELONGATION = 0.08, 80.0, 4.0


def check_looks_like_halpha(flat: FlatImage) -> None:
    """Refuse a disk that is not a positive H-alpha image. Under half of a disk is too little to judge, and passes."""
    if flat.usable_share < 0.5:
        return
    relative, usable, factor = flat.coarse
    disk = flat.disk.binned(factor)
    mu = disk.mu()
    inside = usable & (mu > 0.5)
    smooth = [cv2.GaussianBlur(relative, (0, 0), sigma / disk.scale) for sigma in (4, 12)]
    detail = (smooth[0] - smooth[1])[inside]
    texture = np.median(abs(detail))
    if texture < _DRAWN_TEXTURE:
        return
    # Taking the brightest of each neighbourhood leaves sunspots, and takes away lettering and dust.
    spots = 1 - np.quantile(cv2.dilate(relative, np.ones((4, 4), "u1"))[inside], 1e-4)
    plage = np.quantile(smooth[0][inside], 1 - 1e-4) - 1
    is_photosphere = texture < _LEAST_TEXTURE or spots > _MOST_SPOT_OVER_PLAGE * plage
    if is_photosphere and not _has_filament(smooth[0], inside, disk.scale):
        raise NotHalphaError("this is not an H-alpha image: it shows no chromosphere, like white light or a continuum")
    if _is_negative(flat, mu, inside):
        raise InputError("this looks like a negative, with bright filaments and dark plage; invert it")
    is_clouded = flat.light is not None and flat.light.is_clouded
    # Dark lettering leaves bright halos in the detail, and plage alone skews the brightness, so both must agree.
    is_bright = _is_skewed(detail) and _is_skewed(smooth[0][inside]) and not (is_photosphere or is_clouded)
    if is_bright and not _has_filament(smooth[0], inside, disk.scale):
        raise NotHalphaError("this is not an H-alpha image: its network and plage are as bright as in Ca II")


def _is_skewed(values: np.ndarray) -> bool:
    darkest, middle, brightest = np.quantile(values, [0.02, 0.5, 0.98])
    return bool(brightest - middle > _MOST_SKEW * (middle - darkest))


def _is_negative(flat: FlatImage, mu: np.ndarray, inside: np.ndarray) -> bool:
    """Weigh the limb, the sky and the shapes on the disk. Each alone is misled by some way of processing pictures."""
    relative, usable, factor = flat.coarse
    data = np.nan_to_num(binned(flat.data, factor))
    centre = np.median(data[inside & (mu >= np.median(mu[inside]))])
    limb, sky = (
        float(np.median(data[where]) / centre) if where.any() else 1.0 for where in (usable & (mu < 0.4), mu == 0)
    )
    if limb < _DARKENED and sky < _DARK_SKY:
        return False
    # The limb and the sky each count about as much as the shapes do. A grey sky says nothing.
    evidence = 0.2 * (1 - min(limb, 1.5)) + 0.1 * (sky < _DARK_SKY) - 0.08 * (sky > 1 / _DARK_SKY)
    return evidence + _polarity(relative, inside, flat.disk.scale * factor) < 0


def _has_filament(smooth: np.ndarray, inside: np.ndarray, scale: float) -> bool:
    return any(
        piece.axis_major_length > max(_LENGTH / scale, _ELONGATION * piece.axis_minor_length)
        for piece in regionprops(label(inside & (smooth < 1 - _DEPTH)))
    )


def _polarity(relative: np.ndarray, inside: np.ndarray, scale: float) -> float:
    """About 0.15, and -0.15 in a negative: the darkest features are drawn out, and bright ones outweigh them."""
    sigmas, differences = np.array([3, 6, 12, 24]) / scale, []
    smooth = [cv2.GaussianBlur(relative, (0, 0), sigma) for sigma in sigmas]
    for (finer, coarser), sigma in zip(pairwise(smooth), sigmas[1:], strict=True):
        detail = finer - coarser
        darkest, brightest = np.quantile(detail[inside], [0.002, 0.998])
        alignment = _alignment(detail, sigma)[inside]
        differences.append(alignment[detail[inside] <= darkest].mean() - alignment[detail[inside] >= brightest].mean())
    strong = np.tanh((middle := (smooth[1] - smooth[2])[inside]) / (6 * np.median(abs(middle)) + 1e-9)) ** 3
    return float(np.mean(differences) + 0.5 * strong.mean() / (abs(strong).mean() + 1e-9))


def _alignment(detail: np.ndarray, sigma: float) -> np.ndarray:
    """How far the gradients within ``sigma`` pixels share one direction: the structure tensor's coherence."""
    cosine, sine, total = cv2.split(cv2.GaussianBlur(structure_tensor(detail), (0, 0), sigma))
    return np.asarray(np.hypot(cosine, sine) / total)
