"""What is learned before the trees and read by them: the two papers' embeddings, and tables of categories."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from wherenext.data.geo import NO_CELL
from wherenext.history.lists import distinct
from wherenext.history.log import NONE
from wherenext.history.queries import DAY, HOUR, Examples
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.base import Task, Weights
from wherenext.models.embedding import EmbeddingModel
from wherenext.models.factors import FactorModel, FactorSettings
from wherenext.models.metric import MetricModel, MetricSettings
from wherenext.models.ranker.surroundings import Tables

_MOST_CATEGORIES = 512
_MOST_EXAMPLES = 3_000_000
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 600_000, 3, 10


class Priors:
    """The embeddings have one spare user, never trained, who stands in for anyone newer than they are."""

    def __init__(self, dim: int, weights: Weights) -> None:
        self.weights = weights
        self._models: tuple[EmbeddingModel, EmbeddingModel] = (
            MetricModel(_metric_settings(dim), weights_under("meap_t", weights)),
            FactorModel(_factor_settings(dim), weights_under("ltscr", weights)),
        )

    @classmethod
    def fit(cls, dim: int, task: Task, examples: Examples) -> "Priors":
        examples = examples.take(slice(-_MOST_EXAMPLES, None))
        epochs = int(np.clip(_STEPS // max(len(examples.targets), 1), _FEWEST_EPOCHS, _MOST_EPOCHS))
        unchecked = replace(task.validation, examples=examples.take(slice(0)))
        brief = replace(task, user_count=task.user_count + 1, examples=examples, validation=unchecked, newest=None)
        brief = replace(brief, progress=lambda _, done, most: task.progress("Learning embeddings", done, most))
        is_located = bool((task.world.sites["cell"] != NO_CELL).any())
        models = {
            "meap_t": MetricModel.fit(_metric_settings(dim, epochs=epochs), brief)[0],
            "ltscr": FactorModel.fit(_factor_settings(dim, epochs=epochs, regional=is_located), brief)[0],
        }
        weights = {f"{name}.{key}": array for name, model in models.items() for key, array in model.weights.items()}
        learned = np.bincount(examples.targets, minlength=len(task.world.sites)) > 0
        return cls(dim, weights | _category_tables(task.world, examples) | {"learned_places": learned})

    @cached_property
    def tables(self) -> Tables:
        own = (np.ascontiguousarray(self.weights[name]) for name in Tables._fields[2:])
        return Tables(self._models[0].place_matrix, self._models[1].place_matrix, *own)

    def vectors(self, queries: Array) -> tuple[Array, Array]:
        asked = queries.copy()
        asked["user"] = np.where(self._models[0].knows(queries), queries["user"], NONE)
        return self._models[0].query_vectors(asked), self._models[1].query_vectors(asked)

    def is_sound(self, user_count: int, place_count: int) -> bool:
        count, learned = len(self.weights["category_loyalty"]), self.weights["learned_places"]
        shapes = {"category_hour": (count, 48), "category_after": (count, count), "category_loyalty": (count,)}
        tables = {name: self.weights[name] for name in shapes}
        return (
            all(model.is_sound(user_count + 1, place_count) for model in self._models)
            and all(learned.shape == model.weights["place"].shape[:1] for model in self._models)
            and len({len(model.weights["trained_users"]) for model in self._models}) == 1
            and learned.dtype == bool
            and all(table.shape == shapes[name] and table.dtype == np.float32 for name, table in tables.items())
            and all(np.all((table >= 0) & (table < np.inf)) for table in tables.values())
        )


def weights_under(prefix: str, weights: Weights) -> Weights:
    return {key.removeprefix(f"{prefix}."): array for key, array in weights.items() if key.startswith(f"{prefix}.")}


def _metric_settings(dim: int, **more: Any) -> MetricSettings:
    fixed = {"learning_rate": 0.08, "projection_rate": 0.01, "negatives": "any", "patience": 0}
    return MetricSettings.parse({"dim": dim, **fixed, **more})


def _factor_settings(dim: int, **more: Any) -> FactorSettings:
    fixed = {
        "learning_rate": 0.08,
        "reg": 0.1,
        "reg_user": 0.3,
        "alpha": 0.3,
        "beta": 0,
        "scale": 1,
        "max_draws": 16,
        "patience": 0,
    }
    return FactorSettings.parse({"dim": dim, **fixed, **more})


def _category_tables(world: World, examples: Examples) -> Weights:
    """How much likelier than usual a category is at each hour and after each other, and how often it is a revisit."""
    codes, (queries, targets) = world.sites["category"], examples
    count = min(int(codes.max()) + 1, _MOST_CATEGORIES)
    is_coded = (codes[targets] != NONE) & (codes[targets] < count)
    queries, targets = queries[is_coded], targets[is_coded]
    local, here = queries["local_now"], codes[queries["place"]]
    hours = local % DAY // HOUR + 24 * (((local - 4 * HOUR) // DAY + 3) % 7 >= 5)
    is_move = (queries["place"] != NONE) & (queries["place"] != targets) & (here != NONE) & (here < count)
    is_move &= queries["now"] - queries["since"] < DAY
    user_places = distinct(queries["user"].astype(np.int64) << 32 | targets) & 0xFFFFFFFF
    visits, firsts = np.bincount(codes[targets], minlength=count), np.bincount(codes[user_places], minlength=count)
    return {
        "category_hour": _lift(codes[targets], hours, queries["user"], (count, 48)),
        "category_after": _lift(here[is_move], codes[targets[is_move]], queries["user"][is_move], (count, count)),
        "category_loyalty": ((visits + 10) / (firsts + 5)).astype(np.float32),
    }


def _lift(rows: Array, columns: Array, users: Array, shape: tuple[int, int]) -> Array:
    """Seen over expected, drawn toward one. Each person counts once in a cell, so that no one habit sets it."""
    cells = distinct((rows.astype(np.int64) * shape[1] + columns) << 32 | users) >> 32
    seen = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(len(cells), 1)
    return ((seen + 3) / (expected + 3)).astype(np.float32)
