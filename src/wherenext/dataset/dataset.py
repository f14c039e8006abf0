"""All that a recommender knows apart from its weights: people, places, friendships and history."""

from collections.abc import Callable
from copy import deepcopy
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from wherenext.dataset.catalog import LISTED, Catalog, Place, blank_facts
from wherenext.dataset.events import EVENT, NO_TIME, NONE
from wherenext.dataset.history import History, in_order, make_events
from wherenext.dataset.lists import GrowingLists, distinct, group
from wherenext.dataset.privacy import DEFAULT_DELAY_HOURS, may_be_public, which_visible
from wherenext.dataset.queries import blank_queries, complete
from wherenext.dataset.spatial_index import SpatialIndex
from wherenext.dataset.view import DatasetView
from wherenext.errors import InputError, unknown_name
from wherenext.geo import km_between, unit_vectors
from wherenext.io.ties import id_hashes, tie_keys
from wherenext.io.zones import offset_at_instant, zone_at
from wherenext.jit import Array
from wherenext.resources import require_memory
from wherenext.week import HOUR

if TYPE_CHECKING:
    import polars as pl

    from wherenext.io.checkins import Checkins
    from wherenext.io.clock import Clock

Point = tuple[float, float]

_SAME_POINT_KM = 1.0  # Check-ins that put a place this close together agree on where it is.
_LONGEST_DELAY_HOURS = 100_000
_DEPARTURES_OF_TRIPS = 0.4  # A log with this share of departures, or stays of no length, is one of trips.
_BYTES_A_CHECKIN, _BYTES_A_PLACE = 130, 500  # at the peak of building


def positions(ids: "pl.Series", known: "list[str] | list[str | None]") -> Array:
    """The position in `known` of each id, or NONE."""
    import polars as pl

    table = pl.DataFrame({"id": pl.Series(known, dtype=pl.String)}).with_row_index()
    found = ids.to_frame("id").join(table, on="id", how="left", maintain_order="left")["index"]
    return found.cast(pl.Int32).fill_null(NONE).to_numpy()


