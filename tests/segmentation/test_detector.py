import hashlib
import json
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
import safetensors.torch
import torch
from drawn import files_in, read_mask
from painted import cut_out, iou, painted

import chasefil
from chasefil.exceptions import InputError, ReadError
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.segmentation import detector as detector_module
from chasefil.segmentation.contrast import normalized
from chasefil.segmentation.decision import Decision
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.views import View
from chasefil.segmentation.weights import Weights
from chasefil.segmentation.weights_files import SHIPPED_WEIGHTS


@pytest.fixture(scope="module")
def scene():
    image, truth = painted(1, size=256)
    return FlatImage.of(image), truth


def test_the_shipped_weights_are_small_and_named_by_their_hash():
    assert SHIPPED_WEIGHTS.stat().st_size < 10e6
    detector = Detector()
    assert detector.hash == hashlib.sha256(SHIPPED_WEIGHTS.read_bytes()).hexdigest()
    assert detector.hash[:12] in repr(detector)


def test_the_network_sees_the_arcsinh_of_the_contrast(scene):
    relative = scene[0].relative.copy()
    relative[5, 5], relative[9, 9] = 1e4, -1e4
    view = View.of(replace(scene[0], relative=relative), "contrast")
    expected = np.arcsinh(normalized(relative, scene[0].usable.view("u1")))
    np.testing.assert_allclose(view.to_window(view.planes[0]), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("zoom", [0.4, 1, 2])
def test_a_filament_is_found_at_any_plate_scale(scene, zoom):
    flat, truth = scene
    data, truth = (
        cv2.resize(array, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        for array in (flat.data, truth.astype(np.float32))
    )
    assert iou(Detector().mask(FlatImage.of(cut_out(data, 1.04 / zoom))), truth > 0.5) > 0.75


@pytest.mark.parametrize(("gain", "gradient"), [(0.25, 0), (2.5, 0), (1, 0.08)])
def test_contrast_and_gradients_do_not_change_the_mask(scene, gain, gradient):
    flat = scene[0]
    changed = 1 + gain * (flat.relative - 1) + gradient * np.linspace(-1, 1, 256, dtype=np.float32)
    assert iou(Detector().mask(replace(flat, relative=changed)), Detector().mask(flat)) > 0.9


def test_a_shadow_over_a_quarter_of_the_field_is_no_filament():
    image, truth = painted(1, size=256)
    flat = FlatImage.of(cut_out(np.pad(image.data, ((0, 0), (0, 1024)), mode="symmetric")))
    shadow = np.interp(np.arange(1280), [600, 1000], [0, 0.2]).astype(np.float32)
    faint = 1 + 0.25 * (flat.relative - 1)
    found = Detector().mask(replace(flat, relative=faint - shadow))
    assert iou(found, np.pad(truth, ((0, 0), (0, 1024)), mode="symmetric")) > 0.75


def test_a_sunspot_is_not_taken(scene):
    flat = scene[0]
    radius = np.hypot(*np.ogrid[-40:216, -40:216])
    spot = cv2.GaussianBlur(np.select([radius < 8, radius < 17], [0.55, 0.85], 1).astype(np.float32), (0, 0), 1.5)
    assert not Detector().mask(replace(flat, relative=flat.relative * spot))[radius < 17].any()


def test_a_whole_simulated_disk_gives_its_filaments_and_no_sunspots(scan):
    found = Detector().mask(FlatImage.of(scan.image()))
    assert iou(found, scan.labels > 0) > 0.8
    assert found[scan.sunspots].mean() < 0.02


def test_nothing_is_found_where_the_image_is_not_usable(scene):
    flat, truth = scene
    usable = flat.usable.copy()
    usable[:, :30] = usable[:20] = usable[:, 120:135] = False
    mask = Detector().mask(replace(flat, usable=usable))
    assert not mask[~usable].any()
    assert iou(mask, truth & usable) > 0.75


@pytest.mark.parametrize("side", [0, 1, 3, 9, 256])
def test_a_blank_image_has_no_filaments_however_little_is_usable(scene, side):
    usable = np.zeros((256, 256), bool)
    usable[:side, :side] = True
    assert not Detector().mask(replace(scene[0], relative=np.ones((256, 256), np.float32), usable=usable)).any()


def test_the_papers_view_is_the_image_over_its_mean(scene):
    flat = scene[0]
    view = View.of(flat, "intensity")
    np.testing.assert_allclose(view.to_window(view.planes[0]), flat.data / flat.data.mean(), rtol=1e-6)


def test_a_detector_travels_to_workers(scene):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(Detector())).mask(scene[0]), Detector().mask(scene[0]))


