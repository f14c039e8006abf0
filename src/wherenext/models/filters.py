"""Which places a query may be offered, as one test that costs the same at any size of catalogue."""

from typing import Any, NamedTuple

import numpy as np

from wherenext.dataset.events import has_visited
from wherenext.dataset.privacy import is_public
from wherenext.dataset.spatial_index import Tree, km_to_box
from wherenext.dataset.view import DatasetView
from wherenext.geo import NO_CELL, in_region, km_between
from wherenext.jit import Array, as_int, inline_kernel, inner_kernel, kernel

ANY, NEW, REVISIT = range(3)
ONLY = {"any": ANY, "new": NEW, "revisit": REVISIT}
_REGION_KM = 20.0  # No place of a region is farther from any point of its middle cell.


class Allowed(NamedTuple):
    only: int = ANY
    regional: bool = False  # keep to the region around `centre_cell`, or else around the query's position
    centre: Array = np.full(3, np.nan)
    centre_cell: int = NO_CELL
    region_columns: int = 1  # of cells to either side
    within_km: float = np.inf  # of `centre`, or else of the query's position
    categories: Array = np.zeros(0, bool)  # a flag for each category, and a last for none; empty allows all
    marks: Array = np.zeros(0, bool)  # a flag for each place; empty marks none
    among: Array = np.zeros(0, np.int32)  # the marked places, if only they are allowed
    only_marked: bool = False  # otherwise the marked are excluded


@inline_kernel
def passes_filters(view: DatasetView, allowed: Allowed, query: Any, place: int) -> bool:
    """Those that are the same for everyone who asks from one position."""
    site, has_centre = view.sites[place], allowed.centre_cell != NO_CELL
    if len(allowed.marks) and allowed.marks[place] != allowed.only_marked:
        return False
    if site["closed"]:
        return False
    cell = allowed.centre_cell if has_centre else query["cell"]
    if allowed.regional and cell != NO_CELL and not in_region(cell, site["cell"], allowed.region_columns):
        return False
    if len(allowed.categories) and not allowed.categories[site["category"]]:
        return False
    if allowed.within_km < np.inf:
        km = km_between(allowed.centre, site["point"]) if has_centre else km_between(query["point"], site["point"])
        return bool(km <= allowed.within_km)
    return True


@inner_kernel
def is_allowed(view: DatasetView, allowed: Allowed, query: Any, place: int) -> bool:
    if not passes_filters(view, allowed, query, place) or (query["excludes_place"] and place == query["place"]):
        return False
    # A public place passes as any, and a private one fails as new. The rest turns on whether the user has been there.
    if allowed.only != REVISIT and is_public(view, query, place) != (allowed.only == NEW):
        return allowed.only == ANY
    is_familiar = (query["adds_visit"] and place == query["place"]) or has_visited(view.log, query, place)
    return bool(is_familiar != (allowed.only == NEW))


@inline_kernel
def is_beyond_reach(tree: Tree, allowed: Allowed, query: Any, node: int) -> bool:
    """Whether the filters on position rule out every place of the node."""
    has_centre = allowed.centre_cell != NO_CELL
    km = min(allowed.within_km, _REGION_KM if allowed.regional else np.inf)
    if km == np.inf or not (has_centre or query["cell"] != NO_CELL):
        return False
    return (km_to_box(tree, node, allowed.centre) if has_centre else km_to_box(tree, node, query["point"])) > km


@kernel
def _check_each(view: DatasetView, allowed: Allowed, queries: Array, places: Array, flags: Array) -> None:
    for row in range(len(places)):
        flags[row] = is_allowed(view, allowed, queries[row], as_int(places[row]))


def which_allowed(view: DatasetView, allowed: Allowed, queries: Array, places: Array) -> Array:
    """Whether each query may be offered the place beside it."""
    flags = np.empty(len(places), bool)
    _check_each(view, allowed, queries, places, flags)
    return flags
