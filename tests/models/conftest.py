import pytest

from tests.models.worlds import task_of, village


@pytest.fixture(scope="session")
def task():
    return task_of(village())
