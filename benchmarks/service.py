"""The service beside release 0.1, its start on a large store, and its live hit rate. All on loopback.

python -m benchmarks.service DATA_DIR FOLDER [beside_release | start | hit_rate]

FOLDER keeps the models and stores that are made first, so that a second run does nothing but measure.
"""

import asyncio
import json
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import wherenext as wn
from benchmarks.load import CHECKINS_A_SECOND, CONNECTIONS, Row, Traffic, measure, serving
from benchmarks.release import install_release
from wherenext.store.changes import digest
from wherenext.store.log import Store

NEW_YORK = "foursquare-nyc/checkins.csv.gz"
STORED = 5_000_000
_ROUNDS, _SECONDS = 3, 4


def _fitted(python: Path | str, data: Path, model: Path, *options: str) -> Path:
    if not model.exists():
        subprocess.run([python, "-m", "wherenext", "fit", data, "--out", model, *options], check=True)
    return model


def beside_release(data_dir: Path, folder: Path) -> list[Row]:
    """Recommendations flat out while check-ins arrive. The servers take turns, and each figure is a median."""
    release = install_release(folder)
    old = _fitted(release, data_dir / NEW_YORK, folder / "old", "--set", "queries=8000")  # quicker to fit
    new = _fitted(sys.executable, data_dir / NEW_YORK, folder / "new")
    traffic = Traffic(wn.load(new))
    servers = {
        "0.1": (release, old, []),
        "now": (sys.executable, new, []),
        "now, 2 workers": (sys.executable, new, ["--workers", "2"]),
    }

    async def load(port: int) -> list[Row]:
        reads = measure(port, traffic.recommend, _SECONDS, CONNECTIONS)
        return await asyncio.gather(reads, measure(port, traffic.check_in, _SECONDS, CONNECTIONS, CHECKINS_A_SECOND))

    with tempfile.TemporaryDirectory() as stores, ExitStack() as running:
        ports = {
            name: running.enter_context(
                serving("wherenext", "serve", str(model), "--db", f"{stores}/{name}", *more, python=python)
            )
            for name, (python, model, more) in servers.items()
        }
        rounds = [{name: asyncio.run(load(port)) for name, port in ports.items()} for _ in range(_ROUNDS)]
    return [
        {"server": name, "failed": sum(part["failed"] for each in rounds for part in each[name])}
        | {figure: median(each[name][0][figure] for each in rounds) for figure in ("per_second", "p50_ms", "p99_ms")}
        | {f"check-in {figure}": median(each[name][1][figure] for each in rounds) for figure in ("p50_ms", "p99_ms")}
        for name in servers
    ]


def _fill(path: Path) -> None:
    """In SQL, which takes a tenth of the time of `Store.append`."""
    with Store(path, write=True) as store:
        people = sorted((digest(store.salt, f"u{number}"), number) for number in range(STORED // 50))
    body = '{"user":"u%d","place":"p%d","seconds":%d,"utc_offset":0,"lat":null,"lon":null,"category":null}'
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany(
            "INSERT INTO wherenext_log (kind, subject, body) SELECT 'checkin', ?1, "
            "printf(?3, ?2, abs(random()) % 200000, 1400000000 + ?2 + 100000 * value) FROM json_each(?4)",
            ((*person, body, str(list(range(50)))) for person in people),
        )
        connection.execute("UPDATE wherenext_state SET head = ?", [STORED])


def start(data_dir: Path, folder: Path) -> list[Row]:
    """From a new process to its first answer. The stored check-ins are random, and the model is `frequent`."""
    model = folder / "large"
    if not Path(f"{model}.db").exists():
        _fill(Path(f"{model}.db"))
    _fitted(sys.executable, data_dir / NEW_YORK, model, "--model", "frequent")
    alone = "import sys; from wherenext.recommender.fitting import load; load(sys.argv[1]).recommend('1')"
    loads, starts = [], []
    for _ in range(_ROUNDS):
        began = perf_counter()
        subprocess.run([sys.executable, "-c", alone, model], check=True)
        loads.append(perf_counter() - began)
        with serving("wherenext", "serve", str(model)) as port:
            _ask(port, "/v1/users/1/recommendations")
            starts.append(perf_counter() - began - loads[-1])
    return [{"stored": STORED, "the model alone, s": median(loads), "the server, s": median(starts)}]


def hit_rate(data_dir: Path, folder: Path) -> list[Row]:
    """The validation part is posted to a model of the training part, as it is and with its place ids shuffled."""
    checkins = wn.read_checkins(data_dir / NEW_YORK)
    parts, model = wn.split(checkins, time_given=True), folder / "train"
    if not model.exists():
        wn.fit(parts.train).save(model)
    served, frequent = wn.compare(parts, {"served": wn.load(model), "frequent": "frequent"}, part="validation").table[
        "recall@10"
    ]
    results = [{"measure": "evaluate", "hit_rate": served, "frequent_hit_rate": frequent}]
    later = parts.checkins("validation").frame.drop("left")
    rows = [row | {"time": row["time"].isoformat()} for row in later.to_dicts()]
    places = sorted(set(later["place"]))
    shuffled = dict(zip(places, random.Random(0).sample(places, len(places)), strict=True))
    wrong = [{"user": row["user"], "place": shuffled[row["place"]], "time": row["time"]} for row in rows]
    for name, posted in {"live": rows, "live, ids shuffled": wrong}.items():
        with (
            tempfile.TemporaryDirectory() as own,
            serving("wherenext", "serve", shutil.copy(model, own), "--quality-sample", "1") as port,
        ):
            for first in range(0, len(posted), 2000):
                _ask(port, "/v1/checkins", posted[first : first + 2000])
            counts = dict(line.rsplit(" ", 1) for line in _ask(port, "/metrics").splitlines())
        ranked = float(counts['wherenext_sampled_checkins_total{kind="ranked"}'])
        served, frequent = (
            float(counts[f'wherenext_hits_total{{model="{each}"}}']) / ranked for each in ("served", "frequent")
        )
        results.append({"measure": name, "hit_rate": served, "frequent_hit_rate": frequent})
    return results


def _ask(port: int, path: str, body: Any = None) -> str:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("POST" if body else "GET", path, body and json.dumps(body), {"Content-Type": "application/json"})
    with connection.getresponse() as response:
        if response.status != 200:
            raise RuntimeError(response.read())
        return response.read().decode()


def run(data_dir: Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [row for part in (beside_release, start, hit_rate) for row in part(data_dir, Path(folder))]


if __name__ == "__main__":
    data, kept, *names = sys.argv[1:]
    for chosen in names or ("beside_release", "start", "hit_rate"):
        print(json.dumps(globals()[chosen](Path(data).resolve(), Path(kept).resolve()), indent=1), flush=True)
