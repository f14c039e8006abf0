"""The files on which every interface is timed, from a hundred check-ins to the size of all of Gowalla."""

import uuid
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import wherenext as wn


class Input(NamedTuple):
    path: Path
    tables: dict[str, Path]  # friends and places

    @property
    def arguments(self) -> list[object]:
        return [self.path, *(word for name, path in self.tables.items() for word in (f"--{name}", path))]

    def read(self) -> wn.Checkins:
        return wn.read_checkins(self.path, **self.tables)


def hundred(folder: Path) -> Input:
    wn.simulate_city(5, 30, 100).frame.write_csv(folder / "checkins.csv")
    return Input(folder / "checkins.csv", {})


def for_compiling(folder: Path) -> Input:
    """Large enough to reach every kernel, so that no later input pays for compiling one."""
    wn.simulate_city(60, 1500, 6000).frame.write_csv(folder / "compiling.csv")
    return Input(folder / "compiling.csv", {})


def new_york(data_dir: Path) -> Input:
    return Input(data_dir / "foursquare-nyc/checkins.csv.gz", {})


def gowalla_sized(folder: Path) -> Input:
    """Simulated, in SNAP's layout."""
    city = wn.simulate_city(107_000, 1_280_000, 6_400_000, cities=200)
    written = Input(folder / "checkins.txt", {"friends": folder / "friends.txt", "places": folder / "places.parquet"})
    rows = city.frame.select("user", pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ"), "lat", "lon", "place")
    rows.write_csv(written.path, separator="\t", include_header=False)
    city.friends.write_csv(written.tables["friends"], separator="\t", include_header=False)
    city.places.select("place", "lat", "lon", "category").write_parquet(written.tables["places"])
    return written


def long_trails(folder: Path) -> Input:
    """Unlike the sets on which wherenext was tuned: simulated stays of few people, with no places or categories."""
    random, rows = np.random.default_rng(7), wn.simulate_city(200, 30_000, 600_000, seed=7).frame
    rows = rows.with_columns(pl.col("time") - pl.duration(weeks=2000))  # So many visits would run into the future.
    ids = {user: str(uuid.UUID(bytes=random.bytes(16))) for user in rows["user"].unique(maintain_order=True)}
    rows.select(
        pl.col("user").replace_strict(ids),
        "time",
        *(pl.col(axis) + random.normal(0, 1e-4, rows.height) for axis in ("lat", "lon")),
        left=pl.col("time") + pl.duration(seconds=pl.Series(random.integers(60, 900, rows.height))),
    ).write_ndjson(folder / "stays.jsonl")
    return Input(folder / "stays.jsonl", {})
