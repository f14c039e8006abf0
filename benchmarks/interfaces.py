"""Each command and public function with the default model, on a hundred check-ins and on New York."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import polars as pl

import wherenext as wn

Row = dict[str, Any]


def milliseconds(call: Callable[[int], Any], budget: float = 1.0) -> float:
    """The median of as many calls as fit in the budget, after one to warm up unless that spent it."""
    times, started = list[float](), perf_counter()
    while len(times) < 1000 and (not times or perf_counter() - started < budget):
        before = perf_counter()
        call(len(times))
        times.append(perf_counter() - before)
    return 1000 * statistics.median(times[1:] or times)


def command(*arguments: object, **environment: str) -> float:
    started, words = perf_counter(), [sys.executable, "-m", "wherenext", *map(str, arguments)]
    subprocess.run(words, check=True, capture_output=True, env=os.environ | environment)
    return perf_counter() - started


def run(data_dir: Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, cache = Path(name), {"NUMBA_CACHE_DIR": f"{name}/cache"}
        starts = {
            "--help": command("--help"),
            "demo, compiling": command("demo", **cache),
            "demo": command("demo", **cache),
        }
        wn.simulate_city(5, 30, 100).frame.write_csv(folder / "small.csv")
        _, small = (on_file(folder / "small.csv", folder) for _ in range(2))  # The first turn may compile.
        large = on_file(data_dir / "foursquare-nyc/checkins.csv.gz", folder)
    return [
        *({"command": label, "seconds": seconds} for label, seconds in starts.items()),
        *({"call": label, "100 check-ins": small[label], "New York": large[label]} for label in small),
    ]


def on_file(path: Path, folder: Path) -> dict[str, float]:
    out, baselines = folder / "model", ("--model", "frequent", "--model", "nearby")
    found = {"inspect, s": command("inspect", path), "fit, s": command("fit", path, "--out", out)}
    model, checkins = wn.load(out), wn.read_checkins(path)
    users, places = model.users, model.place_ids
    everyone = pl.DataFrame({"user": users})
    commands = {
        "recommend": ("recommend", out, "--user", users[0], "--time", "2024-07-01 18:00"),
        "recommend --all-users": ("recommend", out, "--all-users", "--out", folder / "all.parquet"),
        "evaluate, two baselines": ("evaluate", path, *baselines),
        "split": ("split", path, "--out", folder / "split"),
        "tune nearby, 8 trials": ("tune", path, "--model", "nearby", "--trials", 8),
        "analyze": ("analyze", path, "--out", folder / "report.html"),
        "models": ("models",),
    }
    calls: dict[str, Callable[[int], Any]] = {
        "read_checkins": lambda _: wn.read_checkins(path),
        "load": lambda _: wn.load(out),
        "save": lambda _: model.save(folder / "copy"),
        "recommend": lambda turn: model.recommend(users[turn % len(users)]),
        "recommend, with reasons": lambda turn: model.recommend(users[turn % len(users)], reasons=True),
        "recommend, with a category": lambda turn: model.recommend(
            users[turn % len(users)], categories=model.categories[0]
        ),
        "recommend_many, everyone": lambda _: model.recommend_many(everyone),
        "history": lambda turn: model.history(users[turn % len(users)]),
        "search_places": lambda _: model.search_places("coffee"),
        "set_place": lambda turn: model.set_place(places[turn % len(places)], closed=False),
        "observe": lambda turn: model.observe(f"new {turn}", places[turn % len(places)], 1_800_000_000 + turn),
        "forget": lambda turn: model.forget(users[turn % len(users)]),
        "split": lambda _: wn.split(checkins),
    }
    found |= {f"{label}, s": command(*arguments) for label, arguments in commands.items()}
    return found | {f"{label}(), ms": milliseconds(call, 0.5) for label, call in calls.items()}
