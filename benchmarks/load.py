"""The service under load on loopback, with the default model on Foursquare New York.

    python -m benchmarks.load DATA_DIR

Paced requests are timed from when they were due, not from when they were sent, so a stall counts against every
request that it held up. The client is a few lines over raw sockets because it shares the machine with the server.
"""

import argparse
import asyncio
import itertools
import json
import math
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import wherenext as wn

Request = Callable[[], bytes]
Row = dict[str, Any]

RECOMMENDATIONS_A_SECOND = 300
CHECKINS_A_SECOND = 50
CONNECTIONS = 8


def bare_app() -> Any:
    """What FastAPI and Uvicorn cost when there is nothing to do."""
    from fastapi import FastAPI

    app = FastAPI()

    @app.get("/")
    async def nothing() -> dict[str, bool]:
        return {"ok": True}

    return app


def http(method: str, path: str, content: Any = None) -> bytes:
    body = b"" if content is None else json.dumps(content).encode()
    headers = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body


class Traffic:
    """Requests about seeded random people and public places."""

    def __init__(self, model: wn.Recommender) -> None:
        chance, places, self.users = random.Random(0), model.search_places(k=10_000), model.users
        self.user, self.place = lambda: chance.choice(self.users), lambda: chance.choice(places).place
        self.point = lambda: "{0.lat},{0.lon}".format(chance.choice(places))
        newest = max(model.visits(user, 1)[0].time for user in self.users)
        self._clock, self._sent = itertools.count(int(newest.timestamp())), list[Row]()

    def recommend(self, more: str = "") -> bytes:
        return http("GET", f"/v1/users/{self.user()}/recommendations?time={next(self._clock)}{more}")

    def check_in(self, count: int = 1) -> bytes:
        rows = [{"user": self.user(), "place": self.place(), "time": next(self._clock)} for _ in range(count)]
        self._sent += rows
        return http("POST", "/v1/checkins", rows)

    def each_route(self) -> dict[str, Request]:
        """In this order, since the last two take back what is there."""
        to_forget = iter(random.Random(0).sample(self.users, len(self.users)))
        return {
            "recommend": self.recommend,
            "recommend, with reasons": lambda: self.recommend("&reasons=true"),
            "recommend, from a position": lambda: self.recommend(f"&position={self.point()}"),
            "100 queries": lambda: http("POST", "/v1/recommendations", [{"user": self.user()} for _ in range(100)]),
            "suggestions": lambda: http("GET", f"/v1/users/{self.user()}/suggestions"),
            "when": lambda: http("GET", f"/v1/users/{self.user()}/when"),
            "history": lambda: http("GET", f"/v1/users/{self.user()}/history"),
            "export": lambda: http("GET", f"/v1/users/{self.user()}/export"),
            "search people": lambda: http("GET", f"/v1/users?q={self.user()}"),
            "search places": lambda: http("GET", f"/v1/places?q=coffee&near={self.point()}"),
            "look up a place": lambda: http("GET", f"/v1/places/{self.place()}"),
            "map points": lambda: http("GET", f"/v1/points?near={self.point()}"),
            "model": lambda: http("GET", "/v1/model"),
            "healthz": lambda: http("GET", "/healthz"),
            "readyz": lambda: http("GET", "/readyz"),
            "metrics": lambda: http("GET", "/metrics"),
            "edit a place": lambda: http("PATCH", f"/v1/places/{self.place()}", {"name": str(next(self._clock))}),
            "check in": self.check_in,
            "check in, by position": lambda: http(
                "POST", "/v1/checkins", {"user": self.user(), "position": self.point(), "time": next(self._clock)}
            ),
            "1,000 check-ins": lambda: self.check_in(1000),
            "retract": lambda: http(
                "DELETE", "/v1/users/{user}/checkins?place={place}&time={time}".format(**self._sent.pop())
            ),
            "forget": lambda: http("DELETE", f"/v1/users/{next(to_forget)}"),
        }


