"""Find the places with the most check-ins for their distance, without a scan of all places.

The search is exact, so its result depends on history as of the query and not on how the atlas happens to be laid out.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wherenext.data.geo import EARTH_KM, km_between
from wherenext.history.atlas import LEAF
from wherenext.history.log import NONE, known_of
from wherenext.history.world import World
from wherenext.jit import Array, as_int, step, tight
from wherenext.models.allowed import NEW, Allowed, is_allowed
from wherenext.models.ranker.scratch import Scratch
from wherenext.models.ranker.tally import Slots, find
from wherenext.models.selection import gather_offers, offer

FARTHEST_KM = 20_100.0


class Pull(NamedTuple):
    """A place pulls with (check-ins + 0.1) ÷ (km + offset) ** power."""

    offset_km: float
    power: int  # 1, 2 or 3
    wanted: int  # how many places to find
    radius_km: float
    filtered: bool  # whether the query's filters decide what is found, or only that it is visited and not private


@step
def _strength(pull: Pull, checkins: int, km: float) -> float:
    reach = km + pull.offset_km
    divisor = reach * (reach if pull.power > 1 else 1) * (reach if pull.power > 2 else 1)
    return (checkins + 0.1) / divisor


@step
def _bound(world: World, pull: Pull, origin: Array, node: int) -> float:
    box, squares = world.atlas.boxes[node], 0.0
    for axis in range(3):
        squares += max(box[axis] - origin[axis], origin[axis] - box[3 + axis], 0) ** 2
    km = FARTHEST_KM if np.isnan(box[0] + origin[0]) else EARTH_KM * math.sqrt(squares) * (1 - 1e-9)
    return (
        -1.0 if km > pull.radius_km or world.atlas.busiest[node] < 0 else _strength(pull, world.atlas.busiest[node], km)
    )


@tight
def aim(scratch: Scratch, sites: Array, place: int) -> bool:
    """Search from a place. False if there is no such point, and then every place is equally far."""
    for axis in range(3):
        scratch.origin[axis] = sites[place]["point"][axis] if place != NONE else np.nan
    return not np.isnan(scratch.origin[0])


@tight
def search(world: World, allowed: Allowed, query: Any, pull: Pull, listed: Slots, skip: int, scratch: Scratch) -> int:
    """Leave the best in `scratch.best_places`, and count them. The first `skip` of `listed` are passed over."""
    atlas, stack, leaves = world.atlas, scratch.stack, len(world.atlas.busiest) // 2
    origin = scratch.origin
    found, strengths = scratch.best_places[: pull.wanted], scratch.best_scores[: pull.wanted]
    for index in range(pull.wanted):
        found[index], strengths[index] = NONE, 0
    bounds, only_offered = scratch.bounds, not pull.filtered or allowed.only == NEW
    stack[0], stack[1], bounds[0], bounds[1], depth = 0, 1, np.inf, np.inf, 2  # Node 0 stands for the loose places.
    while depth:
        depth -= 1
        node = stack[depth]
        if bounds[depth] < strengths[0]:
            continue
        if 0 < node < leaves:
            left, right = _bound(world, pull, origin, 2 * node), _bound(world, pull, origin, 2 * node + 1)
            stack[depth], stack[depth + 1] = 2 * node + (right <= left), 2 * node + (right > left)
            bounds[depth], bounds[depth + 1] = min(left, right), max(left, right)
            depth += 2
            continue
        places = atlas.places[(node - leaves) * LEAF : (node - leaves + 1) * LEAF] if node else atlas.loose
        for index in range(len(places)):
            place = places[index]
            if place == NONE or (only_offered and world.sites[place]["offered_from"] > query["known"]):
                continue
            km = km_between(origin, world.sites[place]["point"])
            km = km if km == km else FARTHEST_KM
            most = _strength(pull, world.log.by_place.size[place], km)
            if km > pull.radius_km or most < strengths[0]:
                continue
            # No box can rule out places at one point, so their ties are settled before the dearer tests.
            if most == strengths[0] and world.sites[place]["order"] > world.sites[found[0]]["order"]:
                continue
            checkins = len(known_of(world.log.by_place, place, query["known"]))
            is_fit = is_allowed(world, allowed, query, as_int(place)) if pull.filtered else checkins > 0
            if is_fit and not NONE < find(listed, place) < skip:
                offer(world.sites, found, strengths, place, _strength(pull, checkins, km))
    return gather_offers(found)
