"""A query's options, checked and turned into what models understand."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from wherenext.data.geo import cell_of, unit_vectors
from wherenext.data.ids import as_id
from wherenext.errors import InputError, unknown_name
from wherenext.models.allowed import ONLY, Allowed
from wherenext.recommender.catalog import Catalog

MAX_K = 100_000


def checked_k(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= MAX_K:
        raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {k!r}.")
    return int(k)


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed must be a whole number of zero or more, not {seed!r}.")
    return int(seed)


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


def make_allowed(
    catalog: Catalog, only: str, regional: bool, near: Any, within_km: Any, categories: Any, exclude: Any
) -> Allowed:
    """`near` alone keeps to the region around that point."""
    allowed = Allowed(checked_only(only), regional and within_km is None)
    if near is not None:
        point = checked_point(near)
        allowed = allowed._replace(
            centre=unit_vectors(*point), centre_cell=int(cell_of(*point)), regional=within_km is None
        )
    if within_km is not None:
        allowed = allowed._replace(within_km=_checked_km(within_km))
    if categories is not None:
        folded = [name.casefold() for name in catalog.category_names]
        wanted = {str(name).strip().casefold(): name for name in as_list(categories)}
        for name in wanted.keys() - folded:
            raise unknown_name("category", wanted[name], folded)
        allowed = allowed._replace(categories=np.array([*(name in wanted for name in folded), False]))
    if exclude is not None:
        known = {catalog.index[place] for place in map(as_id, as_list(exclude)) if place in catalog.index}
        allowed = allowed._replace(excluded=np.array(sorted(known), np.int32))
    return allowed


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