async def measure(
    port: int, request: Request, seconds: float, connections: int, rate: int | None = None, most: float = math.inf
) -> Row:
    """At `rate` requests a second, or without one as fast as the connections allow."""
    streams = [await asyncio.open_connection("127.0.0.1", port) for _ in range(connections)]
    started, turns, waits, failed = time.perf_counter(), itertools.count(), [], []

    async def keep_asking(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while time.perf_counter() < started + seconds and len(waits) < most:
            message = request()
            due = started + next(turns) / rate if rate else time.perf_counter()
            await asyncio.sleep(due - time.perf_counter())
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(head.lower().partition(b"content-length:")[2].split()[0]))
            waits.append(1000 * (time.perf_counter() - due))
            failed.append(not head.startswith(b"HTTP/1.1 200"))
        writer.close()

    await asyncio.gather(*(keep_asking(*stream) for stream in streams))
    p50, p99 = np.percentile(waits, [50, 99]).round(2).tolist()
    per_second = round(len(waits) / (time.perf_counter() - started), 1)
    return {"requests": len(waits), "failed": sum(failed), "per_second": per_second, "p50_ms": p50, "p99_ms": p99}


@contextmanager
def serving(*module_and_arguments: str, python: Path | str = sys.executable) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [python, "-m", *module_and_arguments, "--port", str(port)]
    environment = {name: value for name, value in os.environ.items() if name not in ("WHERENEXT_TOKEN", "WHERENEXT_DB")}
    if python != sys.executable:
        environment.pop("PYTHONPATH", None)
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], env=environment) as process:
        try:
            while not _is_listening(port):
                if process.poll() is not None:
                    raise RuntimeError(f"{module_and_arguments[0]} did not start")
                time.sleep(0.02)
            yield port
        finally:
            process.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def _measure_all(port: int, bare_port: int, traffic: Traffic, seconds: float) -> list[Row]:
    rows = []
    for load, rate in (f"{RECOMMENDATIONS_A_SECOND} a second", RECOMMENDATIONS_A_SECOND), ("flat out", None):
        bare = await measure(bare_port, lambda: http("GET", "/"), seconds / 2, CONNECTIONS, rate)
        reads, writes = await asyncio.gather(
            measure(port, traffic.recommend, seconds, CONNECTIONS, rate),
            measure(port, traffic.check_in, seconds, CONNECTIONS, CHECKINS_A_SECOND),
        )
        named = {"bare FastAPI": bare, "recommend, while check-ins arrive": reads, "those check-ins": writes}
        rows += [{"route": route, "load": load, **figures} for route, figures in named.items()]
    flood = await measure(port, traffic.check_in, seconds / 4, CONNECTIONS)
    return [*rows, {"route": "check in", "load": "flat out", **flood}]


def run(data_dir: Path, seconds: float = 20, model: Path | None = None) -> list[Row]:
    """One row a route and load. `model` is a file already fitted on this data, to save fitting one."""
    with tempfile.TemporaryDirectory() as folder:
        if model is None:
            model = Path(folder, "nyc.wherenext")
            wn.fit(data_dir / "foursquare-nyc/checkins.csv.gz").save(model)
        fitted = wn.load(model)
        traffic = Traffic(fitted)
        with (  # A copy is served, so that its store is made in this folder.
            serving("wherenext", "serve", str(shutil.copy(model, f"{folder}/served"))) as port,
            serving("uvicorn", "--factory", "benchmarks.load:bare_app", "--no-access-log", "--log-level=error") as bare,
        ):
            return [{"model": fitted.name, **row} for row in asyncio.run(_measure_all(port, bare, traffic, seconds))]


if __name__ == "__main__":
    from wherenext.cli.output import print_table

    parser = argparse.ArgumentParser(description="Measure the service under load on loopback.")
    parser.add_argument("data_dir", type=Path, help="the folder that holds foursquare-nyc")
    parser.add_argument("--seconds", type=float, default=20, help="how long each main load lasts")
    parser.add_argument("--model", type=Path, help="a model file already fitted on this data")
    results = run(**vars(parser.parse_args()))
    print_table(list(results[0]), [list(row.values()) for row in results])
