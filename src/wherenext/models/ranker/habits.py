"""Features from the user's own recent visits."""

import math
from typing import Any

import numpy as np

from wherenext.data.geo import km_between
from wherenext.history.log import NONE
from wherenext.history.queries import DAY, HOUR
from wherenext.history.world import World
from wherenext.jit import Array, Real, as_int, step, tight
from wherenext.models.ranker.features import EVIDENCE_END
from wherenext.models.ranker.likeness import bell, day_of, fade, hours_apart, is_weekend
from wherenext.models.ranker.scratch import CATEGORY_SLOTS, MOST_FAMILIAR, RECENT_VISITS, Scratch
from wherenext.models.ranker.tally import claim, clear, find

SHORT_GAP = HOUR  # stands in where the time is given but the arrival at the current place is not
_LONGEST_GAP = 180 * DAY  # Training sees next to none that are longer.
_OUTING_GAP = 6 * HOUR
_OUTING_VISITS = 5
_NOTHING: Real = 0.0


@step
def gap_of(query: Any) -> int:
    """Seconds until the next visit; zero if its time is hidden."""
    if not query["timed"]:
        return 0
    return min(query["now"] - query["since"], _LONGEST_GAP) if query["gap_known"] else SHORT_GAP


@step
def _log_gap(seconds: int) -> np.float32:
    return np.float32(math.log(np.float32(seconds + 120)))


@tight
def list_familiar(world: World, query: Any, trail: Array, scratch: Scratch) -> int:
    """Give the user's recent places the first slots, the latest first. Returns how many visits that covers."""
    clear(scratch.places)
    for back in range(min(len(trail), RECENT_VISITS)):
        place, listed = world.log.events[trail[len(trail) - 1 - back]]["place"], scratch.places.used[0]
        if listed == MOST_FAMILIAR and find(scratch.places, place) == NONE:
            return back
        slot = scratch.visit_slots[back] = claim(scratch.places, scratch.vote_values, as_int(place))
        facts = scratch.familiar[slot]
        if slot == listed:
            km = km_between(world.sites[query["place"]]["point"], world.sites[place]["point"])
            facts["newest"], facts["km"] = back, km if km == km else 1e4 * (place != query["place"])
            facts["just_seen"], facts["log_gaps"], facts["seen_on"] = 0, 0, NONE
        facts["oldest"] = back
    return min(len(trail), RECENT_VISITS)


