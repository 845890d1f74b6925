"""A run whose inputs have names and headers that markup, URLs, spreadsheets and FITS would each misread."""

import contextlib
from functools import cache

import astropy.units as u
import numpy as np
from PIL import Image

import chasefil
from chasefil.simulation import SimulatedSun

NAMES = ["=1+1 #1 %20 20230916_040000.png", '暗条 <script>",20230916_050000.png', "spoiled.fits"]
BROKEN = "<img src=x>.fits"
INSTRUMENT = "</script><b>"


@cache
def awkward_run(base):
    """Two sound pictures, a suspect FITS image and an empty file. The tests of report and exports share it."""
    folder = base / "awkward"
    folder.mkdir()
    sun = SimulatedSun(filaments=3)
    images = [sun.scan(hours * u.hour, binning=6).image() for hours in range(3)]
    with contextlib.chdir(folder):
        for name, image in zip(NAMES[:2], images, strict=False):
            Image.fromarray((image.data[::-1] * 0.6).clip(0, 255).astype("u1")).save(name)
        images[2].data[100:130] = np.nan
        images[2].meta["instrume"] = INSTRUMENT
        images[2].save(NAMES[2])
        (folder / BROKEN).touch()
        return chasefil.run([*NAMES, BROKEN], folder / "<i>out", progress=False)


@cache
def empty_run(base):
    """A run whose only input failed."""
    (base / "nothing.fits").touch()
    return chasefil.run(base / "nothing.fits", base / "empty-run", progress=False)
