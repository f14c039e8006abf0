"""For people whom a model has not learned: what is popular near here at this hour, then their own habits."""

import numpy as np

from wherenext.dataset.events import EVERYTHING, NONE, Log, crowd_visits
from wherenext.dataset.queries import known_before
from wherenext.dataset.view import DatasetView
from wherenext.geo import km_or_farthest
from wherenext.jit import Array, kernel
from wherenext.models.base import DenseModel
from wherenext.models.counts.models import Nearby
from wherenext.models.counts.scores import distance_term, popularity_term, unshared_visit
from wherenext.week import DAY, HOUR

_RECENT_VISITS = 24
_HABIT_VISITS = 200


class Fallback(DenseModel, Nearby):
    """Its scores are shares of a total, so it scores every place."""

    STRANGER_WEIGHT = 3  # The general guess weighs as much as this many of the person's own visits.

    def scores(self, view: DatasetView, queries: Array) -> Array:
        counts, km = checkin_counts(view, queries), np.empty((len(queries), len(view.sites)), np.float32)
        _measure(view.sites, queries, km)
        # A place with no check-in yet may be in the catalogue only for a later one, so it must not sway the balance.
        scores, is_visited = np.exp(popularity_term(self.rule, counts) - distance_term(self.rule, km)), counts > 0
        _weigh_by_hour(view.log, queries, scores, (scores * is_visited).max(axis=1) * 1e-4)
        total = np.sum(scores * is_visited, axis=1, keepdims=True, dtype=np.float64)
        scores *= self.STRANGER_WEIGHT / np.where(total > 0, total, 1)
        _add_habits(view.log, queries, scores)
        return scores / np.maximum(np.sum(scores, axis=1, keepdims=True, where=is_visited), self.STRANGER_WEIGHT)


def checkin_counts(view: DatasetView, queries: Array) -> Array:
    """For each query and place, the check-ins that count for everyone, and the user's own newer ones."""
    counts = np.empty((len(queries), len(view.sites)), np.float32)
    _count_checkins(view.log, queries, counts)
    return counts


@kernel
def _count_checkins(log: Log, queries: Array, counts: Array) -> None:
    """In a replay, each row is the one above plus the events between the two queries."""
    counted = NONE  # events, in the row above
    for row in range(len(queries)):
        query, out = queries[row], counts[row]
        step = query["crowd_until"] - queries[row - 1]["crowd_until"] if row else -1
        if step < 0 or (step > 0 and (query["known"] == EVERYTHING or counted == NONE)):
            counted = NONE if query["known"] == EVERYTHING else 0
            for place in range(len(out)):
                visits = crowd_visits(log, place, query)
                out[place] = len(visits)
                counted = max(counted, visits[-1] + 1) if len(visits) and counted != NONE else counted
            continue
        for place in range(len(out)):
            out[place] = counts[row - 1, place]
        while step and counted < len(log.events) and log.events[counted]["time"] <= query["crowd_until"]:
            out[log.events[counted]["place"]] += not log.events[counted]["withheld"]
            counted += 1
    for row in range(len(queries)):
        query = queries[row]
        if query["adds_visit"] and query["place"] != NONE:
            counts[row, query["place"]] += 1
        event = unshared_visit(log, query, query["latest"])
        while event != NONE:
            counts[row, log.events[event]["place"]] += 1
            event = unshared_visit(log, query, log.events[event]["previous"])


@kernel
def _measure(sites: Array, queries: Array, km: Array) -> None:
    for row in range(len(queries)):
        for place in range(len(sites)):
            km[row, place] = km_or_farthest(queries[row]["point"], sites[place]["point"])


@kernel
def _weigh_by_hour(log: Log, queries: Array, scores: Array, faint_below: Array) -> None:
    """Scale by the share of a place's latest visits that fell within two hours of the query's time of day."""
    for row in range(len(queries)):
        query, faint = queries[row], faint_below[row]
        for place in range(scores.shape[1] if query["clocked"] else 0):
            close, count = 0, 0
            if scores[row, place] > faint:
                visits = crowd_visits(log, place, query)[-_RECENT_VISITS:]
                count = len(visits)
                for index in range(count):
                    visit = log.events[visits[index]]
                    close += (visit["time"] + visit["utc_offset"] - query["local_now"] + 2 * HOUR) % DAY < 4 * HOUR
            scores[row, place] *= (close + 1) / (count + 6)


@kernel
def _add_habits(log: Log, queries: Array, scores: Array) -> None:
    """Recent visits weigh more, and so do those that followed the current place."""
    for row in range(len(queries)):
        query, weight = queries[row], 1.0
        if query["adds_visit"] and query["place"] != NONE:
            scores[row, query["place"]], weight = scores[row, query["place"]] + 1, 0.97
        event = known_before(log, query, query["latest"])
        for _ in range(_HABIT_VISITS):
            if event == NONE:
                break
            earlier = known_before(log, query, log.events[event]["previous"])
            followed = earlier != NONE and log.events[earlier]["place"] == query["place"]
            scores[row, log.events[event]["place"]] += weight * (3 if followed else 1)
            event, weight = earlier, weight * 0.97
