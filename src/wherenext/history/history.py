"""History that takes new, late and forgotten check-ins."""

from bisect import bisect_left

import numpy as np

from wherenext.history.lists import GrowingLists, group, with_room
from wherenext.history.log import EVENT, NONE, Log
from wherenext.jit import Array


def make_events(user: Array, place: Array, time: Array, utc_offset: Array) -> Array:
    events = np.zeros(len(user), EVENT)
    events["user"], events["place"], events["time"], events["utc_offset"] = user, place, time, utc_offset
    return events


def in_order(events: Array, place_order: Array) -> Array:
    """The rows of the events by time, place id and user, keeping the first of each repeated check-in."""
    time, rest = events["time"], place_order[events["place"]].astype(np.int64) << 32 | events["user"]
    later = np.diff(time)
    if np.all((later > 0) | ((later == 0) & (np.diff(rest) > 0))):
        return np.arange(len(events))
    rows = np.lexsort((rest, time))
    return rows[np.r_[True, (np.diff(time[rows]) != 0) | (np.diff(rest[rows]) != 0)]]


class History:
    """Events and the lists over them. It starts from events that are `in_order`."""

    def __init__(self, events: Array, user_count: int, place_count: int) -> None:
        self._events, self._length = events, len(events)
        numbers = np.arange(len(events), dtype=np.int32)
        user, place = events["user"].copy(), events["place"].copy()
        by_user, by_place = group(user, numbers, user_count), group(place, numbers, place_count)
        by_user_place = group(user[by_place.items], by_place.items, user_count)

        following = np.roll(by_user.items, -1)
        following[(by_user.start + by_user.size - 1)[by_user.size > 0]] = NONE
        events["next"][by_user.items] = following

        runs = by_user_place.items
        starts_run = (np.diff(place[runs], prepend=NONE) != 0) | (np.diff(user[runs], prepend=NONE) != 0)
        firsts = np.sort(runs[starts_run])
        self._by_user, self._by_user_place = GrowingLists(by_user), GrowingLists(by_user_place)
        self._by_place = GrowingLists(by_place)
        self._first_visits = GrowingLists(group(place[firsts], firsts, place_count))

    @property
    def log(self) -> Log:
        by_users = self._by_user.lists, self._by_user_place.lists
        return Log(self._events[: self._length], *by_users, self._by_place.lists, self._first_visits.lists)

    def events(self) -> Array:
        """Every event that is not forgotten."""
        events = self._events[: self._length]
        return events[events["user"] != NONE]

    def trail(self, user: int) -> Array:
        return self._events[self._by_user.of(user)]

    def visits_between(self, user: int, place: int, start: int, end: int) -> Array:
        own, places, times = self._by_user_place.of(user), self._events["place"], self._events["time"]
        first, stop = (
            bisect_left(own, (place, time), key=lambda event: (places[event], times[event])) for time in (start, end)
        )
        return self._events[own[first:stop]]

    def last(self, user: int) -> np.void | None:
        own = self._by_user.of(user)
        return self._events[own[-1]] if len(own) else None

    def visitor_count(self, place: int) -> int:
        return len(self._first_visits.of(place))

    def reserve(self, user_count: int, place_count: int) -> None:
        self._by_user.reserve_keys(user_count)
        self._by_user_place.reserve_keys(user_count)
        self._by_place.reserve_keys(place_count)
        self._first_visits.reserve_keys(place_count)

    def add(self, user: int, place: int, time: int, utc_offset: int, place_order: Array) -> bool:
        """Add one check-in wherever its time puts it. False if it was there already."""
        events = self._events = with_room(self._events, self._length + 1)
        times, users, places = events["time"], events["user"], events["place"]

        def by_place_and_time(event: int) -> tuple[int, int]:
            return places[event], times[event]

        def by_time_and_user(event: int) -> tuple[int, int]:
            return times[event], users[event]

        own = self._by_user_place.of(user)
        position = bisect_left(own, (place, time), key=by_place_and_time)
        later_visit = own[position] if position < len(own) and places[own[position]] == place else None
        if later_visit is not None and times[later_visit] == time:
            return False
        is_first_visit = position == 0 or places[own[position - 1]] != place

        event = self._length
        events[event] = time, user, place, utc_offset, NONE
        self._length += 1
        self._by_user_place.insert(user, event, by_place_and_time)
        self._by_place.insert(place, event, by_time_and_user)
        if is_first_visit:
            if later_visit is not None:
                self._first_visits.keep(place, self._first_visits.of(place) != later_visit)
            self._first_visits.insert(place, event, by_time_and_user)

        position = self._by_user.insert(user, event, lambda other: (times[other], place_order[places[other]]))
        linked = self._by_user.of(user)[max(position - 1, 0) : position + 2]
        events["next"][linked[:-1]] = linked[1:]
        return True

    def forget(self, user: int) -> int:
        """Erase a user's check-ins, and return how many there were."""
        own = self._by_user.of(user).copy()
        places = np.unique(self._events["place"][own])
        self._events[own] = 0, NONE, NONE, 0, NONE
        for lists in self._by_place, self._first_visits:
            for place in places:
                lists.keep(place, self._events["user"][lists.of(place)] != NONE)
        for lists in self._by_user, self._by_user_place:
            lists.keep(user, np.zeros(len(own), bool))
        return len(own)
