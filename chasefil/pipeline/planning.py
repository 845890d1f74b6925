"""Which inputs a folder already holds, and which must be measured."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from chasefil.exceptions import ChasefilError, InputError, ReadError
from chasefil.filaments.masks import marked_in
from chasefil.pipeline.folder import ADVICE
from chasefil.pipeline.inputs import Input, time_of
from chasefil.readers.images import files_by_stem, read_mask_values
from chasefil.readers.observations import Given
from chasefil.results.store import Miss, Store

#: An input, the stem of the file to write, the settings of that frame, and any mask that replaces the detector.
Task = tuple[Input, str, dict[str, Any], Path | None]


@dataclass(frozen=True)
class Planner:
    """``given`` holds for all inputs, but its date only for the one that is ``dated``."""

    store: Store
    given: Given
    dated: Input | None
    masks: Path | None
    overwrite: bool

    @cached_property
    def _mask_files(self) -> dict[str, Path]:
        return {} if self.masks is None else files_by_stem(self.masks)

    @cached_property
    def _taken(self) -> set[str]:
        folder = self.store.folder / "frames"
        names = {name.removesuffix(".fits") for name in os.listdir(folder)} if folder.is_dir() else set()  # noqa: PTH208
        return {name.casefold() for name in names | set(map(self.store.stem, self.store.damaged))}

    def tasks(self, inputs: Sequence[Input]) -> Iterator[Task]:
        """The work that is left to do. Nothing is changed in ``frames/``."""
        planned: set[int] = set()
        for one in inputs:
            self.store.note_miss(one.name, Miss("skipped", one.reason_to_skip) if one.reason_to_skip else None)
            if one.reason_to_skip:
                continue
            given = self.given if one == self.dated else replace(self.given, date=None)
            frame = self._frame_of(one, given)
            if frame is None:
                stem = self._free_stem(one)
                yield one, stem, self.store.settings | vars(given), self._mask_files.get(stem)
            elif frame not in planned and (task := self._again(one, given, frame)):
                planned.add(frame)
                yield task

    def _free_stem(self, one: Input) -> str:
        """A name that is in use gets a tag of the input's content, so that it does not depend on the order of runs."""
        tagged = f"{one.stem}-{str(one.identity.get('content', one.place))[-8:]}"
        stems = chain([one.stem, tagged], (f"{tagged}-{number}" for number in count(2)))
        stem = next(stem for stem in stems if stem.casefold() not in self._taken)
        self._taken.add(stem.casefold())
        return stem

    def _frame_of(self, one: Input, given: Given) -> int | None:
        """The frame that holds an input's observation, if that shows without reading its pixels."""
        known = self.store.frames_of("place", one.place)
        if known and one.stamp in (None, (known[0][2], int(known[0][1].partition("-")[0]))):
            return known[0][0]  # unchanged, or deleted since
        if "content" not in one.identity:
            return None
        same = {frame for frame, *_ in self.store.frames_of("content", str(one.identity["content"]))}
        if known and not one.is_hashed_whole:
            return None  # touched, so it may have changed where the hash does not look
        try:
            time = time_of(one, given).isot if same else None
        except (ChasefilError, OSError):
            time = None  # a copy under a name that has lost the time
        frames = [frame for frame in same if time in (None, self.store.record(frame)["frame"]["time"])]
        if len(frames) != 1:
            return None
        self.store.note_input(one.identity, frames[0])
        return frames[0]

    def _again(self, one: Input, given: Given, frame: int) -> Task | None:
        """The task of measuring a known frame again, if there is a reason to."""
        record, stem, wanted = self.store.record(frame), self.store.stem(frame), self.store.settings
        stored, changes = record["settings"], self._changes(one, given, record)
        if changes and not self.overwrite:
            if changes in stored.get("superseded", []):  # an earlier command, run again after this frame's correction
                changes = {}
            else:
                raise ChasefilError(
                    f"{self.store.file(stem).path} was made with other settings ({', '.join(changes)}); {ADVICE}"
                )
        mask, is_damaged = self._mask_files.get(stem), frame in self.store.damaged
        is_edited = mask is not None and (is_damaged or self._differs(mask, stem))
        is_outdated = self.overwrite and any(
            stored.get(key) != wanted[key] for key in ("cloud_model", *(["weights_sha256"] * (not stored.get("mask"))))
        )
        if not (changes or is_edited or is_outdated or is_damaged):
            return None
        if stored.get("mask") and not is_edited:
            if is_damaged:
                return None  # the detector must not undo the user's correction
            mask = self.store.file(stem).path
        elif not is_edited:
            mask = None
        before = {key: record["frame"]["time"] if key == "date" else stored[key] for key in changes}
        superseded = [*stored.get("superseded", []), *([before] if changes else [])]
        # The frame keeps its time, even if it is read again under another name.
        kept = {
            "date": record["frame"]["time"],
            "time_pattern": None,
            "north": stored["north"],
            "mirror": stored["mirror"],
        }
        return one, stem, wanted | kept | changes | {"superseded": superseded}, mask

    def _changes(self, one: Input, given: Given, record: dict[str, Any]) -> dict[str, Any]:
        """What the user now says otherwise. To give nothing is to leave an earlier correction as it is."""
        changes: dict[str, Any] = {}
        oriented = {"north": given.north, "mirror": given.mirror}
        if (given.north is not None or given.mirror) and any(
            record["settings"][key] != oriented[key] for key in oriented
        ):
            changes |= oriented
        if given.date is not None or given.time_pattern not in (None, record["settings"].get("time_pattern")):
            try:
                time = time_of(one, given).isot
            except (ChasefilError, OSError):
                return changes
            changes |= {} if time == record["frame"]["time"] else {"date": time}
        return changes

    def _differs(self, mask: Path, stem: str) -> bool:
        try:
            return not np.array_equal(
                marked_in(read_mask_values(mask)), self.store.file(stem).catalog(preview=False).to_mask()
            )
        except (ReadError, InputError):
            return True  # measuring it will fail too, and say why

    def unused_masks(self, inputs: Sequence[Input], tasks: Sequence[Task]) -> list[str]:
        """The edited masks of frames whose inputs are not among these, and so cannot be measured again."""
        served = {stem for _, stem, *_ in tasks} | {
            self.store.stem(frame)
            for one in inputs
            for frame, *_ in self.store.frames_of("place", one.place)[:1]
            if one.stamp
        }
        return [
            f"{path}: this mask has been edited, but its frame's input is not among the inputs"
            for stem, path in self._mask_files.items()
            if stem not in served and self.store.frame_named(stem) and self._differs(path, stem)
        ]
