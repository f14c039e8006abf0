"""The place that a person at a position is likeliest to be at, among those that they may see."""

import math

import numpy as np

from wherenext.dataset.events import NONE, has_visited, own_visits
from wherenext.dataset.place_states import latest_visit
from wherenext.dataset.privacy import is_public
from wherenext.dataset.spatial_index import LEAF, km_to_box
from wherenext.dataset.view import DatasetView
from wherenext.geo import km_between
from wherenext.jit import Array, as_int, kernel

AT_PLACE_KM = 0.1  # A position this close to a place may be at it.
_POSITION_ERROR_KM = 0.04
_OWN_VISIT_WEIGHT = 10  # in other people's first visits


def place_at(view: DatasetView, queries: Array, within_km: float = AT_PLACE_KM) -> int:
    """For the user and the point of the one complete query in `queries`. NONE if there is no such place."""
    return _place_at(view, queries, within_km, np.empty(64, np.int64))


@kernel
def _place_at(view: DatasetView, queries: Array, within_km: float, stack: Array) -> int:
    query, tree, leaves = queries[0], view.tree, len(view.tree.boxes) // 2
    best, best_score, stack[0], stack[1], depth = NONE, 0.0, 0, 1, 2  # Node 0 holds the unindexed places.
    while depth:
        depth -= 1
        node = stack[depth]
        if node and km_to_box(tree, node, query["point"]) > within_km:
            continue
        if 0 < node < leaves:
            stack[depth], stack[depth + 1], depth = 2 * node, 2 * node + 1, depth + 2
            continue
        for index in range(LEAF if node else len(tree.unindexed)):
            place = as_int(tree.places[(node - leaves) * LEAF + index] if node else tree.unindexed[index])
            km = km_between(query["point"], view.sites[place]["point"])
            if place == NONE or not km <= within_km or view.sites[place]["closed"]:
                continue
            own = len(own_visits(view.log, query["user"], place)) if has_visited(view.log, query, place) else 0
            if own or is_public(view, query, place):
                latest = latest_visit(view.log, place, query)
                visitors = view.log.place_states[latest]["visitors"] if latest != NONE else 0
                score = math.sqrt(1 + visitors + _OWN_VISIT_WEIGHT * own) / (1 + (km / _POSITION_ERROR_KM) ** 2) ** 2
                score *= 1000 if km < 0.002 else 1  # The place's own coordinates mean that place.
                if score > best_score or (
                    score == best_score and view.sites[place]["order"] < view.sites[best]["order"]
                ):
                    best, best_score = place, score
    return int(best)
