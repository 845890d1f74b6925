"""A results folder that is added to, corrected, interrupted and damaged."""

import gzip
import os
import shutil
import warnings
from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
import sunpy.map
from astropy.io import fits
from astropy.table import Table
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from PIL import Image

import chasefil
from chasefil.cli import main
from chasefil.geometry.orientation import p_angle
from chasefil.pipeline import batch
from chasefil.results import tails
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.weights import Weights
from chasefil.segmentation.weights_files import NAMED_WEIGHTS, SHIPPED_WEIGHTS
from chasefil.simulation import SimulatedSun

TABLES = ("frames", "catalog", "links", "events")
HOURS = (0, 8, 16, 24, 32, 40, 48, 56)


@pytest.fixture(scope="module", autouse=True)
def each_image_detected_once():
    """These tests measure the same few images hundreds of times, and the network would take most of that time."""
    detect, known = Detector.detect, {}

    def remembering(detector, flat):
        key = detector.hash, flat.disk.scale, flat.relative.tobytes(), (flat.disk.mu() * flat.usable).tobytes()
        if key not in known:
            known[key] = detect(detector, flat)
        return known[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Detector, "detect", remembering)
        yield


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """Coarse images, in which filament 1 is gone from the third on, and a folder of their true masks."""
    base, sun = tmp_path_factory.mktemp("series"), SimulatedSun(eruption=9 * u.hour)
    (base / "masks").mkdir()
    for hours in HOURS:
        scan = sun.scan(hours * u.hour, binning=12)
        scan.image().save(base / f"h{hours:02d}.fits")
        Image.fromarray(scan.labels[::-1] > 0).save(base / "masks" / f"h{hours:02d}.png")
    return base


