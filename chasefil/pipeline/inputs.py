"""Turning the user's files and folders into a list of inputs."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from astropy.time import Time

from chasefil._util.files import PathLike
from chasefil.exceptions import ChasefilError, InputError
from chasefil.readers.checks import start_of
from chasefil.readers.fits_files import find_array, is_fits
from chasefil.readers.headers import Header
from chasefil.readers.images import is_readable, stem_of
from chasefil.readers.observations import Given, observation_time
from chasefil.results.provenance import printable

SAMPLED_BLOCKS, BLOCK_BYTES = 16, 2**16
LONGEST_STEM = 200  # bytes, which leaves room for a suffix on any file system


@dataclass(frozen=True)
class Input:
    """One file: as the user named it, and where it really is. ``listed`` is whether it came from a folder."""

    name: str
    path: Path
    listed: bool

    @cached_property
    def reason_to_skip(self) -> str:
        """Why a folder's entry is not an observation, if that shows from its name."""
        name = Path(self.name)
        if not self.listed:
            return ""
        if self.path.is_dir():
            return "a folder; name it as an input to use its files"
        if name.name.startswith("."):
            return "a hidden file"
        return "" if is_readable(name) else "not a FITS, PNG, JPEG or TIFF file"

    @property
    def stem(self) -> str:
        """Its name without the suffixes of its format."""
        stem = stem_of(Path(self.name))
        return printable(os.fsencode(stem)[:LONGEST_STEM].decode(errors="ignore")).replace("\\", "_").strip() or "frame"

    @cached_property
    def place(self) -> str:
        """A mark of where it lies. Results get shared, so they hold this rather than the path itself."""
        return hashlib.sha256(os.fsencode(self.path)).hexdigest()[:12]

    @cached_property
    def stamp(self) -> tuple[int, int] | None:
        """When it was changed, and its size; None if it is not there."""
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size

    @property
    def is_hashed_whole(self) -> bool:
        """Whether `identity` covers all of its bytes."""
        return self.stamp is not None and self.stamp[1] <= SAMPLED_BLOCKS * BLOCK_BYTES

    @property
    def size(self) -> int:
        """In bytes; 0 if it cannot be read."""
        return int(str(self.identity.get("content", 0)).partition("-")[0])

    @cached_property
    def identity(self) -> dict[str, str | int]:
        """What tells a later run whether this is still the same file. Hashing a whole scan would cost a second."""
        record: dict[str, str | int] = {"file": self.name, "place": self.place}
        try:
            status, digest = self.path.stat(), hashlib.sha256()
            with self.path.open("rb") as file:
                for start in range(0, status.st_size, max(status.st_size // SAMPLED_BLOCKS, BLOCK_BYTES)):
                    file.seek(start)
                    digest.update(file.read(BLOCK_BYTES))
        except OSError:
            return record  # reading it will fail too, and say why
        return record | {"modified": status.st_mtime_ns, "content": f"{status.st_size}-{digest.hexdigest()}"}


def find_inputs(sources: PathLike | Iterable[PathLike], out: Path) -> list[Input]:
    """Each file once, in the order given, a folder's in order of name. Folders within folders are not entered."""
    found: dict[Path, Input] = {}
    resolved = cache(Path.resolve)
    for source in map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources):
        for path in sorted(source.iterdir()) if source.is_dir() else [source]:
            # Links keep their own names, which may hold the date.
            place = resolved(path.parent) / path.name
            if place != resolved(out) and (place not in found or path is source):
                found[place] = Input(str(path), place, listed=path is not source)
    if all(one.reason_to_skip for one in found.values()):
        raise InputError("the inputs hold no FITS, PNG, JPEG or TIFF file; folders within folders are not entered")
    return list(found.values())


def check_apart(inputs: Iterable[Input], *folders: Path) -> None:
    """Refuse inputs that lie where results are about to be written."""
    places = {folder.resolve() for folder in folders}
    for one in inputs:
        if one.path.parent in places or (one.path.is_symlink() and one.path.resolve().parent in places):
            raise InputError(f"{one.name} lies among the results, which could replace it; choose another --out")


def the_undated(inputs: Sequence[Input], time_pattern: str | None) -> Input | None:
    """The input that a user's date is meant for: the only one, or the only one with no time of its own."""
    candidates = [one for one in inputs if not one.reason_to_skip]
    undated = candidates if len(candidates) == 1 else [one for one in candidates if _lacks_time(one, time_pattern)]
    if len(undated) > 1:
        raise InputError(
            f"one date cannot serve {len(undated)} inputs that have no time, such as {undated[0].name} and "
            f"{undated[1].name}: put the times in their names, or run each with its own --date"
        )
    return next(iter(undated), None)


def time_of(one: Input, given: Given) -> Time:
    """An input's time, without reading its pixels."""
    return observation_time(_header_of(one), one.path.name, given)


def _header_of(one: Input) -> Header:
    return find_array(one.path).header if is_fits(one.path) else {}


def _lacks_time(one: Input, time_pattern: str | None) -> bool:
    try:
        start_of(one.path)
        header = _header_of(one)
    except (ChasefilError, OSError):
        return False  # reading it will fail too, and say why
    try:
        observation_time(header, one.path.name, Given(time_pattern=time_pattern))
    except InputError:
        return True
    return False
