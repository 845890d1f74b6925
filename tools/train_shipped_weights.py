"""Make the shipped weights, and four folds of their recipe, which the ``folds`` check of validation/ scores.

    python tools/train_shipped_weights.py IMAGES LABELS UNLABELLED... OUT

IMAGES and LABELS hold the 14 CHASE images and their masks, and each UNLABELLED folder one telescope's frames. OUT
receives the folds, default0.safetensors to default3.safetensors, and default.safetensors, which belongs in
chasefil/segmentation. The examples take 14 GB there. Running it again does only what is missing from OUT or
unfinished.
"""

import argparse
import os
import re
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle, groupby
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import torch

from chasefil import Augmentation, Recipe
from chasefil._util.files import whole_file
from chasefil.segmentation.decision import Decision
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.devices import choose_device
from chasefil.segmentation.weights import Weights
from chasefil.training.example import Example
from chasefil.training.painting import painted
from chasefil.training.pairs import Pair, find_pairs, flat_image_of
from chasefil.training.preparation import altered_examples, example_of
from chasefil.training.teaching import model_labelled
from chasefil.training.training import fit, resume_file

VIEW = "equalized"
#: No frame of these months is trained on, in any year, so that they can test the result.
HELD_OUT_MONTHS = (3, 6, 8, 11)
#: These months hold a scoring frame of MAGFiLO.
HELD_OUT = ("201104", "201105", "201210", "201302", "201305", "201309")
DECISION = Decision(0.5, 0.8, 110)
TEACHER = Recipe(augmentation=Augmentation(crop=192), steps=3000)
#: The altered copies stand in for most of what is left out of the augmentation.
AGREEMENT = Recipe(
    augmentation=Augmentation(crop=192, spotted=0.08, degraded=0.1, gapped=0.04), steps=18_000, learning_rate=2e-3
)
#: Shares of the samples: CHASE as it is, CHASE altered, the model-labelled frames, and drawn filaments.
SHARES = {"clean": 0.42, "altered": 0.15, "taught": 0.37, "painted": 0.06}
FOLDS = 4
#: What ends a network's file name: the fold that it leaves out. The shipped one has no tag.
TAGS = tuple(map(str, range(FOLDS)))


def store(examples: Iterable[Example], folder: Path, stem: str) -> None:
    """Write examples where every training process can map them into memory."""
    for index, example in enumerate(examples):
        with whole_file(folder / f"{stem}-{index}.npy") as path, path.open("wb") as file:
            np.save(file, np.concatenate([example.planes, example.label[None]]))


def stored(paths: Iterable[Path], share: float) -> list[Example]:
    """Open examples that together have this share of the samples."""
    stacks = [np.load(path, mmap_mode="r") for path in sorted(paths)]
    return [Example(stack[:-1], stack[-1], share / len(stacks)) for stack in stacks]


def seeded(stem: str) -> np.random.Generator:
    """Give random numbers that depend on the image alone."""
    return np.random.default_rng(list(stem.encode()))


def prepare_labelled(pair: Pair, out: Path) -> None:
    """Store a CHASE image, altered copies of it, and cut-outs of it with drawn filaments."""
    if not (out / "clean" / f"{pair.name}-0.npy").exists():
        (flat, label), random = pair.read(), seeded(pair.name)
        store(altered_examples(flat, label > 0, VIEW, 6, random), out / "altered", pair.name)
        store((example_of(*painted(flat, label, random), VIEW) for _ in range(20)), out / "painted", pair.name)
        store([example_of(flat, label > 0, VIEW)], out / "clean", pair.name)


def prepare_unlabelled(files: list[Path], copies: int, tag: str, out: Path) -> None:
    """Store altered copies of a month's frames, with what one teacher sees in the clean ones."""
    done = out / f"taught{tag}" / f"{files[0].stem}.done"
    if not done.exists():
        for flat, labels in model_labelled(map(flat_image_of, files), Detector(out / f"teacher{tag}.safetensors")):
            stem = re.sub(r"\D", "", flat.disk.viewpoint.isot)
            store(altered_examples(flat, labels, VIEW, copies, seeded(stem)), done.parent, stem)
        done.touch()


def months_of(folder: Path) -> list[list[Path]]:
    """Give the frames that may be trained on, by the month in their names."""
    months = groupby(sorted(folder.iterdir()), lambda file: re.findall(r"20\d{6}", file.name)[0][:6])
    return [list(files) for month, files in months if int(month[4:]) not in HELD_OUT_MONTHS and month not in HELD_OUT]


def train_once(examples: list[Example], path: Path, recipe: Recipe, first: Weights | None = None) -> None:
    """Train a network, unless that has been done."""
    if not path.exists() or resume_file(path).exists():
        fit(examples, [], path, recipe, first, choose_device(None), 0, True, True, [path.name])
        replace(Weights.load(path), decision=DECISION).save(path)
        resume_file(path).unlink()


def examples_of(kind: str, share: float, tag: str, out: Path) -> list[Example]:
    """Open the examples of one kind that a network may learn from: none comes from its fold, even by a teacher."""
    if kind == "taught":
        return stored(out.glob(f"taught{tag or '?'}/*.npy"), share)
    names = sorted(file.stem.rpartition("-")[0] for file in (out / "clean").glob("*.npy"))
    seen = (name for index, name in enumerate(names) if str(index % FOLDS) != tag)
    return stored((file for name in seen for file in (out / kind).glob(f"{name}-*.npy")), share)


def train_teacher(tag: str, out: Path) -> None:
    """Train from random weights, on CHASE alone."""
    train_once(examples_of("clean", 1, tag, out), out / f"teacher{tag}.safetensors", TEACHER)


def train_student(tag: str, out: Path) -> None:
    """Train a teacher further, for agreement. A fold takes a third of the steps, to spare the time."""
    examples = [example for kind, share in SHARES.items() for example in examples_of(kind, share, tag, out)]
    teacher = Weights.load(out / f"teacher{tag or 0}.safetensors")
    train_once(
        examples,
        out / f"default{tag}.safetensors",
        replace(AGREEMENT, steps=AGREEMENT.steps // (3 if tag else 1)),
        teacher,
    )


def one_thread() -> None:
    """Leave the other cores to the other processes."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def main() -> None:
    """Train the teachers, have them label the frames, and train each for agreement."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("images", "labels", "unlabelled", "out"):
        parser.add_argument(name, type=Path, nargs="+" if name == "unlabelled" else None)
    parser.add_argument("--workers", type=int, default=2, help="processes of one thread each (default: 2)")
    arguments = parser.parse_args()
    pairs, out = find_pairs(arguments.images, arguments.labels), arguments.out

    months = []
    for own in map(months_of, arguments.unlabelled):
        # A telescope with few frames still needs to be seen in many ways.
        months += [(files, 2 if sum(map(len, own)) > 100 else 16, tag) for files, tag in zip(own, cycle(TAGS))]
    stages = (
        [partial(prepare_labelled, pair) for pair in pairs],
        [partial(train_teacher, tag) for tag in TAGS],
        [partial(prepare_unlabelled, *month) for month in months],
        [partial(train_student, tag) for tag in ("", *TAGS)],
    )
    # The workers inherit these. Without them, glibc hands each step's arrays back to the system.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**30), MALLOC_TRIM_THRESHOLD_=str(2**30))
    with ProcessPoolExecutor(arguments.workers, get_context("spawn"), one_thread) as pool:
        for stage in stages:
            for job in [pool.submit(task, out) for task in stage]:
                job.result()


if __name__ == "__main__":
    main()
