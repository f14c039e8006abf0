"""Find the places with the highest popularity times attraction, without a scan of all places.

Attraction is a sum over a few anchors, such as where the user is and where they live. The search is exact, so its
result depends on history as of the query and not on how the tree happens to be laid out.
"""

from typing import Any, NamedTuple

import numpy as np

from wherenext.dataset.events import NO_TIME, NONE, Log
from wherenext.dataset.place_states import latest_visit
from wherenext.dataset.privacy import is_public
from wherenext.dataset.spatial_index import LEAF, NOWHERE_KM
from wherenext.dataset.view import DatasetView
from wherenext.jit import Array, Real, as_int, inline_kernel, inner_kernel
from wherenext.models.filters import NEW, Allowed, is_allowed, is_beyond_reach
from wherenext.models.hash_table import EMPTY, probe
from wherenext.models.simd import maximum, summed
from wherenext.models.top_k import heap_push

ANCHORS = 16
# The rows of an array of anchors. Sharpness is 1 / reach². The own weight is zero but at the user's main places.
X, Y, Z, WEIGHT, SHARPNESS, OWN_WEIGHT = QUANTITIES = range(6)
_EVERYWHERE = np.float32(1e-6)  # attraction at any distance, so that with no coordinates popularity decides
_OUT_OF_REACH = 5e-8  # less attraction than this, beside that, is some hundreds of km from every anchor
_UNVISITED = 0.15  # visitors that every place is credited with


class GravityQuery(NamedTuple):
    anchors: Array
    filtered: bool  # whether the query's filters decide what is found, or that it is visited, public and in reach


@inline_kernel
def popularity(log: Log, latest: int) -> float:
    """`latest` is the place's last visit that counts."""
    return _UNVISITED + (log.place_states[latest]["visitors"] if latest != NONE else 0)


@summed
def pull_at(weight: Any, sharpness: Any, xs: Any, ys: Any, zs: Any, x: Any, y: Any, z: Any, one: Any) -> Any:
    return weight / (one + sharpness * ((xs - x) * (xs - x) + (ys - y) * (ys - y) + (zs - z) * (zs - z)))


@summed
def _pull_in(weight: Any, sharpness: Any, xs: Any, ys: Any, zs: Any, one: Any, *box: Any) -> Any:
    zero, sides = one - one, zip((xs, ys, zs), box[:3], box[3:], strict=True)
    x, y, z = (maximum(maximum(low - at, at - high), zero) for at, low, high in sides)
    return weight / (one + sharpness * (x * x + y * y + z * z))


@inline_kernel
def attraction(anchors: Array, km: Array) -> Real:
    return _EVERYWHERE + pull_at(
        anchors[WEIGHT], anchors[SHARPNESS], anchors[X], anchors[Y], anchors[Z], km[X], km[Y], km[Z], 1
    )


@inline_kernel
def _most_popularity(visitors: int) -> float:
    return (_UNVISITED + visitors) * 1.0001  # with room for rounding


@inline_kernel
def _most_attraction(view: DatasetView, gravity: GravityQuery, least: float, node: int) -> float:
    """Within a node's box, or less than zero if the box is out of reach."""
    box, anchors = view.tree.boxes[node], gravity.anchors
    weights, sharpness, xs, ys, zs = anchors[WEIGHT], anchors[SHARPNESS], anchors[X], anchors[Y], anchors[Z]
    pull = _pull_in(weights, sharpness, xs, ys, zs, 1, box[0], box[1], box[2], box[3], box[4], box[5])
    is_out = (_EVERYWHERE + pull) * 1.0001 < least and box[3] < NOWHERE_KM
    return -1.0 if is_out else float(_EVERYWHERE + pull)


@inner_kernel
def search(
    view: DatasetView,
    allowed: Allowed,
    query: Any,
    gravity: GravityQuery,
    skipped: Array,
    found: Array,
    scores: Array,
    stack: Array,
) -> None:
    """Push the best onto the heap of `found` and `scores`. `skipped` is a hash table of places to pass over.

    `stack` is scratch space, with a row for each waiting node: its number and the most attraction within it.
    """
    if query["crowd_until"] <= NO_TIME and not gravity.filtered:  # With no visit to find, it would try every place.
        return
    tree, nodes, least = view.tree, len(view.tree.boxes), 0.0
    for anchor in range(0 if gravity.filtered else gravity.anchors.shape[1]):
        least = float(_EVERYWHERE + _OUT_OF_REACH) if gravity.anchors[WEIGHT, anchor] else least
    stack[0, 0], stack[0, 1], stack[1, 0], stack[1, 1], depth = 0, np.inf, 1, np.inf, 2  # Node 0 holds the unindexed.
    while depth:
        depth -= 1
        node, most = as_int(stack[depth, 0]), stack[depth, 1]
        if most < 0 or (node and most * _most_popularity(tree.most_visitors[node]) < scores[0]):
            continue
        if node and tree.most_checkins[node] == NONE and (allowed.only == NEW or not gravity.filtered):
            continue  # All of its places are private.
        if node and gravity.filtered and is_beyond_reach(tree, allowed, query, node):
            continue
        if 0 < node < nodes // 2:
            left, right = (
                _most_attraction(view, gravity, least, 2 * node),
                _most_attraction(view, gravity, least, 2 * node + 1),
            )
            right_first = right * (tree.most_visitors[2 * node + 1] + 1) > left * (tree.most_visitors[2 * node] + 1)
            stack[depth + 1 - right_first, 0], stack[depth + 1 - right_first, 1] = 2 * node, left
            stack[depth + right_first, 0], stack[depth + right_first, 1] = 2 * node + 1, right
            depth += 2
            continue
        first = (node - nodes // 2) * LEAF
        for index in range(LEAF if node else len(tree.unindexed)):
            place = as_int(tree.places[first + index] if node else tree.unindexed[index])
            bound = _most_popularity(tree.most_visitors[nodes + first + index]) if node else np.inf
            if place == NONE or bound * most < scores[0]:
                continue
            pull = attraction(gravity.anchors, view.sites[place]["km"])
            if bound * pull < scores[0] or (pull < least and view.sites[place]["km"][X] < NOWHERE_KM):
                continue
            latest = latest_visit(view.log, place, query)
            score = pull * popularity(view.log, latest)
            if score < scores[0] or skipped[probe(skipped, place)] != EMPTY:
                continue
            if (
                is_allowed(view, allowed, query, place)
                if gravity.filtered
                else latest != NONE and is_public(view, query, place)
            ):
                heap_push(view.sites, found, scores, place, np.float64(score))
