"""What is known of a candidate. Every feature is zero or more, and zero where it cannot be measured.

A model file names the features that it reads, so a feature may be added but never renamed or redefined.
"""

from typing import NamedTuple

import numpy as np

FAMILIAR, OTHER = range(2)  # the two choices: among the user's recent places, and among all the rest


class Feature(NamedTuple):
    name: str
    group: str
    floor: float  # added before the logarithm is taken
    choices: tuple[int, ...]


def _features(group: str, floor: float, names: str, *choices: int) -> list[Feature]:
    return [Feature(name, group, floor, choices or (FAMILIAR, OTHER)) for name in names.split()]


# Sums over the user's own visits, each weighted by how like the query its circumstances were.
_OWN_EVIDENCE = [
    *_features("frequency", 0.003, "habit", FAMILIAR),
    *_features("recency", 0.003, "last_day last_week last_steps", FAMILIAR),
    *_features("hour", 0.003, "at_minute at_hour at_daypart at_daytype_hour at_hour_lately soon", FAMILIAR),
    *_features("hour", 0.003, "from_hour from_daytype_hour", FAMILIAR),
    *_features("weekday", 0.003, "at_weekday_hour on_weekday", FAMILIAR),
    *_features("sequence", 0.01, "after_here after_here_lately after_here_at_hour after_here_from_hour", FAMILIAR),
    *_features("sequence", 0.01, "after_here_gap after_both before_here soon_after_here", FAMILIAR),
    *_features("sequence", 0.01, "after_near after_category same_outing", FAMILIAR),
    *_features("gap", 0.003, "like_gap like_gap_at_hour like_gap_near", FAMILIAR),
]
# Sums over other people's visits.
_VOTES = [
    *_features("crowd", 0.003, "crowd_next crowd_next_soon crowd_later crowd_before crowd_area"),
    *_features("social", 0.003, "friends friends_lately companions alike"),
]
_OTHER_SHARES = [
    *_features("distance", 1e-5, "closeness gravity"),
    *_features("embeddings", 1e-5, "meap_t ltscr"),
]
_PLAIN = [
    *_features("frequency", 0.5, "visits hours_since_first usual_interval", FAMILIAR),
    *_features("recency", 0.3, "steps_since places_since hours_since last_interval overdue visits_today", FAMILIAR),
    *_features("recency", 0.03, "twice_a_day", FAMILIAR),
    *_features("hour", 0.03, "hour_fit nearest_minute last_hour_offset", FAMILIAR),
    *_features("sequence", 0.3, "moves_here steps_since_move", FAMILIAR),
    *_features("gap", 0.03, "gap_ratio move_gap_offset", FAMILIAR),
    *_features("distance", 0.03, "km km_from_previous speed"),
    *_features("territory", 0.03, "km_from_base km_from_own"),
    *_features("territory", 0.001, "own_block own_district own_area_now"),
    *_features("popularity", 0.5, "checkins visitors checkins_today checkins_week checkins_month age_days"),
    *_features("popularity", 0.1, "hours_idle loyalty"),
    *_features("popularity", 0.03, "busy_hour busy_daypart busy_daytype"),
    *_features("social", 0.003, "company_now"),
    *_features("category", 0.003, "category_habit category_at_hour category_after category_crowd"),
    *_features("category", 0.03, "category_hour_lift category_after_lift category_loyalty same_category"),
    *_features("category", 0.3, "category_hours_since"),
]
# The same for every candidate of a query. `is_rest` marks the row that stands for all that is not listed.
_CONTEXT = [
    *_features("context", 0.03, "gap_hours previous_gap_hours usual_gap_hours here_km_from_base"),
    *_features("context", 1, "hour weekday trail_length familiar_places visits_here checkins_here outing_length"),
    *_features("context", 1, "hours_from_noon hours_from_dusk weekend is_rest"),
]

FEATURES = [*_OWN_EVIDENCE, *_VOTES, *_OTHER_SHARES, *_PLAIN, *_CONTEXT]
NAMES = [feature.name for feature in FEATURES]
GROUPS = list(dict.fromkeys(feature.group for feature in FEATURES))
FLOORS = np.array([feature.floor for feature in FEATURES], np.float32)
ROW = np.dtype([(name, "f4") for name in NAMES])
VOTES = np.dtype([(name, "f4") for name in (*(feature.name for feature in _VOTES), "company_now")])

# Column ranges. Everything before SHARES_END is divided by its total over the query's candidates.
EVIDENCE_END = len(_OWN_EVIDENCE)
SHARES_END = EVIDENCE_END + len(_VOTES) + len(_OTHER_SHARES)
CONTEXT_START = len(FEATURES) - len(_CONTEXT)

# What is believed before any training: a power of each of a few features. With too little data, it is the model.
FIRST_GUESS = (
    {"habit": 0.5, "at_daypart": 0.2, "after_here": 0.5, "last_week": 0.1},
    {"gravity": 0.6, "crowd_next": 0.4, "own_district": 0.2, "friends": 0.2, "category_habit": 0.1},
)
