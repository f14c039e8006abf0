"""Evaluate a model of your own beside the built-in ones.

python examples/own_model.py [CHECKINS]
"""

import sys
from collections import Counter, defaultdict
from datetime import datetime

import wherenext as wn


class SameTimeOfDay:
    """The user's own places, with extra weight on visits near the hour of the query."""

    name = "same time of day"

    def fit(self, train: wn.Checkins) -> None:
        self.visits: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for user, place, time, utc_offset in train.visits.select("user", "place", "time", "utc_offset").iter_rows():
            self.visits[user].append((place, int(time.timestamp() + utc_offset) // 3600 % 24))

    def observe(self, user: str, place: str, time: datetime) -> None:
        """Called for each held-out check-in once it is in the past. Leave it out to answer from training alone."""
        self.visits[user].append((place, time.hour))

    def recommend(self, query: wn.Query) -> dict[str, float]:
        """Scores by place, or else a list of places, best first."""
        when, scores = query.time or query.since, Counter[str]()
        for place, hour in self.visits[query.user]:
            is_near = when is not None and (hour - when.hour) % 24 in (23, 0, 1)
            scores[place] += 4 if is_near else 1
        return dict(scores)


if __name__ == "__main__":
    checkins = wn.read_checkins(sys.argv[1]) if sys.argv[1:] else wn.simulate_city(users=100, places=400, checkins=8000)
    print(wn.compare(checkins, [SameTimeOfDay(), "frequent", "nearby"], time_given=True))
