"""The kinds of model that can be compared, and how each sits an exam."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from wherenext.errors import InputError
from wherenext.evaluation import outside, own
from wherenext.evaluation.exam import Exam, event_numbers, make_exam
from wherenext.evaluation.predictions import Predictions, read_predictions
from wherenext.evaluation.stage import Stage
from wherenext.evaluation.tuned import Tuned
from wherenext.history.log import NONE
from wherenext.jit import Array
from wherenext.models.base import Model
from wherenext.progress import Progress, silent
from wherenext.recommender.knowledge import Knowledge
from wherenext.recommender.recommender import Recommender


@dataclass(frozen=True)
class Contestant:
    label: str
    model: Any  # a registered name, a Recommender, Predictions, or a model of the user's own
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_seeded(self) -> bool:
        return isinstance(self.model, str) or hasattr(self.model, "seed")

    @property
    def is_ready(self) -> bool:
        """With nothing to fit, it is scored on the caller's machine, which has its files."""
        return isinstance(self.model, Recommender | Predictions)


@dataclass(frozen=True)
class Run:
    """One contestant with one seed. `unlearned` counts the queries left to the fallback."""

    ranks: Array
    best_positions: Array
    unanswered: int = 0
    unknown_places: int = 0
    unlearned: int = 0
    fit_seconds: float | None = None
    epochs: int | None = None
    settings: Mapping[str, Any] | None = None


def contestants_of(models: Any) -> list[Contestant]:
    """From one model, a list of them, or a dict of them by label."""
    if isinstance(models, Mapping):
        return [replace(_contestant(model), label=str(label)) for label, model in models.items()]
    is_list = isinstance(models, list) or (type(models) is tuple and not _is_name_with_settings(models))
    listed, seen = [_contestant(model) for model in (models if is_list else [models])], dict[str, int]()
    for position, contestant in enumerate(listed):
        seen[contestant.label] = seen.get(contestant.label, 0) + 1
        if seen[contestant.label] > 1:
            listed[position] = replace(contestant, label=f"{contestant.label} ({seen[contestant.label]})")
    return listed


def _is_name_with_settings(model: Any) -> bool:
    return type(model) is tuple and len(model) == 2 and isinstance(model[0], str) and isinstance(model[1], Mapping)


def _contestant(model: Any) -> Contestant:
    if isinstance(model, Tuned):
        return Contestant(model.model, model.model, model.settings)
    if _is_name_with_settings(model):
        return Contestant(model[0].lower(), model[0], dict(model[1]))
    if isinstance(model, str):
        return Contestant(model.lower(), model)
    if isinstance(model, Predictions):
        is_path = isinstance(model.source, str | os.PathLike)
        return Contestant(model.name or (Path(model.source).stem if is_path else "predictions"), model)
    model = model() if isinstance(model, type) else model
    if not callable(getattr(model, "recommend", None)):
        raise InputError(
            f"Cannot evaluate {model!r:.60}. Give a model's name, (name, settings), a fitted model, "
            "Predictions(file), or an object with a recommend(query) method."
        )
    return Contestant(str(getattr(model, "name", type(model).__name__)), model)


def run(stage: Stage, contestant: Contestant, seed: int, part: str, k: int, progress: Progress = silent) -> Run:
    model, exam, started = contestant.model, stage.exam(part), time.perf_counter()
    if isinstance(model, str):
        fitted, report = stage.fit(model, contestant.settings, seed, progress)
        seconds = time.perf_counter() - started
        return replace(_sit(exam, fitted, k), fit_seconds=seconds, epochs=report.epochs)
    if isinstance(model, Recommender):
        fitted, knowledge = model._model, model._knowledge
        stage.settings(model.name, {})
        return _sit(make_exam(stage.split, _trained_only(stage, knowledge, contestant.label), part), fitted, k)
    if isinstance(model, Predictions):
        return Run(*outside.judge(exam, read_predictions(model.source, exam), k, contestant.label))
    model = own.train(model, stage.split, seed)
    seconds = time.perf_counter() - started
    answers = own.replay(model, exam, stage.split.only)
    return Run(*outside.judge(exam, answers, k, contestant.label), fit_seconds=seconds)


def _sit(exam: Exam, model: Model, k: int) -> Run:
    unlearned = int((~model.knows(exam.queries)).sum())
    ranks, best_positions = exam.ranks(model), exam.best_positions(model, k)
    return Run(ranks, best_positions, unlearned=unlearned, settings=model.settings.model_dump())


def _trained_only(stage: Stage, knowledge: Knowledge, label: str) -> Knowledge:
    """A copy of a fitted model's history, under the protocol's rules, provided that it knows training alone."""
    split, key = stage.split, ["user", "place", "time"]
    held_out: pl.DataFrame = split.checkins("validation", "test").visits.join(split.train.visits, on=key, how="anti")
    advice = "Fit it on the training part that `split` gives, or give its name so that it is fitted here."
    if seen := int((event_numbers(knowledge, held_out) != NONE).sum()):
        raise InputError(
            f"{label} has already seen {seen:,} of the held-out check-ins, so its figures would be too good. {advice}"
        )
    copy = knowledge.copy(split.private_places)
    copy.extend(split.train)
    # These may be later ones, or held-out ones whose times were read in another zone.
    if others := len(copy.history.events()) - len(split.train):
        raise InputError(f"{label} has seen {others:,} check-ins that are not in the training part. {advice}")
    return copy
