"""Spreading work that releases the GIL over this process's share of the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like ``map``, on as many threads as OpenCV uses: it knows container quotas, and workers lower it."""
    with ThreadPoolExecutor(max(cv2.getNumThreads(), 1)) as pool:
        return list(pool.map(function, items))
