import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from astropy.io import fits
from matplotlib.figure import Figure
from painted import iou, painted
from PIL import Image

from chasefil.exceptions import ChasefilError, InputError
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.segmentation.augmentation import Augmentation
from chasefil.segmentation.decision import Decision
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.recipes import PRESETS, Recipe
from chasefil.segmentation.unet import Architecture
from chasefil.segmentation.weights import Weights
from chasefil.training.loop import Loop
from chasefil.training.losses import dice_loss, focal_loss
from chasefil.training.muon import Muon
from chasefil.training.pairs import Pair, split
from chasefil.training.training import evaluate, train

SMALL = Recipe(Architecture(widths=(8, 16), patch=2), augmentation=Augmentation(crop=48), batch=4, learning_rate=0.02)
QUIET = {"progress": False, "device": "cpu"}


@pytest.fixture(scope="module")
def pairs():
    """Six images, and their six labels."""
    return tuple(zip(*(painted(seed) for seed in range(6)), strict=True))


@pytest.fixture
def folders(pairs, tmp_path):
    images, labels = tmp_path / "images", tmp_path / "labels"
    images.mkdir()
    labels.mkdir()
    for index, image in enumerate(pairs[0][:4]):
        image.save(images / f"scan{index}.fits")
    Image.fromarray(np.flipud(pairs[1][0])).save(labels / "scan0.png")
    fits.writeto(labels / "scan1.fits.gz", pairs[1][1].astype(np.uint8))
    Image.fromarray(np.flipud(pairs[1][2])).save(labels / "scan2.png")
    (labels / "notes.txt").write_text("not a label")
    return images, labels


def test_the_network_learns_from_folders(folders, tmp_path):
    out = tmp_path / "new" / "weights.safetensors"
    history = train(*folders, out, preset=SMALL, steps=150, **QUIET)
    unseen, truth = painted(99)
    assert iou(Detector(out).mask(FlatImage.of(unseen)), truth) > 0.75
    assert list(out.parent.iterdir()) == [out]

    assert list(history.validation.table["image"]) == ["scan2"]
    assert history.validation.mean["iou"] == evaluate(*folders, out, "cpu").table["iou"][2]
    assert history.best_step == history.curves["step"][np.argmin(history.curves["validation_loss"])]
    assert "of 150" in repr(history)
    assert [line.get_label() for line in history.plot(Figure().subplots()).lines] == ["Training", "Validation", "Kept"]


def test_one_pair_fine_tunes_the_shipped_weights_without_undoing_them(pairs, tmp_path, capsys):
    images, labels = pairs
    history = train(images[:1], labels[:1], tmp_path / "w", start_from="shipped", steps=3, device="cpu")
    assert "Training" in capsys.readouterr().err
    assert (history.best_step, history.validation, history.test) == (3, None, None)
    assert evaluate(images[1:], labels[1:], history.path).mean["iou"] > 0.7


def test_the_papers_preset_tests_on_the_sixth_image_and_cuts_at_one_half(pairs, tmp_path):
    paper = PRESETS["paper"]
    narrow = replace(paper, architecture=replace(paper.architecture, widths=(4, 8)))
    history = train(*pairs, tmp_path / "w", preset=narrow, steps=2, **QUIET)
    assert list(history.test.table["image"]) == ["image 5"]
    weights = Weights.load(history.path)
    assert (weights.view, weights.decision) == ("intensity", Decision(0.5, 0, 0))


def test_the_papers_120_scans_split_into_80_20_and_20():
    parts = split([Pair(number, None, None) for number in range(1, 121)], validated=True, tested=True)
    training, validation, test = ([pair.name for pair in part] for part in parts)
    assert (len(training), validation, test) == (80, list(range(3, 121, 6)), list(range(6, 121, 6)))


def test_the_file_keeps_the_checkpoint_with_the_lowest_validation_loss(pairs, tmp_path, monkeypatch):
    losses, biases = iter([3.0, 1.0, 2.0]), []

    def validate(loop, examples):
        biases.append(loop.average.head.bias.clone())
        return next(losses), 0.0

    monkeypatch.setattr(Loop, "_validate", validate)
    history = train(*pairs, tmp_path / "w", preset=SMALL, steps=3, **QUIET)
    assert history.best_step == 2
    assert [torch.equal(Weights.load(history.path).network.head.bias, bias) for bias in biases] == [False, True, False]


