"""Votes for places from other people's visits. A place with a vote may become a candidate."""

import math
from typing import Any

from wherenext.history.lists import listed
from wherenext.history.log import NONE, Log, known_of
from wherenext.history.queries import DAY, HOUR
from wherenext.history.world import World
from wherenext.jit import Array, as_int, step, tight
from wherenext.models.ranker.likeness import bell, fade, hours_apart
from wherenext.models.ranker.scratch import CATEGORY_SLOTS, Scratch
from wherenext.models.ranker.tally import claim, clear

_VISITS_HERE, _VISITS_NEXT_DOOR = 200, 16
_MOST_FRIENDS, _FRIENDS_VISITS = 200, 800
_OWN_VISITS_MATCHED, _TOGETHER = 40, HOUR // 2
_OWN_PLACES_MATCHED, _VISITORS_MATCHED = 30, 16
_COMPANIONS, _ALIKE, _THEIR_VISITS = 8, 20, 50
_TOGETHERNESS, _LIKENESS = range(2)


@step
def _votes_for(scratch: Scratch, place: int) -> Any:
    return scratch.votes[claim(scratch.places, scratch.vote_values, as_int(place))]


@step
def _is_known(event: int, query: Any) -> bool:
    return NONE < event < query["known"]


@tight
def count_before(log: Log, events: Array, time: int) -> int:
    """How many of these events, which are in order of time, came before it."""
    low, high = 0, len(events)
    while low < high:
        middle = (low + high) >> 1
        if log.events[events[middle]]["time"] < time:
            low = middle + 1
        else:
            high = middle
    return low


@tight
def follow_visitors(world: World, query: Any, scratch: Scratch) -> None:
    """Where others went after the current place, and before it."""
    log = world.log
    visits = known_of(log.by_place, query["place"], query["known"])
    for index in range(max(len(visits) - _VISITS_HERE, 0), len(visits)):
        visit = log.events[visits[index]]
        if visit["user"] == query["user"]:
            continue
        theirs = known_of(log.by_user, visit["user"], query["known"])
        position = count_before(log, theirs, visit["time"])
        if position > 0:
            earlier = log.events[theirs[position - 1]]
            _votes_for(scratch, earlier["place"])["crowd_before"] += fade(visit["time"] - earlier["time"], DAY)
        if _is_known(visit["next"], query):
            following = log.events[visit["next"]]
            votes, seconds = _votes_for(scratch, following["place"]), following["time"] - visit["time"]
            apart = hours_apart(visit["time"] + visit["utc_offset"], query["local_since"])
            votes["crowd_next"] += 0.1 + fade(seconds, 2 * DAY)
            votes["crowd_next_soon"] += fade(seconds, 6 * HOUR) * (0.2 + bell(apart, 4))
            if world.sites[following["place"]]["category"] != NONE:
                category = scratch.categories[world.sites[following["place"]]["category"] % CATEGORY_SLOTS]
                category["crowd"] += fade(seconds, DAY)
            if _is_known(following["next"], query):
                later = log.events[following["next"]]
                _votes_for(scratch, later["place"])["crowd_later"] += fade(later["time"] - visit["time"], DAY)


@tight
def follow_neighbour(log: Log, query: Any, place: int, weight: float, scratch: Scratch) -> None:
    """Where people went after a place next door, which matters most where the current place has had few visits."""
    visits = known_of(log.by_place, place, query["known"])
    for index in range(max(len(visits) - _VISITS_NEXT_DOOR, 0), len(visits)):
        visit = log.events[visits[index]]
        if _is_known(visit["next"], query) and log.events[visit["next"]]["place"] != place:
            following = log.events[visit["next"]]
            share = weight * fade(following["time"] - visit["time"], 12 * HOUR)
            _votes_for(scratch, following["place"])["crowd_area"] += share


@tight
def follow_people(world: World, query: Any, trail: Array, familiar: int, scratch: Scratch) -> None:
    """The recent visits of friends, of those who were out with the user, and of those who go to the same places."""
    if query["user"] == NONE:
        return
    log, friends = world.log, listed(world.friends, query["user"])[:_MOST_FRIENDS]
    for index in range(len(friends)):
        theirs = known_of(log.by_user, friends[index], query["known"])
        for back in range(min(len(theirs), _FRIENDS_VISITS // len(friends))):
            visit = log.events[theirs[-1 - back]]
            votes, age = _votes_for(scratch, visit["place"]), abs(query["now"] - visit["time"])
            votes["friends"] += 0.2 + fade(age, 60 * DAY)
            votes["friends_lately"] += fade(age, 2 * DAY)
            votes["company_now"] += 0.3 * fade(age, HOUR)

    _find_people(log, query, trail, familiar, scratch)
    for tie in range(2):
        for _ in range(_COMPANIONS if tie == _TOGETHERNESS else _ALIKE):
            closest, strength = NONE, 0.0
            for slot in range(scratch.people.used[0]):
                if scratch.ties[slot, tie] > strength:
                    closest, strength = slot, scratch.ties[slot, tie]
            if closest == NONE:
                break
            scratch.ties[closest, tie] = 0
            theirs = known_of(log.by_user, scratch.people.keys[closest], query["known"])
            for back in range(min(len(theirs), _THEIR_VISITS)):
                visit = log.events[theirs[-1 - back]]
                votes, age = _votes_for(scratch, visit["place"]), abs(query["now"] - visit["time"])
                if tie == _TOGETHERNESS:
                    votes["companions"] += strength * fade(age, 20 * DAY)
                    votes["company_now"] += strength * fade(age, HOUR)
                else:
                    votes["alike"] += strength * (0.2 + fade(age, 30 * DAY))


@tight
def _find_people(log: Log, query: Any, trail: Array, familiar: int, scratch: Scratch) -> None:
    people, ties = scratch.people, scratch.ties
    clear(people)
    for back in range(min(len(trail), _OWN_VISITS_MATCHED)):
        own = log.events[trail[-1 - back]]
        visits = known_of(log.by_place, own["place"], query["known"])
        first = count_before(log, visits, own["time"] - _TOGETHER)
        for index in range(first, min(len(visits), first + 8)):
            visit = log.events[visits[index]]
            if visit["user"] != query["user"] and visit["time"] <= own["time"] + _TOGETHER:
                closeness = fade(abs(visit["time"] - own["time"]), 600) * (0.3 + fade(back, 2))
                ties[claim(people, ties, as_int(visit["user"])), _TOGETHERNESS] += closeness
    for slot in range(min(familiar, _OWN_PLACES_MATCHED)):
        firsts = known_of(log.first_visits, scratch.places.keys[slot], query["known"])
        for index in range(max(len(firsts) - _VISITORS_MATCHED, 0), len(firsts)):
            visitor = as_int(log.events[firsts[index]]["user"])
            if visitor != query["user"]:
                ties[claim(people, ties, visitor), _LIKENESS] += (0.3 + fade(slot, 8)) / math.sqrt(len(firsts))
