"""Passing over a library's warnings in one thread, without touching what the others see."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _InThisThread:
    """Stands where a warning filter has its pattern, and matches every message of one thread."""

    def __init__(self) -> None:
        self.thread: int | None = threading.get_ident()

    def match(self, _message: str) -> bool:
        return threading.get_ident() == self.thread


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """Ignore one kind of warning for a while.

    ``warnings.catch_warnings`` swaps the whole process's filters, and two threads can leave them swapped for good.
    """
    filters: Any = warnings.filters
    pattern = _InThisThread()
    filters.insert(0, entry := ("ignore", pattern, category, None, 0))
    try:
        yield
    finally:
        pattern.thread = None  # in case another thread has copied the list meanwhile
        with suppress(ValueError):
            filters.remove(entry)
