"""What every model provides, and the one blocked path from scores to answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from wherenext.dataset.nearest import AT_PLACE_KM
from wherenext.dataset.queries import Examples, examples_of
from wherenext.dataset.view import DatasetView
from wherenext.jit import Array
from wherenext.models.filters import Allowed
from wherenext.models.settings import Settings
from wherenext.models.top_k import Top, rank_targets, select_top
from wherenext.parallel import map_blocks
from wherenext.progress import Progress

Weights = dict[str, Array]
Reason = dict[str, Any]  # its `kind`, its `text` in English, and its numbers
Explainer = Callable[[Array], list[list[Reason]]]  # from places, the reasons for each
Shapes = dict[str, tuple[int, ...]]

_MOST_BLOCK_ROWS = 256
_MOST_BLOCK_SCORES = 1 << 23
_BYTES_A_SCORE = 24  # with the working copies that some models make


@dataclass(frozen=True)
class Validation:
    """Held-out examples, and the data against which they are asked."""

    view: DatasetView
    examples: Examples
    allowed: Allowed


@dataclass(frozen=True)
class Task:
    """What to learn from: the first `cut` events, and once validation has served its purpose, the rest."""

    view: DatasetView
    user_count: int
    cut: int
    validation: Validation
    seed: int
    progress: Progress
    start_from: "Model | None" = None  # a model of the same family, whose weights are the first guess
    pairs: Examples | None = None  # under a protocol of shuffled pairs, these are the examples

    @cached_property
    def examples(self) -> Examples:
        return self.pairs or examples_of(self.view, np.arange(self.cut), timed=True)

    @property
    def has_newest(self) -> bool:
        return self.cut < len(self.view.log.events)

    def everything(self) -> Examples:
        return examples_of(self.view, np.arange(len(self.view.log.events)), timed=True)


@dataclass(frozen=True)
class TrainingReport:
    """How training went. The recall was measured before the validation check-ins were learned."""

    validation_queries: int = 0
    validation_recall: float | None = None
    epochs: int | None = None
    note: str | None = None


class Model(ABC):
    Settings: ClassVar[type[Settings]] = Settings
    weights_version: ClassVar[int] = 1  # Raised when old weights no longer serve. Their file is then fitted again.
    can_start_from: ClassVar[bool] = False  # whether `fit` takes another model's weights as its first guess
    context_km: ClassVar[float] = AT_PLACE_KM  # how far from a position a place may be, to stand for it
    gives_probabilities: ClassVar[bool] = False  # whether each score is the chance of being the next visit
    answers_strangers: ClassVar[bool] = False  # whether it needs no fallback for users whom it does not know
    needs_time_order: ClassVar[bool] = False  # whether it must learn from check-ins replayed in order

    def __init__(self, settings: Any, weights: Weights) -> None:
        self.settings, self.weights = settings, weights

    @classmethod
    @abstractmethod
    def fit(cls, settings: Any, task: Task) -> tuple[Self, TrainingReport]: ...

    @abstractmethod
    def top(self, view: DatasetView, queries: Array, allowed: Allowed, k: int) -> Top: ...

    @abstractmethod
    def ranks_and_top(self, view: DatasetView, examples: Examples, allowed: Allowed, k: int) -> tuple[Array, Top]:
        """The rank of each target from 1, or MISS, with the `top` of its query, for which k may be zero."""

    def ranks(self, view: DatasetView, examples: Examples, allowed: Allowed) -> Array:
        return self.ranks_and_top(view, examples, allowed, 0)[0]

    @abstractmethod
    def is_sound(self, user_count: int, place_count: int) -> bool:
        """Whether weights read from a file fit these settings and counts, so that kernels may trust them."""

    @classmethod
    def lasting_settings(cls) -> set[str]:
        """The settings that still mean the same when outdated weights are fitted again."""
        return set(cls.Settings.model_fields)

    def forget(self, user: int) -> None:  # noqa: B027  Most models keep nothing of one person.
        """Erase what the weights hold of this user, who may be NONE."""

    def knows(self, queries: Array) -> Array:
        """Which queries are from users whom the model can speak for."""
        return np.ones(len(queries), bool)

    def explained_top(self, view: DatasetView, queries: Array, allowed: Allowed, k: int) -> tuple[Top, Explainer]:
        """`top` for one query, and a way to say why any of its places suits it, where the model can."""
        return self.top(view, queries, allowed, k), lambda places: [[]] * len(places)

    @property
    def regional(self) -> bool:
        """Whether the model keeps to the 3 × 3 cells around the current place."""
        return bool(getattr(self.settings, "regional", False))


class DenseModel(Model):
    """A model that scores every place. It does so in blocks, so memory never grows as queries × places."""

    @abstractmethod
    def scores(self, view: DatasetView, queries: Array) -> Array:
        """One row a query and one column a place; higher is better."""

    def top(self, view: DatasetView, queries: Array, allowed: Allowed, k: int) -> Top:
        top = Top.empty(len(queries), k)

        def select(rows: slice) -> None:
            scores = self.scores(view, queries[rows])
            select_top(view, allowed, queries[rows], scores, Top(top.places[rows], top.scores[rows]))

        map_blocks(select, len(queries), *_block_size(view))
        return top

    def ranks_and_top(self, view: DatasetView, examples: Examples, allowed: Allowed, k: int) -> tuple[Array, Top]:
        ranks, top = np.empty(len(examples.targets), np.int32), Top.empty(len(examples.targets), k)

        def rank(rows: slice) -> None:
            queries, targets = examples.take(rows)
            scores = self.scores(view, queries)
            rank_targets(view, allowed, queries, scores, targets, ranks[rows])
            if k:
                select_top(view, allowed, queries, scores, Top(top.places[rows], top.scores[rows]))

        map_blocks(rank, len(ranks), *_block_size(view))
        return ranks, top


def _block_size(view: DatasetView) -> tuple[int, int]:
    """In queries and in bytes."""
    rows = max(1, min(_MOST_BLOCK_ROWS, max(_MOST_BLOCK_SCORES // len(view.sites), 8)))
    return rows, rows * len(view.sites) * _BYTES_A_SCORE


def recall_at_10(ranks: Array) -> float | None:
    return float(np.mean(ranks <= 10)) if len(ranks) else None
