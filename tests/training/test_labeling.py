from dataclasses import replace

import astropy.units as u
import numpy as np
import pytest
from drawn import iou, read_mask

import chasefil
from chasefil.cli import main
from chasefil.segmentation.unet import UNet
from chasefil.segmentation.weights import Weights
from chasefil.simulation import SimulatedSun


@pytest.fixture(scope="module")
def erupting(sun):
    return sun.scan(3.2 * u.hour, binning=6)


@pytest.fixture(scope="module")
def classes(erupting):
    return chasefil.SpectralLabeler().fit(erupting.cube())


def test_filaments_are_picked_by_themselves_fast_ones_too_and_sunspots_are_not(classes, erupting):
    mask = classes.label(erupting.cube()).data > 0
    assert len(classes.centers) == 30
    assert iou(mask, erupting.labels > 0) > 0.7
    assert mask[erupting.labels == 1].mean() > 0.8
    assert not mask[erupting.sunspots].any()
    assert np.array_equal(chasefil.SpectralLabeler().label(erupting.cube()).data, mask)


def test_saved_classes_label_another_scan_and_a_person_can_choose(classes, tmp_path):
    classes.save(tmp_path / "classes.json")
    loaded, other = chasefil.SpectralClasses.load(tmp_path / "classes.json"), SimulatedSun(seed=5).scan(binning=8)
    assert iou(loaded.label(other.cube()).data > 0, other.labels > 0) > 0.65
    numbers = loaded.classify(other.cube()).data
    chosen = loaded.choose([np.bincount(numbers[other.sunspots]).argmax()]).label(other.cube()).data > 0
    assert other.sunspots[chosen].mean() > 0.8
    assert chosen[other.labels > 0].mean() < 0.01


def test_wrong_classes_are_refused(classes, scan, tmp_path):
    (tmp_path / "other.json").write_text('{"a": 1}')
    with pytest.raises(chasefil.ReadError, match=r"other\.json: this is not a file of chasefil"):
        chasefil.SpectralClasses.load(tmp_path / "other.json")
    with pytest.raises(chasefil.InputError, match="0 to 29"):
        classes.choose([30])
    with pytest.raises(chasefil.InputError, match="needs spectra"):
        chasefil.SpectralLabeler().label(scan.image())


@pytest.fixture
def pairs(tmp_path):
    for seed in (1, 2):
        SimulatedSun(seed, f"2023-09-1{seed}T04:00:00").scan(binning=6).write(tmp_path / "scans")
    (tmp_path / "scans" / "notes.txt").write_text("clear skies")
    assert main(["label", str(tmp_path / "scans"), "--out", str(tmp_path / "pairs"), "--quiet"]) == 0
    return tmp_path / "pairs"


def test_scans_are_labelled_once(pairs, tmp_path):
    label = sorted((pairs / "labels").iterdir())[0]
    assert read_mask(label).any()
    written = label.stat().st_mtime_ns
    assert set(chasefil.label_scans(tmp_path / "scans", pairs, progress=False)["status"]) == {"skipped"}
    assert label.stat().st_mtime_ns == written


@pytest.mark.long
def test_a_network_learns_from_the_labels_of_scans(pairs, tmp_path):
    weights = tmp_path / "mine.safetensors"
    arguments = [str(pairs / "images"), str(pairs / "labels"), "--out", str(weights), "--steps", "120", "--quiet"]
    assert main(["train", *arguments]) == 0
    learnt, untrained = Weights.load(weights), tmp_path / "untrained.safetensors"
    replace(learnt, network=UNet(learnt.network.architecture)).save(untrained)
    unseen = SimulatedSun(seed=3).scan(binning=6)
    masks = (chasefil.FilamentSegmenter(path).detect(unseen.image()).to_mask() for path in (untrained, weights))
    before, after = (iou(mask, unseen.labels > 0) for mask in masks)
    assert before < 0.3 < 0.6 < after
