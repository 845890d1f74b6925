import json

import numpy as np
import pytest
from painted import painted
from pycocotools import mask as run_lengths

import chasefil
from chasefil.cli import main
from chasefil.training.pairs import find_pairs, split


def entry(identity, name="scan0.jpeg", side=160):
    return {"id": identity, "file_name": name, "height": side, "width": side}


def packed(mask):
    encoded = run_lengths.encode(np.asfortranarray(mask[::-1], "u1"))
    return encoded | {"counts": encoded["counts"].decode()}


@pytest.fixture
def write(tmp_path):
    (tmp_path / "images").mkdir()
    for index in range(3):
        painted(index)[0].save(tmp_path / f"images/scan{index}.fits")

    def write(images, outlines, encoding="utf-8"):
        annotations = [{"id": n, "image_id": i, "segmentation": outline} for n, (i, outline) in enumerate(outlines)]
        (tmp_path / "labels.json").write_text(json.dumps({"images": images, "annotations": annotations}), encoding)
        return tmp_path / "images", tmp_path / "labels.json"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_polygons_count_rows_from_the_top_and_each_annotation_is_one_filament(write, encoding):
    squares = [[10, 20, 40, 20, 40, 30, 10, 30], [50, 20, 60, 20, 60, 30, 50, 30], [1, 1, 5, 5]]
    outlines = [("a-1", squares), ("a-1", [[10, 30, 40, 30, 40, 35, 10, 35]])]
    (pair,) = find_pairs(*write([entry("a-1", r"train\scan0.jpeg")], outlines, encoding))
    expected = np.zeros((160, 160), int)
    expected[20:30, 10:40], expected[20:30, 50:60], expected[30:35, 10:40] = 1, 1, 2
    np.testing.assert_array_equal(pair.label.labels(), expected[::-1])


def test_several_labellers_of_one_image_stay_on_one_side_of_the_split(write):
    images = [entry(f"{who}-{index}", f"scan{index}.jpeg") for who in "ab" for index in (2, 0, 1, 7)]
    training, validation, _ = split(find_pairs(*write(images, [])), validated=True, tested=False)
    assert [pair.name for pair in training] == ["scan0", "scan0", "scan1", "scan1"]
    assert [pair.name for pair in validation] == ["scan2", "scan2"]


def test_one_command_trains_from_a_coco_file(write, tmp_path):
    images = [entry(index, f"scan{index}.jpeg") for index in range(3)]
    paths = write(images, [(index, packed(painted(index)[1])) for index in range(3)])
    options = ["--out", str(tmp_path / "w"), "--start-from", "shipped", "--steps", "2", "--quiet"]
    assert main(["train", *map(str, paths), *options, "--unlabelled", str(paths[0])]) == 0
    assert chasefil.FilamentSegmenter(tmp_path / "w").evaluate(*paths).mean["panoptic_quality"] > 0.7


def test_our_own_export_reads_back_whole(small_run, tmp_path):
    (tmp_path / "images").mkdir()
    for name in small_run.frames["stem"]:
        (tmp_path / "images" / f"{name}.png").touch()
    pairs = find_pairs(tmp_path / "images", chasefil.export_coco(small_run, tmp_path / "coco.json"))
    np.testing.assert_array_equal(pairs[1].label.labels(), small_run.filaments(1).labels.data)


@pytest.mark.parametrize(
    ("images", "outlines", "message"),
    [
        ([entry(1)], [(1, [])], "boxes alone"),
        ([entry(1)], [(2, [[0, 0, 5, 0, 5, 5]])], "image 2, which is not listed"),
        ([entry(1, "other.png")], [], "none of its images, such as other"),
        ([entry(1, side=10**6)], [], "over the limit"),
        ([entry(1, side=80)], [], r"the label's shape is \(80, 80\)"),
        ([entry(1)], [(1, {"size": [9, 9], "counts": [81]})], r"for \[9, 9\] pixels"),
        ([entry(1)], [(1, {"size": [160, 160], "counts": [5, 10**6]})], "not valid COCO"),
        ([entry(1)], [(1, [[0, 0, 1e9, 0, 5, 5]])], "far outside"),
        ([{"id": 1}], [], "not a COCO file"),
    ],
)
def test_a_bad_file_is_explained(write, images, outlines, message):
    with pytest.raises(chasefil.ChasefilError, match=message):
        find_pairs(*write(images, outlines))[0].read()
