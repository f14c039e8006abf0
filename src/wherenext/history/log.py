"""The kernels' view of history, and how to read it as it stood earlier.

An event is a check-in, and its number is its row. A log built in one go is in order of time, so "the first `known`
events" is the past of a query. That lets training and evaluation ask many queries at once, each blind to its own
future, through the code that serves live queries. A live query knows `EVERYTHING`.
"""

from typing import NamedTuple

import numpy as np

from wherenext.history.lists import Lists, listed
from wherenext.jit import Array, step, view

NONE = -1
EVERYTHING = 2**31 - 2
NEVER = EVERYTHING + 1

# `next` is the same user's following event.
EVENT = np.dtype([("time", "i8"), ("user", "i4"), ("place", "i4"), ("utc_offset", "i4"), ("next", "i4")])


class Log(NamedTuple):
    events: Array
    by_user: Lists  # in order of time
    by_user_place: Lists  # each user's events again, in order of place and then time
    by_place: Lists  # in order of time
    first_visits: Lists  # by place: each visitor's first event there


@step
def count_known(events: Array, known: int) -> int:
    """How many of these events, which are in order of time, are among the first `known`."""
    if known == EVERYTHING:
        return len(events)
    low, high = 0, len(events)
    while low < high:
        middle = (low + high) >> 1
        if events[middle] < known:
            low = middle + 1
        else:
            high = middle
    return low


@view
def known_of(lists: Lists, key: int, known: int) -> Array:
    """The known events under a key; none for the key `NONE`."""
    events = lists.items[:0] if key == NONE else listed(lists, key)
    return events[: count_known(events, known)]


@step
def first_at_or_after(log: Log, events: Array, place: int) -> int:
    """Where a place's run starts in one list of `by_user_place`."""
    low, high = 0, len(events)
    while low < high:
        middle = (low + high) >> 1
        if log.events[events[middle]]["place"] < place:
            low = middle + 1
        else:
            high = middle
    return low


@step
def has_visited(log: Log, user: int, place: int, known: int) -> bool:
    if user == NONE:
        return False
    events = listed(log.by_user_place, user)
    first = first_at_or_after(log, events, place)
    return first < len(events) and log.events[events[first]]["place"] == place and events[first] < known
