"""Check-ins divided under a protocol, with the rules by which they are asked for."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from wherenext.data.checkins import Checkins


class Step(NamedTuple):
    """What was left after one step of filtering. `rows` are check-ins, or pairs of them."""

    step: str
    users: int
    places: int
    rows: int


def step(name: str, rows: pl.DataFrame) -> Step:
    places = pl.concat([rows["place"], rows["at"]]) if "at" in rows.columns else rows["place"]
    return Step(name, rows["user"].n_unique(), places.n_unique(), rows.height)


@dataclass(frozen=True, eq=False)
class Split:
    """`rows` are visits with a `part` (train, validation or test) and a flag `asked` on those that are queries.

    Under a protocol of pairs, each row also has the check-in before it: `at`, `since` and `since_offset`.
    """

    protocol: str
    source: Checkins
    rows: pl.DataFrame
    steps: list[Step]
    only: str
    time_given: bool
    private_places: str

    @property
    def is_pairs(self) -> bool:
        return "at" in self.rows.columns

    def part(self, *names: str) -> pl.DataFrame:
        return self.rows.filter(pl.col("part").is_in(names))

    def queries(self, part: str) -> pl.DataFrame:
        return self.part(part).filter("asked")

    def checkins(self, *parts: str) -> Checkins:
        """The check-ins of these parts, with only the places that they visit."""
        rows = self.part(*parts)
        visits = rows.select("user", "place", "time", "utc_offset")
        if self.is_pairs:
            starts = rows.select("user", place="at", time="since", utc_offset="since_offset")
            visits = pl.concat([visits, starts]).unique(["user", "place", "time"]).sort("time", "place", "user")
        places = self.source.places.join(visits, on="place", how="semi", maintain_order="left")
        return replace(self.source, visits=visits, places=places)

    @property
    def train(self) -> Checkins:
        return self.checkins("train")
