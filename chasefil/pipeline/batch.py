"""The whole job: from files to a tracked catalogue."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import astropy.units as u
import numpy as np
from tqdm.auto import tqdm

from chasefil._util.files import PathLike
from chasefil._util.heap import share_one_heap
from chasefil._util.times import TimeLike
from chasefil._util.units import quantity_input
from chasefil.cloud.model import CloudModel
from chasefil.exceptions import InputError
from chasefil.pipeline.folder import locked, own_weights, settle, store_of
from chasefil.pipeline.frame_job import FrameJob, check_detector
from chasefil.pipeline.inputs import check_apart, find_inputs, the_undated
from chasefil.pipeline.planning import Planner
from chasefil.pipeline.workers import outcomes
from chasefil.prominences.finder import ProminenceFinder
from chasefil.readers.observations import Given
from chasefil.results.overview import draw_overview
from chasefil.results.provenance import printable
from chasefil.results.publishing import publish
from chasefil.results.report import drawn_paths
from chasefil.results.run import News, Run
from chasefil.results.store import Store
from chasefil.segmentation.weights_files import digest_of, weights_file
from chasefil.tracking.columns import events_table
from chasefil.tracking.tracker import FilamentTracker, warn_of_turns
from chasefil.tracking.update import Update

if TYPE_CHECKING:
    from distributed import Client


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
    masks: PathLike | None = None,
    cloud_model: CloudModel | None = None,
    prominences: bool = True,
    drop: Iterable[str] = (),
    device: str | None = None,
    workers: int = 1,
    scheduler: str | None = None,
    client: "Client | None" = None,
    report: bool = True,
    overwrite: bool = False,
    progress: bool = True,
) -> Run:
    """Detect, measure and track the filaments in files, and write the results into a folder.

    A bad file is recorded in ``frames.ecsv`` and in the result's ``failures``, and stops nothing. Running again
    into the same folder adds what is new, and changes no track's number.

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
        The orientation of the inputs, as for `read_image`.
    tracker
        The method of `FilamentTracker`.
    weights
        A file from `train`, or ``"shipped"``. By default the folder's own, and for a new folder the shipped ones.
    masks
        A folder of masks named as the frames are, such as `export_masks` writes. Where there is one, it replaces the
        detector. Only the frames whose masks have changed are measured again.
    cloud_model
        The `CloudModel` to fit to cubes.
    prominences
        Whether to search the sky of new frames with a `ProminenceFinder`.
    drop
        The ``stem`` of each frame to take out of the folder.
    device
        As for `FilamentSegmenter`.
    workers
        The number of processes on this machine.
    scheduler, client
        The address of a Dask scheduler, or a ``distributed.Client``, whose workers see the same paths.
    report
        Whether to draw the pictures and write ``report.html``.
    overwrite
        Whether to measure these inputs again where they were measured with other settings. Other frames are kept.
    progress
        Whether to show progress bars.

    Returns
    -------
    Run
        The whole folder, with the ``failures`` and the ``new_events`` of this call.

    Examples
    --------
    >>> import chasefil
    >>> from chasefil.simulation import SimulatedSun
    >>> path = SimulatedSun(filaments=3).scan(binning=8).write("scans")
    >>> result = chasefil.run("scans", "results", report=False, progress=False)
    >>> result.catalog["track"].tolist()
    [1, 2, 3]
    >>> chasefil.Run("results").frames["status"].tolist()
    ['ok']
    """
    out, method, cloud_model = Path(out), FilamentTracker(tracker).method, cloud_model or CloudModel()
    if workers < 1 or (workers > 1) + (scheduler is not None) + (client is not None) > 1:
        raise InputError("workers must be 1 or more, and only one of workers, scheduler and client can be given")
    if not isinstance(cloud_model, CloudModel):
        raise InputError(f"cloud_model must be a CloudModel, not a {type(cloud_model).__name__}")
    drop = [drop] if isinstance(drop, str) else list(drop)
    inputs = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    # A search that finds nothing new must not stop a job that runs every minute.
    sources = find_inputs(inputs, out) if inputs or not (out / "frames").is_dir() else []
    check_apart(sources, out / "frames", out / "pictures")
    if len(sources) > 1:
        share_one_heap()  # before torch or a progress bar starts a thread, whose heap would stay in use
    remote = scheduler is not None or client is not None  # then the GPU that is asked for is the workers'
    is_known = (
        (out / "weights").is_dir() if weights is None else own_weights(out, digest_of(weights_file(weights))).exists()
    )
    if not is_known:
        check_detector(weights, "cpu" if remote else device)
    given = Given.of(date, time_pattern, north, mirror)
    dated = None if date is None else the_undated(sources, time_pattern)

    def counted(description: str) -> Callable[[list], Iterable]:
        return lambda items: tqdm(items, description, unit="frame", disable=not (progress and items))

    with locked(out), store_of(out.resolve(), method, overwrite, counted("Upgrading")) as store:
        kept_weights = settle(store, {"cloud_model": cloud_model.settings, "tracker": method}, weights, overwrite)
        store.commit()  # from here on, tables that are left half written can be mended
        update = Update(store.ledger, method)
        for stem in store.changed_files():  # left by a run that was killed, or damaged since
            store.take_in(stem, update.corrected)
        dropped = [_drop(store, update, stem) for stem in drop]
        planner = Planner(store, given, dated, None if masks is None else Path(masks).resolve(), overwrite)
        tasks = list(planner.tasks(sources))
        failures = planner.unused_masks(sources, tasks)
        finder = ProminenceFinder() if prominences else None
        jobs = [
            FrameJob(source, store.file(stem).path, settings, mask, kept_weights, device, cloud_model, finder)
            for source, stem, settings, mask in tasks
        ]
        if jobs and not remote:
            check_detector(kept_weights, device)
        finishing = outcomes(jobs, workers, scheduler, client)
        for job, miss in tqdm(finishing, "Measuring", len(jobs), unit="file", disable=not (progress and jobs)):
            store.note_miss(job.source.name, miss)
            if miss is not None and miss.status == "failed":
                failures.append(printable(f"{job.source.name}: {miss.reason}"))
        # In the order of the inputs, so that of two copies the first is kept however the workers finish.
        changed = set(store.changed_files())
        for stem in (stem for _, stem, *_ in tasks if stem in changed):
            store.take_in(stem, update.corrected)

        update.advance(counted("Tracking"))
        update.finish()
        turned = store.turn_files(counted("Turning"))
        new_events = events_table(update.news())
        publish(store, report=report, counted=counted("Drawing"))
        for path in (path for paths in dropped for path in paths):
            path.unlink(missing_ok=True)
        warn_of_turns(turned)
        store.warn_of_damage()
        result = Run(out, News(new_events, sorted(failures), store.suspects(changed), store.totals()))
        if report:
            draw_overview(result, out, np.array([entry.days for entry in store.ledger.sequence]), only_if_stale=True)
        return result


def _drop(store: Store, update: Update, stem: str) -> list[Path]:
    """Take a frame out, and give its files, which go once that has been committed."""
    frame = store.frame_named(stem)
    if frame is None:
        raise InputError(f"there is no frame with the stem {stem!r} to drop; frames.ecsv lists them")
    store.drop(frame, update.corrected)
    return [store.file(stem).path, *drawn_paths(store.folder, stem)]
