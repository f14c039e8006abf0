"""Model files written by released versions, from simulated data, must open whole and answer as they did."""

import json
from pathlib import Path

import pytest

import wherenext as wn
from tests.recommender.helpers import varied_answers

FOLDER = Path(__file__).with_name("released")
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_model_file_opens_whole(name):
    model, expected = wn.load(FOLDER / name), EXPECTED[name]
    assert {user: model.checkin_count(user) for user in model.users} == expected["checkins"]
    assert sorted(model.place_ids) == expected["places"]
    assert model.settings.items() >= expected["settings"].items()
    # Scores round differently from machine to machine, which may swap near ties, so the best of each is compared.
    firsts = [answers[0] for answers in varied_answers(model)]
    assert [first[0] for first in firsts] == [first[0] for first in expected["firsts"]]
    assert [first[1] for first in firsts] == pytest.approx([first[1] for first in expected["firsts"]], rel=0.01)
