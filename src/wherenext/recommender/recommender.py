"""A fitted model with its live history: the object that `fit` and `load` return."""

import math
import threading
from collections.abc import Iterable, Iterator
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from wherenext.data.clock import zone_at
from wherenext.data.geo import NO_CELL
from wherenext.data.ids import as_id
from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.history.log import EVERYTHING, NONE
from wherenext.history.queries import NO_TIME, QUESTION, make_queries
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.allowed import Allowed
from wherenext.models.base import Model, TrainingReport
from wherenext.models.registry import entry_of
from wherenext.recommender.answers import Recommendation, describe_answer, top_places
from wherenext.recommender.catalog import Place
from wherenext.recommender.filters import checked_k, checked_point, make_allowed
from wherenext.recommender.knowledge import Knowledge
from wherenext.recommender.modelfile import read_model, write_model

if TYPE_CHECKING:
    import polars as pl

Id = str | int
Time = date | str | float

_ROWS_A_BATCH = 100_000


class Recommender:
    """Every method may be called from many threads at once."""

    def __init__(self, name: str, model: Model, knowledge: Knowledge, report: TrainingReport) -> None:
        self.name, self.report = name, report
        self._model, self._knowledge = model, knowledge
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"<wherenext {self.name}: {len(self.users):,} users, {len(self._knowledge.catalog):,} places>"

    @property
    def settings(self) -> dict[str, Any]:
        return self._model.settings.model_dump()

    @property
    def users(self) -> list[str]:
        """Everyone with a check-in, in order of id."""
        with self._lock:
            counts = self._knowledge.history.log.by_user.size
            return sorted(user for user, index in self._knowledge.users.items() if counts[index])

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

        `query` is the row's number from 0, and `rank` counts from 1. The filters are those of `recommend`.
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
    ) -> Iterator["pl.DataFrame"]:
        """`recommend_many` in pieces, for answers too large to hold."""
        from wherenext.data.queries import read_queries
        from wherenext.recommender.frames import answer_frame, questions_of

        k, asked = checked_k(k), read_queries(queries, clock=self._knowledge.clock)
        with self._lock:
            questions = questions_of(self._knowledge, asked)
            allowed = self._allowed(only, near, within_km, categories, exclude)
            rows = max(1, _ROWS_A_BATCH // min(k, len(self._knowledge.catalog)))
        for first in range(0, max(asked.height, 1), rows):
            with self._lock:
                world = self._knowledge.world
                answers = self._answer(world, make_queries(world.log, questions[first : first + rows]), allowed, k)
                frame = answer_frame(self._knowledge.catalog, asked["user"], first, *answers)
            yield frame

    def observe(
        self,
        user: Id,
        place: Id,
        time: Time,
        *,
        lat: float | None = None,
        lon: float | None = None,
        category: str | None = None,
    ) -> bool:
        """Record a check-in, which counts from the next query on. False if it was known already.

        `lat`, `lon` and `category` fill in what is not yet known of the place; `set_place` changes what is.
        """
        user, place, point = as_id(user), as_id(place), _optional_point(lat, lon)
        with self._lock:
            knowledge, catalog = self._knowledge, self._knowledge.catalog
            index = catalog.index.get(place, NONE)
            known = catalog.describe(index) if index != NONE else None
            point = point if known is None or known.lat is None else None
            category = category if known is None or known.category is None else None
            zone = zone_at(*point) if point else catalog.zones[index] if known else None
            seconds, utc_offset = self._resolve(time, zone, knowledge.users.get(user, NONE))
            if known is None or point or category:
                index = self._edit_place(place, point, category=category)
            return knowledge.add_checkin(user, index, seconds, utc_offset)

    def history(self, user: Id) -> "pl.DataFrame":
        """The user's check-ins, oldest first: user, place, time, name, category, lat, lon, local_time."""
        from wherenext.recommender.frames import trail_frame

        with self._lock:
            return trail_frame(self._knowledge, as_id(user))

    def forget(self, user: Id) -> int:
        """Erase the user's id, check-ins and friendships. Returns how many check-ins there were."""
        with self._lock:
            return self._knowledge.forget(as_id(user))

    def place(self, place: Id) -> Place:
        with self._lock:
            return self._knowledge.catalog.describe(self._knowledge.catalog.find(as_id(place)))

    def set_place(
        self,
        place: Id,
        *,
        name: str | None = None,
        lat: float | None = None,
        lon: float | None = None,
        category: str | None = None,
        public: bool | None = None,
        closed: bool | None = None,
    ) -> Place:
        """Change what is given and keep the rest. An unknown place is added if a name, point or category is given."""
        place, point = as_id(place), _optional_point(lat, lon)
        for flag, value in {"public": public, "closed": closed}.items():
            if value not in (None, True, False):
                raise InputError(f"{flag} must be True or False, not {value!r}.")
        with self._lock:
            if name is None and point is None and category is None:
                self._knowledge.catalog.find(place)
            self._edit_place(place, point, name, category, public, closed)
            return self.place(place)

    def save(self, path: PathLike) -> None:
        """Write one file, whole or not at all, that its owner alone may read."""
        with self._lock:
            write_model(path, self.name, self._model, self._knowledge, self.report)

    def _question(self, user: Id, at: Id | None, time: Time | None, since: Time | None) -> Array:
        knowledge = self._knowledge
        index = knowledge.users.get(as_id(user), NONE)
        place = NONE if at is None else knowledge.catalog.find(as_id(at))
        times = [NO_TIME, 0, NO_TIME, 0]
        if time is not None or since is not None:
            last = knowledge.last_event(index)
            here = place if place != NONE or last is None else last["place"]
            zone = knowledge.catalog.zones[here] if here != NONE else knowledge.catalog.usual_zone
            for position, given in (0, time), (2, since):
                if given is not None:
                    times[position : position + 2] = self._resolve(given, zone, index)
        return np.array([(index, place, EVERYTHING, *times)], QUESTION)

    def _resolve(self, time: Time, zone: str | None, user: int) -> tuple[int, int]:
        last = self._knowledge.last_event(user)
        return self._knowledge.clock.resolve(time, zone, 0 if last is None else int(last["utc_offset"]))

    def _allowed(self, only: str | None, *filters: Any) -> Allowed:
        only = entry_of(self.name).only if only is None else only
        return make_allowed(self._knowledge.catalog, only, self._model.regional, *filters)

    def _answer(self, world: World, queries: Array, allowed: Allowed, k: int) -> Any:
        if allowed.within_km < math.inf and allowed.centre_cell == NO_CELL:
            places = queries["place"]
            if (places == NONE).any() or (world.sites["cell"][places] == NO_CELL).any():
                raise InputError("within_km needs a point to measure from: give near, or an at that has coordinates.")
        return top_places(self._model, world, queries, allowed, k)

    def _edit_place(
        self,
        place: str,
        point: tuple[float, float] | None,
        name: str | None = None,
        category: str | None = None,
        public: bool | None = None,
        closed: bool | None = None,
    ) -> int:
        catalog = self._knowledge.catalog
        index = catalog.index[place] if place in catalog.index else self._knowledge.add_place(place)
        facts = catalog.facts[index]
        if point is not None:
            (facts["lat"], facts["lon"]), catalog.zones[index] = point, zone_at(*point)
        if name is not None:
            catalog.names[index] = str(name).strip() or None
        if category is not None:
            facts["category"] = catalog.category_code(str(category).strip() or None)
        for flag, value in {"public": public, "closed": closed}.items():
            if value is not None:
                facts[flag] = value
        catalog.refresh(slice(index, index + 1))
        return index


def _optional_point(lat: float | None, lon: float | None) -> tuple[float, float] | None:
    """As in a file, empty coordinates and (0, 0) mean that they are not known."""
    if all(value is None or value != value for value in (lat, lon)):
        return None
    point = checked_point((lat, lon))
    return None if point == (0, 0) else point


def load(path: PathLike) -> Recommender:
    """Open a file written by `save`. A damaged or newer one raises `ModelFileError`."""
    return Recommender(*read_model(path))
