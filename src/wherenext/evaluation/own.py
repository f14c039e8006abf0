"""Train and ask a model of the user's own."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from wherenext.data.ids import as_id
from wherenext.errors import InputError
from wherenext.evaluation.exam import Exam
from wherenext.evaluation.outside import Answer, local_time, public_queries
from wherenext.evaluation.split import Split
from wherenext.history.log import NONE
from wherenext.jit import Array


def train(model: Any, split: Split, seed: int) -> Any:
    """A copy is trained, so that no run starts with what another was shown."""
    model = deepcopy(model)
    if hasattr(model, "seed"):
        model.seed = seed
    if hasattr(model, "fit"):
        model.fit(split.train)
    return model


def replay(model: Any, exam: Exam, only: str) -> Iterator[Answer]:
    """Ask each query at its own moment, after showing the model the held-out check-ins that came before it."""
    knowledge, asked, shown = exam.knowledge, public_queries(exam, only), 0
    events = exam.world.log.events[exam.held_out if hasattr(model, "observe") else slice(0)]
    for number in np.argsort(exam.queries["known"], kind="stable").tolist():
        earlier = int(np.searchsorted(exam.held_out, exam.queries["known"][number]))
        for time, user, place, offset, _ in events[shown:earlier].tolist():
            model.observe(knowledge.user_ids[user], knowledge.catalog.ids[place], local_time(time, time + offset))
        shown = earlier
        places, scores = _read_answer(model.recommend(asked[number]))
        yield number, np.array([knowledge.catalog.index.get(place, NONE) for place in places], np.int32), scores


def _read_answer(answer: Any) -> tuple[list[str], Array]:
    if isinstance(answer, str | set | frozenset) or not isinstance(answer, Iterable):
        raise InputError(f"recommend must return place ids, best first, or a dict of scores; not {answer!r:.60}.")
    places = [place if isinstance(place, str) else as_id(place) for place in answer]
    if not isinstance(answer, Mapping):
        return places, -np.arange(len(places), dtype=float)
    try:
        return places, np.fromiter(answer.values(), float)
    except (TypeError, ValueError):
        raise InputError(f"recommend must give each place one number as its score; not {answer!r:.60}.") from None
