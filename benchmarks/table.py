"""``python -m benchmarks``: print the table of docs/performance.rst. It needs Linux or macOS, and 10 GB of memory."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.inputs import Inputs

SIZES = {"small": 8, "large": 2}  # binning: 528 and 2112 pixels a side
GIGABYTE = 1e9 if sys.platform == "darwin" else 1e9 / 1024  # in the units of ru_maxrss


def _measure(name: str, plain: bool, inputs: Inputs) -> tuple[float, float]:
    ours, baseline = CASES[name]
    seconds = (baseline[1] if plain and baseline else ours)(inputs)
    # A command's memory is its own process's, not that of the one that started it.
    who = resource.RUSAGE_CHILDREN if name.startswith(("chasefil", "python")) and not plain else resource.RUSAGE_SELF
    return seconds, resource.getrusage(who).ru_maxrss / GIGABYTE


def _alone(function: object, *arguments: object) -> object:
    """In a new process, whose peak memory is then the call's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    """Run the cases, and print a row as each finishes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", nargs="+", type=Path, help="two or more CHASE files, as the large scans")
    parser.add_argument("--only", default="", help="run the operations whose names hold this text")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        inputs = {}
        for size, binning in SIZES.items():
            (Path(folder) / size).mkdir()
            inputs[size] = _alone(
                Inputs.simulated, Path(folder) / size, binning, options.scans if size == "large" else None
            )
        first_use = {baseline[1]: name for name, (_, baseline) in reversed(CASES.items()) if baseline}
        plain = cache(lambda case: _alone(_measure, first_use[case], True, inputs["large"]))

        print("Operation; Small (s); Large (s); Peak (GB); Plain way; Its time (s); Its peak (GB); Times faster")
        for name, (_, baseline) in CASES.items():
            if options.only in name:
                (small, _), (large, peak) = (_alone(_measure, name, False, inputs[size]) for size in SIZES)
                row = [name, f"{small:.2f}", f"{large:.2f}", f"{peak:.2f}", "", "", "", ""]
                if baseline:
                    seconds, memory = plain(baseline[1])
                    row[4:] = baseline[0], f"{seconds:.2f}", f"{memory:.1f}", f"{seconds / large:.1f}"
                print("; ".join(row), flush=True)
