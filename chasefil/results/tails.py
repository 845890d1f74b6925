"""Files that grow at their ends, and change together or not at all.

Writing a long catalogue anew for each frame would take longer than measuring the frame. The ledger therefore keeps
where each part of each file ends, and only the parts from the first changed one are written again.
"""

import json
import os
import shutil
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from chasefil.exceptions import ChasefilWarning
from chasefil.tracking.ledger import Ledger


class Tail(NamedTuple):
    """What a file is to hold after its first ``start`` parts: further ``parts``, and an ``end`` that is not kept."""

    name: str
    head: bytes
    start: int
    parts: Sequence[bytes]
    end: bytes = b""


def crc_of(path: Path) -> int:
    """Of a whole file."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**22):
            crc = zlib.crc32(block, crc)
    return crc


class Tails:
    """The growing files of one folder."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger = folder, ledger
        ledger.database.execute(
            "CREATE TABLE IF NOT EXISTS parts (name TEXT, count INTEGER, size INTEGER, crc INTEGER, "
            "PRIMARY KEY (name, count)) WITHOUT ROWID"
        )
        #: By name, the size, checksum and time of each file as it was written.
        self.written: dict[str, list[int]] = json.loads(ledger.state("files") or "{}")

    def intact_parts(self, name: str) -> int:
        """How many of a file's parts can stay: none if it is not as it was written."""
        path = self.folder / name
        if name not in self.written or not path.is_file():
            return 0
        (size, crc, modified), status = self.written[name], path.stat()
        if status.st_size == size and (status.st_mtime_ns == modified or crc_of(path) == crc):
            return self.ledger.value("SELECT max(count) FROM parts WHERE name = ?", name)
        if path.suffix == ".ecsv":
            kept = path.with_name(f"{name}.{crc_of(path):08x}.changed")
            shutil.copyfile(path, kept)
            message = f"{path} was edited, cut or half written, and is written anew; what it held is in {kept.name}"
            warnings.warn(message, ChasefilWarning, stacklevel=2)
        return 0

    def has_head(self, name: str, head: bytes) -> bool:
        """Whether a file begins as it now should."""
        return self._mark(name, 0) == (len(head), zlib.crc32(head))

    def _mark(self, name: str, count: int) -> tuple[int, int]:
        query = "SELECT size, crc FROM parts WHERE name = ? AND count = ?"
        return self.ledger.database.execute(query, (name, count)).fetchone()

    def forget(self, name: str) -> None:
        """Delete a file that is no longer kept up."""
        self.written.pop(name, None)
        (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def writing(self, tails: Sequence[Tail], manifest: str, stamp: dict) -> Iterator[None]:
        """Write the tails, and a manifest of them. If that or the block fails, every file is put back as it was."""
        with ExitStack() as undoing:
            for tail in tails:
                offset, crc = (
                    self._mark(tail.name, tail.start) if tail.start else (len(tail.head), zlib.crc32(tail.head))
                )
                marks = [(tail.name, tail.start, offset, crc)]
                for part in tail.parts:
                    _, count, size, crc = marks[-1]
                    marks.append((tail.name, count + 1, size + len(part), zlib.crc32(part, crc)))
                self.ledger.database.execute("DELETE FROM parts WHERE name = ? AND count >= ?", marks[0][:2])
                self.ledger.database.executemany("INSERT INTO parts VALUES (?, ?, ?, ?)", marks)
                path, content = self.folder / tail.name, b"".join([*tail.parts, tail.end])
                undoing.enter_context(
                    _replacing(path, *((offset, content) if tail.start else (0, tail.head + content)))
                )
                size, crc = marks[-1][2] + len(tail.end), zlib.crc32(tail.end, marks[-1][3])
                self.written[tail.name] = [size, crc, path.stat().st_mtime_ns]
            listed = {name: entry[:2] for name, entry in sorted(self.written.items()) if name.endswith(".ecsv")}
            undoing.enter_context(_replacing(self.folder / manifest, 0, json.dumps(stamp | {"files": listed}).encode()))
            self.ledger.keep("files", json.dumps(self.written))
            yield


@contextmanager
def _replacing(path: Path, offset: int, content: bytes) -> Iterator[None]:
    existed = path.exists()
    with path.open("r+b" if existed else "w+b", buffering=0) as file:

        def put(data: bytes) -> None:
            file.seek(offset)
            left = memoryview(data)
            while left:
                left = left[file.write(left) :]
            file.truncate()

        file.seek(offset)
        before = file.readall()
        try:
            if content != before:
                put(content)
                os.fsync(file)
            yield
        except BaseException:
            put(before)
            if not existed:
                path.unlink()
            raise
