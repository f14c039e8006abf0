"""All that a recommender knows apart from its weights: people, places, friendships and history."""

from typing import TYPE_CHECKING

import numpy as np

from wherenext.data.clock import Clock
from wherenext.errors import unknown_name
from wherenext.history.atlas import GrowingAtlas
from wherenext.history.history import History, in_order, make_events
from wherenext.history.lists import GrowingLists, distinct, group
from wherenext.history.log import EVENT, NONE
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.recommender.catalog import Catalog, blank_facts

if TYPE_CHECKING:
    import polars as pl

    from wherenext.data.checkins import Checkins


def positions(ids: "pl.Series", known: "list[str] | list[str | None]") -> Array:
    """The position in `known` of each id, or NONE."""
    import polars as pl

    table = pl.DataFrame({"id": pl.Series(known, dtype=pl.String)}).with_row_index()
    found = ids.to_frame("id").join(table, on="id", how="left", maintain_order="left")["index"]
    return found.cast(pl.Int32).fill_null(NONE).to_numpy()


class Knowledge:
    """A user's index is their position in `user_ids`. A forgotten user leaves None there."""

    def __init__(self, clock: Clock, catalog: Catalog, user_ids: list[str | None], events: Array, friends: Array):
        self.clock, self.catalog, self.user_ids = clock, catalog, user_ids
        self.users = {user: index for index, user in enumerate(user_ids) if user is not None}
        self._rebuild(events, friends)

    @classmethod
    def of(cls, checkins: "Checkins", private_places: str) -> "Knowledge":
        if private_places not in ("hide", "offer"):
            raise unknown_name("value of private_places", private_places, ("hide", "offer"))
        catalog = Catalog(private_places == "hide")
        knowledge = cls(checkins.clock, catalog, [], np.zeros(0, EVENT), np.zeros((0, 2), np.int32))
        knowledge.extend(checkins)
        return knowledge

    def copy(self, private_places: str | None = None) -> "Knowledge":
        """With the same indices, so that the same weights serve. History is renumbered in order of time."""
        old = self.catalog
        catalog = Catalog(old.hides_private if private_places is None else private_places == "hide")
        for category in old.category_names:
            catalog.category_code(category)
        catalog.append(old.ids, old.names, old.zones, old.facts)
        return Knowledge(self.clock, catalog, self.user_ids.copy(), self.history.events(), self.friendships())

    @property
    def world(self) -> World:
        log, catalog = self.history.log, self.catalog
        if catalog.atlas is None or catalog.atlas.is_worn:
            catalog.atlas = GrowingAtlas(catalog.sites["point"], log.by_place.size)
        return World(log, catalog.sites, self._friends.lists, catalog.atlas.atlas)

    def extend(self, checkins: "Checkins") -> None:
        """Take in many check-ins at once, and rebuild history in order of time."""
        import polars as pl

        visits, catalog = checkins.visits, self.catalog
        people = pl.concat([visits["user"].unique(), checkins.friends["user"].unique()]).unique().sort()
        # The lists get their room first, so that an interruption never leaves an index past their end.
        self._reserve(len(self.user_ids) + len(people), len(catalog) + checkins.places.height)
        for user in people.to_list():
            if user not in self.users:
                self._name_user(user)

        places = checkins.places.filter(positions(checkins.places["place"], catalog.ids) == NONE)
        for category in places["category"].drop_nulls().unique().sort():
            catalog.category_code(category)
        facts = blank_facts(places.height)
        for column in "lat", "lon", "public", "closed":
            facts[column] = places[column].to_numpy()
        facts["category"] = positions(places["category"], catalog.category_names)
        catalog.append(places["place"].to_list(), places["name"].to_list(), places["zone"].to_list(), facts)

        friends = np.stack([positions(people, self.user_ids) for people in checkins.friends.iter_columns()], axis=1)
        events = np.concatenate([self.history.events(), self.events_of(visits)])
        self._rebuild(events, np.concatenate([self.friendships(), friends]))

    def events_of(self, visits: "pl.DataFrame") -> Array:
        users, places = positions(visits["user"], self.user_ids), positions(visits["place"], self.catalog.ids)
        return make_events(users, places, visits["time"].dt.epoch("s").to_numpy(), visits["utc_offset"].to_numpy())

    def friendships(self) -> Array:
        """One row of (user, friend) for each direction of each friendship."""
        return np.stack(self._friends.lists.pairs(), axis=1)

    def last_event(self, user: int) -> "np.void | None":
        return None if user == NONE else self.history.last(user)

    def add_place(self, place: str) -> int:
        self._reserve(len(self.user_ids), len(self.catalog) + 1)
        self.catalog.append([place], [None], [None], blank_facts(1))
        return self.catalog.index[place]

    def add_checkin(self, user: str, place: int, time: int, utc_offset: int) -> bool:
        if user not in self.users:
            self._reserve(len(self.user_ids) + 1, len(self.catalog))
            self._name_user(user)
        is_new = self.history.add(self.users[user], place, time, utc_offset, self.catalog.sites["order"])
        self.catalog.note_visitors(place, self.history.visitor_count(place))
        if self.catalog.atlas is not None:
            self.catalog.atlas.note_count(place, int(self.history.log.by_place.size[place]))
        return is_new

    def forget(self, user: str) -> int:
        """The index is retired with the id, so weights learned under it never speak for anyone again."""
        index = self.users.pop(user, NONE)
        if index == NONE:
            return 0
        self.user_ids[index] = None
        for friend in self._friends.of(index).tolist():
            self._friends.keep(friend, self._friends.of(friend) != index)
        self._friends.keep(index, np.zeros(len(self._friends.of(index)), bool))
        return self.history.forget(index)

    def _reserve(self, user_count: int, place_count: int) -> None:
        self.history.reserve(user_count, place_count)
        self._friends.reserve_keys(user_count)

    def _name_user(self, user: str) -> None:
        self.users[user] = len(self.user_ids)
        self.user_ids.append(user)

    def _rebuild(self, events: Array, friends: Array) -> None:
        events = events.take(in_order(events, self.catalog.sites["order"]))
        self.history = History(events, len(self.user_ids), len(self.catalog))
        self.catalog.count_visitors(self.history.log)
        pairs = distinct(friends[:, 0].astype(np.int64) << 32 | friends[:, 1])
        self._friends = GrowingLists(group(pairs >> 32, pairs & 0xFFFFFFFF, len(self.user_ids)))
