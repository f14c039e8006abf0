"""Two nested choices give each candidate its chance: a familiar place or somewhere else, and if else, where."""

from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from wherenext.dataset.queries import Examples
from wherenext.dataset.view import DatasetView
from wherenext.jit import Array, as_int, inline_kernel, kernel
from wherenext.models.base import Explainer, Model, Task, TrainingReport, Weights, recall_at_10
from wherenext.models.filters import Allowed, is_allowed
from wherenext.models.ranker import timing
from wherenext.models.ranker.candidates import CandidateOptions, find_candidates, most_extras
from wherenext.models.ranker.columns import FLOORS
from wherenext.models.ranker.explain import explain
from wherenext.models.ranker.features.build import WIDTHS, build_features
from wherenext.models.ranker.features.topics import HOURS, MOST_TOPICS, TopicTables
from wherenext.models.ranker.network import Network, logarithms, softmax
from wherenext.models.ranker.rows import FAMILIAR, OTHER, Candidates
from wherenext.models.ranker.settings import RankerSettings
from wherenext.models.ranker.trails import MOST_FAMILIAR, Trails, read_trails
from wherenext.models.ranker.training import TIMING, fit_networks
from wherenext.models.ranker.travel import add_travel_prior
from wherenext.models.top_k import MISS, Top, heap_push, heap_sort
from wherenext.parallel import map_sorted, serial_blas

_NETWORKS = "familiar", "other", "timing"  # the two choices, and when
_ROWS_A_BLOCK = 6000
_RANKED = 50  # When targets are ranked, so many places at least are candidates.
_FEWEST_UNLISTED = 1000


class Scored(NamedTuple):
    """The candidates of some queries. All but the trails are pairs, by choice."""

    trails: Trails
    candidates: tuple[Candidates, Candidates]
    inputs: tuple[Array, ...]
    chances: tuple[Array, ...]  # within the choice


