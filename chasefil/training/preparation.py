"""From a labelled image to the examples that the loop trains on."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from chasefil.preprocessing.flat_image import FlatImage
from chasefil.segmentation.recipes import Recipe
from chasefil.segmentation.views import View
from chasefil.training.alterations import altered
from chasefil.training.example import Example

__all__ = ["altered_examples", "example_of", "labelled_examples", "spilled"]

# More images than this differ enough among themselves, so each is used either clean or altered.
_MANY = 100


def example_of(flat: FlatImage, labels: np.ndarray, kind: str, finer: int = 1) -> Example:
    """Give an image in this kind of view, with labels from its own grid or one that is ``finer`` times finer."""
    view = View.of(flat, kind)
    working = view.to_working(labels, finer) * view.to_working(flat.usable)
    return Example(view.planes.astype(np.float16), working.astype(np.float16))


def altered_examples(
    flat: FlatImage, labels: np.ndarray, kind: str, copies: int, random: np.random.Generator
) -> Iterator[Example]:
    """Give altered copies of an image, each with the labels of the clean one."""
    for _ in range(copies):
        copy, factor = altered(flat, random)
        if copy.usable.any():
            yield example_of(copy, labels, kind, factor)


def labelled_examples(
    images: Iterable[tuple[FlatImage, np.ndarray]], count: int, recipe: Recipe, random: np.random.Generator
) -> Iterator[Example]:
    """Give the examples of ``count`` labelled images: half of the samples come from altered copies."""
    for index, (flat, labels) in enumerate(images):
        is_either = recipe.altered > 0 and count > _MANY
        if not (is_either and index % 2):
            yield example_of(flat, labels, recipe.view)
        copies = index % 2 if is_either else recipe.altered
        for example in altered_examples(flat, labels, recipe.view, copies, random):
            yield example._replace(share=1 / copies)


def spilled(examples: Iterable[Example], path: Path) -> list[Example]:
    """Write examples into one file, and give ones that read it, so that thousands need little memory."""
    layout = []
    with path.open("wb") as file:
        for example in examples:
            stack = np.concatenate([example.planes, example.label[None]], dtype=np.float16)
            layout.append((file.tell() // stack.itemsize, stack.shape, example.share))
            stack.tofile(file)
    values = np.memmap(path, np.float16, "r") if layout else np.zeros(0)
    stacks = ((values[start : start + np.prod(shape)].reshape(shape), share) for start, shape, share in layout)
    return [Example(stack[:-1], stack[-1], share) for stack, share in stacks]
