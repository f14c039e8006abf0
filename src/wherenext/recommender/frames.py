"""Between Polars frames of ids and the recommender's arrays of indices."""

import numpy as np
import polars as pl

from wherenext.dataset.catalog import Catalog
from wherenext.dataset.events import NONE
from wherenext.io.clock import Clock
from wherenext.io.queries import written_times
from wherenext.jit import Array
from wherenext.models.top_k import Top
from wherenext.recommender.questions import Question


def questions_of(clock: Clock, asked: pl.DataFrame) -> list[Question]:
    places = asked["at"].to_list()
    if "lat" in asked.columns:
        points = asked.select("lat", "lon").rows()
        places = [at or (point if None not in point else None) for at, point in zip(places, points, strict=True)]
    times = (written_times(clock, asked[column]) for column in ("time", "since"))
    return list(map(Question, asked["user"].to_list(), places, *times))


def answer_frame(
    catalog: Catalog, users: list[str], first: int, top: Top, is_fallback: Array, are_chances: bool
) -> pl.DataFrame:
    """`users` are those of the queries from number `first` on."""
    is_filled = top.places != NONE
    rows, ranks = np.nonzero(is_filled)
    frame = pl.DataFrame(
        {
            "query": first + rows,
            "user": pl.Series(users, dtype=pl.String).gather(rows),
            "rank": ranks + 1,
            "place": _ids_of(catalog, top.places[is_filled]),
            "score": top.scores[is_filled],
            "fallback": is_fallback[rows],
        }
    )
    return frame.with_columns(probability=pl.when(~pl.col("fallback")).then("score")) if are_chances else frame


def _ids_of(catalog: Catalog, places: Array) -> pl.Series:
    if len(places) > len(catalog):
        return pl.Series(catalog.ids, dtype=pl.String).gather(places)
    return pl.Series([catalog.ids[place] for place in places.tolist()], dtype=pl.String)


def trail_frame(catalog: Catalog, user: str, events: Array) -> pl.DataFrame:
    distinct, rows = np.unique(events["place"], return_inverse=True)
    places = [catalog.describe(place, False) for place in distinct.tolist()]
    kinds = {"place": pl.String, "name": pl.String, "category": pl.String, "lat": pl.Float64, "lon": pl.Float64}
    frame = pl.DataFrame({column: [getattr(place, column) for place in places] for column in kinds}, kinds)[rows]
    time, stay = pl.Series(events["time"] * 1_000_000), pl.Series(events["stay"].astype(int)).replace(NONE, None)
    return frame.select(
        pl.Series("user", [user] * len(events), pl.String),
        "place",
        time.cast(pl.Datetime("us", "UTC")).alias("time"),
        pl.exclude("place"),
        pl.Series("local_time", (events["time"] + events["utc_offset"]) * 1_000_000).cast(pl.Datetime("us")),
        (time + stay * 1_000_000).cast(pl.Datetime("us", "UTC")).alias("left"),
    )
