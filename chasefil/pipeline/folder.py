"""What a results folder already holds, and which inputs still need measuring."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from chasefil._util.files import PARTIAL_SUFFIX
from chasefil.exceptions import ChasefilError, ReadError
from chasefil.pipeline.frame_job import Miss
from chasefil.pipeline.inputs import Input
from chasefil.results.frame_file import FrameFile
from chasefil.results.provenance import printable
from chasefil.results.tables import read_table

_ADVICE = "choose another --out, or pass --overwrite (overwrite=True in Python) to replace it"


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


class ResultsFolder:
    """The frames in a folder, held against the settings of a new run into it."""

    def __init__(self, path: Path, settings: dict[str, Any], overwrite: bool) -> None:
        self.path, self.settings, self.overwrite = path, settings, overwrite
        #: By stem, each stored frame's record without its filaments.
        self.records: dict[str, dict[str, Any]] = {}
        #: By the input's printable name, those that gave no frame.
        self.misses: dict[str, Miss] = self._earlier_misses()
        for file in sorted((path / "frames").glob("*.fits")):
            with suppress(ReadError):  # it matters only if an input needs its name
                self.take_in(file.stem)

    def frame(self, stem: str) -> FrameFile:
        """The file of that name."""
        return FrameFile(self.path / "frames" / f"{stem}.fits")

    def take_in(self, stem: str) -> None:
        """Note a frame that is on disk."""
        record = self.frame(stem).record()
        self.records[stem] = {key: record[key] for key in ("source", "settings", "frame")}

    def _refuse(self, what: str) -> None:
        if not self.overwrite:
            raise ChasefilError(f"{what}; {_ADVICE}")

    def _earlier_misses(self) -> dict[str, Miss]:
        listing = self.path / "frames.ecsv"
        if not listing.exists():
            for name in ("catalog.ecsv", "events.ecsv", "links.ecsv", "report.html"):
                if (self.path / name).exists() and not (self.path / "frames").exists():
                    self._refuse(f"{self.path / name} is not part of a chasefil run")
            return {}
        try:
            table = read_table(listing)
        except ReadError as error:
            self._refuse(str(error))
            return {}
        self._check_settings(self.path, table.meta["settings"], ("weights_sha256", "tracker"))
        return {row["file"]: Miss(row["status"], row["reason"]) for row in table if row["frame"] < 0}

    def _check_settings(self, place: Path, stored: dict[str, Any], keys: Sequence[str]) -> bool:
        changed = [key.removesuffix("_sha256") for key in keys if stored[key] != self.settings[key]]
        if changed:
            self._refuse(f"{place} was made with other settings ({', '.join(changed)})")
        return not changed

    def plan(self, inputs: Sequence[Input], dated: Input | None) -> list[tuple[Input, str]]:
        """The inputs that are not finished, each with the stem to write. Nothing is changed on disk."""
        stem_at = {record["source"]["place"]: stem for stem, record in self.records.items()}
        given, taken, todo = {one.place for one in inputs}, {stem.casefold() for stem in self.records}, []
        for one in inputs:
            self.misses.pop(printable(one.name), None)
            if one.reason_to_skip:
                self.misses[printable(one.name)] = Miss("skipped", one.reason_to_skip)
                continue
            stem = stem_at.get(one.place) or self._moved(one, given)
            if stem is None:
                stem = one.stem if one.stem.casefold() not in taken else f"{one.stem}-{one.place}"
                taken.add(stem.casefold())
                if self.frame(stem).path.exists():
                    self._refuse(f"{self.frame(stem).path} cannot be read as a frame")
            elif self._is_finished(one, stem, one == dated):
                continue
            todo.append((one, stem))
        return todo

    def _moved(self, one: Input, given: set[str]) -> str | None:
        """The frame of the same file from another place, which is then spoken for."""
        source = self.records.get(one.stem, {}).get("source")
        if source is None or source["place"] in given or source["content"] != one.identity.get("content"):
            return None
        given.add(source["place"])
        return one.stem

    def _is_finished(self, one: Input, stem: str, dated: bool) -> bool:
        source, stored = self.records[stem]["source"], self.records[stem]["settings"]
        keys = ("weights_sha256", "north", "mirror", *(["date"] if dated else []))
        if not self._check_settings(self.frame(stem).path, stored, keys):
            return False
        if self.settings["time_pattern"] not in (None, stored.get("time_pattern")):
            return False
        # An input that has been deleted since keeps its frame; one that has been touched is measured again.
        watched = ("content", "modified") if source["place"] == one.place else ("content",)
        return all(one.identity.get(key, source[key]) == source[key] for key in watched)

    def rows(self) -> list[dict[str, Any]]:
        """The rows of frames.ecsv: the frames made with these weights in order of time, and then the misses."""
        frames = [
            {**record["frame"], "file": record["source"]["file"], "stem": stem}
            for stem, record in self.records.items()
            if record["settings"]["weights_sha256"] == self.settings["weights_sha256"]
            and printable(record["source"]["file"]) not in self.misses
        ]
        frames.sort(key=lambda row: (row["time"], row["stem"]))
        misses = [{"file": name, **miss._asdict()} for name, miss in sorted(self.misses.items())]
        return [row | {"frame": number} for number, row in enumerate(frames)] + misses
