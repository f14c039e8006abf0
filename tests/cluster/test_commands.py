"""`--ray` on the command line."""

import socket
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import wherenext as wn
from wherenext.cluster import open_workers


def test_recommend_streams_the_same_parquet(cluster, town, tmp_path):
    model = wn.fit(town, "fpmc", dim=8, epochs=3)
    model.save(tmp_path / "model")
    queries = town.frame.select("user", at="place")
    queries.write_csv(tmp_path / "queries.csv")
    line = f"-m wherenext recommend model --queries queries.csv -k 60 --out out.parquet --ray {cluster.address}"
    subprocess.run([sys.executable, *line.split()], cwd=tmp_path, check=True, timeout=120)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), model.recommend_many(queries, 60), check_exact=True)


def test_a_missing_ray_is_named(town, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    for job in wn.compare, wn.tune, wn.reproduce:
        with pytest.raises(wn.InputError, match=r"^Ray is not installed"):
            job(town, ray="auto")


def test_an_address_with_no_cluster_is_refused_at_once(cluster):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in f"127.0.0.1:{deaf.getsockname()[1]}", "127.0.0.1":
            with pytest.raises(wn.InputError, match="Cannot reach a Ray cluster"), open_workers(address, None):
                pass
