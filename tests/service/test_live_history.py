"""The recommender's methods that the service is built on."""

from dataclasses import replace

import polars as pl
import pytest

import wherenext as wn
from tests.service.harness import checkin


def test_check_changes_nothing_and_reads_rows_as_observe_would():
    start = pl.DataFrame({"user": ["zed"], "place": ["inn"], "time": ["2025-01-01 12:00"]})
    checked, observed = wn.fit(start, "frequent"), wn.fit(start, "frequent")
    rows = [
        checkin("ada", "temple", time="2025-03-01 09:00", lat=35.7, lon=139.8, category="Temple"),
        checkin("bo", "temple", time="2025-03-01 10:00", lat=1, lon=1, category="Bar"),  # the first row gave its zone
        checkin("ada", "unplaced", time="2025-03-01 11:00"),  # and her usual offset
    ]
    checkins = list(checked.check(rows))
    assert (checked.users, checked.place_ids) == (["zed"], ["inn"])
    assert {each.utc_offset for each in checkins} == {9 * 3600}
    for row, each in zip(rows, checkins, strict=True):
        assert observed.observe(**row) == checked.observe_checked(each)
        assert observed.visits(each.user) == checked.visits(each.user)
    with pytest.raises(wn.InputError, match="soon"):
        list(checked.check([checkin("ada", "inn", time="soon")]))


def test_observe_many_equals_having_read_it_all(town):
    early = replace(town, visits=town.visits.head(len(town) - 500))
    grown, whole = wn.fit(early, "markov"), wn.fit(town, "markov")
    assert [grown.observe_many(town), grown.observe_many(town)] == [500, 0]
    assert all(grown.recommend(user, k=30) == whole.recommend(user, k=30) for user in whole.users)
