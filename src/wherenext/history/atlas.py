"""A tree over the places, with which a search for near and popular ones can pass over nearly all the others."""

from typing import NamedTuple

import numpy as np

from wherenext.history.log import NONE
from wherenext.jit import Array

LEAF = 16
_MOST_LOOSE = 1024


class Atlas(NamedTuple):
    """Node 1 is the root, node n has the children 2n and 2n + 1, and the second half of the nodes are leaves."""

    places: Array  # LEAF for each leaf, padded with NONE
    boxes: Array  # for each node, the lowest and then the highest coordinates of its points; NaN if it has none
    busiest: Array  # for each node, no fewer than the check-ins at any of its places
    loose: Array  # places added or moved since the tree was built


class GrowingAtlas:
    def __init__(self, points: Array, counts: Array) -> None:
        leaves = 1 << (max(len(points) - 1, 0) // LEAF).bit_length()
        order = np.argsort(_z_order(points), kind="stable")  # Places at one point are then read in order of memory.
        places = np.full(leaves * LEAF, NONE, np.int32)
        places[: len(order)] = order
        padded = np.full((leaves * LEAF, 3), np.nan)
        padded[: len(order)] = points[order]
        low, high = _fold(np.fmin, padded), _fold(np.fmax, padded)
        busiest = _fold(np.maximum, np.r_[counts[order], np.full(len(places) - len(order), NONE)].astype(np.int32))
        self.atlas = Atlas(places, np.hstack([low, high]), busiest, np.zeros(0, np.int32))
        self._position = np.empty(len(order), np.int32)
        self._position[order] = np.arange(len(order))

    @property
    def is_worn(self) -> bool:
        """Every search reads all the loose places, so past a point it is cheaper to build again."""
        return len(self.atlas.loose) > _MOST_LOOSE

    def loosen(self, place: int) -> None:
        if self.is_worn:
            return
        if place < len(self._position):
            self.atlas.places[self._position[place]] = NONE
        self.atlas = self.atlas._replace(loose=np.union1d(self.atlas.loose, [place]).astype(np.int32))

    def note_count(self, place: int, count: int) -> None:
        busiest = self.atlas.busiest
        node = len(busiest) // 2 + int(self._position[place]) // LEAF if place < len(self._position) else 0
        while node and busiest[node] < count:
            busiest[node], node = count, node // 2


def _fold(combine: np.ufunc, values: Array) -> Array:
    """Combine the values of each leaf, and then of each pair of nodes, up to the root."""
    levels = [values]
    while len(levels[-1]) > 1:
        levels.append(combine(levels[-1][::2], levels[-1][1::2]))
    return np.concatenate([levels[-1], *levels[: LEAF.bit_length() - 2 : -1]])


def _z_order(points: Array) -> Array:
    """Interleave the bits of the three coordinates, so that points that sort together lie together."""
    cells = ((np.nan_to_num(points, nan=1.0) + 1) * (2**20 - 1)).astype(np.uint64)
    for shift, mask in zip((32, 16, 8, 4, 2), _SPREADS, strict=True):
        cells = (cells | cells << np.uint64(shift)) & np.uint64(mask)
    return cells[:, 0] | cells[:, 1] << np.uint64(1) | cells[:, 2] << np.uint64(2)


_SPREADS = 0x1F00000000FFFF, 0x1F0000FF0000FF, 0x100F00F00F00F00F, 0x10C30C30C30C30C3, 0x1249249249249249
