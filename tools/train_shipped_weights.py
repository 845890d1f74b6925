"""Make the shipped weights, and four folds of their recipe, which the ``folds`` check of validation/ scores.

    python tools/train_shipped_weights.py IMAGES LABELS UNLABELLED... OUT

IMAGES and LABELS hold the 14 CHASE images and their masks, and each UNLABELLED folder one telescope's frames. OUT
receives the folds, default0.safetensors to default3.safetensors, and default.safetensors, which belongs in
chasefil/segmentation. Each worker needs 11 GB there while it runs. Running it again does only what is missing from
OUT or unfinished.
"""

import argparse
import re
import shutil
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import groupby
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
from chasefil.segmentation.weights_files import NAMED_WEIGHTS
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
DECISION = Decision(0.5, 0.75, 110)
#: The altered copies stand in for what is left out of the augmentation.
AGREEMENT = Recipe(
    augmentation=Augmentation(crop=192, pasted=0, spotted=0.05, degraded=0, gapped=0.04),
    steps=6000,
    learning_rate=1e-3,
    weight_decay=0.02,
)
GENTLE = replace(AGREEMENT, steps=2000, learning_rate=3e-4)
#: Each stage's file, recipe and shares of the samples: CHASE as it is, CHASE altered, the model-labelled frames, and
#: drawn filaments. The second wins back on CHASE some of what the first gives up.
STAGES = (
    ("agreeing", AGREEMENT, {"clean": 0.2, "altered": 0.2, "taught": 0.6}),
    ("settled", GENTLE, {"clean": 0.4, "altered": 0.25, "taught": 0.35}),
    ("drawn", replace(GENTLE, steps=1000), {"clean": 0.35, "altered": 0.2, "taught": 0.3, "painted": 0.15}),
)
#: The result lies this far from the second stage's weights to the third's, and keeps most of the merit of each.
BLEND = 0.6
FOLDS = 4
#: The chase network has seen every CHASE image, so each fold has a teacher of its own. That sees a seventh as many
#: pixels as chase did, which is what a CPU can do.
FOLD_TEACHER = Recipe(view="contrast", augmentation=Augmentation(crop=192), steps=6000)


def store(examples: Iterable[Example], folder: Path, stem: str) -> None:
    """Write examples where every training process can map them into memory."""
    for index, example in enumerate(examples):
        with whole_file(folder / f"{stem}-{index}.npy") as partial, partial.open("wb") as file:
            np.save(file, np.concatenate([example.planes, example.label[None]]))


def stored(paths: Iterable[Path], share: float) -> list[Example]:
    """Open examples that together have this share of the samples."""
    paths = sorted(paths)
    stacks = (np.load(path, mmap_mode="r") for path in paths)
    return [Example(stack[:-1], stack[-1], share / len(paths)) for stack in stacks]


def seeded(stem: str) -> np.random.Generator:
    """Give random numbers that depend on the image alone."""
    return np.random.default_rng(list(stem.encode()))


def prepare_labelled(pair: Pair, out: Path) -> None:
    """Store a CHASE image and altered copies of it."""
    if not (out / "clean" / f"{pair.name}-0.npy").exists():
        flat, label = pair.read()
        store(altered_examples(flat, label > 0, VIEW, 6, seeded(pair.name)), out / "altered", pair.name)
        store([example_of(flat, label > 0, FOLD_TEACHER.view)], out / "plain", pair.name)
        store([example_of(flat, label > 0, VIEW)], out / "clean", pair.name)


def prepare_painted(pair: Pair, out: Path) -> None:
    """Store cut-outs of a CHASE image with drawn filaments."""
    if not (out / "painted" / f"{pair.name}-19.npy").exists():
        (flat, label), random = pair.read(), seeded(pair.name)
        store((example_of(*painted(flat, label, random), VIEW) for _ in range(20)), out / "painted", pair.name)


def prepare_unlabelled(folder: Path, teacher: Path, taught: Path) -> None:
    """Store altered copies of one telescope's frames, with what the teacher sees in the clean ones."""
    months = months_of(folder)
    # A telescope with few frames still needs to be seen in many ways.
    copies = 2 if sum(map(len, months)) > 100 else 10
    for files in months:
        done = taught / f"{files[0].stem}.done"
        if not done.exists():
            for flat, labels in model_labelled(map(flat_image_of, files), Detector(teacher)):
                stem = re.sub(r"\D", "", flat.disk.viewpoint.isot)
                store(altered_examples(flat, labels, VIEW, copies, seeded(stem)), taught, stem)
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


def train_stages(names: list[str], unlabelled: list[Path], out: Path, fold: int | None) -> None:
    """Take a teacher through the stages, on the frames that it labels and all CHASE images but those of one fold."""
    tag = "" if fold is None else fold
    if (out / f"default{tag}.safetensors").exists():
        return
    seen = [name for index, name in enumerate(names) if index % FOLDS != fold]
    teacher, taught = NAMED_WEIGHTS["chase"], out / f"taught{tag}"
    if fold is not None:
        teacher = out / f"teacher{fold}.safetensors"
        train_once(stored((out / "plain" / f"{name}-0.npy" for name in seen), 1), teacher, FOLD_TEACHER)
    path = out / f"equalized{tag}.safetensors"
    replace(Weights.load(teacher), view=VIEW).save(path)
    for folder in unlabelled:
        prepare_unlabelled(folder, path, taught)
    for stage, recipe, shares in STAGES:
        examples = []
        for kind, share in shares.items():
            files = (file for name in seen for file in (out / kind).glob(f"{name}-*.npy"))
            examples += stored(taught.glob("*.npy") if kind == "taught" else files, share)
        start, path = path, out / f"{stage}{tag}.safetensors"
        train_once(examples, path, recipe, Weights.load(start))
    first, last = Weights.load(start), Weights.load(path)
    for settled, drawn in zip(first.network.state_dict().values(), last.network.state_dict().values(), strict=True):
        if drawn.is_floating_point():
            drawn.copy_(torch.lerp(settled, drawn, BLEND))
    last.save(out / f"default{tag}.safetensors")
    shutil.rmtree(taught)


def one_thread() -> None:
    """Leave the other cores to the other processes."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def main() -> None:
    """Label the frames, train the teacher for agreement, and do the same for each fold."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("images", "labels", "unlabelled", "out"):
        parser.add_argument(name, type=Path, nargs="+" if name == "unlabelled" else None)
    parser.add_argument("--workers", type=int, default=2, help="processes of one thread each (default: 2)")
    arguments = parser.parse_args()
    pairs, out = find_pairs(arguments.images, arguments.labels), arguments.out

    one_thread()
    with ProcessPoolExecutor(arguments.workers, get_context("spawn"), one_thread) as pool:
        jobs = [pool.submit(prepare, pair, out) for pair in pairs for prepare in (prepare_labelled, prepare_painted)]
        for job in jobs:
            job.result()
        names = [pair.name for pair in pairs]
        jobs = [pool.submit(train_stages, names, arguments.unlabelled, out, fold) for fold in (*range(FOLDS), None)]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()
