"""The score that the trees start from: a power law in the features, bent by a few small neural networks.

Habits multiply and fade smoothly, which trees can only follow in many small steps.
"""

from typing import NamedTuple

import numpy as np

from wherenext.jit import Array
from wherenext.models.ranker.features import FLOORS
from wherenext.models.ranker.forest import is_shaped_like

# A float's bits, read as an integer, are a line through its base-two logarithm at each power of two.
_BITS_OF_ONE, _LOG_PER_BIT = np.int32(127 << 23), np.float32(np.log(2) / (1 << 23))
_LARGEST_WEIGHT = 1e6  # Three layers of larger ones could overflow.
_PATH_POINTS = np.array([0.2, 0.5, 0.8], np.float32)


def logarithms(values: Array, floors: Array = FLOORS) -> Array:
    """Within 0.06 of ln(value + floor), and the same on every machine."""
    bits = (values + floors).view(np.int32)
    bits -= _BITS_OF_ONE
    return np.multiply(bits, _LOG_PER_BIT, dtype=np.float32)


class Network(NamedTuple):
    """All but `powers` have a first axis of members, whose scores add up. With none, it is the power law alone."""

    powers: Array
    first: Array  # [member, feature, unit]
    first_bias: Array
    second: Array
    second_bias: Array
    last: Array

    @staticmethod
    def blank(powers: Array, members: int = 0, widths: tuple[int, int] = (1, 1)) -> "Network":
        shapes = (len(powers), widths[0]), (1, widths[0]), widths, (1, widths[1]), (widths[1],)
        return Network(powers.astype(np.float32), *(np.zeros((members, *shape), np.float32) for shape in shapes))

    def is_sound(self) -> bool:
        if self.powers.ndim != 1 or self.second.ndim != 3:
            return False
        blank = Network.blank(self.powers, len(self.first), self.second.shape[1:])
        return is_shaped_like(self, blank) and all(np.all(abs(array) < _LARGEST_WEIGHT) for array in self)

    def with_inputs(self, columns: Array, count: int) -> "Network":
        """The same network, reading its inputs from these columns out of `count`."""
        powers, first = np.zeros(count, np.float32), np.zeros((len(self.first), count, self.first.shape[2]), np.float32)
        powers[columns], first[:, columns] = self.powers, self.first
        return self._replace(powers=powers, first=first)

    def forward(self, inputs: Array) -> tuple[Array, Array, Array]:
        """The scores, and the two hidden layers."""
        lower = inputs @ self.first
        lower += self.first_bias
        upper = np.maximum(lower, 0, out=lower) @ self.second
        upper += self.second_bias
        bends = np.maximum(upper, 0, out=upper) @ self.last[:, :, None]
        return inputs @ self.powers + bends.sum(axis=(0, 2)), lower, upper

    def backward(self, slopes: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
        """From the slope of a loss in each score, its slopes in the sums that enter the two hidden layers."""
        at_upper = slopes[:, None] * self.last[:, None, :]
        at_upper *= upper > 0
        at_lower = at_upper @ self.second.mT
        at_lower *= lower > 0
        return at_lower, at_upper

    def scores(self, values: Array) -> Array:
        return self.forward(logarithms(values))[0]

    def contributions(self, values: Array, typical: Array) -> Array:
        """What each feature adds, against the mean of the `typical` rows (integrated gradients)."""
        start = logarithms(typical).mean(axis=0)
        steps = logarithms(values) - start
        _, lower, upper = self.forward((start + _PATH_POINTS[:, None, None] * steps).reshape(-1, len(start)))
        at_lower, _ = self.backward(np.ones(lower.shape[1], np.float32), lower, upper)
        slopes = (at_lower @ self.first.mT).sum(axis=0).reshape(len(_PATH_POINTS), *steps.shape).mean(axis=0)
        return steps * (slopes + self.powers)
