"""Measure every figure that the manual quotes, or those of some checks.

DATA is a folder of public observations; docs/validation.rst lists them. Each check's figures are printed, and written
to OUT/CHECK.txt. Times are measured by "python -m benchmarks".
"""

import argparse
import shutil
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import torch
from threadpoolctl import threadpool_limits

from validation import archive, calibration, detection, geometry, growing_folder, judging, motion, pairs, scans, spectra
from validation.setting import Setting

#: The longest first, so that the workers finish together.
CHECKS = {
    check.__name__: check
    for check in (
        *(archive.archive, scans.sequences, scans.scans, motion.eruptions, motion.oscillations, motion.rotation),
        *(detection.alterations, detection.enhanced, detection.labelled, detection.folds, pairs.pairs),
        *(calibration.calibration, growing_folder.daily, growing_folder.turns, judging.judged, judging.negatives),
        *(spectra.clouds, spectra.channels, spectra.two_clouds, spectra.minima, geometry.limbs, geometry.spines),
    )
}


def measure(name: str, data: Path, out: Path, folds: Path | None) -> bool:
    """Run one check on one core, and give whether it had all that it needs."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    work = out / f"{name}-files"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    try:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            text = "\n".join(CHECKS[name](Setting(data, work, folds)))
    except FileNotFoundError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return False
    (out / f"{name}.txt").write_text(f"{text}\n", "utf-8")
    print(f"== {name}\n{text}\n", flush=True)
    return True


def main() -> int:
    """The exit status is 1 if a check lacked its data."""
    parser = argparse.ArgumentParser("python -m validation", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"by default all: {', '.join(CHECKS)}")
    parser.add_argument("--folds", type=Path, help="the OUT folder of tools/train_shipped_weights.py")
    parser.add_argument("--out", type=Path, default=Path("validation-results"), help="(default: %(default)s)")
    parser.add_argument("--workers", type=int, default=2, help="processes of one thread each (default: 2)")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there is no check {unknown.pop()!r}")
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        jobs = [
            pool.submit(measure, name, options.data, options.out, options.folds) for name in options.checks or CHECKS
        ]
        return int(sum(job.result() for job in jobs) < len(jobs))
