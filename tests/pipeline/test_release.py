"""What a frame took is given back when it is done, and does not wait for the garbage collector."""

import gc
import gzip
import tempfile
import weakref

import pytest
from astropy.io import fits
from PIL import Image

import chasefil
from chasefil.preprocessing.flat_image import FlatImage


@pytest.fixture(autouse=True)
def _no_collector():
    chasefil.FilamentSegmenter()  # imports leave cycles of their own
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="module")
def coarse(sun, tmp_path_factory):
    return sun.scan(binning=8).write(tmp_path_factory.mktemp("coarse"))


def test_a_gzipped_scan_leaves_no_unpacked_copy(coarse, tmp_path, monkeypatch):
    packed, scratch = tmp_path / f"{coarse.name}.gz", tmp_path / "scratch"
    packed.write_bytes(gzip.compress(coarse.read_bytes(), 1))
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    cube = chasefil.read_cube(packed)
    chasefil.CloudModel().fit(cube, chasefil.FilamentSegmenter().detect(cube))  # compiling leaves cycles too
    del cube
    gc.collect()

    cube = chasefil.read_cube(packed)
    assert len(list(scratch.iterdir())) == 1
    del cube
    assert len(chasefil.run(packed, tmp_path / "out", report=False, progress=False).catalog)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("date", ["2023-09-16T04:00:00", "16-Sep-2023 04:00:00", "picture"])
def test_an_image_is_freed_when_it_has_been_measured(sun, tmp_path, monkeypatch, date):
    data = sun.scan(binning=8).image().data
    if date == "picture":
        Image.fromarray((data[::-1] / 2).clip(0, 255).astype("u1")).save(path := tmp_path / "sun_20230916_040000.png")
    else:
        fits.writeto(path := tmp_path / "sun.fits", data, fits.Header({"DATE-OBS": date}))
    pixels, flatten = [], FlatImage.of

    def watched(image):
        pixels.append(weakref.ref(image.data))
        return flatten(image)

    monkeypatch.setattr(FlatImage, "of", watched)
    chasefil.run(path, tmp_path / "first", report=False, progress=False)
    assert len(chasefil.run(path, tmp_path / "out", report=False, progress=False).catalog)
    assert pixels[-1]() is None
