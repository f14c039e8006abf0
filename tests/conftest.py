import os
from pathlib import Path

import pytest
from hypothesis import settings

import wherenext as wn

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("WHERENEXT_DATA")
    if not folder or not Path(folder, "foursquare-nyc").is_dir():
        pytest.skip("needs the public check-in sets: set WHERENEXT_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def foursquare(data_dir):
    return wn.read_checkins(data_dir / "foursquare-nyc/checkins.csv.gz")


@pytest.fixture(scope="session")
def gowalla(data_dir):
    folder = data_dir / "gowalla-nyc"
    return wn.read_checkins(
        folder / "checkins.txt.gz", friends=folder / "friends.tsv.gz", places=folder / "places.tsv.gz"
    )


@pytest.fixture(scope="session")
def town():
    return wn.simulate_city(users=60, places=250, checkins=4000, seed=1)
