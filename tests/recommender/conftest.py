from dataclasses import replace
from functools import cache

import polars as pl
import pytest

import wherenext as wn
from tests.recommender.helpers import quick
from wherenext.models.registry import MODELS


@pytest.fixture(scope="session", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="session")
def town(town):
    """The town, in which a much visited place is also somebody's home."""
    home = town.visits["place"].value_counts().sort("count", "place")["place"][-10]
    category = pl.when(place=home).then(pl.lit("Home (private)")).otherwise("category")
    return replace(town, places=town.places.with_columns(category=category))


@pytest.fixture(scope="session")
def fitted_once(town, tmp_path_factory):
    """By name: a model of the town that no test may change, and its file."""
    folder = tmp_path_factory.mktemp("models")

    @cache
    def fit(name):
        model = wn.fit(town, name, **quick(name))
        model.save(folder / name)
        return model, folder / name

    return fit


@pytest.fixture
def model(fitted_once, name):
    """A copy of each model in turn, for the test to change as it likes."""
    return wn.load(fitted_once(name)[1])


@pytest.fixture(scope="session")
def regular(town):
    """The user with the most check-ins."""
    return town.visits["user"].mode().min()
