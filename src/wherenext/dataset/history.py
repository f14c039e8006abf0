"""History that takes new, late, retracted and forgotten check-ins."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np

from wherenext.dataset.events import EVENT, NO_TIME, NONE, Log, count_below
from wherenext.dataset.lists import GrowingLists, group, with_room
from wherenext.dataset.place_states import PLACE_STATE, accumulate
from wherenext.jit import Array
from wherenext.parallel import map_blocks

TieKeys = Callable[[Array], Array]  # from events, the numbers that order those of one second
_EVENTS_A_BLOCK = 1 << 18


def make_events(user: Any, place: Any, time: Any, utc_offset: Any, stay: Any = NONE, wall_clock: Any = False) -> Array:
    events = np.zeros(len(user), EVENT)
    events["user"], events["place"], events["time"], events["utc_offset"] = user, place, time, utc_offset
    events["stay"], events["wall_clock"] = stay, wall_clock
    return events


def in_order(events: Array, tie_keys: TieKeys) -> Array:
    """The events by time, keeping the first of each repeated check-in. They may be rearranged in place."""
    if np.any(np.diff(events["time"]) < 0):
        events = events.take(np.argsort(events["time"], kind="stable"))
    is_same_second = np.diff(events["time"]) == 0
    if not is_same_second.any():
        return events
    rows = np.flatnonzero(np.r_[is_same_second, False] | np.r_[False, is_same_second])
    tied = events[rows]
    events[rows] = tied = tied[np.lexsort((tie_keys(tied), tied["time"]))]
    repeats = rows[1:][np.all([np.diff(tied[name]) == 0 for name in ("time", "user", "place")], axis=0)]
    return np.delete(events, repeats) if len(repeats) else events


class History:
    """Events and the lists over them. It starts from events that are `in_order`."""

    def __init__(self, events: Array, user_count: int, place_count: int, tie_keys: TieKeys) -> None:
        self._events, self._length, self._tie_keys = events, len(events), tie_keys
        self._states, self._visits_by_user = np.zeros(len(events), PLACE_STATE), np.zeros(user_count, np.int32)
        self.newest = int(events["time"][-1]) if len(events) else NO_TIME
        numbers, user, place = np.arange(len(events), dtype=np.int32), events["user"].copy(), events["place"].copy()
        by_user, by_place = group(user, numbers, user_count), group(place, numbers, place_count)
        self._by_user_place = GrowingLists(group(user[by_place.items], by_place.items, user_count))
        if (is_shared := ~events["withheld"]).sum() < len(events):
            by_place = group(place[is_shared], numbers[is_shared], place_count)
        self._by_user, self._by_place = GrowingLists(by_user), GrowingLists(by_place)

        firsts, lasts = by_user.start[by_user.size > 0], (by_user.start + by_user.size - 1)[by_user.size > 0]
        for link, shift, ends in ("previous", 1, firsts), ("next", -1, lasts):
            neighbours = np.roll(by_user.items, shift)
            neighbours[ends] = NONE
            events[link][by_user.items] = neighbours
        log, places = self.log, np.arange(place_count)
        block = place_count * _EVENTS_A_BLOCK // max(len(events), 1) + 1
        map_blocks(lambda rows: accumulate(log, places[rows], 0, np.zeros(user_count, np.int32)), place_count, block)

    @property
    def log(self) -> Log:
        lists = self._by_user.lists, self._by_user_place.lists, self._by_place.lists
        return Log(self._events[: self._length], self._states, *lists)

    def events(self) -> Array:
        """A copy of every event that is not erased."""
        events = self._events[: self._length]
        return events[events["user"] != NONE]

    def trail(self, user: int, last: int | None = None) -> Array:
        return self._events[:0] if user == NONE else self._events[self._by_user.of(user)[-last if last else 0 :]]

    def visits_between(self, user: int, place: int, start: int, end: int) -> Array:
        """The numbers of the user's events at the place, from `start` until before `end`."""
        own = self._by_user_place.of(user)
        for keys, low, high in (self._events["place"], place, place + 1), (self._events["time"], start, end):
            own = own[count_below(own, keys, low) : count_below(own, keys, high)]
        return own

    def visitor_counts(self, places: Any) -> Any:
        start, size, items = self._by_place.lists
        if len(items) == 0:
            return size[places]
        return self._states["visitors"][items[start[places] + size[places] - 1]] * (size[places] > 0)

    def reserve(self, user_count: int, place_count: int) -> None:
        self._by_user.reserve_keys(user_count)
        self._by_user_place.reserve_keys(user_count)
        self._by_place.reserve_keys(place_count)
        self._visits_by_user = with_room(self._visits_by_user, user_count)

    def accumulate(self, places: Any, first: int = 0) -> None:
        accumulate(self.log, np.asarray(places, np.int64), first, self._visits_by_user)

    def add(
        self, user: int, place: int, time: int, utc_offset: int, stay: int = NONE, wall_clock: bool = False
    ) -> bool:
        """Add one check-in wherever its time puts it. False if it was there already, and then only its end is taken."""
        if len(known := self.visits_between(user, place, time, time + 1)):
            if stay != NONE:
                self._events["stay"][known] = stay
            return False
        event, self._length, self.newest = self._length, self._length + 1, max(self.newest, time)
        events = self._events = with_room(self._events, self._length)
        self._states = with_room(self._states, self._length)
        events[event] = time, user, place, utc_offset, stay, NONE, NONE, wall_clock, False
        times, places = events["time"], events["place"]

        def insert(lists: GrowingLists, key: int) -> int:
            items = lists.of(key)
            first, end = count_below(items, times, time), count_below(items, times, time + 1)
            if first < end:
                *others, own = self._tie_keys(events[[*items[first:end], event]])
                first += bisect_left(others, own)
            lists.insert(key, first, event)
            return first

        own = self._by_user_place.of(user)
        earlier = count_below(own, places, place) + len(self.visits_between(user, place, NO_TIME, time))
        self._by_user_place.insert(user, earlier, event)
        position = insert(self._by_user, user)
        self._link(self._by_user.of(user)[max(position - 1, 0) : position + 2])
        self.accumulate([place], insert(self._by_place, place))
        return True

    def erase(self, user: int, numbers: Array | None = None) -> Array:
        """Erase these events of a user, or all of theirs. Returns the place of each."""
        numbers = (self._by_user.of(user) if numbers is None else numbers).copy()
        places, newest = self._events["place"][numbers], self._events["time"][numbers].max(initial=NO_TIME)
        self._events[numbers] = NO_TIME, NONE, NONE, 0, NONE, NONE, NONE, False, False
        touched = np.unique(places).tolist()
        for lists, keys in (self._by_place, touched), (self._by_user, [user]), (self._by_user_place, [user]):
            for key in keys:
                lists.keep(key, self._events["user"][lists.of(key)] != NONE)
        if len(own := self._by_user.of(user)):
            self._events["previous"][own[0]] = self._events["next"][own[-1]] = NONE
            self._link(own)
        self.accumulate(touched)
        if newest == self.newest:
            self.newest = int(self._events["time"][: self._length].max(initial=NO_TIME))
        return places

    def _link(self, consecutive: Array) -> None:
        self._events["next"][consecutive[:-1]] = consecutive[1:]
        self._events["previous"][consecutive[1:]] = consecutive[:-1]
