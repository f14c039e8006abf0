"""`fit --db`, and taking up the new model while serving."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl

import wherenext as wn
from tests.service.harness import Server, checkin, wherenext
from wherenext.evaluation.tuned import Tuned


def test_a_swap_under_load_fails_no_request_and_counts_each_checkin_once(server, model, store, town_files, venues):
    done = threading.Event()

    def repeat(request):
        with server.new_client() as client:
            for count in itertools.count():
                if done.wait(0.002):
                    return count
                request(client, count).raise_for_status()

    def read(client, count):
        return client.get("/v1/users/busy/recommendations")

    def write(client, count):
        return client.post("/v1/checkins", json=checkin("busy", venues[count % 9], count))

    def edit(client, count):
        return client.patch(f"/v1/places/{venues[0]}", json={"name": f"Edit {count}"})

    def come_and_go(client, count):
        client.post("/v1/checkins", json=checkin(f"passing{count}", f"den{count}")).raise_for_status()
        return client.delete(f"/v1/users/passing{count}")

    def refit():
        assert wherenext("fit", *town_files, "--db", store, "--model", "markov", "--out", model).returncode == 0

    with ThreadPoolExecutor(4) as pool:
        loads = [pool.submit(repeat, request) for request in (read, write, edit, come_and_go)]
        try:
            server.swap(refit)
            server.swap(model.touch)
        finally:
            done.set()
    reads, writes, edits, _ = (load.result() for load in loads)
    assert reads > 0
    assert 0 < wn.load(model).checkin_count("busy") < writes == server.history("busy")["total"]
    assert server.get("/v1/model")["model"] == "markov"
    assert server.get(f"/v1/places/{venues[0]}")["name"] == f"Edit {edits - 1}"
    assert server.get("/v1/users", q="passing")["users"] == []
    assert not [place for place in server.offered() if place.startswith("den")]


def test_a_bad_file_leaves_the_old_model_serving(server, model, regular):
    good, before = model.read_bytes(), server.recommend(regular)
    for bad in b"", good[: len(good) // 2], good[:-99] + bytes(byte ^ 1 for byte in good[-99:]):
        server.swap(lambda: model.write_bytes(bad), "refused")  # noqa: B023
        assert server.recommend(regular) == before
    assert server.get("/healthz")["model_file_refused"]
    assert "Keeping the old model" in server.log
    model.unlink()
    assert server.recommend(regular) == before
    server.swap(lambda: model.write_bytes(good))
    assert server.get("/healthz")["status"] == "ok"


def test_places_and_edits_outlive_restarts_refits_and_other_data(server, model, store, town, town_files, venues):
    server.check_in([checkin(user, "kiosk", lat=48.85, lon=2.35, category="Kiosk") for user in ("ada", "bo")])
    server.edit(venues[0], closed=True)
    server.edit(venues[0], name="Shut")
    server.edit("stall", name="Stall", lat=48.8, lon=2.3)
    places = ["kiosk", venues[0], "stall"]

    def look_up():
        return [server.get(f"/v1/places/{place}") for place in places]

    before = look_up()
    assert (before[1]["name"], before[1]["closed"]) == ("Shut", True)
    server.restart()
    assert look_up() == before

    refit = wherenext("fit", *town_files, "--db", store, "--model", "frequent", "--out", model.with_stem("b"), "--json")
    assert json.loads(refit.stdout)["checkins"] == len(town) + 2
    assert [vars(wn.load(model.with_stem("b")).place(place)) for place in places] == before

    elsewhere = wn.fit(pl.DataFrame({"user": ["x"], "place": ["y"], "time": ["2025-01-01 10:00"]}), "popular")
    server.swap(lambda: elsewhere.save(model))
    assert [server.get(f"/v1/places/{place}") for place in places[::2]] == before[::2]
    assert server.edit(venues[0], name="Shut") == before[1] | {"private": True}  # as its visitors are unknown now


def test_a_newer_export_that_repeats_stored_checkins_counts_them_once(tmp_path):
    till, model = tmp_path / "till.csv", tmp_path / "shop.wherenext"
    rows = "user,place,time\n007,Harbour,2024-06-01 09:00\n"
    fit = "fit", till, "--model", "frequent", "--out", model
    till.write_text(rows)
    assert "add --timezone" in wherenext(*fit).stderr
    with Server("serve", model) as server:
        server.check_in(checkin("007", "Harbour", time="2024-06-02T12:00:00+01:00"))
        till.write_text(rows + "007,Harbour,2024-06-02 12:00\n")
        server.swap(lambda: wherenext(*fit, "--db", f"{model}.db").check_returncode())
        times = [visit["local_time"] for visit in server.history("007")["checkins"]]
    assert times == ["2024-06-01T09:00:00Z", "2024-06-02T12:00:00+01:00"]


def test_fit_never_overwrites_the_store_and_says_when_it_ignores_one(model, store, town_files):
    store.write_bytes(b"precious")
    assert "also an input" in wherenext("fit", *town_files, "--db", store, "--out", store).stderr
    assert "Add --db" in wherenext("fit", *town_files, "--model", "popular", "--out", model).stderr
    assert store.read_bytes() == b"precious"


def test_fit_takes_tuned_settings(town_files, tmp_path):
    Tuned(model="bpr", settings={"dim": 4, "epochs": 2}).save(tmp_path / "tuned.json")
    fit = "fit", *town_files, "--settings", tmp_path / "tuned.json", "--out", tmp_path / "tuned.wherenext"
    result = json.loads(wherenext(*fit, "--set", "epochs=1", "--json").stdout)
    assert (result["model"], result["settings"]["dim"], result["settings"]["epochs"]) == ("bpr", 4, 1)
    assert 'settings for "bpr"' in wherenext(*fit, "--model", "prme").stderr
