"""The four count models, and their settings."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from wherenext.dataset.queries import Examples
from wherenext.dataset.view import DatasetView
from wherenext.geo import FARTHEST_KM
from wherenext.jit import Array
from wherenext.models.base import Model, Task, TrainingReport, recall_at_10
from wherenext.models.counts.scores import FREQUENT, MARKOV, NEARBY, POPULAR, Rule
from wherenext.models.counts.search import NO_TARGETS, answer
from wherenext.models.filters import Allowed
from wherenext.models.settings import Settings
from wherenext.models.top_k import Top
from wherenext.parallel import map_blocks, map_sorted
from wherenext.resources import thread_count

_BLOCK = 512  # queries
# A block of a replay first reads every place and event, so more of those make it longer.
_PLACES_A_QUERY, _EVENTS_A_QUERY = 64, 256


class CountModel(Model):
    kind: ClassVar[int]

    @classmethod
    def fit(cls, settings: Any, task: Task) -> tuple[Self, TrainingReport]:
        model, validation = cls(settings, {}), task.validation
        allowed = validation.allowed._replace(regional=model.regional)
        ranks = model.ranks(validation.view, validation.examples, allowed)
        return model, TrainingReport(len(ranks), recall_at_10(ranks))

    def is_sound(self, user_count: int, place_count: int) -> bool:
        return not self.weights

    def knows(self, queries: Array) -> Array:
        return queries["has_past"]

    @cached_property
    def rule(self) -> Rule:
        return Rule(self.kind, **self.settings.model_dump(include=set(Rule._fields))).tabulated()

    def top(self, view: DatasetView, queries: Array, allowed: Allowed, k: int) -> Top:
        top = Top.empty(len(queries), k)

        def find(rows: slice) -> None:
            answer(view, allowed, self.rule, queries[rows], NO_TARGETS, Top(top.places[rows], top.scores[rows]))

        map_blocks(find, len(queries), _BLOCK)
        return top

    def ranks_and_top(self, view: DatasetView, examples: Examples, allowed: Allowed, k: int) -> tuple[Array, Top]:
        ranks, top = np.empty(len(examples.targets), np.int32), Top.empty(len(examples.targets), k)

        def rank(rows: Array) -> None:
            found = Top.empty(len(rows), k)
            ranks[rows] = answer(view, allowed, self.rule, *examples.take(rows), found)
            top.places[rows], top.scores[rows] = found

        size = max(len(view.sites) // _PLACES_A_QUERY, len(view.log.events) // _EVENTS_A_QUERY)
        size = max(_BLOCK, min(size, len(ranks) // thread_count() + 1))  # The results are exact however they are cut.
        map_sorted(rank, examples.queries["crowd_until"], size)
        return ranks, top


class PopularSettings(Settings):
    regional: bool = Field(False, description="recommend within the 3 × 3 cells around the current place")


class Popular(CountModel):
    Settings, kind = PopularSettings, POPULAR


class Frequent(CountModel):
    """Own visits, with a fraction that grows with recency. Other places score below one, by popularity."""

    kind = FREQUENT


class Markov(CountModel):
    kind = MARKOV


class NearbySettings(Settings):
    popularity_power: float = Field(0.7, ge=0, le=10, description="exponent of the check-in count")
    distance_power: float = Field(1.5, ge=0, le=10, description="exponent of the distance")
    offset_km: float = Field(0.1, ge=1e-6, le=FARTHEST_KM, description="added to every distance")


class Nearby(CountModel):
    """The logarithm of popularity over distance."""

    Settings, kind = NearbySettings, NEARBY
