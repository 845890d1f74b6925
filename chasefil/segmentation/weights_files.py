"""Which file holds some weights. This needs no torch, which a run with nothing to measure never loads."""

import hashlib
import os
from pathlib import Path

from chasefil._util.files import PathLike
from chasefil.exceptions import ReadError

SHIPPED_WEIGHTS = Path(__file__).with_name("default.safetensors")
#: The package's own weights, by the names that users give. "chase" has learnt from CHASE alone.
NAMED_WEIGHTS = {"shipped": SHIPPED_WEIGHTS, "chase": SHIPPED_WEIGHTS.with_name("chase.safetensors")}


def weights_file(source: PathLike | None) -> Path:
    """Give the file that a path or one of `NAMED_WEIGHTS` stands for; for None, the shipped one."""
    name = "shipped" if source is None else os.fspath(source)
    return NAMED_WEIGHTS.get(name, Path(name)).absolute()


def digest_of(path: Path) -> str:
    """Give a weights file's SHA-256, in hexadecimal."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ReadError(f"{path}: cannot read the weights: {error.strerror}") from error