class Ranker(Model):
    Settings = RankerSettings
    weights_version = 2
    gives_probabilities = needs_time_order = answers_strangers = can_start_from = True
    settings: RankerSettings

    @classmethod
    def fit(cls, settings: RankerSettings, task: Task) -> tuple[Self, TrainingReport]:
        start = task.start_from.networks if isinstance(task.start_from, Ranker) else None
        networks, tables, note = fit_networks(settings, task, start)
        weights: Weights = {"unlisted": np.array([max(2 * len(task.view.sites), _FEWEST_UNLISTED)])}
        for name, part in zip((*_NETWORKS, "topics"), (*networks, tables), strict=True):
            weights |= {f"{name}.{field}": array for field, array in part._asdict().items()}  # type: ignore[attr-defined]
        model, validation = cls(settings, weights), task.validation
        ranks = model.ranks(validation.view, validation.examples, validation.allowed)
        if not networks[FAMILIAR].is_trained:
            note = (
                "There are too few check-ins to learn from, so places are ranked by a fixed rule of habit, distance "
                "and popularity, and the probabilities are rough."
            )
        elif not networks[OTHER].is_trained:
            note = "There are too few first visits to learn from, so new places are ranked by distance and popularity."
        return model, TrainingReport(len(ranks), recall_at_10(ranks), note=note)

    @classmethod
    def lasting_settings(cls) -> set[str]:
        return {"without", "effort"}

    @cached_property
    def networks(self) -> list[Network]:
        return [Network(*(self.weights[f"{name}.{field}"] for field in Network._fields)) for name in _NETWORKS]

    @cached_property
    def topics(self) -> TopicTables:
        return TopicTables(*(self.weights[f"topics.{field}"] for field in TopicTables._fields))

    def is_sound(self, user_count: int, place_count: int) -> bool:
        (topics, *tables), unlisted = self.topics, self.weights["unlisted"]
        count = len(topics)
        return (
            all(
                network.is_sound(width)
                for network, width in zip(self.networks, (*WIDTHS, len(timing.FEATURES)), strict=True)
            )
            and (unlisted.shape, unlisted.dtype.kind, topics.ndim, topics.dtype) == ((1,), "i", 1, np.int32)
            and unlisted[0] >= _FEWEST_UNLISTED
            and count <= MOST_TOPICS
            and [table.shape for table in tables] == [(count, HOURS), (count, count), (count,)]
            and all(table.dtype == np.float32 and np.all((table >= 0) & (table < np.inf)) for table in tables)
        )

    def knows(self, queries: Array) -> Array:
        return queries["has_past"]

    def top(self, view: DatasetView, queries: Array, allowed: Allowed, k: int) -> Top:
        top = Top.empty(len(queries), k)

        def select(rows: Array) -> None:
            asked = queries[rows]
            top.places[rows], top.scores[rows] = self._select(
                view, asked, allowed, self.score(view, asked, allowed, k), k
            )

        map_sorted(select, queries["cell"], self._block_size(allowed, k))  # Neighbours read the same places.
        return top

    def ranks_and_top(self, view: DatasetView, examples: Examples, allowed: Allowed, k: int) -> tuple[Array, Top]:
        """A target outside the candidates is a miss."""
        ranks, top = np.full(len(examples.targets), MISS, np.int32), Top.empty(len(examples.targets), k)

        def rank(rows: Array) -> None:
            (queries, targets), found = examples.take(rows), ranks[rows]
            scored, unlisted = self.score(view, queries, allowed, max(k, _RANKED)), int(self.weights["unlisted"][0])
            _rank(view, allowed, queries, scored.candidates, scored.chances, unlisted, targets, found)
            ranks[rows] = found
            if k:
                top.places[rows], top.scores[rows] = self._select(view, queries, allowed, scored, k)

        map_sorted(rank, examples.queries["cell"], self._block_size(allowed, max(k, _RANKED)))
        return ranks, top

    def explained_top(self, view: DatasetView, queries: Array, allowed: Allowed, k: int) -> tuple[Top, Explainer]:
        with serial_blas():
            scored = self.score(view, queries, allowed, k)
        top = self._select(view, queries, allowed, scored, k)
        choices = list(zip(scored.candidates, scored.inputs, self.networks, strict=False))
        return top, partial(explain, view, queries, scored.trails, choices)

    def score(self, view: DatasetView, queries: Array, allowed: Allowed, k: int) -> Scored:
        """Enough candidates that k pass the filters, if so many can."""
        options, trails = (
            CandidateOptions(self.settings.others, k, self.settings.is_social),
            read_trails(view, queries),
        )
        familiar, others, surroundings = find_candidates(view, queries, trails, allowed, options)
        values = build_features(view, queries, trails, surroundings, self.topics, familiar, others)
        inputs = tuple(logarithms(part, FLOORS) for part in values)
        chances = tuple(network.forward(part)[0] for network, part in zip(self.networks, inputs, strict=False))
        for scores, part, candidates in zip(chances, values, (familiar, others), strict=True):
            add_travel_prior(part, scores)
            softmax(scores, candidates.starts, candidates.usual_ends)
        return Scored(trails, (familiar, others), inputs, chances)

    def _select(self, view: DatasetView, queries: Array, allowed: Allowed, scored: Scored, k: int) -> Top:
        top = Top.empty(len(queries), k)
        _select(view, allowed, queries, scored.candidates, scored.chances, int(self.weights["unlisted"][0]), top)
        return top

    def _block_size(self, allowed: Allowed, k: int) -> int:
        return max(1, _ROWS_A_BLOCK // (MOST_FAMILIAR + self.settings.others + most_extras(allowed, k)))


Pair = tuple[Array, ...]


@inline_kernel
def _chance(candidates: Any, chances: Pair, unlisted: int, number: int, choice: int, row: int) -> float:
    """A place that only a filter brought in gets at most an even share of what is left for the unlisted."""
    chance, rest = float(chances[choice][row]), chances[choice][candidates[choice].starts[number]]
    if row >= candidates[choice].usual_ends[number]:
        brought_in = candidates[choice].starts[number + 1] - candidates[choice].usual_ends[number]
        chance = 1 / (1 / chance + max(unlisted, brought_in) / rest)
    return chance * chances[FAMILIAR][candidates[FAMILIAR].starts[number]] if choice == OTHER else chance


@kernel
def _select(
    view: DatasetView, allowed: Allowed, queries: Array, candidates: Any, chances: Pair, unlisted: int, top: Top
) -> None:
    for number in range(len(queries)):
        places, scores = top.places[number], top.scores[number]
        for choice in range(2):
            for row in range(candidates[choice].starts[number] + 1, candidates[choice].starts[number + 1]):
                place, chance = (
                    as_int(candidates[choice].places[row]),
                    _chance(candidates, chances, unlisted, number, choice, row),
                )
                if chance >= scores[0] and is_allowed(view, allowed, queries[number], place):
                    heap_push(view.sites, places, scores, place, np.float64(chance))
        heap_sort(view.sites, places, scores)


@kernel
def _rank(
    view: DatasetView,
    allowed: Allowed,
    queries: Array,
    candidates: Any,
    chances: Pair,
    unlisted: int,
    targets: Array,
    ranks: Array,
) -> None:
    """One pass finds the target's chance, and a second counts the allowed places that have as much."""
    for number in range(len(queries)):
        floor, rank = np.inf, 0
        for turn in range(4):
            choice = turn % 2
            for row in range(candidates[choice].starts[number] + 1, candidates[choice].starts[number + 1]):
                place, chance = (
                    as_int(candidates[choice].places[row]),
                    _chance(candidates, chances, unlisted, number, choice, row),
                )
                if (place == targets[number] if turn < 2 else chance >= floor) and is_allowed(
                    view, allowed, queries[number], place
                ):
                    floor, rank = chance if turn < 2 else floor, rank + (turn >= 2)
        if rank:
            ranks[number] = rank


def timing_network(model: Model) -> Network:
    """Only the ranker learns one. With any other model, `when` goes by the user's own gaps."""
    return model.networks[TIMING] if isinstance(model, Ranker) else timing.FIRST_GUESS
