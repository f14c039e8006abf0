"""Find places by words and by distance, among those that a person may see."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from wherenext.dataset.dataset import Dataset, Point
from wherenext.dataset.events import NONE, Log, crowd_visits
from wherenext.dataset.queries import blank_queries, complete
from wherenext.dataset.spatial_index import LEAF, Tree, km_to_box
from wherenext.geo import EARTH_KM, FARTHEST_KM, unit_vectors
from wherenext.jit import Array, kernel

_AROUND_KM = 100
_CODE = re.compile(r"[0-9a-fA-F-]+")
_APOSTROPHES = re.compile("[\u2018\u2019\u02bc\u00b4]")
_FEW_PLACES = 1000  # So many are sorted at once, rather than in bands.
_BAND_KM = 0.5, 2, 8, 32, 250
_BAND_CHECKINS = 256, 32, 8, 2


def nearest_first(dataset: Dataset, user: int, near: Point) -> Iterator[Array]:
    """The places that the user may see, in ever wider rings, so that a search may stop early."""
    point, inner = unit_vectors(*near), 0.0
    for outer in *_BAND_KM * (len(dataset.catalog) > _FEW_PLACES), np.inf:
        tree, sites = dataset.view.tree, dataset.catalog.sites
        if outer < np.inf:
            leaves = np.empty(len(tree.boxes) // 2, bool)
            _mark_leaves(tree, point, float(outer), leaves)
            places = np.r_[tree.places.reshape(-1, LEAF)[leaves].ravel(), tree.unindexed]
        else:
            places = np.arange(len(sites))
        km = np.nan_to_num(_km_to(dataset, point, places := places[places != NONE]), nan=FARTHEST_KM)
        is_inside = (inner <= km) & (km < outer)
        yield _visible_in_order(dataset, user, places[is_inside], km[is_inside])
        inner = outer


def busiest_first(dataset: Dataset, user: int, around: Point | None = None) -> Iterator[Array]:
    """As `nearest_first`, by the check-ins that count for everyone, so that no order shows where someone has just been.

    `around` keeps to the places within 100 km.
    """
    most = np.inf
    for least in *_BAND_CHECKINS * (len(dataset.catalog) > _FEW_PLACES), 0:
        view = dataset.view
        places = np.flatnonzero(view.log.by_place.size[: len(view.sites)] >= least)
        if around is not None:
            places = places[_km_to(dataset, unit_vectors(*around), places) < _AROUND_KM]
        counts = np.empty(len(places), np.int64)
        _count_settled(view.log, complete(view, blank_queries(1)), places, counts)
        is_inside = (least <= counts) & (counts < most)
        yield _visible_in_order(dataset, user, places[is_inside], -counts[is_inside])
        most = least


def _km_to(dataset: Dataset, point: Array, places: Array) -> Array:
    """In a straight line."""
    gaps = dataset.catalog.sites["point"][places] - point
    return EARTH_KM * np.sqrt(np.einsum("ij,ij->i", gaps, gaps))


def _visible_in_order(dataset: Dataset, user: int, places: Array, keys: Array) -> Array:
    places, keys = places[is_visible := dataset.visible(places, user)], keys[is_visible]
    return places[np.lexsort((dataset.catalog.sites["order"][places], keys))]


@kernel
def _mark_leaves(tree: Tree, point: Array, km: float, flags: Array) -> None:
    for leaf in range(len(flags)):
        flags[leaf] = km_to_box(tree, len(flags) + leaf, point) < km


@kernel
def _count_settled(log: Log, queries: Array, places: Array, counts: Array) -> None:
    for index in range(len(places)):
        counts[index] = len(crowd_visits(log, places[index], queries[0]))


def matching(dataset: Dataset, bands: Iterable[Array], text: str) -> Iterator[int]:
    """The places whose name and category hold each word of the text.

    An id such as "High Street" stands in for a missing name, and a code such as "4bcafe05" does not.
    """
    catalog, words = dataset.catalog, _plain(text).split()

    @cache
    def left_for_name(category: int) -> list[str]:
        label = "" if category == NONE else _plain(catalog.category_names[category])
        return [word for word in words if word not in label]

    for places in bands:
        for place, category in zip(places.tolist(), catalog.facts["category"][places].tolist(), strict=True):
            name = _plain(catalog.names[place] or ("" if _CODE.fullmatch(id_ := catalog.ids[place]) else id_))
            if all(map(name.__contains__, left_for_name(category))):
                yield place


def _plain(text: str) -> str:
    """Without case, accents or apostrophes, so that "joes cafe" finds "Joe's Café"."""
    text = text.replace("'", "")
    if text.isascii():
        return text.lower()
    signs = unicodedata.normalize("NFKD", _APOSTROPHES.sub("", text).casefold())
    return "".join(sign for sign in signs if not unicodedata.combining(sign))
