"""The candidates of each query, for two choices: among the user's recent places, and among all the rest."""

import math
from typing import Any, NamedTuple

import numpy as np

from wherenext.dataset.events import NO_TIME, NONE, count_below, crowd_visits
from wherenext.dataset.lists import listed
from wherenext.dataset.place_states import latest_visit
from wherenext.dataset.privacy import is_public
from wherenext.dataset.view import DatasetView
from wherenext.geo import EARTH_KM, NO_CELL, km_or_farthest
from wherenext.jit import Array, Real, as_int, inline_kernel, inner_kernel, kernel
from wherenext.models.filters import REVISIT, Allowed, is_allowed
from wherenext.models.hash_table import EMPTY, empty_table, fill, probe
from wherenext.models.ranker import columns as c
from wherenext.models.ranker.decay import bell, fade, hours_apart
from wherenext.models.ranker.rows import AROUND_BASE, AROUND_HERE, BASE, HERE, PREVIOUS, Candidates, Surroundings
from wherenext.models.ranker.search import (
    ANCHORS,
    OWN_WEIGHT,
    QUANTITIES,
    SHARPNESS,
    WEIGHT,
    GravityQuery,
    attraction,
    popularity,
    search,
)
from wherenext.models.ranker.trails import MOST_FAMILIAR, Trails, gap_of, trail_of
from wherenext.models.ranker.votes import (
    MOST_VOTED,
    Ballot,
    follow_friends,
    follow_neighbour,
    follow_visitors,
    row_of,
)
from wherenext.models.top_k import heap_push, heap_sort
from wherenext.week import DAY, HOUR

_NEXT_DOOR = 12
_FOR_FILTERS = 50  # fewest places sought among those that pass a filter on position or category
_NOTIONAL_VOTES = 0.3  # added to each total, so that a share of very little stays small
_STALE = 7 * DAY  # with no check-in by anyone else at the busiest places around


class CandidateOptions(NamedTuple):
    others: int  # how many to find beside the familiar places
    k: int  # so many places must pass the filters, if so many can
    social: bool  # whether friends have a vote


class _Scratch(NamedTuple):
    ballot: Ballot
    listed: Array  # a hash table of places
    found: Array
    scores: Array
    stack: Array
    anchors: Array


def most_extras(allowed: Allowed, k: int) -> int:
    return len(allowed.among) if allowed.only_marked else k and max(k, _FOR_FILTERS)


def find_candidates(
    view: DatasetView, queries: Array, trails: Trails, allowed: Allowed, options: CandidateOptions
) -> tuple[Candidates, Candidates, Surroundings]:
    count, extras = len(queries), most_extras(allowed, options.k)
    familiar, others = Candidates.empty(count, 1 + MOST_FAMILIAR), Candidates.empty(count, 1 + options.others + extras)
    surroundings = Surroundings(np.zeros((count, len(QUANTITIES), ANCHORS), np.float32), np.empty(count, np.int64))
    table, room = empty_table(MOST_VOTED), max(options.others, extras, MOST_FAMILIAR)
    rows, places = np.empty((2, len(table)), np.int32)
    ballot = Ballot(table, rows, places, np.empty((MOST_VOTED + 1, c.SHARED_BY_CANDIDATES), "f4"), np.zeros(1, int))
    heap = np.empty(room, np.int32), np.empty(room)
    scratch = _Scratch(
        ballot,
        empty_table(MOST_FAMILIAR + options.others),
        *heap,
        np.empty((64, 2)),
        np.zeros((len(QUANTITIES), 1), "f4"),
    )
    _find_all(view, queries, trails, allowed, options, scratch, familiar, others, surroundings)
    return familiar, others, surroundings


@kernel
def _find_all(
    view: DatasetView,
    queries: Array,
    trails: Trails,
    allowed: Allowed,
    options: CandidateOptions,
    scratch: _Scratch,
    familiar: Candidates,
    others: Candidates,
    surroundings: Surroundings,
) -> None:
    ballot = scratch.ballot
    for number in range(len(queries)):
        query, anchors = queries[number], surroundings.anchors[number]
        first, first_other = familiar.starts[number], others.starts[number]
        count = _list_familiar(query, trail_of(trails, number), ballot, familiar.places[first:], familiar.slots[first:])
        _set_anchors(view, query, trail_of(trails, number), count, ballot, scratch.scores, anchors)
        surroundings.crowd_times[number] = _gather_votes(view, allowed, query, options, scratch)

        gravity, usual = GravityQuery(anchors, False), 0
        if options.others:
            _clear_heap(scratch)
            found, scores = scratch.found[: options.others], scratch.scores[: options.others]
            for row in range(count, ballot.used[0]):
                place = as_int(ballot.places[row])
                if is_public(view, query, place):
                    heap_push(view.sites, found, scores, place, _prior(view, query, gravity, ballot, place))
            search(view, allowed, query, gravity, ballot.table, found, scores, scratch.stack)
            heap_sort(view.sites, found, scores)  # so that not even rounding depends on the order of finding
            usual = _append_found(found, scores, others, first_other + 1)
        familiar.starts[number + 1] = familiar.usual_ends[number] = first + 1 + count
        others.starts[number + 1] = others.usual_ends[number] = first_other + 1 + usual
        if options.k:
            listed_places = familiar.places[first + 1 : first + 1 + count]
            extra = _add_extras(
                view,
                allowed,
                query,
                options.k,
                gravity,
                listed_places,
                others.places[first_other + 1 :],
                usual,
                scratch,
            )
            others.starts[number + 1] += extra
            for row in range(others.usual_ends[number], others.starts[number + 1]):
                others.shares[row, c.PRIOR] = _prior(view, query, gravity, ballot, as_int(others.places[row]))
        for row in range(count):
            familiar.shares[first + 1 + row, c.PRIOR] = ballot.votes[row, c.PRIOR]
        _share_out(ballot, familiar, number)
        _share_out(ballot, others, number)


