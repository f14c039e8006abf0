"""A folder of regions behind the methods of one recommender."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wherenext.cluster import open_workers
from wherenext.dataset.catalog import Place
from wherenext.dataset.categories import is_standard, matching_labels
from wherenext.dataset.dataset import Dataset, Point
from wherenext.dataset.events import NO_TIME
from wherenext.errors import InputError
from wherenext.files import PathLike
from wherenext.geo import cell_of
from wherenext.io.checkins import Checkins
from wherenext.io.clock import Clock
from wherenext.io.ids import as_id
from wherenext.io.queries import read_queries
from wherenext.jit import Array
from wherenext.models.base import Model
from wherenext.models.registry import DEFAULT_MODEL
from wherenext.recommender.arguments import Filters, checked_k, checked_place, checked_point, checked_words
from wherenext.recommender.checkin import Checker, Checkin, Id, Time, optional_point
from wherenext.recommender.frames import questions_of
from wherenext.recommender.questions import Question
from wherenext.recommender.recommender import Recommender
from wherenext.regions.division import box_numbers
from wherenext.regions.folder import Folder
from wherenext.regions.lending import label_rows, lent, place_rows
from wherenext.regions.region import PERSON, PLACE, USER

_ROWS_A_BATCH = 2_000_000  # A batch opens each of its regions once, so batches are large.
_QUERIES_A_JOB = 20_000  # whose trails are held at once


class _Share(NamedTuple):
    """The queries that one region answers, and what it borrows for them."""

    region: int
    rows: list[int]
    travellers: dict[str, list[int]]  # with the regions of their check-ins
    public: pl.DataFrame | None


class RegionalRecommender(Recommender):
    """What `load` gives for a folder. A query goes to the region where the user is, and their trail goes with it."""

    def __init__(self, folder: Folder) -> None:
        self.name, self.report, self._folder, self._lock = DEFAULT_MODEL, folder.index.report, folder, threading.RLock()

    def __repr__(self) -> str:
        return f"<wherenext {self.name}: {len(self._folder.regions):,} regions in {self._folder.path}>"

    @property
    def _model(self) -> Model:  # type: ignore[override]
        with self._lock:
            return self._folder.open(0)._model

    @property
    def _dataset(self) -> Dataset:  # type: ignore[override]
        raise InputError(f"{self._folder.path} is a folder of regions, and this needs one model. Give a model file.")

    # Asking

    def recommend(self, user: Id, at: Any = None, *arguments: Any, **options: Any) -> Any:
        return self._ask("recommend", user, at, *arguments, **options)

    def suggest(self, user: Id, at: Any = None, *arguments: Any, **options: Any) -> Any:
        return self._ask("suggest", user, at, *arguments, **options)

    def when(self, user: Id, at: Any = None, **options: Any) -> Any:
        return self._ask("when", user, at, **options)

    def recommend_batches(
        self,
        queries: Any,
        k: int | None = None,
        *,
        columns: Mapping[str, Any] | None = None,
        ray: str | None = None,
        **filters: Any,
    ) -> Iterator[pl.DataFrame]:
        chosen, clock = Filters.of(**filters), self.clock
        k, questions = chosen.count(k), questions_of(clock, read_queries(queries, clock=clock, columns=columns))

        def jobs(first: int, asked: list[Question]) -> Iterator[tuple[Any, ...]]:
            for share in self._shares(asked, chosen):
                region, numbered = self._folder.open(share.region), {first + row: asked[row] for row in share.rows}
                whole = self._folder.newest, self._folder.index.has_trips
                yield region, whole, self._trails(share.travellers), share.public, numbered

        rows = max(1, _ROWS_A_BATCH // k)
        with open_workers(ray, (k, chosen)) as workers:
            for first in range(0, len(questions) or 1, rows):
                with self._lock:
                    answers = pl.concat(list(workers.map(_answer_share, jobs(first, questions[first : first + rows]))))
                yield answers.sort("query", maintain_order=True)

    # Check-ins

    def observe(self, user: Id, place: Id | Point, time: Time, *, left: Time | None = None, **about: Any) -> bool:
        with self._lock:
            return self.observe_checked(next(self.check([dict(about, user=user, place=place, time=time, left=left)])))

    def check(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[Checkin]:
        checker = None
        for row in rows:
            with self._lock:
                user, place = as_id(row["user"]), checked_place(row["place"])
                number = self._owner(place) if isinstance(place, str) else self._region_at(place)
                trails, dataset = self._trails(self._travelling(user, number)), self._folder.open(number)._dataset
                checker = checker or Checker(dataset)
                checker._dataset = dataset  # What it remembers of earlier rows is by id, and so holds in any region.
                with lent(dataset, trails):
                    checkin = checker.check(**row)
            yield checkin

    def observe_checked(self, checkin: Checkin) -> bool:
        with self._lock:
            number = self._owner(checkin.place, optional_point(checkin.lat, checkin.lon))
            with self._folder.changing(number, [checkin.user], [checkin.place]) as region:
                is_new = region.observe_checked(checkin)
            if checkin.lat is not None:
                self._rehouse(number, [checkin.place])
            return is_new

    def observe_many(self, checkins: Checkins) -> int:
        with self._lock:
            if not isinstance(checkins, Checkins):
                return self._folder.open(0).observe_many(checkins)  # which refuses it
            Checker(self._folder.open(0)._dataset).check_many(checkins)
            places, friends, new = checkins.places, checkins.friends, 0
            held = pl.Series(
                [next(iter(found), None) for found in self._folder.holding(PLACE, places["place"].to_list())]
            )
            numbers = held.cast(pl.Int32).fill_null(pl.Series(self._regions_at(*places["lat", "lon"])))
            people = friends["user"].unique().to_list()
            befriended = _inverted(zip(people, self._folder.holding(USER, people), strict=True))
            for number in sorted({*numbers.unique(), *befriended}):
                own = places.filter(numbers == number)
                visits = checkins.visits.join(own.select("place"), on="place", how="semi")
                users = [*visits["user"].unique(), *befriended[number]]
                pairs = friends.filter(pl.col("user").is_in(users) | pl.col("friend").is_in(users))
                with self._folder.changing(number, [*users, *pairs["user"]], own["place"].to_list()) as region:
                    new += region.observe_many(replace(checkins, visits=visits, places=own, friends=pairs))
                self._rehouse(number, own["place"].to_list())
            return new

    def retract(self, user: Id, place: Id, time: Time) -> bool:
        user, place = as_id(user), as_id(place)
        with self._lock, self._folder.changing(self._owner(place), [user], [place]) as region:
            return region.retract(user, place, time)

    def forget(self, user: Id) -> int:
        user, count = as_id(user), 0
        with self._lock:
            for number in self._folder.holding(PERSON, [user])[0]:
                with self._folder.changing(number, [user], self._folder.open(number).places_only_of(user)) as region:
                    count += region.forget(user)
        return count

    def history(self, user: Id) -> pl.DataFrame:
        return self._ask_about("history", user)

    def visits(self, user: Id, k: int | None = None) -> Any:
        return self._ask_about("visits", user, k)

    def checkin_count(self, user: Id) -> int:
        with self._lock:
            trails = self._trails(self._travelling(as_id(user)))
        return 0 if trails is None else trails.height

    @property
    def users(self) -> list[str]:
        return self._ids(USER)["id"].unique().sort().to_list()

    # Places

    def place(self, place: Id) -> Place:
        with self._lock:
            return self._folder.open(self._owner(place)).place(place)

    def has_place(self, place: Id) -> bool:
        with self._lock:
            return bool(self._folder.holding(PLACE, [as_id(place)])[0])

    def set_place(self, place: Id, **changes: Any) -> Place:
        with self._lock:
            number = self._owner(place, optional_point(changes.get("lat"), changes.get("lon")))
            with self._folder.changing(number, places=[as_id(place)]) as region:
                region.set_place(place, **changes)
            self._rehouse(number, [as_id(place)])
            return self.place(place)

    def search_places(
        self, text: Id = "", k: int = 10, *, near: Point | None = None, user: Id | None = None
    ) -> list[Place]:
        """Words are sought in the region of `near`, or else the user's or the largest. Ids are found anywhere."""
        with self._lock:
            filters, exact = Filters.of(near=near), checked_words(text)
            (share,) = self._shares([Question("\0nobody" if user is None else as_id(user))], filters)
            found = self._folder.open(share.region).search_places(text, k, near=near, user=user)
            if self._folder.holding(PLACE, [exact])[0] not in ([], [share.region]) and self.may_see(exact, user):
                found = [self.place(exact), *found][:k]
            return found

    @property
    def place_ids(self) -> list[str]:
        return self._ids(PLACE)["id"].to_list()

    @property
    def categories(self) -> list[str]:
        with self._lock:
            return sorted(self._folder.categories())

    @property
    def hidden_place_count(self) -> int:
        with self._lock:
            index, regions = self._folder.index, map(self._folder.open, range(len(self._folder.regions)))
            if index.hidden_places is None:
                index.hidden_places = sum(region.hidden_place_count for region in regions)
            return index.hidden_places

    # The model

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._folder.index.settings)

    def save(self, path: PathLike) -> None:
        """Write a folder of regions, whole or not at all. In its own folder, only what has changed is written."""
        with self._lock:
            self._folder.save(Path(path).expanduser().resolve())

    # For a service that is built on a recommender

    @property
    def region_sizes(self) -> list[int]:
        """The number of check-ins in each region."""
        with self._lock:
            return [region.checkins for region in self._folder.regions]

    @property
    def clock(self) -> Clock:
        return self._folder.index.clock

    @property
    def notes(self) -> dict[str, Any]:
        return self._folder.index.notes

    @property
    def people(self) -> list[str]:
        return self._ids(PERSON)["id"].unique(maintain_order=True).to_list()

    def search_users(self, prefix: Id = "", k: int = 10) -> dict[str, int]:
        k, prefix, user = checked_k(k), checked_words(prefix), pl.col("id")
        counts = self._ids(USER).filter(user.str.starts_with(prefix)).group_by("id").sum()
        return dict(counts.sort(user != prefix, -pl.col("checkins"), user).head(k).iter_rows())

    def find_checkin(self, user: Id, place: Id, time: Time) -> int | None:
        with self._lock:
            return self._folder.open(self._owner(place)).find_checkin(user, place, time)

    def friends_of(self, user: Id) -> list[str]:
        return sorted(set().union(*self._ask_each("friends_of", PERSON, user)))

    def places_erased_with(self, user: Id) -> list[str]:
        return [place for places in self._ask_each("places_erased_with", USER, user) for place in places]

    def baseline(self) -> Recommender:
        twin = RegionalRecommender(self._folder)
        twin.name, twin._lock = "frequent", self._lock
        return twin

    def has_friends(self, user: Id) -> bool:
        return any(self._ask_each("has_friends", PERSON, user))

    def places_only_of(self, user: Id) -> list[str]:
        return [place for places in self._ask_each("places_only_of", USER, user) for place in places]

    def may_see(self, place: Id, user: Id | None = None) -> bool:
        return any(self._ask_each("may_see", PLACE, place, user))

    def was_visited(self, place: Id) -> bool:
        return any(self._ask_each("was_visited", PLACE, place))

    def public_points(self, k: int, near: Point | None = None) -> Array:
        with self._lock:
            return self._folder.open(self._region_at(None if near is None else checked_point(near))).public_points(
                k, near
            )

    def mark_visited(self, places: Iterable[Id]) -> None:
        with self._lock:
            for number, own in _inverted((place, [self._owner(place)]) for place in places).items():
                with self._folder.changing(number) as region:
                    region.mark_visited(own)

    def warm_up(self) -> None:
        with self._lock:
            self._folder.open(0).warm_up()

    # Finding the region

    def _regions_at(self, lat: Any, lon: Any) -> Array:
        return box_numbers(self._folder.boxes, cell_of(np.asarray(lat, float), np.asarray(lon, float)))

    def _region_at(self, point: Point | None) -> int:
        return 0 if point is None else int(self._regions_at([point[0]], [point[1]])[0])

    def _owner(self, place: Id, point: Point | None = None) -> int:
        """The region that holds a place, or that would if it were added at `point`."""
        found = self._folder.holding(PLACE, [as_id(place)])[0]
        return found[0] if found else self._region_at(point)

    def _shares(self, questions: Sequence[Question], filters: Filters) -> Iterator[_Share]:
        """A query goes to the region of `near`, or else of `at`, or else of the user's last located check-in."""
        users, ats = [question.user for question in questions], {question.at for question in questions}
        holders = dict(zip(users, self._folder.holding(USER, users), strict=True))
        ids, points = [at for at in ats if isinstance(at, str)], [at for at in ats if isinstance(at, tuple)]
        owners = dict(zip(ids, self._folder.holding(PLACE, ids), strict=True))
        # The first region also holds the places with no coordinates, which say nothing of where someone is.
        where: dict[Any, int] = {
            at: found[0]
            for at, found in owners.items()
            if found and (found[0] or self._folder.open(0).place(at).lat is not None)
        }
        if points:
            where |= zip(points, self._regions_at(*zip(*points, strict=True)).tolist(), strict=True)
        if filters.near is None:
            last = self._last_regions({user: holders[user] for user, at, *_ in questions if at not in where})
            numbers = [where[at] if at in where else last[user] for user, at, *_ in questions]
        else:
            numbers = [self._region_at(filters.near)] * len(questions)
        among = dict(zip(filters.among or (), self._folder.holding(PLACE, filters.among or ()), strict=True))
        labels = self._labels_named(filters)

        for number, all_rows in sorted(_inverted(enumerate(zip(numbers))).items()) or [(0, [])]:
            for first in range(0, len(all_rows) or 1, _QUERIES_A_JOB):
                rows = all_rows[first : first + _QUERIES_A_JOB]
                named = among | {at: owners[at] for row in rows if isinstance(at := questions[row].at, str)}
                travellers = {
                    users[row]: holders[users[row]] for row in rows if holders[users[row]] not in ([], [number])
                }
                yield _Share(number, rows, travellers, self._public_rows(named, number, labels))

    def _last_regions(self, holders: dict[str, list[int]]) -> dict[str, int]:
        last = {user: found[0] if found else 0 for user, found in holders.items()}
        travellers = [each for each in holders.items() if len(each[1]) > 1]
        for first in range(0, len(travellers), _QUERIES_A_JOB):
            trails = self._trails(dict(travellers[first : first + _QUERIES_A_JOB]))
            assert trails is not None
            ends = trails.filter(pl.col("lat").is_not_nan()).sort("time", "place").unique("user", keep="last")
            last |= zip(ends["user"], self._regions_at(ends["lat"], ends["lon"]).tolist(), strict=True)
        return last

    def _travelling(self, user: str, home: int | None = None) -> dict[str, list[int]]:
        """The user with the regions of their check-ins, unless `home` has them all."""
        (found,) = self._folder.holding(USER, [user])
        return {} if found in ([], [home]) else {user: found}

    # Gathering from several regions

    def _trails(self, holders: dict[str, list[int]]) -> pl.DataFrame | None:
        parts = [self._folder.regions[number].trails(users) for number, users in _inverted(holders.items()).items()]
        return pl.concat(parts) if parts else None

    def _public_rows(self, owners: dict[str, list[int]], borrower: int, labels: list[str]) -> pl.DataFrame | None:
        """Those of these places that lie in other regions, and that strangers may see."""
        parts = [label_rows(labels)] if labels else []
        for number, ids in _inverted(owners.items()).items():
            if number != borrower:
                dataset = self._folder.open(number)._dataset
                places = np.array(list(map(dataset.catalog.find, ids)))
                parts.append(place_rows(dataset.catalog, places[dataset.visible(places)]))
        return pl.concat(parts) if parts else None

    def _labels_named(self, filters: Filters) -> list[str]:
        """The labels of public places, in any region, that the filters' uncommon categories find."""
        names = (str(name).strip() for name in (*(filters.categories or ()), *(filters.exclude_categories or ())))
        uncommon = [name for name in names if not is_standard(name)]
        labels = self._folder.public_labels() if uncommon else ()
        return sorted({label for name in uncommon for label in compress(labels, matching_labels(name, labels))})

    def _ids(self, kind: str) -> pl.DataFrame:
        with self._lock:
            return pl.concat(region.ids(kind) for region in self._folder.regions)

    def _ask(self, method: str, user: Id, at: Any, *arguments: Any, **options: Any) -> Any:
        lists = [name for name in ("among", "categories", "exclude_categories") if options.get(name) is not None]
        filters = Filters.of(near=options.get("near"), **{name: options[name] for name in lists})
        options |= {name: getattr(filters, name) for name in lists}  # They may have been iterators.
        with self._lock:
            (share,) = self._shares([Question(as_id(user), None if at is None else checked_place(at))], filters)
            region = self._folder.open(share.region)
            with lent(region._dataset, self._trails(share.travellers), share.public):
                return getattr(region if self.name == region.name else region.baseline(), method)(
                    user, at, *arguments, **options
                )

    def _ask_about(self, method: str, user: Id, *arguments: Any) -> Any:
        with self._lock:
            number = next(iter(self._folder.holding(USER, [as_id(user)])[0]), 0)
            region = self._folder.open(number)
            with lent(region._dataset, self._trails(self._travelling(as_id(user), number))):
                return getattr(region, method)(user, *arguments)

    def _ask_each(self, method: str, kind: str, key: Id, *arguments: Any) -> list[Any]:
        with self._lock:
            (found,) = self._folder.holding(kind, [as_id(key)])
            return [getattr(self._folder.open(number), method)(key, *arguments) for number in found]

    def _rehouse(self, number: int, ids: list[str]) -> None:
        """Move, with its check-ins, each of these places whose coordinates now lie in another region."""
        catalog = self._folder.open(number)._dataset.catalog
        facts = catalog.facts[list(map(catalog.find, ids))]
        for place, target in zip(ids, self._regions_at(facts["lat"], facts["lon"]).tolist(), strict=True):
            if target == number:
                continue
            old = self._folder.open(number)._dataset
            index = old.catalog.find(place)
            events = old.history.log.events[old.history.log.by_place.of(index)]
            users = [old.user_ids[user] for user in events["user"].tolist()]
            with self._folder.changing(target, users, [place]) as region:
                _copy_place(old, index, region._dataset)
                rows = events[["time", "utc_offset", "stay", "wall_clock"]].tolist()
                for user, row in zip(users, rows, strict=True):
                    region._dataset.add_checkin(user, region._dataset.catalog.find(place), *row)
            with self._folder.changing(number, users, [place]) as region:
                dataset = region._dataset
                for user in np.unique(events["user"]).tolist():
                    dataset.history.erase(user, dataset.history.visits_between(user, index, NO_TIME, -NO_TIME))
                dataset.catalog.erase(index)


