"""The part of a recommender that takes in, shows and forgets people's check-ins."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from wherenext.data.ids import as_id
from wherenext.errors import InputError
from wherenext.history.log import EVENT, NONE
from wherenext.jit import Array
from wherenext.recommender.checkin import Checker, Checkin, Id, Time, Visit
from wherenext.recommender.filters import checked_k
from wherenext.recommender.places import KnownPlaces

if TYPE_CHECKING:
    import polars as pl

    from wherenext.data.checkins import Checkins


class LiveHistory(KnownPlaces):
    @property
    def users(self) -> list[str]:
        """Everyone with a check-in, in order of id."""
        with self._lock:
            counts = self._knowledge.history.log.by_user.size
            return sorted(user for user, index in self._knowledge.users.items() if counts[index])

    @property
    def people(self) -> list[str]:
        """The users, and those who are known only as someone's friend."""
        with self._lock:
            return list(self._knowledge.users)

    def search_users(self, prefix: str = "", k: int = 10) -> dict[str, int]:
        """Users whose id starts so, with their numbers of check-ins: an exact match first, then the busiest."""
        k, prefix, found = checked_k(k), prefix.strip(), {}
        with self._lock:
            ids, counts = self._knowledge.user_ids, self._knowledge.history.log.by_user.size
            exact = self._knowledge.users.get(prefix, NONE)
            if exact != NONE and counts[exact]:
                found[prefix] = int(counts[exact])
            for index in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
                if len(found) >= k:
                    break
                if (user := ids[index]) and user.startswith(prefix):
                    found[user] = int(counts[index])
        return found

    def observe(
        self,
        user: Id,
        place: Id,
        time: Time,
        *,
        lat: float | None = None,
        lon: float | None = None,
        category: str | None = None,
    ) -> bool:
        """Record a check-in, which counts from the next query on. False if it was known already.

        `lat`, `lon` and `category` fill in what is not yet known of the place; `set_place` changes what is.
        """
        with self._lock:
            return self.observe_checked(Checker(self._knowledge).check(user, place, time, lat, lon, category))

    def check(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[Checkin]:
        """Read each row of `observe`'s arguments, or raise its error, without recording anything."""
        checker = Checker(self._knowledge)
        for row in rows:
            with self._lock:
                checkin = checker.check(**row)
            yield checkin

    def observe_checked(self, checkin: Checkin) -> bool:
        """`observe` for what `check` gave, here or on another recommender. It cannot fail."""
        with self._lock:
            place = self._fill_place(checkin.place, checkin.lat, checkin.lon, checkin.category)
            return self._knowledge.add_checkin(checkin.user, place, checkin.seconds, checkin.utc_offset)

    def observe_many(self, checkins: "Checkins") -> int:
        """Record what `read_checkins` read, and return how many check-ins were new.

        History is rebuilt in one go, which suits thousands of check-ins or millions, but not a handful.
        """
        if not hasattr(checkins, "visits"):
            raise InputError("observe_many takes what read_checkins gives. Read the file or frame with that first.")
        with self._lock:
            knowledge = self._knowledge
            before = knowledge.history.log.by_user.size.sum()
            knowledge.extend(checkins)
            for place in checkins.places.select("place", "lat", "lon", "category").iter_rows():
                self._fill_place(*place)
            return int(knowledge.history.log.by_user.size.sum() - before)

    def history(self, user: Id) -> "pl.DataFrame":
        """The user's check-ins, oldest first: user, place, time, name, category, lat, lon, local_time."""
        from wherenext.recommender.frames import trail_frame

        with self._lock:
            return trail_frame(self._knowledge, as_id(user))

    def checkin_count(self, user: Id) -> int:
        with self._lock:
            return len(self._trail(user))

    def visits(self, user: Id, k: int | None = None) -> list[Visit]:
        """The user's last `k` check-ins, or all of them, oldest first."""
        with self._lock:
            events = self._trail(user)[0 if k is None else -checked_k(k) :]
            rows = events[["place", "time", "utc_offset"]].tolist()
            return [Visit.of(self._knowledge.catalog, *row) for row in rows]

    def has_friends(self, user: Id) -> bool:
        with self._lock:
            index = self._user_index(user)
            return index != NONE and bool(self._knowledge.world.friends.size[index])

    def places_only_of(self, user: Id) -> list[str]:
        """The places where this user has been and nobody else has."""
        with self._lock:
            places = np.unique(self._trail(user)["place"]).tolist()
            history, ids = self._knowledge.history, self._knowledge.catalog.ids
            return [ids[place] for place in places if history.visitor_count(place) == 1]

    def forget(self, user: Id) -> int:
        """Erase the user's id, check-ins and friendships. Returns how many check-ins there were."""
        with self._lock:
            return self._knowledge.forget(as_id(user))

    def _trail(self, user: Id) -> Array:
        index = self._user_index(user)
        return np.zeros(0, EVENT) if index == NONE else self._knowledge.history.trail(index)