@inner_kernel
def _list_familiar(query: Any, trail: Array, ballot: Ballot, places: Array, slots: Array) -> int:
    """Give the user's recent places the first rows of the ballot, each with its prior, and count them."""
    fill(ballot.table, EMPTY)
    ballot.used[0] = 0
    for back in range(len(trail)):
        visit = trail[back]
        if visit["place"] != NONE:
            row = row_of(ballot, as_int(visit["place"]))
            places[1 + row], slots[1 + row] = visit["place"], visit["slot"]
            fit = 0.3 + bell(hours_apart(visit["local"], query["local_now"]), 3) if query["timed"] else 0.7
            follows = back + 1 < len(trail) and trail[back + 1]["slot"] == trail[0]["slot"]
            ballot.votes[row, c.PRIOR] += (0.1 + fade(visit["age"], 30 * DAY)) * fit * (4 if follows else 1)
    return as_int(ballot.used[0])


@inline_kernel
def _set_anchor(anchors: Array, anchor: Any, point: Array, weight: Real, reach_km: float) -> None:
    """`point` is a unit vector. An unknown one attracts nothing."""
    is_known = point[0] == point[0]
    for axis in range(3):
        anchors[axis, anchor] = EARTH_KM * point[axis] if is_known else 0
    anchors[WEIGHT, anchor], anchors[SHARPNESS, anchor] = weight * is_known, 1 / reach_km**2


@inner_kernel
def _set_anchors(
    view: DatasetView, query: Any, trail: Array, count: int, ballot: Ballot, weights: Array, anchors: Array
) -> None:
    """The weights and reaches here, and those in `_prior`, were searched for recall on validation data."""
    closeness = 0.1 + 2 * fade(gap_of(query), 6 * HOUR) if query["timed"] else 1.0
    _set_anchor(anchors, HERE, query["point"], closeness, 0.07)
    _set_anchor(anchors, AROUND_HERE, query["point"], 0.005 * closeness, 0.5)
    for back in range(min(len(trail), 4) - 1, 0, -1):
        if trail[back]["slot"] != trail[0]["slot"]:
            _set_anchor(anchors, PREVIOUS, view.sites[trail[back]["place"]]["point"], 0.125, 0.08)
    total = 0.5
    for row in range(count):
        weights[row] = math.sqrt(ballot.votes[row, c.PRIOR])
    for anchor in range(BASE, min(ANCHORS, BASE + count)):
        best = 0
        for row in range(count):
            best = row if weights[row] > weights[best] else best
        point = view.sites[ballot.places[best]]["point"]
        _set_anchor(anchors, anchor, point, weights[best], 0.2)
        if anchor == BASE:
            _set_anchor(anchors, AROUND_BASE, point, 0.0006, 5.0)
        total, weights[best] = total + weights[best], -1
    for anchor in range(BASE, ANCHORS):
        anchors[OWN_WEIGHT, anchor] = anchors[WEIGHT, anchor] / total
        anchors[WEIGHT, anchor] *= 0.005 / total


@inline_kernel
def _clear_heap(scratch: _Scratch) -> None:
    fill(scratch.found, NONE)
    fill(scratch.scores, 0)


@inner_kernel
def _gather_votes(view: DatasetView, allowed: Allowed, query: Any, options: CandidateOptions, scratch: _Scratch) -> int:
    """Returns the time from which the ages of other people's check-ins are measured.

    That is the last moment at which they count. But where nobody else has checked in for days before it, the log is
    stale, and it is the time of their last.
    """
    log, ballot, newest, until = view.log, scratch.ballot, NO_TIME, as_int(query["crowd_until"])
    if query["place"] != NONE:
        follow_visitors(log, query, ballot)
    fill(scratch.listed, EMPTY)
    for turn in range(1 if query["cell"] == NO_CELL else 0, 2 if options.others else 0):
        found, scores = scratch.found[:_NEXT_DOOR], scratch.scores[:_NEXT_DOOR]
        _set_anchor(scratch.anchors, HERE, query["point"], 1.0, 10.0 if turn else 0.01)
        _clear_heap(scratch)
        search(
            view,
            allowed,
            query,
            GravityQuery(scratch.anchors, False),
            scratch.listed,
            found,
            scores,
            scratch.stack,
        )
        heap_sort(view.sites, found, scores)
        for index in range(_NEXT_DOOR):
            place = as_int(found[index])
            if place == NONE:
                continue
            last = log.events[crowd_visits(log, place, query)[-1]]
            newest = max(newest, last["time"]) if last["user"] != query["user"] else newest
            if turn == 0 and place != query["place"]:
                km = km_or_farthest(query["point"], view.sites[place]["point"])
                follow_neighbour(log, query, place, 0.2 / (0.2 + km), ballot)
        if newest >= until - _STALE:
            break
    crowd_time = newest if NO_TIME < newest < until - _STALE else until
    if options.social and query["user"] != NONE:
        follow_friends(view, query, crowd_time, ballot)
    return int(crowd_time)


