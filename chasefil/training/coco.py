"""Labels from a COCO file, such as MAGFiLO's or one from `chasefil.export_coco`."""

import json
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pycocotools import mask as run_lengths

from chasefil.exceptions import InputError
from chasefil.readers.checks import check_size, reading

__all__ = ["Outlines", "read_coco"]


@dataclass(frozen=True)
class Outlines:
    """One labeller's filaments in one image, which are drawn only when they are needed."""

    path: Path
    shape: tuple[int, int]
    #: Each filament's polygons or run lengths.
    segmentations: tuple[Any, ...]

    def labels(self) -> np.ndarray:
        """A label image in FITS order, with a number for each filament."""
        labels = np.zeros(self.shape, "i4")
        with reading(self.path, "an outline is not valid COCO"), warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools has one from numpy 2 for every mask
            for number, segmentation in enumerate(self.segmentations, 1):
                labels[run_lengths.decode(self._encoded(segmentation)).view(bool)] = number
        return labels[::-1]

    def _encoded(self, segmentation: Any) -> Any:
        if isinstance(segmentation, list):
            # A polygon of under three points has no area, and pycocotools would take one of two for a box.
            polygons = [points for points in segmentation if len(points) >= 6] or [[0] * 6]
            # It also walks along every edge, and so would fill the memory for one wild point.
            if not abs(np.concatenate(polygons)).max() < 2 * max(self.shape):
                raise InputError("an outline runs far outside its image")
            return run_lengths.merge(run_lengths.frPyObjects(polygons, *self.shape))
        if tuple(segmentation["size"]) != self.shape:
            raise InputError(f"an outline is for {segmentation['size']} pixels, and its image has {self.shape}")
        is_packed = isinstance(segmentation["counts"], str)
        return segmentation if is_packed else run_lengths.frPyObjects(segmentation, *self.shape)


def read_coco(path: Path) -> Iterator[tuple[str, Outlines]]:
    """Give each entry's file name, without its folder, and outlines. An image has an entry for each labeller.

    Every category counts as filament: MAGFiLO's are chiralities.
    """
    with reading(path, "this is not a COCO file of images and their outlines"):
        content, outlines = json.loads(path.read_bytes()), defaultdict(list)
        for annotation in content["annotations"]:
            if not annotation.get("segmentation"):
                raise InputError(f"annotation {annotation.get('id')} has no outline; boxes alone cannot be trained on")
            outlines[str(annotation["image_id"])].append(annotation["segmentation"])
        if unknown := outlines.keys() - {str(image["id"]) for image in content["images"]}:
            raise InputError(f"there are annotations of image {min(unknown)}, which is not listed")
        for image in content["images"]:
            shape = int(image["height"]), int(image["width"])
            check_size(shape)
            # A Windows path takes either kind of slash.
            yield PureWindowsPath(image["file_name"]).name, Outlines(path, shape, tuple(outlines[str(image["id"])]))
