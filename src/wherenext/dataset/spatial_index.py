"""A tree over the places, with which a search for near and popular ones can pass over nearly all the others."""

import math
from typing import NamedTuple

import numpy as np

from wherenext.dataset.events import NONE
from wherenext.geo import EARTH_KM
from wherenext.jit import Array, inline_kernel

LEAF = 16
NOWHERE_KM = 1e5  # each coordinate of a place that has none, which is then far from every other
_ROUNDING_KM = 0.002  # Boxes are in single precision.
_MOST_UNINDEXED = 1024
_POPULARITY_SPLITS = 6


class Tree(NamedTuple):
    """Node 1 is the root, node n has the children 2n and 2n + 1, and the second half of the nodes are leaves."""

    places: Array  # LEAF for each leaf, padded with NONE
    boxes: Array  # [node, 6]: the lowest and then the highest x, y and z of its places, in km
    most_visitors: Array  # an upper bound for each node, and after the nodes for each entry of `places`
    most_checkins: Array  # the same for each node, of the places that may be public; NONE where it has none
    unindexed: Array  # places added, moved or given another rule of privacy since the tree was built


class SpatialIndex:
    def __init__(self, points: Array, visitors: Array, checkins: Array) -> None:
        size = LEAF << (max(len(points) - 1, 0) // LEAF).bit_length()
        padded, counts = np.full((size, 3), np.nan, np.float32), np.full((2, size), NONE, np.int32)
        padded[: len(points)], counts[:, : len(points)] = in_km(points), (visitors, checkins)
        order = _split(padded, counts[0])
        padded, (visitors, checkins) = padded[order], counts[:, order]
        boxes = np.nan_to_num(np.hstack([_fold(np.fmin, padded), _fold(np.fmax, padded)]), nan=-NOWHERE_KM)
        most = np.r_[_fold(np.maximum, visitors), visitors], _fold(np.maximum, checkins)
        self.tree = Tree(np.where(order < len(points), order, NONE), boxes, *most, np.zeros(0, np.int32))
        self._position = np.empty(size, np.int32)
        self._position[order] = np.arange(size)
        self._position = self._position[: len(points)]

    @property
    def needs_rebuild(self) -> bool:
        """Every search reads all the unindexed places, so past a point it is cheaper to build again."""
        return len(self.tree.unindexed) > _MOST_UNINDEXED

    def unindex(self, place: int) -> None:
        if self.needs_rebuild:
            return
        if place < len(self._position):
            self.tree.places[self._position[place]] = NONE
        self.tree = self.tree._replace(unindexed=np.union1d(self.tree.unindexed, [place]).astype(np.int32))

    def note_visit(self, place: int, visitors: int, checkins: int) -> None:
        if place < len(self._position):
            tree, nodes, position = self.tree, len(self.tree.boxes), int(self._position[place])
            tree.most_visitors[nodes + position] = visitors
            for most, count in (tree.most_visitors, visitors), (tree.most_checkins, checkins):
                node = nodes // 2 + position // LEAF
                while node and most[node] < count:
                    most[node], node = count, node // 2


@inline_kernel
def km_to_box(tree: Tree, node: int, point: Array) -> float:
    """From a unit vector. No place of the node is nearer."""
    squared = 0.0
    for axis in range(3):
        at = EARTH_KM * point[axis]
        squared += max(tree.boxes[node, axis] - at, at - tree.boxes[node, 3 + axis], 0) ** 2
    return max(math.sqrt(squared) - _ROUNDING_KM, 0)


@inline_kernel
def km_across_box(tree: Tree, node: int, point: Array) -> float:
    """In a straight line, no place of the node is farther."""
    squared = 0.0
    for axis in range(3):
        at = EARTH_KM * point[axis]
        squared += max(at - tree.boxes[node, axis], tree.boxes[node, 3 + axis] - at) ** 2
    return math.sqrt(squared) + _ROUNDING_KM


def in_km(points: Array) -> Array:
    """Unit vectors as km from the Earth's centre. Straight lines between them stand in for distances."""
    return np.where(np.isnan(points), NOWHERE_KM, EARTH_KM * points).astype(np.float32)


def _fold(combine: np.ufunc, values: Array) -> Array:
    """Combine the values of each leaf, and then of each pair of nodes, up to the root."""
    levels = [values]
    while len(levels[-1]) > 1:
        levels.append(combine(levels[-1][::2], levels[-1][1::2]))
    return np.concatenate([levels[-1], *levels[: LEAF.bit_length() - 2 : -1]])


def _split(points: Array, visitors: Array) -> Array:
    """The order of a k-d tree. At first its last node is split by visitors, so that a node's places are alike in those.

    A bound is the busiest place's visitors at the nearest place's distance, and that keeps it tight.
    """
    order, columns = np.arange(len(points), dtype=np.int32), np.ascontiguousarray(points.T)
    for level in range((len(points) // LEAF).bit_length() - 1):
        nodes = order.reshape(1 << level, -1)
        sample = columns[:, nodes[:, :: max(1, nodes.shape[1] // 8)].T]
        widest = np.nan_to_num(np.fmax.reduce(sample, axis=1) - np.fmin.reduce(sample, axis=1)).argmax(axis=0)
        keys = columns[widest[:, None], nodes]
        if level < _POPULARITY_SPLITS:
            keys[-1] = visitors[nodes[-1]]
        order = np.take_along_axis(nodes, np.argpartition(keys, nodes.shape[1] // 2), axis=1).ravel()
    return order
