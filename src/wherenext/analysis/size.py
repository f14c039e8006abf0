"""How much data there is and how sparse it is (Ying et al., table 1)."""

from dataclasses import dataclass

from wherenext.analysis.trails import Trails


@dataclass(frozen=True)
class Size:
    """`density` is the paper's, and counts revisits. `distinct_density` counts a user's place once."""

    users: int
    places: int
    checkins: int
    checkins_per_user: float
    density: float
    distinct_density: float


def measure_size(trails: Trails) -> Size:
    users, places, checkins = trails.visits["user"].n_unique(), trails.places.height, trails.visits.height
    distinct = int(trails.places["visitors"].sum())
    return Size(users, places, checkins, checkins / users, checkins / (users * places), distinct / (users * places))
