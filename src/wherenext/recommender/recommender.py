"""A fitted model with its live history: the object that `fit` and `load` return."""

import math
import threading
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import compress, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from wherenext.cluster import open_workers
from wherenext.dataset.catalog import ERASED, LISTED, Place
from wherenext.dataset.categories import ROUTINE, split_categories
from wherenext.dataset.dataset import Dataset, Point
from wherenext.dataset.events import NONE
from wherenext.dataset.search import busiest_first, matching, nearest_first
from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.forks import before_polars
from wherenext.geo import NO_CELL
from wherenext.io.ids import as_id
from wherenext.jit import Array
from wherenext.models.base import Model, TrainingReport
from wherenext.models.filters import Allowed
from wherenext.models.ranker.model import timing_network
from wherenext.models.ranker.timing import bin_chances
from wherenext.models.registry import entry_of
from wherenext.opening_times import checked_hours
from wherenext.recommender.answers import Recommendation, answer_many, answer_one
from wherenext.recommender.arguments import (
    Filters,
    as_list,
    checked_k,
    checked_place,
    checked_point,
    checked_words,
    make_allowed,
)
from wherenext.recommender.checkin import Checker, Checkin, Id, Time, Visit, local_time, optional_label, optional_point
from wherenext.recommender.model_file import Contents, write_model
from wherenext.recommender.questions import Question, make_queries
from wherenext.recommender.timing import Timing

if TYPE_CHECKING:
    import polars as pl

    from wherenext.io.checkins import Checkins
    from wherenext.io.clock import Clock

_ROWS_A_BATCH = 100_000
_REACH_KM = 5, 25
_VARIETY = 3  # categories


