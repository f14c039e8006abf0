"""Each place's check-ins as a stranger sees them, carried forward from one query of a replay to the next."""

from typing import Any, NamedTuple

import numpy as np

from wherenext.dataset.events import NONE, crowd_visits
from wherenext.dataset.privacy import is_public
from wherenext.dataset.view import DatasetView
from wherenext.jit import Array, as_int, inner_kernel


class Tally(NamedTuple):
    slots: Array  # of each place: its position in the tree, or one past its end. A leaf's are then read together.
    levels: Array  # by slot: zero for a private or closed place, and else one more than its check-ins
    above: Array  # [n]: how many places have a level above n
    times: Array  # in order: when a level may change,
    places: Array  # and whose
    done: Array  # one number: the changes made


# For queries with no targets to rank. It has the types of a real one, so that the kernel is compiled once.
NO_TALLY = Tally(*(np.zeros(0, np.int32 if field == "levels" else np.int64) for field in Tally._fields))


def start_tally(view: DatasetView, queries: Array) -> Tally:
    """For queries in order of `crowd_until`. Its first changes, due at once, are those of every place."""
    events, count, moments = view.log.events, len(view.sites), queries["crowd_until"]
    times, places = [np.full(count, moments[0])], [np.arange(count)]
    for when, where in (events["time"], events["place"]), (view.sites["venue_from"], places[0]):
        rows = np.flatnonzero((when > moments[0]) & (when <= moments[-1]))
        times.append(when[rows])
        places.append(where[rows])
    order = np.argsort(due := np.concatenate(times), kind="stable")
    above = np.zeros(view.log.by_place.size[:count].max(initial=0) + 1, np.int64)
    indexed = view.tree.places
    slots = np.arange(count) + len(indexed)
    slots[indexed[indexed != NONE]] = np.flatnonzero(indexed != NONE)
    levels = np.zeros(len(indexed) + count, np.int32)
    return Tally(slots, levels, above, due[order], np.concatenate(places)[order], np.zeros(1, np.int64))


@inner_kernel
def advance(view: DatasetView, query: Any, tally: Tally) -> None:
    while tally.done[0] < len(tally.times) and tally.times[tally.done[0]] <= query["crowd_until"]:
        place, level = as_int(tally.places[tally.done[0]]), 0
        if not view.sites[place]["closed"] and is_public(view, query, place):
            level = 1 + len(crowd_visits(view.log, place, query))
        before, tally.levels[tally.slots[place]] = tally.levels[tally.slots[place]], level
        for passed in range(min(level, before), max(level, before)):
            tally.above[passed] += 1 if passed < level else -1
        tally.done[0] += 1
