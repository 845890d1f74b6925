"""Labelling filaments by K-means on their spectra, as Zheng et al. (2024) do to make training data."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import astropy.units as u
import cv2
import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sunpy.map import GenericMap

from chasefil import __version__
from chasefil._util import plotting
from chasefil._util.boxes import circle, large_pieces
from chasefil._util.files import PathLike, whole_file
from chasefil._util.units import SQUARE_ARCSEC, check_settings, value_in
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.filaments.pieces import SMALLEST_PIECE
from chasefil.geometry.disk import Disk
from chasefil.preprocessing.bands import Bands
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.readers.checks import decoding

FORMAT_VERSION = 1
#: Angstrom from line centre. Spectra are averaged into these bands, so that classes carry from scan to scan.
OFFSETS = np.array([-2.0, -1.6, -1.25, *np.linspace(-1.05, 1.05, 15).round(2), 1.25, 1.6, 2.0])
BAND_WIDTH = 0.1
BRIGHTEST = 1.05  # brighter values are clipped, or K-means would spend half its classes on plage
SAMPLES = 150_000  # spectra that K-means sees
WING = 1.2  # angstrom: a class is judged by its brightest band beyond this, which a cloud leaves alone
ORDINARY_WING = 0.9  # of the quiet Sun; penumbrae are darker
#: The darkening, over the 0.75 Å where it is deepest, that makes a filament. A cloud of τ₀ = 0.5 gives this much.
DARKENING = 0.125


@dataclass(frozen=True, eq=False)
class SpectralLabeler:
    """Sorts flattened spectra into classes, and marks the classes that look like a filament's.

    Those are dark somewhere in the line, at its centre or Doppler-shifted, and ordinary in the far wings, where
    sunspots are dark too.

    Parameters
    ----------
    classes
        K-means' k.
    min_area
        Smaller pieces are dropped as fibrils.
    closing
        The radius of the disk with which the rest are closed.
    seed
        Fixes the sample of spectra and K-means' start.

    References
    ----------
    - MacQueen (1967), as given by Zheng et al. (2024), ApJ 965, 150, doi:10.3847/1538-4357/ad2be9
    """

    classes: int = 30
    min_area: u.Quantity[SQUARE_ARCSEC] = field(default_factory=lambda: SMALLEST_PIECE * u.arcsec**2)
    closing: u.Quantity[u.arcsec] = field(default_factory=lambda: 5.2 * u.arcsec)
    seed: int = 0

    def __post_init__(self) -> None:
        check_settings(self)
        if not 2 <= self.classes <= 255:
            raise InputError("classes must be from 2 to 255")
        self._cleaning()

    def _cleaning(self) -> tuple[float, float]:
        return value_in(self.min_area, u.arcsec**2, "min_area"), value_in(self.closing, u.arcsec, "closing")

    def label(self, cube: HalphaCube) -> GenericMap:
        """Fit classes to a cube and label it: a Map that is 1 on filaments and 0 elsewhere.

        Parameters
        ----------
        cube : HalphaCube
            The scan.

        Returns
        -------
        sunpy.map.GenericMap
        """
        spectra = _Spectra.of(cube)
        return self._fit([spectra])._label(spectra)

    def fit(self, cubes: HalphaCube | Iterable[HalphaCube]) -> "SpectralClasses":
        """Fit classes to one cube or several, to look at, choose among, save, and apply to other scans.

        Parameters
        ----------
        cubes : HalphaCube or iterable of HalphaCube
            Scans of the disk.

        Returns
        -------
        SpectralClasses
        """
        return self._fit(map(_Spectra.of, [cubes] if isinstance(cubes, HalphaCube) else cubes))

    def _fit(self, scans: Iterable["_Spectra"]) -> "SpectralClasses":
        random, offsets, samples = np.random.default_rng(self.seed), None, []
        for scan in scans:
            if offsets is not None and not np.array_equal(offsets, scan.offsets):
                raise InputError("the cubes cover different parts of the line")
            offsets = scan.offsets
            samples.append(_sample(scan.relative, random))
        if offsets is None or sum(map(len, samples)) < self.classes:
            raise InputError(f"K-means needs {self.classes} spectra on the disk or more")
        sample = random.permutation(np.vstack(samples))[:SAMPLES]
        centers = KMeans(self.classes, n_init=1, random_state=self.seed).fit(sample).cluster_centers_
        darkening, wings = _judge(offsets, centers)
        order = np.argsort(-darkening)
        chosen = np.flatnonzero(((darkening > DARKENING) & (wings > ORDINARY_WING))[order])
        return SpectralClasses(offsets, centers[order], tuple(chosen.tolist()), *self._cleaning())


def _sample(relative: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Spectra for K-means, half of them from the darkest tenth.

    An even sample of a disk would spend nearly every class on the quiet Sun, and leave two or three for filaments.
    """
    if len(relative) <= SAMPLES:
        return relative
    lowest = relative.min(1)
    dark = np.flatnonzero(lowest <= np.percentile(lowest, 10))
    return relative[np.r_[random.choice(dark, SAMPLES // 2), random.choice(len(relative), SAMPLES // 2)]]


def _judge(offsets: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's deepest darkening against its own wings, and the wings' brightness."""
    wings = centers[:, abs(offsets) >= min(WING, abs(offsets).max())].max(1)
    windows = abs(offsets - offsets[:, None]) < 0.375
    return 1 - (centers @ windows / windows.sum(0)).min(1) / np.minimum(wings, 1), wings


@dataclass(frozen=True)
class _Spectra:
    """The spectra (pixel, band) of some ``pixels`` over the quiet Sun's."""

    disk: Disk
    pixels: np.ndarray
    offsets: np.ndarray
    relative: np.ndarray

    @classmethod
    def of(cls, cube: HalphaCube, offsets: np.ndarray | None = None) -> "_Spectra":
        if not isinstance(cube, HalphaCube):
            raise InputError(f"labelling needs spectra: a HalphaCube, not a {type(cube).__name__}")
        bands = Bands(cube, FlatImage.of(cube.line_center()))
        if not bands.trusted.any():
            raise InputError("no usable part of the solar disk is in view")
        if offsets is None:
            offsets = OFFSETS[[bands.covers(offset + np.copysign(BAND_WIDTH / 2, offset)) for offset in OFFSETS]]
        relative = np.empty((np.count_nonzero(bands.trusted), len(offsets)), "f4")
        for band, offset in enumerate(offsets):
            relative[:, band] = bands.read(offset, BAND_WIDTH).relative[bands.trusted]
        return cls(bands.flat.disk, bands.trusted, offsets, np.minimum(relative, BRIGHTEST, out=relative))


@dataclass(frozen=True, eq=False, repr=False)
class SpectralClasses:
    """Fitted classes, from `SpectralLabeler.fit`, numbered from the darkest."""

    #: The bands, in angstrom from line centre.
    offsets: np.ndarray
    #: Each class's mean spectrum (class, band) over the quiet Sun's.
    centers: np.ndarray
    #: The classes taken for filaments.
    chosen: tuple[int, ...]
    #: In arcsec².
    min_area: float
    #: In arcsec.
    closing: float

    def __post_init__(self) -> None:
        if self.centers.shape[1:] != self.offsets.shape or not set(self.chosen) <= set(range(len(self.centers))):
            raise InputError(f"the classes run from 0 to {len(self.centers) - 1}, each with a value for every band")

    def __repr__(self) -> str:
        return f"<SpectralClasses: {len(self.centers)}, of which {list(self.chosen)} are filaments>"

    def choose(self, classes: Iterable[int]) -> "SpectralClasses":
        """A copy that takes other classes for filaments, as picked from `plot`.

        Parameters
        ----------
        classes : sequence of int
            The numbers of the classes that are filament.

        Returns
        -------
        SpectralClasses
        """
        return replace(self, chosen=tuple(map(int, classes)))

    def _classify(self, spectra: _Spectra) -> np.ndarray:
        classes = np.full(spectra.disk.shape, -1, "i2")
        classes[spectra.pixels] = pairwise_distances_argmin(spectra.relative, self.centers.astype("f4"))
        return classes

    def classify(self, cube: HalphaCube) -> GenericMap:
        """A Map of each pixel's class; -1 off the disk and in its outer 2.5 %.

        Parameters
        ----------
        cube : HalphaCube
            The scan.

        Returns
        -------
        sunpy.map.GenericMap
        """
        spectra = _Spectra.of(cube, self.offsets)
        return spectra.disk.to_map(self._classify(spectra))

    def label(self, cube: HalphaCube) -> GenericMap:
        """A Map that is 1 on filaments and 0 elsewhere, after the area cut and the closing.

        Parameters
        ----------
        cube : HalphaCube
            The scan.

        Returns
        -------
        sunpy.map.GenericMap
        """
        return self._label(_Spectra.of(cube, self.offsets))

    def _label(self, spectra: _Spectra) -> GenericMap:
        disk, classes = spectra.disk, self._classify(spectra)
        mask = large_pieces(np.isin(classes, self.chosen), self.min_area / disk.scale**2)
        reach = round(self.closing / disk.scale)
        # Padded, or the closing would fill the space between a filament and the edge of the field.
        closed = cv2.morphologyEx(np.pad(mask, reach + 1).view("u1"), cv2.MORPH_CLOSE, circle(reach))
        spots = np.isin(classes, np.flatnonzero(_judge(self.offsets, self.centers)[1] <= ORDINARY_WING)) & ~mask
        return disk.to_map(closed[reach + 1 : -reach - 1, reach + 1 : -reach - 1] * (spectra.pixels & ~spots))

    def plot(self) -> Figure:
        """Draw each class's mean spectrum over the quiet Sun's; those taken for filaments are red.

        Returns
        -------
        matplotlib.figure.Figure
        """
        rows = -(-len(self.centers) // 6)
        figure = plotting.new_figure(12, 1.6 * rows + 0.6)
        panels = figure.subplots(rows, 6, sharex=True, sharey=True, squeeze=False).ravel()
        for number, (axes, center) in enumerate(zip(panels, self.centers, strict=False)):
            axes.axhline(1, color="0.8", linewidth=0.8)
            axes.plot(self.offsets, center, color="tab:red" if number in self.chosen else "0.2")
            axes.text(0.04, 0.06, str(number), transform=axes.transAxes)
        figure.supxlabel("Distance from line centre (Å)")
        figure.supylabel("Intensity over the quiet Sun's")
        return figure

    def save(self, path: PathLike) -> None:
        """Write the classes as JSON, for `load`.

        Parameters
        ----------
        path : path-like
            The file to write.
        """
        record = {"format_version": FORMAT_VERSION, "chasefil_version": __version__, "spectral_classes": asdict(self)}
        with whole_file(path) as partial:
            partial.write_text(json.dumps(record, default=np.ndarray.tolist))

    @classmethod
    def load(cls, path: PathLike) -> "SpectralClasses":
        """Read what `save` wrote.

        Parameters
        ----------
        path : path-like
            A file from `save`.

        Returns
        -------
        SpectralClasses
        """
        with decoding(Path(path)):
            record: dict[str, Any] = json.loads(Path(path).read_bytes())
            if record.get("format_version") != FORMAT_VERSION or "spectral_classes" not in record:
                raise InputError(f"this is not a file of chasefil's spectral classes in format {FORMAT_VERSION}")
            stored = record["spectral_classes"]
            arrays = (np.array(stored[name], float) for name in ("offsets", "centers"))
            return cls(next(arrays), next(arrays), tuple(stored["chosen"]), stored["min_area"], stored["closing"])
