"""Between Polars frames of ids and the recommender's arrays of indices."""

from itertools import repeat

import numpy as np
import polars as pl

from wherenext.data.queries import resolve_times
from wherenext.errors import InputError
from wherenext.history.log import EVENT, EVERYTHING, NONE
from wherenext.history.queries import NO_TIME, blank_questions
from wherenext.jit import Array
from wherenext.models.selection import Top
from wherenext.recommender.catalog import Catalog
from wherenext.recommender.knowledge import Knowledge


def user_indices(knowledge: Knowledge, users: pl.Series) -> Array:
    return np.fromiter(map(knowledge.users.get, users.to_list(), repeat(NONE)), np.int64, len(users))


def questions_of(knowledge: Knowledge, asked: pl.DataFrame) -> Array:
    catalog, log = knowledge.catalog, knowledge.history.log
    questions = blank_questions(asked.height, EVERYTHING)
    questions["user"] = users = user_indices(knowledge, asked["user"])
    for row, at in enumerate(asked["at"].to_list() if asked["at"].count() else ()):
        if at is not None:
            if at not in catalog.index:
                raise InputError(f'Query {row}: unknown place "{at}".')
            questions["place"][row] = catalog.index[at]

    timed = [column for column in ("time", "since") if asked[column].count()]
    if timed:
        has_past = (users != NONE) & (log.by_user.size[users] > 0)
        last = np.zeros(len(users), EVENT)
        last["place"] = NONE
        last[has_past] = log.events[log.by_user.items[(log.by_user.start + log.by_user.size - 1)[users[has_past]]]]
        here = np.where(questions["place"] != NONE, questions["place"], last["place"]).tolist()
        zones = pl.Series([catalog.usual_zone if at == NONE else catalog.zones[at] for at in here], dtype=pl.String)
        for column in timed:
            times = resolve_times(knowledge.clock, asked[column], zones, pl.Series(last["utc_offset"].copy()))
            questions[column] = times["seconds"].fill_null(NO_TIME).to_numpy()
            questions[f"{column}_offset"] = times["utc_offset"].fill_null(0).to_numpy()
    return questions


def answer_frame(
    catalog: Catalog, users: pl.Series, first: int, top: Top, is_fallback: Array, are_chances: bool
) -> pl.DataFrame:
    """`users` are those of the queries from number `first` on."""
    is_filled = top.places != NONE
    rows, ranks = np.nonzero(is_filled)
    frame = pl.DataFrame(
        {
            "query": first + rows,
            "user": users.gather(rows),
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


def trail_frame(knowledge: Knowledge, user: str) -> pl.DataFrame:
    events = knowledge.history.trail(knowledge.users[user]) if user in knowledge.users else np.zeros(0, EVENT)
    places = [knowledge.catalog.describe(place) for place in events["place"].tolist()]
    kinds = {"place": pl.String, "name": pl.String, "category": pl.String, "lat": pl.Float64, "lon": pl.Float64}
    frame = pl.DataFrame({column: [getattr(place, column) for place in places] for column in kinds}, kinds)
    return frame.select(
        pl.Series("user", [user] * len(events), pl.String),
        "place",
        pl.Series("time", events["time"] * 1_000_000).cast(pl.Datetime("us", "UTC")),
        pl.exclude("place"),
        pl.Series("local_time", (events["time"] + events["utc_offset"]) * 1_000_000).cast(pl.Datetime("us")),
    )
