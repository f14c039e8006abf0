"""Answer with the model where it knows the user, and with the fallback elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wherenext.data.geo import km_between
from wherenext.history.log import NONE
from wherenext.history.queries import Examples
from wherenext.history.world import World
from wherenext.jit import Array, tight
from wherenext.models.allowed import Allowed
from wherenext.models.base import Model
from wherenext.models.counts import Fallback, NearbySettings
from wherenext.models.selection import Top
from wherenext.recommender.catalog import Catalog


@dataclass(slots=True)
class Recommendation:
    """`km` is from the current place. `fallback` marks an answer for a person whom the model has not learned.

    `probability` is the chance that this is the next visit, whatever the filters; None if the model gives none.
    """

    place: str
    score: float
    name: str | None
    category: str | None
    lat: float | None
    lon: float | None
    km: float | None
    fallback: bool
    probability: float | None = None
    reasons: tuple[str, ...] = ()


def _shares(model: Model, queries: Array) -> Iterator[tuple[Model, Array]]:
    known = model.knows(queries) | model.answers_strangers
    if known.any():
        yield model, known
    if not known.all():
        yield Fallback(NearbySettings.parse({}), {}), ~known


def top_places(model: Model, world: World, queries: Array, allowed: Allowed, k: int) -> tuple[Top, Array]:
    """The best places, and for each query whether they are the fallback's."""
    k, is_fallback = min(k, len(world.sites)), ~model.knows(queries)
    if model.answers_strangers or not np.count_nonzero(is_fallback):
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


def describe_answer(
    model: Model | None, world: World, catalog: Catalog, queries: Array, top: Top, explained: bool
) -> list[Recommendation]:
    """The one answer in `top`, in the caller's ids. `model` is None where the fallback gave it."""
    count = int(np.count_nonzero(top.places != NONE))
    places, km = top.places[0, :count], np.empty(count)
    _measure_from(world.sites, queries["place"][0], places, km)
    reasons = model.reasons(world, queries, places, catalog.category_names) if model and explained else [()] * count
    is_chance, ids, names = model is not None and model.gives_probabilities, catalog.ids, catalog.names
    rows = zip(places.tolist(), top.scores[0].tolist(), catalog.facts.take(places).tolist(), km.tolist(), strict=False)
    return [
        Recommendation(
            ids[place],
            score,
            names[place],
            catalog.category_names[category] if category != NONE else None,
            lat if lat == lat else None,
            lon if lon == lon else None,
            distance if distance == distance else None,
            model is None,
            score if is_chance else None,
            why,
        )
        for (place, score, (lat, lon, category, _, _, _, _), distance), why in zip(rows, reasons, strict=True)
    ]


@tight
def _measure_from(sites: Array, here: int, places: Array, km: Array) -> None:
    for index in range(len(places)):
        km[index] = km_between(sites[here]["point"], sites[places[index]]["point"]) if here != NONE else np.nan
