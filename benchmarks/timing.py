"""Time a call or a command, or keep a step apart in a process of its own."""

import multiprocessing
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter
from typing import Any


def milliseconds(call: Callable[[int], Any], budget: float = 1.0, most: int = 1000) -> float:
    """The median of as many calls as fit in the budget, after one to warm up unless that took over five seconds."""

    def seconds(turn: int) -> float:
        started = perf_counter()
        call(turn)
        return perf_counter() - started

    first, times = seconds(0), list[float]()
    while first < 5 and len(times) + 1 < most and sum(times) < budget:
        times.append(seconds(len(times) + 1))
    return 1000 * statistics.median(times or [first])


def command(*arguments: object, **environment: str) -> float:
    """Seconds from start to finish."""
    started, words = perf_counter(), [sys.executable, "-m", "wherenext", *map(str, arguments)]
    if (done := subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)).returncode:
        raise RuntimeError(f"wherenext {arguments[0]} failed: {done.stderr}")
    return perf_counter() - started


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
