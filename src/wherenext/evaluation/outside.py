"""Score answers that wherenext did not make: a model of the user's own, or a file of predictions."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext.data.cells import read_ids, read_numbers
from wherenext.data.ids import as_id
from wherenext.data.table import Source, named_columns, read_table
from wherenext.errors import InputError
from wherenext.evaluation.exam import Exam
from wherenext.evaluation.split import Split
from wherenext.history.log import NONE
from wherenext.jit import Array
from wherenext.models.allowed import Allowed, which_allowed
from wherenext.models.selection import MISS
from wherenext.recommender.knowledge import positions

# A query's number, the index of each place in its answer (NONE if unknown), and their scores.
Answer = tuple[int, Array, Array]

_PREDICTIONS = named_columns("predictions", ["query", "place"], ["score", "rank", "user"])


class Query(NamedTuple):
    """What a model of your own is asked. Times are local to the place, and carry their offset from UTC."""

    user: str
    place: str | None  # where they are or last were
    since: datetime | None  # when they arrived there
    time: datetime | None  # when they go next; None if the protocol hides it
    only: str


def judge(exam: Exam, answers: Iterable[Answer], k: int) -> tuple[Array, Array, int]:
    """Each target's rank, each place's best position, and how many queries got no answer.

    The protocol's candidate rules apply as they do to every model, and ties count against the answer.
    """
    world, allowed, targets = exam.world, Allowed(exam.only), exam.examples.targets
    ranks, best = np.full(len(targets), MISS, np.int32), np.full(len(world.sites), MISS)
    order = np.argsort(exam.query_numbers, kind="stable")
    starts, answered = np.searchsorted(exam.query_numbers[order], np.arange(len(exam.queries) + 1)), 0
    for number, places, scores in answers:
        if np.isnan(scores).any():
            raise InputError(f"The answer to query {number} has a score that is not a number.")
        answered += len(places) > 0
        by_score = np.lexsort((world.sites["order"][places], -scores))
        by_score = by_score[np.sort(np.unique(places[by_score], return_index=True)[1])]
        places, scores = places[by_score], scores[by_score]
        known = places != NONE
        places, scores = places[known].astype(np.int32), scores[known]
        kept = which_allowed(world, allowed, exam.queries[number : number + 1].repeat(len(places)), places)
        places, scores = places[kept], scores[kept]
        best[places[:k]] = np.minimum(best[places[:k]], 1 + np.arange(len(places[:k])))
        for row in order[starts[number] : starts[number + 1]]:
            for score in scores[places == targets[row]]:
                ranks[row] = np.count_nonzero(scores >= score)
    return np.where(exam.reachable, ranks, MISS), best, len(exam.queries) - answered


def public_query(exam: Exam, query: Any, only: str) -> Query:
    user, has_place = str(exam.knowledge.user_ids[query["user"]]), query["place"] != NONE
    place = exam.knowledge.catalog.ids[query["place"]] if has_place else None
    since = _local(query["since"], query["local_since"]) if has_place else None
    return Query(user, place, since, _local(query["now"], query["local_now"]) if query["timed"] else None, only)


def _local(seconds: int, local_seconds: int) -> datetime:
    offset = timezone(timedelta(seconds=int(local_seconds - seconds)))
    return datetime.fromtimestamp(int(seconds), UTC).astimezone(offset)


def train_own(model: Any, split: Split, seed: int) -> Any:
    """A copy is trained, so that no run starts with what another was shown."""
    model = deepcopy(model)
    if hasattr(model, "seed"):
        model.seed = seed
    if hasattr(model, "fit"):
        model.fit(split.train)
    return model


def replay(model: Any, exam: Exam, only: str) -> Iterator[Answer]:
    """Ask each query at its own moment, after showing the model the held-out check-ins that came before it."""
    knowledge, shown = exam.knowledge, 0
    events = exam.world.log.events[exam.held_out if hasattr(model, "observe") else slice(0)]
    for number in np.argsort(exam.queries["known"], kind="stable").tolist():
        query = exam.queries[number]
        earlier = int(np.searchsorted(exam.held_out, query["known"]))
        for time, user, place, offset, _ in events[shown:earlier].tolist():
            model.observe(knowledge.user_ids[user], knowledge.catalog.ids[place], _local(time, time + offset))
        shown = earlier
        places, scores = _read_answer(model.recommend(public_query(exam, query, only)))
        yield number, np.array([knowledge.catalog.index.get(place, NONE) for place in places], np.int32), scores


def _read_answer(answer: Any) -> tuple[list[str], Array]:
    if isinstance(answer, str) or not isinstance(answer, Iterable):
        raise InputError(f"recommend must return place ids, best first, or a dict of scores; not {answer!r:.60}.")
    places = [place if isinstance(place, str) else as_id(place) for place in answer]
    return places, np.fromiter(answer.values() if isinstance(answer, Mapping) else range(0, -len(places), -1), float)


def read_predictions(source: Source, exam: Exam) -> Iterator[Answer]:
    """Rows of query and place, with a score, or else a rank, or else in order of merit."""
    table, count = read_table(source, _PREDICTIONS), len(exam.queries)
    numbers = read_numbers(table, "query")
    is_stray = (numbers.is_null() | ~numbers.is_between(0, count - 1) | (numbers % 1 != 0)).fill_null(True)
    table.refuse("query", is_stray, f"a query from 0 to {count - 1}", "Use the options that `split` was given.")
    numbers = numbers.cast(pl.Int64)
    if "user" in table:
        users = _indices(read_ids(table, "user"), exam.knowledge.user_ids)
        differs = pl.Series(users != exam.queries["user"][numbers.to_numpy()])
        table.refuse("user", differs, "that query's user", "Use the options that `split` was given.")
    merit = -np.arange(table.frame.height, dtype=float)
    for column, sign in ("rank", -1), ("score", 1):
        if column in table:
            values = read_numbers(table, column).fill_nan(None)
            table.refuse(column, values.is_null(), "a number", "Give every row one.")
            merit = sign * values.to_numpy().astype(float)
    places = _indices(read_ids(table, "place"), exam.knowledge.catalog.ids)
    if (places == NONE).all():
        raise InputError(f"{table.name}: none of its places is in the split. Give the ids that the check-ins use.")
    order = np.argsort(numbers.to_numpy(), kind="stable")
    answered, starts = np.unique(numbers.to_numpy()[order], return_index=True)
    for number, rows in zip(answered.tolist(), np.split(order, starts[1:]), strict=True):
        yield number, places[rows], merit[rows]


def _indices(ids: pl.Series, known: Any) -> Array:
    """An id may still have the apostrophe that kept it from being a formula in the files that `split` wrote."""
    found = positions(ids, known)
    return np.where(found != NONE, found, positions(ids.str.strip_prefix("'"), known))
