"""Masks as people make them: painted, resized or saved as JPEG, and sometimes upside down."""

import numpy as np

from chasefil.exceptions import InputError
from chasefil.filaments.pieces import label_filaments
from chasefil.geometry.disk import Disk
from chasefil.preprocessing.darkness import Darkness

#: The fraction of marked pixels that touch another value. Labels that abut give a few per cent, and soft edges half.
SOFT_EDGES = 0.15
WHITES = (254, 255, 65535)
#: Mean `Darkness`. Masks of real filaments have over 1.2, and the same masks flipped 0.15 to 0.4.
NOT_DARK, DARK = 0.5, 1.0
#: One or two masks may well be of something else, such as a filament that has moved out of line centre.
SEVERAL, SIZEABLE = 5, 1000.0  # filaments, and arcsec²
_FLIPS = {
    "upside down; an array must have row 0 at the bottom, so pass mask[::-1], or the path of its picture": (1, -1),
    "mirrored; pass mask[:, ::-1]": (-1, 1),
    "turned by 180 degrees; pass mask[::-1, ::-1]": (-1, -1),
}


def marked_in(values: np.ndarray) -> np.ndarray:
    """The pixels that a mask marks. Soft edges are cut half way."""
    return values > (values.max() / 2 if _is_soft(values) else 0)


def _is_soft(values: np.ndarray) -> bool:
    marked = values > 0
    pairs = ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]))
    mixed = sum(np.count_nonzero(marked[a] & marked[b] & (values[a] != values[b])) for a, b in pairs)
    return bool(mixed > 2 * SOFT_EDGES * np.count_nonzero(marked))


def labels_of(values: np.ndarray, disk: Disk) -> np.ndarray:
    """A mask as a label image. One with several values above zero is one already, unless they are shades of paint."""
    marked = values > 0
    numbers = np.unique(values[marked])
    if len(numbers) < 2:
        return label_filaments(marked, disk.scale)
    if (numbers % 1).any() and np.median(values[values > numbers[-1] / 2]) < 0.8 * numbers[-1]:
        raise InputError("a mask must hold booleans or whole label numbers; threshold it first, as in mask > 0.5")
    if _is_soft(values) or (numbers % 1).any() or (numbers[-1] in WHITES and len(numbers) < 128):
        return label_filaments(marked_in(values), disk.scale)
    if numbers[-1] > 2**24:
        raise InputError("a mask's labels must be under 2**24")
    return np.where(marked, values, 0).astype("i4")


def check_lies_on_dark(labels: np.ndarray, disk: Disk, darkness: Darkness) -> None:
    """Refuse a mask that cannot be of this image's filaments. Prominences, off the disk, do not count."""
    rows, columns = np.nonzero(labels)
    on_disk = disk.mu(rows, columns) > 0
    pixels = np.c_[columns, rows][on_disk]
    if len(pixels) * disk.scale**2 < SIZEABLE or darkness.mean_at(pixels) >= NOT_DARK:
        return
    middle = (np.array(disk.shape[::-1]) - 1) / 2
    flipped = {text: darkness.mean_at(middle + (pixels - middle) * signs) for text, signs in _FLIPS.items()}
    likely = max(flipped, key=flipped.__getitem__)
    if flipped[likely] > DARK:
        raise InputError(f"the mask lies on no dark pixels, and is probably {likely}")
    if len(np.unique(labels[rows, columns][on_disk])) >= SEVERAL and darkness.levels.max() > 2 * DARK:
        raise InputError("the mask lies on no dark pixels, however it is flipped: is it of another image?")
