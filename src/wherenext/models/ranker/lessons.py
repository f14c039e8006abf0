"""Training rows: past check-ins asked for again, each with a weighted sample of its candidates."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.history.queries import Examples
from wherenext.history.world import World
from wherenext.jit import Array, tight
from wherenext.models.allowed import Allowed
from wherenext.models.ranker.candidates import Wish, describe
from wherenext.models.ranker.features import FAMILIAR, FIRST_GUESS, NAMES, OTHER
from wherenext.models.ranker.network import Network
from wherenext.models.ranker.priors import Priors
from wherenext.models.ranker.scratch import Rows
from wherenext.parallel import map_blocks

_BLOCK = 32
_ROWS_DRAWN = 14, 32  # about so many of a query's candidates, in each choice
_LEAST_CHANCE = 0.02, 0.03


class Lessons(NamedTuple):
    """A softmax over a query's rows, with `offsets` added to their scores, stands for one over all its candidates."""

    values: Array
    offsets: Array
    is_target: Array
    sizes: Array  # rows of each query

    @staticmethod
    def join(parts: "list[Lessons]") -> "Lessons | None":
        return Lessons(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def first_guess(choice: int) -> Network:
    return Network.blank(np.array([FIRST_GUESS[choice].get(name, 0) for name in NAMES]))


def softmax(scores: Array, starts: Array) -> Array:
    """Within each run of scores. `starts` ends with the end of the last."""
    sizes = np.diff(starts)
    odds = np.exp(scores - np.maximum.reduceat(scores, starts[:-1]).repeat(sizes))
    return odds / np.add.reduceat(odds, starts[:-1]).repeat(sizes)


def make_lessons(
    world: World, priors: Priors, examples: Examples, choice: int, seed: int, social: bool
) -> list[Lessons]:
    """A query whose target is familiar teaches nothing about the other places, and is left out of that choice."""

    def learn_from(block: slice) -> Lessons:
        queries, targets = examples.take(block)
        described = describe(world, priors, queries, Allowed(), Wish(choice == OTHER, 0, social))
        is_useful = np.ones(len(targets), bool) if choice == FAMILIAR else ~_find(described[FAMILIAR], targets)[1]
        return _sample(described[choice], targets, is_useful, choice, np.random.default_rng([seed, block.start]))

    return map_blocks(learn_from, len(examples.targets), _BLOCK) if len(examples.targets) else []


def _find(rows: Rows, targets: Array) -> tuple[Array, Array]:
    """Which rows are targets, and which queries have theirs listed. For the others, the first row is the target."""
    is_target = rows.places[: rows.starts[-1]] == targets.repeat(np.diff(rows.starts))
    is_listed = np.logical_or.reduceat(is_target, rows.starts[:-1])
    is_target[rows.starts[:-1]] = ~is_listed
    return is_target, is_listed


def _sample(rows: Rows, targets: Array, is_useful: Array, choice: int, random: np.random.Generator) -> Lessons:
    """Each row is kept with a known chance, which the offset undoes. The target is offset as if it had been drawn."""
    values, sizes, firsts = rows.values[: rows.starts[-1]], np.diff(rows.starts), rows.starts[:-1]
    guesses = first_guess(choice).scores(values)
    guesses[firsts] = -1e30
    chances = np.clip(_ROWS_DRAWN[choice] * softmax(0.7 * guesses, rows.starts), _LEAST_CHANCE[choice], 1)
    chances[firsts], is_target = 1, _find(rows, targets)[0]
    kept = (is_target | (random.random(len(values)) < chances)) & (is_useful & (sizes > 1)).repeat(sizes)
    kept_sizes = np.add.reduceat(kept.astype(np.int64), firsts)
    return Lessons(values[kept], -np.log(chances[kept]), is_target[kept], kept_sizes[kept_sizes > 0])


@tight
def softmax_loss(scores: Array, is_target: Array, sizes: Array, slope: Array, curve: Array) -> float:
    """The mean loss, with its first and second derivative in each score."""
    first, loss = 0, 0.0
    for query in range(len(sizes)):
        end, highest, total = first + sizes[query], -np.inf, 0.0
        for row in range(first, end):
            highest = max(highest, scores[row])
        for row in range(first, end):
            slope[row] = math.exp(np.float32(scores[row] - highest))
            total += slope[row]
        for row in range(first, end):
            chance = slope[row] / total
            slope[row], curve[row] = chance - is_target[row], chance * (1 - chance)
            if is_target[row]:
                loss -= math.log(chance + 1e-30)
        first = end
    return loss / len(sizes)
