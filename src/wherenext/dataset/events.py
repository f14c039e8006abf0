"""Check-ins as kernels see them, and how much of them a query may see.

An event is a check-in, and its number is its row. A log built in one go is in order of time, so a user's past is their
events below a number. Other people's are seen up to a time. Training and evaluation can thus ask many queries at once,
each blind to its own future, through the code that serves live queries.
"""

from typing import Any, NamedTuple

import numpy as np

from wherenext.dataset.lists import Lists, listed
from wherenext.jit import Array, inline_kernel, slice_kernel

NONE = -1
EVERYTHING = 2**31 - 2  # as a count of known events
NO_TIME = -(2**62)

EVENT = np.dtype(
    [
        ("time", "i8"),
        ("user", "i4"),
        ("place", "i4"),
        ("utc_offset", "i4"),
        ("stay", "i4"),  # seconds until they left, or NONE. Zero marks the departure of a trip.
        ("previous", "i4"),  # the same user's event before this one
        ("next", "i4"),
        ("wall_clock", "?"),  # the time came as a reading of the local clock, and not as an instant
        ("withheld", "?"),  # only its own user may see it
    ],
    align=True,
)


class Log(NamedTuple):
    events: Array
    place_states: Array  # for each event, the running totals of its place
    by_user: Lists  # in order of time
    by_user_place: Lists  # each user's events again, in order of place and then time
    by_place: Lists  # in order of time, without the withheld


@inline_kernel
def count_below(items: Array, keys: Array, bound: int) -> int:
    """Binary search: how many of the items have a key below the bound. They are in order of key."""
    low, high = 0, len(items)
    if high == 0 or keys[items[high - 1]] < bound:
        return high
    while low < high:
        middle = (low + high) >> 1
        if keys[items[middle]] < bound:
            low = middle + 1
        else:
            high = middle
    return low


@slice_kernel
def crowd_visits(log: Log, place: int, query: Any) -> Array:
    """The events at a place that count for everyone, as of the query."""
    events = listed(log.by_place, place)
    return events[: count_below(events, log.events["time"], query["crowd_until"] + 1)]


@inline_kernel
def is_crowd_event(log: Log, event: int, query: Any) -> bool:
    return event != NONE and log.events[event]["time"] <= query["crowd_until"] and not log.events[event]["withheld"]


@inline_kernel
def is_own_known(event: int, query: Any) -> bool:
    """Whether the query may see this event of its own user."""
    return NONE < event < query["known"] and not query["hidden_from"] <= event < query["hidden_to"]


@slice_kernel
def own_visits(log: Log, user: int, place: int) -> Array:
    """All of a user's events at a place, in order of time."""
    events, places = listed(log.by_user_place, user), log.events["place"]
    return events[count_below(events, places, place) : count_below(events, places, place + 1)]


@inline_kernel
def has_visited(log: Log, query: Any, place: int) -> bool:
    if query["user"] == NONE:
        return False
    events, places = listed(log.by_user_place, query["user"]), log.events["place"]
    index = count_below(events, places, place)
    while index < len(events) and places[events[index]] == place:
        if is_own_known(events[index], query):
            return True
        index += 1
    return False
