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
    """The median of as many calls as fit in the budget, after one to warm up unless that spent it thrice."""
    times, started = list[float](), perf_counter()
    while len(times) < most and perf_counter() - started < (budget if len(times) > 2 else 3 * budget):
        before = perf_counter()
        call(len(times))
        times.append(perf_counter() - before)
    return 1000 * statistics.median(times[1:] or times)


def command(*arguments: object, **environment: str) -> float:
    """Seconds from start to finish."""
    started, words = perf_counter(), [sys.executable, "-m", "wherenext", *map(str, arguments)]
    if (done := subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)).returncode:
        raise RuntimeError(f"wherenext {arguments[0]} failed: {done.stderr}")
    return perf_counter() - started


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
