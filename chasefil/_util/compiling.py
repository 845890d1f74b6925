"""How our few loops are compiled by numba."""

from collections.abc import Callable
from contextlib import suppress

import numba

# No "nnan" or "ninf": callers remove NaN, but a failed step must still compare as worse.
_OPTIONS: dict = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_OPTIONS["no_cfunc_wrapper"] = True  # nothing calls them from C, and each wrapper takes time to compile
_OPTIONS["_nrt"] = False  # they allocate nothing, and counting references would take a tenth of that time too
# A helper that is called, not inlined, is optimised differently in the process that compiles it and in those that
# load it from the cache, and their results then differ in the last digits.
_INLINE: dict = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
compiled_inline = numba.njit(**_INLINE)


def compiled(function: Callable) -> Callable:
    """Compile on first use, and keep the result for later processes if any folder can be written."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher
