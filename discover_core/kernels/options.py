"""How every kernel is compiled.

Kernels are serial and release the GIL, so callers run them in threads. They share `inline` helpers, but a kernel that
Python calls must not also be called by another kernel. It would be compiled twice, fast math would round the two
builds differently, and results would depend on which was loaded first.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import event

log = logging.getLogger(__name__)

Real: TypeAlias = Any
"""A float of either width. Kernels pass float32 where they must not be widened."""
F = TypeVar("F", bound=Callable[..., Any])

# Not "nnan" or "ninf": kernels use NaN and infinity as sentinels.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


@cache
def _say_once(message: str) -> None:
    log.info(message)


class _CompileNotice(event.Listener):
    """Tells the user why the first run pauses."""

    def on_start(self, _: object) -> None:
        _say_once("Compiling the kernels, which takes about a minute the first time")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def kernel(function: F) -> F:
    """Compile on first use, and cache on disk: beside the code, or in the user's cache if that is read-only."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath=_FAST_MATH)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _say_once("Every run must compile the kernels, since no cache is writable. Set NUMBA_CACHE_DIR to a folder.")
    return cast(F, compiled)


def inline(function: F) -> F:
    """A helper that is compiled into the kernels that call it."""
    return cast(F, numba.njit(function, error_model="numpy", fastmath=_FAST_MATH, forceinline=True))
