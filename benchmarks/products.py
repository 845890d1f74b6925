"""``python -m benchmarks.products``: the time of each plot, table and export, and how it grows with its input."""

import argparse
import io
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import chasefil
from benchmarks.cases import once
from benchmarks.growing import simulated
from benchmarks.inputs import SEED
from chasefil import statistics
from chasefil.simulation import SimulatedSun

Calls = dict[str, Callable[[], Any]]
FRAMES = 30  # a month of days, or a few orbits of scans


def of_a_scan(binning: int) -> Calls:
    """What is drawn from one simulated scan."""
    cube = SimulatedSun(SEED, filaments=12).scan(binning=binning).cube()
    found = chasefil.FilamentSegmenter().detect(cube)
    cloud, first = chasefil.CloudModel().fit(cube, found), found[0]
    middle = first.spine().coords[len(first.spine().pixels) // 2]
    moments, above = cube.moments(first), chasefil.ProminenceFinder().detect(cube)
    law, classes = chasefil.LimbDarkeningModel().fit(cube), chasefil.SpectralLabeler().fit(cube)
    return {
        "FilamentCatalog.plot": found.plot,
        "Filament.plot": first.plot,
        "Spine.plot": first.spine().plot,
        "Strip.plot": first.straighten(found.image).plot,
        "Prominences.plot": above.plot,
        "Moments.plot": moments.plot,
        "CloudFit.plot": cloud.plot,
        "CloudFit.plot_filament": lambda: cloud.plot_filament(first, found.image),
        "CloudFit.plot_spectrum": lambda: cloud.plot_spectrum(middle),
        "LimbDarkening.plot": law.plot,
        "SpectralClasses.plot": classes.plot,
    }


def of_a_run(paths: list[Path], masks: Path | None, folder: Path, scratch: Path) -> Calls:
    """What is made from a results folder. Each call opens it afresh, as a user's script would."""
    made = chasefil.run(paths, folder, masks=masks, report=False)

    def run() -> chasefil.Run:
        return chasefil.Run(folder)

    def exported(export: Callable[..., Any], name: str) -> Callable[[], Any]:
        return lambda: export(run(), Path(tempfile.mkdtemp(dir=scratch)) / name)

    number = int(made.summary["track"][made.summary["sightings"].argmax()])
    track, seen_in = made.tracks[number], set(made.catalog["file"][made.catalog["track"] == number])
    images = [chasefil.read_image(path) for path in seen_in]
    return {
        "Run.catalog": lambda: run().catalog,
        "Run.tracks[n]": lambda: run().tracks[number].filaments,
        "Tracks.to_table": lambda: run().tracks.to_table(),
        "Tracks.graph": lambda: run().tracks.graph,
        "Tracks.plot": lambda: run().tracks.plot(),
        "Tracks.plot_step": lambda: run().tracks.plot_step(),
        "Track.plot": track.plot,
        "Track.plot_cutouts": lambda: track.plot_cutouts(images),
        "Track.motion": track.motion,
        "Track.time_distance, and its plot": lambda: track.time_distance(images).plot(),
        "Track.movie": lambda: track.movie(images, scratch / "track.mp4", overwrite=True),
        "synoptic_map, and its plot": lambda: statistics.synoptic_map(run()).plot(),
        "butterfly, and its plot": lambda: statistics.butterfly(run()).plot(),
        "distributions, and their plot": lambda: statistics.distributions(run()).plot(),
        "export_catalog, FITS": exported(chasefil.export_catalog, "catalog.fits"),
        "export_catalog, CSV": exported(chasefil.export_catalog, "catalog.csv"),
        "export_masks": exported(chasefil.export_masks, "masks"),
        "export_coco": exported(chasefil.export_coco, "coco.json"),
        "export_hek": exported(chasefil.export_hek, "hek.json"),
        "write_report": exported(lambda *both: chasefil.write_report(*both, progress=False), "report"),
    }


def finished(call: Callable[[], Any]) -> None:
    """A plot is not done until it has been rendered."""
    result = call()
    if isinstance(figure := getattr(result, "figure", None), Figure):
        figure.savefig(io.BytesIO(), format="png")
    plt.close("all")


def compare(heading: str, usual: Calls, larger: Calls, only: str) -> None:
    """Print a row for each call. The first call on the smaller input pays for the imports, and is not counted."""
    print(heading)
    for name in (name for name in usual if only in name):
        _, small, large = (once(lambda call=calls[name]: finished(call)) for calls in (usual, usual, larger))
        print(f"{name}; {small:.2f}; {large:.2f}; {large / small:.1f}", flush=True)


def main() -> None:
    """Time one scan at two sizes, and a run at two lengths."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path, help=f"a folder of {10 * FRAMES} real images or more, for the runs")
    parser.add_argument("--out", type=Path, help="where to keep the runs, which may be there already")
    parser.add_argument("--only", default="", help="time the calls whose names hold this text")
    options = parser.parse_args()
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        scratch, masks = Path(name), None if options.inputs else Path(name) / "in" / "masks"
        compare("Call; 528 px (s); 2112 px (s); Ratio", of_a_scan(8), of_a_scan(2), options.only)
        paths = sorted(options.inputs.iterdir()) if options.inputs else simulated(scratch / "in", 10 * FRAMES)
        runs = (of_a_run(paths[:n], masks, (options.out or scratch) / str(n), scratch) for n in (FRAMES, 10 * FRAMES))
        compare(f"Call; {FRAMES} frames (s); {10 * FRAMES} frames (s); Ratio", *runs, options.only)


if __name__ == "__main__":
    main()
