"""The moment from which the ages of other people's check-ins are measured.

In training a query comes right after the newest check-in that it knows. A live one may come before it, when the user
has been quiet and gives no time, or long after it, when nothing has been observed since the fit.
"""

from typing import Any

import numpy as np

from wherenext.history.log import known_of
from wherenext.history.queries import DAY, HOUR, NO_TIME
from wherenext.history.world import World
from wherenext.jit import as_int, tight
from wherenext.models.allowed import Allowed
from wherenext.models.ranker.scratch import Scratch
from wherenext.models.ranker.search import Pull, aim, search

_STALE = 7 * DAY  # with no check-in at the user's places or the busiest ones around
_LULL = 3 * HOUR  # what such a silence counts as
_BUSIEST = 16


@tight
def move_to_present(world: World, allowed: Allowed, query: Any, scratch: Scratch) -> None:
    """Shift the query's `now` and `since` together. Its hour, day and gap stay as they are."""
    places, count, newest, runner_up = scratch.places.keys, scratch.places.used[0], NO_TIME, NO_TIME
    for turn in range(2):
        for index in range(count):
            visits = known_of(world.log.by_place, places[index], query["known"])
            time = world.log.events[visits[-1]]["time"]
            newest, runner_up = max(newest, time), max(runner_up, min(newest, time))
        if turn == 1 or newest >= query["now"] - _STALE:
            break
        aim(scratch, world.sites, as_int(query["place"]))
        pull = Pull(5.0, 1, _BUSIEST, np.inf, False)
        places, count = scratch.best_places, search(world, allowed, query, pull, scratch.places, count, scratch)
    # Going forward takes two places, so that one check-in with a wrong date does not age all the rest.
    now = newest + _LULL if NO_TIME < newest < query["now"] - _STALE else max(query["now"], runner_up)
    query["now"], query["since"] = now, query["since"] + now - query["now"]
