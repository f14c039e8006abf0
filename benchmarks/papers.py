"""How much sooner wherenext reaches the validation Recall@10 of each paper's Algorithm 1.

Neither side is charged for compiling or validating. Only wherenext is charged for preparing its samples.
"""

import math
from contextlib import suppress
from pathlib import Path

import wherenext as wn
from benchmarks import public_sets
from benchmarks.peers.rows import row
from benchmarks.peers.stopwatch import Stop, Stopwatch, time_ours, validation_recall
from tests.reference.ltscr import Ltscr
from tests.reference.meap_t import MeapT
from wherenext.evaluation.prepared_split import PreparedSplit
from wherenext.models.registry import MODELS

SEEDS = 0, 1, 2, 3, 4
PATIENCE = 50  # epochs


def run(data_dir: Path) -> list[dict]:
    """One row a model. `our_seconds` and `ratio` are None where the median seed never reaches the recall."""
    foursquare, gowalla = public_sets.foursquare(data_dir), public_sets.gowalla(data_dir)
    return [compare("meap-t", MeapT, "foursquare-nyc", foursquare), compare("ltscr", Ltscr, "gowalla-nyc", gowalla)]


def compare(name: str, transcription: type, data: str, checkins: wn.Checkins) -> dict:
    prepared = PreparedSplit(wn.split(checkins, name))
    transcription(prepared.task(0), 0).epoch()  # Compile both sides.
    prepared.fit(name, {"epochs": 1}, 0)

    paper = time_transcription(name, transcription, prepared)
    mark = paper.best.quality
    runs = [time_ours(name, prepared, {}, seed, Stopwatch(math.inf, PATIENCE, mark)).reaching(mark) for seed in SEEDS]
    median = sorted(runs, key=lambda run: run.seconds or math.inf)[len(runs) // 2]
    note = f"{sum(run.seconds is not None for run in runs)} of {len(runs)} seeds reached it; peer: {paper.ending()}"
    return row(name, data, "Algorithm 1 in Numba", paper.best, median, note)


def time_transcription(name: str, transcription: type, prepared: PreparedSplit) -> Stopwatch:
    entry, task, watch = MODELS[name], prepared.task(0), Stopwatch(math.inf, PATIENCE)
    settings, learner = entry.settings({"preset": "paper"}), transcription(task, 0)
    with suppress(Stop):
        watch.resume()
        while True:
            learner.epoch()
            watch.pause()
            watch.record(validation_recall(entry.family(settings, dict(learner.weights)), task))
    return watch
