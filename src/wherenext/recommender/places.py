"""The part of a recommender that looks up, searches and edits places."""

import threading
from collections.abc import Iterable

import numpy as np

from wherenext.data.clock import zone_at
from wherenext.data.ids import as_id
from wherenext.errors import InputError
from wherenext.history.log import NONE
from wherenext.jit import Array
from wherenext.recommender.catalog import Place
from wherenext.recommender.checkin import Id, Point, optional_label, optional_point
from wherenext.recommender.filters import checked_k, checked_point
from wherenext.recommender.knowledge import Knowledge
from wherenext.recommender.search import around, matching, ranked_places, visible_places


class KnownPlaces:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._lock = threading.RLock()

    @property
    def place_ids(self) -> list[str]:
        """Every place, private and closed ones too."""
        with self._lock:
            return list(self._knowledge.catalog.ids)

    @property
    def categories(self) -> list[str]:
        with self._lock:
            return sorted(self._knowledge.catalog.category_names)

    def has_place(self, place: Id) -> bool:
        return as_id(place) in self._knowledge.catalog.index

    def place(self, place: Id) -> Place:
        with self._lock:
            return self._knowledge.catalog.describe(self._knowledge.catalog.find(as_id(place)))

    def may_see(self, place: Id, user: Id | None = None) -> bool:
        """Whether the place is known, and either not private or one where this user has been."""
        with self._lock:
            return self.has_place(place) and bool(self._visible(user)[self._knowledge.catalog.find(as_id(place))])

    def search_places(
        self, text: str = "", k: int = 10, *, near: Point | None = None, user: Id | None = None
    ) -> list[Place]:
        """Places with this id, or with these words in their name or category; the nearest or the most visited first.

        Private places are left out, but for those where `user` has been.
        """
        k, point = checked_k(k), None if near is None else checked_point(near)
        with self._lock:
            visible = self._visible(user)
        # Places are only ever added, so the long part needs no lock and holds up no query.
        found = matching(self._knowledge, ranked_places(self._knowledge, visible, point), text, k)
        with self._lock:
            return [self._knowledge.catalog.describe(index) for index in found]

    def public_points(self, k: int, near: Point | None = None) -> Array:
        """The (lat, lon) of the most visited places that are open to everyone, within 100 km of `near`."""
        k, point = checked_k(k), None if near is None else checked_point(near)
        with self._lock:
            facts = self._knowledge.catalog.facts
            wanted = self._visible(None) & ~facts["closed"] & ~np.isnan(facts["lat"])
            if point is not None:
                wanted &= around(self._knowledge, point)
        places = ranked_places(self._knowledge, wanted, None)[:k]
        return np.stack([facts["lat"][places], facts["lon"][places]], axis=1)

    def set_place(
        self,
        place: Id,
        *,
        name: str | None = None,
        lat: float | None = None,
        lon: float | None = None,
        category: str | None = None,
        public: bool | None = None,
        closed: bool | None = None,
    ) -> Place:
        """Change what is given and keep the rest. An unknown place is added if a name, point or category is given."""
        place, point = as_id(place), optional_point(lat, lon)
        for flag, value in {"public": public, "closed": closed}.items():
            if value not in (None, True, False):
                raise InputError(f"{flag} must be True or False, not {value!r}.")
        with self._lock:
            if name is None and point is None and category is None:
                self._knowledge.catalog.find(place)
            self._edit_place(place, point, name, category, public, closed)
            return self.place(place)

    def was_visited(self, place: Id) -> bool:
        """Whether anyone has ever checked in there, even someone since forgotten."""
        with self._lock:
            catalog = self._knowledge.catalog
            return self.has_place(place) and bool(catalog.facts["visited"][catalog.find(as_id(place))])

    def mark_visited(self, places: Iterable[Id]) -> None:
        """Note visitors whom history no longer shows, so that these places stay private until they have two."""
        with self._lock:
            catalog = self._knowledge.catalog
            for index in [catalog.find(as_id(place)) for place in places]:
                catalog.note_visitors(index, 1)

    def _visible(self, user: Id | None) -> Array:
        return visible_places(self._knowledge, NONE if user is None else self._user_index(user))

    def _user_index(self, user: Id) -> int:
        return self._knowledge.users.get(as_id(user), NONE)

    def _fill_place(self, place: str, lat: float | None, lon: float | None, category: str | None) -> int:
        """Add the place if it is unknown, and take in only what is not yet known of it."""
        catalog, point = self._knowledge.catalog, optional_point(lat, lon)
        if place in catalog.index:
            known = catalog.describe(catalog.index[place])
            point, category = point if known.lat is None else None, category if known.category is None else None
            if point is None and category is None:
                return catalog.index[place]
        return self._edit_place(place, point, category=category)

    def _edit_place(
        self,
        place: str,
        point: Point | None,
        name: str | None = None,
        category: str | None = None,
        public: bool | None = None,
        closed: bool | None = None,
    ) -> int:
        catalog = self._knowledge.catalog
        index = catalog.index[place] if place in catalog.index else self._knowledge.add_place(place)
        facts = catalog.facts[index]
        if point is not None:
            (facts["lat"], facts["lon"]), catalog.zones[index] = point, zone_at(*point)
        if name is not None:
            catalog.names[index] = optional_label(name)
        if category is not None:
            facts["category"] = catalog.category_code(optional_label(category))
        for flag, value in {"public": public, "closed": closed}.items():
            if value is not None:
                facts[flag] = value
        catalog.refresh(slice(index, index + 1))
        return index
