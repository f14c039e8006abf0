"""The map page and the API's reference, in a real browser."""

import json
import shutil
from datetime import datetime

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.harness import TOKEN, Server, checkin

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
BLANK_TILE = '<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>'


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture(scope="module")
def city(browser, default_model, tmp_path_factory):
    with Server("serve", default_model, "--db", tmp_path_factory.mktemp("page") / "store.db") as server:
        yield server


@pytest.fixture
def outside():
    """The addresses that pages asked for beyond the service. They are answered inside the browser."""
    return []


@pytest.fixture
def visit(browser, outside):
    pages, errors = [], []

    def answer_outside(route):
        outside.append(route.request.url)
        route.fulfill(content_type="image/svg+xml", body=BLANK_TILE)

    def open_page(server, path="/", **device):
        pages.append(page := browser.new_page(**device))
        page.route(lambda url: not url.startswith(f"{server.url}/"), answer_outside)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        page.goto(server.url + path)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


def listed(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page.locator("#ranked li").evaluate_all("items => items.map(item => item.dataset.place)")


def test_the_list_follows_the_controls_and_equals_the_api(visit, city, regular, outside):
    page, lists = visit(city, f"/#user={regular}"), []
    expect(page.locator("#trail li")).to_have_count(10)
    expect(page.locator(".pin")).to_have_count(10)
    for day, hour, label, only in [
        ("Tuesday", 8, "Familiar", "revisit"),
        ("Saturday", 22, "Familiar", "revisit"),
        ("Saturday", 22, "New", "new"),
    ]:
        page.get_by_label(day).check()
        page.get_by_label(label, exact=True).check()
        listed(page)  # so that the next request is the one for the hour
        with page.expect_request("**/recommendations?*") as asked:
            page.get_by_label("Hour").fill(str(hour))
        lists.append(listed(page))
        expect(page.locator("#heading")).to_contain_text(f"{day} at {hour:02}:00")
        parameters = city.client.build_request("GET", asked.value.url).url.params
        assert datetime.fromisoformat(parameters["time"]).strftime("%A %H") == f"{day} {hour:02}"
        answer = city.recommend(regular, time=parameters["time"], only=only, reasons=True)
        assert lists[-1] == [each["place"] for each in answer]
        expect(page.locator("#ranked .chance")).to_have_count(sum(each["probability"] is not None for each in answer))
        expect(page.locator("#ranked .reasons")).to_have_count(sum(bool(each["reasons"]) for each in answer))
    assert lists[0] != lists[1]
    assert not set(lists[1]) & set(lists[2])
    page.get_by_label("Any time").check()
    assert listed(page) == [each["place"] for each in city.recommend(regular, only="new")]
    assert outside == []


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_checking_in_from_the_map_gives_the_next_answer(visit, city, regular, device):
    page, total = visit(city, f"/#user={regular}", **device), city.history(regular)["total"]
    listed(page)
    page.get_by_label("New", exact=True).check()
    place = listed(page)[1]
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    page.locator(".pin").nth(1).click()
    page.locator("#callout button").click()
    expect(page.get_by_role("status").last).to_contain_text("Stored a check-in")
    assert place not in listed(page)
    trail = city.history(regular)
    assert (trail["total"], trail["checkins"][-1]["place"]) == (total + 1, place)


def test_by_keyboard_alone(visit, city):
    page = visit(city)
    listed(page)

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#person")
    page.keyboard.type("someone new\n")
    expect(page.locator("#context")).to_contain_text("No check-ins yet")
    for control in "[name=day]", "#hour":
        tab_to(control)
        heading = page.locator("#heading").inner_text()
        page.keyboard.press("ArrowRight" if control != "#hour" else "Home" if "00:00" not in heading else "End")
        expect(page.locator("#heading")).not_to_have_text(heading)
    tab_to("#ranked button")
    page.keyboard.press("Enter")
    expect(page.locator("#trail li")).to_have_count(1)
    expect(page.locator("#ranked button").first).to_be_focused()
    tab_to("#canvas")
    scale = page.locator("#scale").inner_text()
    page.keyboard.type("------")
    expect(page.locator("#scale")).not_to_have_text(scale)
    tab_to(".pin")
    page.keyboard.press("Enter")
    expect(page.locator("#callout button")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#callout")).to_be_hidden()


def test_streets_load_only_once_switched_on(visit, city, outside):
    page = visit(city)
    listed(page)
    page.get_by_label("Zoom in").click()
    assert outside == []
    with page.expect_response("https://tile.openstreetmap.org/**"):
        page.get_by_label("Streets").check()
    expect(page.get_by_text("© OpenStreetMap contributors")).to_be_visible()
    page.get_by_label("Streets").uncheck()
    expect(page.locator("#tiles img")).to_have_count(0)


def test_a_page_of_another_origin_can_neither_read_nor_post(browser, shared_server, venues):
    elsewhere = shared_server.url.replace("127.0.0.1", "localhost") + "/elsewhere"
    attempts = """async ([url, body]) => {
        await fetch(`${url}/v1/checkins`, {method: "POST", mode: "no-cors", body}).catch(() => {});
        const headers = {"Content-Type": "application/json"};
        const tries = [fetch(`${url}/v1/users`), fetch(`${url}/v1/checkins`, {method: "POST", headers, body})];
        return (await Promise.allSettled(tries)).map((each) => each.status);
    }"""
    with browser.new_page() as page:
        page.route(elsewhere, lambda route: route.fulfill(content_type="text/html", body="Another page"))
        page.goto(elsewhere)
        body = json.dumps(checkin("planted", venues[0]))
        assert page.evaluate(attempts, [shared_server.url, body]) == ["rejected", "rejected"]
    assert shared_server.history("planted")["total"] == 0


def test_names_stay_text(visit, shared_server):
    markup = '<b id="markup">bold</b> & <img src="x">'
    shared_server.check_in(checkin(markup, markup, lat=1.5, lon=1.5, category=markup))
    shared_server.edit(markup, name=markup)
    page = visit(shared_server)
    listed(page)
    page.get_by_label("Person").fill(markup)
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#ranked strong").first).to_have_text(markup)
    page.locator(".pin").first.click()
    expect(page.locator("#callout strong")).to_have_text(markup)
    expect(page.locator("#markup, img[src=x]")).to_have_count(0)


def test_a_trail_without_coordinates_and_an_empty_answer(visit, shared_server):
    shared_server.check_in(checkin("nowhere man", "nowhere land"))
    page = visit(shared_server, "/#user=nowhere+man")
    listed(page)
    page.get_by_label("Familiar").check()
    assert listed(page) == ["nowhere land"]
    expect(page.locator("#ranked strong")).to_have_text("nowhere land")
    expect(page.get_by_text("None of these places has coordinates")).to_be_visible()
    page.get_by_label("Person").fill("nobody at all")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#notice")).to_contain_text("No place")


def test_the_page_asks_for_the_token_and_says_when_the_service_is_gone(visit, model):
    with Server("serve", model, WHERENEXT_TOKEN=TOKEN) as server:
        page = visit(server)
        for prompt, token in ("needs its token", "wrong"), ("was refused", TOKEN):
            expect(page.get_by_role("dialog")).to_contain_text(prompt)
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
        assert len(listed(page)) == 10
    page.get_by_label("Familiar").check()
    expect(page.locator("#status")).to_contain_text("Cannot reach the service")


def test_the_reference_works_offline(visit, shared_server, outside):
    page = visit(shared_server, "/docs")
    expect(page.locator("details")).to_have_count(sum(map(len, shared_server.get("/openapi.json")["paths"].values())))
    route = page.locator("details", has_text="/v1/checkins")
    route.locator("summary").click()
    route.get_by_role("button", name="Send").click()
    expect(route.get_by_role("status")).to_contain_text('"received": 1')
    assert outside == []


def test_the_demo_serves_its_city_and_leaves_nothing_behind(visit, tmp_path):
    with Server("demo", "--serve", "--model", "frequent", TMPDIR=str(tmp_path)) as server:
        assert len(listed(visit(server))) == 10
        assert list(tmp_path.iterdir())
        assert server.stop() == 0
    assert not list(tmp_path.iterdir())
