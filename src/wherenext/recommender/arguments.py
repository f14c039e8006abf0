"""A query's options, checked and turned into what models understand."""

import math
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from wherenext.dataset.catalog import Catalog
from wherenext.dataset.categories import is_standard, matching_labels, split_categories
from wherenext.dataset.events import NONE
from wherenext.errors import InputError, unknown_name
from wherenext.geo import GRID_COLUMNS, cell_of, unit_vectors
from wherenext.io.ids import as_id
from wherenext.jit import Array
from wherenext.models.filters import ANY, ONLY, Allowed

MAX_K = 100_000
MAX_AMONG = 5000
_USUAL_K = 10


def checked_k(k: Any, name: str = "k") -> int:
    if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= MAX_K:
        raise InputError(f"{name} must be a whole number from 1 to {MAX_K:,}, not {k!r}.")
    return int(k)


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed must be a whole number of zero or more, not {seed!r}.")
    return int(seed)


def checked_words(text: Any) -> str:
    """What to search for. A number stands for the id that it spells."""
    return text.strip() if isinstance(text, str) else as_id(text)


def checked_point(point: Any) -> tuple[float, float]:
    try:
        lat, lon = map(float, point.split(",") if isinstance(point, str) else point)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"Cannot read {point!r} as a latitude and a longitude, such as (40.73, -73.99).") from None
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise InputError(f"({lat}, {lon}) is not on Earth. Give latitude (±90) first, then longitude (±180).")
    return lat, lon


def checked_only(only: Any) -> int:
    if not isinstance(only, str) or only not in ONLY:
        raise unknown_name("value of only", only, ONLY)
    return ONLY[only]


def checked_place(place: Any) -> str | tuple[float, float]:
    """An id, or a position given as a pair of numbers."""
    if isinstance(place, tuple | list) or (isinstance(place, np.ndarray) and place.ndim):
        if (point := checked_point(place)) == (0, 0):
            raise InputError("(0, 0) is what a phone sends when it has no fix. Give a real position, or none.")
        return point
    return as_id(place)


class Filters(NamedTuple):
    """The options that say which places may be offered, checked as far as they can be without the catalogue."""

    only: int | None
    near: tuple[float, float] | None
    within_km: float | None
    categories: list[Any] | None
    exclude: list[str] | None
    among: list[str] | None
    include_at: bool | None
    exclude_categories: list[Any]
    per_category: int | None

    @classmethod
    def of(
        cls,
        only: Any = None,
        near: Any = None,
        within_km: Any = None,
        categories: Any = None,
        exclude: Any = None,
        among: Any = None,
        include_at: Any = None,
        exclude_categories: Any = None,
        per_category: Any = None,
    ) -> "Filters":
        if among is not None and len(among := as_list(among)) > MAX_AMONG:
            raise InputError(f"among may hold {MAX_AMONG:,} places at most, not {len(among):,}.")
        return cls(
            None if only is None else checked_only(only),
            None if near is None else checked_point(near),
            None if within_km is None else _checked_km(within_km),
            as_list(categories),
            None if exclude is None else list(map(as_id, as_list(exclude))),
            None if among is None else list(map(as_id, among)),
            None if include_at is None else bool(include_at),
            as_list(exclude_categories) or [],
            None if per_category is None else checked_k(per_category, "per_category"),
        )

    @property
    def includes_at(self) -> bool | None:
        """Every place of `among` comes back, even the one where the user is."""
        return True if self.include_at is None and self.among is not None else self.include_at

    def count(self, k: Any) -> int:
        return checked_k(k) if k is not None else _USUAL_K if self.among is None else max(len(self.among), 1)


def make_allowed(
    catalog: Catalog, filters: Filters, default_only: str, regional: bool, visible: Callable[[Array], Array]
) -> Allowed:
    """`near` alone keeps to the region around that point. `among` lifts a model's own `only` and region."""
    is_open = filters.among is None
    only = filters.only if filters.only is not None else ONLY[default_only] if is_open else ANY
    allowed = Allowed(only, regional and is_open and filters.within_km is None)
    if filters.near is not None:
        # Cells narrow toward the poles, so there the region takes more of them.
        columns = round(1 / max(math.cos(math.radians(filters.near[0])), 2 / GRID_COLUMNS))
        centre = {"centre": unit_vectors(*filters.near), "centre_cell": int(cell_of(*filters.near))}
        allowed = allowed._replace(**centre, region_columns=columns, regional=filters.within_km is None)  # type: ignore[arg-type]
    if filters.within_km is not None:
        allowed = allowed._replace(within_km=filters.within_km)
    if filters.categories is not None or filters.exclude_categories:
        flags = ~_matching(catalog, filters.exclude_categories, visible)
        if filters.categories is not None:
            flags &= _matching(catalog, filters.categories, visible)
        allowed = allowed._replace(categories=flags)
    if filters.exclude is not None or not is_open:
        marked = (
            set(filters.exclude or ()) if filters.among is None else set(filters.among) - set(filters.exclude or ())
        )
        places = np.array(sorted(catalog.index[place] for place in marked if place in catalog.index), np.int32)
        marks = np.zeros(len(catalog), bool)
        marks[places] = True
        allowed = allowed._replace(marks=marks, among=places[:0] if is_open else places, only_marked=not is_open)
    return allowed


def _matching(catalog: Catalog, names: list[Any], visible: Callable[[Array], Array]) -> Array:
    """A flag for each label, and a last for none.

    A name that is in no table and finds no visible place is taken for a misspelling. Neither that nor the hint may show
    the category of a private place.
    """
    labels, codes = tuple(catalog.category_names), catalog.facts["category"]
    flags = np.zeros(len(labels) + 1, bool)
    for name in (str(name).strip() for name in names):
        found = np.array([*matching_labels(name, labels), False])
        if not is_standard(name) and not visible(np.flatnonzero(found[codes])).any():
            shown = np.unique(codes[visible(np.arange(len(codes))) & (codes != NONE)]).tolist()
            raise unknown_name(
                "category", name, sorted({part.casefold() for code in shown for part in split_categories(labels[code])})
            )
        flags |= found
    return flags


def _checked_km(km: Any) -> float:
    try:
        if 0 <= float(km) < math.inf:
            return float(km)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"within_km must be a distance of zero or more, not {km!r}.")


def as_list(values: Any) -> Any:
    """One value stands for a list of one, so that a string is not taken letter by letter. None stays None."""
    if values is None:
        return None
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
