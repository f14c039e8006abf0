"""Models that count. They have no weights: every answer comes from history as it stands."""

from typing import Any, Self

import numpy as np
from pydantic import Field

from wherenext.data.geo import km_between
from wherenext.history.log import EVERYTHING, NONE, Log, known_of
from wherenext.history.queries import DAY, HOUR
from wherenext.history.world import World
from wherenext.jit import Array, tight
from wherenext.models.base import DenseModel, Task, TrainingReport, recall_at_10
from wherenext.models.settings import Settings

_FARTHEST_KM = 20_000
_RECENT_VISITS = 24


class CountModel(DenseModel):
    @classmethod
    def fit(cls, settings: Any, task: Task) -> tuple[Self, TrainingReport]:
        model, validation = cls(settings, {}), task.validation
        allowed = validation.allowed._replace(regional=model.regional)
        ranks = model.ranks(validation.world, validation.examples, allowed)
        return model, TrainingReport(len(ranks), recall_at_10(ranks))

    def is_sound(self, user_count: int, place_count: int) -> bool:
        return not self.weights

    def knows(self, queries: Array) -> Array:
        return queries["has_past"]


class PopularSettings(Settings):
    regional: bool = Field(False, description="recommend within the 3 × 3 cells around the current place")


class Popular(CountModel):
    Settings = PopularSettings

    def scores(self, world: World, queries: Array) -> Array:
        return checkin_counts(world, queries)


class Frequent(CountModel):
    def scores(self, world: World, queries: Array) -> Array:
        """Own visits, with a fraction that grows with recency. Other places score below one, by popularity."""
        scores = checkin_counts(world, queries).astype(np.float64)
        scores /= scores + 1
        _score_own_places(world.log, queries, scores)
        return scores


class Markov(CountModel):
    def scores(self, world: World, queries: Array) -> Array:
        """MEAP-T eq. 1. Everyone's transitions, and then popularity, add too little to do more than settle ties."""
        scores = checkin_counts(world, queries).astype(np.float64)
        scores /= scores + 1
        _score_transitions(world.log, queries, scores)
        return scores


class NearbySettings(Settings):
    popularity_power: float = Field(0.7, ge=0, le=10, description="exponent of the check-in count")
    distance_power: float = Field(1.5, ge=0, le=10, description="exponent of the distance")
    offset_km: float = Field(0.1, ge=1e-6, le=_FARTHEST_KM, description="added to every distance")


class Nearby(CountModel):
    Settings = NearbySettings

    def scores(self, world: World, queries: Array) -> Array:
        return self._popularity_over_distance(world, queries, checkin_counts(world, queries))

    def _popularity_over_distance(self, world: World, queries: Array, counts: Array) -> Array:
        """As a logarithm."""
        km = np.empty((len(queries), len(world.sites)), np.float32)
        _measure(world.sites, queries, km)
        km += self.settings.offset_km
        popularity = np.log(np.maximum(counts, 0.1))
        return self.settings.popularity_power * popularity - self.settings.distance_power * np.log(km)


class Fallback(Nearby):
    """For people whom a model has not learned: what is popular near here at this hour, then their own habits."""

    STRANGER_WEIGHT = 3  # The general guess weighs as much as this many of the person's own visits.

    def scores(self, world: World, queries: Array) -> Array:
        counts = checkin_counts(world, queries)
        scores = np.exp(self._popularity_over_distance(world, queries, counts))
        _weigh_by_hour(world.log, queries, scores, scores.max(axis=1) * 1e-4)
        # A place with no check-in yet may be in the catalogue only for a later one, so it must not sway the balance.
        total = np.sum(scores * (counts > 0), axis=1, keepdims=True, dtype=np.float64)
        scores *= self.STRANGER_WEIGHT / np.where(total > 0, total, 1)
        _add_habits(world.log, queries, scores)
        return scores / scores.sum(axis=1, keepdims=True)


def checkin_counts(world: World, queries: Array) -> Array:
    counts = np.empty((len(queries), len(world.sites)), np.float32)
    _count_checkins(world.log, queries, counts)
    return counts


@tight
def _count_checkins(log: Log, queries: Array, counts: Array) -> None:
    """Each row is the one above, plus or minus the events between the two queries."""
    before = NONE
    for row in range(len(queries)):
        known, out = queries[row]["known"], counts[row]
        if row == 0 or abs(known - before) > len(out) or (known != before and max(known, before) == EVERYTHING):
            for place in range(len(out)):
                out[place] = len(known_of(log.by_place, place, known))
        else:
            above = counts[row - 1]
            for place in range(len(out)):
                out[place] = above[place]
            for event in range(min(before, known), max(before, known)):
                out[log.events[event]["place"]] += 1 if known > before else -1
        before = known


@tight
def _score_own_places(log: Log, queries: Array, scores: Array) -> None:
    for row in range(len(queries)):
        trail = known_of(log.by_user, queries[row]["user"], queries[row]["known"])
        for position in range(len(trail)):
            place = log.events[trail[position]]["place"]
            scores[row, place] = int(scores[row, place]) + 1 + position / len(trail)


@tight
def _score_transitions(log: Log, queries: Array, scores: Array) -> None:
    for row in range(len(queries)):
        query, out = queries[row], scores[row]
        visits, own = known_of(log.by_place, query["place"], query["known"]), 0
        for index in range(len(visits)):
            visit = log.events[visits[index]]
            if NONE < visit["next"] < query["known"]:
                is_own = visit["user"] == query["user"]
                out[log.events[visit["next"]]["place"]] += 1 + is_own * (len(visits) + 1)
                own += is_own
        for place in range(len(out)):
            out[place] /= (len(visits) + 1) * max(own, 1)


@tight
def _measure(sites: Array, queries: Array, km: Array) -> None:
    """With no coordinates at either end, a place counts as farther than any other."""
    for row in range(len(queries)):
        here = queries[row]["place"]
        for place in range(len(sites)):
            distance = km_between(sites[here]["point"], sites[place]["point"]) if here != NONE else np.nan
            km[row, place] = _FARTHEST_KM if np.isnan(distance) else distance


@tight
def _weigh_by_hour(log: Log, queries: Array, scores: Array, faint_below: Array) -> None:
    """Scale by the share of a place's latest visits that fell within two hours of the query's time of day."""
    for row in range(len(queries)):
        query, faint = queries[row], faint_below[row]
        for place in range(scores.shape[1] if query["clocked"] else 0):
            close, count = 0, 0
            if scores[row, place] > faint:
                visits = known_of(log.by_place, place, query["known"])[-_RECENT_VISITS:]
                count = len(visits)
                for index in range(count):
                    visit = log.events[visits[index]]
                    close += (visit["time"] + visit["utc_offset"] - query["local_now"] + 2 * HOUR) % DAY < 4 * HOUR
            scores[row, place] *= (close + 1) / (count + 6)


@tight
def _add_habits(log: Log, queries: Array, scores: Array) -> None:
    """Recent visits weigh more, and so do those that followed the current place."""
    for row in range(len(queries)):
        query, weight = queries[row], 1.0
        trail = known_of(log.by_user, query["user"], query["known"])[-200:]
        for position in range(len(trail) - 1, -1, -1):
            followed = position > 0 and log.events[trail[position - 1]]["place"] == query["place"]
            scores[row, log.events[trail[position]]["place"]] += weight * (3 if followed else 1)
            weight *= 0.97
