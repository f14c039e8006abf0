"""Run jobs here, or on a Ray cluster, through the same function and with results in the same order."""

import logging
import os
import pickle
import re
import socket
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from wherenext.errors import InputError, WherenextError

Result = TypeVar("Result")

_RETRIES = 5
_JOBS_AHEAD_A_CPU = 2
_SECONDS_TO_CONNECT = 10
# A job is given one CPU. These are read at import, so they must be set before the worker starts.
_ONE_THREAD = dict.fromkeys(["NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"], "1")
_unpacked: dict[str, Any] = {}  # on a worker: the latest shared state, so that it is rebuilt once and not once a job


class Workers:
    """Calls `function(shared, *job)` for each job, in this process."""

    def __init__(self, shared: Any) -> None:
        self._shared = shared

    def map(self, function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        return (function(self._shared, *job) for job in jobs)


class RayWorkers(Workers):
    """Jobs are pure, so Ray may repeat one whose worker dies. Few are in flight, so results can be streamed."""

    def __init__(self, ray: Any, shared: Any) -> None:
        # As bytes, because Ray would hand out arrays read-only, and kernels would be compiled again for them.
        super().__init__([ray.put(_packed(shared))])
        self._ray, self._key = ray, uuid.uuid4().hex
        self._task = ray.remote(num_cpus=1, max_retries=_RETRIES, runtime_env={"env_vars": _ONE_THREAD})(_work)

    def map(self, function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        ahead, running = _JOBS_AHEAD_A_CPU * max(1, int(self._ray.cluster_resources().get("CPU", 1))), deque[Any]()
        try:
            for job in jobs:
                running.append(self._task.remote(self._key, self._shared, _packed((function, job))))
                if len(running) >= ahead:
                    yield self._result(running.popleft())
            while running:
                yield self._result(running.popleft())
        finally:
            for job in running if self._ray.is_initialized() else ():
                self._ray.cancel(job)

    def _result(self, job: Any) -> Any:
        try:
            result = pickle.loads(self._ray.get(job))
        except self._ray.exceptions.RayTaskError:
            raise
        except self._ray.exceptions.RayError as error:
            raise WherenextError(f"The Ray cluster could not finish a job: {error}") from None
        if isinstance(result, WherenextError):
            raise result
        return result


def _packed(value: Any) -> bytes:
    from ray import cloudpickle

    return bytes(cloudpickle.dumps(value))


def _work(key: str, shared: list[Any], call: bytes) -> bytes:
    import ray

    if key not in _unpacked:
        _unpacked.clear()
        _unpacked[key] = pickle.loads(ray.get(shared[0]))
    function, job = pickle.loads(call)
    try:
        return _packed(function(_unpacked[key], *job))
    except WherenextError as error:
        return _packed(error)


def _check_address(address: str) -> None:
    """Ray would retry a closed port for minutes, and would start a cluster of its own for "local" or ""."""
    if address == "auto" or address.startswith("ray://"):
        return
    if not (named := re.fullmatch(r"\[?(.+?)\]?:(\d{1,5})", address)) or int(named[2]) > 65535:
        raise ValueError('give the HOST:PORT of a running cluster, or "auto"')
    socket.create_connection((named[1], int(named[2])), _SECONDS_TO_CONNECT).close()


@contextmanager
def open_workers(address: str | None, shared: Any) -> Iterator[Workers]:
    """`address` is that of a running Ray cluster, or None to work here. A connection already open is used as it is."""
    if address is None:
        yield Workers(shared)
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError('Ray is not installed. Install wherenext with its extra: pip install ".[ray]"') from None
    is_ours = not ray.is_initialized()
    if is_ours:
        try:
            _check_address(str(address))
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"Cannot reach a Ray cluster at {address}: {error}") from None
    try:
        yield RayWorkers(ray, shared)
    finally:
        if is_ours:
            ray.shutdown()
