"""How alike two times are, and how fast the past fades. All are cheap fractions between zero and one."""

import numpy as np

from wherenext.history.queries import DAY, HOUR
from wherenext.jit import Real, step


@step
def bell(distance: Real, width: float) -> np.float32:
    ratio = np.float32(distance) * np.float32(1 / width)
    spread = np.float32(1) + ratio * ratio
    return np.float32(1) / (spread * spread)


@step
def fade(age: Real, scale: float) -> np.float32:
    spread = np.float32(1) + np.float32(max(age, 0)) * np.float32(1 / scale)  # type: ignore[type-var]
    return np.float32(1) / (spread * spread)


@step
def hours_apart(local_time: int, other: int) -> np.float32:
    """Around the clock face, so twelve at most."""
    return np.float32(abs((local_time - other + DAY // 2) % DAY - DAY // 2) / HOUR)


@step
def day_of(local_time: int) -> int:
    """Days turn at four in the morning, so that a night out is one day."""
    return (local_time - 4 * HOUR) // DAY


@step
def is_weekend(day: int) -> bool:
    return (day + 3) % 7 >= 5
