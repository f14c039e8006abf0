"""Scratch space for one query: small hash tables that give each place or person a slot."""

from typing import NamedTuple

import numpy as np

from wherenext.history.log import NONE
from wherenext.jit import Array, as_int, step, tight

MOST_ENTRIES = 4000
_BITS = 13


class Slots(NamedTuple):
    table: Array  # slot numbers, by the hash of their key
    keys: Array  # by slot
    used: Array  # one number: the slots in use

    @staticmethod
    def empty() -> "Slots":
        return Slots(np.empty(1 << _BITS, np.int16), np.empty(MOST_ENTRIES + 1, np.int32), np.zeros(1, np.int64))


@tight
def clear(slots: Slots) -> None:
    for position in range(len(slots.table)):
        slots.table[position] = NONE
    slots.used[0] = 0


@step
def _position(slots: Slots, key: int) -> int:
    position = (key * 2654435761 & 0xFFFFFFFF) >> (32 - _BITS)
    while slots.table[position] != NONE and slots.keys[slots.table[position]] != key:
        position = (position + 1) & ((1 << _BITS) - 1)
    return position


@step
def find(slots: Slots, key: int) -> int:
    return as_int(slots.table[_position(slots, key)])


@tight
def claim(slots: Slots, values: Array, key: int) -> int:
    """The key's slot. A new one has its row of `values` zeroed. When all are taken, a spare that nobody reads."""
    position = _position(slots, key)
    if slots.table[position] != NONE:
        return as_int(slots.table[position])
    slot = slots.used[0]
    for column in range(values.shape[1]):
        values[slot, column] = 0
    if slot < MOST_ENTRIES:
        slots.table[position], slots.keys[slot] = slot, key
        slots.used[0] += 1
    return slot
