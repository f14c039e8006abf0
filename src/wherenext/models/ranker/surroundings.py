"""Features of a candidate itself: where it lies, how busy it is, its category and its learned vectors."""

import math
from typing import Any, NamedTuple

import numpy as np

from wherenext.data.geo import EARTH_KM, km_between
from wherenext.history.log import NONE, Log, known_of
from wherenext.history.queries import DAY, HOUR
from wherenext.history.world import World
from wherenext.jit import Array, as_int, step, tight
from wherenext.models.ranker.crowd import count_before
from wherenext.models.ranker.features import EVIDENCE_END, SHARES_END
from wherenext.models.ranker.habits import gap_of
from wherenext.models.ranker.likeness import bell, day_of, hours_apart, is_weekend
from wherenext.models.ranker.scratch import CATEGORY_SLOTS, LANDMARKS, Scratch
from wherenext.models.ranker.search import FARTHEST_KM
from wherenext.models.ranker.tally import find
from wherenext.models.steps import dot

_LATEST_VISITS = 24
_VOTE_COLUMNS = SHARES_END - EVIDENCE_END - 4


class Tables(NamedTuple):
    """What was learned before the trees were, as the kernel reads it."""

    meap_t: Array
    ltscr: Array
    learned_places: Array
    category_hour: Array
    category_after: Array
    category_loyalty: Array


class Bearings(NamedTuple):
    """Places from which distances are measured; NONE where there is none."""

    previous: int
    base: int  # the user's most visited


@step
def km_apart(sites: Array, place: int, other: int) -> float:
    if place == other:
        return 0.0
    km = km_between(sites[place]["point"], sites[other]["point"]) if other != NONE else np.nan
    return km if km == km else FARTHEST_KM


@tight
def take_bearings(world: World, query: Any, visits: int, scratch: Scratch, rows: Array) -> Bearings:
    """Also lists the landmarks: the user's places of most weight, which stand for their territory."""
    marks, keys, base, weights = scratch.landmarks, scratch.places.keys, NONE, scratch.best_scores
    familiar, total, total_now = scratch.places.used[0], 0.0, 0.0
    for slot in range(familiar):
        weights[slot] = math.sqrt(rows[1 + slot]["habit"]) + rows[1 + slot]["last_steps"]
    for mark in range(LANDMARKS):
        best = 0
        for slot in range(familiar):
            best = slot if weights[slot] > weights[best] else best
        marks[0, mark], marks[1, mark], marks[2, mark], marks[3, mark], marks[4, mark] = 1e5, 1e5, 1e5, 0, 0
        if mark >= familiar:
            continue
        point, base = world.sites[keys[best]]["point"], as_int(keys[best]) if mark == 0 else base
        if point[0] == point[0]:
            for axis in range(3):
                marks[axis, mark] = EARTH_KM * point[axis]
            marks[3, mark], marks[4, mark] = (
                weights[best],
                rows[1 + best]["at_daypart"] + rows[1 + best]["like_gap_near"],
            )
            total, total_now = total + marks[3, mark], total_now + marks[4, mark]
        weights[best] = -1
    for mark in range(LANDMARKS):
        marks[3, mark] /= total + 0.5
        marks[4, mark] /= total_now + 0.5

    previous = NONE
    for back in range(min(visits, 3) - 1, -1, -1):
        place = as_int(keys[scratch.visit_slots[back]])
        previous = place if place != query["place"] else previous
    return Bearings(previous, base)


@tight
def describe_place(
    world: World, tables: Tables, query: Any, bearings: Bearings, place: int, scratch: Scratch, values: Array, row: Any
) -> None:
    """`values` and `row` are the same memory."""
    slot = find(scratch.places, place)
    if slot != NONE:
        for column in range(_VOTE_COLUMNS):
            values[EVIDENCE_END + column] = scratch.vote_values[slot, column]
        row["company_now"] = scratch.votes[slot]["company_now"]
    _describe_bustle(world.log, query, place, row)
    _describe_position(world.sites, query, bearings, place, scratch.landmarks, row)

    code = world.sites[place]["category"]
    here_code = world.sites[query["place"]]["category"] if query["place"] != NONE else NONE
    row["category_hour_lift"], row["category_after_lift"] = 1, 1
    if code != NONE:
        category, scale = scratch.categories[code % CATEGORY_SLOTS], 1 / (row["familiar_places"] + 3)
        row["category_habit"], row["category_at_hour"] = category["habit"] * scale, category["at_hour"] * scale
        row["category_after"], row["category_hours_since"] = category["after"], category["hours_since"] or 1e4
        row["category_crowd"], row["same_category"] = category["crowd"] / (row["checkins_here"] + 3), code == here_code
    if NONE < code < len(tables.category_loyalty):
        hour = query["local_now"] % DAY // HOUR + 24 * is_weekend(day_of(query["local_now"]))
        row["category_loyalty"] = tables.category_loyalty[code]
        row["category_hour_lift"] = tables.category_hour[code, hour] if query["clocked"] else 1
        if NONE < here_code < len(tables.category_loyalty):
            row["category_after_lift"] = tables.category_after[here_code, code]


