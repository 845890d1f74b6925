"""Files of every released format must open, whole, in every later release. Never write those in stored/ anew.

stored/format_1 holds the release's run on four hourly scans of ``SimulatedSun(filaments=3, eruption=1 * u.hour)`` with
``binning=16``, spectral classes fitted to a scan of ``SimulatedSun(filaments=2)``, and an untrained network.
"""

import shutil
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
import torch
from astropy.io import fits
from astropy.table import Table
from drawn import iou

import chasefil
from chasefil.results.frame_file import FrameFile
from chasefil.results.frame_writing import write_frame
from chasefil.segmentation.weights import Weights
from chasefil.segmentation.weights_files import NAMED_WEIGHTS
from chasefil.simulation import SimulatedSun

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format_1"


def test_a_run_of_format_1_opens_whole():
    result, table = chasefil.Run(FORMAT_1), Table.read(FORMAT_1 / "catalog.ecsv")
    loaded = result.tracks.to_table()
    for name in set(table.colnames) - {"time", "file"}:
        assert np.array_equal(np.asarray(loaded[name]), table[name], equal_nan=True), name
    assert result.tracks.graph.number_of_edges() == len(Table.read(FORMAT_1 / "links.ecsv")) == 8
    for frame, path in enumerate(sorted(FORMAT_1.glob("frames/*"))):
        assert np.array_equal(result.filaments(frame).labels.data, fits.getdata(path, "LABELS"))
        assert np.array_equal(result.cloud(frame).velocity.data, fits.getdata(path, "VELOCITY"), equal_nan=True)


def test_spectral_classes_of_format_1_still_label():
    scan = SimulatedSun(filaments=2).scan(1 * u.hour, binning=16)
    classes = chasefil.SpectralClasses.load(FORMAT_1 / "classes.json")
    assert iou(classes.label(scan.cube()).data > 0, scan.labels > 0) > 0.7


def test_weights_of_format_1_load():
    weights = Weights.load(FORMAT_1 / "weights.safetensors")
    assert weights.network.architecture.widths == (4, 8)
    assert (weights.decision.outline, weights.decision.area) == pytest.approx((0.6, 80))


def test_the_released_network_gives_the_logits_that_the_release_gave():
    pattern = torch.sin(torch.arange(4000.0, dtype=torch.float64) ** 1.5).float().reshape(1, 2, 40, 50)
    logits = Weights.load(NAMED_WEIGHTS["chase"]).network.eval()(pattern)[0, 0, [0, 13, 22, 39], [3, 48, 21, 6]]
    assert logits.tolist() == pytest.approx([-10.8824, -14.667, -16.1725, -13.8778], abs=1e-3)


def test_a_run_of_format_1_keeps_its_numbers_and_can_be_added_to(tmp_path):
    folder, old = shutil.copytree(FORMAT_1, tmp_path / "old"), chasefil.Run(FORMAT_1)
    sun = SimulatedSun(filaments=3, eruption=1 * u.hour)
    result = chasefil.run(sun.scan(4 * u.hour, binning=16).write(tmp_path), folder, progress=False)
    assert (len(result), result.frames.meta["format_version"]) == (5, 2)
    for table, before in ((result.catalog, old.catalog), (result.links, old.links), (result.events, old.events)):
        for name in before.colnames:
            assert np.array_equal(table[name][: len(before)], before[name]), name
    assert result.catalog["track"][len(old.catalog) :].tolist() == [2, 3]
    assert np.array_equal(result.cloud(0).velocity.data, old.cloud(0).velocity.data, equal_nan=True)


def test_a_run_of_format_1_knows_a_scan_that_it_holds(tmp_path):
    scan = SimulatedSun(filaments=3, eruption=1 * u.hour).scan(3 * u.hour, binning=16)
    if zlib.crc32(scan.counts) != 3089064179:
        pytest.skip("these versions of numpy and OpenCV simulate another scan than the stored run's")
    folder = shutil.copytree(FORMAT_1, tmp_path / "old")
    assert len(chasefil.run(scan.write(tmp_path), folder, report=False, progress=False)) == 4


def test_a_track_and_a_step_open_only_their_own_frames(small_run, tmp_path):
    folder = shutil.copytree(small_run.folder, tmp_path / "copy")
    run = chasefil.Run(folder)
    run.file(3).path.unlink()
    assert len(run.tracks[run.events["track"][0]].sightings) == 3
    assert run.tracks.plot_step(1).get_title() == run.frames["time"][1].isot


def test_the_stored_spines_follow_the_traced_ones(small_run):
    file = small_run.file(0)
    spines, catalog = file.spines(), file.catalog()
    assert list(spines) == [filament.label for filament in catalog] != []
    for filament in catalog:
        stored, traced = spines[filament.label], filament.spine().pixels
        np.testing.assert_allclose(stored[[0, -1]], traced[[0, -1]], atol=0.01)
        assert np.linalg.norm(traced[:, None] - stored, axis=2).min(1).max() < 0.75  # the points are a pixel apart


def test_our_reader_of_a_frame_agrees_with_astropy(small_run):
    for name in ("LABELS", "VELOCITY", "ZERO_WAVELENGTH", "FLAGS", "DARKNESS"):
        theirs = fits.getdata(small_run.file(0).path, name)
        np.testing.assert_array_equal(small_run.file(0).image(name).data, theirs)
    preview = fits.getdata(small_run.file(0).path, "PREVIEW")
    assert (
        np.corrcoef(preview.ravel(), chasefil.read_cube(small_run.frames["file"][0]).line_center().data.ravel())[0, 1]
        > 0.995
    )


def test_a_run_with_nothing_to_do_and_opening_one_load_no_torch(small_run, tmp_path):
    folder, scans = shutil.copytree(small_run.folder, tmp_path / "copy"), small_run.folder.parent / "scans"
    code = f"""
import sys, chasefil
chasefil.run({str(scans)!r}, {str(folder)!r}, report=False).tracks[1].to_table()
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False"]


def test_previews_survive_being_written_and_read_in_threads(small_run, tmp_path):
    catalog, source = small_run.filaments(0), {"file": "sun.png"}

    def round_trip(number):
        write_frame(tmp_path / f"{number}.fits", catalog, None, None, source, {"weights_sha256": ""})
        return FrameFile(tmp_path / f"{number}.fits").image("PREVIEW").data

    with ThreadPoolExecutor(4) as pool:
        assert len({picture.tobytes() for picture in pool.map(round_trip, range(16))}) == 1
