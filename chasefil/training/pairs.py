"""Images with their labels: finding, pairing and splitting them."""

import os
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sunpy.map import GenericMap

from chasefil._util.files import PathLike
from chasefil.exceptions import InputError
from chasefil.filaments.masks import check_lies_on_dark, labels_of, marked_in
from chasefil.preprocessing.darkness import Darkness
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.readers.fits_files import is_fits
from chasefil.readers.images import files_by_stem, read_image, read_mask_values, stem_of
from chasefil.readers.names import time_in_name
from chasefil.readers.observations import mask_values
from chasefil.training.coco import Outlines, read_coco

__all__ = ["Images", "Labels", "Pair", "find_pairs", "flat_image_of", "split"]

Images = PathLike | Sequence[GenericMap | PathLike]
Labels = PathLike | Sequence[GenericMap | np.ndarray | PathLike]

# A picture's date sets only its plate scale, and by under 2 %. On this day the Sun is at its mean distance.
_ANY_DATE = "2000-04-04T12:00:00"


def flat_image_of(image: GenericMap | PathLike) -> FlatImage:
    """Read and flatten an image to train or score on, for which a picture needs no date."""
    is_undated = (
        isinstance(image, str | os.PathLike) and not is_fits(Path(image)) and time_in_name(Path(image).name) is None
    )
    return FlatImage.of(read_image(image, date=_ANY_DATE if is_undated else None))


class Pair(NamedTuple):
    """An image and its label, each a file or already in memory."""

    name: str
    image: GenericMap | PathLike
    label: GenericMap | np.ndarray | PathLike | Outlines

    def read(self) -> tuple[FlatImage, np.ndarray]:
        """Give the flattened image and its label image, with a number for each filament."""
        flat = flat_image_of(self.image)
        if isinstance(self.label, Outlines):
            label = self.label.labels()
        elif isinstance(self.label, str | os.PathLike):
            label = read_mask_values(self.label)
        else:
            label = np.nan_to_num(self.label.data if isinstance(self.label, GenericMap) else self.label)
        if label.shape != flat.usable.shape:
            raise InputError(f"{self.name}: the label's shape is {label.shape}, and the image's {flat.usable.shape}")
        if isinstance(self.image, GenericMap) and isinstance(self.label, GenericMap):
            mask_values(self.label, self.image, flat.disk)  # refuses another WCS
        if not flat.usable.any():
            raise InputError(f"{self.name}: the image shows none of the solar disk")
        try:
            if not isinstance(self.label, Outlines):
                marked = marked_in(label)
                label = labels_of(marked if (label[marked] % 1).any() else label * marked, flat.disk)
            check_lies_on_dark(label, flat.disk, Darkness.of(flat))
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        return flat, label


def find_pairs(images: Images, labels: Labels) -> list[Pair]:
    """Pair a folder's images with a folder's masks or a COCO file's entries by stem, or two sequences by position."""
    if isinstance(images, str | os.PathLike) and isinstance(labels, str | os.PathLike) and Path(labels).is_file():
        image_files = files_by_stem(Path(images))
        entries = sorted(
            ((stem_of(Path(name)), outlines) for name, outlines in read_coco(Path(labels))), key=itemgetter(0)
        )
        # One file often lists the images of several folders, such as those for training and those for a test.
        pairs = [Pair(stem, image_files[stem], outlines) for stem, outlines in entries if stem in image_files]
        if entries and not pairs:
            raise InputError(f"{labels}: none of its images, such as {entries[0][0]}, is in {images}")
    elif isinstance(images, str | os.PathLike) and isinstance(labels, str | os.PathLike):
        image_files, label_files = files_by_stem(Path(images)), files_by_stem(Path(labels))
        if unmatched := sorted(label_files.keys() - image_files.keys()):
            raise InputError(f"{label_files[unmatched[0]]}: no image in {images} has this stem")
        pairs = [Pair(stem, image_files[stem], label_files[stem]) for stem in sorted(label_files)]
    elif isinstance(images, list | tuple) and isinstance(labels, list | tuple) and len(images) == len(labels):
        pairs = [Pair(f"image {index}", *pair) for index, pair in enumerate(zip(images, labels, strict=True))]
    else:
        raise InputError(
            "images and labels must be two folders, a folder and a COCO file, or two lists of the same length"
        )
    if not pairs:
        raise InputError(f"there are no labels to train on in {labels}")
    return pairs


def split(pairs: Sequence[Pair], validated: bool, tested: bool) -> tuple[list[Pair], list[Pair], list[Pair]]:
    """Give the training, validation and test pairs.

    As in Zheng et al. 2024, the third of every six validates and the sixth tests, so each set spans the whole
    period. Fewer than three pairs therefore all train. Several labellers' pairs of one image count as one.
    """
    training: list[Pair] = []
    validation: list[Pair] = []
    test: list[Pair] = []
    roles = [
        training,
        training,
        validation if validated else training,
        training,
        training,
        test if tested else training,
    ]
    for index, (_, of_one_image) in enumerate(groupby(pairs, attrgetter("name"))):
        roles[index % 6].extend(of_one_image)
    return training, validation, test