def _copy_place(source: Dataset, index: int, target: Dataset) -> None:
    old, new = source.catalog, target.catalog
    copy = target.place_index(old.ids[index], came_live=False)
    new.facts[copy], new.names[copy] = old.facts[index], old.names[index]
    new.facts["category"][copy] = new.category_code(old.category(index))
    new.set_zone(copy, old.zones[index])
    if index in old.hours:
        new.hours[copy] = old.hours[index]
    new.refresh(slice(copy, copy + 1), renamed=True)


def _inverted(pairs: Iterable[tuple[Any, Iterable[int]]]) -> defaultdict[int, list[Any]]:
    """From the regions of each item, the items of each region."""
    items = defaultdict(list)
    for item, numbers in pairs:
        for number in numbers:
            items[number].append(item)
    return items


def _answer_share(
    options: tuple[int, Filters],
    region: Recommender,
    whole: tuple[int, bool],
    trails: pl.DataFrame | None,
    public: pl.DataFrame | None,
    questions: dict[int, Question],
) -> pl.DataFrame:
    """`whole` is set again here, since a copy on a worker would work it out from its own check-ins."""
    dataset, numbers = region._dataset, pl.Series(list(questions), dtype=pl.Int64)
    dataset.history.newest, dataset.has_trips = whole
    try:
        with lent(dataset, trails, public):
            answers = region._answer_batch(0, list(questions.values()), *options)
    except InputError as error:
        raise InputError(re.sub(r"(?<=^Query )\d+", lambda row: str(numbers[int(row[0])]), str(error))) from None
    return answers.with_columns(query=numbers.gather(answers["query"]))
