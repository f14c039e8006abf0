"""The places by id, and the rule on which of them are private."""

import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wherenext.data.geo import cell_of, unit_vectors
from wherenext.errors import InputError
from wherenext.history.atlas import GrowingAtlas
from wherenext.history.lists import with_room
from wherenext.history.log import NEVER, NONE, Log
from wherenext.history.world import SITE
from wherenext.jit import Array

HOME = r"(?i)^\s*(homes?|private (home|residence))\s*(\(.*\))?\s*$"

# `visited` and `shared_from` outlast the visitors, so forgetting a person never makes a place public.
# `shared_from` is how many events must be known for the place to have had two visitors.
FACTS = np.dtype(
    [
        ("lat", "f8"),
        ("lon", "f8"),
        ("category", "i4"),
        ("shared_from", "i4"),
        ("visited", "?"),
        ("public", "?"),
        ("closed", "?"),
    ]
)


@dataclass(frozen=True)
class Place:
    place: str
    name: str | None
    category: str | None
    lat: float | None
    lon: float | None
    public: bool
    closed: bool
    private: bool


class Catalog:
    """A place's index is its position in `ids`, and never changes."""

    def __init__(self, hides_private: bool) -> None:
        self.hides_private = hides_private
        self.ids: list[str] = []
        self.names: list[str | None] = []
        self.zones: list[str | None] = []
        self.index: dict[str, int] = {}
        self.categories: dict[str, int] = {}
        self.category_names: list[str] = []
        self.atlas: GrowingAtlas | None = None  # None until it is next needed
        self._is_home = np.zeros(1, bool)  # by category; the last stands for none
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

    @cached_property
    def usual_zone(self) -> str | None:
        """The zone of most places, for a query that has no place of its own."""
        return next((zone for zone, _ in Counter(filter(None, self.zones)).most_common(1)), None)

    def find(self, place: str) -> int:
        if place not in self.index:
            raise InputError(f'Unknown place "{place}". Add it with a check-in or with set_place first.')
        return self.index[place]

    def describe(self, index: int) -> Place:
        lat, lon, category, _, _, public, closed = self._facts[index].item()
        lat, lon = (lat, lon) if lat == lat else (None, None)
        category = self.category_names[category] if category != NONE else None
        private = bool(self._sites["offered_from"][index] == NEVER)
        return Place(self.ids[index], self.names[index], category, lat, lon, public, closed, private)

    def category_code(self, name: str | None) -> int:
        if name is not None and name not in self.categories:
            self.categories[name] = len(self.category_names)
            self.category_names.append(name)
            self._is_home = np.r_[self._is_home[:-1], bool(re.match(HOME, name)), False]
        return NONE if name is None else self.categories[name]

    def append(self, ids: list[str], names: list[Any], zones: list[Any], facts: Array) -> None:
        first, count = len(self.ids), len(self.ids) + len(ids)
        self._facts, self._sites = with_room(self._facts, count), with_room(self._sites, count)
        self._facts[first:count] = facts
        self.index.update(zip(ids, range(first, count), strict=True))
        self.ids += ids
        self.names += names
        self.zones += zones
        order = self.sites["order"]
        if len(ids) == 1:
            position = bisect_left(self._sorted_ids, ids[0])
            self._sorted_ids.insert(position, ids[0])
            order += order >= position
            order[first] = position
        elif ids:
            by_id = sorted(range(count), key=self.ids.__getitem__)
            self._sorted_ids = [self.ids[index] for index in by_id]
            order[by_id] = np.arange(count)
        self.refresh(slice(first, count))

    def count_visitors(self, log: Log) -> None:
        """Take in who has been where from a log built in one go."""
        start, size, items = log.first_visits
        shared = np.flatnonzero(size > 1)
        facts = self.facts
        facts["visited"] |= size > 0
        facts["shared_from"][facts["shared_from"] != NEVER] = 0  # The numbers of an earlier log mean nothing now.
        facts["shared_from"][shared] = items[start[shared] + 1] + 1
        self.refresh(slice(None))

    def note_visitors(self, index: int, visitors: int) -> None:
        facts = self._facts[index]
        if not facts["visited"] or (visitors > 1 and facts["shared_from"] == NEVER):
            facts["visited"], facts["shared_from"] = True, 0 if visitors > 1 else NEVER
            self.refresh(slice(index, index + 1))

    def refresh(self, rows: slice) -> None:
        """Derive from the facts what the models see."""
        facts, sites = self.facts[rows], self.sites[rows]
        points = unit_vectors(facts["lat"], facts["lon"])
        if rows.start is None or len(facts) != 1:
            self.atlas = None
        elif self.atlas is not None and not np.array_equal(points, sites["point"], equal_nan=True):
            self.atlas.loosen(rows.start)
        sites["point"], sites["cell"] = points, cell_of(facts["lat"], facts["lon"])
        sites["category"], sites["closed"] = facts["category"], facts["closed"]
        private_until = np.where(self._is_home[facts["category"]], NEVER, facts["shared_from"] * facts["visited"])
        sites["offered_from"] = private_until * (~facts["public"] & self.hides_private)


def blank_facts(count: int) -> Array:
    facts = np.zeros(count, FACTS)
    facts["lat"], facts["lon"], facts["category"], facts["shared_from"] = np.nan, np.nan, NONE, NEVER
    return facts
