import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import astropy.units as u
import filelock
import numpy as np
import pytest
import sunpy.map
from astropy.io import fits
from astropy.table import Table
from PIL import Image

import chasefil
from chasefil.cli import main
from chasefil.segmentation.weights import Weights
from chasefil.segmentation.weights_files import SHIPPED_WEIGHTS


def run(*arguments):
    return main(["run", *map(str, arguments), "--no-report", "--quiet"])


def body(path):
    return [line for line in path.read_text("utf-8").splitlines() if not line.startswith("#")]


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "frames").iterdir()}


@pytest.fixture(scope="module")
def originals(sun, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for hour in range(3):
        data = sun.scan(hour * u.hour, binning=8).image().data
        Image.fromarray((data[::-1] / 2).clip(0, 255).astype("u1")).save(folder / f"sun_20230916_0{4 + hour}0000.png")
    return folder


@pytest.fixture
def pictures(originals, tmp_path):
    return sorted(shutil.copytree(originals, tmp_path / "in").iterdir())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_frame_file_is_standard_fits_and_holds_the_fit_without_loss(small_run):
    cube = chasefil.read_cube(small_run.frames["file"][0])
    catalog = chasefil.FilamentSegmenter().detect(cube)
    cloud = chasefil.CloudModel().fit(cube, catalog)
    path = small_run.folder / "frames" / Path(small_run.frames["file"][0]).name
    with fits.open(path) as hdus:
        hdus.verify("exception")
        assert np.array_equal(hdus["LABELS"].data, catalog.labels.data)
        for name in ("velocity", "optical_depth", "source", "doppler_width", "velocity_error", "flags"):
            assert np.array_equal(hdus[name.upper()].data, getattr(cloud, name).data, equal_nan=True)
        assert u.Unit(hdus["VELOCITY"].header["BUNIT"]) == u.km / u.s
        assert hdus[0].header["WEIGHTS"] == chasefil.FilamentSegmenter().weights_hash
    labels = sunpy.map.Map(path)[0]
    assert labels.wcs.pixel_to_world(5, 600).separation(catalog.wcs.pixel_to_world(5, 600)) < 1e-3 * u.arcsec

    loaded = chasefil.Run(small_run.folder)
    assert np.array_equal(loaded.cloud(0).doppler_width_error.data, cloud.doppler_width_error.data, equal_nan=True)
    stored, fresh = loaded.filaments(0).to_table(), catalog.to_table(cloud)
    for name in fresh.colnames[1:]:
        np.testing.assert_array_equal(stored[name], fresh[name])
    assert loaded.tracks.identities == small_run.tracks.identities
    assert set(loaded.tracks.graph.edges(data="link")) == set(small_run.tracks.graph.edges(data="link"))


def test_the_tables_follow_the_contract(small_run):
    catalog = Table.read(small_run.folder / "catalog.ecsv")
    units = {"x": u.arcsec, "y": u.arcsec, "length": u.arcsec, "area": u.arcsec**2, "carrington_longitude": u.deg}
    assert {name: catalog[name].unit for name in units} == units
    assert {"file", "time", "label", "track", "longitude", "latitude", "velocity"} < set(catalog.colnames)
    assert all(catalog[name].info.description for name in catalog.colnames)
    assert (catalog["track"][catalog["area"] >= 216] > 0).all()
    for name in ("catalog", "events", "frames", "links"):
        meta = Table.read(small_run.folder / f"{name}.ecsv").meta
        assert (meta["format_version"], meta["chasefil_version"]) == (2, chasefil.__version__)
        assert len(meta["settings"]["weights_sha256"]) == 64
    row = small_run.frames[0]
    assert (row["plate_scale"].value, row["b0"].value) == pytest.approx((6 * 0.5218, 7.2), abs=0.05)


def test_bad_files_are_recorded_and_stop_nothing(pictures, scan_file, out, capsys):
    folder = pictures[0].parent
    (folder / "empty.fits").touch()
    (folder / "#login.FITS").write_text("<html>Log in</html>")
    (folder / "notes.txt").write_text("clear")
    (folder / "a_FE.fits").write_bytes(scan_file.read_bytes().replace(b"SPECLINE= 'HA ", b"SPECLINE= 'FEI"))
    shutil.copy(pictures[0], folder / "undated.png")
    before = {path: path.read_bytes() for path in pictures}
    assert run(folder, folder / "absent.png", "--out", out) == 1
    statuses = {Path(row["file"]).name: row["status"] for row in Table.read(out / "frames.ecsv")}
    expected = dict.fromkeys(("empty.fits", "#login.FITS", "undated.png", "absent.png"), "failed")
    expected |= {"notes.txt": "skipped", "a_FE.fits": "skipped"} | {path.name: "ok" for path in pictures}
    assert statuses == expected
    complaints = capsys.readouterr().err.splitlines()
    assert len(complaints) == 4
    assert "undated.png" in complaints[-1]
    assert "--date" in complaints[-1]
    assert before == {path: path.read_bytes() for path in pictures}

    assert run(folder / "undated.png", pictures[0], "--out", out, "--date", "2023-09-16T07:00") == 0
    assert chasefil.Run(out).frames["time"][:4].unmasked.ymdhms["hour"].tolist() == [4, 5, 6, 7]
    assert run(folder / "a_FE.fits", "--out", out) == 1
    assert "Fe I" in capsys.readouterr().err


def test_a_run_in_which_everything_fails_still_writes_its_tables(tmp_path, out):
    (tmp_path / "empty.png").touch()
    assert main(["run", str(tmp_path / "empty.png"), "--out", str(out), "--quiet"]) == 1
    result = chasefil.Run(out)
    assert len(result) == len(result.catalog) == len(result.events) == len(result.tracks) == 0


def test_a_rerun_skips_what_is_finished_and_equals_one_unbroken_run(pictures, out, tmp_path):
    run(pictures[2], pictures[0], "--out", out)
    finished = stamps(out)
    run(pictures[1], pictures[0], "--out", out)
    run(*pictures, "--out", tmp_path / "whole")
    assert finished.items() < stamps(out).items()
    for name in ("catalog.ecsv", "events.ecsv", "frames.ecsv"):
        assert body(out / name) == body(tmp_path / "whole" / name)


def test_inputs_of_one_stem_or_one_time_are_both_measured(pictures, out, tmp_path):
    names = ["甲 'x' =1", "甲 'x' =1", "line\nbreak"]
    twins = [tmp_path / str(number) / f"{name} 20230916_040000.png" for number, name in enumerate(names)]
    for twin, picture in zip(twins, pictures, strict=True):
        twin.parent.mkdir()
        shutil.copy(picture, twin)
    run(twins[0], "--out", out)
    run(*twins[1:], "--out", out)
    run(*twins, "--out", out)
    result = chasefil.Run(out)
    assert len(stamps(out)) == len(result) == 3
    assert set(result.catalog["file"]) == {str(twin).replace("\n", "\\n") for twin in twins}


def test_other_settings_replace_results_only_when_asked(pictures, out, tmp_path, capsys):
    run(pictures[0], "--out", out)
    other = tmp_path / "other.safetensors"
    weights = Weights.load(SHIPPED_WEIGHTS)
    weights.network.head.bias.data += 0.5
    weights.save(other)
    before = stamps(out), body(out / "catalog.ecsv")
    for change in (["--weights", other], ["--tracker", "csrt"], ["--north", "10"], ["--date", "2023-09-17T00:00"]):
        assert run(pictures[0], "--out", out, *change) == 1
        assert "--overwrite" in capsys.readouterr().err
    assert before == (stamps(out), body(out / "catalog.ecsv"))
    assert run(pictures[0], "--out", out, "--weights", other, "--overwrite") == 0
    assert before[1] != body(out / "catalog.ecsv")


def test_files_that_are_not_ours_and_inputs_are_never_replaced(pictures, out, capsys):
    out.mkdir()
    (out / "catalog.ecsv").write_text("my own work")
    assert run(pictures[0], "--out", out) == 1
    assert (out / "catalog.ecsv").read_text() == "my own work"
    shutil.copytree(pictures[0].parent, out / "pictures")
    assert run(out / "pictures", "--out", out, "--overwrite") == 1
    assert "among the results" in capsys.readouterr().err


def test_a_second_run_into_a_busy_folder_is_refused(pictures, out, capsys):
    out.mkdir()
    with filelock.FileLock(out / ".lock"):
        assert run(pictures[0], "--out", out) == 1
    assert "another run" in capsys.readouterr().err


def test_a_full_disk_leaves_the_earlier_results_whole(pictures, out, monkeypatch, capsys):
    run(pictures[0], "--out", out)
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_space)
    assert run(*pictures, "--out", out) == 1
    assert "No space left" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_a_later_format_is_refused_by_name(small_run, out):
    shutil.copytree(small_run.folder, out)
    listing = out / "checksums.json"
    listing.write_text(listing.read_text().replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(chasefil.ReadError, match="upgrade chasefil"):
        chasefil.Run(out)


def test_importing_and_asking_for_help_load_nothing_heavy():
    script = "import sys, chasefil.cli; chasefil.cli._parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "sunpy", "astropy", "numba", "numpy"} & set(loaded)


@pytest.mark.long  # CI runs the demo itself
def test_the_demo_ends_in_an_eruption_and_says_where_the_pictures_are(out, capsys):
    assert main(["demo", "--out", str(out), "--quiet"]) == 0
    assert str(out / "report.html") in capsys.readouterr().out
    assert len(list((out / "pictures").iterdir())) == 5
    assert "erupted" in chasefil.Run(out).events["event"]


def test_results_hold_no_more_of_the_users_paths_than_was_typed(pictures, out, monkeypatch):
    monkeypatch.chdir(pictures[0].parent)
    chasefil.run(pictures[0].name, out, progress=False)
    folder = os.fsencode(pictures[0].parent)
    assert not [path for path in out.rglob("*") if path.is_file() and folder in path.read_bytes()]
