"""Two nested choices give each candidate its chance: a familiar place or somewhere else, and if else, where."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from wherenext.history.log import NONE
from wherenext.history.queries import Examples
from wherenext.history.world import World
from wherenext.jit import Array, as_int, tight
from wherenext.models.allowed import Allowed, is_allowed
from wherenext.models.base import Model, Task, TrainingReport, Weights, recall_at_10
from wherenext.models.ranker.candidates import Wish, describe, most_extras
from wherenext.models.ranker.features import FAMILIAR, NAMES, OTHER
from wherenext.models.ranker.fitting import KEYS, Key, fit_scorers
from wherenext.models.ranker.priors import Priors, weights_under
from wherenext.models.ranker.reasons import explain
from wherenext.models.ranker.scorer import Scorer
from wherenext.models.ranker.scratch import MOST_FAMILIAR, MOST_OTHERS, Rows
from wherenext.models.ranker.settings import RankerSettings
from wherenext.models.selection import MISS, Top, offer, sort_offers
from wherenext.parallel import map_blocks, serial_blas

_ROWS_A_BLOCK = 8000
_RANKED = 50  # When targets are ranked, so many places at least are candidates.
_FEWEST_UNLISTED = 1000


class Ranker(Model):
    Settings = RankerSettings
    gives_probabilities = needs_time_order = answers_strangers = True
    settings: RankerSettings

    @classmethod
    def fit(cls, settings: RankerSettings, task: Task) -> tuple[Self, TrainingReport]:
        scorers, priors = fit_scorers(settings, task)
        model, validation = cls(settings, _weights(scorers, priors)), task.validation
        ranks = model.ranks(validation.world, validation.examples, validation.allowed)
        if task.newest is not None and len(task.newest.targets):
            del model, priors
            model = cls(settings, _weights(scorers, Priors.fit(settings.dim, task, task.everything())))
        note, learned = None, [len(scorer.network.first) + len(scorer.forest.features) for scorer in scorers.values()]
        if not any(learned):
            note = (
                "There are too few check-ins to learn from, so places are ranked by a fixed rule of habit, distance "
                "and popularity, and the probabilities are rough."
            )
        elif not all(learned):
            note = "There are too few first visits to learn from, so new places are ranked by distance and popularity."
        return model, TrainingReport(len(ranks), recall_at_10(ranks), note=note)

    @cached_property
    def priors(self) -> Priors:
        return Priors(self.settings.dim, weights_under("priors", self.weights))

    @cached_property
    def scorers(self) -> dict[Key, Scorer]:
        names = self.weights["feature_names"].tobytes().decode().split()
        return {key: Scorer.read(weights_under(_name(*key), self.weights), names) for key in KEYS}

    def is_sound(self, user_count: int, place_count: int) -> bool:
        return bool(self.scorers) and self.priors.is_sound(user_count, place_count)

    def knows(self, queries: Array) -> Array:
        return queries["has_past"]

    def top(self, world: World, queries: Array, allowed: Allowed, k: int) -> Top:
        return self._best(world, queries, allowed, k, k)

    def ranks(self, world: World, examples: Examples, allowed: Allowed) -> Array:
        """A target outside the candidates is a miss."""
        top = self._best(world, examples.queries, allowed, _RANKED, MOST_FAMILIAR + MOST_OTHERS + _RANKED)
        ranks, (found, position) = (
            np.full(len(top.places), MISS, np.int32),
            np.nonzero(top.places == examples.targets[:, None]),
        )
        ranks[found] = (top.scores[found] >= top.scores[found, position][:, None]).sum(axis=1)
        return ranks

    def reasons(self, world: World, queries: Array, places: Array, category_names: list[str]) -> list[tuple[str, ...]]:
        described = describe(world, self.priors, queries, Allowed(), Wish(True, 0, self.settings.is_social))
        scorers = [self.scorers[bool(queries["timed"][0]), choice] for choice in (FAMILIAR, OTHER)]
        return explain(world, queries[0], described, scorers, places, category_names)

    def _best(self, world: World, queries: Array, allowed: Allowed, fewest: int, most: int) -> Top:
        # Rounded up to a power of two, so that a new place seldom moves the chances of the others.
        top, unlisted = Top.empty(len(queries), most), 1 << max(len(world.sites), _FEWEST_UNLISTED).bit_length()

        def select(block: slice) -> None:
            for timed in set(queries["timed"][block].tolist()):
                numbers = block.start + np.flatnonzero(queries["timed"][block] == timed)
                asked = queries.take(numbers)
                rows = describe(world, self.priors, asked, allowed, Wish(True, fewest, self.settings.is_social))
                familiar, others = (
                    self.scorers[timed, choice].scores(part.values[: part.starts[-1]])
                    for choice, part in enumerate(rows)
                )
                _normalise(rows[FAMILIAR], familiar, rows[OTHER], others, unlisted)
                _select(world, allowed, queries, numbers, rows, (familiar, others), top)

        with serial_blas():
            map_blocks(select, len(queries), _block_size(fewest))
        return top


def _block_size(k: int) -> int:
    return max(1, _ROWS_A_BLOCK // (400 + most_extras(k)))


def _name(timed: bool, choice: int) -> str:
    return f"{'given' if timed else 'hidden'}.{'other' if choice == OTHER else 'familiar'}"


def _weights(scorers: dict[Key, Scorer], priors: Priors) -> Weights:
    weights = {
        f"{_name(*key)}.{part}": array for key, scorer in scorers.items() for part, array in scorer.weights.items()
    }
    weights |= {f"priors.{name}": array for name, array in priors.weights.items()}
    return weights | {"feature_names": np.frombuffer(" ".join(NAMES).encode(), np.uint8)}


@tight
def _normalise(familiar: Rows, familiar_scores: Array, others: Rows, other_scores: Array, unlisted: int) -> None:
    """Turn scores into chances. A place that only a filter brought in gets at most an even share of what is left."""
    for query in range(len(familiar.listed_ends)):
        mass = 1.0
        for rows, scores in (familiar, familiar_scores), (others, other_scores):
            first, listed, highest, total = rows.starts[query], rows.listed_ends[query], -np.inf, 0.0
            for row in range(first, listed):
                highest = max(highest, scores[row])
            for row in range(first, rows.starts[query + 1]):
                scores[row] = np.exp(min(max(scores[row] - highest, -100), 100))
                total += scores[row] * (row < listed)
            for row in range(first, listed):
                scores[row] *= mass / total
            for row in range(listed, rows.starts[query + 1]):
                scores[row] = 1 / (total / (mass * scores[row]) + unlisted / scores[first])
            mass = scores[first]


@tight
def _select(world: World, allowed: Allowed, queries: Array, numbers: Array, rows: Any, chances: Any, top: Top) -> None:
    for index in range(len(numbers)):
        query, places, scores = queries[numbers[index]], top.places[numbers[index]], top.scores[numbers[index]]
        for choice in range(2):
            for row in range(rows[choice].starts[index], rows[choice].starts[index + 1]):
                place, chance = as_int(rows[choice].places[row]), chances[choice][row]
                if place != NONE and chance >= scores[0] and is_allowed(world, allowed, query, place):
                    offer(world.sites, places, scores, place, chance)
        sort_offers(world.sites, places, scores)
