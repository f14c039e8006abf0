"""The API's answers are the library's."""

from datetime import UTC, datetime
from itertools import chain

import pytest

import wherenext as wn
from tests.service.harness import Server, as_json, checkin
from wherenext.models.registry import MODELS, entry_of


def questions(library, venues):
    here = library.place(venues[0])
    return [
        {},
        {"at": venues[0], "time": "2025-07-04T18:00:00Z", "reasons": True},
        {"at": venues[1], "time": "2025-07-05 09:30", "since": "2025-07-05 07:00", "k": 3},
        {"only": "new", "near": f"{here.lat},{here.lon}", "within_km": 2},
        {"only": "revisit", "k": 100, "exclude": venues[:5]},
        {"categories": [library.place(place).category for place in venues[:2]], "reasons": True},
    ]


def assert_same_answers(server, library, users, venues, rel=0):
    asked = [{"user": user, **question} for user in users for question in questions(library, venues)]
    expected = [as_json(library.recommend(**question)) for question in asked]
    for place in chain.from_iterable(expected):
        place |= {name: pytest.approx(place[name], rel, 0) for name in ("score", "probability") if place[name]}
    assert [server.recommend(**question) for question in asked] == expected
    batch = server.client.post("/v1/recommendations", json=asked).json()["answers"]
    assert [answer["recommendations"] for answer in batch] == expected


def test_default_model_before_and_after_checkins_and_a_restart(default_model, tmp_path, regular, venues):
    library, users = wn.load(default_model), [regular, "newcomer", "nobody"]
    here = library.place(venues[0])
    rows = [
        checkin(regular, venues[7]),
        checkin("newcomer", "kiosk", 60, lat=here.lat + 0.001, lon=here.lon, category="Kiosk"),
        {"user": regular, "place": "kiosk", "time": "2025-06-20 12:00"},
        {"user": regular, "place": venues[9], "time": "2024-02-01T10:00:00Z"},
    ]
    with Server("serve", default_model, "--db", tmp_path / "store.db") as server:
        assert_same_answers(server, library, users, venues)
        assert server.check_in(rows) == {"received": 4, "new": 4}
        for row in rows:
            library.observe(**row)
        server.edit(venues[3], closed=True)
        library.set_place(venues[3], closed=True)
        assert_same_answers(server, library, users, venues)
        server.restart()
        # A replay lays the places out anew, and the ranker's float32 sums round by their order.
        assert_same_answers(server, library, users, venues, rel=1e-4)


def test_every_model_can_be_served(server, model, town, regular, venues):
    for name in MODELS:
        brief = {"epochs": 1} if "epochs" in entry_of(name).family.Settings.model_fields else {}
        library = wn.fit(town, name, **brief)
        server.swap(lambda: library.save(model))  # noqa: B023
        assert server.get("/v1/model")["model"] == name
        assert_same_answers(server, library, [regular, "nobody"], venues)


def test_blank_parameters_are_left_out(shared_server, regular):
    blank = shared_server.client.get(f"/v1/users/{regular}/recommendations?at=&time=&k=&only=")
    assert blank.json()["recommendations"] == shared_server.recommend(regular)


def test_an_unescaped_plus_in_a_time_is_understood(shared_server):
    assert shared_server.client.get("/v1/users/1/recommendations?time=2025-07-04T18:00:00+02:00").status_code == 200


@pytest.mark.parametrize("name", ["a/b", "x/recommendations", "50%2F", "Zoë 東京 🚲", "q?k=1#x", "a\nb"])
def test_any_id_works_in_a_path(shared_server, name):
    shared_server.check_in(checkin(name, name))
    assert shared_server.edit(name, name="Somewhere")["place"] == name
    assert name in shared_server.offered(name)
    assert shared_server.forget(name) == {"user": name, "forgotten": 1}


def test_a_number_and_its_text_are_one_id_and_spellings_of_a_time_are_one_time(shared_server, venues):
    assert shared_server.check_in(checkin(424242, venues[0])) == {"received": 1, "new": 1}
    same_time = datetime.fromtimestamp(checkin(0, 0)["time"], UTC).isoformat()
    assert shared_server.check_in([checkin("424242", venues[0], time=same_time)] * 2) == {"received": 2, "new": 0}
    assert shared_server.history("424242")["total"] == 1


def test_search_and_look_up_leave_out_private_places(shared_server):
    server, point = shared_server, {"lat": 10.5, "lon": 20.5}
    server.check_in(checkin("hermit", "hut", **point, category="Crêperie"))
    assert server.get("/v1/places", q="creperie")["places"] == server.get("/v1/places", q="hut")["places"] == []
    assert server.client.get("/v1/places/hut").status_code == 404
    assert [10.5, 20.5] not in server.get("/v1/points")["points"]
    assert server.get("/v1/places", q="CREPERIE", user="hermit")["places"] == [
        server.get("/v1/places/hut", user="hermit")
    ]
    server.check_in(checkin("guest", "hut"))
    assert server.get("/v1/places", near="10,20", k=1)["places"][0]["place"] == "hut"
    assert server.get("/v1/points", near="10,20", k=1)["points"] == [[10.5, 20.5]]


def test_people_are_found_by_the_start_of_their_id(shared_server, venues):
    shared_server.check_in([checkin("ann", venues[0]), checkin("anna", venues[0]), checkin("anna", venues[1], 1)])
    assert [each["user"] for each in shared_server.get("/v1/users", q="an")["users"]] == ["anna", "ann"]
    assert [each["user"] for each in shared_server.get("/v1/users", q="ann")["users"]] == ["ann", "anna"]
