"""A fit by region: its accuracy beside one model's, and its cost on a two-node cluster. Needs the `test` extra."""

import sys
import tempfile
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import numpy as np
import polars as pl
import psutil

import wherenext as wn
from benchmarks.inputs import gowalla_sized
from benchmarks.timing import apart, milliseconds
from tests.cluster.local import kill, local_cluster, workers_of
from wherenext.regions import fitting
from wherenext.regions.loading import load

Row = dict[str, Any]
_QUERIES, _RANKED = 20_000, 50


def run(data_dir: Path, copies: int = 8) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        apart(gowalla_sized, folder)
        apart(add_travel, folder, folder)
        apart(write_copies, folder, copies)
        return apart(accuracy, folder) + apart(on_cluster, folder) + apart(ask, folder)


def add_travel(city: Path, folder: Path) -> None:
    """A fifth of the people change places with someone, nearly always of another city, for one to four weeks."""
    names, random = ["user", "time", "lat", "lon", "place"], np.random.default_rng(0)
    rows = pl.read_csv(city / "checkins.txt", separator="\t", has_header=False, new_columns=names)
    rows = rows.select("user", "place", pl.col("time").str.to_datetime(time_zone="UTC"))
    users = random.permutation(rows["user"].unique().sort().to_numpy())
    pairs, seconds = users[: len(users) // 10 * 2].reshape(-1, 2), pl.col("time").dt.epoch("s")
    starts = random.choice(rows["time"].dt.epoch("s").to_numpy(), len(pairs)).repeat(2)
    ends = starts + random.integers(7 * 86400, 28 * 86400, len(pairs)).repeat(2)
    trips = pl.DataFrame({"user": pairs.ravel(), "other": pairs[:, ::-1].ravel(), "start": starts, "end": ends})
    user = pl.when(seconds.is_between("start", "end")).then("other").otherwise("user")
    rows = rows.join(trips, on="user", how="left", maintain_order="left")
    rows.select(user.alias("user"), "place", "time").write_parquet(folder / "travel.parquet")
    pl.read_parquet(city / "places.parquet").write_parquet(folder / "places.parquet")
    friends = pl.read_csv(city / "friends.txt", separator="\t", has_header=False, new_columns=["user", "friend"])
    friends.write_parquet(folder / "friends.parquet")


def write_copies(folder: Path, copies: int) -> None:
    """The set again at other longitudes, with other ids. Like a log's, each file is a span of time, everywhere."""

    def copied(frame: pl.DataFrame) -> pl.DataFrame:
        ids = pl.selectors.by_name("user", "friend", "place", require_all=False).cast(str)
        lon = pl.selectors.by_name("lon", require_all=False)
        turns = range(copies)
        return pl.concat(frame.with_columns(ids + f"-{n}", (lon + 180 + n * 360 / copies) % 360 - 180) for n in turns)

    for name in "travel", "places", "friends":
        (parts := folder / "copies" / name).mkdir(parents=True)
        for number, part in enumerate(pl.read_parquet(folder / f"{name}.parquet").iter_slices(1_000_000 // copies)):
            copied(part).write_parquet(parts / f"{number:03}.parquet")


def held_out(rows: pl.DataFrame, share: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows before one moment, and each known user's first check-in after it."""
    rows = rows.with_columns(pl.col("user").cast(str))
    is_past = pl.col("time") < rows["time"].quantile(1 - share)
    past, later = rows.filter(is_past), rows.filter(~is_past).sort("time", "place").unique("user", keep="first")
    later = later.join(past, on="user", how="semi").sort("user")
    return past, later.sample(min(later.height, _QUERIES), seed=0)


def reciprocal_ranks(model: wn.Recommender, asked: pl.DataFrame) -> pl.DataFrame:
    parts = []
    for time, columns in ("given", ["user", "time"]), ("hidden", ["user"]):
        answers = model.recommend_many(asked[columns], _RANKED).select("user", "place", "rank")
        found = asked.join(answers, on=["user", "place"], how="left", maintain_order="left")
        parts.append(found.select("user", time=pl.lit(time), score=(1 / pl.col("rank")).fill_null(0)))
    return pl.concat(parts)


def compared(one: pl.DataFrame, regional: pl.DataFrame, **about: Any) -> list[Row]:
    gap = pl.col("score_right") - pl.col("score")
    figures = {"queries": pl.len(), "one model": pl.mean("score"), "by region": pl.mean("score_right")}
    figures |= {"difference": gap.mean(), "standard error": gap.std() / pl.len().sqrt()}
    table = one.join(regional, on=["user", "time"]).group_by("time").agg(**figures).sort("time")
    return [about | row for row in table.to_dicts()]


def accuracy(folder: Path) -> list[Row]:
    """MRR within the top 50. Both fits have their defaults, and see nothing after the moment."""
    past, asked = held_out(pl.read_parquet(folder / "travel.parquet"), 0.02)
    past.write_parquet(folder / "past.parquet")
    sides: Row = {name: folder / f"{name}.parquet" for name in ("places", "friends")}
    model = fitting.fit_regions(folder / "past.parquet", folder / "by-region", **sides)
    regional, count = reciprocal_ranks(model, asked), len(model.region_sizes)
    held = model._folder.holding("user", asked["user"].to_list())
    travellers = pl.col("user").is_in(asked["user"].filter([len(found) > 1 for found in held]).implode())
    del model
    one = reciprocal_ranks(wn.fit(wn.read_checkins(past, **sides)), asked)
    rows = compared(one, regional, people="all", regions=count)
    return rows + compared(one.filter(travellers), regional, people="in several regions", regions=count)


def on_cluster(folder: Path) -> list[Row]:
    """One busy worker is killed while reading, and one while writing. Every process is looked at twice a second."""
    cpu, peaks, steps, done = dict[int, float](), defaultdict[str, int](int), dict[str, Any](), threading.Event()

    def watch() -> None:
        while not done.wait(0.5):
            for process in psutil.Process(), *psutil.Process().children(recursive=True):
                with suppress(psutil.Error), process.oneshot():
                    cpu[process.pid], title = sum(process.cpu_times()[:2]), process.name()[:12]
                    peaks[title] = max(peaks[title], process.memory_info().rss)

    def progress(label: str, count: int, most: int) -> None:
        steps[label] = perf_counter(), sum(cpu.values())
        print(label, count, most, *steps[label], max(peaks.values()), file=sys.stderr, flush=True)
        if label in ("Reading", "Writing regions") and count >= most // 2 and label not in killed:
            kill(busy := workers_of(nodes, "ray::_work", "ray::Read", "ray::MapBatches")[:1])
            killed.extend([label] * len(busy))

    killed, copies = list[str](), folder / "copies"
    with local_cluster(memory=3 * 10**9, object_store_memory=5 * 10**8) as nodes:
        threading.Thread(target=watch, daemon=True).start()
        sides: Row = {"places": copies / "places", "friends": copies / "friends"}
        before = perf_counter(), process_time()
        model = fitting.fit_regions(copies / "travel", folder / "models", ray=nodes.address, progress=progress, **sides)
        done.set()
    rows, sizes = [], model.region_sizes
    for label, now in steps.items():
        rows.append({"step": label, "wall s": now[0] - before[0], "CPU s": now[1] - before[1]})
        before = now
    given = pl.scan_parquet(folder / "travel.parquet").unique().select(pl.len()).collect().item()
    size = sum(file.stat().st_size for file in (folder / "models").iterdir())
    total = {"check-ins": sum(sizes), "for each given in one copy": sum(sizes) / given, "regions": len(sizes)}
    total |= {"largest": max(sizes), "folder GB": size / 1e9, "killed during": ", ".join(killed)}
    return [*rows, total, *({"process": title, "peak GB": peak / 1e9} for title, peak in peaks.items())]


def ask(folder: Path) -> list[Row]:
    started = process_time()
    model = load(folder / "models", memory_gb=1)
    row, users = {"load CPU s": process_time() - started}, model._folder.regions[1].ids("user")["id"].to_list()[:2000]
    model.warm_up()
    held, last = model._folder.holding("user", users), {}
    for region in range(2, 12):
        started = process_time()
        len(model._folder.open(region)._dataset.view.sites)
        last[region] = (process_time() - started) / model.region_sizes[region] * 1e6
    row["opening a region, CPU µs a check-in"] = float(np.median(list(last.values())))
    at = tuple(model._folder.open(1).public_points(1)[0])
    for name, is_away in ("resident", False), ("traveller", True):
        some = [user for user, found in zip(users, held, strict=True) if (len(found) > 1) == is_away]
        row[f"{name} ms"] = milliseconds(lambda turn, some=some: model.recommend(some[turn % len(some)], at))
    return [row | {"process GB": psutil.Process().memory_info().rss / 1e9}]
