"""On tiny or lopsided data every model answers, or refuses with an error that the user can act on."""

import math
import tempfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import wherenext as wn
from tests.recommender.helpers import quick

POINTS = {
    "one spot": [(40.7, -74.0)] * 4,
    "date line": [(-16.8, 179.99), (-16.8, -179.99), (-16.81, 180.0), (-16.79, -180.0)],
    "north pole": [(90.0, 0.0), (90.0, 120.0), (89.99, -179.99), (89.99, 179.99)],
    "south pole": [(-90.0, 179.99), (-90.0, -180.0), (-89.99, 0.0), (-90.0, 0.0)],
    "antipodes": [(10.0, 20.0), (-10.0, -160.0), (60.0, 100.0), (-60.0, -80.0)],
    "some missing": [(None, None), (40.7, -74.0), (None, None), (40.71, -74.0)],
    "none": [(None, None)] * 4,
}
visits = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 30)), min_size=1, max_size=40)
BUSY = [(visit % 3, visit % 4, visit) for visit in range(30)]


@pytest.mark.filterwarnings("ignore::wherenext.InputWarning", "error::RuntimeWarning")
@settings(max_examples=8)
@given(visits, st.sampled_from(list(POINTS)), st.sampled_from([0, 1, 3600, 10**7]))
@example([(0, 0, 0)], "one spot", 0)
@example([(0, place, time) for _, place, time in BUSY], "date line", 3600)
@example([(user, 0, time) for user, _, time in BUSY], "north pole", 3600)
@example(BUSY, "south pole", 0)
@example(BUSY, "antipodes", 10**7)
@example(BUSY, "some missing", 1)
@example(BUSY, "none", 3600)
def test_a_model_answers_or_refuses(name, rows, geography, seconds_apart):
    rows = [
        (user, place, 1_400_000_000 + step * seconds_apart, *POINTS[geography][place]) for user, place, step in rows
    ]
    schema = {"user": pl.Int64, "place": pl.Int64, "time": pl.Int64, "lat": pl.Float64, "lon": pl.Float64}
    checkins, (user, place, *_) = wn.read_checkins(pl.DataFrame(rows, schema, orient="row")), rows[0]
    try:
        fitted = wn.fit(checkins, name, **quick(name))
    except wn.WherenextError:
        if name != "ranker" and checkins.places["lat"].count():
            raise  # Only a lack of coordinates may stop these.
        return
    with tempfile.TemporaryDirectory() as folder:
        fitted.save(Path(folder, "model"))
        model = wn.load(Path(folder, "model"))

    assert model.recommend(user, only="any"), "their last place is always a candidate"
    model.observe("newcomer", "opening", "2024-01-01 12:00")
    for who in user, "newcomer", "stranger":
        at = place if model.may_see(place, who) else POINTS["antipodes"][0]
        for query in {}, {"at": at, "time": "2024-01-01 13:00"}, {"only": "any", "near": (90, 180)}:
            for answer in model.recommend(who, reasons=True, **query):
                assert math.isfinite(answer.score)
                assert answer.km is None or 0 <= answer.km < 20_100
    assert model.recommend_many(pl.DataFrame({"user": model.users}), only="any")["score"].is_finite().all()


def test_a_region_reaches_across_the_date_line():
    rows = [(user, place, 1_700_000_000 + time, *POINTS["date line"][place]) for user, place, time in BUSY]
    model = wn.fit(pl.DataFrame(rows, ["user", "place", "time", "lat", "lon"], orient="row"), "popular-lr")
    assert sorted(answer.place for answer in model.recommend(0, at=0, only="any") if answer.km < 3) == ["1", "2", "3"]
