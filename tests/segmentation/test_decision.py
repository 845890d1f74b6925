import numpy as np
import pytest

from chasefil.segmentation.decision import Decision


def scene():
    """A long sure piece with a doubtful tip, a doubtful piece of the same size, and a sure speck."""
    probability = np.zeros((60, 60), np.float32)
    probability[5:10, :50], probability[5:10, 50:55] = 0.99, 0.55
    probability[20:25, :55] = 0.65
    probability[40:45, :5] = 0.99
    return probability


def test_a_doubtful_tip_stays_with_its_piece_while_a_doubtful_piece_goes():
    mask = Decision(confidence=0.8).apply(scene(), 1.0)
    assert mask[5:10, :55].all()
    assert not mask[20:25].any()


def test_the_least_area_is_an_angle():
    assert not Decision(area=70).apply(scene(), 1.0)[40, 0]
    assert Decision(area=70).apply(scene(), 2.0)[40, 0]


def test_the_best_rule_recovers_the_truth():
    truth = np.zeros((60, 60), bool)
    truth[5:10, :55] = True
    np.testing.assert_array_equal(Decision.best([(scene(), truth, 1.0)]).apply(scene(), 1.0), truth)


@pytest.mark.parametrize(("false_width", "kept"), [(22, True), (40, False)])
def test_a_small_filament_is_worth_a_trifle_of_iou_and_no_more(false_width, kept):
    probability = np.zeros((200, 200), np.float32)
    probability[:100], probability[120:135, :20] = 0.99, 0.55
    truth = probability > 0
    probability[160:175, :false_width] = 0.55  # the rule that keeps the small filament keeps this one too
    assert Decision.best([(probability, truth, 1.0)]).apply(probability, 1.0)[120, 0] == kept


def test_with_nothing_detected_the_plain_cut_stands():
    nothing = np.zeros((8, 8), np.float32)
    assert Decision.best([(nothing, nothing == 0, 1.0)]) == Decision(0.5, 0, 0)
    assert not Decision().apply(nothing, 1.0).any()
