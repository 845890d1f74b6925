"""Images with their labels: finding, pairing and splitting them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sunpy.map import GenericMap

from chasefil._util.files import PathLike
from chasefil.exceptions import InputError
from chasefil.filaments.masks import check_lies_on_dark, marked_in
from chasefil.filaments.pieces import label_filaments
from chasefil.preprocessing.darkness import Darkness
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.readers.images import files_by_stem, read_image, read_mask_values
from chasefil.readers.observations import mask_values
from chasefil.segmentation.views import View
from chasefil.training.augmentation import Example

__all__ = ["Images", "Labels", "Pair", "find_pairs", "split"]

Images = PathLike | Sequence[GenericMap | PathLike]
Labels = PathLike | Sequence[GenericMap | np.ndarray | PathLike]


class Pair(NamedTuple):
    """An image and its label, each a file or already in memory."""

    name: str
    image: GenericMap | PathLike
    label: GenericMap | np.ndarray | PathLike

    def read(self) -> tuple[FlatImage, np.ndarray]:
        """Give the flattened image and the boolean label, on one grid."""
        flat = FlatImage.of(read_image(self.image))
        if isinstance(self.label, str | os.PathLike):
            label = marked_in(read_mask_values(self.label))
        else:
            label = marked_in(np.nan_to_num(self.label.data if isinstance(self.label, GenericMap) else self.label))
        if label.shape != flat.usable.shape:
            raise InputError(f"{self.name}: the label's shape is {label.shape}, and the image's {flat.usable.shape}")
        if isinstance(self.image, GenericMap) and isinstance(self.label, GenericMap):
            mask_values(self.label, self.image, flat.disk)  # refuses another WCS
        if not flat.usable.any():
            raise InputError(f"{self.name}: the image shows none of the solar disk")
        try:
            check_lies_on_dark(label_filaments(label, flat.disk.scale), flat.disk, Darkness.of(flat))
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        return flat, label

    def example(self, kind: str) -> Example:
        """Give the pair as the network sees it, in half precision so that long series fit in memory."""
        flat, label = self.read()
        view = View.of(flat, kind)
        return Example(view.planes.astype(np.float16), view.to_working(label & flat.usable))


def find_pairs(images: Images, labels: Labels) -> list[Pair]:
    """Pair the files of two folders by stem, in order of name, or the items of two sequences by position."""
    if isinstance(images, str | os.PathLike) and isinstance(labels, str | os.PathLike):
        image_files, label_files = files_by_stem(Path(images)), files_by_stem(Path(labels))
        if unmatched := sorted(label_files.keys() - image_files.keys()):
            raise InputError(f"{label_files[unmatched[0]]}: no image in {images} has this stem")
        pairs = [Pair(stem, image_files[stem], label_files[stem]) for stem in sorted(label_files)]
    elif isinstance(images, list | tuple) and isinstance(labels, list | tuple) and len(images) == len(labels):
        pairs = [Pair(f"image {index}", *pair) for index, pair in enumerate(zip(images, labels, strict=True))]
    else:
        raise InputError("images and labels must be two folders, or two lists of the same length")
    if not pairs:
        raise InputError(f"there are no labels to train on in {labels}")
    return pairs


def split(pairs: Sequence[Pair], validated: bool, tested: bool) -> tuple[list[Pair], list[Pair], list[Pair]]:
    """Give the training, validation and test pairs.

    As in Zheng et al. 2024, the third of every six validates and the sixth tests, so each set spans the whole
    period. Fewer than three pairs therefore all train.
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
    for index, pair in enumerate(pairs):
        roles[index % 6].append(pair)
    return training, validation, test
