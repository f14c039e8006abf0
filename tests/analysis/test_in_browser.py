import shutil

import plotly.graph_objects as go
import pytest

import wherenext as wn
from wherenext.analysis.page import Section, label, write_page

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = [
    "</script><script>window.ran=1</script>",
    '<img src=x onerror="window.ran=1"><!--<script>',
    '<a href="x">A</a><br><b>&amp; B</b> %{x} $title {}',
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser):
    """Open a file. Afterwards, nothing else may have been requested, logged, refused or run."""
    page, events, files = browser.new_page(offline=True), [], []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)

    def open_file(path):
        files.append(path.as_uri())
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open_file
    assert page.evaluate("window.ran") is None
    assert events == files
    page.close()


def test_every_chart_is_drawn_offline_and_fits_a_phone(town, tmp_path, opened):
    wn.analyze(town, tmp_path / "report.html")
    page = opened(tmp_path / "report.html")
    assert page.locator("figure:has(.trace, .hm)").count() == page.locator("figure").count() == 7
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 390")


def test_names_and_categories_stay_text(tour, tmp_path, opened):
    places = {f"p{n}": {"name": text, "category": text} for n, text in enumerate(MARKUP)}
    wn.analyze(tour(places | {"q": {"category": "Bar"}, "r": {"category": "Park"}}), tmp_path / "report.html")
    page = opened(tmp_path / "report.html")
    unmapped = page.locator("p", has_text="Commonest unmapped").text_content()
    for number, text in enumerate(MARKUP):
        assert text in page.locator("td").all_text_contents()
        assert text in unmapped
        hover = "n => Plotly.Fx.hover(document.querySelector('figure div'), [{curveNumber: 0, pointNumber: n}])"
        page.evaluate(hover, number)
        page.locator(".hovertext", has_text=text).wait_for(timeout=3000)
    assert page.locator("section img, svg a").count() == 0


def test_a_page_takes_any_plotly_figure(tmp_path, opened):
    text = MARKUP[2]
    figure = go.Figure(go.Bar(x=[label(text)], y=[1]))
    write_page(tmp_path / "page.html", MARKUP[0], [Section(text, text, {text: text}, [figure])])
    page = opened(tmp_path / "page.html")
    assert page.title() == MARKUP[0]
    assert page.locator("h2, section p, dt, dd, .xtick").all_text_contents() == [text] * 5
