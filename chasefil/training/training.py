"""Training a detector: from labelled images to a weights file."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path

import torch
from astropy.table import QTable
from tqdm.auto import tqdm

from chasefil._util.files import PathLike
from chasefil.exceptions import InputError
from chasefil.segmentation.decision import Decision
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.devices import choose_device
from chasefil.segmentation.recipes import PRESETS, Recipe
from chasefil.segmentation.unet import UNet
from chasefil.segmentation.weights import SHIPPED_WEIGHTS, Weights, read_tensors, write_tensors
from chasefil.training.history import History
from chasefil.training.loop import Checkpoint, Loop
from chasefil.training.metrics import Scores, score
from chasefil.training.pairs import Images, Labels, Pair, find_pairs, split

__all__ = ["evaluate", "train"]

# Fine-tuning at the full learning rate would wash out what the weights already know.
_FINE_TUNING_RATE = 0.2


def train(
    images: Images,
    labels: Labels,
    out: PathLike,
    *,
    preset: str | Recipe = "default",
    start_from: PathLike | None = None,
    steps: int | None = None,
    validate: bool = True,
    device: str | None = None,
    seed: int = 0,
    resume: bool = False,
    progress: bool = True,
) -> History:
    """Train a filament detector, and write its weights.

    Parameters
    ----------
    images, labels
        Two folders whose files pair by stem, or two lists that pair by position, in order of time. Images are Maps
        or FITS, PNG or JPEG files. Labels are arrays, Maps or FITS or PNG files on the same grid, in which any
        value above 0 is filament, and soft edges are cut half way.
        Images in the folder that have no label are left out.
    out
        The weights file to write. While training runs it holds the best checkpoint so far, and ``out + ".resume"``
        holds the state to resume from.
    preset
        ``"default"``, ``"paper"`` (Zheng et al. 2024; it needs a GPU in practice), or a
        `~chasefil.Recipe`.
    start_from
        A weights file to fine-tune, or ``"shipped"`` for the package's own. None starts from random weights.
    steps
        The number of batches to train on. None takes the preset's.
    validate
        Whether the third of every six pairs is held out, to choose the checkpoint (by its loss) and the decision
        rule. Without such pairs the last checkpoint is kept, with the rule of ``start_from`` or else the one that
        suits the training pairs.
    device
        ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. None takes CUDA where it is present.
    seed
        Fixes the first weights and every batch.
    resume
        Whether to carry on from an interrupted call with the same arguments, if there was one.
    progress
        Whether to show progress bars.

    Returns
    -------
    ~chasefil.History
        The learning curves, and the scores on the held-out pairs.
    """
    out, chosen_device = Path(out), choose_device(device)
    recipe = _recipe(preset, steps)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed must be a whole number of 0 or more, not {seed!r}")
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the weights file to write")
    training, validation, test = split(find_pairs(images, labels), validate, recipe.tested)

    # The caller's own random numbers go on afterwards as if nothing had happened.
    with torch.random.fork_rng([chosen_device] if chosen_device.type == "cuda" else []):
        torch.default_generator.manual_seed(int(seed))
        if chosen_device.type == "cuda":
            torch.cuda.default_generators[chosen_device.index or torch.cuda.current_device()].manual_seed(int(seed))
        if start_from is None:
            first = Weights(UNet(recipe.architecture), recipe.view, Decision())
        else:
            first = Weights.load(SHIPPED_WEIGHTS if start_from == "shipped" else start_from)
            if first.view != recipe.view:
                raise InputError(f"{start_from}: these weights were trained with another preset; use that one")
            recipe = replace(
                recipe, architecture=first.network.architecture, learning_rate=recipe.learning_rate * _FINE_TUNING_RATE
            )
        loop = Loop(first.network, recipe, chosen_device, seed)

        state_file = resume_file(out)
        arguments = repr((recipe, int(seed), validate, [pair.name for pair in training]))
        curves = _resumed(loop, state_file, arguments) if resume and state_file.exists() else []

        reading = tqdm([*training, *validation], desc="Reading", unit="image", disable=not progress)
        examples = [pair.example(recipe.view) for pair in reading]
        if not any(example.label.any() for example in examples[: len(training)]):
            raise InputError("the training labels mark no filament on the disk")
        for checkpoint in loop.run(examples[: len(training)], examples[len(training) :], progress):
            curves.append(checkpoint)
            if _best(curves) is checkpoint:
                replace(first, network=loop.average).save(out)
            write_tensors(state_file, "resume", loop.state(), {"arguments": arguments, "curves": curves})

    if recipe.tuned and (validation or start_from is None):
        detector = Detector(out, device)
        read = map(Pair.read, validation or training)
        decision = Decision.best((detector.probability(flat), label, flat.disk.scale) for flat, label in read)
        replace(Weights.load(out), decision=decision).save(out)
    state_file.unlink()
    detector = Detector(out, device)
    scores = (_scores(detector, pairs) if pairs else None for pairs in (validation, test))
    return History(out, QTable(rows=curves, names=Checkpoint._fields), _best(curves).step, *scores)


def evaluate(images: Images, labels: Labels, weights: PathLike | None = None, device: str | None = None) -> Scores:
    """Score a detector on labelled images, which should be ones that it was not trained on.

    Parameters
    ----------
    images, labels
        As for `train`.
    weights, device
        As for `~chasefil.segmentation.detector.Detector`.
    """
    return _scores(Detector(weights, device), find_pairs(images, labels))


def resume_file(out: Path) -> Path:
    """Give the file that exists while the training of ``out`` is unfinished."""
    return out.with_name(f"{out.name}.resume")


def _scores(detector: Detector, pairs: Sequence[Pair]) -> Scores:
    return score((pair.name, detector.mask(flat), label) for pair in pairs for flat, label in [pair.read()])


def _recipe(preset: str | Recipe, steps: int | None) -> Recipe:
    recipe = preset if isinstance(preset, Recipe) else PRESETS.get(preset)
    if recipe is None:
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    steps = recipe.steps if steps is None else steps
    if not isinstance(steps, Integral) or steps < 1:
        raise InputError(f"steps must be a whole number of 1 or more, not {steps!r}")
    return replace(recipe, steps=int(steps))


def _resumed(loop: Loop, state_file: Path, arguments: str) -> list[Checkpoint]:
    """Restore the loop, and give the checkpoints that it had passed."""
    state, stored = read_tensors(state_file, "resume")
    if stored["arguments"] != arguments:
        raise InputError(f"{state_file}: that run had other images or settings; repeat them, or do not resume")
    loop.restore(state)
    return [Checkpoint(*row) for row in stored["curves"]]


def _best(curves: Sequence[Checkpoint]) -> Checkpoint:
    # Without validation every loss is NaN, no comparison succeeds, and min keeps what it met first: the latest.
    return min(reversed(curves), key=lambda checkpoint: checkpoint.validation_loss)
