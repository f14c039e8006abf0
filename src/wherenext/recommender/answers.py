"""Answer with the model where it knows the user, and with the fallback elsewhere."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from wherenext.dataset.catalog import Catalog
from wherenext.dataset.categories import ROUTINE, has_routine_name, last_word
from wherenext.dataset.dataset import Dataset
from wherenext.dataset.events import NONE
from wherenext.dataset.queries import Examples
from wherenext.dataset.view import DatasetView
from wherenext.geo import km_between
from wherenext.io.zones import offset_at_instant
from wherenext.jit import Array, kernel
from wherenext.models.base import Explainer, Model, Reason
from wherenext.models.counts.fallback import Fallback
from wherenext.models.counts.models import NearbySettings
from wherenext.models.filters import Allowed
from wherenext.models.top_k import Top
from wherenext.opening_times import is_shut
from wherenext.recommender.arguments import Filters


@dataclass(slots=True)
class Recommendation:
    """`km` is from where they are. `fallback` marks an answer for a person whom the model has not learned.

    `probability` is the chance that this is the next visit, whatever the filters; None if the model gives none.
    `reason_details` has each of the `reasons` as its `kind` and its numbers, so that an app can word it itself.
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
    reason_details: tuple[Reason, ...] = ()


@cache
def _fallback() -> Model:
    return Fallback(NearbySettings.parse({}), {})


def _shares(model: Model, queries: Array) -> Iterator[tuple[Model, Array]]:
    known = model.knows(queries) | model.answers_strangers
    if known.any():
        yield model, known
    if not known.all():
        yield _fallback(), ~known


def top_places(model: Model, view: DatasetView, queries: Array, allowed: Allowed, k: int) -> tuple[Top, Array]:
    """The best places, and for each query whether they are the fallback's."""
    k, is_fallback = min(k, len(view.sites)), ~model.knows(queries)
    if model.answers_strangers or not np.count_nonzero(is_fallback):
        return model.top(view, queries, allowed, k), is_fallback
    top = Top.empty(len(queries), k)
    for answerer, rows in _shares(model, queries):
        top.places[rows], top.scores[rows] = answerer.top(view, queries[rows], allowed, k)
    return top, is_fallback


def ranks_and_top(model: Model, view: DatasetView, examples: Examples, allowed: Allowed, k: int) -> tuple[Array, Array]:
    """The rank of each target, and the best k places for its query."""
    ranks, places = np.empty(len(examples.targets), np.int32), np.empty((len(examples.targets), k), np.int32)
    for answerer, rows in _shares(model, examples.queries):
        ranks[rows], (places[rows], _) = answerer.ranks_and_top(view, examples.take(rows), allowed, k)
    return ranks, places


def answer_many(
    model: Model, dataset: Dataset, queries: Array, allowed: Allowed, filters: Filters, k: int
) -> tuple[Top, Array]:
    """As `top_places`, under all the filters."""
    if not _needs_second_pass(dataset.catalog, filters, queries):
        return top_places(model, dataset.view, queries, allowed, k)
    top = Top.empty(len(queries), min(k, len(dataset.catalog)))
    is_fallback = ~model.knows(queries)
    for row in range(len(queries)):
        places, scores, _ = _best(
            _answerer(model, is_fallback[row]), dataset, queries[row : row + 1], allowed, filters, k, False
        )
        top.places[row, : len(places)], top.scores[row, : len(places)] = places, scores
    return top, is_fallback


def answer_one(
    model: Model, dataset: Dataset, queries: Array, allowed: Allowed, filters: Filters, k: int, explained: bool
) -> list[Recommendation]:
    """The answer to the one query in `queries`, in the caller's ids."""
    catalog, is_fallback = dataset.catalog, not model.knows(queries)[0]
    places, scores, explain = _best(_answerer(model, is_fallback), dataset, queries, allowed, filters, k, explained)
    km, is_chance = np.empty(len(places)), model.gives_probabilities and not is_fallback
    _measure_from(catalog.sites, queries, places, km)
    rows = zip(places.tolist(), scores.tolist(), catalog.facts.take(places).tolist(), km.tolist(), strict=True)
    answers = [
        Recommendation(
            catalog.ids[place],
            score,
            catalog.names[place],
            catalog.main_categories[category],
            lat if lat == lat else None,
            lon if lon == lon else None,
            distance if distance == distance else None,
            is_fallback,
            score if is_chance else None,
        )
        for place, score, (lat, lon, category, *_), distance in rows
    ]
    for answer, reasons in zip(answers, explain(places) if explain else (), strict=False):
        answer.reasons, answer.reason_details = tuple(reason["text"] for reason in reasons), tuple(reasons)
    return answers


def _answerer(model: Model, is_fallback: bool) -> Model:
    return _fallback() if is_fallback and not model.answers_strangers else model


def _best(
    answerer: Model, dataset: Dataset, queries: Array, allowed: Allowed, filters: Filters, k: int, explained: bool
) -> tuple[Array, Array, Explainer | None]:
    """For one query. Where a second pass may drop places, more are asked for until k are left, or no more exist."""
    view, may_drop = dataset.view, _needs_second_pass(dataset.catalog, filters, queries)
    count = min(4 * k + 10 if may_drop else k, len(view.sites))
    while True:
        top, explain = (
            answerer.explained_top(view, queries, allowed, count)
            if explained
            else (answerer.top(view, queries, allowed, count), None)
        )
        found = int(np.count_nonzero(top.places != NONE))
        kept: Any = slice(found)
        if may_drop:
            kept = list(islice(_second_pass(dataset.catalog, filters, queries[0], top.places[0, :found].tolist()), k))
        if not may_drop or len(kept) == k or found < count or count == len(view.sites):
            return top.places[0, kept], top.scores[0, kept], explain
        count = min(8 * count, len(view.sites))


def _needs_second_pass(catalog: Catalog, filters: Filters, queries: Array) -> bool:
    return bool(
        filters.per_category or ROUTINE in filters.exclude_categories or (catalog.hours and queries["timed"].any())
    )


def _second_pass(catalog: Catalog, filters: Filters, query: Any, places: list[int]) -> Iterator[int]:
    """The positions of the places that pass the filters that kernels cannot apply."""
    counts, codes = Counter[str](), catalog.facts["category"].take(places).tolist()
    for position, (place, code) in enumerate(zip(places, codes, strict=True)):
        kind = catalog.main_categories[code] or last_word(catalog.names[place])
        if code == NONE and ROUTINE in filters.exclude_categories and has_routine_name(catalog.names[place] or ""):
            continue
        if query["timed"] and place in catalog.hours:
            time, zone = int(query["time"]), catalog.zones[place]
            local_time = time + offset_at_instant(zone, time) if zone else int(query["local_now"])
            if is_shut(catalog.hours[place], catalog.point(place), local_time):
                continue
        if kind and filters.per_category:
            counts[kind.casefold()] += 1
            if counts[kind.casefold()] > filters.per_category:
                continue
        yield position


@kernel
def _measure_from(sites: Array, queries: Array, places: Array, km: Array) -> None:
    for index in range(len(places)):
        km[index] = km_between(queries[0]["point"], sites[places[index]]["point"])
