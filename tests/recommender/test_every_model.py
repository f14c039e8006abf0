"""What holds for every model in the registry."""

import json
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import wherenext as wn
from tests.recommender.helpers import EVERYWHERE, LATER, USABLE, places_of, quick, varied_answers
from wherenext.evaluation.prepared_split import PreparedSplit
from wherenext.models.registry import MODELS
from wherenext.models.top_k import MISS


@pytest.fixture(scope="session")
def private(town):
    settled = town.visits.filter(pl.col("time") <= pl.col("time").max() - timedelta(hours=24))
    shared = settled.group_by("place").agg(pl.col("user").n_unique()).filter(pl.col("user") > 1)["place"]
    homes = town.places.filter(pl.col("category").is_in(["Home (private)", "Home"]))["place"]
    assert set(homes) & set(shared)
    return set(town.places["place"]) - set(shared) | set(homes)


def km_from(point, place):
    lat, lon, other_lat, other_lon = np.radians([*point, place.lat, place.lon])
    haversine = (
        np.sin((lat - other_lat) / 2) ** 2 + np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    )
    return 2 * 6371.0088 * np.arcsin(np.sqrt(haversine))


def test_an_answer_is_described_and_in_order_with_ties_by_id(model, regular):
    answers, here = model.recommend(regular, **EVERYWHERE), model.place(model.history(regular)["place"][-1])
    assert len(answers) == len(set(places_of(answers))) > 100
    assert answers == sorted(answers, key=lambda answer: (-answer.score, answer.place))
    assert model.recommend(regular, **EVERYWHERE | {"k": 7}) == answers[:7]
    for answer in answers:
        place = model.place(answer.place)
        assert (answer.name, answer.category, answer.lat, answer.fallback) == (
            place.name,
            place.category,
            place.lat,
            False,
        )
        assert answer.km == pytest.approx(km_from((here.lat, here.lon), place), abs=1e-3)
        assert 0 <= answer.probability <= 1 if MODELS[model.name].family.gives_probabilities else not answer.probability


def test_a_loaded_model_answers_as_the_one_that_was_saved(fitted_once, name, model):
    original = fitted_once(name)[0]
    assert varied_answers(model) == varied_answers(original)
    assert (model.name, model.settings, model.report) == (name, original.settings, original.report)


def test_so_does_one_loaded_in_another_process(fitted_once):
    script = (
        "import json, sys, wherenext as wn\n"
        "from tests.recommender.helpers import varied_answers\n"
        "print(json.dumps([varied_answers(wn.load(path)) for path in sys.argv[1:]]))"
    )
    models, paths = zip(*map(fitted_once, USABLE), strict=True)
    printed = subprocess.check_output([sys.executable, "-c", script, *paths], cwd=Path(__file__).parents[2])
    assert json.loads(printed) == [varied_answers(model) for model in models]


def test_the_same_seed_gives_the_same_model(town, fitted_once, name, tmp_path):
    wn.fit(town, name, **quick(name)).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == fitted_once(name)[1].read_bytes()
    if quick(name):
        assert varied_answers(wn.fit(town, name, seed=1, **quick(name))) != varied_answers(fitted_once(name)[0])


def test_many_queries_get_the_answers_of_one_at_a_time(model, regular):
    at = model.history(regular)["place"][0]
    asked = [(None, None, None), (at, None, None), (None, LATER, None), (at, "2025-03-08 21:00", "2025-03-08 09:00")]
    rows = [(user, *query) for user in ["stranger", *model.users[:40]] for query in asked]
    frame = model.recommend_many(pl.DataFrame(rows, ["user", "at", "time", "since"], orient="row"), k=5)
    assert frame.columns[:5] == ["query", "user", "rank", "place", "score"]
    for number, (user, at, time, since) in enumerate(rows):
        many, one = frame.filter(query=number), model.recommend(user, at, time, 5, since=since)
        assert many.select("user", "rank", "fallback").rows() == [(user, i + 1, a.fallback) for i, a in enumerate(one)]
        # A product of matrices rounds otherwise than one with a vector, which may swap places that all but tie.
        assert many["score"].to_list() == pytest.approx([answer.score for answer in one], rel=1e-4, abs=1e-5)
        assert many["place"].to_list() == places_of(one) or np.diff(many["score"]).max() > -1e-5


