"""Features of a candidate itself: where it lies and how busy it is."""

import math
from typing import Any

from wherenext.dataset.events import Log, crowd_visits
from wherenext.dataset.place_states import LONG_MEMORY, SHORT_MEMORY, rhythm_weight
from wherenext.dataset.spatial_index import NOWHERE_KM
from wherenext.geo import FARTHEST_KM
from wherenext.jit import Array, inline_kernel
from wherenext.models.ranker import columns as c
from wherenext.models.ranker.decay import fade
from wherenext.models.ranker.rows import BASE, HERE, PREVIOUS
from wherenext.models.ranker.search import OWN_WEIGHT, WEIGHT, X, Y, Z, pull_at
from wherenext.models.ranker.trails import gap_of
from wherenext.models.ranker.travel import JOURNEY_KM
from wherenext.week import DAY, HOUR

_NEVER_DAYS = 1000


@inline_kernel
def km_from(anchors: Array, anchor: int, x: float, y: float, z: float) -> float:
    if anchors[WEIGHT, anchor] == 0 or x == NOWHERE_KM:
        return FARTHEST_KM
    return math.sqrt((anchors[X, anchor] - x) ** 2 + (anchors[Y, anchor] - y) ** 2 + (anchors[Z, anchor] - z) ** 2)


@inline_kernel
def describe_position(query: Any, anchors: Array, place: int, point: Array, row: Array) -> None:
    x, y, z = point[X], point[Y], point[Z]
    km = km_from(anchors, HERE, x, y, z)
    km = 0.0 if km == FARTHEST_KM and place == query["place"] else km
    travel = max(gap_of(query) - max(query["stay"], 0), 0)
    row[c.KM], row[c.SPEED] = km, km * HOUR / (travel + 120) * query["timed"]
    for column, anchor in (c.KM_FROM_PREVIOUS, PREVIOUS), (c.KM_FROM_BASE, BASE):
        other = km_from(anchors, anchor, x, y, z) if anchors[WEIGHT, anchor] else km
        row[column] = km if km < JOURNEY_KM < other < FARTHEST_KM else other  # Abroad, home says nothing of a place.
    weights, xs, ys, zs = anchors[OWN_WEIGHT], anchors[X], anchors[Y], anchors[Z]
    row[c.OWN_BLOCK] = pull_at(weights, 25, xs, ys, zs, x, y, z, 1)
    row[c.OWN_DISTRICT] = pull_at(weights, 0.5, xs, ys, zs, x, y, z, 1)
    row[c.OWN_DOORSTEP] = pull_at(weights, 400, xs, ys, zs, x, y, z, 1)


@inline_kernel
def describe_popularity(log: Log, query: Any, crowd_time: int, place: int, clock: Any, row: Array) -> None:
    """`clock` is the cosine and sine of the time of day, and whether it is the weekend."""
    visits = crowd_visits(log, place, query)
    row[c.LOYALTY], row[c.DAYS_IDLE], row[c.BUSY_HOUR], row[c.BUSY_DAYPART], row[c.BUSY_DAYTYPE] = (
        1,
        _NEVER_DAYS,
        1,
        1,
        1,
    )
    if len(visits) == 0:
        return
    state, idle = log.place_states[visits[-1]], max(crowd_time - log.events[visits[-1]]["time"], 0)
    row[c.VISITORS], row[c.LOYALTY] = state["visitors"], (len(visits) + 1) / (state["visitors"] + 1)
    row[c.LATELY] = state["lately"] * fade(idle, 2 * SHORT_MEMORY)
    row[c.NEWCOMERS] = state["newcomers"] * fade(idle, 2 * LONG_MEMORY)
    row[c.DAYS_IDLE], row[c.AGE_DAYS] = idle / DAY, max(crowd_time - log.events[visits[0]]["time"], 0) / DAY
    if query["clocked"]:
        (cos, sin, weekend), rhythm, total = clock, state["rhythm"], rhythm_weight(len(visits), state["visitors"])
        first, second = (
            rhythm[0] * cos + rhythm[1] * sin,
            rhythm[2] * (cos * cos - sin * sin) + rhythm[3] * 2 * cos * sin,
        )
        row[c.BUSY_HOUR] = max(1 + (1.4 * first + 0.8 * second) / (total + 1.5), 0)
        row[c.BUSY_DAYPART] = max(1 + first / (total + 1), 0)
        row[c.BUSY_DAYTYPE] = ((rhythm[4] / 0.3 if weekend else max(total - rhythm[4], 0) / 0.7) + 3) / (total + 3)
