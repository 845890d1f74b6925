"""What is timed. Each function does its own set-up, and returns the seconds that one operation takes."""

import io
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.io import fits
from astropy.time import Time
from astropy.wcs import WCS
from scipy import ndimage, optimize

import chasefil
from benchmarks.inputs import Inputs
from chasefil.readers.observations import disk_of
from chasefil.simulation.scan import quiet_profile

Case = Callable[[Inputs], float]
CURVE_FIT_SAMPLE = 400  # pixels; the time is scaled up to all of them
REST = 6562.82
FRAME_IMAGES = 12  # in the file of a scan's results


def once(work: Callable[[], object]) -> float:
    """The seconds of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best(work: Callable[[], object]) -> float:
    """The least of three calls, so that imports and cold caches do not count."""
    return min(once(work) for _ in range(3))


def _command(*arguments: object) -> float:
    return once(lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True))


def _chasefil(inputs: Inputs, *arguments: object) -> float:
    return _command("-m", "chasefil", *arguments, "--quiet", "--out", tempfile.mkdtemp(dir=inputs.scratch))


def _run(inputs: Inputs, files: list[Path], *options: str) -> float:
    """The better of two, as the first run after an install compiles the solver."""
    return min(_chasefil(inputs, "run", *files, *options) for _ in range(2))


def _further(inputs: Inputs, files: list[Path], *options: str) -> float:
    """Of ``chasefil run``, what each file after the first adds."""
    return (_run(inputs, files, *options) - _run(inputs, files[:1], *options)) / (len(files) - 1)


def _finished_run(inputs: Inputs) -> "chasefil.Run":
    return chasefil.run(inputs.scans, tempfile.mkdtemp(dir=inputs.scratch), report=False, progress=False)


def _run_uncompressed(axes: list[int]) -> Case:
    def case(inputs: Inputs) -> float:
        cube, path = inputs.cube(), inputs.scratch / "uncompressed.fits"
        data = fits.getdata(inputs.scans[0], 1).transpose([3 - axis for axis in axes[::-1]])
        fits.writeto(path, np.ascontiguousarray(data), cube.wcs.sub(axes).to_header(), overwrite=True)
        del data
        return best(lambda: chasefil.run(path, tempfile.mkdtemp(dir=inputs.scratch), report=False, progress=False))

    return case


def _getdata(inputs: Inputs) -> float:
    return once(lambda: fits.getdata(inputs.scans[0], 1))


def _paper_network(inputs: Inputs) -> float:
    import torch

    from chasefil.segmentation.recipes import PRESETS
    from chasefil.segmentation.unet import UNet

    side = min(2048, inputs.cube().shape[1] // 16 * 16)
    network = UNet(PRESETS["paper"].architecture).eval()
    with torch.inference_mode():
        return once(lambda: network(torch.rand(1, 1, side, side)))


def _curve_fit_each(offsets: np.ndarray, spectra: np.ndarray, background: np.ndarray) -> float:
    """The seconds for one spectrum, fitted as Zheng et al. do."""

    def contrast(x: np.ndarray, velocity: float, depth: float, source: float, width: float) -> np.ndarray:
        return (source / background - 1) * (1 - np.exp(-depth * np.exp(-(((x - velocity / 45.68) / width) ** 2))))

    def fit_all() -> None:
        for spectrum in sample:
            start, bounds = [0, 1, background.min(), 0.5], ([-100, 0, 0, 0], [100, 10, np.inf, 3])
            with suppress(RuntimeError):  # some pixels never settle
                optimize.curve_fit(contrast, offsets, spectrum / background - 1, start, bounds=bounds)

    sample = spectra[:: len(spectra) // CURVE_FIT_SAMPLE + 1]
    with warnings.catch_warnings(action="ignore"):
        return once(fit_all) / len(sample)


def _curve_fit(inputs: Inputs) -> float:
    from chasefil._util.boxes import grown

    cube, catalog = inputs.detected()
    filament = catalog[0].to_mask()
    background = cube.spectrum(grown(filament, 20) & ~grown(filament, 10)).data
    return (
        _curve_fit_each(cube.offsets.value, cube.read_spectra(*np.nonzero(filament)), background)
        * catalog.to_mask().sum()
    )


def _ideal_clouds(inputs: Inputs, speeds: tuple[float, ...] = (0,)) -> tuple["chasefil.HalphaCube", np.ndarray]:
    """100,000 noisy spectra at 60 wavelengths, with a cloud around each of the ``speeds``."""
    random, offsets = np.random.default_rng(0), np.linspace(-1.43, 1.43, 60)
    spectra = background = quiet_profile(offsets)
    for speed in speeds:
        reach = 20 / len(speeds) ** 2
        limits = ((speed - reach, speed + reach), (0.5, 3), (100, 220), (0.25, 0.45))
        velocity, depth, source, width = (random.uniform(*limit, (250, 400)) for limit in limits)
        spectra = chasefil.cloud_spectrum(
            (REST + offsets) * u.AA, spectra, velocity * u.km / u.s, depth, source, width * u.AA
        )
    header = inputs.cube().wcs.to_header()
    header.update(CRPIX1=200, CRPIX2=125, CRVAL3=(REST + offsets[0]) * 1e-10, CDELT3=np.diff(offsets)[0] * 1e-10)
    data = np.moveaxis(spectra + random.normal(0, 4, spectra.shape), -1, 0).astype("f4", order="C")
    return chasefil.HalphaCube(data, WCS(header, fix=False)), background


def _solver(inputs: Inputs) -> float:
    cube, background = _ideal_clouds(inputs)
    return best(lambda: chasefil.CloudModel(window=2 * u.AA).fit(cube, np.ones(cube.shape[1:], bool), background))


def _two_clouds(inputs: Inputs) -> float:
    cube, background = _ideal_clouds(inputs, speeds=(-20, 20))
    model = chasefil.CloudModel(window=2 * u.AA, components=2)
    return best(lambda: model.fit(cube, np.ones(cube.shape[1:], bool), background))


def _plain_solver(inputs: Inputs) -> float:
    cube, background = _ideal_clouds(inputs)
    return _curve_fit_each(cube.offsets.value, cube.data.reshape(60, -1).T, background) * cube.data[0].size


def _kmeans(inputs: Inputs) -> float:
    from sklearn.cluster import KMeans

    spectra = fits.getdata(inputs.scans[0], 1)[:, inputs.cube().disk.mu() > 0].T.astype("f4", order="C")
    return once(lambda: KMeans(30, n_init=1, random_state=0, copy_x=False).fit(spectra))


def _track(method: str) -> Case:
    def case(inputs: Inputs) -> float:
        catalogs = inputs.catalogs()
        return once(lambda: chasefil.FilamentTracker(method).track(catalogs).events) / len(catalogs)

    return case


def _on(prepare: Callable[[Inputs], object], work: Callable[..., object], timer: Callable = best) -> Case:
    def case(inputs: Inputs) -> float:
        prepared = prepare(inputs)
        return timer(lambda: work(*prepared) if isinstance(prepared, tuple) else work(prepared))

    return case


def _on_track(work: Callable[..., object]) -> Case:
    def case(inputs: Inputs) -> float:
        catalogs = inputs.catalogs()
        track, images = chasefil.FilamentTracker().track(catalogs)[1], [catalog.image for catalog in catalogs]
        with warnings.catch_warnings(action="ignore"):
            return best(lambda: work(track, images, inputs.scratch)) / len(images)

    return case


def _wave(_: Inputs) -> tuple[Time, u.Quantity]:
    minutes = (95 * np.arange(6)[:, None] + 1.2 * np.arange(25)).ravel()
    return Time("2023-09-16") + minutes * u.min, (
        np.sin(minutes / 3) + np.random.default_rng(0).normal(size=150)
    ) * u.one


def _long_run(inputs: Inputs) -> "chasefil.Run":
    """A short run's tables, repeated."""
    run = chasefil.run(inputs.pictures, tempfile.mkdtemp(dir=inputs.scratch), report=False, progress=False)
    rows, frames = len(run.catalog), len(run)
    repeats = 10**6 // rows
    run.catalog, run.frames = (table[np.tile(np.arange(len(table)), repeats)] for table in (run.catalog, run.frames))
    run.catalog["frame"] += np.repeat(np.arange(repeats), rows) * frames
    run.frames["frame"] = np.arange(repeats * frames)
    run.frames["time"] = run.frames["time"][0] + np.arange(repeats * frames) * 0.01 * u.day
    return run


