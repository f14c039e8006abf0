"""From check-ins to a recommender."""

from typing import Any

import numpy as np

from wherenext.data.read import as_checkins
from wherenext.history.log import NONE
from wherenext.history.queries import Examples, examples_of
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.allowed import NEW, ONLY, Allowed
from wherenext.models.base import Task, Validation
from wherenext.models.registry import DEFAULT_MODEL, entry_of
from wherenext.progress import Progress, reporting
from wherenext.recommender.filters import checked_seed
from wherenext.recommender.knowledge import Knowledge
from wherenext.recommender.recommender import Recommender

_VALIDATION_SHARE = 0.1
_MOST_VALIDATION_QUERIES = 3000
_MOST_VALIDATION_SCORES = 400_000_000  # queries × places, so that checking an epoch never outweighs running it


def fit(
    checkins: Any,
    model: str = DEFAULT_MODEL,
    *,
    seed: int = 0,
    private_places: str = "hide",
    progress: Progress | bool | None = None,
    **settings: Any,
) -> Recommender:
    """Train a model on check-ins, or on anything that `read_checkins` reads.

    The newest tenth decides when to stop and gives `report.validation_recall`; the model then learns it too.
    `preset="paper"` selects the paper's own settings. `progress` is False for no bar, or a function of
    (label, done, most).
    """
    entry = entry_of(model)
    parsed, seed = entry.settings(settings), checked_seed(seed)
    knowledge = Knowledge.of(as_checkins(checkins), private_places)
    world = knowledge.world
    count = len(world.log.events)
    cut = count - int(count * _VALIDATION_SHARE)
    examples = examples_of(world.log, np.arange(count), timed=True)
    newest = examples.take(slice(cut, None))
    only = ONLY[entry.only]
    validation = make_validation(world, _with_a_past(world, newest, cut, only), only, np.arange(cut, count))
    with reporting(progress) as report_progress:
        task = Task(
            world, len(knowledge.user_ids), examples.take(slice(cut)), validation, newest, seed, report_progress
        )
        fitted, report = entry.family.fit(parsed, task)
    return Recommender(model.lower(), fitted, knowledge, report)


def make_validation(world: World, examples: Examples, only: int, events: Array) -> Validation:
    """Evenly spaced examples, few enough to rank after every epoch."""
    count = len(examples.targets)
    most = max(500, min(_MOST_VALIDATION_QUERIES, _MOST_VALIDATION_SCORES // len(world.sites)))
    rows = np.linspace(0, count, min(count, most), endpoint=False).astype(int)
    return Validation(world, examples.take(rows), Allowed(only), events)


def _with_a_past(world: World, newest: Examples, first_event: int, only: int) -> Examples:
    wanted = newest.queries["place"] != NONE
    if only == NEW:
        wanted &= np.isin(first_event + np.arange(len(wanted)), world.log.first_visits.items)
    return newest.take(wanted)
