"""Writing files so that they appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chasefil.exceptions import InputError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the place of ``path`` once the block has succeeded."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def file_in(folder: Path, name: str) -> Path:
    """The path of a name that was read from someone's results, and must not lead out of the folder."""
    return folder / Path(name).name


def check_absent(path: PathLike, overwrite: bool) -> None:
    """Refuse to replace a file unless the user has asked to."""
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} exists; pass overwrite=True to replace it")
