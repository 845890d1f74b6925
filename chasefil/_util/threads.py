"""Spreading work that releases the GIL over this process's share of the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import cv2
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like ``map``, on as many threads as OpenCV uses: it knows container quotas, and workers lower it."""
    with ThreadPoolExecutor(max(cv2.getNumThreads(), 1)) as pool:
        return list(pool.map(function, items))


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def serial_algebra() -> AbstractContextManager:
    """Hold numpy's linear algebra to one thread.

    Our matrices are small, so its threads only spin against ours, and its sums would vary with their number.
    """
    return _controller().limit(limits=1, user_api="blas")
