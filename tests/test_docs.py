"""The manual's Python snippets work as printed."""

import re
import shutil
import textwrap
from pathlib import Path

import astropy.units as u
import numpy as np
import parfive
import pytest
from PIL import Image
from sunpy.net import Fido

import chasefil

DOCS = Path(__file__).parents[1] / "docs"
SNIPPET = re.compile(r"^\.\. (?:code-block:: python|plot::)\n(?:   :.*\n)*\n((?:(?:   .*)?\n)+)", re.MULTILINE)


def run_page(name, **given):
    snippets = SNIPPET.findall((DOCS / f"{name}.rst").read_text("utf-8"))
    assert snippets
    for snippet in snippets:
        exec(compile(textwrap.dedent(snippet), name, "exec"), given)
    return given


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _results(small_run):
    shutil.copytree(small_run.folder, "results")
    shutil.copytree(small_run.folder.parent / "scans", "scans")


@pytest.mark.long  # building the manual runs it too
def test_the_tutorial_ends_with_an_eruption_and_a_report():
    made = run_page("tutorial")
    assert 2 < np.nanmax(abs(made["strip"].along().value)) < 15
    assert len(made["erupted"]) == 1
    assert Path("results/report.html").exists()


@pytest.mark.usefixtures("_results")
def test_the_page_on_archives():
    assert len(run_page("how_to/archive")["filaments"]) > 5


@pytest.mark.usefixtures("_results")
def test_the_page_on_statistics():
    assert np.nanmax(run_page("how_to/statistics")["chart"].data) > 0.3


def test_the_page_on_motion(sun):
    made = run_page("how_to/motion", cubes=[sun.scan(step * 72 * u.s, binning=8).cube() for step in range(10)])
    assert np.median(made["motion"]["speed"]) < 10 * u.km / u.s
    assert not made["wave"].significant
    assert Path("eruption.mp4").stat().st_size > 10_000


def test_the_page_on_spectra(sun):
    made = run_page("how_to/spectra", cubes=[sun.scan(step * u.min, binning=8).cube() for step in (0, 2)])
    assert len(made["valid"]) > 1000
    assert (made["table"]["mass"] > made["table"]["mass_error"]).all()


@pytest.mark.usefixtures("_results")
def test_the_page_on_exports():
    run_page("how_to/export")
    assert {path.name for path in Path().glob("*.*")} == {"catalog.fits", "catalog.csv", "hek.json", "coco.json"}


@pytest.mark.usefixtures("_results")
def test_the_page_on_correcting_masks():
    assert len(run_page("how_to/correct_masks")["run"]) == len(list(Path("masks").iterdir())) == 4


@pytest.mark.usefixtures("_results")
def test_the_page_on_monitoring_takes_what_fido_returns(sun, monkeypatch):
    path = sun.scan(6 * u.hour, binning=6).write("gong")
    monkeypatch.setattr(Fido, "search", lambda *_: None)
    for fetched in ([str(path)], []):
        monkeypatch.setattr(Fido, "fetch", lambda *_, files=fetched, **__: parfive.Results(files))
        assert len(run_page("how_to/monitor")["run"]) == 5


def test_the_page_on_other_instruments(scan):
    Image.fromarray((scan.image().data[::-1] * 0.6).clip(0, 255).astype("u1")).save("sun.png")
    x, y = np.rint(scan.disk.to_pixels(np.array([200, -100]))).astype(int)
    made = run_page("how_to/other_instruments", counts=scan.counts[:, y - 90 : y + 90, x - 90 : x + 90])
    assert made["image"].meta["north"] == "given by the user"
    assert np.isfinite(made["cloud"].velocity.data).sum() > 500


def test_the_reference_lists_every_public_name():
    listed = re.findall(
        r"(?m)^\.\. auto\w+:: (?:chasefil\.)?(\w+)", (DOCS / "reference" / "api.rst").read_text("utf-8")
    )
    assert set(chasefil.__all__) <= set(listed)
