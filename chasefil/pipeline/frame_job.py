"""All the work on one input. It takes paths and returns a few words, so that it can run on any worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import astropy.units as u
import cv2
import torch
from sunpy.map import GenericMap

from chasefil._util.threads import serial_algebra
from chasefil.cloud.model import FEWEST_CHANNELS, CloudModel
from chasefil.cube import HalphaCube
from chasefil.exceptions import ChasefilError, InputError, NotHalphaError
from chasefil.pipeline.inputs import Input
from chasefil.readers.checks import reading
from chasefil.readers.cubes import read_cube
from chasefil.readers.fits_files import find_array, is_fits
from chasefil.readers.images import read_image
from chasefil.results.frame_file import write_frame
from chasefil.segmentation.segmenter import FilamentSegmenter


class Miss(NamedTuple):
    """An input that gave no frame: ``failed`` or ``skipped``, and why."""

    status: str
    reason: str


def miss_of(source: Input, error: BaseException) -> Miss:
    """What to record of an error, in one line."""
    known = isinstance(error, ChasefilError | OSError)
    text = str(error).removeprefix(f"{source.path}: ") if known else f"unexpected {type(error).__name__}: {error}"
    return Miss("skipped" if source.listed and isinstance(error, NotHalphaError) else "failed", " ".join(text.split()))


@dataclass(frozen=True)
class FrameJob:
    """Measures ``source`` and writes ``target``."""

    source: Input
    target: Path
    #: What the results depend on: the weights' hash, and the date, north and mirror of the input.
    settings: dict[str, Any]
    weights: Path | None
    device: str | None

    def run(self, threads: int | None = None) -> Miss | None:
        """Do it, on so many threads if this process must share its cores. One bad file never raises."""
        if threads is not None:
            cv2.setNumThreads(threads)
            torch.set_num_threads(threads)
        try:
            with serial_algebra():
                self._measure()
        except Exception as error:
            return miss_of(self.source, error)
        return None

    def _measure(self) -> None:
        observation = self._read()
        catalog, cloud = FilamentSegmenter(self.weights, device=self.device).detect(observation), None
        if isinstance(observation, HalphaCube) and len(observation.wavelengths) >= FEWEST_CHANNELS:
            cloud = CloudModel().fit(observation, catalog)
            catalog = catalog.with_cloud(cloud)
        write_frame(self.target, catalog, cloud, self.source.identity, self.settings)

    def _read(self) -> HalphaCube | GenericMap:
        path, north, mirror = self.source.path, self.settings["north"], self.settings["mirror"]
        timing = {key: self.settings[key] for key in ("date", "time_pattern")}
        with reading(path):
            is_cube = is_fits(path) and find_array(path).is_cube
        if not is_cube:
            return read_image(path, north=None if north is None else north * u.deg, mirror=mirror, **timing)
        if north is not None or mirror:
            raise InputError("--north and --mirror are for single images; a cube's header gives its orientation")
        return read_cube(path, **timing)
