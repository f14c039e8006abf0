"""The working memory of a query, and the limits that keep its cost the same for any size of history."""

from typing import NamedTuple

import numpy as np

from wherenext.jit import Array
from wherenext.models.ranker.features import ROW, VOTES
from wherenext.models.ranker.tally import MOST_ENTRIES, Slots

RECENT_VISITS = 600  # of the user's own, that a query reads
MOST_FAMILIAR = 150  # distinct places among those visits
MOST_OTHERS = 200  # candidates beside them
LANDMARKS = 32  # familiar places that stand for where the user spends their time
CATEGORY_SLOTS = 1024

# For each familiar place: where its visits lie in the trail, and running sums.
FAMILIAR_FACTS = np.dtype(
    [("newest", "i4"), ("oldest", "i4"), ("km", "f4"), ("just_seen", "f4"), ("log_gaps", "f4"), ("seen_on", "i4")]
)
CATEGORY_FACTS = np.dtype([(name, "f4") for name in ("habit", "at_hour", "after", "crowd", "hours_since")])


class Rows(NamedTuple):
    """The candidates of many queries, end to end. Each query's first row stands for every place not listed."""

    values: Array  # one column a feature
    named: Array  # the same memory, as records
    places: Array
    starts: Array  # of each query's rows, and the end of the last
    listed_ends: Array  # where each query's usual candidates end, and those that only its filters call for begin

    @staticmethod
    def empty(queries: int, most_rows: int) -> "Rows":
        values = np.empty((queries * most_rows, len(ROW.names or ())), np.float32)
        starts = np.zeros(queries + 1, np.int64)
        return Rows(values, values.view(ROW)[:, 0], np.empty(len(values), np.int32), starts, starts[1:].copy())


class Scratch(NamedTuple):
    places: Slots  # the familiar places take the first slots
    vote_values: Array
    votes: Array  # the same memory, as records
    people: Slots
    ties: Array  # for each person: how often they were out with the user, and how alike their places are
    visit_slots: Array  # of the user's recent visits, newest first
    familiar: Array
    categories: Array
    landmarks: Array  # rows of x, y and z in km, weight, weight at this hour, and a spare
    evidence_values: Array  # two rows: one visit's evidence, and totals
    evidence: Array
    best_places: Array
    best_scores: Array
    stack: Array  # nodes that a search has yet to visit
    bounds: Array  # the most that each of them could offer
    origin: Array  # the point from which a search measures

    @staticmethod
    def empty(most_found: int) -> "Scratch":
        votes = np.empty((MOST_ENTRIES + 1, len(VOTES.names or ())), np.float32)
        evidence, found = np.zeros((2, len(ROW.names or ())), np.float32), max(most_found, MOST_OTHERS)
        return Scratch(
            Slots.empty(),
            votes,
            votes.view(VOTES)[:, 0],
            Slots.empty(),
            np.empty((MOST_ENTRIES + 1, 2), np.float32),
            np.empty(RECENT_VISITS + 2, np.int32),
            np.empty(MOST_FAMILIAR, FAMILIAR_FACTS),
            np.empty(CATEGORY_SLOTS, CATEGORY_FACTS),
            np.empty((6, LANDMARKS), np.float32),
            evidence,
            evidence.view(ROW)[:, 0],
            np.empty(found, np.int32),
            np.empty(found),
            np.empty(64, np.int64),
            np.empty(64),
            np.empty(3),
        )
