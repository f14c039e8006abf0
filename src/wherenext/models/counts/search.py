"""A count model's exact best places, and the exact rank of a target, with no scan of all places."""

from typing import Any

import numpy as np

from wherenext.dataset.events import NONE, crowd_visits
from wherenext.dataset.spatial_index import LEAF, km_across_box, km_to_box
from wherenext.dataset.view import DatasetView
from wherenext.geo import FARTHEST_KM, NO_CELL, STRAIGHT_KM
from wherenext.jit import Array, as_int, inline_kernel, inner_kernel, kernel
from wherenext.models.counts.scores import (
    NEARBY,
    Rule,
    Specials,
    distance_term,
    list_specials,
    plain_score,
    popularity_of,
    room_for_specials,
    special_row,
)
from wherenext.models.counts.tally import NO_TALLY, Tally, advance, start_tally
from wherenext.models.filters import REVISIT, Allowed, is_allowed, is_beyond_reach, passes_filters
from wherenext.models.top_k import MISS, Top, heap_push, heap_sort

NO_TARGETS = np.zeros(0, np.int32)


def answer(view: DatasetView, allowed: Allowed, rule: Rule, queries: Array, targets: Array, top: Top) -> Array:
    """Fill the empty `top`, and return the rank of each target. With targets, queries are in order of `crowd_until`."""
    specials = room_for_specials(view, allowed, rule, queries)
    ranks, tally = np.empty(len(targets), np.int32), start_tally(view, queries) if len(targets) else NO_TALLY
    _answer(view, allowed, rule, queries, specials, np.empty((64, 2)), top, tally, targets, ranks)
    return ranks


@kernel
def _answer(
    view: DatasetView,
    allowed: Allowed,
    rule: Rule,
    queries: Array,
    specials: Specials,
    stack: Array,
    top: Top,
    tally: Tally,
    targets: Array,
    ranks: Array,
) -> None:
    for row in range(len(queries)):
        query, scores = queries[row], top.scores[row]
        divisor = list_specials(view, allowed, rule, query, specials)
        if len(scores):
            _find_top(view, allowed, rule, query, specials, stack, top.places[row], scores)
        for index in range(len(scores)):
            scores[index] /= divisor
        if len(targets):
            advance(view, query, tally)
            ranks[row] = _rank(view, allowed, rule, query, specials, stack, tally, as_int(targets[row]))


@inline_kernel
def _least_cost(view: DatasetView, rule: Rule, query: Any, node: int) -> float:
    if rule.kind != NEARBY:
        return 0.0
    km = km_to_box(view.tree, node, query["point"]) if query["cell"] != NO_CELL else FARTHEST_KM
    return float(distance_term(rule, min(km, FARTHEST_KM)))


@inline_kernel
def _most_cost(view: DatasetView, rule: Rule, query: Any, node: int) -> float:
    km = km_across_box(view.tree, node, query["point"])
    return float(distance_term(rule, km if km < STRAIGHT_KM else FARTHEST_KM))


@inline_kernel
def _start(allowed: Allowed, stack: Array) -> int:
    """`stack` has a row for each waiting node: its number, and the most that a plain place within it scores."""
    stack[0, 0], stack[0, 1] = 1, np.inf
    return 0 if allowed.only == REVISIT or allowed.only_marked else 1


@inner_kernel
def _next_leaf(
    view: DatasetView, allowed: Allowed, rule: Rule, query: Any, floor: float, stack: Array, depth: int
) -> tuple[int, int]:
    """The next leaf that may hold a plain place that reaches the floor, or NONE; and the stack's new depth."""
    tree = view.tree
    while depth:
        depth -= 1
        node = as_int(stack[depth, 0])
        if stack[depth, 1] < floor or tree.most_checkins[node] < 0 or is_beyond_reach(tree, allowed, query, node):
            continue
        if node >= len(tree.boxes) // 2:
            return node, depth
        left = popularity_of(rule, tree.most_checkins[2 * node]) - _least_cost(view, rule, query, 2 * node)
        right = popularity_of(rule, tree.most_checkins[2 * node + 1]) - _least_cost(view, rule, query, 2 * node + 1)
        right_first = right > left
        stack[depth + 1 - right_first, 0], stack[depth + 1 - right_first, 1] = 2 * node, left
        stack[depth + right_first, 0], stack[depth + right_first, 1] = 2 * node + 1, right
        depth += 2
    return NONE, depth


