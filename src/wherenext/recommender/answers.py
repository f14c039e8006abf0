"""Answer with the model where it knows the user, and with the fallback elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wherenext.history.queries import Examples
from wherenext.history.world import World
from wherenext.jit import Array
from wherenext.models.allowed import Allowed
from wherenext.models.base import Model
from wherenext.models.counts import Fallback, NearbySettings
from wherenext.models.selection import Top


@dataclass(frozen=True, slots=True)
class Recommendation:
    """`km` is from the current place. `fallback` marks an answer for a person whom the model has not learned."""

    place: str
    score: float
    name: str | None
    category: str | None
    lat: float | None
    lon: float | None
    km: float | None
    fallback: bool


def _shares(model: Model, queries: Array) -> Iterator[tuple[Model, Array]]:
    known = model.knows(queries)
    if known.any():
        yield model, known
    if not known.all():
        yield Fallback(NearbySettings(), {}), ~known


def top_places(model: Model, world: World, queries: Array, allowed: Allowed, k: int) -> tuple[Top, Array]:
    """The best places, and for each query whether they are the fallback's."""
    k, is_fallback = min(k, len(world.sites)), ~model.knows(queries)
    if not is_fallback.any():
        return model.top(world, queries, allowed, k), is_fallback
    top = Top.empty(len(queries), k)
    for answerer, rows in _shares(model, queries):
        top.places[rows], top.scores[rows] = answerer.top(world, queries[rows], allowed, k)
    return top, is_fallback


def target_ranks(model: Model, world: World, examples: Examples, allowed: Allowed) -> Array:
    ranks = np.empty(len(examples.targets), np.int32)
    for answerer, rows in _shares(model, examples.queries):
        ranks[rows] = answerer.ranks(world, examples.take(rows), allowed)
    return ranks
