"""Reproduce the shipped weights and their four-fold scores.

    python tools/train_shipped_weights.py IMAGES LABELS OUT

OUT receives fold0.safetensors to fold3.safetensors, scores.ecsv and default.safetensors, which belongs in
chasefil/segmentation. Running it again trains only the networks that are missing or unfinished.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from chasefil.files import whole_file
from chasefil.segmentation.decision import Decision
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.metrics import score
from chasefil.segmentation.pairs import Pair, find_pairs
from chasefil.segmentation.recipes import Recipe
from chasefil.segmentation.training import resume_file, train
from chasefil.segmentation.weights import SHIPPED_WEIGHTS, Weights

RECIPE = Recipe(batch=32, steps=6000)
FOLDS = 4


def train_once(pairs: list[Pair], path: Path) -> None:
    """Train on all these pairs, unless that has been done."""
    if not path.exists() or resume_file(path).exists():
        _, images, labels = zip(*pairs, strict=True)
        train(images, labels, path, preset=RECIPE, validate=False, resume=True)


def main() -> None:
    """Train the folds, score each image with the fold that left it out, and train on everything."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("images", "labels", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    pairs = find_pairs(arguments.images, arguments.labels)
    folds = [arguments.out / f"fold{fold}.safetensors" for fold in range(FOLDS)]
    shipped = arguments.out / SHIPPED_WEIGHTS.name
    seen = {path: [index for index in range(len(pairs)) if index % FOLDS != fold] for fold, path in enumerate(folds)}
    seen[shipped] = list(range(len(pairs)))
    for path, indices in seen.items():
        train_once([pairs[index] for index in indices], path)

    # A network is overconfident on its own training images. So each network's decision rule is chosen on its
    # training images as predicted by the folds that left them out, and never on the images that score it.
    held_out = [(pair.name, folds[index % FOLDS], *pair.read()) for index, pair in enumerate(pairs)]
    cases = [(Detector(path).probability(flat), label, flat.disk.scale) for _, path, flat, label in held_out]
    for path, indices in seen.items():
        decision = Decision.best(cases[index] for index in indices)
        replace(Weights.load(path), decision=decision).save(path)
        print(path.name, decision)

    scores = score((name, Detector(path).mask(flat), label) for name, path, flat, label in held_out)
    with whole_file(arguments.out / "scores.ecsv") as partial:
        scores.table.write(partial, format="ascii.ecsv")
    scores.table.pprint_all()
    print(scores)


if __name__ == "__main__":
    main()
