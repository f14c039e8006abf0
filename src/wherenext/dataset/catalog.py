"""The places by id: what is known of each, and from that what the models see."""

import zlib
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from wherenext.dataset import privacy
from wherenext.dataset.categories import last_word, split_categories
from wherenext.dataset.events import NO_TIME, NONE
from wherenext.dataset.lists import with_room
from wherenext.dataset.spatial_index import SpatialIndex, in_km
from wherenext.dataset.view import SITE
from wherenext.errors import InputError
from wherenext.geo import cell_of, unit_vectors
from wherenext.jit import Array

LISTED = 2**30  # as a count of votes: the operator said so, and no number of check-ins outvotes that
ERASED = ""  # the id of a place that left with its last visitor

FACTS = np.dtype(
    [
        ("lat", "f8"),
        ("lon", "f8"),
        ("category", "i4"),
        ("point_votes", "i4"),  # by how many the check-ins that agree outnumber those that do not
        ("category_votes", "i4"),
        ("category_since", "i8"),  # the time of the check-in that gave the category
        ("public", "i1"),  # the operator's mark: 1, 0 or NONE
        ("closed", "?"),
        ("visited", "?"),  # by anyone, even someone since forgotten
        ("came_live", "?"),  # it was added by an observed check-in, and is unknown to others until that counts
    ]
)


@dataclass(frozen=True)
class Place:
    """`public` is the operator's mark, and `private` says whether the place is hidden from strangers.

    `category` is the first of its `categories`, and `hours` are its opening hours in OpenStreetMap's syntax.
    """

    place: str
    name: str | None
    category: str | None
    lat: float | None
    lon: float | None
    public: bool
    closed: bool
    private: bool
    categories: tuple[str, ...] = ()
    hours: str | None = None


