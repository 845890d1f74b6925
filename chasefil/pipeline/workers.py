"""Running frame jobs here, or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from typing import Any

import cv2

from chasefil._util.threads import serial_algebra
from chasefil.exceptions import ChasefilError
from chasefil.pipeline.frame_job import FrameJob, miss_of
from chasefil.results.store import Miss

#: Jobs handed to the scheduler at a time. An archive's worth at once would only fill its memory.
BACKLOG = 2000
#: Bytes. Of smaller inputs two are in hand at once, so that one's Python runs beside the other's compiled loops. A
#: CHASE scan binned 2×2 is within this; two unbinned ones would take several GB.
LARGE_FILE = 800e6


def outcomes(
    jobs: Sequence[FrameJob], workers: int, scheduler: str | None, client: Any
) -> Iterator[tuple[FrameJob, Miss | None]]:
    """Each job with its outcome, as it finishes."""
    if not jobs or (client is None and scheduler is None and workers == 1):
        yield from zip(jobs, _here(jobs), strict=True)
        return
    import distributed  # which takes a third of a second

    with ExitStack() as resources:
        # A cluster runs a task on each of its threads, so there a task must keep to one.
        threads = 1
        if client is None and scheduler is None:
            workers = min(workers, len(jobs))
            threads = max(cv2.getNumThreads() // workers, 1)
            cluster = distributed.LocalCluster(
                n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=None
            )
            client = resources.enter_context(distributed.Client(resources.enter_context(cluster)))
        elif client is None:
            try:
                client = resources.enter_context(distributed.Client(scheduler))
            except (OSError, ValueError) as error:
                raise ChasefilError(f"cannot reach the scheduler at {scheduler}: {error}") from error

        submitted: dict[Any, FrameJob] = {}
        waiting, finishing = iter(jobs), distributed.as_completed(loop=client.loop)
        resources.callback(lambda: client.cancel(list(submitted)))

        def submit(count: int) -> None:
            for job in islice(waiting, count):
                submitted[future := client.submit(FrameJob.run, job, threads, pure=False)] = job
                finishing.add(future)

        submit(BACKLOG)
        for future in finishing:
            job = submitted.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # such as a file that has killed one worker after another
                outcome = miss_of(job.source, error)
            submit(1)
            yield job, outcome


def _here(jobs: Sequence[FrameJob]) -> Iterator[Miss | None]:
    """The jobs' outcomes, in order."""
    lanes = 1 if cv2.getNumThreads() < 2 or any(job.source.size > LARGE_FILE for job in jobs) else 2
    # Held here, since jobs that each set and restore the limit would undo one another's.
    with serial_algebra(), ExitStack() as resources:
        pool = ThreadPoolExecutor(lanes)
        resources.callback(pool.shutdown, cancel_futures=True)
        yield from pool.map(FrameJob.run, jobs)
