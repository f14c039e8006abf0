"""Fast scores against the equations."""

import numpy as np
import pytest

from tests.models.datasets import FACTOR, METRIC, exact, random_model
from tests.reference import equations
from wherenext.models.embedding.neighbours import similar_friends, slot_similarity
from wherenext.week import HOUR


@pytest.mark.parametrize("name", METRIC)
def test_metric_scores(task, name):
    (model, _), queries = random_model(name, task), task.examples.queries
    for query, scores in zip(queries, model.scores(task.view, queries), strict=True):
        linked = query["place"] >= 0 and (name == "meap" or query["now"] - query["since"] <= 6 * HOUR)
        context = query["user"], query["place"] if linked else None, equations.slot(query["local_now"])
        assert scores == pytest.approx(
            equations.metric_scores(model.settings, exact(model.weights), *context), abs=1e-4
        )


@pytest.mark.parametrize(
    ("name", "values"),
    [(name, {}) for name in FACTOR]
    + [("ltscr", {"preset": "paper-brightkite"})]
    + [("ltscr", {"sequence": form}) for form in ("tied-personal", "shared")],
)
def test_factor_scores(task, name, values):
    (model, _), queries = random_model(name, task, **values), task.examples.queries
    for query, scores in zip(queries, model.scores(task.view, queries), strict=True):
        context = query["user"], query["place"] if query["place"] >= 0 else None, equations.slot(query["local_since"])
        assert scores == pytest.approx(
            equations.factor_scores(model.settings, exact(model.weights), *context), abs=1e-5
        )


@pytest.mark.parametrize("count", [1, 10])
def test_similar_friends(task, count):
    friends = [set(task.view.friends.of(user).tolist()) for user in range(task.user_count)]
    similar = similar_friends(task.view.friends, np.arange(task.user_count) < 5, count)
    for user in range(5):
        found = {friend: share for friend, share in zip(*(part[user] for part in similar), strict=True) if friend >= 0}
        assert found == pytest.approx(equations.closest_friends(friends, user, set(range(5)), count))
        assert bool(found) == (user != 4)  # who shares no friend with their one friend


def test_slot_similarity(task):
    expected = equations.slot_similarities(task.examples, task.user_count)
    assert expected[:, 11].any()
    np.testing.assert_allclose(slot_similarity(task.examples, task.user_count), expected, atol=1e-6)
