"""A fitted model with its live history: the object that `fit` and `load` return."""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import compress, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from wherenext.cluster import open_workers
from wherenext.data.clock import zone_at
from wherenext.data.geo import NO_CELL
from wherenext.data.ids import as_id
from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.history.log import EVERYTHING, NONE
from wherenext.history.queries import NO_TIME, QUESTION, blank_questions, make_queries
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.allowed import Allowed
from wherenext.models.base import Model, TrainingReport
from wherenext.models.registry import entry_of
from wherenext.recommender.answers import Recommendation, describe_answer, top_places
from wherenext.recommender.checkin import Id, Time
from wherenext.recommender.filters import as_list, checked_k, make_allowed
from wherenext.recommender.knowledge import Knowledge
from wherenext.recommender.live import LiveHistory
from wherenext.recommender.modelfile import read_model, write_model

if TYPE_CHECKING:
    import polars as pl

_ROWS_A_BATCH = 100_000


class Recommender(LiveHistory):
    """Every method may be called from many threads at once."""

    def __init__(self, name: str, model: Model, knowledge: Knowledge, report: TrainingReport) -> None:
        super().__init__(knowledge)
        self.name, self.report, self._model = name, report, model

    def __repr__(self) -> str:
        return f"<wherenext {self.name}: {len(self.users):,} users, {len(self._knowledge.catalog):,} places>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the present state, for another process. To keep a model, use `save`."""
        with self._lock:
            weights = type(self._model)(self._model.settings, self._model.weights)
            return Recommender, (self.name, weights, self._knowledge.copy(), self.report)

    @property
    def settings(self) -> dict[str, Any]:
        return self._model.settings.model_dump()

    @property
    def default_only(self) -> str:
        """What `only` is when a query leaves it out."""
        return entry_of(self.name).only

    def recommend(
        self,
        user: Id,
        at: Id | None = None,
        time: Time | None = None,
        k: int = 10,
        *,
        since: Time | None = None,
        only: str | None = None,
        near: tuple[float, float] | None = None,
        within_km: float | None = None,
        categories: Iterable[str] | None = None,
        exclude: Iterable[Id] | None = None,
        reasons: bool = False,
    ) -> list[Recommendation]:
        """The places where the user is likeliest to go next, best first.

        `at` is where they are, since the time `since`; without it, their last check-in is the context.
        `time` is when they want to go; without it, the answer is for their next visit, whenever that comes.
        `only` is "any", "new" or "revisit". `within_km` is measured from `near`, or else from the context.
        """
        k = checked_k(k)
        with self._lock:
            world, catalog = self._knowledge.world, self._knowledge.catalog
            queries = make_queries(world.log, self._question(user, at, time, since))
            allowed = self._allowed(only, near, within_km, categories, exclude)
            top, is_fallback = self._answer(world, queries, allowed, k)
            model = None if is_fallback[0] else self._model
            return describe_answer(model, world, catalog, queries, top, reasons)

    def recommend_many(self, queries: Any, k: int = 10, **filters: Any) -> "pl.DataFrame":
        """Answer a frame or file of (user[, at, time, since]) with one of (query, user, rank, place, score, fallback).

        `query` is the row's number from 0, and `rank` counts from 1. A model that gives probabilities adds
        them as a column. The filters are those of `recommend`.
        """
        import polars as pl

        return pl.concat(self.recommend_batches(queries, k, **filters))

    def recommend_batches(
        self,
        queries: Any,
        k: int = 10,
        *,
        only: str | None = None,
        near: tuple[float, float] | None = None,
        within_km: float | None = None,
        categories: Iterable[str] | None = None,
        exclude: Iterable[Id] | None = None,
        columns: Mapping[str, Any] | None = None,
        ray: str | None = None,
    ) -> Iterator["pl.DataFrame"]:
        """`recommend_many` in pieces, for answers too large to hold. `ray` is the address of a cluster to work on."""
        from wherenext.data.queries import read_queries
        from wherenext.recommender.frames import questions_of

        k, asked = checked_k(k), read_queries(queries, clock=self._knowledge.clock, columns=columns)
        filters = only, near, within_km, as_list(categories), as_list(exclude)
        with self._lock:
            questions = questions_of(self._knowledge, asked)
            self._allowed(*filters)
            rows = max(1, _ROWS_A_BATCH // min(k, len(self._knowledge.catalog)))
        firsts = range(0, max(asked.height, 1), rows)
        jobs = (
            (first, asked["user"].slice(first, rows), questions[first : first + rows], k, filters) for first in firsts
        )
        with open_workers(ray, self) as workers:
            yield from workers.map(Recommender._answer_batch, jobs)

    def warm_up(self) -> None:
        """Compile and load now whatever the first queries would otherwise wait for."""
        place, time, point = self._knowledge.catalog.ids[0], datetime(2024, 1, 1), (51.5, 0.0)
        zone_at(*point)
        # Some people get the model's answer and some the fallback's, so both kinds are asked.
        people = [*self._someone_learned(), "\0nobody"]
        for user in people:
            self.recommend(user, reasons=True)
            self.recommend(user, place, time, since=time, only="new", near=point, exclude=[place], reasons=True)
        questions = np.concatenate([self._question(user, None, None, None) for user in people * 2])
        with self._lock:
            world = self._knowledge.world
            self._answer(world, make_queries(world.log, questions), self._allowed(None, None, None, None, None), 10)

    def save(self, path: PathLike) -> None:
        """Write one file, whole or not at all, that its owner alone may read."""
        with self._lock:
            write_model(path, self.name, self._model, self._knowledge, self.report)

    def _answer_batch(self, first: int, users: "pl.Series", questions: Array, k: int, filters: Any) -> "pl.DataFrame":
        """History may have changed since the questions were read, so their users are looked up now."""
        from wherenext.recommender.frames import answer_frame, user_indices

        with self._lock:
            world, questions["user"] = self._knowledge.world, user_indices(self._knowledge, users)
            top, is_fallback = self._answer(world, make_queries(world.log, questions), self._allowed(*filters), k)
            return answer_frame(
                self._knowledge.catalog, users, first, top, is_fallback, self._model.gives_probabilities
            )

    def _someone_learned(self) -> list[str]:
        with self._lock:
            users, log = self._knowledge.users, self._knowledge.history.log
            questions = blank_questions(len(users), EVERYTHING)
            questions["user"] = list(users.values())
            learned = self._model.knows(make_queries(log, questions)) & (log.by_user.size[questions["user"]] > 0)
            return list(islice(compress(users, learned), 1))

    def _question(self, user: Id, at: Id | None, time: Time | None, since: Time | None) -> Array:
        knowledge = self._knowledge
        index = self._user_index(user)
        place = NONE if at is None else knowledge.catalog.find(as_id(at))
        times = [NO_TIME, 0, NO_TIME, 0]
        if time is not None or since is not None:
            last = knowledge.last_event(index)
            here = place if place != NONE or last is None else last["place"]
            zone = knowledge.catalog.zones[here] if here != NONE else knowledge.catalog.usual_zone
            for position, given in (0, time), (2, since):
                if given is not None:
                    times[position : position + 2] = knowledge.clock.resolve(
                        given, zone, 0 if last is None else int(last["utc_offset"])
                    )
        return np.array([(index, place, EVERYTHING, *times)], QUESTION)

    def _allowed(self, only: str | None, *filters: Any) -> Allowed:
        only = self.default_only if only is None else only
        return make_allowed(self._knowledge.catalog, only, self._model.regional, *filters)

    def _answer(self, world: World, queries: Array, allowed: Allowed, k: int) -> Any:
        if allowed.within_km < math.inf and allowed.centre_cell == NO_CELL:
            places = queries["place"]
            if (places == NONE).any() or (world.sites["cell"][places] == NO_CELL).any():
                raise InputError("within_km needs a point to measure from: give near, or an at that has coordinates.")
        return top_places(self._model, world, queries, allowed, k)


def load(path: PathLike) -> Recommender:
    """Open a file written by `save`. A damaged or newer one raises `ModelFileError`."""
    return Recommender(*read_model(path))
