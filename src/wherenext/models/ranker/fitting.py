"""Train the ranker by replaying history in order."""

from itertools import pairwise

import numpy as np

from wherenext.history.log import NONE
from wherenext.history.queries import examples_of, previous_events
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.base import Task
from wherenext.models.ranker.boosting import import_lightgbm
from wherenext.models.ranker.features import FAMILIAR, OTHER
from wherenext.models.ranker.lessons import Lessons, make_lessons
from wherenext.models.ranker.network import Network
from wherenext.models.ranker.priors import Priors
from wherenext.models.ranker.scorer import FEWEST_FOR_TREES, Scorer, add_trees, smooth_part
from wherenext.models.ranker.settings import RankerSettings
from wherenext.parallel import map_blocks

_FOLD_STARTS = 0.04, 0.25, 0.6  # shares of the way through the training check-ins
_OTHER_SHARE = 0.4  # The choice among other places has far more rows to a query.
_HELD_OUT_SHARE = 0.1

Key = tuple[bool, int]  # whether the time is given, and the choice
KEYS = [(timed, choice) for timed in (False, True) for choice in (FAMILIAR, OTHER)]


def fit_scorers(settings: RankerSettings, task: Task) -> tuple[dict[Key, Scorer], Priors]:
    """Also returns priors learned from all the training examples."""
    if settings.trees and len(task.examples.targets) >= FEWEST_FOR_TREES:
        import_lightgbm()  # If it cannot start, say so before the long work.
    most = settings.queries, max(1, int(settings.queries * _OTHER_SHARE))
    random, world = np.random.default_rng(task.seed), task.validation.world
    lessons, priors = _replay(settings, task, most, random), Priors.fit(settings.dim, task, task.examples)
    held_out = _worth_asking(world, task.validation.events)
    courses: list[tuple[int, Network, Lessons | None, Lessons | None]] = []
    for turn, (timed, choice) in enumerate(KEYS):

        def tick(share: float, turn: int = turn) -> None:
            task.progress("Training networks", int(100 * (turn + share) / len(KEYS)), 100)

        asked = _draw(held_out[choice], max(500, int(_HELD_OUT_SHARE * most[choice])), random)
        checks = Lessons.join(
            make_lessons(world, priors, examples_of(world.log, asked, timed=timed), choice, 0, settings.is_social)
        )
        taught = Lessons.join(lessons.pop((timed, choice)))
        courses.append((choice, smooth_part(settings, choice, taught, task.seed, tick), taught, checks))

    # Each forest has a thread to itself. LightGBM's own threads spin, and crawl on a machine that is otherwise busy.
    task.progress("Growing trees", 0, 1)
    scorers = map_blocks(lambda one: add_trees(settings, task.seed, *courses[one.start]), len(KEYS), 1)
    return dict(zip(KEYS, scorers, strict=True)), priors


def _replay(
    settings: RankerSettings, task: Task, most: tuple[int, int], random: np.random.Generator
) -> dict[Key, list[Lessons]]:
    """A score on a check-in that the embeddings were trained on is too good, so each fold reads those of its past."""
    count, lessons = len(task.examples.targets), {key: list[Lessons]() for key in KEYS}
    bounds = sorted({max(1, int(share * count)) for share in (*_FOLD_STARTS, 1)})
    asked = _worth_asking(task.world, np.arange(bounds[0], count))
    drawn = {key: _draw(asked[key[1]], most[key[1]], random) for key in KEYS}
    examples = {key: examples_of(task.world.log, numbers, timed=key[0]) for key, numbers in drawn.items()}
    for fold, (start, end) in enumerate(pairwise(bounds)):
        priors = Priors.fit(settings.dim, task, task.examples.take(slice(start)))
        task.progress("Replaying history", fold, len(_FOLD_STARTS))
        for key, numbers in drawn.items():
            in_fold = examples[key].take((numbers >= start) & (numbers < end))
            lessons[key] += make_lessons(
                task.world, priors, in_fold, key[1], int(random.integers(2**31)), settings.is_social
            )
        del priors
    return lessons


def _worth_asking(world: World, events: Array) -> tuple[Array, Array]:
    """For each choice: the events that follow another by the same user, and of those the first visits."""
    events = events[previous_events(world.log)[events] != NONE]
    return events, events[np.isin(events, world.log.first_visits.items, kind="table")]


def _draw(events: Array, most: int, random: np.random.Generator) -> Array:
    return events if len(events) <= most else np.sort(random.choice(events, most, replace=False))
