"""How one time given with a query or a new check-in is read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    """`naive_zone` is the zone of times that name none, or None for the wall clock at the place."""

    naive_zone: str | None = None
