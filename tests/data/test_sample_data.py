import csv
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pooch
import pytest

import chasefil
from chasefil.data import sample


@pytest.fixture
def source(tmp_path, monkeypatch):
    """The folder behind a server on this machine, which stands in for the public source of one small file."""
    (folder := tmp_path / "source").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.delenv("CHASEFIL_SAMPLE_DIR", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / name)
        monkeypatch.setattr(sample, "_SOURCE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(sample, "_IMAGES", {"2023-01-19": ["a.png", "04.png", hashlib.sha256(b"Sun").hexdigest()]})
        yield folder
        server.shutdown()


def test_an_image_is_downloaded_once(source):
    (source / "04.png").write_bytes(b"Sun")
    path = sample.chase_image()
    (source / "04.png").unlink()
    assert sample.chase_image() == path
    assert (path.name, path.read_bytes()) == ("a.png", b"Sun")


def test_a_download_that_differs_is_refused(source):
    (source / "04.png").write_bytes(b"Moon")
    with pytest.raises(chasefil.ReadError, match="cannot download"):
        sample.chase_image()


def test_a_local_folder_is_never_written_to(source, tmp_path, monkeypatch):
    (source / "04.png").write_bytes(b"Sun")
    monkeypatch.setenv("CHASEFIL_SAMPLE_DIR", str(tmp_path))
    with pytest.raises(chasefil.ReadError, match="missing"):
        sample.chase_image()
    (own := tmp_path / "chase" / "images" / "a.png").parent.mkdir(parents=True)
    own.write_bytes(b"Moon")
    with pytest.raises(chasefil.ReadError, match="not the published image"):
        sample.chase_image()
    assert own.read_bytes() == b"Moon"


def test_an_unknown_date_lists_the_known_ones():
    with pytest.raises(chasefil.InputError, match="2022-12-12, 2022-12-24"):
        sample.chase_image("2020-01-01")


def test_the_list_matches_the_real_images(shared_data, monkeypatch):
    monkeypatch.setenv("CHASEFIL_SAMPLE_DIR", str(shared_data))
    index = list(csv.DictReader((shared_data / "chase" / "index.csv").read_text().splitlines()))
    assert [sample.chase_image(date).name for date in sample.DATES] == [row["image"] for row in index]
    for (_, original, _), row in zip(sample._IMAGES.values(), index, strict=True):
        assert f"{sample._SOURCE}/{original}".endswith(row["source_path"])
    assert chasefil.read_image(sample.chase_image()).date.isot == "2023-01-19T00:48:25.000"
