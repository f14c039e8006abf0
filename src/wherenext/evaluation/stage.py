"""A split as arrays: models are fitted on its training part, and asked its queries as of their own moments."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from wherenext.data.geo import NO_CELL, region_of
from wherenext.evaluation.split import Split
from wherenext.history.log import EVERYTHING
from wherenext.history.queries import Examples, blank_questions, examples_of, make_queries
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.allowed import ONLY, Allowed
from wherenext.models.base import Model, Task, TrainingReport
from wherenext.models.registry import entry_of
from wherenext.models.selection import MISS
from wherenext.progress import Progress, silent
from wherenext.recommender.answers import target_ranks
from wherenext.recommender.fitting import make_validation
from wherenext.recommender.knowledge import Knowledge, positions


@dataclass(frozen=True)
class Exam:
    """The queries of one held-out part, in the order of `Split.queries`."""

    knowledge: Knowledge
    examples: Examples
    only: int
    reachable: Array  # false where the protocol counts the target as a miss for every model

    @property
    def world(self) -> World:
        return self.knowledge.world

    def ranks(self, model: Model) -> Array:
        # In order of time, neighbouring queries share nearly all of their counts.
        order = np.argsort(self.examples.queries["known"], kind="stable")
        ranks = np.empty(len(order), np.int32)
        ranks[order] = target_ranks(model, self.world, self.examples.take(order), Allowed(self.only, model.regional))
        return np.where(self.reachable, ranks, MISS)


class Stage:
    def __init__(self, split: Split) -> None:
        self.split = split

    @cached_property
    def training(self) -> Knowledge:
        return Knowledge.of(self.split.train, self.split.private_places)

    @cached_property
    def examples(self) -> Examples:
        if self.split.is_pairs:
            return _pair_examples(self.training, self.split.part("train"), timed=True)
        log = self.training.history.log
        return examples_of(log, np.arange(len(log.events)), timed=True)

    @cached_property
    def validation(self) -> Exam:
        return self._exam("validation")

    @cached_property
    def test(self) -> Exam:
        return self._exam("validation", "test")

    def task(self, seed: int, progress: Progress = silent) -> Task:
        exam = self.validation
        validation = make_validation(exam.world, exam.examples, exam.only)
        return Task(self.training.world, len(self.training.user_ids), self.examples, validation, None, seed, progress)

    def fit(
        self, name: str, settings: Mapping[str, Any], seed: int, progress: Progress = silent
    ) -> tuple[Model, TrainingReport]:
        entry = entry_of(name)
        return entry.family.fit(entry.settings(settings), self.task(seed, progress))

    def _exam(self, *parts: str) -> Exam:
        split, asked, only = self.split, self.split.queries(parts[-1]), ONLY[self.split.only]
        if split.is_pairs:
            examples = _pair_examples(self.training, asked, timed=split.time_given)
            cells = self.training.catalog.sites["cell"]
            here, there = cells[examples.queries["place"]], cells[examples.targets]
            in_region = (here == NO_CELL) | (region_of(here) == there[:, None]).any(axis=1)
            return Exam(self.training, examples, only, in_region)

        knowledge = Knowledge.of(split.train, split.private_places)
        trained_places = len(knowledge.catalog)
        knowledge.extend(split.checkins(*parts))
        log = knowledge.history.log
        # A place that training never saw exists for a query only once someone has checked in there.
        offered_from = knowledge.catalog.sites["offered_from"][trained_places:]
        np.maximum(offered_from, log.by_place.items[log.by_place.start[trained_places:]] + 1, out=offered_from)
        training_ends = int(_event_numbers(knowledge, split.part(*parts)).min(initial=len(log.events)))
        events = _event_numbers(knowledge, asked)
        examples = examples_of(log, events, timed=split.time_given, known_at_least=training_ends)
        return Exam(knowledge, examples, only, np.ones(len(events), bool))


def _event_numbers(knowledge: Knowledge, visits: pl.DataFrame) -> Array:
    key = ["user", "place", "time"]
    wanted, logged = (
        pl.DataFrame({column: events[column].copy() for column in key})
        for events in (knowledge.events_of(visits), knowledge.history.log.events)
    )
    numbered = wanted.join(logged.with_row_index(), on=key, how="left", maintain_order="left")
    return numbered["index"].cast(pl.Int32).to_numpy()


def _pair_examples(knowledge: Knowledge, pairs: pl.DataFrame, timed: bool) -> Examples:
    targets, questions = knowledge.events_of(pairs), blank_questions(pairs.height, EVERYTHING)
    questions["user"], questions["place"] = targets["user"], positions(pairs["at"], knowledge.catalog.ids)
    questions["since"], questions["since_offset"] = pairs["since"].dt.epoch("s"), pairs["since_offset"]
    if timed:
        questions["time"], questions["time_offset"] = targets["time"], targets["utc_offset"]
    return Examples(make_queries(knowledge.history.log, questions), targets["place"].copy())