class Dataset:
    """A user's index is their position in `user_ids`. A forgotten user leaves None there."""

    def __init__(
        self,
        clock: "Clock",
        catalog: Catalog,
        user_ids: list[str | None],
        events: Array,
        friends: Array,
        others_delay_hours: float = DEFAULT_DELAY_HOURS,
    ) -> None:
        if not isinstance(others_delay_hours, Real) or not 0 <= others_delay_hours <= _LONGEST_DELAY_HOURS:
            raise InputError(f"others_delay_hours must be a number of hours, zero or more, not {others_delay_hours!r}.")
        self.clock: Clock = clock
        self.catalog: Catalog = catalog
        self.user_ids: list[str | None] = user_ids
        self.others_delay_hours: float = float(others_delay_hours)
        self.notes: dict[str, Any] = {}  # JSON that the layers above keep with the data, such as its place in a store
        self.users: dict[str, int] = {user: index for index, user in enumerate(user_ids) if user is not None}
        self.rebuild(events, friends)

    @classmethod
    def of(
        cls, checkins: "Checkins", private_places: str = "hide", others_delay_hours: float = DEFAULT_DELAY_HOURS
    ) -> "Dataset":
        if private_places not in ("hide", "offer"):
            raise unknown_name("value of private_places", private_places, ("hide", "offer"))
        size = _BYTES_A_CHECKIN * len(checkins) + _BYTES_A_PLACE * checkins.places.height
        require_memory(size, f"Indexing {len(checkins):,} check-ins", "Fit on fewer, or allow more memory.")
        catalog, no_friends = Catalog(private_places == "hide"), np.zeros((0, 2), np.int32)
        dataset = cls(checkins.clock, catalog, [], np.zeros(0, EVENT), no_friends, others_delay_hours)
        dataset.extend(checkins, live=False)
        return dataset

    def copy(self, private_places: str | None = None) -> "Dataset":
        """With the same indices, so that the same weights serve. History is renumbered in order of time."""
        old = self.catalog
        catalog = Catalog(old.hides_private if private_places is None else private_places == "hide")
        for category in old.category_names:
            catalog.category_code(category)
        catalog.append(old.ids, old.names, old.zones, old.facts)
        catalog.hours = old.hours.copy()
        events, friends = self.history.events(), self.friendships()
        copy = Dataset(self.clock, catalog, self.user_ids.copy(), events, friends, self.others_delay_hours)
        copy.notes = deepcopy(self.notes)
        return copy

    @property
    def view(self) -> DatasetView:
        history, catalog = self.history, self.catalog
        if catalog.spatial_index is None or catalog.spatial_index.needs_rebuild:
            catalog.spatial_index = SpatialIndex(catalog.sites["point"], *self._counts_for_index(slice(len(catalog))))
        tree, delay = catalog.spatial_index.tree, round(self.others_delay_hours * HOUR)
        return DatasetView(history.log, catalog.sites, self._friends.lists, tree, delay, history.newest)

    def visible(self, places: Any, user: int = NONE) -> Array:
        """Whether each place is public, or one where this user has been."""
        view, queries = self.view, blank_queries(1)
        queries["user"] = user
        return which_visible(view, complete(view, queries), places)

    def describe(self, places: list[int]) -> list[Place]:
        return [self.catalog.describe(*each) for each in zip(places, ~self.visible(places), strict=True)]

    def friendships(self) -> Array:
        """One row of (user, friend) for each direction of each friendship."""
        return np.stack(self._friends.lists.pairs(), axis=1)

    def last_event(self, user: int) -> "np.void | None":
        last = self.history.trail(user, 1)
        return last[0] if len(last) else None

    def events_of(self, visits: "pl.DataFrame", wall_clock: bool = False) -> Array:
        users, places = positions(visits["user"], self.user_ids), positions(visits["place"], self.catalog.ids)
        seconds, stays = visits["time"].dt.epoch("s"), np.array(NONE)
        if "left" in visits.columns:
            stays = (visits["left"].dt.epoch("s") - seconds).clip(NONE, 2**31 - 1).fill_null(NONE).to_numpy()
        wall = visits["wall_clock"].to_numpy() if "wall_clock" in visits.columns else wall_clock
        return make_events(users, places, seconds.to_numpy(), visits["utc_offset"].to_numpy(), stays, wall)

    def extend(self, checkins: "Checkins", live: bool = True) -> None:
        """Take in many check-ins at once, and rebuild history in order of time. `live` is false for those of a fit."""
        import polars as pl

        visits, catalog, old_count = checkins.visits, self.catalog, len(self.catalog)
        people = pl.concat([visits["user"].unique(), checkins.friends["user"].unique()]).unique().sort()
        # The lists get their room first, so that an interruption never leaves an index past their end.
        self._reserve(len(self.user_ids) + len(people), old_count + checkins.places.height)
        for user in people.to_list():
            self._user_index(user)
        indices = positions(checkins.places["place"], catalog.ids)
        new, known = checkins.places.filter(indices == NONE), checkins.places.filter(indices != NONE)
        for category in new["category"].drop_nulls().unique().sort():
            catalog.category_code(category)
        facts = blank_facts(new.height)
        facts["lat"], facts["lon"], facts["closed"] = (new[column].to_numpy() for column in ("lat", "lon", "closed"))
        facts["public"] = new["public"].cast(pl.Int8).fill_null(NONE).to_numpy()
        facts["category"] = positions(new["category"], catalog.category_names)
        catalog.append(new["place"].to_list(), new["name"].to_list(), new["zone"].to_list(), facts)
        if "hours" in new.columns:
            catalog.hours |= {old_count + row: hours for row, hours in enumerate(new["hours"].to_list()) if hours}

        events, before = self.events_of(visits, checkins.clock.wall_clock), self.history.log.by_place.size.copy()
        friends = np.stack([positions(people, self.user_ids) for people in checkins.friends.iter_columns()], axis=1)
        if len(self.history.log.events):
            events = np.concatenate([self.history.events(), events])
        self.rebuild(events, np.concatenate([self.friendships(), friends]))

        lists, facts = self.history.log.by_place, catalog.facts[old_count:]
        added = lists.size[: len(catalog)] - before[: len(catalog)]
        for fact in "point", "category":
            facts[f"{fact}_votes"] = np.where(new[f"listed_{fact}"].to_numpy(), LISTED, added[old_count:])
        if live:
            facts["came_live"] = (added[old_count:] > 0) & (facts["category_votes"] != LISTED) & (facts["public"] != 1)
        catalog.refresh(slice(old_count, None))
        for place, (lat, lon, category) in self._with_news(known, indices[indices != NONE]):
            time = self.history.log.events["time"][lists.of(place)].max(initial=NO_TIME)
            self.report(place, None if lat is None else (lat, lon), category, int(time), int(added[place]))

    def rebuild(self, events: Array, friends: Array) -> None:
        catalog, user_ids = self.catalog, self.user_ids

        def keys_of(tied: Array) -> Array:
            return tie_keys(id_hashes(user_ids, tied["user"]), id_hashes(catalog.ids, tied["place"]), tied["time"])

        self.history = History(in_order(events, keys_of), len(user_ids), len(catalog), keys_of)
        catalog.facts["visited"] |= self.history.log.by_place.size > 0
        catalog.spatial_index = None
        self.has_trips = bool(np.count_nonzero(events["stay"] == 0) > _DEPARTURES_OF_TRIPS * len(events))
        pairs = distinct(friends[:, 0].astype(np.int64) << 32 | friends[:, 1])
        self._friends = GrowingLists(group(pairs >> 32, pairs & 0xFFFFFFFF, len(user_ids)))

    def __reduce__(self) -> tuple[Any, ...]:
        copy = self.copy()
        parts = copy.clock, copy.catalog, copy.user_ids, copy.history.events(), copy.friendships()
        return Dataset, (*parts, self.others_delay_hours), {"notes": copy.notes}

    def place_index(self, place: str, came_live: bool) -> int:
        """Adds the place if it is unknown."""
        if place not in self.catalog.index:
            self._reserve(len(self.user_ids), len(self.catalog) + 1)
            facts = blank_facts(1)
            facts["came_live"] = came_live
            self.catalog.append([place], [None], [None], facts)
        return self.catalog.index[place]

    def add_checkin(self, user: str, place: int, time: int, utc_offset: int, stay: int, wall_clock: bool) -> bool:
        self._reserve(len(self.user_ids) + 1, len(self.catalog))
        is_new = self.history.add(self._user_index(user), place, time, utc_offset, stay, wall_clock)
        self.catalog.facts["visited"][place] = True
        if self.catalog.spatial_index is not None:
            self.catalog.spatial_index.note_visit(place, *map(int, self._counts_for_index(place)))
        return is_new

    def report(self, place: int, point: Point | None, category: str | None, time: int, votes: int) -> None:
        """Take in what check-ins say of a place. A majority vote (Boyer and Moore) lets many outrank a wrong first."""
        catalog, facts = self.catalog, self.catalog.facts[place]
        was_contested = facts["category_votes"] == 0

        def wins(count: str, is_unknown: bool, agrees: Callable[[], bool]) -> bool:
            if facts[count] == LISTED and not is_unknown:
                return False
            lead = -max(votes, 1) if is_unknown else int(facts[count]) + (votes if agrees() else -votes)
            facts[count] = min(abs(lead), LISTED - 1)
            return lead < 0

        known = catalog.point(place)
        if point and wins("point_votes", known is None, lambda: point == known or self._is_near(place, point)):
            self.move_place(place, point)
        if category and wins("category_votes", facts["category"] == NONE, lambda: category == catalog.category(place)):
            facts["category"], facts["category_since"] = catalog.category_code(category), time
        elif was_contested == (facts["category_votes"] == 0):
            return
        catalog.refresh(slice(place, place + 1))

    def move_place(self, place: int, point: Point) -> None:
        """Its check-ins keep their instants. Those that took their local time from the old zone take the new one's."""
        catalog, log, zone = self.catalog, self.history.log, zone_at(*point)
        catalog.facts["lat"][place], catalog.facts["lon"][place], old_zone = *point, catalog.zones[place]
        catalog.set_zone(place, zone)
        catalog.refresh(slice(place, place + 1))
        if zone and zone != old_zone:
            for number in log.by_place.of(place).tolist():
                event = log.events[number]
                time = int(event["time"])
                if not event["wall_clock"] and (
                    not old_zone or event["utc_offset"] == offset_at_instant(old_zone, time)
                ):
                    event["utc_offset"] = offset_at_instant(zone, time)
            self.history.accumulate([place])

    def retract(self, user: str, place: str, time: int) -> None:
        """For a check-in that is known. A place that only it brought in leaves with it."""
        index, facts = self.catalog.index[place], self.catalog.facts
        events = self.history.visits_between(self.users[user], index, time, time + 1)
        emptied = self._take_back_votes(self.history.erase(self.users[user], events))
        is_edited = LISTED in facts[index][["point_votes", "category_votes"]].item() or facts["public"][index] != NONE
        if len(emptied) and facts["came_live"][index] and not (is_edited or self.catalog.names[index]):
            self.catalog.erase(index)

    def forget(self, user: str) -> int:
        """The index is retired with the id, so weights learned under it never speak for anyone again."""
        index = self.users.pop(user, NONE)
        if index == NONE:
            return 0
        self.user_ids[index] = None
        for friend in self._friends.of(index).tolist():
            self._friends.keep(friend, self._friends.of(friend) != index)
        self._friends.keep(index, np.zeros(len(self._friends.of(index)), bool))
        places = self.history.erase(index)
        emptied = self._take_back_votes(places)
        for place in emptied[~self.is_operators(emptied)].tolist():  # One that nobody else went to may be a home.
            self.catalog.erase(place)
        return len(places)

    def is_operators(self, places: Any) -> Array:
        """Whether each place is one that the operator has made known to everyone, and so outlasts its visitors."""
        facts, sites = self.catalog.facts[places], self.catalog.sites[places]
        is_listed = (facts["category_votes"] == LISTED) | (facts["point_votes"] == LISTED)
        return (facts["public"] == 1) | (is_listed & (sites["min_visitors"] == 0))

    def _take_back_votes(self, places: Array) -> Array:
        """These places have lost check-ins, and can have no more votes than are left. Returns those with none."""
        places, facts = np.unique(places), self.catalog.facts
        left = self.history.log.by_place.size[places]
        for count in "point_votes", "category_votes":
            facts[count][places] = np.where(
                facts[count][places] == LISTED, LISTED, np.minimum(facts[count][places], left)
            )
        return places[left == 0]

    def _with_news(self, places: "pl.DataFrame", indices: Array) -> Any:
        """The known places of which these rows say something else than the catalogue does."""
        facts, lat, lon = self.catalog.facts[indices], places["lat"].to_numpy(), places["lon"].to_numpy()
        differs = ~np.isnan(lat) & ~(abs(lat - facts["lat"]) + abs(lon - facts["lon"]) < 1e-3)
        codes = positions(places["category"], self.catalog.category_names)
        differs |= places["category"].is_not_null().to_numpy() & ((codes == NONE) | (codes != facts["category"]))
        return zip(
            indices[differs].tolist(), places.filter(differs).select("lat", "lon", "category").rows(), strict=True
        )

    def _is_near(self, place: int, point: Point) -> bool:
        return km_between(self.catalog.sites["point"][place], unit_vectors(*point)) < _SAME_POINT_KM

    def _counts_for_index(self, places: int | slice) -> tuple[Any, Any]:
        """Visitors, and check-ins or else NONE where no stranger can be offered the place."""
        visitors, checkins = self.history.visitor_counts(places), self.history.log.by_place.size[places]
        return visitors, np.where(may_be_public(self.catalog.sites[places], visitors), checkins, NONE)

    def _reserve(self, user_count: int, place_count: int) -> None:
        self.history.reserve(user_count, place_count)
        self._friends.reserve_keys(user_count)

    def _user_index(self, user: str) -> int:
        if user not in self.users:
            self.users[user] = len(self.user_ids)
            self.user_ids.append(user)
        return self.users[user]
