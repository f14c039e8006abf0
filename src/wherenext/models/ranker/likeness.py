"""How alike two times are, and how fast the past fades. All are cheap fractions between zero and one."""

import numpy as np

from wherenext.history.queries import DAY, HOUR
from wherenext.jit import Real, as_int, step

_AGES = 7 * DAY << 20  # Added to times so that they divide as unsigned numbers, which is much the quicker.


@step
def bell(distance: Real, width: float) -> Real:
    ratio = np.float32(distance) * np.float32(1 / width)
    spread = np.float32(1) + ratio * ratio
    return np.float32(1) / (spread * spread)


@step
def fade(age: Real, scale: float) -> Real:
    spread = np.float32(1) + np.float32(max(age, 0)) * np.float32(1 / scale)
    return np.float32(1) / (spread * spread)


@step
def hours_apart(local_time: int, other: int) -> np.float32:
    """Around the clock face, so twelve at most."""
    seconds = as_int(np.uint64(local_time - other + DAY // 2 + _AGES) % np.uint64(DAY))
    return np.float32(abs(seconds - DAY // 2)) * np.float32(1 / HOUR)


@step
def day_of(local_time: int) -> int:
    """Counted from a Monday long ago. Days turn at four in the morning, so that a night out is one day."""
    return as_int(np.uint64(local_time + 3 * DAY - 4 * HOUR + _AGES) // np.uint64(DAY))


@step
def is_weekend(day: int) -> bool:
    return bool(np.uint64(day) % np.uint64(7) >= np.uint64(5))