def test_an_interrupted_run_resumes_to_the_same_file(pairs, tmp_path, monkeypatch):
    settings = {"preset": SMALL, "steps": 8, **QUIET}
    unbroken = train(*pairs, tmp_path / "unbroken", **settings)
    take_step, taken = Loop._take_step, []

    def interrupted_once(loop, *batch):
        taken.append(loop.step)
        if len(taken) == 5:
            raise KeyboardInterrupt
        return take_step(loop, *batch)

    monkeypatch.setattr(Loop, "_take_step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        train(*pairs, tmp_path / "broken", resume=True, **settings)
    with pytest.raises(InputError, match="other images or settings"):
        train(*pairs, tmp_path / "broken", resume=True, seed=1, **settings)
    resumed = train(*pairs, tmp_path / "broken", resume=True, **settings)
    assert taken == [0, 1, 2, 3, 4, 4, 5, 6, 7]
    assert resumed.path.read_bytes() == unbroken.path.read_bytes()
    np.testing.assert_array_equal(resumed.curves, unbroken.curves)


def test_the_losses_follow_their_formulas():
    logits, labels = torch.tensor([0.8, 0.3]).logit(), torch.tensor([1.0, 0.0])
    assert focal_loss(logits, labels) == pytest.approx(-(4 * 0.2**2 * math.log(0.8) + 0.3**2 * math.log(0.7)) / 2, 1e-5)
    # Two samples of 1,000 pixels, all filament and none: the overlaps are (1600 + 300) / (1800 + 300) and 300 / 600.
    logits, labels = (part[:, None, None].expand(2, 10, 100) for part in (logits, labels))
    assert dice_loss(logits, labels) == pytest.approx(-math.log(0.8 * 0.7) + 1 - (19 / 21 + 1 / 2) / 2, 1e-5)


@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (48, 2, 3, 3)])
def test_muon_steps_as_far_along_a_weak_direction_of_the_gradient_as_along_a_strong_one(shape):
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(0)).flatten(1)
    left, sizes, right = torch.linalg.svd(noise, full_matrices=False)
    kernel = torch.zeros(shape, requires_grad=True)
    kernel.grad = (left * torch.linspace(1, 0.05, len(sizes)) @ right).reshape(shape)
    Muon([kernel], learning_rate=1, weight_decay=0).step()
    along = (left.T @ kernel.detach().flatten(1) @ right.T).diag()
    np.testing.assert_allclose(along, -0.2 * max(noise.shape) ** 0.5, rtol=0.2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"preset": "best"}, "no preset 'best'; choose from default, paper"),
        ({"steps": 0}, "steps must be"),
        ({"seed": -1}, "seed must be"),
        ({"out": "."}, "is a folder"),
        ({"preset": "paper", "start_from": "shipped"}, "another preset"),
        ({"labels": []}, "same length"),
        ({"images": "scans", "labels": [0] * 5}, "two folders"),
        ({"images": [], "labels": []}, "no labels"),
        ({"images": "absent", "labels": "absent"}, "absent: no such folder"),
        ({"labels": [np.ones((5, 5))]}, r"image 0: the label's shape is \(5, 5\)"),
        ({"labels": [np.zeros((160, 160))]}, "mark no filament"),
    ],
)
def test_bad_arguments_are_explained(pairs, tmp_path, changes, message):
    arguments = {"images": pairs[0][:1], "labels": pairs[1][:1], "out": tmp_path / "w", "steps": 1} | changes
    with pytest.raises(ChasefilError, match=message):
        train(**arguments, **QUIET)


@pytest.mark.parametrize(("name", "message"), [("stray.png", "no image .* has this stem"), ("scan0.fits", "same stem")])
def test_labels_that_cannot_be_paired_are_named(folders, tmp_path, name, message):
    (folders[1] / name).touch()
    with pytest.raises(InputError, match=message):
        train(*folders, tmp_path / "w", **QUIET)


def test_training_repeats_with_its_seed_and_leaves_the_callers_random_numbers_alone(pairs, tmp_path):
    for name, callers_seed in (("first", 1), ("second", 2)):
        state = torch.manual_seed(callers_seed).get_state()
        train(pairs[0][:1], pairs[1][:1], tmp_path / name, preset=SMALL, steps=2, **QUIET)
        assert torch.equal(torch.get_rng_state(), state)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
