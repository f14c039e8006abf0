"""Someone forgotten stays gone."""

import struct

import pytest

import wherenext as wn
from tests.service.harness import checkin, stored_bytes, wherenext


@pytest.fixture
def refit(server, model, store, town_files):
    def fit_and_swap(options="--model frequent"):
        command = "fit", *town_files, *options.split(), "--db", store, "--out", model
        server.swap(lambda: wherenext(*command).check_returncode())

    return fit_and_swap


def test_gone_from_history_from_every_load_and_from_a_refit(server, model, refit, regular, venues):
    original = wn.load(model)
    assert original.has_friends(regular)
    server.check_in(checkin(regular, venues[0]))
    assert server.forget(regular)["forgotten"] == original.checkin_count(regular) + 1
    for event in lambda: None, server.restart, lambda: server.swap(model.touch), refit:
        event()
        assert server.history(regular)["total"] == 0
        assert server.recommend(regular, only="revisit") == []
    assert set(original.people) - set(wn.load(model).people) == {regular}


def test_later_checkins_start_a_new_history_that_a_refit_learns(server, model, refit, town, regular, venues):
    server.swap(lambda: wn.fit(town, "bpr", epochs=1).save(model))
    server.forget(regular)
    # One is dated before the forgetting: what counts is when it arrived.
    server.check_in(
        [checkin(regular, place, -(10**8) * (index == 0) + index) for index, place in enumerate(venues[:5])]
    )

    def trail_and_fallback():
        trail = [visit["place"] for visit in server.history(regular)["checkins"]]
        return trail, server.recommend(regular)[0]["fallback"]

    server.swap(model.touch)
    assert trail_and_fallback() == (venues[:5], True)
    refit("--model bpr --set epochs=1")
    assert trail_and_fallback() == (venues[:5], False)
    assert not wn.load(model).has_friends(regular)
    server.forget(regular)
    server.swap(model.touch)
    assert trail_and_fallback() == ([], True)


def test_no_private_place_becomes_public(server, model, refit, venues):
    library = wn.load(model)
    loner = max(library.users, key=lambda user: len(library.places_only_of(user)))
    own = library.places_only_of(loner)
    server.edit("listed", name="In no one's trail yet")
    server.check_in([checkin(loner, place, second) for second, place in enumerate(["cabin", "renamed", "listed"])])
    server.edit("renamed", name="Renamed")
    server.edit(own[0], name="Renamed too")
    # Only the loner says that this is a home, but it has other visitors.
    server.check_in([checkin(loner, "flat", 9, category="Home (private)"), checkin("x", "flat"), checkin("y", "flat")])
    private = {*own, "cabin", "renamed", "listed", "flat"}
    server.forget(loner)
    for event in lambda: None, server.restart, refit:
        event()
        assert not private & server.offered()
        assert not private & {place["place"] for place in server.get("/v1/places", k=1000)["places"]}
    assert not private & {each.place for each in wn.load(model).recommend("a stranger", k=1000)}


def test_nothing_of_them_is_left_in_the_files(server, store, venues):
    traces = [b"only-this-person", b"only-their-door", struct.pack(">d", 48.123456)]
    server.check_in(checkin("only-this-person", "only-their-door", lat=48.123456, lon=2.5))
    server.check_in([checkin(user, venues[0], second) for second in range(300) for user in ("only-this-person", "p")])
    assert all(trace in stored_bytes(store) for trace in traces)
    assert server.forget("only-this-person")["forgotten"] == 301
    assert not any(trace in stored_bytes(store) for trace in traces)
    assert server.forget("only-this-person")["forgotten"] == 0
    assert server.history("p")["total"] == 300
