"""The count models against counting and sorting in plain Python."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wherenext as wn
from tests.models.datasets import task_of, village
from wherenext.dataset.queries import Examples, blank_queries, complete, examples_of
from wherenext.geo import cell_of, unit_vectors
from wherenext.models.counts.fallback import Fallback, checkin_counts
from wherenext.models.counts.models import NearbySettings
from wherenext.models.filters import ANY, NEW, REVISIT, Allowed, which_allowed
from wherenext.models.registry import MODELS
from wherenext.models.top_k import MISS


def count_model(name, **values):
    return MODELS[name].family(MODELS[name].settings(values), {})


def plain_keys(name, view, query):
    """For each place, a key that sorts as the model should."""
    events, places = view.log.events[: query["known"]], range(len(view.sites))
    events = events[np.argsort(events["time"], kind="stable")]
    shared = events[(events["time"] <= query["crowd_until"]) & (events["user"] >= 0)]
    own = events[events["user"] == query["user"]]["place"].tolist()
    popular = Counter(own + shared[shared["user"] != query["user"]]["place"].tolist())
    if name == "popular":
        return [popular[place] for place in places]
    if name == "nearby":
        km = 2 * 6371.0088 * np.arcsin(np.linalg.norm(view.sites["point"] - query["point"], axis=1) / 2)
        km = np.nan_to_num(km, nan=20_100)
        return [0.7 * math.log(max(popular[place], 0.1)) - 1.5 * math.log(km[place] + 0.1) for place in places]
    if name == "frequent":
        visits, latest = Counter(own), {place: position for position, place in enumerate(own)}
        return [(visits[place], latest.get(place, -1), popular[place]) for place in places]
    trails = (shared[shared["user"] == user]["place"].tolist() for user in set(shared["user"]))
    mine, everyone = Counter(pairwise(own)), Counter(move for trail in trails for move in pairwise(trail))
    return [(mine[query["place"], to], everyone[query["place"], to], popular[to]) for to in places]


@pytest.fixture(scope="module")
def views():
    """Two cities as fitted, and again after late check-ins, edits of places and a forgetting."""
    cities = wn.simulate_city(users=40, places=300, checkins=1500, cities=2, seed=2)
    fitted, edited = (wn.fit(cities, "popular") for _ in range(2))
    users, (busy, closed, moved, *_) = edited.users, edited.search_places()
    for number, user in enumerate(users[:8]):
        edited.observe(user, "no point", f"2024-02-0{number + 1} 10:00Z")
        edited.observe(user, "new", f"2024-02-0{number + 1} 11:00Z", lat=busy.lat + 0.001, lon=busy.lon)
    for minute in range(200):
        edited.observe(users[minute % 30], edited.place_ids[7], 1_707_000_000 + 61 * minute)
    edited.set_place(closed.place, closed=True)
    edited.set_place(moved.place, lat=busy.lat, lon=busy.lon + 0.002)
    for private in [place for place in edited.place_ids if not edited.may_see(place)][:20]:
        edited.set_place(private, public=True)
    edited.forget(users[-1])
    return fitted._dataset.view, edited._dataset.view, busy


@settings(max_examples=300)
@given(
    name=st.sampled_from(["popular", "frequent", "markov", "nearby"]),
    is_live=st.booleans(),
    k=st.sampled_from([1, 10, 400]),
    only=st.sampled_from([ANY, NEW, REVISIT]),
    narrowed=st.sampled_from(["no", "no", "regional", "within", "near", "excluded", "among"]),
    seed=st.integers(0, 999),
)
def test_top_and_ranks_equal_sorting_every_place(views, name, is_live, k, only, narrowed, seed):
    random, view, busy = np.random.default_rng(seed), views[is_live], views[2]
    places, queries = np.arange(len(view.sites)), blank_queries(4)
    queries["user"] = random.integers(39, size=4)
    events = random.integers(len(view.log.events), size=4)
    queries = complete(view, queries) if is_live else examples_of(view, events, timed=seed % 2 == 0).queries
    marks, centre = random.random(len(places)) < 0.5, (busy.lat, busy.lon)
    filters = {
        "regional": {"regional": True},
        "within": {"within_km": 2.0},
        "near": {"regional": True, "centre": unit_vectors(*centre), "centre_cell": int(cell_of(*centre))},
        "excluded": {"marks": marks},
        "among": {"marks": marks, "among": places[marks].astype(np.int32), "only_marked": True},
    }
    allowed, targets = Allowed(only, **filters.get(narrowed, {})), random.choice(view.log.events["place"], 4).clip(0)
    ranks, top = count_model(name).ranks_and_top(view, Examples(queries, targets), allowed, k)
    np.testing.assert_array_equal(count_model(name).top(view, queries, allowed, k).places, top.places)

    for row, (query, target) in enumerate(zip(queries, targets, strict=True)):
        keys = plain_keys(name, view, query)
        offered = places[which_allowed(view, allowed, queries[[row] * len(places)], places)].tolist()
        best = sorted(offered, key=lambda place: (keys[place], -view.sites["order"][place]), reverse=True)[:k]
        assert ranks[row] == (sum(keys[place] >= keys[target] for place in offered) if target in offered else MISS)
        found = top.places[row].tolist()
        assert found[len(best) :] == [-1] * (k - len(best))
        if name == "nearby":  # Rounding may swap two that nearly tie.
            assert top.scores[row, : len(best)] == pytest.approx([keys[place] for place in best], abs=1e-4)
            assert top.scores[row, : len(best)] == pytest.approx([keys[each] for each in found[: len(best)]], abs=1e-4)
        else:
            assert found[: len(best)] == best


@pytest.mark.parametrize("delay", [0, 24])
def test_the_counts_of_every_place_in_any_order_of_queries(delay):
    task = task_of(village(), delay)
    queries = task.examples.queries[[*range(0, 300, 3), *range(299, 200, -5), 7, 250, 0, 100, 100]]
    live = blank_queries(3)
    live["user"] = 0, 1, 2
    queries[[5, 6, 40]] = complete(task.view, live)
    assert checkin_counts(task.view, queries).tolist() == [plain_keys("popular", task.view, query) for query in queries]


def test_the_fallback_ignores_places_that_nobody_has_been_to_yet(task):
    queries, view = task.examples.queries[:40], task.view
    unseen = np.array([len(view.log.by_place.of(p)) == 0 or view.log.by_place.of(p)[0] >= 8 for p in range(16)])
    moved = view.sites.copy()
    moved["point"][unseen] *= -1
    fallback = Fallback(NearbySettings.parse({}), {})
    here, away = (fallback.scores(w, queries[5:9])[:, ~unseen] for w in (view, view._replace(sites=moved)))
    np.testing.assert_allclose(here / here[:, :1], away / away[:, :1], rtol=1e-4)