class Catalog:
    """A place's index is its position in `ids`, and never changes."""

    def __init__(self, hides_private: bool) -> None:
        self.hides_private = hides_private
        self.ids: list[str] = []
        self.names: list[str | None] = []
        self.zones: list[str | None] = []
        self.hours: dict[int, str] = {}  # by index, for the places that have any
        self.index: dict[str, int] = {}
        self.categories: dict[str, int] = {}
        self.category_names: list[str] = []  # Each is the label of a place, and may hold several categories.
        self.main_categories: list[str | None] = [None]  # the first of each; the last stands for none
        self.spatial_index: SpatialIndex | None = None  # None until it is next needed
        self._kinds = np.array([privacy.UNKNOWN])  # by category; the last stands for none
        self._zone_counts: Counter[str | None] = Counter()
        self._sorted_ids: list[str] = []
        self._facts, self._sites = np.zeros(0, FACTS), np.zeros(0, SITE)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def facts(self) -> Array:
        return self._facts[: len(self.ids)]

    @property
    def sites(self) -> Array:
        return self._sites[: len(self.ids)]

    @property
    def usual_zone(self) -> str | None:
        """The zone of most places, for a query that has no place of its own."""
        return min(((-count, zone) for zone, count in self._zone_counts.items() if zone and count), default=(0, None))[
            1
        ]

    def find(self, place: str) -> int:
        if place not in self.index:
            raise unknown_place(place)
        return self.index[place]

    def point(self, index: int) -> tuple[float, float] | None:
        lat, lon = self._facts[index].item()[:2]
        return (lat, lon) if lat == lat else None

    def category(self, index: int) -> str | None:
        code = self._facts["category"][index]
        return self.category_names[code] if code != NONE else None

    def describe(self, index: int, private: bool) -> Place:
        facts, (lat, lon) = self._facts[index], self.point(index) or (None, None)
        flags = bool(facts["public"] == 1), bool(facts["closed"]), bool(private)
        categories = split_categories(self.category(index))
        about = self.ids[index], self.names[index], categories[0] if categories else None
        return Place(*about, lat, lon, *flags, categories, self.hours.get(index))

    def category_code(self, name: str | None) -> int:
        if name is not None and name not in self.categories:
            self.categories[name] = len(self.category_names)
            self.category_names.append(name)
            parts = split_categories(name) or (name,)
            self.main_categories.insert(-1, parts[0])
            self._kinds = np.r_[self._kinds[:-1], max(map(privacy.category_kind, parts)), privacy.UNKNOWN]
        return NONE if name is None else self.categories[name]

    def categories_in_use(self) -> Array:
        """A flag for each category: some place still has it."""
        return np.bincount(self.facts["category"] + 1, minlength=len(self.category_names) + 1)[1:] > 0

    def append(self, ids: list[str], names: list[Any], zones: list[Any], facts: Array) -> None:
        first, count = len(self.ids), len(self.ids) + len(ids)
        self._facts, self._sites = with_room(self._facts, count), with_room(self._sites, count)
        self._facts[first:count] = facts
        self.index.update(zip(ids, range(first, count), strict=True))
        self.index.pop(ERASED, None)
        self.ids += ids
        self.names += names
        self.zones += zones
        self._zone_counts.update(zones)
        if ids and not (len(ids) == 1 and self._fit_into_order(first)):
            by_id = sorted(range(count), key=self.ids.__getitem__)
            self._sorted_ids = [self.ids[index] for index in by_id if self.ids[index] != ERASED]
            self.sites["order"][by_id] = np.arange(count)
        if ids:
            self.refresh(slice(first, count), renamed=True)

    def set_zone(self, index: int, zone: str | None) -> None:
        self._zone_counts[self.zones[index]] -= 1
        self._zone_counts[zone] += 1
        self.zones[index] = zone

    def erase(self, index: int) -> None:
        """Leave nothing of a place but its index, which weights may still have a row for."""
        del self.index[self.ids[index]], self._sorted_ids[bisect_left(self._sorted_ids, self.ids[index])]
        self.set_zone(index, None)
        self.hours.pop(index, None)
        self.ids[index], self.names[index], self._facts[index] = ERASED, None, blank_facts(1)[0]
        self._facts["closed"][index], self._facts["public"][index] = True, 0
        self.refresh(slice(index, index + 1), renamed=True)

    def refresh(self, rows: slice, renamed: bool = False) -> None:
        """Derive from the facts what the models see."""
        facts, sites, names = self.facts[rows], self.sites[rows], self.names[rows]
        points = unit_vectors(facts["lat"], facts["lon"])
        indexed = _as_indexed(sites) if len(facts) == 1 else None
        sites["point"], sites["km"], sites["cell"] = points, in_km(points), cell_of(facts["lat"], facts["lon"])
        sites["category"], sites["closed"] = facts["category"], facts["closed"]

        if renamed:
            read = {name: (privacy.is_named_like_a_home(name), _topic(last_word(name))) for name in set(names)}
            sites["has_homes_name"], sites["name_topic"] = np.array([read[name] for name in names]).reshape(-1, 2).T
        codes, inverse = np.unique(facts["category"], return_inverse=True)
        by_category = np.array([_topic(self.main_categories[code]) for code in codes], int)
        sites["topic"] = np.where(facts["category"] != NONE, by_category[inverse], sites["name_topic"])

        kinds, votes = self._kinds[facts["category"]], facts["category_votes"]
        needed = privacy.min_visitors(facts["public"], kinds, votes == LISTED, sites["has_homes_name"])
        is_called_a_venue = (needed == privacy.VISITORS_OF_ANY_PLACE) & (kinds == privacy.VENUE) & (votes > 0)
        if not self.hides_private:
            needed, is_called_a_venue = np.where(facts["came_live"], privacy.ONCE_VISITED, privacy.ALWAYS), False
            needed[[place == ERASED for place in self.ids[rows]]] = privacy.NEVER
        sites["min_visitors"], sites["venue_from"] = (
            needed,
            np.where(is_called_a_venue, facts["category_since"], -NO_TIME),
        )
        if indexed is None:
            self.spatial_index = None
        elif self.spatial_index is not None and indexed != _as_indexed(sites):
            self.spatial_index.unindex(rows.start or 0)

    def _fit_into_order(self, index: int) -> bool:
        """Put one new place between its neighbours by id. False if no number is left between theirs."""
        position, order = bisect_left(self._sorted_ids, self.ids[index]), self.sites["order"]
        before, after = self._sorted_ids[max(position - 1, 0) : position], self._sorted_ids[position : position + 1]
        if self.ids[index] == ERASED or not (before or after):
            return False
        low = order[self.index[before[0]]] if before else order[self.index[after[0]]] - 2
        high = order[self.index[after[0]]] if after else low + 2
        self._sorted_ids.insert(position, self.ids[index])
        # Close to the lower one, since ids that arrive in order fall into the same gap again and again.
        order[index] = low + (high - low) / (16 if before and after else 2)
        return bool(low < order[index] < high)


def _as_indexed(sites: Array) -> list[bytes]:
    """What the spatial index was built from."""
    return [sites[field].tobytes() for field in ("point", "min_visitors", "venue_from")]


def blank_facts(count: int) -> Array:
    facts = np.zeros(count, FACTS)
    facts["lat"], facts["lon"], facts["category"], facts["public"] = np.nan, np.nan, NONE, NONE
    facts["category_since"] = NO_TIME
    return facts


def unknown_place(place: str) -> InputError:
    """Also for a private place, which a stranger must not be able to tell from an unknown one."""
    return InputError(f'Unknown place "{place}". Add it with a check-in or with set_place first.')


def _topic(text: str | None) -> int:
    """A hash, so that it means the same in every dataset."""
    return NONE if text is None else zlib.crc32(text.casefold().encode(errors="replace")) >> 1
