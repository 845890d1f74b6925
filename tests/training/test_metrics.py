import numpy as np
import pytest
from matplotlib.figure import Figure

from chasefil.exceptions import InputError
from chasefil.training.metrics import score


def row(text):
    return np.array([[character == "#" for character in text]])


def test_pixels_and_whole_filaments_are_counted():
    true = row("####..##..####......")
    found = row("###...##..#.....##.#")
    assert score([("a", found, true)]).mean == pytest.approx(
        {"precision": 6 / 9, "recall": 6 / 10, "iou": 6 / 13, "filament_precision": 3 / 5, "filament_recall": 2 / 3}
        | {"panoptic_quality": (3 / 4 + 1) / (2 + 3 / 2 + 1 / 2)}
    )


def test_every_image_weighs_the_same_whatever_its_area():
    scores = score([("large", row("########"), row("########")), ("small", row("#."), row(".#"))])
    assert list(scores.table["iou"]) == [1, 0]
    assert "iou 0.500" in repr(scores)


def test_finding_nothing_is_right_only_where_there_is_nothing():
    table = score([("quiet", row(".."), row("..")), ("missed", row(".."), row(".#"))]).table
    assert list(table["iou"]) == list(table["filament_recall"]) == [1, 0]


@pytest.mark.parametrize(("cases", "message"), [([], "no images"), ([("a", row("#"), row("##"))], "a: .* one shape")])
def test_unusable_cases_are_refused(cases, message):
    with pytest.raises(InputError, match=message):
        score(cases)


def test_the_plot_shows_each_images_scores():
    axes = score([("first", row("#."), row("##"))]).plot(Figure().subplots())
    assert [line.get_ydata()[0] for line in axes.lines] == [1, 0.5, 0.5]
    assert axes.get_xticklabels()[0].get_text() == "first"


def test_panoptic_quality_counts_a_filament_in_pieces_once_and_a_broken_one_as_wrong():
    true = np.array([[1, 1, 0, 1, 1, 2, 2, 2]])
    assert score([("a", true * 7, true)]).mean["panoptic_quality"] == 1
    broken = score([("a", np.array([[1, 1, 0, 2, 2, 3, 3, 3]]), true)]).mean
    assert (broken["iou"], broken["panoptic_quality"]) == (1, pytest.approx(1 / (1 + 2 / 2 + 1 / 2)))
