"""The files that the cases run on."""

from dataclasses import dataclass
from pathlib import Path

import astropy.units as u
from PIL import Image

import chasefil
from chasefil.simulation import SimulatedSun
from chasefil.visualization.pictures import grey_levels

SCANS, PICTURES = 3, 8
SEED = 2027  # used nowhere else, so that nothing is tuned to it


@dataclass(frozen=True)
class Inputs:
    """A few scans, a sequence of pictures, and a folder for what the cases write."""

    scans: list[Path]
    pictures: list[Path]
    scratch: Path

    @classmethod
    def simulated(cls, folder: Path, binning: int, scans: list[Path] | None) -> "Inputs":
        """Write the inputs, taking ``scans`` as they are if there are any."""
        sun, pictures = SimulatedSun(SEED, filaments=12), []
        scans = scans or [sun.scan(72 * step * u.s, binning=binning).write(folder) for step in range(SCANS)]
        for step in range(PICTURES):
            image = sun.scan(95 * step * u.min, binning=binning).image()
            pictures.append(folder / f"{image.date.strftime('%Y%m%d_%H%M%S')}.png")
            Image.fromarray(grey_levels(image.data)[::-1]).save(pictures[-1])
        return cls(scans, pictures, folder)

    def cube(self) -> chasefil.HalphaCube:
        """The first scan, opened."""
        return chasefil.read_cube(self.scans[0])

    def detected(self) -> tuple[chasefil.HalphaCube, chasefil.FilamentCatalog]:
        """The first scan and its filaments."""
        cube = self.cube()
        return cube, chasefil.FilamentSegmenter().detect(cube)

    def catalogs(self) -> list[chasefil.FilamentCatalog]:
        """The filaments of each picture."""
        return [chasefil.FilamentSegmenter().detect(chasefil.read_image(path)) for path in self.pictures]
