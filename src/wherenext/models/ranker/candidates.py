"""The one path from a query to its described candidates, for training, evaluation and serving."""

import math
from typing import Any, NamedTuple

import numpy as np

from wherenext.data.geo import NO_CELL
from wherenext.history.lists import listed
from wherenext.history.log import NONE, known_of
from wherenext.history.world import World
from wherenext.jit import Array, as_int, tight
from wherenext.models.allowed import REVISIT, Allowed, is_allowed
from wherenext.models.ranker.crowd import follow_neighbour, follow_people, follow_visitors
from wherenext.models.ranker.features import CONTEXT_START, NAMES, SHARES_END
from wherenext.models.ranker.habits import describe_context, list_familiar, weigh_visits
from wherenext.models.ranker.present import move_to_present
from wherenext.models.ranker.priors import Priors
from wherenext.models.ranker.scratch import MOST_FAMILIAR, MOST_OTHERS, Rows, Scratch
from wherenext.models.ranker.search import Pull, aim, search
from wherenext.models.ranker.surroundings import Tables, describe_place, km_apart, score_embeddings, take_bearings
from wherenext.models.ranker.tally import claim, clear, find
from wherenext.models.selection import gather_offers, offer

_MEAP_T, _LTSCR = NAMES.index("meap_t"), NAMES.index("ltscr")
_NEXT_DOOR = 12
_AWAY_FROM_BASE_KM = 0.5
_FOR_FILTERS = 50  # fewest places sought among those that pass a filter on position or category
_REGION_KM = 16.0  # no point of a 3 × 3 region is farther from a point of its middle cell
_NOTIONAL_EVIDENCE = 0.3  # added to each total, so that a share of very little stays small


class Wish(NamedTuple):
    """What the caller needs, beyond the familiar places."""

    others: bool
    k: int  # so many places must pass the filters, if so many can
    social: bool = True  # whether friends and companions may bring in candidates


def describe(world: World, priors: Priors, queries: Array, allowed: Allowed, wish: Wish) -> tuple[Rows, Rows]:
    """The rows of the familiar places and of the others."""
    extras, tables, vectors = most_extras(wish.k), priors.tables, priors.vectors(queries)
    familiar = Rows.empty(len(queries), 1 + MOST_FAMILIAR)
    others = Rows.empty(len(queries), 1 + (MOST_OTHERS + extras) * wish.others)
    queries = queries.copy()  # Their clocks are moved.
    _describe_all(world, tables, *vectors, queries, allowed, wish, Scratch.empty(extras), familiar, others)
    return familiar, others


def most_extras(k: int) -> int:
    return k and max(k, _FOR_FILTERS)


@tight
def _describe_all(
    world: World,
    tables: Tables,
    meap_t: Array,
    ltscr: Array,
    queries: Array,
    allowed: Allowed,
    wish: Wish,
    scratch: Scratch,
    familiar: Rows,
    others: Rows,
) -> None:
    for number in range(len(queries)):
        query, first, first_other = queries[number], familiar.starts[number], others.starts[number]
        trail = known_of(world.log.by_user, query["user"], query["known"])
        visits = list_familiar(world, query, trail, scratch)
        count = scratch.places.used[0]
        values, rows, places = familiar.values[first:], familiar.named[first:], familiar.places[first:]
        _start_rows(values[: 1 + count], scratch.categories)
        for slot in range(count):
            places[1 + slot] = scratch.places.keys[slot]
        weigh_visits(world, query, trail, visits, scratch, values, rows)
        describe_context(world, query, trail, scratch, rows)
        move_to_present(world, allowed, query, scratch)
        bearings = take_bearings(world, query, visits, scratch, rows)
        if query["place"] != NONE:
            rows[0]["here_km_from_base"] = km_apart(world.sites, as_int(query["place"]), bearings.base)
            rows[0]["checkins_here"] = len(known_of(world.log.by_place, query["place"], query["known"]))

        # With every visit read, no other place can be a revisit.
        wants_others = wish.others and not (allowed.only == REVISIT and visits == len(trail))
        other_places, usual, extra = others.places[first_other:], 0, 0
        if wish.social:
            follow_people(world, query, trail, count, scratch)
        _gather_votes(world, allowed, query, scratch)
        if wants_others:
            usual = _choose_others(world, allowed, query, bearings.base, count, scratch, other_places[1:])
            extra = _add_extras(world, allowed, query, wish.k, places[1 : 1 + count], scratch, other_places[1:], usual)
        familiar.starts[number + 1] = familiar.listed_ends[number] = first + 1 + count
        others.starts[number + 1], others.listed_ends[number] = first_other + 1 + usual + extra, first_other + 1 + usual

        _start_rows(others.values[first_other : others.starts[number + 1]], scratch.categories[:0])
        for choice in range(2):
            out = others if choice else familiar
            start, end = out.starts[number], out.starts[number + 1]
            for row in range(start, end):
                for column in range(CONTEXT_START, values.shape[1]):
                    out.values[row, column] = values[0, column]
                out.named[row]["is_rest"] = row == start
                if row > start:
                    place = as_int(out.places[row])
                    describe_place(world, tables, query, bearings, place, scratch, out.values[row], out.named[row])
            out.places[start], own_values, usual = NONE, out.values[start:end], out.listed_ends[number] - start
            for column, matrix, vector in (_MEAP_T, tables.meap_t, meap_t), (_LTSCR, tables.ltscr, ltscr):
                score_embeddings(
                    matrix, tables.learned_places, vector[number], out.places[start:end], usual, own_values, column
                )
            _make_shares(own_values, usual, scratch.evidence_values[1])


