"""Reproduce the shipped weights and their four-fold scores.

    python tools/train_shipped_weights.py IMAGES LABELS OUT

OUT receives fold0.safetensors to fold3.safetensors, scores.ecsv and default.safetensors, which belongs in
chasefil/segmentation. Running it again trains only the networks that are missing from OUT/trained or unfinished.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from chasefil._util.files import whole_file
from chasefil.segmentation.decision import Decision
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.recipes import Recipe
from chasefil.segmentation.weights import SHIPPED_WEIGHTS, Weights
from chasefil.training.metrics import score
from chasefil.training.pairs import Pair, find_pairs
from chasefil.training.training import resume_file, train

RECIPE = Recipe(batch=32, steps=6000)
FOLDS = 4
# Labels leave out many faint filaments, which teaches the network to do so. Showing it a little more contrast than
# it was trained on brings them back, and moves the outlines of dark ones less than a lower threshold would.
GAIN = 1.1


def train_once(pairs: list[Pair], path: Path) -> None:
    """Train on all these pairs, unless that has been done."""
    if not path.exists() or resume_file(path).exists():
        _, images, labels = zip(*pairs, strict=True)
        train(images, labels, path, preset=RECIPE, validate=False, resume=True)


def finish(out: Path, name: str, decision: Decision) -> None:
    """Write a trained network with the gain and its rule."""
    trained = Weights.load(out / "trained" / name)
    replace(trained, network=trained.network.amplified(GAIN), decision=decision).save(out / name)


def main() -> None:
    """Train the folds, score each image with the fold that left it out, and train on everything."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("images", "labels", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    pairs, out = find_pairs(arguments.images, arguments.labels), arguments.out
    folds = [f"fold{fold}.safetensors" for fold in range(FOLDS)]
    seen = {name: [index for index in range(len(pairs)) if index % FOLDS != fold] for fold, name in enumerate(folds)}
    seen[SHIPPED_WEIGHTS.name] = list(range(len(pairs)))
    for name, indices in seen.items():
        train_once([pairs[index] for index in indices], out / "trained" / name)

    # A network is overconfident on its own training images. So each network's decision rule is chosen on its
    # training images as predicted by the folds that left them out, and never on the images that score it.
    for name in folds:
        finish(out, name, Decision())
    held_out = [(pair.name, out / folds[index % FOLDS], *pair.read()) for index, pair in enumerate(pairs)]
    cases = [(Detector(path).probability(flat), label, flat.disk.scale) for _, path, flat, label in held_out]
    for name, indices in seen.items():
        decision = Decision.best(cases[index] for index in indices)
        finish(out, name, decision)
        print(name, decision)

    scores = score((name, Detector(path).mask(flat), label) for name, path, flat, label in held_out)
    with whole_file(out / "scores.ecsv") as partial:
        scores.table.write(partial, format="ascii.ecsv")
    scores.table.pprint_all()
    print(scores)


if __name__ == "__main__":
    main()
