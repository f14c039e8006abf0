"""Default fits on New York, and on a simulated set of the size and skew of all of Gowalla, each in its own process."""

import resource
import sys
import tempfile
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

import wherenext as wn
from benchmarks.inputs import Input, for_compiling, gowalla_sized, new_york
from benchmarks.timing import apart, milliseconds

Row = dict[str, Any]
MODELS = "frequent", "ranker", "meap-t", "ltscr"


def run(data_dir: Path, models: tuple[str, ...] = MODELS) -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = {
            "compiling": for_compiling(folder),
            "New York": new_york(data_dir),
            "Gowalla's size": apart(gowalla_sized, folder),
        }
        for (title, given), model in product(inputs.items(), models):
            rows.append({"data": title, "model": model} | apart(fit, given, folder, model) | apart(ask, folder))
            print(rows[-1], file=sys.stderr, flush=True)
    return rows[len(models) :] + [apart(lopsided, count) for count in (10_000, 100_000)]


def fit(given: Input, folder: Path, model: str) -> Row:
    started = perf_counter()
    checkins = given.read()
    read = perf_counter()
    fitted = wn.fit(checkins, model)
    fitted.save(folder / "model")
    return {
        "read s": read - started,
        "fit s": perf_counter() - read,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        "file GB": (folder / "model").stat().st_size / 1e9,
        "epochs": fitted.report.epochs,
        "validation recall@10": fitted.report.validation_recall,
    }


def ask(folder: Path) -> Row:
    started = perf_counter()
    model = wn.load(folder / "model")
    loaded = perf_counter()
    users = np.random.default_rng(0).choice(model.users, 300).tolist()
    asking = perf_counter()
    first = model.recommend(users[0])
    return {
        "load s": loaded - started,
        "first query s": perf_counter() - asking,
        "query ms": milliseconds(lambda turn: model.recommend(users[turn % 300])),
        "batch ms a query": milliseconds(lambda _: model.recommend_many(pl.DataFrame({"user": users}))) / 300,
        "observe ms": milliseconds(lambda turn: model.observe(users[turn % 300], first[0].place, 1_730_000_000 + turn)),
    }


def lopsided(count: int) -> Row:
    """One user with `count` check-ins, and as many again by others, at `count` places in one cell."""
    random = np.random.default_rng(0)
    places = np.r_[random.zipf(1.3, count) % count, np.arange(count)]
    points = random.random((count, 2)) * 0.04 + (40.705, -73.995)
    frame = pl.DataFrame(
        {
            "user": np.r_[np.zeros(count, int), 1 + random.integers(count // 50, size=count)],
            "place": places,
            "time": 1_600_000_000 + random.integers(10**8, size=2 * count),
            "lat": points[places, 0],
            "lon": points[places, 1],
        }
    )
    row: Row = {"one user's check-ins, and places in one cell": count, "their places": len(set(places[:count]))}
    fixed = {"ranker": {"queries": count // 10}, "meap-t": {"epochs": 3, "dim": 32}, "ltscr": {"epochs": 3, "dim": 32}}
    for name, settings in (fixed | {"frequent": {}, "markov": {}}).items():
        started = perf_counter()
        model = wn.fit(frame, name, **settings)
        row |= {f"{name} fit s": perf_counter() - started}
        row |= {f"{name} query ms": milliseconds(lambda _, model=model: model.recommend(0))}
    return row | {"late observe ms": milliseconds(lambda turn: model.observe(0, 1, 1_600_000_000 + turn))}