@inline_kernel
def _find_top(
    view: DatasetView,
    allowed: Allowed,
    rule: Rule,
    query: Any,
    specials: Specials,
    stack: Array,
    places: Array,
    scores: Array,
) -> None:
    for index in range(specials.used[0]):
        special = specials.rows[index]
        if special["score"] >= scores[0] and is_allowed(view, allowed, query, special["place"]):
            heap_push(view.sites, places, scores, special["place"], special["score"])
    leaf, depth = _next_leaf(view, allowed, rule, query, scores[0], stack, _start(allowed, stack))
    while leaf != NONE:
        cost = _least_cost(view, rule, query, leaf)
        for index in range(LEAF):
            place = as_int(view.tree.places[(leaf - len(view.tree.boxes) // 2) * LEAF + index])
            if place == NONE or popularity_of(rule, view.log.by_place.size[place]) - cost < scores[0]:
                continue
            score = plain_score(view, rule, query, place, len(crowd_visits(view.log, place, query)))
            if score >= scores[0] and special_row(specials, place) == NONE and is_allowed(view, allowed, query, place):
                heap_push(view.sites, places, scores, place, score)
        leaf, depth = _next_leaf(view, allowed, rule, query, scores[0], stack, depth)
    heap_sort(view.sites, places, scores)


@inline_kernel
def _least_checkins(rule: Rule, tally: Tally, floor: float, cost: float) -> int:
    """The fewest with which a plain place reaches the floor at this cost of distance; or more than any place has."""
    low, high = 0, len(tally.above)
    while low < high:
        middle = (low + high) >> 1
        if popularity_of(rule, middle) - cost < floor:
            low = middle + 1
        else:
            high = middle
    return low


@inline_kernel
def _rank(
    view: DatasetView,
    allowed: Allowed,
    rule: Rule,
    query: Any,
    specials: Specials,
    stack: Array,
    tally: Tally,
    target: int,
) -> int:
    """A target ranks behind every allowed place that scores as high: ties count against the model."""
    if not is_allowed(view, allowed, query, target):
        return MISS
    row, floor, rank = special_row(specials, target), 0.0, 0
    if row == NONE:
        floor = plain_score(view, rule, query, target, tally.levels[tally.slots[target]] - 1)
    else:
        floor = specials.rows[row]["score"]
    for index in range(specials.used[0]):
        special = specials.rows[index]
        rank += special["score"] >= floor and is_allowed(view, allowed, query, special["place"])
    if _start(allowed, stack) == 0:
        return rank

    # Public places are now counted as if all were plain, and the special ones among them are then taken out again.
    counted = len(view.tree.places)  # slots
    if _is_filtered(allowed) or (rule.kind == NEARBY and query["cell"] != NO_CELL):
        rank += _count_in_tree(view, allowed, rule, query, stack, tally, floor)
    else:
        least, counted = _least_checkins(rule, tally, floor, _least_cost(view, rule, query, 1)), len(tally.levels)
        rank += tally.above[least] if least < len(tally.above) else 0
    for index in range(specials.used[0]):
        place = specials.rows[index]["place"]
        rank -= tally.slots[place] < counted and _reaches(view, allowed, rule, query, tally, floor, place)
    return rank


@inline_kernel
def _is_filtered(allowed: Allowed) -> bool:
    return allowed.regional or allowed.within_km < np.inf or len(allowed.categories) + len(allowed.marks) > 0


@inner_kernel
def _reaches(
    view: DatasetView, allowed: Allowed, rule: Rule, query: Any, tally: Tally, floor: float, place: int
) -> bool:
    level = tally.levels[tally.slots[place]]
    if level == 0 or plain_score(view, rule, query, place, level - 1) < floor:
        return False
    return passes_filters(view, allowed, query, place)


@inline_kernel
def _count_in_tree(
    view: DatasetView, allowed: Allowed, rule: Rule, query: Any, stack: Array, tally: Tally, floor: float
) -> int:
    """Most places of a leaf reach the floor from its far corner, or fail to from its near one, and are not measured."""
    count, (leaf, depth) = 0, _next_leaf(view, allowed, rule, query, floor, stack, 1)
    while leaf != NONE:
        first, least_cost = (leaf - len(view.tree.boxes) // 2) * LEAF, _least_cost(view, rule, query, leaf)
        most_cost = np.inf if _is_filtered(allowed) else _most_cost(view, rule, query, leaf)
        for slot in range(first, first + LEAF):
            term = popularity_of(rule, tally.levels[slot] - 1) if tally.levels[slot] else -np.inf
            count += term - most_cost >= floor
            if term - most_cost < floor <= term - least_cost:
                count += _reaches(view, allowed, rule, query, tally, floor, as_int(view.tree.places[slot]))
        leaf, depth = _next_leaf(view, allowed, rule, query, floor, stack, depth)
    return count
