"""Each command, public function and route with the default model, on inputs of four sizes and shapes."""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import polars as pl

import wherenext as wn
from benchmarks import inputs
from benchmarks.inputs import Input
from benchmarks.load import Traffic, measure, serving
from benchmarks.timing import apart, command, milliseconds

Timings = Iterator[tuple[str, float]]
TIME = "2024-07-06 19:00"
BATCH = 10_000  # queries or check-ins


def run(data_dir: Path) -> list[dict[str, Any]]:
    makers: dict[str, Callable[[Path], Input]] = {
        "compiling": inputs.for_compiling,
        "100 check-ins": inputs.hundred,
        "New York": lambda _: inputs.new_york(data_dir),
        "Long trails": inputs.long_trails,
        "Gowalla's size": lambda folder: apart(inputs.gowalla_sized, folder),
    }
    with tempfile.TemporaryDirectory() as cache:
        starts = {"--help": command("--help"), "models": command("models")}
        starts |= {label: command("demo", NUMBA_CACHE_DIR=cache) for label in ("demo, compiling", "demo")}
    columns = {}
    for title, make in makers.items():
        with tempfile.TemporaryDirectory() as name:
            given, folder = make(Path(name)), Path(name)
            columns[title] = {group: apart(timed, group, given, folder) for group in GROUPS}
    del columns["compiling"]
    return [{"command": label, "seconds": seconds} for label, seconds in starts.items()] + [
        {group: label} | {title: column[group][label] for title, column in columns.items()}
        for group, labels in columns["New York"].items()
        for label in labels
    ]


def timed(group: str, given: Input, folder: Path) -> dict[str, float]:
    found = {}
    for label, found[label] in GROUPS[group](given, folder):
        print(f"{given.path.name}; {group}; {label}: {found[label]:.3g}", file=sys.stderr, flush=True)
    return found


def fitting_commands(given: Input, folder: Path) -> Timings:
    """It leaves the model that the other groups use."""
    yield "fit", command("fit", *given.arguments, "--out", folder / "model")
    yield "fit --start-from", command("fit", *given.arguments, "--start-from", folder / "model", "--out", folder / "2")
    read = given.read()
    read.frame.select("user", "place", "time").write_parquet(folder / "visits.parquet")
    read.places.select("place", "lat", "lon", "category").write_parquet(folder / "listed.parquet")
    tables = folder / "visits.parquet", "--places", folder / "listed.parquet"
    yield "fit --by-region", command("fit", *tables, "--by-region", "--out", folder / "regions")


def other_commands(given: Input, folder: Path) -> Timings:
    model, data = folder / "model", given.arguments
    user = "--user", wn.load(model).users[0]
    commands = {
        "inspect": ("inspect", *data),
        "recommend": ("recommend", model, *user, "--time", TIME),
        "recommend, from regions": ("recommend", folder / "regions", *user, "--time", TIME),
        "suggest": ("suggest", model, *user, "--time", TIME),
        "when": ("when", model, *user),
        "upgrade": ("upgrade", model, "--out", folder / "upgraded"),
        "recommend --all-users": ("recommend", model, "--all-users", "--out", folder / "all.parquet"),
        "analyze": ("analyze", *data, "--out", folder / "report.html"),
        "split": ("split", *data, "--out", folder / "split"),
        "evaluate": ("evaluate", *data),
        "tune nearby, 8 trials": ("tune", *data, "--model", "nearby", "--trials", 8, "--max-queries", 2 * BATCH),
    }
    return ((label, command(*arguments)) for label, arguments in commands.items())


