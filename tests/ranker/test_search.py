import numba
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wherenext as wn
from wherenext.dataset.events import EVERYTHING, NONE
from wherenext.dataset.queries import blank_queries, complete
from wherenext.dataset.spatial_index import in_km
from wherenext.geo import unit_vectors
from wherenext.models.filters import Allowed, which_allowed
from wherenext.models.hash_table import empty_table
from wherenext.models.ranker.search import ANCHORS, QUANTITIES, SHARPNESS, WEIGHT, GravityQuery, search
from wherenext.recommender.questions import place_near

CENTRES = st.sampled_from([(40.7, -74.0), (-16.8, 180.0), (89.9, 0.0)])


@numba.njit
def run_search(view, allowed, queries, gravity, skipped, found, scores, stack):
    search(view, allowed, queries[0], gravity, skipped, found, scores, stack)


def point_near(centre, random):
    """On a coarse grid, so that many places tie."""
    lat, lon = np.add(centre, random.integers(-4, 5, 2) / 100)
    return {"lat": lat, "lon": (lon + 180) % 360 - 180} if random.random() < 0.9 else {}


def scattered(centre, count, random):
    points = [{"lat": None, "lon": None} | point_near(centre, random) for _ in range(count)]
    places = [*range(count), *random.zipf(1.5, 2 * count) % count]
    rows = [
        {"user": time % 7, "category": "Bar", "place": int(place), "time": 1_700_000_000 + time, **points[place]}
        for time, place in enumerate(places)
    ]
    return wn.fit(pl.DataFrame(rows, schema_overrides={"lat": float, "lon": float}), "popular", others_delay_hours=0)


def change(model, centre, count, random):
    for turn in range(count):
        place = str(random.integers(2 * len(model._dataset.catalog)))
        model.observe(turn % 5, place, 1_710_000_000 + turn, **point_near(centre, random))
        if turn % 3 == 0:
            model.set_place(place, public=True, **point_near(centre, random))


def check(view, centre, wanted, random, known=EVERYTHING):
    queries, anchors = blank_queries(1), np.zeros((len(QUANTITIES), ANCHORS), np.float32)
    queries["known"] = known
    anchors[:3, :3] = in_km(unit_vectors(*(centre + random.normal(0, 0.02, (3, 2))).T)).T
    anchors[WEIGHT, :3], anchors[SHARPNESS, :3] = random.random(3), random.choice([0.1, 400], 3)
    found, scores, gravity = np.full(wanted, NONE, np.int32), np.zeros(wanted), GravityQuery(anchors, False)
    run_search(view, Allowed(), complete(view, queries), gravity, empty_table(1), found, scores, np.empty((64, 2)))

    squared = np.square(view.sites["km"][:, :, None] - anchors[:3]).sum(axis=1)
    pairs = np.unique(view.log.events[:known][["place", "user"]])
    visitors, places = np.bincount(pairs["place"], minlength=len(squared)), np.arange(len(squared))
    expected = (1e-6 + (anchors[WEIGHT] / (1 + squared * anchors[SHARPNESS])).sum(axis=1)) * (0.15 + visitors)
    fits = which_allowed(view, Allowed(), queries.repeat(len(places)), places) & (visitors > 0)
    found = found[found != NONE]
    assert len(set(found)) == len(found)
    assert fits[found].all()
    assert sorted(expected[found]) == pytest.approx(sorted(expected[fits])[-wanted:], rel=1e-3)


@given(
    CENTRES,
    st.sampled_from([1, 16, 17, 300]),
    st.sampled_from([0, 5, 60]),
    st.sampled_from([1, 12, 200]),
    st.integers(0, 1000),
)
def test_the_search_finds_what_brute_force_does(centre, places, changes, wanted, seed):
    random = np.random.default_rng(seed)
    model = scattered(centre, places, random)
    check(model._dataset.view, centre, wanted, random, known=2 * places)
    change(model, centre, changes, random)
    check(model._dataset.view, centre, wanted, random)


@given(CENTRES, st.sampled_from([0, 60]), st.integers(0, 1000))
def test_a_position_finds_a_visible_place_there_whenever_there_is_one(centre, changes, seed):
    random = np.random.default_rng(seed)
    model = scattered(centre, 100, random)
    change(model, centre, changes, random)
    dataset = model._dataset
    visible = np.flatnonzero(dataset.visible(np.arange(len(dataset.catalog))))
    for point in filter(None, (tuple(point_near(centre, random).values()) for _ in range(20))):
        km = 6371 * np.linalg.norm(dataset.catalog.sites["point"][visible] - unit_vectors(*point), axis=1)
        assert place_near(dataset, NONE, point) in (visible[km <= 0.1].tolist() or [NONE])


def test_the_index_is_built_again_after_many_changes():
    random, unindexed = np.random.default_rng(0), []
    model = scattered((0, 180), 100, random)
    for _ in range(5):
        check(model._dataset.view, (0, 180), 50, random)
        unindexed.append(len(model._dataset.view.tree.unindexed))
        change(model, (0, 180), 700, random)
    assert 500 < max(unindexed) <= 1024
    assert unindexed != sorted(unindexed)
