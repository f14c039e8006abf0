"""`reproduce` on a simulated city, with few epochs."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import wherenext as wn
from wherenext.experiments import reproduction
from wherenext.experiments.findings import leads
from wherenext.experiments.study import stored_settings
from wherenext.models.registry import entry_of


@pytest.fixture(autouse=True)
def _few_epochs(monkeypatch):
    def brief(key):
        quick = {"epochs": 1, "dim": 8}
        return {name: values | (quick if "dim" in values else {}) for name, values in stored_settings(key).items()}

    monkeypatch.setattr(reproduction, "stored_settings", brief)


@pytest.mark.parametrize("key", ["meap-t", "meap-t-second", "ltscr"])
def test_the_stored_settings_are_valid(key):
    for name, values in stored_settings(key).items():
        entry_of(name).settings(values)


def test_both_papers_are_rerun_and_drawn(city, tmp_path):
    result = wn.reproduce(city)
    charts = {chart.title: chart for finding in result.findings for chart in finding.charts}
    assert all(finding.claims for finding in result.findings)
    assert charts["Recall@15 by τ"].x == [3, 6, 12]
    assert {"Recall@15 by dimension", "Recall@5 by α and β", "Cost of each epoch"} < charts.keys()
    assert all(len(values) == len(chart.x) for chart in charts.values() for values in chart.series.values())
    json.dumps(result.as_dict(), allow_nan=False)
    result.save(tmp_path / "page.html")
    assert "tuned on the New York sets" in (tmp_path / "page.html").read_text("utf-8")


def test_a_paper_that_the_data_cannot_support_is_left_out(command, city):
    city.frame.drop("lat", "lon").write_csv("visits.csv")
    printed = command("reproduce visits.csv --out page.html").out
    assert "fpmc beats bpr" in printed
    for text in printed, Path("page.html").read_text("utf-8"):
        assert "Left out: LTSCR on the check-ins" in text
        assert "no coordinates" in text


def test_with_no_friendships_the_social_claim_is_not_judged(city):
    result = wn.reproduce(replace(city, friends=city.friends.clear()), paper="ltscr")
    assert {each.claim: each.verdict for each in result.findings[0].claims}[
        "fpmc-lr-s beats fpmc-lr"
    ] == "cannot be tested"


def test_no_claim_is_judged_on_a_handful_of_users(town):
    with pytest.raises(wn.InputError, match="Judging a claim takes test queries by 20 users"):
        wn.reproduce(town, paper="ltscr")
    assert "intervals cannot be trusted" in wn.compare(town, "frequent", "ltscr").render()


def test_data_that_support_neither_paper_are_refused(city):
    with pytest.raises(wn.InputError, match=r"MEAP-T.*Nothing is left.*LTSCR.*Nothing is left"):
        wn.reproduce(city.frame.head(40))


def test_verdicts(village):
    comparison = wn.compare(village, {"good": "frequent", "twin": "frequent", "poor": "popular"})
    pairs = [("good", "poor"), ("poor", "good"), ("good", "twin")]
    assert [leads(comparison, *pair, "mrr").verdict for pair in pairs] == ["holds", "reversed", "within noise"]
    assert [leads(comparison, *pair, "mrr", tie=True).verdict for pair in pairs] == ["does not hold", "holds", "holds"]