@inner_kernel
def _prior(view: DatasetView, query: Any, gravity: GravityQuery, ballot: Ballot, place: int) -> float:
    point, position = view.sites[place]["km"], probe(ballot.table, place)
    pull = attraction(gravity.anchors, point)
    popular = popularity(view.log, latest_visit(view.log, place, query))
    if ballot.table[position] == EMPTY:
        return float(pull * popular)
    votes = ballot.votes[ballot.rows[position]]
    crowd = (
        1.9 * votes[c.CROWD_NEXT] + 0.12 * (votes[c.CROWD_BEFORE] + votes[c.CROWD_LATER]) + 0.4 * votes[c.CROWD_AREA]
    )
    friends = 0.06 * votes[c.FRIENDS] + 0.15 * votes[c.FRIENDS_LATELY]
    return float(pull * popular * (1 + 2.5 * (crowd + friends)) + 0.05 * (crowd + friends))


@inline_kernel
def _append_found(found: Array, scores: Array, out: Candidates, first: int) -> int:
    count = 0
    for index in range(len(found)):
        if found[index] != NONE:
            out.places[first + count], out.shares[first + count, c.PRIOR] = found[index], scores[index]
            count += 1
    return count


@inner_kernel
def _share_out(ballot: Ballot, out: Candidates, number: int) -> None:
    """Copy in the votes, and divide by their totals over the usual candidates alone, so that no filter moves them."""
    first, usual_end, end = out.starts[number], out.usual_ends[number], out.starts[number + 1]
    totals = out.shares[first]
    fill(totals, _NOTIONAL_VOTES)
    totals[c.PRIOR] = 1e-9
    for row in range(first + 1, end):
        position = probe(ballot.table, out.places[row])
        for column in range(c.SHARED_BY_CANDIDATES):
            if column != c.PRIOR:
                is_voted = ballot.table[position] != EMPTY
                out.shares[row, column] = ballot.votes[ballot.rows[position], column] if is_voted else 0
            totals[column] += out.shares[row, column] * (row < usual_end)
    for row in range(first + 1, end):
        for column in range(c.SHARED_BY_CANDIDATES):
            out.shares[row, column] /= totals[column]
    fill(totals, 0)
    out.places[first], out.slots[first], totals[c.PRIOR] = NONE, NONE, 0.4


@inner_kernel
def _add_extras(
    view: DatasetView,
    allowed: Allowed,
    query: Any,
    k: int,
    gravity: GravityQuery,
    familiar: Array,
    others: Array,
    usual: int,
    scratch: _Scratch,
) -> int:
    """Add to `others` places that pass the filters until k do, and return how many were added."""
    has_centre, passing, count = allowed.centre_cell != NO_CELL, 0, 0
    is_narrow = has_centre or allowed.within_km < np.inf or len(allowed.categories) > 0
    enough = 0 if allowed.only_marked else max(k, _FOR_FILTERS * is_narrow)
    for index in range(len(familiar) + usual):
        place = as_int(familiar[index] if index < len(familiar) else others[index - len(familiar)])
        scratch.listed[probe(scratch.listed, place)] = place
        if passing < enough:
            passing += is_allowed(view, allowed, query, place)
    wanted = enough - passing
    found, scores = scratch.found[:wanted], scratch.scores[:wanted]
    _clear_heap(scratch)
    if wanted and query["user"] != NONE:
        own, places, first = listed(view.log.by_user_place, query["user"]), view.log.events["place"], 0
        while allowed.only == REVISIT and first < len(own):
            place = as_int(places[own[first]])
            end = count_below(own, places, place + 1)
            if scratch.listed[probe(scratch.listed, place)] == EMPTY and is_allowed(view, allowed, query, place):
                heap_push(view.sites, found, scores, place, np.float64(end - first))
            first = end
    if wanted and allowed.only != REVISIT:
        if has_centre:
            _set_anchor(scratch.anchors, HERE, allowed.centre, 1.0, 0.3)
        narrow = GravityQuery(scratch.anchors if has_centre else gravity.anchors, True)
        search(view, allowed, query, narrow, scratch.listed, found, scores, scratch.stack)
    chosen = allowed.among if allowed.only_marked else found
    for index in range(len(chosen)):
        if chosen[index] != NONE and scratch.listed[probe(scratch.listed, chosen[index])] == EMPTY:
            others[usual + count], count = chosen[index], count + 1
    return count