@step
def _describe_bustle(log: Log, query: Any, place: int, row: Any) -> None:
    visits, now = known_of(log.by_place, place, query["known"]), query["now"]
    count, weekend = len(visits), is_weekend(day_of(query["local_now"]))
    row["checkins"], row["visitors"] = count, len(known_of(log.first_visits, place, query["known"]))
    row["loyalty"], row["hours_idle"] = (count + 1) / (row["visitors"] + 1), 1e4
    if count:
        now = max(now, log.events[visits[-1]]["time"]) if query["clocked"] else log.events[visits[-1]]["time"]
        row["hours_idle"] = (now - log.events[visits[-1]]["time"]) / HOUR
        row["age_days"] = (now - log.events[visits[0]]["time"]) / DAY
    latest, local = min(count, _LATEST_VISITS), query["local_now"] + HOUR * (not query["timed"])
    at_hour, at_daypart, on_daytype, today, week, month = np.float32(0), np.float32(0), 0, 0, 0, 0
    for index in range(count - latest, count):
        visit = log.events[np.uint32(visits[np.uint64(index)])]
        apart, age = hours_apart(visit["time"] + visit["utc_offset"], local), now - visit["time"]
        at_hour, at_daypart = at_hour + np.float32(bell(apart, 1.5)), at_daypart + np.float32(bell(apart, 4.5))
        on_daytype += is_weekend(day_of(visit["time"] + visit["utc_offset"])) == weekend
        today, week, month = today + (age < DAY // 2), week + (age < 7 * DAY), month + (age < 30 * DAY)
    if week == _LATEST_VISITS:
        week = count - count_before(log, visits, now - 7 * DAY + 1)
    if month == _LATEST_VISITS:
        month = count - count_before(log, visits, now - 30 * DAY + 1)
    row["checkins_today"], row["checkins_week"], row["checkins_month"] = today, week, month
    latest *= query["clocked"]
    row["busy_hour"] = (at_hour * query["clocked"] + 0.2) / (latest + 2)
    row["busy_daypart"] = (at_daypart * query["clocked"] + 0.6) / (latest + 2)
    row["busy_daytype"] = (on_daytype * query["clocked"] / (0.3 if weekend else 0.7) + 3) / (latest + 3)


@step
def _describe_position(sites: Array, query: Any, bearings: Bearings, place: int, marks: Array, row: Any) -> None:
    km, point = km_apart(sites, place, query["place"]), sites[place]["point"]
    row["km"], row["speed"] = km, km * HOUR / (gap_of(query) + 120) * query["timed"]
    row["km_from_previous"] = km_apart(sites, place, bearings.previous) if bearings.previous != NONE else km
    row["km_from_base"] = km_apart(sites, place, bearings.base) if bearings.base != NONE else km
    crowd = row["visitors"] + row["checkins_month"] + 0.1
    # Scaled so that their totals stay well above the constant that is added to every total.
    row["closeness"] = 1e10 / (km + 0.05) ** 2 * (place != query["place"])
    row["gravity"] = 1e10 * math.sqrt(crowd * math.sqrt(crowd) / (km + 0.1) ** 3)
    row["km_from_own"], squares = FARTHEST_KM, marks[5]
    if point[0] == point[0]:
        x, y, z = np.float32(EARTH_KM * point[0]), np.float32(EARTH_KM * point[1]), np.float32(EARTH_KM * point[2])
        one, block, district, now, nearest = np.float32(1), np.float32(0), np.float32(0), np.float32(0), np.float32(4e8)
        for mark in range(LANDMARKS):
            squared = (marks[0, mark] - x) ** 2 + (marks[1, mark] - y) ** 2 + (marks[2, mark] - z) ** 2
            block += marks[3, mark] / (one + np.float32(25) * squared)
            district += marks[3, mark] / (one + np.float32(0.5) * squared)
            now += marks[4, mark] / (one + np.float32(4) * squared)
            squares[mark] = squared
        for mark in range(LANDMARKS):
            nearest = squares[mark] if 0 < squares[mark] < nearest else nearest
        row["own_block"], row["own_district"], row["own_area_now"] = block, district, now
        row["km_from_own"] = math.sqrt(nearest)


@tight
def score_embeddings(
    matrix: Array, learned: Array, vector: Array, places: Array, listed: int, values: Array, column: int
) -> None:
    """As odds against the best of the first `listed` rows, so that models trained at different times compare."""
    best = np.float32(-1e30)
    for row in range(1, len(places)):
        is_learned = places[row] < len(learned) and learned[places[row]]
        values[row, column] = dot(vector, matrix[places[row]]) if is_learned else -1e30
        best = max(best, values[row, column]) if row < listed else best
    for row in range(1, len(places)):
        values[row, column] = 100 * math.exp(min(values[row, column] - best, 0)) * (values[row, column] > -1e29)
