import sys

import pytest

import wherenext as wn
from wherenext.cli import main


@pytest.fixture(scope="session")
def village():
    return wn.simulate_city(users=30, places=120, checkins=1500, seed=2)


@pytest.fixture(scope="session")
def city():
    """Large enough for every protocol to keep dozens of users with queries."""
    return wn.simulate_city(users=150, places=400, checkins=20_000, seed=2)


@pytest.fixture
def command(village, tmp_path, monkeypatch, capsys):
    """Run the command line in a folder that holds visits.csv. Returns stdout and stderr."""
    village.frame.write_csv(tmp_path / "visits.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")

    def run(line, *more, status=0):
        monkeypatch.setattr(sys, "argv", ["wherenext", *line.split(), *more])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return run