@tight
def _start_rows(values: Array, categories: Array) -> None:
    for row in range(len(values)):
        for column in range(values.shape[1]):
            values[row, column] = 0
    for code in range(len(categories)):
        facts = categories[code]
        facts["habit"], facts["at_hour"], facts["after"], facts["crowd"], facts["hours_since"] = 0, 0, 0, 0, 0


@tight
def _make_shares(values: Array, usual: int, totals: Array) -> None:
    """Totals are over the usual candidates alone, so that no filter moves them."""
    for column in range(SHARES_END):
        totals[column] = _NOTIONAL_EVIDENCE
    for row in range(1, usual):
        for column in range(SHARES_END):
            totals[column] += values[row, column]
    for row in range(len(values)):
        for column in range(SHARES_END):
            values[row, column] /= totals[column]


@tight
def _gather_votes(world: World, allowed: Allowed, query: Any, scratch: Scratch) -> None:
    here = as_int(query["place"])
    if here != NONE:
        follow_visitors(world, query, scratch)
        pull = Pull(0.02, 3, _NEXT_DOOR, 1.0, False)
        aim(scratch, world.sites, here)
        for index in range(search(world, allowed, query, pull, scratch.places, as_int(0), scratch)):
            neighbour = as_int(scratch.best_places[index])
            if neighbour != here:
                follow_neighbour(
                    world.log, query, neighbour, 0.2 / (0.2 + km_apart(world.sites, neighbour, here)), scratch
                )


@tight
def _choose_others(
    world: World, allowed: Allowed, query: Any, base: int, familiar: int, scratch: Scratch, chosen: Array
) -> int:
    """Pool the places with votes and those that pull most, and keep the likeliest by a rough guess."""
    here, slots = as_int(query["place"]), scratch.places
    pulls = Pull(0.05, 3, 100, np.inf, False), Pull(1.0, 1, 50, np.inf, False), Pull(0.1, 2, 30, np.inf, False)
    for turn in range(2 + (km_apart(world.sites, base, here) > _AWAY_FROM_BASE_KM if base != NONE else 0)):
        if aim(scratch, world.sites, base if turn == 2 else here) or turn == 0:
            for index in range(search(world, allowed, query, pulls[turn], slots, familiar, scratch)):
                claim(slots, scratch.vote_values, as_int(scratch.best_places[index]))

    best, guesses = chosen[:MOST_OTHERS], scratch.best_scores[:MOST_OTHERS]
    for index in range(MOST_OTHERS):
        best[index], guesses[index] = NONE, 0
    for slot in range(familiar, slots.used[0]):
        place, votes = as_int(slots.keys[slot]), scratch.votes[slot]
        if world.sites[place]["offered_from"] <= query["known"] and place != here:
            km, from_base = km_apart(world.sites, place, here), km_apart(world.sites, place, base)
            pull = 1.2 / (km + 0.08) + 0.3 / (from_base + 0.3) + 0.15
            support = (
                1 + 3 * votes["crowd_next"] + votes["crowd_later"] + 2 * votes["crowd_before"] + votes["crowd_area"]
            )
            support += votes["friends"] + 3 * votes["friends_lately"] + 5 * votes["companions"] + 2 * votes["alike"]
            visitors = len(known_of(world.log.first_visits, place, query["known"]))
            offer(
                world.sites, best, guesses, place, pull * math.sqrt(visitors) * (support + 100 * votes["company_now"])
            )
    return gather_offers(best)


@tight
def _add_extras(
    world: World, allowed: Allowed, query: Any, k: int, familiar: Array, scratch: Scratch, others: Array, usual: int
) -> int:
    """Add places that pass the filters until k do, and return how many were added."""
    has_centre, passing = allowed.centre_cell != NO_CELL, 0
    for group in familiar, others[:usual]:
        for index in range(len(group) if k else 0):
            passing += is_allowed(world, allowed, query, as_int(group[index]))
    is_narrow = k > 0 and (has_centre or allowed.within_km < np.inf or len(allowed.categories) > 0)
    wanted = max(k - passing, _FOR_FILTERS * is_narrow)
    if wanted <= 0:
        return 0

    # The table of people has served its purpose, and now marks the places that are listed already.
    taken = scratch.people
    clear(taken)
    for group in familiar, others[:usual]:
        for index in range(len(group)):
            claim(taken, scratch.ties, as_int(group[index]))
    if allowed.only == REVISIT:
        count = _find_old_haunts(world, allowed, query, wanted, scratch) if query["user"] != NONE else 0
    else:
        aim(scratch, world.sites, as_int(query["place"]))
        for axis in range(3 * has_centre):
            scratch.origin[axis] = allowed.centre[axis]
        pull = Pull(0.2, 2, wanted, _REGION_KM if allowed.regional and has_centre else allowed.within_km, True)
        count = search(world, allowed, query, pull, taken, taken.used[0], scratch)
    for index in range(count):
        others[usual + index] = scratch.best_places[index]
    return count


@tight
def _find_old_haunts(world: World, allowed: Allowed, query: Any, wanted: int, scratch: Scratch) -> int:
    """As `search`, for the user's most visited places among those that are not listed."""
    found, counts = scratch.best_places[:wanted], scratch.best_scores[:wanted]
    for index in range(wanted):
        found[index], counts[index] = NONE, 0
    own, visits = listed(world.log.by_user_place, query["user"]), 0.0
    for index in range(len(own)):
        place = as_int(world.log.events[own[index]]["place"])
        visits += own[index] < query["known"]
        if index + 1 == len(own) or world.log.events[own[index + 1]]["place"] != place:
            if visits >= counts[0] and find(scratch.people, place) == NONE and is_allowed(world, allowed, query, place):
                offer(world.sites, found, counts, place, visits)
            visits = 0.0
    return gather_offers(found)
