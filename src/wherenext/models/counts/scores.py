"""The scores of the count models.

Most places are plain: their score follows from their check-ins and distance alone, so whole groups of them can be
bounded. The few that are special to a query, such as the user's own, are listed and scored one by one.
"""

from typing import Any, NamedTuple

import numpy as np

from wherenext.dataset.events import (
    EVERYTHING,
    NONE,
    Log,
    count_below,
    crowd_visits,
    is_crowd_event,
    is_own_known,
    own_visits,
)
from wherenext.dataset.lists import listed
from wherenext.dataset.queries import known_before
from wherenext.dataset.view import DatasetView
from wherenext.geo import km_or_farthest
from wherenext.jit import Array, as_int, inline_kernel, inner_kernel
from wherenext.models.filters import Allowed
from wherenext.models.hash_table import EMPTY, fill, probe

POPULAR, FREQUENT, MARKOV, NEARBY = range(4)
_TABULATED, _FIRST_TABLE = 4096, 64

SPECIAL = np.dtype([("place", "i8"), ("checkins", "i8"), ("own", "f8"), ("score", "f8")])


class Rule(NamedTuple):
    kind: int
    popularity_power: float = 0.0
    distance_power: float = 0.0
    offset_km: float = 1.0
    terms: Array = np.zeros(0)  # `popularity_term` of the lowest counts, which nearly all places have

    def tabulated(self) -> "Rule":
        return self._replace(terms=popularity_term(self, np.arange(_TABULATED)).astype(np.float64))


class Specials(NamedTuple):
    """A row for each special place, found through a hash table."""

    table: Array
    numbers: Array  # of the row, by position in the table
    rows: Array
    used: Array  # the rows in use, and the length of the table that is


@inline_kernel
def popularity_term(rule: Rule, checkins: Any) -> Any:
    """For a number or an array. Logarithms are rounded, so that equal places tie wherever this is compiled."""
    if rule.kind == NEARBY:
        return np.float32(rule.popularity_power * np.log(np.maximum(checkins, 0.1)))
    return checkins / (1 if rule.kind == POPULAR else checkins + 1)


@inline_kernel
def popularity_of(rule: Rule, checkins: int) -> float:
    return float(rule.terms[max(checkins, 0)] if checkins < len(rule.terms) else popularity_term(rule, checkins))


@inline_kernel
def distance_term(rule: Rule, km: Any) -> Any:
    return np.float32(rule.distance_power * np.log(km + rule.offset_km))


@inline_kernel
def plain_score(view: DatasetView, rule: Rule, query: Any, place: int, checkins: int) -> float:
    if rule.kind != NEARBY:
        return popularity_of(rule, checkins)
    km = km_or_farthest(query["point"], view.sites[place]["point"])
    return popularity_of(rule, checkins) - float(distance_term(rule, km))


@inline_kernel
def unshared_visit(log: Log, query: Any, event: int) -> int:
    """As `known_before`, but NONE once that reaches check-ins that count for everyone."""
    event = known_before(log, query, event)
    return NONE if is_crowd_event(log, event, query) else event


def room_for_specials(view: DatasetView, allowed: Allowed, rule: Rule, queries: Array) -> Specials:
    """Enough for any of the queries. Only the part that is used is ever touched."""
    own = view.log.by_user.size[queries["user"]] * (queries["user"] != NONE)
    moves = view.log.by_place.size[queries["place"]] * (rule.kind == MARKOV)
    most = _FIRST_TABLE + int((own + moves).max(initial=0)) + len(allowed.among) + len(view.tree.unindexed)
    table, numbers = np.empty((2, 8 * most), np.int64)
    return Specials(table, numbers, np.empty(most, SPECIAL), np.zeros(2, np.int64))


@inner_kernel
def _resize_table(specials: Specials, length: int) -> None:
    table, specials.used[1] = specials.table[:length], length
    fill(table, EMPTY)
    for row in range(specials.used[0]):
        position = probe(table, specials.rows[row]["place"])
        table[position], specials.numbers[position] = specials.rows[row]["place"], row


