"""Queries as records, made by one rule for training, evaluation and serving."""

from typing import Any, NamedTuple

import numpy as np

from wherenext.data.time_text import DAY, HOUR
from wherenext.history.log import NONE, Log, known_of
from wherenext.jit import Array, tight

SLOTS = 12
NO_TIME = np.iinfo(np.int64).min

QUERY = np.dtype(
    [
        ("user", "i4"),
        ("place", "i4"),  # where the user is or last was
        ("known", "i4"),  # how many events the query may see
        ("placed", "?"),  # the place was given, and is no candidate
        ("timed", "?"),  # the time of the next visit was given
        ("gap_known", "?"),  # `now - since` was measured; otherwise it is zero and stands for "short"
        ("clocked", "?"),  # there is a time of day at all
        ("has_past", "?"),  # the user has a known check-in
        ("now", "i8"),
        ("since", "i8"),  # arrival at the place
        ("local_now", "i8"),  # local clock readings, for the hour and the day
        ("local_since", "i8"),
    ],
    align=True,
)

# What a caller may say. `place` is NONE and the times are NO_TIME where they say nothing.
QUESTION = np.dtype(
    [
        ("user", "i4"),
        ("place", "i4"),
        ("known", "i4"),
        ("time", "i8"),
        ("time_offset", "i4"),
        ("since", "i8"),
        ("since_offset", "i4"),
    ],
    align=True,
)


class Examples(NamedTuple):
    """Queries, each with the place that came next."""

    queries: Array
    targets: Array

    def take(self, rows: Array | slice) -> "Examples":
        return Examples(self.queries[rows], self.targets[rows])


def weekday_of(local_time: Any) -> Any:
    """0 for Monday. The epoch fell on a Thursday."""
    return (local_time // DAY + 3) % 7


def slot_of(local_time: Array) -> Array:
    """Six four-hour blocks a day: 0-5 on weekdays, 6-11 at weekends."""
    return local_time % DAY // (4 * HOUR) + 6 * (weekday_of(local_time) >= 5)


def blank_questions(count: int, known: Array | int) -> Array:
    questions = np.zeros(count, QUESTION)
    questions["place"], questions["known"], questions["time"], questions["since"] = NONE, known, NO_TIME, NO_TIME
    return questions


@tight
def _complete(log: Log, questions: Array, queries: Array) -> None:
    for index in range(len(questions)):
        asked, query = questions[index], queries[index]
        trail = known_of(log.by_user, asked["user"], asked["known"])
        placed, timed, dated = asked["place"] != NONE, asked["time"] != NO_TIME, asked["since"] != NO_TIME
        place, latest, local_since = asked["place"], NO_TIME, 0
        if len(trail):
            last = log.events[trail[-1]]
            latest, local_since = last["time"], last["time"] + last["utc_offset"]
            place = place if placed else last["place"]
        now = max(latest, asked["time"], asked["since"])
        since, gap_known = latest, timed and len(trail) > 0 and asked["time"] >= latest
        if dated:
            local_since = asked["since"] + asked["since_offset"]
            since, gap_known = now - (max(asked["time"] - asked["since"], 0) if timed else 0), timed
        elif timed and (placed or len(trail) == 0):
            since, gap_known, local_since = now, False, asked["time"] + asked["time_offset"]
        query["user"], query["place"], query["known"] = asked["user"], place, asked["known"]
        query["placed"], query["timed"], query["gap_known"] = placed, timed, gap_known
        query["clocked"], query["has_past"] = now != NO_TIME, len(trail) > 0
        query["now"], query["since"] = (now, since) if now != NO_TIME else (0, 0)
        query["local_since"] = local_since
        query["local_now"] = asked["time"] + asked["time_offset"] if timed else local_since


def make_queries(log: Log, questions: Array) -> Array:
    """Fill in from the user's last known check-in what each question leaves out."""
    queries = np.zeros(len(questions), QUERY)
    _complete(log, questions, queries)
    return queries


def previous_events(log: Log) -> Array:
    """For each event, the same user's event before it, or NONE."""
    following = log.events["next"]
    previous = np.full(len(following), NONE, np.int32)
    has_next = np.flatnonzero(following != NONE)
    previous[following[has_next]] = has_next
    return previous


def examples_of(log: Log, events: Array, *, timed: bool, known_at_least: int = 0) -> Examples:
    """Ask for each event as it could have been asked for at the time.

    With the time given, that is just before its second, whose other check-ins would hint at the place's id. With the
    time hidden it is just after the user's previous check-in, because later ones would give the time away.
    """
    targets = log.events[events]
    earlier = np.searchsorted(np.ascontiguousarray(log.events["time"]), targets["time"]) if timed else 0
    known = np.maximum(np.maximum(previous_events(log)[events] + 1, earlier), np.minimum(known_at_least, events))
    questions = blank_questions(len(events), known)
    questions["user"] = targets["user"]
    if timed:
        questions["time"], questions["time_offset"] = targets["time"], targets["utc_offset"]
    return Examples(make_queries(log, questions), targets["place"].copy())
