"""Why a place was offered: the groups of features that raised its score most, each put as a fact.

A fact is about the user's own visits, the map, or a crowd. What friends and companions did is never put into words.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wherenext.history.log import NONE
from wherenext.history.queries import DAY, HOUR, weekday_of
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.ranker.features import FEATURES, GROUPS
from wherenext.models.ranker.scorer import Scorer
from wherenext.models.ranker.scratch import RECENT_VISITS, Rows

SMALLEST_CROWD = 5  # other people, below which a fact about them could be a fact about one
_MOST_REASONS = 3
_LEAST_CONTRIBUTION = 0.05
_TYPICAL_ROWS = 16
_WEEKS_RECALLED = 5
_WEEKDAYS = "Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays"
_IN_GROUP = np.array([[feature.group == group for group in GROUPS] for feature in FEATURES], float)


class _Case(NamedTuple):
    world: World
    query: Any
    trail: Array  # the user's recent events
    place: int
    row: Any
    category: str | None

    @property
    def local_visits(self) -> Array:
        visits = self.trail[self.trail["place"] == self.place]
        return visits["time"] + visits["utc_offset"]


def explain(
    world: World,
    query: Any,
    described: Sequence[Rows],
    scorers: Sequence[Scorer],
    places: Array,
    category_names: list[str],
) -> list[tuple[str, ...]]:
    """A group's contribution is measured against its mean over typical candidates of the same choice."""
    log, found = world.log, dict[int, tuple[str, ...]]()
    trail = log.events[log.by_user.of(query["user"])[-RECENT_VISITS:]] if query["user"] != NONE else log.events[:0]
    for rows, scorer in zip(described, scorers, strict=True):
        count = int(rows.starts[1])
        wanted = np.flatnonzero(np.isin(rows.places[:count], places))
        if len(wanted) == 0:
            continue
        by_id = 1 + np.argsort(world.sites["order"][rows.places[1:count]])
        typical = by_id[:: len(by_id) // _TYPICAL_ROWS + 1]
        shares = scorer.contributions(rows.values[wanted], rows.values[typical]) @ _IN_GROUP
        for row, gains in zip(wanted, shares, strict=True):
            place = int(rows.places[row])
            code = world.sites["category"][place]
            case = _Case(world, query, trail, place, rows.named[row], category_names[code] if code != NONE else None)
            found[place] = _put_in_words(case, gains)
    return [found.get(place, ("it is among the nearest and busiest places that fit",)) for place in places.tolist()]


def _put_in_words(case: _Case, gains: Array) -> tuple[str, ...]:
    """If no group stands out, the one that does least harm still says what the place is to the user."""
    facts: list[str] = []
    for group in np.argsort(-gains, kind="stable"):
        if len(facts) == _MOST_REASONS or (facts and gains[group] < _LEAST_CONTRIBUTION):
            break
        if GROUPS[group] in _FACTS and (fact := _FACTS[GROUPS[group]](case)):
            facts.append(fact)
    return tuple(facts) or ("somewhere that you have not been lately",)


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _frequency(case: _Case) -> str | None:
    visits = len(case.local_visits)
    if visits == 0:
        return None
    return (
        f"you came here {_times(visits)} in your last {len(case.trail)} check-ins"
        if len(case.trail) > 1
        else "you have been here"
    )


def _recency(case: _Case) -> str | None:
    if len(visits := case.local_visits) == 0:
        return None
    steps = int(case.row["steps_since"])
    days = (case.query["local_now"] // DAY) - visits[-1] // DAY
    if steps == 0:
        return "your last check-in was here"
    if case.query["gap_known"] and 0 <= days <= 14:
        return {0: "you were here earlier today", 1: "you were here yesterday"}.get(
            days, f"you were here {days} days ago"
        )
    return f"you were here {steps + 1} check-ins ago" if steps < 20 else None


def _hour(case: _Case) -> str | None:
    """With the time hidden, the hours that matter are those ahead."""
    now, visits = case.query["local_now"], case.local_visits
    hour = (now + HOUR // 2) % DAY // HOUR
    if case.query["timed"]:
        count, when = np.sum((visits - hour * HOUR + 3 * HOUR // 2) % DAY <= 3 * HOUR), f"around {hour:02}:00"
    else:
        count, when = (
            np.sum((visits - hour * HOUR) % DAY <= 4 * HOUR),
            f"between {hour:02}:00 and {(hour + 4) % 24:02}:00",
        )
    return f"you came here {when} {_times(int(count))}" if count else None


def _weekday(case: _Case) -> str | None:
    days_before = case.query["local_now"] // DAY - case.local_visits // DAY
    weeks = len(set(days_before.tolist()) & set(range(7, 7 * _WEEKS_RECALLED + 1, 7)))
    name = _WEEKDAYS[weekday_of(case.query["local_now"])]
    return f"you came here on {weeks} of the last {_WEEKS_RECALLED} {name}" if weeks > 1 else None


def _sequence(case: _Case) -> str | None:
    places = case.trail["place"]
    following = places[1:][places[:-1] == case.query["place"]]
    moves = int(np.sum(following == case.place))
    if moves and moves == len(following) == 1:
        return "you came here next the last time that you were where you are"
    return f"you came here next {moves} of the {len(following)} times that you were where you are" if moves else None


def _distance(case: _Case) -> str | None:
    km = float(case.row["km"])
    if case.place == case.query["place"] or km > 100:
        return None
    return f"{max(round(km * 1000, -1), 10):.0f} m away" if km < 0.995 else f"{km:.1f} km away"


def _territory(case: _Case) -> str | None:
    return "close to places that you go to" if case.row["km_from_own"] < 1 else None


def _popularity(case: _Case) -> str | None:
    return "a popular place" if case.row["visitors"] > SMALLEST_CROWD else None


def _crowd(case: _Case) -> str | None:
    if case.query["place"] == NONE:
        return None
    log = case.world.log
    visits = log.events[log.by_place.of(case.query["place"])[-RECENT_VISITS:]]
    visits = visits[(visits["next"] != NONE) & (visits["user"] != case.query["user"])]
    people = set(visits["user"][log.events["place"][visits["next"]] == case.place].tolist())
    return "people often go here next" if len(people) >= SMALLEST_CROWD else None


def _category(case: _Case) -> str | None:
    codes = case.world.sites["category"]
    visits = int(np.sum(codes[case.trail["place"]] == codes[case.place])) - len(case.local_visits)
    return (
        f"you went to other places of this kind ({case.category}) {_times(visits)}"
        if case.category and visits
        else None
    )


_FACTS: dict[str, Callable[[_Case], str | None]] = {
    "frequency": _frequency,
    "recency": _recency,
    "hour": _hour,
    "weekday": _weekday,
    "sequence": _sequence,
    "distance": _distance,
    "territory": _territory,
    "popularity": _popularity,
    "crowd": _crowd,
    "category": _category,
}
