"""The held-out queries of a split as arrays, each asked as of its own moment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from wherenext.data.geo import NO_CELL, region_of
from wherenext.evaluation.split import Split
from wherenext.history.log import EVERYTHING, NEVER, NONE
from wherenext.history.queries import Examples, blank_questions, examples_of, make_queries
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.allowed import ONLY, Allowed
from wherenext.models.base import Model
from wherenext.models.selection import MISS
from wherenext.recommender.answers import target_ranks, top_places
from wherenext.recommender.knowledge import Knowledge, positions

_QUERIES_AT_ONCE, _ANSWERS_AT_ONCE = 4096, 4_000_000


@dataclass(frozen=True)
class Exam:
    """One example for each row of `asked`. Rows that share a `query` number are one query with several targets."""

    knowledge: Knowledge
    asked: pl.DataFrame
    examples: Examples
    only: int
    reachable: Array  # false where the protocol counts the target as a miss for every model
    is_new: Array  # true where the user has not been to the target before
    held_out: Array  # the events that training lacks, in order

    @property
    def world(self) -> World:
        return self.knowledge.world

    @cached_property
    def query_numbers(self) -> Array:
        return self.asked["query"].to_numpy().astype(np.int64)

    @cached_property
    def first_rows(self) -> Array:
        return np.unique(self.query_numbers, return_index=True)[1]

    @cached_property
    def queries(self) -> Array:
        """Each query once, in order of number."""
        return self.examples.queries[self.first_rows]

    def ranks(self, model: Model) -> Array:
        ranks = np.empty(len(self.examples.targets), np.int32)
        for rows in _in_time_order(self.examples.queries):
            ranks[rows] = target_ranks(model, self.world, self.examples.take(rows), Allowed(self.only, model.regional))
        return np.where(self.reachable, ranks, MISS)

    def best_positions(self, model: Model, k: int) -> Array:
        """For each place, the best position that it reaches in any query's top k, from 1; or MISS."""
        best = np.full(len(self.world.sites), MISS)
        for rows in _in_time_order(self.queries, min(_QUERIES_AT_ONCE, _ANSWERS_AT_ONCE // k)):
            top, _ = top_places(model, self.world, self.queries[rows], Allowed(self.only, model.regional), k)
            filled = top.places != NONE
            np.minimum.at(best, top.places[filled], np.nonzero(filled)[1] + 1)
        return best


def _in_time_order(queries: Array, at_once: int = _QUERIES_AT_ONCE) -> list[Array]:
    """In order of time, neighbouring queries share nearly all of their counts."""
    return np.array_split(np.argsort(queries["known"], kind="stable"), len(queries) // at_once + 1)


def make_exam(split: Split, knowledge: Knowledge, part: str) -> Exam:
    """`knowledge` holds the training part, and is extended in place with the held-out history."""
    asked, only = split.queries(part), ONLY[split.only]
    trained = np.flatnonzero(knowledge.history.log.by_place.size)
    if split.is_pairs:
        _withhold_untrained(knowledge, trained)
        examples = pair_examples(knowledge, asked, timed=split.time_given)
        cells = knowledge.catalog.sites["cell"]
        here, there = cells[examples.queries["place"]], cells[examples.targets]
        in_region = (here == NO_CELL) | (region_of(here) == there[:, None]).any(axis=1)
        return Exam(knowledge, asked, examples, only, in_region, np.ones(asked.height, bool), np.zeros(0, np.int32))

    parts = "validation", part
    knowledge.extend(split.checkins(*parts))
    log = knowledge.history.log
    _withhold_untrained(knowledge, trained)
    held_out, events = np.sort(event_numbers(knowledge, split.part(*parts))), event_numbers(knowledge, asked)
    training_ends = int(held_out.min(initial=len(log.events)))
    examples = examples_of(log, events, timed=split.time_given, known_at_least=training_ends)
    is_new = np.isin(events, log.first_visits.items)
    return Exam(knowledge, asked, examples, only, np.ones(len(events), bool), is_new, held_out)


def _withhold_untrained(knowledge: Knowledge, trained: Array) -> None:
    """A place that training never saw exists for a query only once someone has checked in there.

    That holds for a fitted model too, whose places file may have listed it.
    """
    start, size, items = knowledge.history.log.by_place
    offered_from = knowledge.catalog.sites["offered_from"]
    exists_from = np.full(len(offered_from), NEVER, np.int32)
    visited = np.flatnonzero(size)
    exists_from[visited] = items[start[visited]] + 1
    exists_from[trained] = 0
    np.maximum(offered_from, exists_from, out=offered_from)


def event_numbers(knowledge: Knowledge, visits: pl.DataFrame) -> Array:
    """The number of each check-in in history, or NONE."""
    key = ["user", "place", "time"]
    wanted, logged = (
        pl.DataFrame({column: events[column].copy() for column in key})
        for events in (knowledge.events_of(visits), knowledge.history.events())
    )
    numbered = wanted.join(logged.with_row_index(), on=key, how="left", maintain_order="left")
    return numbered["index"].cast(pl.Int32).fill_null(NONE).to_numpy()


def pair_examples(knowledge: Knowledge, pairs: pl.DataFrame, timed: bool) -> Examples:
    targets, questions = knowledge.events_of(pairs), blank_questions(pairs.height, EVERYTHING)
    questions["user"], questions["place"] = targets["user"], positions(pairs["at"], knowledge.catalog.ids)
    questions["since"], questions["since_offset"] = pairs["since"].dt.epoch("s"), pairs["since_offset"]
    if timed:
        questions["time"], questions["time_offset"] = targets["time"], targets["utc_offset"]
    return Examples(make_queries(knowledge.history.log, questions), targets["place"].copy())
