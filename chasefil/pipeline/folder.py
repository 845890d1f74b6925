"""Getting a results folder ready for a run: its lock, its store and its settings."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from chasefil._util.files import PARTIAL_SUFFIX, PathLike, file_in, whole_file
from chasefil.cloud.model import CloudModel
from chasefil.exceptions import ChasefilError, ReadError
from chasefil.results.migration import restore
from chasefil.results.report import REPORT
from chasefil.results.run import Run
from chasefil.results.store import LEDGER, Store, opened
from chasefil.results.tables import MANIFEST, TABLES
from chasefil.segmentation.weights_files import NAMED_WEIGHTS, digest_of, weights_file

ADVICE = "choose another --out, or pass --overwrite (overwrite=True in Python) to replace it"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The system frees the lock if this process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise ChasefilError(f"{folder}: another run is writing here; wait for it, or choose another --out") from error
    try:
        for pattern in (f".*{PARTIAL_SUFFIX}", f"*/.*{PARTIAL_SUFFIX}"):
            for left_by_a_killed_run in folder.glob(pattern):
                left_by_a_killed_run.unlink()
        yield
    finally:
        lock.release()


@contextmanager
def store_of(folder: Path, tracker: str, overwrite: bool, counted: Callable[[list], Iterable]) -> Iterator[Store]:
    """The store of a locked folder, made from its tables if it has none."""
    with opened(folder) as store:
        starts_anew = False
        if not store.settings and any((folder / name).exists() for name in (*TABLES, REPORT)):
            starts_anew = not _restored(store, overwrite, counted)
        if store.settings.get("tracker", tracker) != tracker:
            if not overwrite:
                raise ChasefilError(f"{folder} was made with other settings (tracker); {ADVICE}")
            starts_anew = True
        if not starts_anew:
            yield store
            return
        settings = store.settings
    # Every frame's file is kept, and is tracked again as a new one.
    for name in (*TABLES, MANIFEST, LEDGER):
        (folder / name).unlink(missing_ok=True)
    _clear_report(folder)
    with opened(folder) as store:
        store.ledger.keep("settings", json.dumps(settings and settings | {"tracker": tracker}))
        yield store


def _clear_report(folder: Path) -> None:
    for path in [folder / REPORT, *folder.glob("views/*.js")]:
        path.unlink(missing_ok=True)


def _restored(store: Store, overwrite: bool, counted: Callable[[list], Iterable]) -> bool:
    """False if the tables are not to be had, and the user has asked to replace them."""
    try:
        restore(store, Run(store.folder), skip_damaged=overwrite, counted=counted)
    except ReadError as error:
        if overwrite and "upgrade chasefil" not in str(error):
            return False
        raise ChasefilError(f"{error}; or {ADVICE}, which numbers the tracks anew") from error
    _clear_report(store.folder)  # format 1's views name their frames in another way
    return True


def settle(store: Store, asked: dict[str, Any], weights: PathLike | None, overwrite: bool) -> Path:
    """Hold a run's settings against the folder's, and give the folder's own copy of the weights."""
    stored = store.settings
    if weights is None and stored:
        # Format 1 kept no copy, but most such folders were made with weights that the package still has.
        known = (own_weights(store.folder, stored["weights_sha256"]), *NAMED_WEIGHTS.values())
        weights = next((path for path in known if path.exists() and digest_of(path) == stored["weights_sha256"]), None)
    source = weights_file(weights)
    settings = {"weights_sha256": digest_of(source)} | asked
    # Format 1 records fewer of the cloud model's settings; the others were at their defaults.
    before = stored and stored | {"cloud_model": CloudModel().settings | stored["cloud_model"]}
    changed = [key.removesuffix("_sha256") for key in before if before[key] != settings[key]]
    if changed and not overwrite:
        remedy = "give those with --weights, or " * ("weights" in changed)
        raise ChasefilError(f"{store.folder} was made with other settings ({', '.join(changed)}); {remedy}{ADVICE}")
    own = own_weights(store.folder, settings["weights_sha256"])
    if own != source and not (own.exists() and digest_of(own) == settings["weights_sha256"]):
        with whole_file(own) as partial:
            shutil.copyfile(source, partial)
    if settings != stored:
        store.ledger.keep("settings", json.dumps(settings))
    return own


def own_weights(folder: Path, digest: str) -> Path:
    """Where a folder keeps its copy of some weights."""
    return file_in(folder / "weights", f"{digest[:12]}.safetensors")