def test_filters_come_before_the_cut(town, model, regular, private):
    been, at = set(model.history(regular)["place"]), model.history(regular)["place"][0]
    places = [model.place(place) for place in town.places["place"] if place in been or place not in private]
    unfiltered, point = places_of(model.recommend(regular, at, **EVERYWHERE)), (places[0].lat, places[0].lon)
    category = next(place.category for place in places if place.place not in private)
    cases = [
        ({}, lambda place: True),
        ({"only": "new"}, lambda place: place.place not in been),
        ({"only": "revisit"}, lambda place: place.place in been),
        ({"categories": [category.upper()]}, lambda place: place.category == category),
        ({"exclude": [*unfiltered[:20], "no such place"]}, lambda place: place.place not in unfiltered[:20]),
        ({"near": point, "within_km": 1.5}, lambda place: km_from(point, place) <= 1.5),
        ({"within_km": 1}, lambda place: km_from((model.place(at).lat, model.place(at).lon), place) <= 1),
    ]
    for filters, passes in cases:
        passing = {place.place for place in places if passes(place)} - {at}
        for k in 5, 1000:
            found = places_of(model.recommend(regular, at, **EVERYWHERE | filters | {"k": k}))
            assert set(found) <= passing, filters
            assert len(found) == min(k, len(passing)) > 0, filters
            if model.name != "ranker":  # Its candidates depend on the filters.
                assert found == [place for place in unfiltered if place in passing][:k], filters


def test_the_last_checkin_stays_a_candidate_but_at_does_not(model, regular):
    trail = model.history(regular)
    assert trail["place"][-1] in places_of(model.recommend(regular, **EVERYWHERE))
    assert trail["place"][-1] not in places_of(model.recommend(regular, trail["place"][-1], **EVERYWHERE))
    assert model.history(regular).equals(trail)


def test_regional_models_offer_new_places_nearby_by_default(model, regular):
    here, been = model.place(model.history(regular)["place"][-1]), set(model.history(regular)["place"])
    model.set_place("far", lat=here.lat + 0.11, lon=here.lon, category="Park")
    found, is_regional = set(places_of(model.recommend(regular, k=1000))), model.name in ("ltscr", "crm")
    is_regional |= "-lr" in model.name
    assert ("far" not in found, found.isdisjoint(been)) == (is_regional, is_regional)


def test_a_private_place_is_offered_only_to_those_who_have_been_there(town, model, private):
    at = town.visits["place"].mode().min()
    for user in [*model.users[:8], "stranger"]:
        offered = set(places_of(model.recommend(user, at, **EVERYWHERE)))
        assert offered & private == set(model.history(user)["place"]) & private - {at}


def test_a_closed_place_is_never_offered(model, regular):
    for user in regular, "stranger":
        before = model.recommend(user, only="any")
        model.set_place(before[0].place, closed=True)
        after = places_of(model.recommend(user, only="any"))
        assert len(after) == 10
        assert before[0].place not in after
        model.set_place(before[0].place, closed=False)
        assert model.recommend(user, only="any") == before


def test_an_unknown_user_gets_a_marked_answer_from_where_they_are(town, model):
    public = town.places.filter(pl.Series([model.may_see(place) for place in town.places["place"]]))
    ends = public.sort("lat").select("lat", "lon")[[2, -3]].rows()
    south, north = (model.recommend("stranger", at, LATER) for at in ends)
    assert [answer.fallback for answer in south + north] == [True] * 20
    assert np.median([answer.lat for answer in south]) < np.median([answer.lat for answer in north])
    assert len(model.recommend("stranger")) == 10
    assert "stranger" not in model.users


