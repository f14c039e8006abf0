"""Rank a sample of arriving check-ins before they are observed, by the model and by the `frequent` baseline."""

import random
from collections import Counter, deque
from time import monotonic, thread_time
from typing import Any

from wherenext.recommender.checkin import Checkin, local_time
from wherenext.recommender.recommender import Recommender
from wherenext.service.metrics import Metrics
from wherenext.store.quality import foresees

_RECENT = 2000
# With a slow model or a flood of check-ins, the sample is thinned to keep within these.
_SHARE_OF_TIME, _BURST_SECONDS = 0.05, 2.0


class LiveQuality:
    def __init__(self, share: float, metrics: Metrics) -> None:
        self._share, self._counters = share, metrics.sampled | metrics.hits
        self._recent: deque[list[str]] = deque(maxlen=_RECENT)
        self._seconds_left, self._counted_at = _BURST_SECONDS, monotonic()

    def start_again(self) -> None:
        self._recent.clear()

    def consider(self, model: Recommender, checkin: Checkin) -> None:
        if random.random() >= self._share:
            return
        earned, self._counted_at = _SHARE_OF_TIME * (monotonic() - self._counted_at), monotonic()
        self._seconds_left = min(self._seconds_left + earned, _BURST_SECONDS)
        if self._seconds_left > 0 or self._share == 1:
            started = thread_time()
            self._measure(model, checkin)
            self._seconds_left -= thread_time() - started

    def _measure(self, model: Recommender, checkin: Checkin) -> None:
        user, place, only = checkin.user, checkin.place, model.default_only
        time, last = local_time(checkin.seconds, checkin.seconds + checkin.utc_offset), model.visits(user, 1)
        if last and last[0].time >= time:  # A late or repeated check-in is not the next one.
            return
        is_ranked = bool(last) and (only != "new" or all(visit.place != place for visit in model.visits(user)))
        facts = {"all": True, "ranked": is_ranked, "new_person": not last, "new_place": not model.has_place(place)}
        for name, asked in {"served": model, "frequent": model.baseline()}.items() if is_ranked else ():
            facts[name] = foresees(asked, user, place, time, only)
        self._recent.append([name for name, holds in facts.items() if holds])
        for name in self._recent[-1]:
            self._counters[name].inc()

    def summary(self) -> dict[str, Any]:
        counts = Counter(name for facts in self._recent for name in facts)

        def share(part: str, whole: str) -> float | None:
            return counts[part] / counts[whole] if counts[whole] else None

        return {
            "sampled": counts["all"],
            "ranked": counts["ranked"],
            "hit_rate": share("served", "ranked"),
            "frequent_hit_rate": share("frequent", "ranked"),
            "new_people": share("new_person", "all"),
            "new_places": share("new_place", "all"),
        }
