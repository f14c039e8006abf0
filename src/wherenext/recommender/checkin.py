"""Single check-ins: on their way into history, and on their way out."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone

from wherenext.data.clock import zone_at
from wherenext.data.ids import as_id
from wherenext.history.log import NONE
from wherenext.history.queries import DAY
from wherenext.recommender.catalog import Catalog
from wherenext.recommender.filters import checked_point
from wherenext.recommender.knowledge import Knowledge

Id = str | int
Time = date | str | float
Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Checkin:
    """A check-in that has passed every check, and means the same to any model.

    `seconds` is Unix time and `utc_offset` is local time minus UTC. The rest is what was known of the place.
    """

    user: str
    place: str
    seconds: int
    utc_offset: int
    lat: float | None
    lon: float | None
    category: str | None


@dataclass(frozen=True, slots=True)
class Visit:
    """`time` is in UTC, and `local_time` is the same instant on the clock at the place."""

    place: str
    name: str | None
    category: str | None
    lat: float | None
    lon: float | None
    time: datetime
    local_time: datetime

    @classmethod
    def of(cls, catalog: Catalog, place: int, seconds: int, utc_offset: int) -> "Visit":
        known, local = catalog.describe(place), local_time(seconds, seconds + utc_offset)
        return cls(known.place, known.name, known.category, known.lat, known.lon, local.astimezone(UTC), local)


class Checker:
    """Reads check-ins in turn as if the earlier ones had been observed, and changes nothing."""

    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._places: dict[str, tuple[Point | None, str | None, str | None]] = {}  # point, zone and category
        self._latest: dict[str, tuple[int, int]] = {}  # by user: seconds and UTC offset
        self._read_as: dict[tuple[str, str, int], tuple[int, int]] = {}  # by user, place and local time

    def check(
        self,
        user: Id,
        place: Id,
        time: Time,
        lat: float | None = None,
        lon: float | None = None,
        category: str | None = None,
    ) -> Checkin:
        user, place, given = as_id(user), as_id(place), optional_point(lat, lon)
        point, zone, known_category = self._places.get(place) or self._known_place(place)
        if point is None and given is not None:
            point, zone = given, zone_at(*given)
        category = known_category or optional_label(category)
        latest = self._latest.get(user) or self._known_latest(user)
        moment = self._knowledge.clock.resolve(time, zone, latest[1] if latest else 0)
        if self._names_no_instant(time):
            # Its zone is a guess that later check-ins and edits can change, and a retry must not count again.
            key = user, place, sum(moment)
            moment = self._read_as.get(key) or self._known_moment(*key) or moment
        self._read_as[user, place, sum(moment)] = moment
        self._places[place], self._latest[user] = (point, zone, category), max(moment, latest or moment)
        lat, lon = point or (None, None)
        return Checkin(user, place, *moment, lat, lon, category)

    def _names_no_instant(self, time: Time) -> bool:
        resolve = self._knowledge.clock.resolve
        return not isinstance(time, int | float) and resolve(time, "UTC")[0] != resolve(time, "Etc/GMT-1")[0]

    def _known_moment(self, user: str, place: str, local_time: int) -> tuple[int, int] | None:
        users, places = self._knowledge.users, self._knowledge.catalog.index
        if user not in users or place not in places:
            return None
        near = self._knowledge.history.visits_between(users[user], places[place], local_time - DAY, local_time + DAY)
        same = near[near["time"] + near["utc_offset"] == local_time]
        return (int(same[0]["time"]), int(same[0]["utc_offset"])) if len(same) else None

    def _known_place(self, place: str) -> tuple[Point | None, str | None, str | None]:
        catalog = self._knowledge.catalog
        if place not in catalog.index:
            return None, None, None
        known = catalog.describe(catalog.index[place])
        point = None if known.lat is None or known.lon is None else (known.lat, known.lon)
        return point, catalog.zones[catalog.index[place]], known.category

    def _known_latest(self, user: str) -> tuple[int, int] | None:
        last = self._knowledge.last_event(self._knowledge.users.get(user, NONE))
        return None if last is None else (int(last["time"]), int(last["utc_offset"]))


def local_time(seconds: int, local_seconds: int) -> datetime:
    """An instant, on the clock that then read `local_seconds`."""
    instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=int(seconds))
    return instant.astimezone(timezone(timedelta(seconds=int(local_seconds - seconds))))


def optional_point(lat: float | None, lon: float | None) -> Point | None:
    """As in a file, empty coordinates and (0, 0) mean that they are not known."""
    if all(value is None or value != value for value in (lat, lon)):
        return None
    point = checked_point((lat, lon))
    return None if point == (0, 0) else point


def optional_label(label: object) -> str | None:
    return None if label is None else str(label).strip() or None