class Recommender:
    """Answers queries, and takes in check-ins and edits. Every method may be called from many threads at once.

    Attributes:
        name: The model's name, such as "ranker".
        report: How training went.
    """

    def __init__(self, name: str, model: Model, dataset: Dataset, report: TrainingReport) -> None:
        self.name, self.report, self._model, self._dataset = name, report, model, dataset
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"<wherenext {self.name}: {len(self.users):,} users, {len(self._dataset.catalog.index):,} places>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the present state, for another process. To keep a model, use `save`."""
        with self._lock:
            weights = type(self._model)(self._model.settings, self._model.weights)
            return Recommender, (self.name, weights, self._dataset.copy(), self.report)

    # Asking

    def recommend(
        self,
        user: Id,
        at: Id | Point | None = None,
        time: Time | None = None,
        k: int | None = None,
        *,
        since: Time | None = None,
        only: str | None = None,
        near: Point | None = None,
        within_km: float | None = None,
        categories: Iterable[str] | None = None,
        exclude_categories: Iterable[str] | None = None,
        per_category: int | None = None,
        exclude: Iterable[Id] | None = None,
        among: Iterable[Id] | None = None,
        include_at: bool | None = None,
        reasons: bool = False,
    ) -> list[Recommendation]:
        """The places where the user is likeliest to go next.

        Args:
            user: Whom to answer for. Someone unknown gets an answer marked `fallback`.
            at: Where they are, as a place's id or a (lat, lon). By default, their last check-in.
            time: When they want to go. By default, whenever they next do. A place that is shut then is not offered.
            k: How many places. By default ten, or all of `among`.
            since: When they arrived where they are.
            only: "any", "new" or "revisit". By default, `default_only`.
            near: Keep to the region around this (lat, lon).
            within_km: Keep to a circle around `near`, or else around where they are.
            categories: Keep to these. "Restaurant" finds every kind of one, and "Food" the whole group.
            exclude_categories: Leave these out, in the same way.
            per_category: At most so many places of one category.
            exclude: Never offer these places.
            among: Rank these places and no others.
            include_at: Whether the answer may be `at` itself. By default only for a model of trips.
            reasons: Whether to say why, where the model can.

        Returns:
            The places, best first.

        Example:
            >>> [each.place for each in model.recommend("42", at="p17", time="2024-07-05 18:00", k=3)]
        """
        filters = Filters.of(
            only, near, within_km, categories, exclude, among, include_at, exclude_categories, per_category
        )
        k = filters.count(k)
        with self._lock:
            queries = self._queries([self._question(user, at, time, since)], filters.includes_at)
            return answer_one(self._model, self._dataset, queries, self._allowed(filters, queries), filters, k, reasons)

    def suggest(
        self, user: Id, at: Id | Point | None = None, time: Time | None = None, k: int = 5, **options: Any
    ) -> list[Recommendation]:
        """New places that one would choose to go to: open then, within reach and varied, with reasons.

        It is `recommend` with `only="new"`, `exclude_categories=["Routine"]`, `per_category=2`, `reasons=True`, and
        `within_km` of 5, or of 25 if that leaves the list short. Asking for `categories` lifts the second and third.

        Args:
            user: As for `recommend`.
            at: As for `recommend`.
            time: As for `recommend`.
            k: How many places.
            **options: Any of `recommend`'s, in place of the preset's. `exclude_categories` adds to it.

        Returns:
            The places, best first.

        Example:
            >>> model.suggest("42", at=(40.714, -73.961), time="2024-07-06 19:00")
        """
        given = {name: value for name, value in options.items() if value is not None}
        preset: dict[str, Any] = {"only": "new", "reasons": True}
        with self._lock:
            if not given.get("categories"):
                given["exclude_categories"] = [*as_list(given.get("exclude_categories", ())), ROUTINE]
                # A chain's own shops are all of one kind, and there is nothing to vary.
                preset["per_category"] = None if 0 < len(self._dataset.catalog.categories) < _VARIETY else 2
            is_located = "near" in given or self._is_located(user, at)
            for km in _REACH_KM if is_located and not given.keys() & {"within_km", "among"} else [None]:
                preset["within_km"] = km
                if len(answers := self.recommend(user, at, time, k, **preset | given)) == k:
                    break
            return answers

    def when(self, user: Id, at: Id | Point | None = None, *, since: Time | None = None) -> Timing:
        """When the user will next go somewhere, counted from their arrival where they are.

        Args:
            user: Whom to answer for.
            at: Where they are. By default, their last check-in.
            since: When they arrived there.

        Returns:
            The distribution, up to seven days.

        Example:
            >>> model.when("42").chance_within(timedelta(hours=24))
        """
        with self._lock:
            question = self._question(user, at, None, since)
            queries = self._queries([question])
            chances, query = bin_chances(timing_network(self._model), self._dataset.view, queries)[0], queries[0]
        is_dated = question.since is not None or (query["has_past"] and not query["adds_visit"])
        arrival = query["since"] if question.since is None else query["arrival"]
        return Timing(local_time(arrival, query["local_since"]) if is_dated else None, not query["has_past"], chances)

    def recommend_many(self, queries: Any, k: int | None = None, **options: Any) -> "pl.DataFrame":
        """Answer many queries at once.

        Args:
            queries: A frame or file of user[, at, time, since]. In place of `at` it may have lat and lon.
            k: How many places for each.
            **options: Those of `recommend_batches`.

        Returns:
            A frame of query (the row's number from 0), user, rank (from 1), place, score and fallback, and probability
            if the model gives one.

        Example:
            >>> model.recommend_many(pl.DataFrame({"user": model.users}), k=5, only="new")
        """
        import polars as pl

        return pl.concat(self.recommend_batches(queries, k, **options))

    def recommend_batches(
        self,
        queries: Any,
        k: int | None = None,
        *,
        columns: Mapping[str, Any] | None = None,
        ray: str | None = None,
        **filters: Any,
    ) -> Iterator["pl.DataFrame"]:
        """`recommend_many` in pieces, for answers too large to hold.

        Args:
            queries: As for `recommend_many`.
            k: How many places for each.
            columns: Maps our column names to those of `queries`.
            ray: The address of a cluster to work on.
            **filters: The keywords of `recommend` from `only` to `include_at`.

        Yields:
            Frames, in order of query.

        Example:
            >>> sum(len(frame) for frame in model.recommend_batches("queries.csv"))
        """
        from wherenext.io.queries import read_queries
        from wherenext.recommender.frames import questions_of

        before_polars()
        chosen, clock = Filters.of(**filters), self._dataset.clock
        k, questions = chosen.count(k), questions_of(clock, read_queries(queries, clock=clock, columns=columns))
        rows = max(1, _ROWS_A_BATCH // min(k, len(self._dataset.catalog)))
        jobs = ((first, questions[first : first + rows], k, chosen) for first in range(0, len(questions) or 1, rows))
        with open_workers(ray, self) as workers:
            yield from workers.map(Recommender._answer_batch, jobs)

    # Check-ins

    def observe(
        self,
        user: Id,
        place: Id | Point,
        time: Time,
        *,
        left: Time | None = None,
        lat: float | None = None,
        lon: float | None = None,
        category: str | None = None,
    ) -> bool:
        """Record a check-in, late or not. It counts for its own user from the next query on.

        Args:
            user: Who, known or not.
            place: A place's id, known or not. A (lat, lon) finds the place there, or makes a private one.
            time: When they arrived. It may not be in the future.
            left: When they left, if they have.
            lat: With `lon` and `category`, what the check-in says of its place. A majority settles a disagreement.
            lon: See `lat`.
            category: See `lat`.

        Returns:
            False if the check-in was known already. Its `left` is still taken.

        Example:
            >>> model.observe("42", "p17", "2024-07-05 17:10")
        """
        with self._lock:
            return self.observe_checked(Checker(self._dataset).check(user, place, time, lat, lon, category, left))

    def observe_many(self, checkins: "Checkins") -> int:
        """Record many check-ins. History is rebuilt in one go, which suits thousands or millions, but not a handful.

        Args:
            checkins: What `read_checkins` gave.

        Returns:
            How many were new.

        Example:
            >>> model.observe_many(wn.read_checkins("today.csv"))
        """
        if not hasattr(checkins, "visits"):
            raise InputError("observe_many takes what read_checkins gives. Read the file or frame with that first.")
        before_polars()
        with self._lock:
            Checker(self._dataset).check_many(checkins)
            before = self._dataset.history.log.by_user.size.sum()
            self._dataset.extend(checkins)
            return int(self._dataset.history.log.by_user.size.sum() - before)

    def retract(self, user: Id, place: Id, time: Time) -> bool:
        """Take one check-in back.

        Args:
            user: Whose it was.
            place: Where.
            time: When, as it was observed or as `history` shows it.

        Returns:
            False if there was no such check-in.

        Example:
            >>> model.retract("42", "p17", "2024-07-05 17:10")
        """
        with self._lock:
            if (seconds := self.find_checkin(user, place, time)) is not None:
                self._dataset.retract(as_id(user), as_id(place), seconds)
            return seconds is not None

    def forget(self, user: Id) -> int:
        """Erase a person's id, check-ins and friendships, and the places that only they went to.

        Args:
            user: Whom to forget.

        Returns:
            How many check-ins they had.

        Example:
            >>> model.forget("42")
        """
        with self._lock:
            self._model.forget(self._user_index(user))
            return self._dataset.forget(as_id(user))

    def history(self, user: Id) -> "pl.DataFrame":
        """A person's check-ins, oldest first.

        Args:
            user: Whose.

        Returns:
            A frame of user, place, time, name, category, lat, lon, local_time and left.

        Example:
            >>> model.history("42").tail(3)
        """
        from wherenext.recommender.frames import trail_frame

        before_polars()
        with self._lock:
            return trail_frame(self._dataset.catalog, as_id(user), self._dataset.history.trail(self._user_index(user)))

    def visits(self, user: Id, k: int | None = None) -> list[Visit]:
        """The user's last `k` check-ins, or all of them, oldest first. For example, `model.visits("42", 1)`."""
        with self._lock:
            events = self._dataset.history.trail(self._user_index(user), None if k is None else checked_k(k))
            rows = events[["place", "time", "utc_offset", "stay"]].tolist()
            return [Visit.of(self._dataset.catalog, *row) for row in rows]

    def checkin_count(self, user: Id) -> int:
        """How many check-ins the user has. For example, `model.checkin_count("42")`."""
        with self._lock:
            index = self._user_index(user)
            return 0 if index == NONE else int(self._dataset.history.log.by_user.size[index])

    @property
    def users(self) -> list[str]:
        """Everyone with a check-in, in order of id."""
        with self._lock:
            counts = self._dataset.history.log.by_user.size
            return sorted(user for user, index in self._dataset.users.items() if counts[index])

    # Places

    def place(self, place: Id) -> Place:
        """What is known of a place, private or not. For example, `model.place("p17").category`."""
        with self._lock:
            return self._dataset.describe([self._dataset.catalog.find(as_id(place))])[0]

    def has_place(self, place: Id) -> bool:
        """Whether a place is known, private or not. For example, `model.has_place("p17")`."""
        return as_id(place) in self._dataset.catalog.index

    def set_place(
        self,
        place: Id,
        *,
        name: str | None = None,
        lat: float | None = None,
        lon: float | None = None,
        category: str | list[str] | None = None,
        hours: str | None = None,
        public: bool | None = None,
        closed: bool | None = None,
    ) -> Place:
        """Change what is given and keep the rest. What is set here outranks any check-in.

        Args:
            place: Its id. An unknown place is added if a name, point or category is given.
            name: What it is called.
            lat: With `lon`, where it is. The local times of its check-ins follow.
            lon: See `lat`.
            category: What kind of place it is, or several with the main one first.
            hours: Its opening hours in OpenStreetMap's syntax. Empty text removes them.
            public: True offers it to everyone, and False only to those who have been there.
            closed: True never offers it.

        Returns:
            The place as it now is.

        Example:
            >>> model.set_place("p17", closed=True)
        """
        place, point, times = as_id(place), optional_point(lat, lon), checked_hours(hours or "")
        flags = {flag: value for flag, value in {"public": public, "closed": closed}.items() if value is not None}
        for flag, value in flags.items():
            if value not in (True, False):
                raise InputError(f"{flag} must be True or False, not {value!r}.")
        with self._lock:
            catalog = self._dataset.catalog
            is_described = name is not None or point is not None or category is not None
            index = self._dataset.place_index(place, came_live=False) if is_described else catalog.find(place)
            facts = catalog.facts[index]
            if point is not None:
                self._dataset.move_place(index, point)
                facts["point_votes"] = LISTED
            if name is not None:
                catalog.names[index] = optional_label(name)
            if category is not None:
                facts["category"], facts["category_votes"] = catalog.category_code(optional_label(category)), LISTED
            if times:
                catalog.hours[index] = times
            elif hours is not None:
                catalog.hours.pop(index, None)
            for flag, value in flags.items():
                facts[flag] = value
            catalog.refresh(slice(index, index + 1), renamed=True)
            return self.place(place)

    def search_places(
        self, text: Id = "", k: int = 10, *, near: Point | None = None, user: Id | None = None
    ) -> list[Place]:
        """Find places that are not private.

        Args:
            text: A place's id, or words of its name and category.
            k: How many at most.
            near: A (lat, lon). The nearest then come first, and otherwise the most visited.
            user: Include the private places where this person has been.

        Returns:
            The places, in that order.

        Example:
            >>> model.search_places("coffee", near=(40.73, -73.99))
        """
        text, k, point = checked_words(text), checked_k(k), None if near is None else checked_point(near)
        with self._lock:
            dataset, viewer = self._dataset, NONE if user is None else self._user_index(user)
            index = dataset.catalog.index.get(text)
            exact = [] if index is None or not dataset.visible([index], viewer)[0] else [index]
        bands = busiest_first(dataset, viewer) if point is None else nearest_first(dataset, viewer, point)
        others = (place for place in matching(dataset, self._locked(bands), text) if place not in exact)
        found = [*exact, *islice(others, k - len(exact))]  # Matching takes no lock, and so holds up no query.
        with self._lock:
            return [place for place in self._dataset.describe(found) if place.place != ERASED]

    @property
    def place_ids(self) -> list[str]:
        """Every place, private and closed ones too."""
        with self._lock:
            return list(self._dataset.catalog.index)

    @property
    def categories(self) -> list[str]:
        """The categories that places have, in order."""
        with self._lock:
            catalog = self._dataset.catalog
            labels = compress(catalog.category_names, catalog.categories_in_use())
            return sorted({name for label in labels for name in split_categories(label)})

    @property
    def hidden_place_count(self) -> int:
        """How many places are private, and so are offered only to those who have been there."""
        with self._lock:
            return len(self._dataset.catalog.index) - int(self._visible(None).sum())

    # The model

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that the model was fitted with."""
        return self._model.settings.model_dump()

    @property
    def default_only(self) -> str:
        """What `only` is when a query leaves it out."""
        return entry_of(self.name).only

    def save(self, path: PathLike) -> None:
        """Write the model with its present history: one file, whole or not at all, that its owner alone may read.

        Args:
            path: Where.

        Example:
            >>> model.save("city.wherenext")
        """
        with self._lock:
            write_model(path, Contents(self.name, self.settings, self._dataset, self._model, self.report))

    # For a service that is built on a recommender

    @property
    def notes(self) -> dict[str, Any]:
        """JSON that is saved with the model, such as how far into a store's log it has read."""
        return self._dataset.notes

    @property
    def clock(self) -> "Clock":
        """How times are read: `lacks_zone` says that they must come with none."""
        return self._dataset.clock

    def find_checkin(self, user: Id, place: Id, time: Time) -> int | None:
        """The Unix time of the check-in that `retract` would take back, or None if there is none."""
        with self._lock:
            return Checker(self._dataset).find(user, place, time)

    def friends_of(self, user: Id) -> list[str]:
        """The ids of this person's friends, in order."""
        with self._lock:
            index, dataset = self._user_index(user), self._dataset
            friends = [] if index == NONE else dataset.view.friends.of(index).tolist()
            return sorted(str(dataset.user_ids[friend]) for friend in friends)

    def places_erased_with(self, user: Id) -> list[str]:
        """The places that `forget` would erase along with this user."""
        with self._lock:
            index = self._dataset.catalog.index
            return [place for place in self.places_only_of(user) if not self._dataset.is_operators([index[place]])[0]]

    def baseline(self) -> "Recommender":
        """`frequent`, answering from this recommender's live history."""
        entry = entry_of("frequent")
        baseline = Recommender("frequent", entry.family(entry.settings({}), {}), self._dataset, self.report)
        baseline._lock = self._lock
        return baseline

    def check(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[Checkin]:
        """Read each row of `observe`'s arguments, or raise its error, without recording anything."""
        checker = Checker(self._dataset)
        for row in rows:
            with self._lock:
                checkin = checker.check(**row)
            yield checkin

    def observe_checked(self, checkin: Checkin) -> bool:
        """`observe` for what `check` gave, here or on another recommender. It cannot fail."""
        with self._lock:
            return checkin.record(self._dataset)

    @property
    def people(self) -> list[str]:
        """The users, and those who are known only as someone's friend."""
        with self._lock:
            return list(self._dataset.users)

    def search_users(self, prefix: Id = "", k: int = 10) -> dict[str, int]:
        """Users whose id starts so, with their numbers of check-ins: an exact match first, then the busiest."""
        k, prefix = checked_k(k), checked_words(prefix)
        with self._lock:
            ids, counts = self._dataset.user_ids, self._dataset.history.log.by_user.size
            indices = np.array([index for user, index in self._dataset.users.items() if user.startswith(prefix)], int)
            matches = (str(ids[index]) for index in indices[np.argsort(-counts[indices], kind="stable")[:k]])
            found = {user: self.checkin_count(user) for user in [prefix] * bool(prefix) + list(matches)}
        return dict(islice(((user, count) for user, count in found.items() if count), k))

    def has_friends(self, user: Id) -> bool:
        """Whether anyone is this person's friend."""
        return bool(self.friends_of(user))

    def places_only_of(self, user: Id) -> list[str]:
        """The places where this user has been and nobody else has."""
        with self._lock:
            history, ids = self._dataset.history, self._dataset.catalog.ids
            places = np.unique(history.trail(self._user_index(user))["place"])
            return [ids[place] for place in places[history.visitor_counts(places) == 1].tolist()]

    def may_see(self, place: Id, user: Id | None = None) -> bool:
        """Whether the place is known, and either not private or one where this user has been."""
        with self._lock:
            index = self._dataset.catalog.index.get(as_id(place))
            return index is not None and bool(self._visible(user, [index])[0])

    def public_points(self, k: int, near: Point | None = None) -> Array:
        """The (lat, lon) of the most visited places that are open to everyone, within 100 km of `near`."""
        k, point = checked_k(k), None if near is None else checked_point(near)
        with self._lock:
            facts, points = self._dataset.catalog.facts, np.zeros((0, 2))
            for places in busiest_first(self._dataset, NONE, point):
                shown = facts[places[~facts["closed"][places] & ~np.isnan(facts["lat"][places])][: k - len(points)]]
                if len(points := np.r_[points, np.c_[shown["lat"], shown["lon"]]]) == k:
                    break
            return points

    def was_visited(self, place: Id) -> bool:
        """Whether anyone has ever checked in at this known place, even someone since forgotten."""
        with self._lock:
            catalog = self._dataset.catalog
            return self.has_place(place) and bool(catalog.facts["visited"][catalog.find(as_id(place))])

    def mark_visited(self, places: Iterable[Id]) -> None:
        """Note that these places have had visitors whom history no longer shows."""
        with self._lock:
            catalog = self._dataset.catalog
            catalog.facts["visited"][[catalog.find(as_id(place)) for place in places]] = True

    def warm_up(self) -> None:
        """Compile and load now whatever the first queries would otherwise wait for."""
        with self._lock:
            everyone = [Question(user) for user in islice(self._dataset.users, 1000)]
            learned = list(islice(compress(everyone, self._model.knows(self._queries(everyone))), 1))
            # Some people get the model's answer and some the fallback's, so both kinds are asked.
            for question in *learned, Question("\0nobody"):
                self.recommend(question.user, (51.5, 0.0), datetime(2024, 1, 1), reasons=True)
            self._visible(None, [])
            self.when("\0nobody")

    def _answer_batch(self, first: int, questions: list[Question], k: int, filters: Filters) -> "pl.DataFrame":
        from wherenext.recommender.frames import answer_frame

        with self._lock:
            queries, catalog = self._queries(questions, filters.includes_at, first), self._dataset.catalog
            allowed = self._allowed(filters, queries, first)
            answers = answer_many(self._model, self._dataset, queries, allowed, filters, k)
            users = [question.user for question in questions]
            return answer_frame(catalog, users, first, *answers, self._model.gives_probabilities)

    def _question(self, user: Id, at: Any, time: Time | None, since: Time | None) -> Question:
        read = self._dataset.clock.read
        times = None if time is None else read(time), None if since is None else read(since)
        return Question(as_id(user), None if at is None else checked_place(at), *times)

    def _queries(self, questions: list[Question], include_at: bool | None = None, first: int | None = None) -> Array:
        return make_queries(self._dataset, questions, len(questions), include_at, self._model.context_km, first)

    def _allowed(self, filters: Filters, queries: Array, first: int | None = None) -> Allowed:
        def visible(places: Array) -> Array:
            """A batch is the operator's own, and sees every category."""
            return self._dataset.visible(places, int(queries["user"][0])) if len(queries) == 1 else places >= 0

        allowed = make_allowed(self._dataset.catalog, filters, self.default_only, self._model.regional, visible)
        if allowed.within_km < math.inf and allowed.centre_cell == NO_CELL and (queries["cell"] == NO_CELL).any():
            problem = "within_km needs a point to measure from: give near, or an at that has coordinates."
            number = int(np.argmax(queries["cell"] == NO_CELL))
            raise InputError(problem if first is None else f"Query {first + number}: {problem}")
        return allowed

    def _is_located(self, user: Id, at: Any) -> bool:
        if at is None:
            last = self._dataset.last_event(self._user_index(user))
            return last is not None and self._dataset.catalog.point(last["place"]) is not None
        where, catalog = checked_place(at), self._dataset.catalog
        return not isinstance(where, str) or catalog.point(catalog.find(where)) is not None

    def _locked(self, bands: Iterator[Array]) -> Iterator[Array]:
        """Holds the lock while each is made, and not while it is used."""
        while True:
            with self._lock:
                band = next(bands, None)
            if band is None:
                return
            yield band

    def _user_index(self, user: Id) -> int:
        return self._dataset.users.get(as_id(user), NONE)

    def _visible(self, user: Id | None, places: Any = None) -> Array:
        places = np.arange(len(self._dataset.catalog)) if places is None else places
        return self._dataset.visible(places, NONE if user is None else self._user_index(user))