def _statistics(run: "chasefil.Run") -> list[object]:
    calls = ("synoptic_map", "butterfly", "distributions", "asymmetry", "drift", "rotation_rate")
    with warnings.catch_warnings(action="ignore"):
        return [getattr(chasefil.statistics, name)(run) for name in calls]


def _itself(inputs: Inputs) -> Inputs:
    return inputs


def _picture(inputs: Inputs) -> object:
    return chasefil.read_image(inputs.pictures[0])


def _pair(inputs: Inputs) -> tuple[list, list, Path]:
    (catalog, *_) = inputs.catalogs()
    return [catalog.image], [catalog.to_mask()], inputs.scratch / "weights.safetensors"


def _specks(inputs: Inputs) -> "chasefil.FilamentCatalog":
    from chasefil.filaments.catalog import filaments_in

    disk = inputs.cube().disk
    labels = ndimage.label((np.random.default_rng(0).random(disk.shape) < 0.1) & (disk.mu() > 0.3))[0]
    return chasefil.FilamentCatalog(filaments_in(labels * (labels <= 50_000), disk), disk)


def _judge(image: Any) -> object:
    from chasefil.preprocessing.flat_image import FlatImage
    from chasefil.preprocessing.quality import problems_of
    from chasefil.preprocessing.recognition import check_looks_like_halpha

    flat = FlatImage.of(image)
    check_looks_like_halpha(flat)
    return problems_of(flat)