@pytest.fixture
def files(series, tmp_path):
    return sorted(shutil.copytree(series, tmp_path / "in").glob("*.fits"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(files, out):
    def running(inputs, into=out, **options):
        defaults = {"masks": files[0].parent / "masks", "report": False, "progress": False}
        return chasefil.run(inputs, into, **defaults | options)

    return running


def texts(folder):
    return [(folder / f"{name}.ecsv").read_text("utf-8") for name in TABLES]


def numbers(result):
    return dict(
        zip(
            zip(result.catalog["time"].isot, result.catalog["label"], strict=True), result.catalog["track"], strict=True
        )
    )


def stamps(folder):
    return {path.stem: path.stat().st_mtime_ns for path in (folder / "frames").iterdir()}


def paint(path, box, value):
    mask = np.array(Image.open(path).convert("L"))
    mask[box] = value
    Image.fromarray(mask).save(path)


@pytest.mark.parametrize("tracker", ["overlap", "csrt"])
def test_a_folder_fed_one_frame_at_a_time_equals_one_run_of_all(tracker, files, run, out, tmp_path):
    files, known, states = files[: 8 if tracker == "overlap" else 3], {}, []
    for path in files:
        result = run(path, tracker=tracker, report=True)
        assert known.items() <= numbers(result).items()
        known = numbers(result)
        states += [bool(row["confirmed"]) for row in result.new_events if row["event"] == "disappeared"]
    whole = run(files, tmp_path / "whole" / "out", tracker=tracker, report=True)
    assert texts(out) == texts(whole.folder)
    assert (out / "report.html").read_bytes() == (whole.folder / "report.html").read_bytes()
    assert states == ([False, True] if tracker == "overlap" else [False])
    assert chasefil.Run(out).tracks.to_table()["track"].tolist() == whole.catalog["track"].tolist()


def test_the_command_prints_the_events_that_are_new(files, out, capsys):
    printed = []
    for some in (files[:2], files[:3], files[:3]):
        main(
            [
                "run",
                *map(str, some),
                "--out",
                str(out),
                "--masks",
                str(files[0].parent / "masks"),
                "--quiet",
                "--no-report",
            ]
        )
        printed.append([line for line in capsys.readouterr().out.splitlines() if "disappeared" in line])
    assert printed[0] == printed[2] == []
    assert printed[1][0].split()[::3][:2] == ["2023-09-16T20:00:00", "disappeared"]
    assert printed[1][0].endswith("unconfirmed")


@pytest.mark.parametrize("late", [[3], [0], [0, 1, 2, 5]])
def test_late_frames_join_the_numbers_that_there_are(late, files, run):
    before = run([path for index, path in enumerate(files) if index not in late])
    known, count = numbers(before), len(before.tracks)
    after = run(files)
    assert known.items() <= numbers(after).items()
    assert len(after.tracks) == count + (1 in late)  # only the first two frames show filament 1
    assert "disappeared" in after.events["event"]


def test_a_frame_is_known_by_what_was_observed(files, run, out, tmp_path):
    run(files[:3], masks=None)
    first = stamps(out)
    renamed = files[0].rename(tmp_path / "renamed.fits")
    (tmp_path / "packed.fits.gz").write_bytes(gzip.compress(files[1].read_bytes()))
    assert len(run([renamed, tmp_path / "packed.fits.gz"], masks=None).frames) == 3
    assert stamps(out) == first
    for path in files[3:5]:
        run(shutil.copy(path, tmp_path / "latest.fits"), masks=None)
    (tmp_path / "latest.fits").write_bytes(b"")
    result = run(tmp_path / "latest.fits")
    assert result.frames["status"].tolist() == ["ok"] * 5 + ["failed"]


def test_a_frame_goes_only_when_it_is_dropped(files, run, out):
    known = numbers(run(files[:4]))
    result = run([], drop=["h08"])
    assert result.frames["stem"].tolist() == sorted(stamps(out)) == ["h00", "h16", "h24"]
    assert numbers(result).items() < known.items()
    assert result.tracks.graph.number_of_edges() == len(result.links) > 10


def test_a_folder_keeps_its_weights_and_other_weights_drop_no_frame(files, run, out, tmp_path, monkeypatch):
    digest = run(files[:2], masks=None).frames["detector"][0]
    weights = Weights.load(SHIPPED_WEIGHTS)
    weights.network.head.bias.data += 0.5
    weights.save(tmp_path / "upgraded")
    monkeypatch.setitem(NAMED_WEIGHTS, "shipped", tmp_path / "upgraded")
    before = run(files[2], masks=None)
    assert before.frames["detector"].tolist() == [digest] * 3
    tracks = set(before.catalog["track"])
    after = run(files[0], masks=None, weights="shipped", overwrite=True)
    assert (after.frames["detector"] == digest).tolist() == [False, True, True]
    assert set(after.catalog["track"]) == tracks


def test_one_frames_north_can_be_corrected_and_the_first_command_still_runs(files, run, out):
    run(files[:2], north=1 * u.deg)
    corrected = run(files[1], north=0 * u.deg, overwrite=True)
    assert "north" not in corrected.frames.meta["settings"]
    written = texts(out)
    for north in (1 * u.deg, None):
        run(files[:2], north=north)
        assert texts(out) == written


def test_a_configured_cloud_model_is_used(sun, out, tmp_path):
    path, model = sun.scan(binning=12).write(tmp_path), chasefil.CloudModel(max_optical_depth=0.5)
    result = chasefil.run(path, out, cloud_model=model, report=False, progress=False)
    assert np.nanmax(result.cloud(0).optical_depth.data) == pytest.approx(0.5)
    with pytest.raises(chasefil.ChasefilError, match="cloud_model"):
        chasefil.run(path, out)


def test_unedited_masks_change_nothing_and_an_edited_one_only_its_frame(files, run, out, tmp_path):
    first = run(files[:4], masks=None)
    masks, written, measured, known = tmp_path / "exported", texts(out), stamps(out), numbers(first)
    assert [path.name for path in chasefil.export_masks(first, masks)] == [f"{path.stem}.png" for path in files[:4]]
    run(files[:4], masks=masks)
    assert (texts(out), stamps(out)) == (written, measured)
    assert texts(run(files[:4], tmp_path / "anew", masks=masks).folder)[1:] == written[1:]

    erased = first.filaments(1)[2]
    paint(masks / "h08.png", erased.to_mask()[::-1], 0)
    (failure,) = run(files[0], masks=masks).failures
    assert "input is not among" in failure
    after = run(files[:4], masks=masks)
    assert [stem for stem, stamp in stamps(out).items() if stamp != measured[stem]] == ["h08"]
    tracks = [track for (time, label), track in known.items() if time == erased.time.isot and label != erased.label]
    assert after.catalog["track"][after.catalog["frame"] == 1].tolist() == tracks
    assert {key: track for key, track in known.items() if key[0] != erased.time.isot}.items() < numbers(after).items()
    fits.setval(files[1], "OBSERVER", value="someone")
    assert run(files[:4], masks=None, overwrite=True).frames["filaments"][1] == len(tracks)
    history = chasefil.train(files[0].parent, masks, tmp_path / "weights", steps=1, progress=False)
    assert history.validation.table["image"].tolist() == ["h16"]


def _cut_a_line(path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))


def _edit_labels(path):
    with fits.open(path, "update") as hdus:
        hdus["LABELS"].data[100:110, 100:110] = 1


DAMAGE = {
    "catalog.ecsv": _cut_a_line,
    "frames.ecsv": _cut_a_line,
    "links.ecsv": Path.unlink,
    "events.ecsv": lambda path: path.write_bytes(path.read_bytes().replace(b"False", b"True ")),
    "checksums.json": Path.unlink,
    "frames/h08.fits": lambda path: os.truncate(path, 9000),
    "frames/h16.fits": _edit_labels,
}


@pytest.mark.filterwarnings("ignore:.*is written anew")
@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_refused_on_opening_and_mended_by_the_next_run(name, files, run, out):
    run(files[:3])
    whole = texts(out)
    DAMAGE[name](out / name)
    with pytest.raises(chasefil.ReadError, match=Path(name).name):
        list(chasefil.Run(out).tracks.frames)
    assert len(run(files[:3]).tracks.frames) == 3
    assert texts(out) == whole


def test_a_damaged_frame_whose_input_is_gone_keeps_its_rows_and_blocks_nothing(files, run, out, tmp_path):
    run(files[:2])
    os.truncate(out / "frames" / "h08.fits", 9000)
    with pytest.warns(chasefil.ChasefilWarning, match="h08.fits"):
        run(files[2], report=True)
    assert texts(out) == texts(run(files[:3], tmp_path / "whole").folder)


def test_a_lost_ledger_is_made_again_from_the_tables(files, run, out, tmp_path):
    run(files[:4])
    (out / "ledger.sqlite").write_text("not a database" * 100)
    with pytest.raises(chasefil.ReadError, match="delete it"):
        run(files)
    (out / "ledger.sqlite").unlink()
    run(files)
    assert texts(out) == texts(run(files, tmp_path / "whole").folder)


def test_a_run_that_is_held_open_does_not_contradict_itself(files, run, out):
    run(files[1:3])
    held, overtaken = chasefil.Run(out), chasefil.Run(out)
    run(files[3:5])
    assert len(held) == len(held.tracks.frames) == held.catalog["frame"].max() + 1 == 2
    run(files[0])
    with pytest.raises(chasefil.ReadError, match="changed since it was opened"):
        overtaken.catalog  # noqa: B018


def _pictures(sun, folder, rolls, mirror=False):
    """Daily pictures with north anticlockwise of the top by these angles, and their masks."""
    (folder / "masks").mkdir(parents=True)
    for day, roll in enumerate(rolls):
        scan = sun.scan(day * u.day, binning=12, roll=roll * u.deg)
        name, flip = scan.image().date.strftime("%Y%m%d_%H%M%S.png"), np.s_[::-1, :: -1 if mirror else 1]
        Image.fromarray((scan.image().data[flip] / 2).clip(0, 255).astype("u1")).save(folder / name)
        Image.fromarray(scan.labels[flip]).save(folder / "masks" / name)
    return sorted(folder.glob("*.png"))


@pytest.fixture(scope="module")
def upright(tmp_path_factory):
    """A Sun, and the run over four pictures of it that have north up."""
    sun, folder = SimulatedSun(filaments=12), tmp_path_factory.mktemp("upright")
    pictures = _pictures(sun, folder / "right", [0] * 4)
    return sun, chasefil.run(pictures, folder / "out", masks=folder / "right" / "masks", report=False, progress=False)


@pytest.mark.parametrize(
    ("rolls", "mirror"),
    [([22] * 4, False), ([0, 0, 22, 0], False), ([22, 0, 0, 0], False), ([180] * 4, False), ([0] * 4, True)],
    ids=["all", "one", "first", "half turn", "mirror"],
)
def test_a_wrong_north_is_corrected_in_every_table_and_file(rolls, mirror, upright, run, out, tmp_path):
    sun, expected = upright
    wrong = _pictures(sun, tmp_path / "wrong", rolls, mirror)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for path in wrong:
            result = run(path, masks=path.parent / "masks")
    assert "has been corrected" in str(caught[0].message)
    assert len(result.tracks) == len(expected.tracks)
    for number in range(4):
        found, true = (np.sort(one.catalog["latitude"][one.catalog["frame"] == number]) for one in (result, expected))
        if mirror and result.frames["orientation"][number] == "assumed":
            found = -found[::-1]  # taken for a half turn
        assert u.allclose(found, true, atol=1.5 * u.deg)
        filament, row = result.filaments(number)[0], result.catalog[result.catalog["frame"] == number][0]
        place = sunpy.map.Map(result.file(number).path)[0].wcs.pixel_to_world(*filament.pixels.mean(0))
        assert u.allclose([place.Tx, place.Ty], [row["x"], row["y"]], atol=0.1 * u.arcsec)
    with pytest.warns(chasefil.ChasefilWarning, match="has been corrected"):
        whole = run(wrong, tmp_path / "whole", masks=wrong[0].parent / "masks")
    assert np.array_equal(whole.catalog["track"], result.catalog["track"])
    assert u.allclose(whole.catalog["x"], result.catalog["x"], atol=1e-6 * u.arcsec)


def test_a_lone_picture_says_that_its_orientation_is_assumed(sun, run, tmp_path):
    result = run(_pictures(sun, tmp_path / "lone", [0]), masks=tmp_path / "lone" / "masks")
    assert set(result.catalog["orientation"]) == set(result.frames["orientation"]) == {"assumed"}
    for name, export in (
        ("a.csv", chasefil.export_catalog),
        ("b.json", chasefil.export_hek),
        ("c.json", chasefil.export_coco),
    ):
        assert '"assumed"' in export(result, tmp_path / name).read_text()


def test_the_p_angle_is_the_almanacs():
    assert p_angle(48908.0) == pytest.approx(26.27, abs=0.02)  # Meeus's example 29.a, of 13 October 1992


class Killed(BaseException):
    """Passes every handler of errors."""


def test_no_sequence_of_mishaps_loses_an_observation_or_parts_the_tables(series, tmp_path_factory, monkeypatch):
    class Folder(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.base = tmp_path_factory.mktemp("machine")
            self.inputs, self.out = self.base / "in", self.base / "out"
            self.inputs.mkdir()
            self.masks = shutil.copytree(series / "masks", self.base / "masks")
            self.held, self.kept, self.numbers, self.confirmed, self.edited = {}, set(), {}, set(), set()

        def run(self):
            with warnings.catch_warnings(action="ignore", category=chasefil.ChasefilWarning):
                chasefil.run(sorted(self.held), self.out, masks=self.masks, report=False, progress=False)
            self.kept |= set(self.held.values())

        @rule(hours=st.sampled_from(HOURS), reuse=st.booleans())
        def add_or_replace(self, hours, reuse):
            path = self.inputs / ("latest.fits" if reuse else f"h{hours:02d}.fits")
            self.held[shutil.copy(series / f"h{hours:02d}.fits", path)] = hours
            self.run()

        @precondition(lambda self: self.held)
        @rule(delete=st.booleans())
        def rename_or_delete(self, delete):
            hours = self.held.pop(path := min(self.held))
            path.unlink() if delete else self.held.update({path.rename(path.with_name(f"{hours}x{path.name}")): hours})
            self.run()

        @precondition(lambda self: self.held)
        @rule(column=st.integers(60, 280))
        def edit_a_mask(self, column):
            hours = max(self.held.values())
            paint(self.masks / f"h{hours:02d}.png", np.s_[:, column : column + 12], 0)
            self.edited.add(hours)
            self.run()

        @precondition(lambda self: self.kept)
        @rule(hours=st.sampled_from(HOURS), writes=st.integers(0, 5), kill=st.booleans())
        def fail_or_kill(self, hours, writes, kill):
            self.held[shutil.copy(series / f"h{hours:02d}.fits", self.inputs / f"h{hours:02d}.fits")] = hours
            left, snapshot = iter(range(writes)), self.base / "as killed"

            def fsync(_):
                if next(left, None) is None:
                    # What a kill leaves is the folder at this moment, without any of the tidying up.
                    shutil.copytree(self.out, snapshot, dirs_exist_ok=True)
                    raise Killed if kill else OSError(28, "No space left on device")

            with monkeypatch.context() as patch:
                patch.setattr(tails.os, "fsync", fsync)
                try:
                    self.run()
                except (Killed, OSError):
                    self.agree()
            if kill and snapshot.exists():
                shutil.rmtree(self.out)
                snapshot.rename(self.out)
            shutil.rmtree(snapshot, ignore_errors=True)
            self.run()

        @invariant()
        def agree(self):
            if not self.kept:
                return
            result = chasefil.Run(self.out)
            frames, catalog, links, events = (Table.read(self.out / f"{name}.ecsv") for name in TABLES)
            hours = np.round((result.frames["time"][: len(result)].unmasked.mjd - 60203 - 4 / 24) * 24).tolist()
            assert self.kept <= set(hours)
            assert len(hours) == len(set(hours))
            assert (
                np.bincount(catalog["frame"], minlength=len(hours)).tolist()
                == frames["filaments"][: len(hours)].tolist()
            )
            sightings = set(catalog.iterrows("frame", "label"))
            assert (
                set(links.iterrows("frame", "label")) | set(links.iterrows("earlier_frame", "earlier_label"))
                <= sightings
            )
            now = {(hours[frame], label): track for frame, label, track in catalog.iterrows("frame", "label", "track")}
            assert {
                key: track for key, track in self.numbers.items() if key[0] not in self.edited
            }.items() <= now.items()
            confirmed = {(row["track"], row["event"]) for row in events if row["confirmed"]}
            assert self.confirmed <= confirmed
            self.numbers, self.confirmed = now, confirmed

    monkeypatch.setattr(batch, "check_detector", lambda *_, **__: None)  # its check of the weights is not at issue
    run_state_machine_as_test(Folder, settings=settings(max_examples=5, stateful_step_count=10))
