"""Spread blocks of work over the cores, with the same result at any thread count."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from wherenext.resources import free_memory, thread_count

Result = TypeVar("Result")

_MOST_WORKING_BYTES = 1 << 30  # of all the blocks in progress

_lock = threading.Lock()
_holders = 0
_blas_threads: list[int] = []
_abandoned = ContextVar[threading.Event]("abandoned")


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg.cython_blas  # noqa: F401  Numba's BLAS must be loaded before it can be limited.

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its rounding may depend on how it divides a product."""
    global _holders
    with _lock:
        if _holders == 0:
            _blas_threads[:] = [library.get_num_threads() for library in _blas_libraries()]
            for library in _blas_libraries():
                library.set_num_threads(1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                for library, count in zip(_blas_libraries(), _blas_threads, strict=True):
                    library.set_num_threads(count)


def map_blocks(work: Callable[[slice], Result], count: int, block: int, block_bytes: int = 1) -> list[Result]:
    """Call `work` on consecutive slices of `count` items, and return its results in order.

    `block_bytes` is the memory that one call needs. Large blocks get fewer threads.
    """
    if count <= block:
        with serial_blas():
            return [work(slice(0, count))]
    blocks = [slice(start, min(start + block, count)) for start in range(0, count, block)]
    threads = max(1, min(thread_count(), min(_MOST_WORKING_BYTES, free_memory() // 2) // block_bytes))
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=_abandoned.set, initargs=(abandoned,))
    with serial_blas():
        try:
            return [_result(future) for future in [pool.submit(work, each) for each in blocks]]
        finally:
            abandoned.set()
            pool.shutdown(wait=False, cancel_futures=True)  # After Ctrl-C, a block may be a long while compiling.


def map_sorted(work: Callable[[Any], None], keys: Any, block: int) -> None:
    """As `map_blocks`, over the items in order of their keys. `work` gets an array of their positions."""
    order = keys.argsort(kind="stable")
    map_blocks(lambda rows: work(order[rows]), len(order), block)


def _result(future: Future[Result]) -> Result:
    """In short waits, since once Polars has taken over the signal, Ctrl-C no longer ends a long one."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()


def stop_if_abandoned() -> None:
    """For long work under `map_blocks`, since Ctrl-C reaches only the main thread."""
    if (abandoned := _abandoned.get(None)) and abandoned.is_set():
        raise CancelledError
