"""Spread blocks of work over the cores, with the same result at any thread count."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_lock = threading.Lock()
_holders = 0
_limit: Any = None
_abandoned = ContextVar[threading.Event]("abandoned")


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def _blas_libraries() -> ThreadpoolController:
    import scipy.linalg.cython_blas  # noqa: F401  Numba's BLAS must be loaded before it can be limited.

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its rounding may depend on how it divides a product."""
    global _holders, _limit
    with _lock:
        if _holders == 0:
            _limit = _blas_libraries().limit(limits=1, user_api="blas")
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.restore_original_limits()


def map_blocks(work: Callable[[slice], Result], count: int, block: int) -> list[Result]:
    """Call `work` on consecutive slices of `count` items, and return its results in order."""
    if count == 1:  # One row's product is not divided, and it must be quick.
        return [work(slice(0, count))]
    if count <= block:
        with serial_blas():
            return [work(slice(0, count))]
    blocks = [slice(start, min(start + block, count)) for start in range(0, count, block)]
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(thread_count(), initializer=_abandoned.set, initargs=(abandoned,))
    with serial_blas():
        try:
            return [_result(future) for future in [pool.submit(work, each) for each in blocks]]
        finally:
            abandoned.set()
            pool.shutdown(wait=False, cancel_futures=True)  # After Ctrl-C, a block may be a long while compiling.


def _result(future: Future[Result]) -> Result:
    """In short waits, since once Polars has taken over the signal, Ctrl-C no longer ends a long one."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()


def stop_if_abandoned() -> None:
    """For long work under `map_blocks`, since Ctrl-C reaches only the main thread."""
    if (abandoned := _abandoned.get(None)) and abandoned.is_set():
        raise CancelledError
