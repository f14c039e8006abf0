"""Score rows with boosted trees.

A tree has 32 leaves at most, so the leaves that a row can still reach are the bits of one word. Every split is
tested, for many rows at once and with no branch; one that sends a row right rules out the leaves on its left. The
row ends in the first leaf that remains (QuickScorer; Lucchese et al., 2015).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wherenext.jit import Array, as_int, kernel

MOST_LEAVES = 32
_TILE = 256
_DE_BRUIJN = 0x077CB531  # Times a power of two, its top five bits differ for each power.


class Forest(NamedTuple):
    features: Array  # [tree, split]
    thresholds: Array
    leaves_under: Array  # [tree, side, split]: as bits; zero for a split that the tree does not have
    gains: Array  # [tree, side, split]: how far going that way moves the mean score
    leaf_values: Array  # [tree, the hash of the leaf's bit]

    @staticmethod
    def of(trees: Sequence[dict[str, Any]] = (), columns: Sequence[int] = ()) -> "Forest":
        """From LightGBM's dump of trees that were grown on these `columns` of the features."""
        splits = len(trees), MOST_LEAVES - 1
        sides = len(trees), 2, MOST_LEAVES - 1
        arrays = np.zeros(splits, "i4"), np.zeros(splits, "f4"), np.zeros(sides, "u4"), np.zeros(sides, "f4")
        forest = Forest(*arrays, np.zeros((len(trees), MOST_LEAVES), "f4"))
        for number, tree in enumerate(trees):
            _copy_node(forest, number, tree["tree_structure"], 0, columns)
        return forest

    def is_sound(self, feature_count: int) -> bool:
        blank = Forest.of([{"tree_structure": {"leaf_value": 0}}] * len(self.features))
        return is_shaped_like(self, blank) and bool(np.all((self.features >= 0) & (self.features < feature_count)))

    def scores(self, values: Array) -> Array:
        scores = np.empty(len(values), np.float32)
        _score(self, values, scores)
        return scores

    def contributions(self, values: Array) -> Array:
        """What each feature adds to each row's score. A row's sum differs from its score by one constant."""
        shares = np.zeros(values.shape)
        _follow_paths(self, values, shares)
        return shares


def is_shaped_like(arrays: Sequence[Array], blanks: Sequence[Array]) -> bool:
    return all(
        (array.shape, array.dtype) == (blank.shape, blank.dtype) and np.all(abs(array) < 1e12)
        for array, blank in zip(arrays, blanks, strict=True)
    )


def _copy_node(
    forest: Forest, tree: int, node: dict[str, Any], first: int, columns: Sequence[int]
) -> tuple[int, float, float]:
    """Returns how many leaves lie under the node, their weight, and their mean value. Leaves count from `first`."""
    if "leaf_value" in node:
        forest.leaf_values[tree, (_DE_BRUIJN << first & 0xFFFFFFFF) >> 27] = node["leaf_value"]
        return 1, max(node.get("leaf_weight", 0), 1e-9), node["leaf_value"]
    left = _copy_node(forest, tree, node["left_child"], first, columns)
    right = _copy_node(forest, tree, node["right_child"], first + left[0], columns)
    split, weight = first + left[0] - 1, left[1] + right[1]
    mean = (left[1] * left[2] + right[1] * right[2]) / weight
    threshold = np.float32(min(node["threshold"], 1e11))
    is_above = float(threshold) > node["threshold"]  # Rounding up would send one more value left.
    forest.thresholds[tree, split] = np.nextafter(threshold, np.float32(-np.inf)) if is_above else threshold
    forest.features[tree, split] = columns[node["split_feature"]]
    forest.leaves_under[tree, :, split] = (1 << left[0]) - 1 << first, (1 << right[0]) - 1 << first + left[0]
    forest.gains[tree, :, split] = left[2] - mean, right[2] - mean
    return left[0] + right[0], weight, mean


@kernel
def _score(forest: Forest, values: Array, scores: Array) -> None:
    tile = np.zeros((values.shape[1], _TILE), np.float32)
    reachable, totals = np.empty(_TILE, np.uint32), np.empty(_TILE, np.float32)
    for first in range(0, len(values), _TILE):
        count = min(_TILE, len(values) - first)
        lanes = (count + 31) // 32 * 32
        for row in range(count):
            for column in range(values.shape[1]):
                tile[column, row] = values[first + row, column]
        for row in range(lanes):
            totals[row] = 0
        for tree in range(len(forest.features)):
            for row in range(lanes):
                reachable[row] = 0xFFFFFFFF
            for split in range(MOST_LEAVES - 1):
                kept = np.uint32(~forest.leaves_under[tree, 0, split])
                if kept == 0xFFFFFFFF:
                    break
                column, threshold = forest.features[tree, split], forest.thresholds[tree, split]
                for row in range(lanes):
                    reachable[row] &= kept if tile[column, row] > threshold else np.uint32(0xFFFFFFFF)
            for row in range(count):
                lowest = np.uint32(reachable[row] & np.uint32(-reachable[row]))
                totals[row] += forest.leaf_values[tree, np.uint32(lowest * np.uint32(_DE_BRUIJN)) >> np.uint32(27)]
        for row in range(count):
            scores[first + row] = totals[row]


@kernel
def _follow_paths(forest: Forest, values: Array, shares: Array) -> None:
    """Credit each split on a row's way down with the change that it makes to the mean score (Saabas, 2014)."""
    for row in range(len(values)):
        for tree in range(len(forest.features)):
            under, reachable = forest.leaves_under[tree], 0xFFFFFFFF
            for split in range(MOST_LEAVES - 1):
                goes_right = values[row, forest.features[tree, split]] > forest.thresholds[tree, split]
                reachable &= ~(as_int(under[0, split]) * goes_right)
            leaf = reachable & -reachable
            for split in range(MOST_LEAVES - 1):
                if leaf & (under[0, split] | under[1, split]):
                    side = int(leaf & under[1, split] != 0)
                    shares[row, forest.features[tree, split]] += forest.gains[tree, side, split]
