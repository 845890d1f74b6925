"""The whole job on a few simulated scans."""

from pathlib import Path

import astropy.units as u
from tqdm.auto import tqdm

from chasefil._util.files import PathLike
from chasefil.pipeline.batch import run
from chasefil.results.run import Run
from chasefil.simulation import SimulatedSun

SCANS, ORBIT = 5, 95 * u.min


def demo(out: PathLike = "chasefil-demo", *, progress: bool = True) -> Run:
    """Simulate five CHASE scans in which a filament erupts, and `run` on them. Nothing is downloaded.

    The scans, 200 MB in all, are kept in ``out/simulated`` to try the library on.

    Parameters
    ----------
    out : path-like
        The folder for the results.
    progress : bool
        Whether to show progress bars.

    Returns
    -------
    Run
    """
    sun, scans = SimulatedSun(eruption=2 * ORBIT), []
    for orbit in tqdm(range(SCANS), "Simulating", unit="scan", disable=not progress):
        scans.append(sun.scan(orbit * ORBIT, offset=(3 * (-1) ** orbit, orbit)).write(Path(out) / "simulated"))
    return run(scans, out, progress=progress)