def _mask(inputs: Inputs) -> np.ndarray:
    return inputs.detected()[1].to_mask()


def _large_pieces(mask: np.ndarray) -> object:
    from chasefil._util.boxes import large_pieces

    return large_pieces(mask, 64)


def _remove_small_objects(mask: np.ndarray) -> object:
    from skimage.morphology import remove_small_objects

    return remove_small_objects(mask, connectivity=2, max_size=63)


def _sparse_images(mask: np.ndarray) -> object:
    from chasefil.results.sparse_fits import SparseImages

    pixels = np.flatnonzero(mask)
    images = SparseImages(mask.shape, pixels, {})
    return [images.extension("VALUES", np.sin(pixels, dtype="f4")) for _ in range(FRAME_IMAGES)]


def _compressed_hdus(mask: np.ndarray) -> None:
    image = np.where(mask, np.sin(np.arange(mask.size, dtype="f4")).reshape(mask.shape), np.nan)
    options = {"compression_type": "GZIP_1", "quantize_level": 0, "tile_shape": (64, 64)}
    hdus = [fits.CompImageHDU(image, **options) for _ in range(FRAME_IMAGES)]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(io.BytesIO())


def _oval_picture(inputs: Inputs) -> tuple[np.ndarray]:
    """Flattened, 3 % oval, and on a sky as bright as the disk: the limb that takes longest to find."""
    image = chasefil.read_image(inputs.pictures[0])
    flat = chasefil.LimbDarkeningModel().fit(image).correct(image).data
    flat[disk_of(image).mu() == 0] = np.median(flat[flat > 0])
    return (ndimage.zoom(flat, (1, 1.03), order=1),)


