"""``python -m benchmarks.growing``: the cost of adding one frame to a long folder, over that of a new folder.

The long folder is made first, which takes a quarter of an hour for 5,000 small frames.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import astropy.units as u
import numpy as np
from PIL import Image

import chasefil
from benchmarks.cases import once
from benchmarks.inputs import SEED
from chasefil.results.report import drawn_paths
from chasefil.simulation import SimulatedSun

TRIALS = 3
SCENES = 60  # frames that share one drawing of the Sun, as drawing each would take longer than measuring it


def simulated(folder: Path, count: int) -> list[Path]:
    """Pictures of 264 pixels, a minute apart, with masks that spare the long folder the network."""
    sun, paths = SimulatedSun(SEED, filaments=12), []
    (folder / "masks").mkdir(parents=True)
    for minute in range(count):
        if minute % SCENES == 0:
            scan = sun.scan(minute * u.min, binning=16)
            picture = Image.fromarray((scan.image().data[::-1] / 2).clip(0, 255).astype("u1"))
        name = f"{np.datetime64(sun.start) + np.timedelta64(minute, 'm')}.png".replace(":", "")
        picture.save(folder / name)
        Image.fromarray(scan.labels[::-1] > 0).save(folder / "masks" / name)
        paths.append(folder / name)
    return paths


def compare(name: str, work: Callable[[Path, Path], object], paths: list[Path], long: Path, scratch: Path) -> None:
    """Print the median times and their ratio."""
    times = [
        [once(lambda path=path, out=out: work(path, out)) for out in (Path(tempfile.mkdtemp(dir=scratch)), long)]
        for path in paths
    ]
    alone, added = np.median(times, axis=0)
    print(f"{name}: {alone:.2f} s alone, {added:.2f} s added, ratio {added / alone:.2f}", flush=True)


def main() -> None:
    """Time it through Python and through the command line, with the report."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=5000, help="how many to simulate")
    parser.add_argument("--inputs", type=Path, help="a folder of real observations, instead")
    parser.add_argument("--out", type=Path, help="where to keep the long folder, which may hold its frames already")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        paths = (
            sorted(options.inputs.iterdir())
            if options.inputs
            else simulated(scratch / "in", options.frames + 2 * TRIALS)
        )
        long, masks = options.out or scratch / "long", None if options.inputs else scratch / "in" / "masks"
        earlier = chasefil.run(paths[: -2 * TRIALS], long, masks=masks, report=False)
        # Empty stand-ins for the earlier frames' pictures, which no later run opens, save half an hour of drawing.
        for path in (path for stem in earlier.frames["stem"] for path in drawn_paths(long, stem)):
            path.parent.mkdir(exist_ok=True)
            path.touch()
        print(len(chasefil.run([], long)), "frames")
        chasefil.run(paths[0], scratch / "warm", progress=False)
        command = [sys.executable, "-m", "chasefil", "run", "--quiet"]
        ways = {
            "Python": lambda path, out: chasefil.run(path, out, progress=False),
            "Command": lambda path, out: subprocess.run(
                [*command, path, "--out", out], check=True, capture_output=True
            ),
        }
        for index, (way, work) in enumerate(ways.items()):
            compare(way, work, paths[-2 * TRIALS :][index * TRIALS :][:TRIALS], long, scratch)


if __name__ == "__main__":
    main()
