"""Models whose score is a query vector times a place vector."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from wherenext.dataset.events import NONE
from wherenext.dataset.queries import Examples, blank_queries
from wherenext.dataset.view import DatasetView
from wherenext.jit import Array
from wherenext.models.base import DenseModel, Shapes, Task, TrainingReport, Weights
from wherenext.models.embedding.quantised import QuantisedPlaces, quantise, search_top
from wherenext.models.embedding.schedule import Learner
from wherenext.models.embedding.training import suited_to, train
from wherenext.models.filters import Allowed
from wherenext.models.top_k import Top
from wherenext.parallel import map_blocks
from wherenext.week import DAY

_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS, _BLOCK_SCORES = 32, 512, 1 << 23
_TYPICAL_QUERIES = 128


class EmbeddingModel(DenseModel):
    """Beside its own weights, each has `trained_users`: a flag for each user whose vector was learned."""

    context_km = 1.0  # They know places and not points, so even a distant one is better than none.

    @classmethod
    @abstractmethod
    def shapes(cls, settings: Any, user_count: int, place_count: int) -> Shapes: ...

    @classmethod
    @abstractmethod
    def learner(cls, settings: Any, task: Task, examples: Examples, weights: Weights) -> Learner:
        """Prepare to train `weights`, which start out random, in place."""

    @abstractmethod
    def place_vectors(self) -> Array:
        """One row a place. Biases are columns too, met by constants in the query vector."""

    @abstractmethod
    def query_vectors(self, queries: Array) -> Array: ...

    @classmethod
    def fit(cls, settings: Any, task: Task) -> tuple[Self, TrainingReport]:
        settings = suited_to(settings, task)
        shapes = cls.shapes(settings, task.user_count, len(task.view.sites))
        start: Callable[[Examples, Weights], Learner] = lambda *given: cls.learner(settings, task, *given)  # noqa: E731
        return train(settings, task, shapes, start, lambda weights: cls(settings, weights))

    @cached_property
    def place_matrix(self) -> Array:
        return np.ascontiguousarray(self.place_vectors(), np.float32)

    @cached_property
    def quantised_places(self) -> QuantisedPlaces:
        queries = blank_queries(_TYPICAL_QUERIES)
        for field, choices in (
            ("user", np.flatnonzero(self.weights["trained_users"])),
            ("place", np.arange(len(self.place_matrix))),
        ):
            queries[field] = choices[np.linspace(0, len(choices) - 1, len(queries)).astype(int)] if len(choices) else 0
        queries["local_now"] = queries["local_since"] = np.linspace(0, 7 * DAY, len(queries))
        return quantise(self.place_matrix, self.query_vectors(queries))

    def scores(self, view: DatasetView, queries: Array) -> Array:
        scores = self.query_vectors(queries) @ self.place_matrix.T
        newer_places = len(view.sites) - scores.shape[1]
        if newer_places:
            last = scores.min(axis=1, keepdims=True) - 1
            scores = np.hstack([scores, np.broadcast_to(last, (len(scores), newer_places))])
        return scores

    def top(self, view: DatasetView, queries: Array, allowed: Allowed, k: int) -> Top:
        top, places = Top.empty(len(queries), k), self.quantised_places

        def search(rows: slice) -> None:
            vectors = np.ascontiguousarray(self.query_vectors(queries[rows]), np.float32)
            search_top(view, allowed, queries[rows], vectors, places, Top(top.places[rows], top.scores[rows]))

        if len(queries) == 1:  # Holding BLAS to one thread would add a tenth to the call.
            search(slice(1))
        else:
            rows = max(_FEWEST_BLOCK_ROWS, min(_MOST_BLOCK_ROWS, _BLOCK_SCORES // len(view.sites)))
            map_blocks(search, len(queries), rows + rows % 2)
        # Places added since the fit rank last, so they matter only to a list that is still short.
        if len(view.sites) > len(self.place_matrix) and (is_short := top.places[:, -1] == NONE).any():
            is_empty, filled = top.places == NONE, super().top(view, queries[is_short], allowed, k)
            for part, filling in zip(top, filled, strict=True):
                part[is_empty] = filling[is_empty[is_short]]
        return top

    def knows(self, queries: Array) -> Array:
        trained, users = self.weights["trained_users"], queries["user"]
        return (users.view(np.uint32) < len(trained)) & trained.take(users, mode="clip")  # Unsigned, NONE is huge.

    def forget(self, user: int) -> None:
        if NONE < user < len(self.weights["trained_users"]):
            for name in self.weights.keys() & {"user", "transform", "trained_users"}:
                self.weights[name][user] = 0

    def context_rows(self, name: str, queries: Array) -> Array:
        """Each query's row of a per-place table, or zeros where its place has none."""
        table, places = self.weights[name], queries["place"]
        return table.take(places, axis=0, mode="clip") * self.has_context(queries)[:, None]

    def has_context(self, queries: Array) -> Array:
        return (queries["place"] != NONE) & (queries["place"] < len(self.weights["place"]))

    def is_sound(self, user_count: int, place_count: int) -> bool:
        learned = dict(self.weights)
        users, places = learned.pop("trained_users"), len(learned["place"])
        return (
            users.dtype == bool
            and users.ndim == 1
            and 0 < len(users) <= user_count
            and 0 < places <= place_count
            and {name: array.shape for name, array in learned.items()} == self.shapes(self.settings, len(users), places)
            and all(array.dtype == np.float32 and np.isfinite(array).all() for array in learned.values())
        )