GETDATA, NETWORK = ("fits.getdata", _getdata), ("the paper's U-Net", _paper_network)
#: For each operation: our case, and the name and case of the plain way if there is one.
CASES: dict[str, tuple[Case, tuple[str, Case] | None]] = {
    "python -c 'import chasefil'": (lambda inputs: _command("-c", "import chasefil"), None),
    "chasefil --help": (lambda inputs: _command("-m", "chasefil", "--help"), None),
    "chasefil run --no-report, one scan": (
        lambda inputs: _run(inputs, inputs.scans[:1], "--no-report"),
        None,
    ),
    "chasefil run --no-report, each further scan": (
        lambda inputs: _further(inputs, inputs.scans, "--no-report"),
        GETDATA,
    ),
    "chasefil run, each further scan": (lambda inputs: _further(inputs, inputs.scans), GETDATA),
    "chasefil run --no-report, each further image": (
        lambda inputs: _further(inputs, inputs.pictures, "--no-report"),
        None,
    ),
    "run, wavelength as the last axis": (_run_uncompressed([3, 1, 2]), ("as the first", _run_uncompressed([1, 2, 3]))),
    "chasefil label, one scan": (lambda inputs: _chasefil(inputs, "label", inputs.scans[0]), None),
    "read_cube": (_on(_itself, Inputs.cube), GETDATA),
    "read_image": (_on(_itself, _picture), None),
    "read_image, oval on a grey sky": (
        _on(_oval_picture, lambda data: chasefil.read_image((data, {}), date="2023-09-16")),
        None,
    ),
    "line_center": (_on(Inputs.cube, lambda cube: cube.line_center()), GETDATA),
    "spectrum of a filament": (_on(Inputs.detected, lambda cube, found: cube.spectrum(found[0])), GETDATA),
    "moments of a filament": (_on(Inputs.detected, lambda cube, found: cube.moments(found[0])), GETDATA),
    "limb darkening of a cube": (_on(Inputs.cube, lambda cube: chasefil.LimbDarkeningModel().fit(cube)), None),
    "detect, image": (_on(_picture, lambda image: chasefil.FilamentSegmenter().detect(image)), NETWORK),
    "detect, cube": (_on(Inputs.cube, lambda cube: chasefil.FilamentSegmenter().detect(cube)), NETWORK),
    "judging a frame": (_on(_picture, _judge), None),
    "dropping small pieces": (_on(_mask, _large_pieces), ("remove_small_objects", _on(_mask, _remove_small_objects))),
    "compressing a scan's results": (_on(_mask, _sparse_images), ("CompImageHDU", _on(_mask, _compressed_hdus, once))),
    "to_table, with spines": (
        _on(Inputs.detected, lambda _, found: replace(found, filaments=tuple(map(replace, found))).to_table()),
        None,
    ),
    "to_table, 50,000 specks": (_on(_specks, lambda catalog: catalog.to_table(), once), None),
    "straighten": (_on(Inputs.detected, lambda _, found: found[0].straighten(found.image)), None),
    "cloud fit of a scan": (
        _on(Inputs.detected, lambda *both: chasefil.CloudModel().fit(*both)),
        ("curve_fit", _curve_fit),
    ),
    "cloud fit of 100,000 spectra": (_solver, ("curve_fit", _plain_solver)),
    "two-cloud fit of 100,000 spectra": (_two_clouds, None),
    "sun_as_a_star, two scans": (
        _on(Inputs.detected, lambda cube, found: chasefil.sun_as_a_star([cube, cube], found[0]), once),
        None,
    ),
    "spectral labels": (
        _on(Inputs.cube, lambda cube: chasefil.SpectralLabeler().label(cube), once),
        ("KMeans", _kmeans),
    ),
    "train, 20 steps": (_on(_pair, lambda *pair: chasefil.train(*pair, steps=20, progress=False), once), None),
    "evaluate, one image": (_on(_pair, lambda *pair: chasefil.FilamentSegmenter().evaluate(*pair[:2])), None),
    "track, each frame": (_track("overlap"), ("CSRT", _track("csrt"))),
    "coalign, two scans": (_on(Inputs.detected, lambda cube, found: chasefil.coalign([cube, cube], found[0])), None),
    "fit_oscillation, 150 times": (_on(_wave, lambda *series: chasefil.fit_oscillation(*series)), None),
    "time_distance, each frame": (_on_track(lambda track, images, _: track.time_distance(images)), None),
    "motion, each frame": (_on_track(lambda track, *_: track.motion()), None),
    "flow, each frame": (
        _on_track(lambda track, images, _: chasefil.flow(chasefil.coalign(images, track.filaments[0]))),
        None,
    ),
    "movie, each frame": (
        _on_track(lambda track, images, folder: track.movie(images, folder / "a.mp4", overwrite=True)),
        None,
    ),
    "prominences, image": (_on(_picture, lambda image: chasefil.ProminenceFinder().detect(image)), None),
    "prominences, cube": (_on(Inputs.cube, lambda cube: chasefil.ProminenceFinder().detect(cube)), None),
    "all statistics of a million rows": (_on(_long_run, _statistics, once), None),
    "report, each scan": (
        lambda inputs: (
            _on(_finished_run, lambda run: chasefil.write_report(run, progress=False))(inputs) / len(inputs.scans)
        ),
        None,
    ),
    "Run, one scan's filaments and fit": (_on(_finished_run, lambda run: (run.filaments(0), run.cloud(0))), None),
    "export_hek": (
        _on(_finished_run, lambda run: chasefil.export_hek(run, run.folder / "hek.json", overwrite=True)),
        None,
    ),
}
