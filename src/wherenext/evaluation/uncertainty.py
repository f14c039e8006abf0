"""Intervals and tests that resample users, since one person's queries are not independent."""

from collections.abc import Callable

import numpy as np

from wherenext.jit import Array

RESAMPLES = 2000
FEWEST_USERS = 20  # with fewer, resampling them gives intervals that are far too narrow
_WEIGHTS_AT_ONCE = 1 << 22


def user_totals(values: Array, users: Array) -> Array:
    """One row for each user who has a query: the sums of their rows of `values`."""
    _, compact = np.unique(users, return_inverse=True)
    return np.column_stack([np.bincount(compact, column) for column in values.T])


def _weighted_sums(totals: Array, draw: Callable[[np.random.Generator, int], Array]) -> Array:
    random, rows = np.random.default_rng(0), max(1, _WEIGHTS_AT_ONCE // len(totals))
    return np.vstack([draw(random, min(rows, RESAMPLES - done)) @ totals for done in range(0, RESAMPLES, rows)])


def interval(totals: Array, counts: Array) -> Array:
    """95% percentile bounds, low then high, of each column's sum over the sum of `counts`."""
    users = len(counts)

    def times_drawn(random: np.random.Generator, rows: int) -> Array:
        drawn = random.integers(users, size=(rows, users)) + users * np.arange(rows)[:, None]
        return np.bincount(drawn.ravel(), minlength=rows * users).reshape(rows, users)

    sums = _weighted_sums(np.column_stack([totals, counts]), times_drawn)
    return np.quantile(sums[:, :-1] / sums[:, -1:], [0.025, 0.975], axis=0)


def paired_p_value(differences: Array) -> float:
    """Two-sided: how often swapping the two models at random, user by user, gives as large a gap."""
    sums = _weighted_sums(
        differences[:, None], lambda random, rows: random.choice([-1.0, 1.0], (rows, len(differences)))
    )
    return float((1 + np.sum(np.abs(sums) >= abs(differences.sum()) - 1e-9)) / (1 + RESAMPLES))