def functions(given: Input, folder: Path) -> Timings:
    model, checkins = wn.load(folder / "model"), given.read()
    batch = pl.DataFrame({"user": model.users}).sample(BATCH, with_replacement=True, seed=0)
    newest = checkins.visits.tail(BATCH).with_columns(pl.col("time") + pl.duration(seconds=1))
    today = replace(checkins, visits=newest, places=checkins.places.join(newest, on="place", how="semi"))
    whole: dict[str, Callable[[int], Any]] = {
        "read_checkins": lambda _: given.read(),
        "load": lambda _: wn.load(folder / "model"),
        "save": lambda _: model.save(folder / "copy"),
        "split": lambda _: wn.split(checkins),
        f"recommend_many, {BATCH:,}": lambda _: model.recommend_many(batch),
    }
    model.warm_up()
    yield from ((label, milliseconds(call, 0.5)) for label, call in whole.items())
    yield from _single_calls(model)
    yield f"observe_many, up to {BATCH:,}", milliseconds(lambda _: model.observe_many(today), most=1)
    users = model.users
    yield "forget", milliseconds(lambda turn: model.forget(users[turn * 7919 % len(users)]), 0.5, len(users))


def _single_calls(model: wn.Recommender) -> Timings:
    """It changes the model."""
    users, places, baseline = model.users, model.place_ids, model.baseline()
    busiest = model.search_places(k=1, user=users[0])[0]
    category, at = busiest.category or "Food", busiest.place
    start = int(model.visits(users[0], 1)[0].time.timestamp())

    def user(turn: int) -> str:
        return users[turn * 7919 % len(users)]

    def near(turn: int) -> tuple[float, float]:
        last = model.visits(user(turn), 1)[0]
        return last.lat + 0.0003, last.lon

    points = [near(turn) for turn in range(1000)]
    calls: dict[str, Callable[[int], Any]] = {
        "recommend": lambda turn: model.recommend(user(turn)),
        "recommend, with reasons": lambda turn: model.recommend(user(turn), reasons=True),
        "recommend, with a category": lambda turn: model.recommend(user(turn), categories=category),
        "recommend, from a position": lambda turn: model.recommend(user(turn), points[turn]),
        "recommend, per category": lambda turn: model.recommend(user(turn), per_category=2),
        "recommend, among 1,000": lambda turn: model.recommend(user(turn), among=places[:1000]),
        "recommend, for a stranger": lambda turn: model.recommend("stranger", points[turn], TIME),
        "recommend, by frequent": lambda turn: baseline.recommend(user(turn)),
        "suggest": lambda turn: model.suggest(user(turn), points[turn], TIME),
        "when": lambda turn: model.when(user(turn)),
        "history": lambda turn: model.history(user(turn)),
        "search_places": lambda turn: model.search_places("coffee", near=points[turn]),
        "set_place": lambda turn: model.set_place(places[turn % len(places)], name=f"Stop {turn}"),
        "observe": lambda turn: model.observe(f"new {turn}", at, start + turn),
        "retract": lambda turn: model.retract(f"new {turn}", at, start + turn),
        "observe, by position": lambda turn: model.observe(user(turn), points[turn], start + turn),
        "observe, at a new place": lambda turn: model.observe(user(turn), f"new {turn}", start + turn, lat=1, lon=1),
    }
    return ((label, milliseconds(call, 0.5)) for label, call in calls.items())


def routes(given: Input, folder: Path) -> Timings:
    """One request at a time. It leaves the store that the last group uses."""
    traffic, served = Traffic(wn.load(folder / "model")), shutil.copy(folder / "model", folder / "served")
    started = perf_counter()
    with serving("wherenext", "serve", str(served)) as port:
        yield "serve, until its port opens", 1000 * (perf_counter() - started)
        for label, request in traffic.each_route().items():
            most = len(traffic.users) // 5 if label == "forget" else 500
            figures = asyncio.run(measure(port, request, 1, 1, most=most))
            assert not figures["failed"], label
            yield label, figures["p50_ms"]


def store_commands(given: Input, folder: Path) -> Timings:
    model, store, copy = folder / "served", folder / "served.db", folder / "backup.db"
    yield "backup", command("backup", store, "--out", copy)
    yield "restore", command("restore", copy, "--db", folder / "restored.db")
    yield "refit", command("refit", model, "--db", store, "--force")
    yield "rollback", command("rollback", model)


GROUPS: dict[str, Callable[[Input, Path], Timings]] = {
    "fitting, s": fitting_commands,
    "command, s": other_commands,
    "function, ms": functions,
    "route, ms": routes,
    "store, s": store_commands,
}
