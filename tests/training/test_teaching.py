import astropy.units as u
import numpy as np
import pytest

from chasefil.preprocessing.flat_image import FlatImage
from chasefil.segmentation.detector import Detection
from chasefil.simulation import SimulatedSun
from chasefil.training.preparation import altered_examples, example_of
from chasefil.training.teaching import model_labelled


class Teacher:
    def __init__(self, probabilities):
        self.probabilities = iter(probabilities)

    def detect(self, flat):
        return Detection(None, next(self.probabilities).astype("f4"))


@pytest.mark.parametrize(("hours", "lasting", "passing"), [(24, 1, 0), (72, 0.4, 0.4)])
def test_the_days_before_and_after_confirm_a_filament_and_erase_what_they_lack(hours, lasting, passing):
    sun = SimulatedSun(filaments=3)
    scans = [sun.scan(step * hours * u.hour, binning=8) for step in (-1, 0, 1)]
    seen = [0.4 * ((scan.labels == 1) | (scan.labels == 2) & (scan is scans[1])) for scan in scans]
    labels = [own for _, own in model_labelled((FlatImage.of(scan.image()) for scan in scans), Teacher(seen))]
    assert labels[1][scans[1].labels == 1] == pytest.approx(lasting)
    assert labels[1][scans[1].labels == 2] == pytest.approx(passing)
    np.testing.assert_allclose(labels[0], seen[0])


def test_altered_copies_differ_and_keep_their_labels_on_the_filaments(scan):
    flat, truth = FlatImage.of(scan.image()), scan.labels > 0
    clean = example_of(flat, truth, "equalized")
    copies = list(altered_examples(flat, truth, "equalized", 5, np.random.default_rng(0)))
    assert len({copy.planes.tobytes() for copy in copies}) == 5
    for copy in copies:
        assert copy.label.sum(dtype=float) == pytest.approx(clean.label.sum(dtype=float), rel=0.15)
        assert (copy.planes[0][copy.label > 0.5] < -0.3).mean() > 0.9
