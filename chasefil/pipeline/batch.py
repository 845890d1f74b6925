"""The whole job: from files to a tracked catalogue."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import astropy.units as u
from tqdm.auto import tqdm

from chasefil._util.files import PathLike
from chasefil._util.times import TimeLike, given_time
from chasefil._util.units import quantity_input, value_in
from chasefil.cloud.model import CloudModel
from chasefil.exceptions import InputError
from chasefil.pipeline.folder import ResultsFolder, locked
from chasefil.pipeline.frame_job import FrameJob
from chasefil.pipeline.inputs import check_apart, find_inputs, the_undated
from chasefil.pipeline.workers import outcomes
from chasefil.readers.names import check_pattern
from chasefil.results.provenance import printable
from chasefil.results.report import write_report
from chasefil.results.run import Run
from chasefil.results.tables import write_tables
from chasefil.segmentation.segmenter import FilamentSegmenter
from chasefil.tracking.tracker import FilamentTracker


@quantity_input
def run(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    date: TimeLike | None = None,
    time_pattern: str | None = None,
    north: u.Quantity[u.deg] | None = None,
    mirror: bool = False,
    tracker: Literal["overlap", "csrt"] = "overlap",
    weights: PathLike | None = None,
    device: str | None = None,
    workers: int = 1,
    scheduler: str | None = None,
    client: Any = None,
    report: bool = True,
    overwrite: bool = False,
    progress: bool = True,
) -> Run:
    """Detect, measure and track the filaments in files, and write the results into a folder.

    A bad file is recorded in ``frames.ecsv`` and in the result's ``failures``, and stops nothing. Running again
    into the same folder skips what is finished, and tracks the new frames together with those already there.

    Parameters
    ----------
    inputs
        Cubes, images, or folders of them.
    out
        The folder for the results.
    date
        The time, in UTC, of the one input that has none. With a single input, it replaces the file's own.
    time_pattern
        How the inputs' names give their times, as for `read_image`.
    north, mirror
        The orientation of images, as for `read_image`.
    tracker
        The method of `FilamentTracker`.
    weights, device
        As for `FilamentSegmenter`.
    workers
        The number of processes on this machine.
    scheduler, client
        The address of a Dask scheduler, or a ``distributed.Client``, whose workers see the same paths.
    report
        Whether to draw the pictures and write ``report.html``.
    overwrite
        Whether to replace results in ``out`` that were made with other settings.
    progress
        Whether to show progress bars.
    """
    out, linker = Path(out), FilamentTracker(tracker)
    if workers < 1 or (workers > 1) + (scheduler is not None) + (client is not None) > 1:
        raise InputError("workers must be 1 or more, and only one of workers, scheduler and client can be given")
    sources = find_inputs(inputs, out)
    check_apart(sources, out / "frames", out / "pictures")
    remote = scheduler is not None or client is not None  # then the GPU that is asked for is the workers'
    frame_settings = {
        "weights_sha256": FilamentSegmenter(weights, device="cpu" if remote else device).weights_hash,
        "date": None if date is None else given_time(date).isot,
        "time_pattern": time_pattern,
        "north": None if north is None else value_in(north, u.deg, "north", signed=True),
        "mirror": bool(mirror),
        "cloud_model": CloudModel().settings,
    }
    settings = frame_settings | {"tracker": tracker}
    if time_pattern is not None:
        check_pattern(time_pattern)
    dated = None if date is None else the_undated(sources, time_pattern)
    weights = None if weights is None else Path(weights).resolve()

    settings_of = {one: frame_settings if one == dated else frame_settings | {"date": None} for one in sources}

    with locked(out):
        folder, failures = ResultsFolder(out.resolve(), settings, overwrite), []
        jobs = [
            FrameJob(source, folder.frame(stem).path, settings_of[source], weights, device)
            for source, stem in folder.plan(sources, dated)
        ]
        finishing = outcomes(jobs, workers, scheduler, client)
        for job, miss in tqdm(finishing, "Measuring", len(jobs), unit="file", disable=not (progress and jobs)):
            if miss is None:
                folder.take_in(job.target.stem)
                continue
            folder.misses[printable(job.source.name)] = miss
            if miss.status == "failed":
                failures.append(printable(f"{job.source.name}: {miss.reason}"))

        rows = folder.rows()
        stored = [folder.frame(row["stem"]) for row in rows if "stem" in row]
        stored = tqdm(stored, "Tracking", unit="frame", disable=not (progress and stored))
        tracks = linker.track(frame.catalog(preview=False) for frame in stored)
        write_tables(out, rows, tracks, settings)
        (out / "report.html").unlink(missing_ok=True)  # it would show the tracks of an earlier run
        result = Run(out, failures=sorted(failures))
        if report:
            write_report(result, progress=progress)
    return result
