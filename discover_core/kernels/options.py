"""How every kernel is compiled.

Kernels are serial and release the GIL, so callers run them in threads. They share `inline` helpers, but one
kernel never calls another: the callee would exist in two differently rounded builds, and load order would pick one.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Not "nnan" or "ninf": kernels use NaN and infinity as sentinels.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: F) -> F:
    """Compile on first use, and cache on disk."""
    return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH))


def inline(function: F) -> F:
    """A helper that is compiled into the kernels that call it."""
    return cast(F, numba.njit(function, error_model="numpy", fastmath=_FAST_MATH, forceinline=True))
