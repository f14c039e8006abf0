"""What every model provides, and the one blocked path from scores to answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from wherenext.history.queries import Examples
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.allowed import Allowed
from wherenext.models.selection import Top, rank_targets, select_top
from wherenext.models.settings import Settings
from wherenext.parallel import map_blocks
from wherenext.progress import Progress

Weights = dict[str, Array]
Shapes = dict[str, tuple[int, ...]]

_MOST_BLOCK_ROWS = 256
_MOST_BLOCK_SCORES = 1 << 25


@dataclass(frozen=True)
class Validation:
    """Held-out examples, and the world in which they are asked."""

    world: World
    examples: Examples
    allowed: Allowed
    events: Array = field(default_factory=lambda: np.zeros(0, np.int32))  # every held-out check-in, asked for or not


@dataclass(frozen=True)
class Task:
    """What to learn from. `newest` holds examples to learn as well, once validation has served its purpose."""

    world: World
    user_count: int
    examples: Examples
    validation: Validation
    newest: Examples | None
    seed: int
    progress: Progress

    def everything(self) -> Examples:
        return (
            Examples(*map(np.concatenate, zip(self.examples, self.newest, strict=True)))
            if self.newest
            else self.examples
        )


@dataclass(frozen=True)
class TrainingReport:
    """How training went. The recall was measured before the validation check-ins were learned."""

    validation_queries: int = 0
    validation_recall: float | None = None
    epochs: int | None = None
    note: str | None = None


class Model(ABC):
    Settings: ClassVar[type[Settings]] = Settings
    gives_probabilities: ClassVar[bool] = False  # whether each score is the chance of being the next visit
    answers_strangers: ClassVar[bool] = False  # whether it needs no fallback for users whom it does not know
    needs_time_order: ClassVar[bool] = False  # whether it must learn from check-ins replayed in order

    def __init__(self, settings: Any, weights: Weights) -> None:
        self.settings, self.weights = settings, weights

    @classmethod
    @abstractmethod
    def fit(cls, settings: Any, task: Task) -> tuple[Self, TrainingReport]: ...

    @abstractmethod
    def top(self, world: World, queries: Array, allowed: Allowed, k: int) -> Top: ...

    @abstractmethod
    def ranks(self, world: World, examples: Examples, allowed: Allowed) -> Array:
        """The rank of each target from 1, or MISS."""

    @abstractmethod
    def is_sound(self, user_count: int, place_count: int) -> bool:
        """Whether weights read from a file fit these settings and counts, so that kernels may trust them."""

    def knows(self, queries: Array) -> Array:
        """Which queries are from users whom the model can speak for."""
        return np.ones(len(queries), bool)

    def reasons(self, world: World, queries: Array, places: Array, category_names: list[str]) -> list[tuple[str, ...]]:
        """Why each of the places suits the one query in `queries`, in plain words, where the model can say."""
        return [()] * len(places)

    @property
    def regional(self) -> bool:
        """Whether the model keeps to the 3 × 3 cells around the current place."""
        return bool(getattr(self.settings, "regional", False))


class DenseModel(Model):
    """A model that scores every place. It does so in blocks, so memory never grows as queries × places."""

    @abstractmethod
    def scores(self, world: World, queries: Array) -> Array:
        """One row a query and one column a place; higher is better."""

    def top(self, world: World, queries: Array, allowed: Allowed, k: int) -> Top:
        top = Top.empty(len(queries), k)

        def select(rows: slice) -> None:
            scores = self.scores(world, queries[rows])
            select_top(world, allowed, queries[rows], scores, Top(top.places[rows], top.scores[rows]))

        map_blocks(select, len(queries), _block_rows(world))
        return top

    def ranks(self, world: World, examples: Examples, allowed: Allowed) -> Array:
        ranks = np.empty(len(examples.targets), np.int32)

        def rank(rows: slice) -> None:
            queries, targets = examples.take(rows)
            rank_targets(world, allowed, queries, self.scores(world, queries), targets, ranks[rows])

        map_blocks(rank, len(ranks), _block_rows(world))
        return ranks


def _block_rows(world: World) -> int:
    return max(1, min(_MOST_BLOCK_ROWS, _MOST_BLOCK_SCORES // len(world.sites)))


def recall_at_10(ranks: Array) -> float | None:
    return float(np.mean(ranks <= 10)) if len(ranks) else None