@tight
def weigh_visits(
    world: World, query: Any, trail: Array, visits: int, scratch: Scratch, values: Array, rows: Array
) -> None:
    """Row 1 + slot describes a familiar place. Row 0 takes every first visit too, and so describes exploring."""
    if visits == 0:
        return
    events, slots, familiar = world.log.events, scratch.visit_slots, scratch.familiar
    last, here, gap = events[trail[-1]], find(scratch.places, query["place"]), gap_of(query)
    log_gap, here_category = _log_gap(gap), world.sites[query["place"]]["category"]
    local_now, today = query["local_now"], day_of(query["local_now"])
    local_since = query["local_since"] if query["gap_known"] else local_now - gap
    stored = int(not query["placed"] or here == slots[0])  # whether the current place is the trail's last
    before_here = slots[stored] if stored < visits else NONE
    if here != NONE:
        familiar[here]["just_seen"] = 1
    for back in range(min(visits, _OUTING_VISITS)):
        facts, age = familiar[slots[back]], last["time"] - events[trail[-1 - back]]["time"]
        facts["just_seen"] = max(facts["just_seen"], 0.75**back * fade(age, DAY))

    evidence, outing, steps_weight, left_here = scratch.evidence[0], 0.0, 0.85**visits, -1e18
    for back in range(visits - 1, -1, -1):
        visit, slot = events[trail[-1 - back]], slots[back]
        row, facts, local = rows[1 + slot], familiar[slot], visit["time"] + visit["utc_offset"]
        age, day, steps_weight = last["time"] - visit["time"], day_of(local), steps_weight / 0.85
        weight, lately = np.float32(0.1) + fade(age, 45 * DAY), fade(age, 10 * DAY)
        apart, same_daytype = hours_apart(local, local_now), is_weekend(day) == is_weekend(today)
        at_hour, same_weekday = bell(apart, 1.5), (today - day) % 7 == 0

        previous, after_category = NONE, False
        from_hour = like_gap = near = gap_offset = _NOTHING
        if back + 1 < visits:
            earlier, previous = events[trail[-2 - back]], slots[back + 1]
            seconds = visit["time"] - earlier["time"]
            from_hour = bell(hours_apart(earlier["time"] + earlier["utc_offset"], local_since), 2)
            facts["log_gaps"] += _log_gap(seconds) - log_gap
            if query["timed"]:
                gap_offset = abs(_log_gap(seconds) - log_gap)
                like_gap = bell(gap_offset, 1)
            else:
                like_gap = fade(seconds, _OUTING_GAP)
            near = bell(familiar[previous]["km"], 1)
            after_category = here_category != NONE and world.sites[earlier["place"]]["category"] == here_category
            outing = familiar[previous]["just_seen"] + 0.75 * outing
        after = weight * (previous == here and here != NONE)

        evidence["habit"], evidence["last_steps"] = weight, steps_weight
        evidence["last_day"], evidence["last_week"] = fade(age, 2 * DAY), lately
        evidence["at_minute"], evidence["at_hour"] = weight * bell(apart, 0.4), weight * at_hour
        evidence["at_daypart"], evidence["at_hour_lately"] = weight * bell(apart, 4), lately * at_hour
        evidence["at_daytype_hour"] = weight * at_hour * same_daytype
        evidence["soon"] = weight * fade((local - local_since - 60) % DAY, 8 * HOUR) * (0.3 + same_daytype)
        evidence["from_hour"], evidence["from_daytype_hour"] = weight * from_hour, weight * from_hour * same_daytype
        evidence["at_weekday_hour"] = weight * bell(apart, 2.5) * (same_weekday and day != today)
        evidence["on_weekday"] = weight * (same_weekday and day != today)
        evidence["after_here"], evidence["after_here_lately"] = after, lately * (after > 0)
        evidence["after_here_at_hour"], evidence["after_here_from_hour"] = after * bell(apart, 2.5), after * from_hour
        evidence["after_here_gap"] = after * like_gap
        evidence["after_both"] = after * (back + 2 < visits and slots[back + 2] == before_here)
        evidence["before_here"] = weight * (back > 0 and slots[back - 1] == here)
        evidence["soon_after_here"] = weight * bell(
            visit["time"] - left_here - gap, 0.5 * gap + 8 * HOUR * (gap == 0) + 900
        )
        evidence["after_near"], evidence["after_category"] = weight * near, weight * after_category
        evidence["same_outing"] = weight * outing**3
        evidence["like_gap"], evidence["like_gap_at_hour"] = weight * like_gap, weight * like_gap * at_hour
        evidence["like_gap_near"] = weight * like_gap * near
        for column in range(EVIDENCE_END):
            values[1 + slot, column] += scratch.evidence_values[0, column]
        if back == facts["oldest"]:
            for column in range(EVIDENCE_END):
                values[0, column] += scratch.evidence_values[0, column]

        # In training the gap always starts at the last check-in, so a silence before `at` must not count as age.
        hours = (age + gap) / HOUR
        if row["visits"] == 0:
            row["hours_since_first"], row["nearest_minute"], row["move_gap_offset"] = hours, 12, 10
            row["steps_since_move"] = RECENT_VISITS
        else:
            row["last_interval"] = max(row["hours_since"] - hours, 0)
        row["visits"] += 1
        row["visits_today"] += day == today
        row["twice_a_day"] += day == facts["seen_on"]
        row["hour_fit"] += at_hour
        row["hours_since"], row["last_hour_offset"], row["steps_since"], facts["seen_on"] = hours, apart, back, day
        row["nearest_minute"] = min(row["nearest_minute"], apart + 12 * (day == today))
        if after > 0:
            row["moves_here"] += 1
            row["steps_since_move"], row["move_gap_offset"] = back, min(row["move_gap_offset"], gap_offset)
        left_here = visit["time"] if slot == here else left_here

        if world.sites[visit["place"]]["category"] != NONE:
            category = scratch.categories[world.sites[visit["place"]]["category"] % CATEGORY_SLOTS]
            share = weight / row["visits"]  # A tenth visit to one place says little about the taste for its kind.
            category["habit"] += share
            category["at_hour"] += share * bell(apart, 3)
            category["after"] += share * after_category
            category["hours_since"] = hours + 0.01

    for slot in range(scratch.places.used[0]):
        row = rows[1 + slot]
        row["places_since"], row["gap_ratio"] = slot, math.exp(familiar[slot]["log_gaps"] / (row["visits"] + 0.5))
        row["hour_fit"] = (row["hour_fit"] + 0.1) / (row["visits"] + 1)
        row["twice_a_day"] = (row["twice_a_day"] + 0.1) / (row["visits"] + 1)
        row["usual_interval"] = (row["hours_since_first"] - row["hours_since"]) / max(row["visits"] - 1, 1)
        row["overdue"] = row["hours_since"] / (row["usual_interval"] + 1) * (row["visits"] > 1)


@tight
def describe_context(world: World, query: Any, trail: Array, scratch: Scratch, rows: Array) -> None:
    """Fill in the context of row 0, from which every other row copies it."""
    events, row, here = world.log.events, rows[0], find(scratch.places, query["place"])
    row["gap_hours"], row["hour"] = gap_of(query) / HOUR, (query["local_now"] - 4 * HOUR) % DAY / HOUR
    row["weekday"] = day_of(query["local_now"]) % 7
    row["hours_from_noon"] = 2 ** (hours_apart(query["local_now"], 12 * HOUR) / 2)
    row["hours_from_dusk"] = 2 ** (hours_apart(query["local_now"], 18 * HOUR) / 2)
    row["weekend"] = is_weekend(day_of(query["local_now"]))
    row["trail_length"], row["familiar_places"] = len(trail), scratch.places.used[0]
    row["visits_here"] = rows[1 + here]["visits"] if here != NONE else 1
    gaps, log_gaps, is_out = min(len(trail) - 1, 20), _NOTHING, True
    for back in range(gaps):
        seconds = events[trail[-1 - back]]["time"] - events[trail[-2 - back]]["time"]
        is_out = is_out and seconds < _OUTING_GAP
        row["outing_length"] += is_out
        log_gaps += _log_gap(seconds)
        if back == 0:
            row["previous_gap_hours"] = seconds / HOUR
    row["usual_gap_hours"] = math.exp(log_gaps / gaps) / HOUR if gaps > 0 else 0
