from dataclasses import replace

import numpy as np
import pytest
import torch

from chasefil.segmentation.augmentation import Augmentation
from chasefil.segmentation.recipes import PRESETS
from chasefil.training.augmentation import Batches
from chasefil.training.example import Example

GEOMETRY_ONLY = Augmentation(crop=96, pasted=0, spotted=0, degraded=0, gapped=0)


def batch(settings, step=0, seed=0):
    """Samples of an image that is -1 on one horizontal bar, which is labelled, and 0 elsewhere."""
    label = np.zeros((300, 300), bool)
    label[146:154, 110:190] = True
    example = Example(np.stack([-label.astype(np.float32), np.ones(label.shape, np.float32)]), label)
    return Batches([example], settings, 24, torch.device("cpu"), seed)[step]


@pytest.mark.parametrize("pasted", [0, 1])
def test_labels_move_with_their_filaments(pasted):
    planes, labels = batch(replace(GEOMETRY_ONLY, pasted=pasted))
    assert labels.sum() > 5000
    torch.testing.assert_close((-planes[:, :1]).clamp(0, 1), labels, atol=0.15, rtol=0)


def test_pasting_adds_filaments():
    assert batch(replace(GEOMETRY_ONLY, pasted=1))[1].sum() > 1.5 * batch(GEOMETRY_ONLY)[1].sum()


def test_sunspots_are_dark_and_unlabelled():
    planes, labels = batch(replace(GEOMETRY_ONLY, spotted=1))
    assert (planes[:, :1][labels == 0] < -1).sum() > 1000
    assert torch.equal(labels, batch(GEOMETRY_ONLY)[1])


def test_nothing_is_seen_or_labelled_in_a_gap():
    planes, labels = batch(replace(GEOMETRY_ONLY, degraded=1, gapped=1))
    gap = planes[:, 1] == 0
    assert gap.any(dim=(1, 2)).all()
    assert not planes[:, 0][gap].any()
    assert not labels[:, 0][gap].any()


def test_a_batch_depends_on_the_seed_and_the_step_alone():
    settings = Augmentation(crop=64)
    first = batch(settings, step=5)[0]
    assert torch.equal(first, batch(settings, step=5)[0])
    assert not torch.equal(first, batch(settings, step=6)[0])
    assert not torch.equal(first, batch(settings, step=5, seed=1)[0])


def test_the_papers_samples_are_whole_images_turned_by_at_most_45_degrees():
    labels = batch(PRESETS["paper"].augmentation)[1][:, 0].numpy()
    assert labels.shape == (24, 300, 300)
    np.testing.assert_allclose(labels.sum(axis=(1, 2)), 8 * 80, rtol=0.03)
    tilts = [abs(np.degrees(np.arctan(np.polyfit(*np.nonzero(label.T > 0.5), 1)[0]))) for label in labels]
    assert min(tilts) < 0.1
    assert 30 < max(tilts) <= 45