def test_an_observed_checkin_counts_at_once_and_only_once(model, regular):
    place, count = model.recommend(regular, only="new")[0].place, model.history(regular).height
    assert model.observe(regular, place, LATER)
    answers = model.recommend(regular, **EVERYWHERE)
    assert next(answer.km for answer in answers if answer.place == place) == 0
    assert place not in places_of(model.recommend(regular, only="new"))
    assert not model.observe(regular, place, LATER)
    assert model.history(regular).height == count + 1
    assert model.recommend(regular, **EVERYWHERE) == answers


def test_late_checkins_give_the_answers_of_punctual_ones(town, fitted_once, name, model):
    punctual, start = wn.load(fitted_once(name)[1]), town.visits["time"].max() - timedelta(days=3)
    places = town.visits["place"].unique().sort()
    news = [(model.users[row % 3], places[row % 7], start + timedelta(hours=row // 2 * 9)) for row in range(24)]
    for checkin, late in zip(news, reversed(news), strict=True):
        punctual.observe(*checkin)
        model.observe(*late)
    assert model.history(model.users[0]).equals(punctual.history(model.users[0]))
    assert varied_answers(model) == varied_answers(punctual) != varied_answers(fitted_once(name)[0])


def test_new_users_and_places_are_served_and_saved(model, regular, tmp_path):
    here = model.place(model.history(regular)["place"][-1])
    model.observe("0 newcomer", "0 opening", LATER, lat=here.lat, lon=here.lon, category="Planetarium")
    assert places_of(model.recommend("0 newcomer", only="revisit")) == ["0 opening"]
    assert model.recommend(regular, categories="planetarium") == []
    model.observe(model.users[3], "0 opening", LATER)
    model.observe(model.users[4], "elsewhere", "2025-03-05T18:00:00Z")  # A day on, those count for everyone.
    assert places_of(model.recommend(regular, categories="planetarium")) == ["0 opening"]
    assert len(model.recommend(regular, at="0 opening")) == 10

    model.forget(model.users[2])
    model.save(tmp_path / "later")
    assert varied_answers(wn.load(tmp_path / "later")) == varied_answers(model)


def test_a_forgotten_user_is_a_stranger_whose_places_stay_private(model, regular, private, tmp_path):
    trail = model.history(regular)
    assert set(trail["place"]) & private
    assert (model.forget(regular), model.forget(regular)) == (trail.height, 0)
    model.save(tmp_path / "later")
    for later in model, wn.load(tmp_path / "later"):
        assert later.history(regular).is_empty()
        assert regular not in later.users
        at = trail.select("lat", "lon").row(0)
        answers = later.recommend(regular, at, **EVERYWHERE)
        assert answers == later.recommend("stranger", at, **EVERYWHERE)
        assert private.isdisjoint(places_of(answers))


@pytest.fixture(scope="session", params=[False, True], ids=["time hidden", "time given"])
def two_futures(request, town):
    """One split, the same with the later half of its test part sent elsewhere, and how many queries come before."""
    split = wn.split(town, time_given=request.param)
    cut = split.part("test")["time"].median()
    is_later, moved = pl.col("time") > cut, pl.col("place").shuffle(0)
    elsewhere = pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.format("{} annex", moved)).otherwise(moved)
    rows = split.rows.with_columns(place=pl.when(is_later).then(elsewhere).otherwise("place"))
    places = pl.concat([town.places, town.places.with_columns(pl.col("place") + " annex")]).sort("place")
    changed = replace(split, rows=rows, source=replace(town, places=places))
    return PreparedSplit(split), PreparedSplit(changed), split.queries("test").filter(~is_later).height


@pytest.fixture(scope="session")
def staged(town, name):
    return PreparedSplit(wn.split(town)).fit(name, quick(name), seed=0)[0]


def test_what_follows_a_query_does_not_change_its_rank(two_futures, staged):
    *prepared_splits, count = two_futures
    ranks, changed = (prepared.test.ranks(staged) for prepared in prepared_splits)
    assert (ranks[:count] != MISS).sum() > 50
    assert ranks[:count].tolist() == changed[:count].tolist()
    assert ranks[count:].tolist() != changed[count:].tolist()
