"""All the work on one input. It takes paths and returns a few words, so that it can run on any worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import astropy.units as u
import cv2
from sunpy.map import GenericMap

import chasefil
from chasefil._util.files import PathLike
from chasefil._util.threads import serial_algebra
from chasefil.cloud.model import FEWEST_CHANNELS, CloudModel
from chasefil.cube import HalphaCube
from chasefil.exceptions import ChasefilError, NotHalphaError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.pipeline.inputs import Input
from chasefil.prominences.finder import ProminenceFinder
from chasefil.readers.checks import reading
from chasefil.readers.cubes import read_cube
from chasefil.readers.fits_files import find_array, is_fits
from chasefil.readers.images import read_image
from chasefil.results.frame_file import FrameFile
from chasefil.results.frame_writing import write_frame
from chasefil.results.store import Miss


def check_detector(weights: PathLike | None, device: str | None) -> None:
    """Fail early on weights or a device that cannot be used. Only this and a job load torch."""
    chasefil.FilamentSegmenter(weights, device=device)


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
    #: What the results depend on: the folder's settings, and the time, north and mirror given for the input.
    settings: dict[str, Any]
    #: A mask that replaces the detector. It is ``target`` itself to keep one that was corrected earlier.
    mask: Path | None
    weights: Path
    device: str | None
    cloud_model: CloudModel
    finder: ProminenceFinder | None

    def run(self, threads: int | None = None) -> Miss | None:
        """Do it, on so many threads if this process must share its cores. One bad file never raises."""
        if threads is not None:
            import torch

            cv2.setNumThreads(threads)
            torch.set_num_threads(threads)
        try:
            with serial_algebra():
                self._measure()
        except Exception as error:
            return miss_of(self.source, error)
        return None

    def _measure(self) -> None:
        identity, observation = self.source.identity, self._read()
        segmenter = chasefil.FilamentSegmenter(self.weights, device=self.device)
        if self.mask is None:
            catalog = segmenter.detect(observation)
        else:
            mask = FrameFile(self.mask).catalog().labels.data if self.mask == self.target else self.mask
            catalog = segmenter.rate(FilamentCatalog.from_mask(mask, observation))
        cube, cloud = observation if isinstance(observation, HalphaCube) else None, None
        if cube is not None and len(cube.wavelengths) >= FEWEST_CHANNELS:
            cloud = self.cloud_model.fit(cube, catalog)
        above = None if self.finder is None else self.finder.in_image(catalog.image, cube)
        catalog = catalog if cloud is None else catalog.with_cloud(cloud)
        write_frame(self.target, catalog, cloud, above, identity, self.settings | {"mask": self.mask is not None})

    def _read(self) -> HalphaCube | GenericMap:
        path, north = self.source.path, self.settings["north"]
        given = {key: self.settings[key] for key in ("date", "time_pattern", "mirror")}
        with reading(path):
            read = read_cube if is_fits(path) and find_array(path).is_cube else read_image
        return read(path, north=None if north is None else north * u.deg, **given)
