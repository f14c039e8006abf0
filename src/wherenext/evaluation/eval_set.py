"""The held-out queries of a split as arrays, each asked as of its own moment."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from wherenext.dataset.dataset import Dataset, positions
from wherenext.dataset.events import NONE
from wherenext.dataset.privacy import ALWAYS, ONCE_VISITED
from wherenext.dataset.queries import Examples, blank_queries, complete, examples_of
from wherenext.dataset.view import DatasetView
from wherenext.evaluation.history_rules import Shown, limited_queries, shown_rows
from wherenext.evaluation.splits import Parts
from wherenext.geo import NO_CELL, region_of
from wherenext.jit import Array
from wherenext.models.base import Model
from wherenext.models.filters import ONLY, Allowed
from wherenext.models.top_k import MISS
from wherenext.recommender.answers import ranks_and_top

_QUERIES_AT_ONCE, _ANSWERS_AT_ONCE = 65_536, 4_000_000


class Answers(NamedTuple):
    ranks: Array  # of each target, from 1; or MISS
    best_positions: Array  # of each place in any query's top k, from 1; or MISS
    firsts: Array  # for each target, the first choice of its query; or NONE


@dataclass(frozen=True)
class EvalSet:
    """One example for each row of `asked`. Rows that share a `query` number are one query with several targets."""

    dataset: Dataset
    asked: pl.DataFrame
    examples: Examples
    only: int
    reachable: Array  # false where the protocol counts the target as a miss for every model
    is_new: Array  # true where the user has not been to the target before
    held_out: Array  # the events that training lacks: those that anyone may see, then the withheld, each in order

    @property
    def view(self) -> DatasetView:
        return self.dataset.view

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

    @cached_property
    def shown(self) -> Shown:
        return shown_rows(self.view, self.held_out, self.queries)

    def ranks(self, model: Model) -> Array:
        return self.answers(model, 1).ranks

    def answers(self, model: Model, k: int) -> Answers:
        k, allowed = min(k, len(self.view.sites)), Allowed(self.only, model.regional)
        ranks, best, firsts = answers = self.no_answers()
        for rows in _in_time_order(self.examples.queries, min(_QUERIES_AT_ONCE, _ANSWERS_AT_ONCE // k)):
            ranks[rows], top = ranks_and_top(model, self.view, self.examples.take(rows), allowed, k)
            firsts[rows], filled = top[:, 0], top != NONE
            np.minimum.at(best, top[filled], np.nonzero(filled)[1] + 1)
        ranks[~self.reachable] = MISS
        return answers

    def no_answers(self) -> Answers:
        count = len(self.examples.targets)
        return Answers(np.full(count, MISS, np.int32), np.full(len(self.view.sites), MISS), np.full(count, NONE))


def _in_time_order(queries: Array, at_once: int) -> list[Array]:
    """In order of time, neighbouring queries share nearly all of their counts."""
    return np.array_split(np.argsort(queries["known"], kind="stable"), len(queries) // at_once + 1)


def make_eval_set(split: Parts, dataset: Dataset, part: str) -> EvalSet:
    """`dataset` holds the training part, and is extended in place with the held-out history."""
    asked, only = split.queries(part), ONLY[split.only]
    trained = np.flatnonzero(dataset.history.log.by_place.size)
    if split.is_pairs:
        _withhold_untrained(dataset, trained)
        examples = pair_examples(dataset, asked, timed=split.time_given)
        cells = dataset.catalog.sites["cell"]
        here, there = cells[examples.queries["place"]], cells[examples.targets]
        in_region = (here == NO_CELL) | (region_of(here) == there[:, None]).any(axis=1)
        return EvalSet(dataset, asked, examples, only, in_region, np.ones(asked.height, bool), np.zeros(0, np.int32))

    parts = "validation", part
    added = split.checkins(*parts)
    if split.history != "live":  # Hidden check-ins must not correct what is known of a place.
        added = replace(
            added, places=added.places.filter(positions(added.places["place"], dataset.catalog.ids) == NONE)
        )
    dataset.extend(added, live=False)
    _withhold_untrained(dataset, trained)
    held_out, events = np.sort(event_numbers(dataset, split.part(*parts))), event_numbers(dataset, asked)
    past = split.past_counts(part)
    after_training = event_numbers(dataset, split.part(*{*parts} - {*split.given_as_training(part)}))
    if split.history == "live":
        training_ends = int(after_training.min(initial=len(dataset.history.log.events)))
        examples = examples_of(dataset.view, events, timed=split.time_given, known_at_least=training_ends)
    else:
        flagged = dataset.history.events()
        flagged["withheld"][after_training] = True
        dataset.rebuild(flagged, dataset.friendships())
        held_out = held_out[np.argsort(flagged["withheld"][held_out], kind="stable")]
        queries = limited_queries(dataset.view, events, past, split.history, split.time_given)
        examples = Examples(queries, flagged["place"][events])
    is_new = (past["place_past"] == 0).to_numpy()
    return EvalSet(dataset, asked.hstack(past), examples, only, np.ones(len(events), bool), is_new, held_out)


def _withhold_untrained(dataset: Dataset, trained: Array) -> None:
    """A place that training never saw exists for a query only once someone has checked in there.

    That holds for a fitted model too, whose places file may have listed it.
    """
    is_untrained, needed = np.ones(len(dataset.catalog), bool), dataset.catalog.sites["min_visitors"]
    is_untrained[trained] = False
    needed[is_untrained & (needed == ALWAYS)] = ONCE_VISITED


def event_numbers(dataset: Dataset, visits: pl.DataFrame) -> Array:
    """The number of each check-in in history, or NONE."""
    key = ["user", "place", "time"]
    wanted, logged = (
        pl.DataFrame({column: events[column].copy() for column in key})
        for events in (dataset.events_of(visits), dataset.history.events())
    )
    numbered = wanted.join(logged.with_row_index(), on=key, how="left", maintain_order="left")
    return numbered["index"].cast(pl.Int32).fill_null(NONE).to_numpy()


def pair_examples(dataset: Dataset, pairs: pl.DataFrame, timed: bool) -> Examples:
    targets, queries = dataset.events_of(pairs), blank_queries(pairs.height)
    queries["user"], queries["place"] = targets["user"], positions(pairs["at"], dataset.catalog.ids)
    queries["arrival"], queries["arrival_offset"] = pairs["since"].dt.epoch("s"), pairs["since_offset"]
    queries["excludes_place"] = True
    if timed:
        queries["time"], queries["time_offset"] = targets["time"], targets["utc_offset"]
    return Examples(complete(dataset.view, queries), targets["place"].copy())
