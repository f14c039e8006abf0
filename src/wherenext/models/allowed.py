"""Which places a query may be offered, as one test that costs the same at any size of catalogue."""

from typing import Any, NamedTuple

import numpy as np

from wherenext.data.geo import NO_CELL, in_region, km_between
from wherenext.history.log import NONE, has_visited
from wherenext.history.world import World
from wherenext.jit import Array, step, tight

ANY, NEW, REVISIT = range(3)
ONLY = {"any": ANY, "new": NEW, "revisit": REVISIT}


class Allowed(NamedTuple):
    only: int = ANY
    regional: bool = False  # keep to the region around `centre_cell`, or else around the query's place
    centre: Array = np.full(3, np.nan)
    centre_cell: int = NO_CELL
    within_km: float = np.inf  # of `centre`, or else of the query's place
    categories: Array = np.zeros(0, bool)  # a flag for each category; empty allows all
    excluded: Array = np.zeros(0, np.int32)  # sorted


@step
def is_allowed(world: World, allowed: Allowed, query: Any, place: int) -> bool:
    site, here = world.sites[place], query["place"]
    if site["closed"] or (query["placed"] and place == here):
        return False
    has_centre = allowed.centre_cell != NO_CELL
    if allowed.regional and (has_centre or here != NONE):
        centre_cell = allowed.centre_cell if has_centre else world.sites[here]["cell"]
        if centre_cell != NO_CELL and not in_region(centre_cell, site["cell"]):
            return False
    if len(allowed.categories) and (site["category"] == NONE or not allowed.categories[site["category"]]):
        return False
    if allowed.within_km < np.inf:
        km = np.nan
        if has_centre:
            km = km_between(allowed.centre, site["point"])
        elif here != NONE:
            km = km_between(world.sites[here]["point"], site["point"])
        if not km <= allowed.within_km:
            return False
    if len(allowed.excluded):
        position = np.searchsorted(allowed.excluded, place)
        if position < len(allowed.excluded) and allowed.excluded[position] == place:
            return False
    offered = site["offered_from"] <= query["known"]
    if allowed.only == ANY and offered:
        return True
    if allowed.only == NEW:
        return offered and not has_visited(world.log, query["user"], place, query["known"])
    return has_visited(world.log, query["user"], place, query["known"])


@tight
def _check_each(world: World, allowed: Allowed, queries: Array, places: Array, flags: Array) -> None:
    for row in range(len(places)):
        flags[row] = is_allowed(world, allowed, queries[row], places[row])


def which_allowed(world: World, allowed: Allowed, queries: Array, places: Array) -> Array:
    """Whether each query may be offered the place beside it."""
    flags = np.empty(len(places), bool)
    _check_each(world, allowed, queries, places, flags)
    return flags