def test_a_rewritten_file_is_read_again(scene, tmp_path):
    path, shipped = tmp_path / "weights.safetensors", Weights.load(SHIPPED_WEIGHTS)
    shipped.save(path)
    assert Detector(path).mask(scene[0]).any()
    replace(shipped, decision=Decision(area=1e6)).save(path)
    assert not Detector(path).mask(scene[0]).any()


@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_an_absent_device_is_named(device):
    with pytest.raises(InputError, match=f"'{device}' is not available.*cpu"):
        Detector(device=device)


def tampered(changes, poison=False):
    with safetensors.safe_open(SHIPPED_WEIGHTS, "pt") as file:
        ((key, settings),) = file.metadata().items()
    tensors = safetensors.torch.load(SHIPPED_WEIGHTS.read_bytes())
    if poison:
        tensors["head.bias"] = tensors["head.bias"] * torch.nan
    return safetensors.torch.save(tensors, {key: json.dumps(json.loads(settings) | changes)})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (lambda: b"", "cannot be read as a chasefil weights file"),
        (lambda: SHIPPED_WEIGHTS.read_bytes()[:100_000], "cannot be read as a chasefil weights file"),
        (lambda: safetensors.torch.save({"other": torch.zeros(1)}), "another program"),
        (lambda: tampered({"format": 99}), "format is 99"),
        (lambda: tampered({"network": {"widths": [1_000_000] * 4}}), "do not fit"),
        (lambda: tampered({"network": {"widths": [10**30]}}), "damaged"),
        (lambda: tampered({"network": 3}), "damaged"),
        (lambda: tampered({"view": "intensity"}), "damaged"),
        (lambda: tampered({"decision": {"outline": 0}}), "damaged"),
        (lambda: tampered({}, poison=True), "not finite"),
    ],
)
def test_bad_weights_give_one_line_with_the_file_and_the_cause(tmp_path, content, cause):
    path = tmp_path / "bad.safetensors"
    if content:
        path.write_bytes(content())
    with pytest.raises(ReadError, match=rf"bad\.safetensors: .*{cause}") as caught:
        Detector(path)
    assert "\n" not in str(caught.value)


def test_both_precisions_reproduce_the_labels_of_a_real_training_image(shared_data, monkeypatch, tmp_path):
    name = "RSM20230119T004825_0000_HA.png"
    flat = FlatImage.of(chasefil.read_image(shared_data / "chase/images" / name))
    fastest = Detector().mask(flat)
    monkeypatch.setattr(detector_module, "has_bfloat16", lambda device: False)
    uncached = tmp_path / "copy.safetensors"
    uncached.write_bytes(SHIPPED_WEIGHTS.read_bytes())
    assert iou(Detector(uncached).mask(flat), fastest) > 0.98
    assert iou(fastest, read_mask(shared_data / "chase/labels" / name)) > 0.68


def test_the_large_filaments_that_the_hek_lists_are_found_in_bbso_frames(shared_data):
    touched = []
    for path in files_in(shared_data, "bbso/2016-06-hek/*.png")[::7]:
        image = chasefil.read_image(shared_data / "bbso/2016-06-daily" / f"{path.stem}.jpg")
        outlines = np.flipud(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
        large = np.flatnonzero(np.bincount(outlines.ravel()) > 500)[1:]
        touched.extend(np.isin(large, outlines[Detector().mask(FlatImage.of(image))]))
    assert np.mean(touched) >= 0.9


@pytest.mark.parametrize("side", [256, 700])
@pytest.mark.parametrize(("noise", "grain"), [(0.005, 0.1), (0.03, 1.5), (0.03, 3)])
def test_a_drawn_bar_is_a_filament_and_not_lettering(side, noise, grain):
    bar = np.zeros((side, side), bool)
    bar[120:132, 50:200] = True
    mottles = cv2.GaussianBlur(np.random.default_rng(0).normal(size=bar.shape), (0, 0), grain)
    data = (1 + noise * mottles / mottles.std()) * (1 - 0.35 * cv2.GaussianBlur(bar * 1.0, (0, 0), 0.8))
    found = Detector().mask(FlatImage.of(cut_out(data.astype("f4"))))
    assert found[bar].mean() > 0.75
    assert found[bar].sum() > found[~bar].sum()
