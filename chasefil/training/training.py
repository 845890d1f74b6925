"""Training a detector: from labelled images to a weights file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from astropy.table import QTable
from tqdm.auto import tqdm

from chasefil._util.files import PathLike
from chasefil.exceptions import InputError
from chasefil.filaments.pieces import label_filaments
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.readers.images import files_by_stem
from chasefil.segmentation.decision import Case, Decision
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.devices import choose_device
from chasefil.segmentation.recipes import PRESETS, Recipe
from chasefil.segmentation.unet import UNet
from chasefil.segmentation.views import CHANNELS
from chasefil.segmentation.weights import Weights, read_tensors, write_tensors
from chasefil.segmentation.weights_files import weights_file
from chasefil.training.example import Example
from chasefil.training.history import History
from chasefil.training.loop import Checkpoint, Loop
from chasefil.training.metrics import Scores, score
from chasefil.training.pairs import Images, Labels, Pair, find_pairs, flat_image_of, split
from chasefil.training.preparation import altered_examples, example_of, labelled_examples, spilled
from chasefil.training.teaching import model_labelled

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
    unlabelled: PathLike | None = None,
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
        ``labels`` may also be a COCO file, such as MAGFiLO's, whose entries pair with a folder's images by stem.
        Images in the folder that have no label are left out.
    out
        The weights file to write. While training runs it holds the best checkpoint so far, and ``out + ".resume"``
        holds the state to resume from.
    preset
        ``"default"``, ``"paper"`` (Zheng et al. 2024; it needs a GPU in practice), or a
        `~chasefil.Recipe`.
    start_from
        A weights file to fine-tune, or ``"shipped"`` for the package's own. None starts from random weights.
    unlabelled
        A folder of clear images without labels, named in order of time. The network of ``start_from``, or else the
        shipped one, labels them, and training asks for the same filaments in an altered copy of each.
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

    References
    ----------
    - Zheng et al. (2024), ApJ 965, 150, doi:10.3847/1538-4357/ad2be9, for the ``"paper"`` preset.
    - Milletari, Navab & Ahmadi (2016), arXiv:1606.04797, for the Dice loss.
    - Jordan et al. (2024), https://kellerjordan.github.io/posts/muon, for the Muon optimiser.
    """
    out, chosen_device = Path(out), choose_device(device)
    recipe = _recipe(preset, steps)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed must be a whole number of 0 or more, not {seed!r}")
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the weights file to write")
    training, validation, test = split(find_pairs(images, labels), validate, recipe.tested)

    to_label = [] if unlabelled is None else list(files_by_stem(Path(unlabelled)).values())
    if unlabelled is not None and not to_label:
        raise InputError(f"there are no images in {unlabelled}")
    first = None if start_from is None else Weights.load(weights_file(start_from))
    if first is not None:
        if CHANNELS[first.view] != CHANNELS[recipe.view]:
            raise InputError(f"{start_from}: these weights were trained with another preset; use that one")
        recipe = replace(recipe, view=first.view, learning_rate=recipe.learning_rate * _FINE_TUNING_RATE)

    out.parent.mkdir(parents=True, exist_ok=True)
    # Beside the weights, since the system's temporary folder is often small, or in memory.
    with TemporaryDirectory(prefix=".examples-", dir=out.parent, ignore_cleanup_errors=True) as folder:
        paths, random = (Path(folder) / f"{index}.raw" for index in count()), np.random.default_rng(seed)

        def kept(examples: Iterable[Example]) -> list[Example]:
            return spilled(examples, next(paths))

        def read(pairs: Sequence[Pair]) -> Iterator[tuple[FlatImage, np.ndarray]]:
            for pair in tqdm(pairs, desc="Reading", unit="image", disable=not progress):
                flat, label = pair.read()
                yield flat, label > 0

        examples = kept(labelled_examples(read(training), len(training), recipe, random))
        if not any(example.label.any() for example in examples):
            raise InputError("the training labels mark no filament on the disk")
        held_out = kept(example_of(flat, label, recipe.view) for flat, label in read(validation))
        if to_label:
            teacher = Detector(start_from, device)
            frames = map(flat_image_of, tqdm(to_label, desc="Labelling", unit="image", disable=not progress))
            # Together they weigh as much as the labelled images.
            share = sum(example.share for example in examples) / len(to_label)
            for flat, label in model_labelled(frames, teacher):
                examples += kept(
                    one._replace(share=share) for one in altered_examples(flat, label, recipe.view, 1, random)
                )
        names = [*(pair.name for pair in training), *(path.name for path in to_label)]
        curves = fit(examples, held_out, out, recipe, first, chosen_device, int(seed), resume, progress, names)

    if recipe.tuned and (validation or start_from is None):
        detector = Detector(out, device)
        decision = Decision.best(case_of(detector, pair) for pair in validation or training)
        replace(Weights.load(out), decision=decision).save(out)
    resume_file(out).unlink()
    detector = Detector(out, device)
    scores = (_scores(detector, pairs) if pairs else None for pairs in (validation, test))
    return History(out, QTable(rows=curves, names=Checkpoint._fields), _best(curves).step, *scores)


def fit(
    examples: Sequence[Example],
    validation: Sequence[Example],
    out: Path,
    recipe: Recipe,
    first: Weights | None,
    device: torch.device,
    seed: int,
    resume: bool,
    progress: bool,
    names: Sequence[str],
) -> list[Checkpoint]:
    """Train from ``first``, or from random weights, and keep the best checkpoint in ``out``.

    The `resume_file` stays, for the caller to remove. ``names`` says what is trained on, so that it is not resumed
    with something else.
    """
    # The caller's own random numbers go on afterwards as if nothing had happened.
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index or torch.cuda.current_device()].manual_seed(seed)
        first = first or Weights(UNet(recipe.architecture), recipe.view, Decision())
        loop = Loop(first.network, recipe, device, seed)
        state_file, arguments = resume_file(out), repr((recipe, seed, len(validation), names))
        curves = _resumed(loop, state_file, arguments) if resume and state_file.exists() else []
        for checkpoint in loop.run(examples, validation, progress):
            curves.append(checkpoint)
            if _best(curves) is checkpoint:
                replace(first, network=loop.average).save(out)
            write_tensors(state_file, "resume", loop.state(), {"arguments": arguments, "curves": curves})
    return curves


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


def case_of(detector: Detector, pair: Pair) -> Case:
    """Give what a decision rule is chosen on."""
    flat, label = pair.read()
    view, probability = detector.look(flat)
    return probability, view.to_working(label > 0) > 0.5, view.scale


def _scores(detector: Detector, pairs: Sequence[Pair]) -> Scores:
    return score(
        (pair.name, label_filaments(detector.mask(flat), flat.disk.scale), label)
        for pair in pairs
        for flat, label in [pair.read()]
    )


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
