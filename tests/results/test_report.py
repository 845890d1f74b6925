import base64
import io
import json
import re
import shutil
from collections import defaultdict
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from awkward import BROKEN, INSTRUMENT, NAMES, awkward_run, empty_run
from PIL import Image

import chasefil


class Page(HTMLParser):
    """A report as a browser would split it up."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], {}
        self.feed((folder / "report.html").read_text("utf-8"))
        stored = json.loads(self.text["data"])
        frames, rest = stored["frames"][:-1], stored["rest"]
        sightings = [
            dict(zip(rest["sighting_columns"], row, strict=True)) for one in frames for row in one["sightings"]
        ]
        tables = {"inputs": frames + rest["misses"], "sightings": sightings, "events": rest["events"]}
        self.data = {name: defaultdict(list) for name in tables}
        for name, rows in tables.items():
            for key, value in (item for row in rows for item in row.items()):
                self.data[name][key].append(value)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.tags:
            tag, attributes = self.tags[-1]
            key = attributes.get("id", tag)
            self.text[key] = self.text.get(key, "") + data


def views_of(run, frame):
    script = (run.folder / "views" / f"{run.frames['stem'][frame]}.js").read_text()
    stem, views = json.loads(f"[{script.removeprefix('receiveViews(').removesuffix(');')}]")
    assert unquote(stem) == run.frames["stem"][frame]
    return views


def decoded(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1])))).astype(int)


@pytest.fixture(scope="module")
def reported(small_run, tmp_path_factory):
    """A copy of a run, away from its inputs."""
    run = chasefil.Run(shutil.copytree(small_run.folder, tmp_path_factory.mktemp("report") / "copy"))
    chasefil.write_report(run, progress=False)
    return run


@pytest.fixture(scope="module")
def eruption(reported):
    (track,) = reported.events["track"][reported.events["event"] == "erupted"]
    return int(track)


def test_each_frame_gets_a_picture_with_outlines_spines_and_numbers(reported):
    paths = sorted((reported.folder / "pictures").iterdir())
    assert [path.name for path in paths] == [f"{stem}.jpg" for stem in reported.frames["stem"]]
    red, green, blue = np.moveaxis(np.asarray(Image.open(paths[0])).astype(int)[40:], -1, 0)
    for coloured in (blue - red > 80, red - green > 80, (red - blue > 80) & (green - blue > 80)):
        assert coloured.sum() > 50


def test_the_page_holds_the_tracks_and_events(reported, eruption):
    data = Page(reported.folder).data
    assert data["inputs"]["time"] == [f"2023-09-16T{time}:00.000" for time in ("04:00", "05:30", "07:00", "08:30")]
    assert "erupted" in data["events"]["event"]
    own = np.array(data["sightings"]["track"]) == eruption
    assert np.array(data["sightings"]["velocity"])[own].tolist() == pytest.approx([0, 0, -35], abs=3)


def test_the_page_says_how_the_results_were_made(reported):
    text = Page(reported.folder).text
    assert f"format 2, written by chasefil {chasefil.__version__}" in text["p"]
    for setting in (chasefil.FilamentSegmenter().weights_hash, "overlap", "preset = default"):
        assert setting in text["dd"]


def test_the_page_asks_nothing_of_the_network(reported):
    page = Page(reported.folder)
    assert not [attributes for _, attributes in page.tags if {"src", "href"} & set(attributes)]
    addresses = re.findall(r"\w+://[^\s\"')]+", (reported.folder / "report.html").read_text("utf-8"))
    assert addresses == ["https://github.com/leeoniya/uPlot", "http://www.w3.org/2000/svg"]  # a credit and a namespace


def test_an_erupting_filament_is_blue_in_its_close_ups(reported, eruption):
    view = views_of(reported, 2)["tracks"][str(eruption)]
    assert 35 < view["reach"] < 50
    for picture in map(decoded, view["velocity"]):
        coloured = picture[np.ptp(picture, axis=-1) > 30]
        assert len(coloured) > 200
        assert (coloured[:, 2] > coloured[:, 0]).mean() > 0.95
    assert str(eruption) not in views_of(reported, 3)["tracks"]


def test_a_close_up_is_dark_where_its_axes_put_the_spine(reported):
    for view in views_of(reported, 0)["tracks"].values():
        square, strip = map(decoded, view["image"])
        (east, west), (south, north) = view["square"]
        x, y = np.reshape(view["spine"], (-1, 2))[1:-1].T
        rows, columns = (north - y) / (north - south) * len(square), (x - east) / (west - east) * len(square)
        if west - east > 200:
            assert square[rows.astype(int), columns.astype(int)].mean() < 0.6 * np.median(square)
            assert abs(strip.mean(1).argmin() - len(strip) // 2) <= 1


def test_names_and_headers_stay_text(tmp_path_factory):
    run = awkward_run(tmp_path_factory.getbasetemp())
    page = Page(run.folder)
    tags = [tag for tag, _ in page.tags]
    assert (tags.count("script"), tags.count("img"), tags.count("b"), tags.count("i")) == (3, 0, 0, 0)
    assert page.text["h1"] == "Filaments in <i>out"
    assert not re.search("innerHTML|outerHTML|insertAdjacentHTML|document.write", page.text["script"])
    inputs = page.data["inputs"]
    assert inputs["file"] == [*NAMES, BROKEN]
    assert inputs["status"] == ["ok", "ok", "suspect", "failed"]
    assert inputs["instrument"][2] == INSTRUMENT
    for stem in inputs["stem"]:
        for address in (f"pictures/{stem}.jpg", f"views/{stem}.js"):
            assert (run.folder / unquote(urlsplit(address).path)).is_file()


def test_single_images_have_close_ups_without_velocities(tmp_path_factory):
    run = awkward_run(tmp_path_factory.getbasetemp())
    assert set(Page(run.folder).data["sightings"]["velocity"]) == {None}
    views = views_of(run, 0)["tracks"].values()
    assert len(views) >= 3
    assert all("image" in view and "velocity" not in view for view in views)
    assert not views_of(run, 2)["tracks"], "a suspect frame has no tracks"


def test_a_run_without_frames_still_tells_why(tmp_path_factory):
    data = Page(empty_run(tmp_path_factory.getbasetemp()).folder).data
    assert (data["inputs"]["reason"], data["inputs"]["time"]) == (["the file is empty"], [""])
    assert data["sightings"]["track"] == data["events"]["event"] == []
