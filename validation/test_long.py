"""Tests on real data that are too long for CI: ``pytest validation/test_long.py``."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import chasefil
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.quality import problems_of

DATA = Path(__file__).parents[2] / "shared" / "data"


def spoiled(pattern: str) -> list[bool]:
    """Whether each of these frames is suspect or refused."""
    verdicts = []
    for path in sorted(DATA.glob(pattern)):
        try:
            verdicts.append(bool(problems_of(FlatImage.of(chasefil.read_image(path)))))
        except chasefil.ReadError:
            verdicts.append(True)
    return verdicts


def test_spoiled_frames_are_caught() -> None:
    """As the authors of HAlphaAnomalyzer classed them."""
    assert spoiled("gong/spoiled/*") == [True] * 25


def test_good_frames_pass() -> None:
    """Of three telescopes."""
    gong, bbso, chase = map(spoiled, ("gong/good/*", "bbso/*/*.jpg", "chase/images/*"))
    assert not any(gong + bbso[::8])
    assert np.mean(gong + bbso + chase) <= 0.05


def test_a_full_size_stand_in_scan_in_the_old_layout(tmp_path: Path) -> None:
    """The scan and its scorer share no code with the package."""
    tools, image = Path(__file__).with_name("standins"), DATA / "chase/images/RSM20230119T004825_0000_HA.png"
    options = ["--layout", "old", "--pointing-error", "35", "--erupt", "-35"]
    subprocess.run([sys.executable, "-B", tools / "make_scan.py", image, tmp_path, *options], check=True)
    chasefil.run(tmp_path, tmp_path / "out", report=False, progress=False)
    scoring = [sys.executable, "-B", tools / "score.py", "scan", tmp_path / "out", tmp_path / "truth"]
    (figures,) = json.loads(subprocess.run(scoring, check=True, capture_output=True).stdout).values()
    # Not the IoU: the shipped weights were trained on this image. The network has no part in the figures below.
    assert figures["pointing_arcsec"] < 2.5
    assert figures["largest_found"] > 0.8
    assert figures["sunspots_taken"] < 0.02
    assert figures["fitted"] > 0.9
    assert figures["velocity_median_kms"] < 0.4
    assert figures["velocity_p95_kms"] < 2
    assert figures["optical_depth_median_relative"] < 0.12
