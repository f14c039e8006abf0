"""The ways in which wherenext compiles a function. All release the GIL and none is parallel inside."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]
Real = float | np.floating[Any]
as_int: Any = np.int64  # widens an index, so that its callee is compiled for one type and not two
Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums. Full `fastmath` would also assume that NaN and infinity never occur.
_REORDER_SUMS = {"reassoc", "contract", "nsz"}
_COMMON = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _compiled(function: Function, **options: Any) -> Function:
    compiled = njit(**_COMMON, **options)(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        getattr(compiled, "enable_caching", object)()  # NUMBA_DISABLE_JIT leaves a plain function.
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that may allocate arrays."""
    return _compiled(function)


def tight(function: Function) -> Function:
    """Compile a function that allocates nothing, so that its array arguments need no atomic reference counts."""
    return _compiled(function, fastmath=_REORDER_SUMS, _nrt=False)


def step(function: Function) -> Function:
    """As `tight`, for a small function that is always merged into its caller."""
    return _compiled(function, fastmath=_REORDER_SUMS, _nrt=False, forceinline=True)


def view(function: Function) -> Function:
    """Compile a function that returns a slice of an argument, which a `tight` one may not."""
    return njit(inline="always")(function)
