"""Spreading work that releases the GIL over this process's share of the cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import cv2
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
_THREAD = threading.local()


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like ``map``, on as many threads as OpenCV uses: it knows container quotas, and workers lower it."""
    # A cluster's tasks would queue for a pool of one thread, and a thread of the pool would wait for itself.
    if (threads := cv2.getNumThreads()) < 2 or getattr(_THREAD, "is_worker", False):
        return list(map(function, items))
    return list(_pool(threads, os.getpid()).map(function, items))


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """Kept, since the allocator holds freed memory for each new thread. A forked process needs its own."""
    return ThreadPoolExecutor(threads, "chasefil", lambda: setattr(_THREAD, "is_worker", True))


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def serial_algebra() -> AbstractContextManager:
    """Hold numpy's linear algebra to one thread.

    Our matrices are small, so its threads only spin against ours, and its sums would vary with their number.
    """
    return _controller().limit(limits=1, user_api="blas")
