"""Searches that stop early, on a catalogue large enough to be read in bands, against sorting all of it."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import wherenext as wn
from wherenext.geo import EARTH_KM, unit_vectors


@pytest.fixture(scope="module")
def cities():
    return wn.simulate_city(users=150, places=1500, checkins=30_000, cities=3, seed=4)


@pytest.fixture(scope="module")
def model(cities):
    model = wn.fit(cities, "popular", others_delay_hours=0)
    busy = model.search_places(k=2)
    model.set_place("nowhere", name="Coffee without a point", public=True)
    model.set_place("added", name="Coffee next door", lat=busy[0].lat, lon=busy[0].lon + 1e-4, public=True)
    model.set_place(busy[1].place, lat=busy[0].lat + 0.01, lon=busy[0].lon)
    return model


def seen_by(model, user):
    return [model.place(place) for place in sorted(model.place_ids) if model.may_see(place, user)]


def km(place, point):
    gap = np.inf if place.lat is None else unit_vectors(place.lat, place.lon) - unit_vectors(*point)
    return EARTH_KM * np.linalg.norm(gap)


@pytest.mark.parametrize("text", ["", "coffee", "no such thing"])
@pytest.mark.parametrize("k", [1, 30, 5000])
def test_places_come_nearest_or_busiest_first(model, cities, text, k):
    user, visits, busiest = model.users[0], Counter(cities.frame["place"]), model.search_places(k=1)[0]
    found = [place for place in seen_by(model, user) if text in f"{place.name or ''} {place.category or ''}".lower()]
    assert model.search_places(text, k, user=user) == sorted(found, key=lambda place: -visits[place.place])[:k]
    for near in (busiest.lat, busiest.lon), (busiest.lat + 0.2, busiest.lon), (-80.0, 10.0):
        assert model.search_places(text, k, near=near, user=user) == sorted(found, key=lambda p: km(p, near))[:k]


@pytest.mark.parametrize("k", [1, 30, 5000])
def test_points_are_the_busiest_public_ones_within_100_km(model, cities, k):
    visits, busiest = Counter(cities.frame["place"]), model.search_places(k=1)[0]
    near = [place for place in seen_by(model, None) if km(place, (busiest.lat, busiest.lon)) < 100]
    expected = [[place.lat, place.lon] for place in sorted(near, key=lambda place: -visits[place.place])[:k]]
    assert model.public_points(k, (busiest.lat, busiest.lon)).tolist() == expected


@pytest.mark.parametrize("name", ["Joe's Café", "Joe\u2019s Cafe", "JOES CAFE", "Joe\u00b4s Café"])
def test_apostrophes_do_not_matter_and_a_number_is_an_id(name):
    model = wn.fit(pl.DataFrame({"user": 12, "place": [7, 8], "time": [1_700_000_000, 1_700_009_000]}), "popular")
    model.set_place(7, name=name, public=True)
    for text in "joe's", "joe\u2019s cafe", "joes", 7:
        assert [place.place for place in model.search_places(text)] == ["7"]
    assert model.search_users(1) == {"12": 2}
    with pytest.raises(wn.InputError, match="None"):
        model.search_places(None)


def test_a_batch_names_the_query_that_has_no_point_to_measure_from(model):
    with pytest.raises(wn.InputError, match="Query 1: within_km"):
        model.recommend_many(pl.DataFrame({"user": [model.users[0], "nobody"]}), within_km=2)
