"""The parts that every step kernel is built from: vector sums, step-size rules and losses."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.jit import Array, Real, step
from wherenext.models.settings import LearnedSettings

# Adagrad's first steps would all have full length however slight the gradient, without this much effort to start with.
_STARTING_EFFORT = 1e-4


class Table(NamedTuple):
    """Rows of weights, with the step rule and the regularisation that apply to them."""

    rows: Array
    effort: Array  # for each row, the sum of its past mean squared gradients; empty under plain SGD
    rate: np.float32
    decay: np.float32


def table(rows: Array, settings: LearnedSettings, decay: float) -> Table:
    effort = np.full(len(rows) if settings.step_rule == "adagrad" else 0, _STARTING_EFFORT, np.float32)
    return Table(rows, effort, np.float32(settings.learning_rate), np.float32(decay))


@step
def dot(left: Array, right: Array) -> np.float32:
    total = np.float32(0)
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@step
def subtract(left: Array, right: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = left[index] - right[index]


@step
def descend(table: Table, row: int, scale: Real, direction: Array) -> None:
    """Step one row against the gradient `scale * direction + decay * row`."""
    weights, rate, factor = table.rows[row], table.rate, np.float32(scale)
    if len(table.effort) and len(weights):
        squares = np.float32(0)
        for index in range(len(weights)):
            gradient = factor * direction[index] + table.decay * weights[index]
            squares += gradient * gradient
        table.effort[row] += squares / np.float32(len(weights))
        rate /= np.sqrt(table.effort[row])
    for index in range(len(weights)):
        weights[index] -= rate * (factor * direction[index] + table.decay * weights[index])


@step
def bpr_weight(margin: Real) -> np.float32:
    """1 − σ(margin): how fast the loss −log σ(margin) falls as the margin grows."""
    return np.float32(1) / (np.float32(1) + math.exp(np.float32(margin)))


def warp_weights(largest_rank: int) -> Array:
    """The harmonic numbers: WARP's weight for each estimated rank (LTSCR eq. 4)."""
    return np.r_[0, np.cumsum(1 / np.arange(1, largest_rank + 1))].astype(np.float32)