@inline_kernel
def special_row(specials: Specials, place: int) -> int:
    """NONE for a plain place."""
    position = probe(specials.table[: specials.used[1]], place)
    return NONE if specials.table[position] == EMPTY else as_int(specials.numbers[position])


@inner_kernel
def _row_of(log: Log, query: Any, specials: Specials, place: int) -> int:
    if 2 * specials.used[0] >= specials.used[1]:
        _resize_table(specials, 4 * specials.used[1])
    position = probe(specials.table[: specials.used[1]], place)
    if specials.table[position] == EMPTY:
        specials.table[position], specials.numbers[position] = place, specials.used[0]
        row = specials.rows[specials.used[0]]
        row["place"], row["checkins"], row["own"] = place, len(crowd_visits(log, place, query)), 0
        specials.used[0] += 1
    return as_int(specials.numbers[position])


@inner_kernel
def list_specials(view: DatasetView, allowed: Allowed, rule: Rule, query: Any, specials: Specials) -> float:
    """They include every place that the query may be offered and a search of the tree among public ones would miss.

    Returns what all of the query's scores are to be divided by.
    """
    log, rows, specials.used[0] = view.log, specials.rows, 0
    _resize_table(specials, _FIRST_TABLE)
    for places in allowed.among, view.tree.unindexed:
        for index in range(len(places)):
            _row_of(log, query, specials, as_int(places[index]))
    if query["user"] != NONE:
        _list_own_places(log, rule, query, specials)
    event = unshared_visit(log, query, query["latest"])
    while event != NONE:
        rows[_row_of(log, query, specials, as_int(log.events[event]["place"]))]["checkins"] += 1
        event = unshared_visit(log, query, log.events[event]["previous"])
    divisor = 1.0
    if query["place"] != NONE:
        here = rows[_row_of(log, query, specials, as_int(query["place"]))]
        here["checkins"] += query["adds_visit"]
        if rule.kind == FREQUENT and query["adds_visit"]:
            here["own"] = int(here["own"]) + 2 - 1e-9
        if rule.kind == MARKOV:
            divisor = _list_moves(log, query, specials)
    for index in range(specials.used[0]):
        row = rows[index]
        plain = plain_score(view, rule, query, row["place"], row["checkins"])
        row["score"] = row["own"] + (0 if rule.kind == FREQUENT and row["own"] else plain)
    return divisor


@inline_kernel
def _list_own_places(log: Log, rule: Rule, query: Any, specials: Specials) -> None:
    """It steps from place to place by binary search, so a long trail costs a live query little."""
    places, times, first = log.events["place"], log.events["time"], 0
    own, trail = listed(log.by_user_place, query["user"]), listed(log.by_user, query["user"])
    length = count_below(trail, times, times[query["latest"]] + 1) if query["has_past"] else 0
    while first < len(own):
        end = count_below(own, places, places[own[first]] + 1)
        count, latest = end - first, own[end - 1]
        if query["known"] != EVERYTHING:
            count = 0
            for index in range(first, end):
                if is_own_known(own[index], query):
                    count, latest = count + 1, own[index]
        if count:
            row = specials.rows[_row_of(log, query, specials, as_int(places[latest]))]
            if rule.kind == FREQUENT:
                position = count_below(trail, times, times[latest])
                while trail[position] != latest:
                    position += 1
                row["own"] = count + position / length
        first = end


@inline_kernel
def _list_moves(log: Log, query: Any, specials: Specials) -> float:
    """MEAP-T eq. 1. Everyone's moves, and then popularity, add too little to do more than settle ties."""
    visits, own = crowd_visits(log, query["place"], query), 0
    most = 1 + len(visits)
    for index in range(len(visits)):
        following = log.events[visits[index]]["next"]
        if is_crowd_event(log, following, query):
            specials.rows[_row_of(log, query, specials, as_int(log.events[following]["place"]))]["own"] += 1
    if query["has_past"]:
        visits = own_visits(log, query["user"], query["place"])
        for index in range(len(visits)):
            following = log.events[visits[index]]["next"]
            if is_own_known(visits[index], query) and is_own_known(following, query):
                specials.rows[_row_of(log, query, specials, as_int(log.events[following]["place"]))]["own"] += most
                own += 1
    return float(most * max(own, 1))
