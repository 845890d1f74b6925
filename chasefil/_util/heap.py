"""Settings of glibc's allocator. They hold for the rest of the process, so any that the user has made are kept."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from malloc.h


def share_one_heap() -> None:
    """Or each thread has its own, and each of those comes to hold as much as the largest job has taken."""
    _set(_M_ARENA_MAX, 1, "MALLOC_ARENA_MAX")


def keep_freed_memory() -> None:
    """Or large arrays go back to the system, and the next scan pays for their pages again."""
    _set(_M_MMAP_MAX, 0, "MALLOC_MMAP_MAX_")
    _set(_M_TRIM_THRESHOLD, 2**28, "MALLOC_TRIM_THRESHOLD_")


def _set(parameter: int, value: int, variable: str) -> None:
    if variable not in os.environ and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)
