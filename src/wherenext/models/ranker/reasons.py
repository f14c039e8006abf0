"""Why a place was offered: the groups of features that raised its score most, each put as a fact.

A fact is about the user's own visits, the map, or a crowd. What friends and companions did is never put into words.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wherenext.data.geo import km_between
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
_DAYS_RECALLED = 14
_WEEKDAYS = "Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays"
_PLAIN_GROUPS = "frequency", "distance", "popularity", "category"
_IN_GROUP = np.array([[feature.group == group for group in GROUPS] for feature in FEATURES], float)


class _Case(NamedTuple):
    world: World
    query: Any
    trail: Array  # the user's recent events
    span: str  # words that confine a count to the trail, where the user has older check-ins too
    place: int
    category: str | None
    local_visits: Array  # when the trail came here
    km_from_own: float = np.inf

    @property
    def looks_ahead(self) -> bool:
        """Whether the query names a time after the user's last check-in, from which days can be counted back."""
        last = self.trail[-1]
        return bool(self.query["timed"] and self.query["local_now"] >= last["time"] + last["utc_offset"])

    @property
    def origin(self) -> str:
        return "where you are" if self.query["placed"] else "where you last checked in"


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
    own = log.by_user.of(query["user"]) if query["user"] != NONE else log.by_user.items[:0]
    trail = log.events[own[-RECENT_VISITS:]]
    span = f" in your last {len(trail)} check-ins" if len(own) > len(trail) else ""

    def case_of(place: int, km_from_own: float = np.inf) -> _Case:
        code, visits = world.sites["category"][place], trail[trail["place"] == place]
        category = category_names[code] if code != NONE else None
        return _Case(world, query, trail, span, place, category, visits["time"] + visits["utc_offset"], km_from_own)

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
            found[place] = _put_in_words(case_of(place, rows.named[row]["km_from_own"]), gains)
    return [found.get(place) or _plain_facts(case_of(place)) for place in places.tolist()]


def _put_in_words(case: _Case, gains: Array) -> tuple[str, ...]:
    """If no group stands out, the one that does least harm still says what the place is to the user."""
    facts: list[str] = []
    for group in np.argsort(-gains, kind="stable"):
        if len(facts) == _MOST_REASONS or (facts and gains[group] < _LEAST_CONTRIBUTION):
            break
        if GROUPS[group] in _FACTS and (fact := _FACTS[GROUPS[group]](case)):
            facts.append(fact)
    return tuple(facts)


def _plain_facts(case: _Case) -> tuple[str, ...]:
    """For a place that only the filters or a long list brought in, or of which nothing else can be said."""
    if fact := next(filter(None, (_FACTS[group](case) for group in _PLAIN_GROUPS)), None):
        return (fact,)
    return (f"you have not been here{case.span}",)


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _frequency(case: _Case) -> str | None:
    visits = len(case.local_visits)
    return f"you came here {_times(visits)}{case.span or ' before'}" if visits else None


def _recency(case: _Case) -> str | None:
    if len(case.local_visits) == 0:
        return None
    steps = int(np.argmax(case.trail["place"][::-1] == case.place))
    if steps == 0:
        return "your last check-in was here"
    # The time asked for may be any day, so "today" and "yesterday" could be false.
    days = int(case.query["local_now"] // DAY - case.local_visits[-1] // DAY)
    if case.looks_ahead and 0 <= days <= _DAYS_RECALLED:
        return "you were here " + {0: "earlier that day", 1: "the day before"}.get(days, f"{days} days before")
    return f"you were here {steps + 1} check-ins ago" if steps < 20 else None


def _hour(case: _Case) -> str | None:
    """With the time hidden, the hours that matter are those ahead."""
    hour = (case.query["local_now"] + HOUR // 2) % DAY // HOUR
    if case.query["timed"]:
        start, length, when = hour * HOUR - 3 * HOUR // 2, 3 * HOUR, f"around {hour:02}:00"
    else:
        start, length, when = hour * HOUR, 4 * HOUR, f"between {hour:02}:00 and {(hour + 4) % 24:02}:00"
    count = int(np.sum((case.local_visits - start) % DAY <= length))
    return f"you came here {_times(count)} {when}{case.span}" if count else None


def _weekday(case: _Case) -> str | None:
    today, name = case.query["local_now"] // DAY, _WEEKDAYS[weekday_of(case.query["local_now"])]
    weeks = {days // 7 for days in (today - case.local_visits // DAY).tolist() if days % 7 == 0}
    recent = len(weeks & set(range(1, _WEEKS_RECALLED + 1)))
    if recent > 1 and case.looks_ahead:
        first_day = (case.trail[0]["time"] + case.trail[0]["utc_offset"]) // DAY
        if not case.span or first_day < today - 7 * _WEEKS_RECALLED:
            return f"you came here on {recent} of the last {_WEEKS_RECALLED} {name}"
    return f"you came here on {len(weeks)} {name}{case.span}" if len(weeks) > 1 else None


def _sequence(case: _Case) -> str | None:
    places = case.trail["place"]
    following = places[1:][places[:-1] == case.query["place"]]
    moves = int(np.sum(following == case.place))
    if moves == 0:
        return None
    move = "came straight back here" if case.place == case.query["place"] else f"came here next from {case.origin}"
    share = "last time" if len(following) == 1 else f"{_times(moves)} out of {len(following)}{case.span}"
    return f"you {move} {share}"


def _distance(case: _Case) -> str | None:
    here, points = case.query["place"], case.world.sites["point"]
    km = km_between(points[here], points[case.place]) if here not in (NONE, case.place) else np.nan
    if not km <= 100:
        return None
    if km < 0.01:
        return "under 10 m away"
    return f"{round(km * 1000, -1):.0f} m away" if km < 0.995 else f"{km:.1f} km away"


def _territory(case: _Case) -> str | None:
    return "near a place that you know" if case.km_from_own < 1 else None


def _popularity(case: _Case) -> str | None:
    return "a popular place" if case.world.log.first_visits.size[case.place] > SMALLEST_CROWD else None


def _crowd(case: _Case) -> str | None:
    if case.query["place"] in (NONE, case.place):
        return None
    log = case.world.log
    visits = log.events[log.by_place.of(case.query["place"])[-RECENT_VISITS:]]
    visits = visits[(visits["next"] != NONE) & (visits["user"] != case.query["user"])]
    people = set(visits["user"][log.events["place"][visits["next"]] == case.place].tolist())
    return f"several people came here next from {case.origin}" if len(people) >= SMALLEST_CROWD else None


def _category(case: _Case) -> str | None:
    codes = case.world.sites["category"]
    visits = int(np.sum(codes[case.trail["place"]] == codes[case.place])) - len(case.local_visits)
    if not (case.category and visits):
        return None
    places = "another place" if visits == 1 else "other places"
    return f"you went to {places} of this kind ({case.category}) {_times(visits)}{case.span}"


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
