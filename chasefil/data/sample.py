"""Fourteen real CHASE line-centre images, from December 2022 to July 2023.

They are 8-bit PNG files of 2048 pixels, published by Hu et al. (2026) under the MIT licence, courtesy of the CHASE
mission. The originals are numbered, not dated: the times in our names are inferred from the test scans of Zheng et
al. (2024). The shipped weights were trained on these images, so they flatter the detector.

Each is downloaded once into your cache folder, and checked against its hash. If ``CHASEFIL_SAMPLE_DIR`` is set,
they are read from ``chase/images`` in that folder instead, and nothing is downloaded.
"""

import os
from importlib import resources
from pathlib import Path

import pooch

from chasefil.exceptions import InputError, ReadError

__all__ = ["DATES", "chase_image"]

_SOURCE = (
    "https://raw.githubusercontent.com/irisaltHu/MORDEN/e8186480a37395272ba414a0143b2b1232294ed1/vis/workflow/images"
)
_LINES = resources.files("chasefil.data").joinpath("chase_images.txt").read_text().splitlines()[1:]
_IMAGES = {f"{line[3:7]}-{line[7:9]}-{line[9:11]}": line.split() for line in _LINES}
#: The days on which the images were taken, in order.
DATES = tuple(_IMAGES)


def chase_image(date: str = "2023-01-19") -> Path:
    """The path of one image, for `chasefil.read_image`.

    Parameters
    ----------
    date
        One of `DATES`.

    Returns
    -------
    pathlib.Path

    Raises
    ------
    chasefil.ReadError
        If the image cannot be had, or is not the published one.
    """
    if date not in _IMAGES:
        raise InputError(f"there is no sample image of {date!r}; choose from {', '.join(DATES)}")
    name, original, digest = _IMAGES[date]
    if folder := os.environ.get("CHASEFIL_SAMPLE_DIR"):
        path = Path(folder, "chase", "images", name)
        if not path.is_file() or pooch.file_hash(str(path)) != digest:
            raise ReadError(f"{path}: missing, or not the published image; unset CHASEFIL_SAMPLE_DIR to download it")
        return path
    try:
        return Path(pooch.retrieve(f"{_SOURCE}/{original}", digest, name, pooch.os_cache("chasefil") / "chase/images"))
    except (OSError, ValueError) as error:
        raise ReadError(f"{name}: cannot download it ({error}); CHASEFIL_SAMPLE_DIR may name a local copy") from error
