"""Train the networks of one choice, each on its own thread, with AdamW on the softmax loss."""

from collections.abc import Callable

import numpy as np

from wherenext.jit import Array, tight
from wherenext.models.ranker.features import FLOORS, NAMES
from wherenext.models.ranker.lessons import Lessons, softmax_loss
from wherenext.models.ranker.network import Network, logarithms
from wherenext.models.ranker.settings import RankerSettings
from wherenext.parallel import map_blocks, serial_blas, stop_if_abandoned

_WIDTHS = 96, 48
_RATE = 0.008
_STEPS_AN_EPOCH, _SMALLEST_BATCH = 200, 64
_WARM_UP_STEPS = 20
_STEPS_A_CALL = 100  # between reports of progress


class _Member:
    """One network on standardised inputs. It learns what to add to the offsets, and decays toward adding nothing."""

    def __init__(self, inputs: Array, lessons: Lessons, epochs: int, decay: float, seed: list[int]) -> None:
        self.inputs, self.lessons, self.random = inputs, lessons, np.random.default_rng(seed)
        self.network = Network.blank(np.zeros(inputs.shape[1]), 1, _WIDTHS)
        for layer in self.network.first, self.network.second:
            layer[:] = self.random.standard_normal(layer.shape) / np.sqrt(layer.shape[1])
        self.moments = [np.zeros((2, array.size), np.float32) for array in self.network]
        count, self.starts = len(lessons.sizes), np.cumsum(lessons.sizes) - lessons.sizes
        steps = max(1, min(_STEPS_AN_EPOCH, count // _SMALLEST_BATCH))
        self.batches = [part for _ in range(epochs) for part in np.array_split(self.random.permutation(count), steps)]
        self.decay = min(decay / (_RATE * steps), 0.2 / _RATE)

    def learn(self, steps: range) -> None:
        for number in steps:
            stop_if_abandoned()
            rate = _RATE * min(1, (number + 1) / _WARM_UP_STEPS) * (1 - number / len(self.batches))
            for weights, slope, moments in zip(
                self.network, self._slopes(self.batches[number]), self.moments, strict=True
            ):
                _adam_step(weights.ravel(), slope.ravel(), moments, rate, self.decay, number + 1)

    def _slopes(self, queries: Array) -> tuple[Array, ...]:
        sizes = self.lessons.sizes[queries]
        rows = np.repeat(self.starts[queries] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        inputs, slopes = self.inputs.take(rows, axis=0), np.empty((2, len(rows)), np.float32)
        scores, lower, upper = self.network.forward(inputs)
        scores = np.add(scores, self.lessons.offsets[rows], dtype=float)
        softmax_loss(scores, self.lessons.is_target[rows], sizes, slopes[0], slopes[1])
        slope, ones = slopes[0] / np.float32(len(queries)), np.ones(len(rows), np.float32)
        at_lower, at_upper = self.network.backward(slope, lower, upper)
        return slope @ inputs, inputs.T @ at_lower, ones @ at_lower, lower.mT @ at_upper, ones @ at_upper, slope @ upper


def fit_network(
    settings: RankerSettings, guess: Network, columns: Array, lessons: Lessons, seed: int, tick: Callable[[float], None]
) -> Network:
    """The mean of several, added to the first guess. `tick` is told the share done."""
    inputs = logarithms(lessons.values.take(columns, axis=1), FLOORS[columns])
    sample = inputs[:: len(inputs) // 50_000 + 1]
    centre, spread = sample.mean(axis=0, dtype=float), sample.std(axis=0, dtype=float)
    # A feature that never varied must not start to count when it later does.
    scale = np.where(spread > 1e-4, 1 / (spread + 0.05), 0).astype(np.float32)
    with serial_blas():
        guided = lessons._replace(offsets=lessons.offsets + inputs @ guess.powers[columns])
        inputs -= centre.astype(np.float32)
        inputs *= scale
        members = [
            _Member(inputs, guided, settings.epochs, settings.decay, [seed, n]) for n in range(settings.networks)
        ]
        count = len(members[0].batches)
        for first in range(0, count, _STEPS_A_CALL):
            tick(first / count)
            steps = range(first, min(first + _STEPS_A_CALL, count))
            map_blocks(lambda one, steps=steps: members[one.start].learn(steps), len(members), 1)  # type: ignore[misc]
        joined = Network(*map(np.concatenate, zip(*(member.network for member in members), strict=True)))
        first_layer = joined.first * scale[:, None]
        return joined._replace(
            powers=guess.powers[columns] + scale * joined.powers.reshape(len(members), -1).mean(axis=0),
            first=first_layer,
            first_bias=(joined.first_bias - centre[None] @ first_layer).astype(np.float32),
            last=joined.last / np.float32(len(members)),
        ).with_inputs(columns, len(NAMES))


@tight
def _adam_step(weights: Array, slopes: Array, moments: Array, rate: float, decay: float, number: int) -> None:
    unbias = np.float32(1 / (1 - 0.99**number))
    for index in range(len(weights)):
        moments[0, index] += np.float32(0.1) * (slopes[index] - moments[0, index])
        moments[1, index] += np.float32(0.01) * (slopes[index] * slopes[index] - moments[1, index])
        change = moments[0, index] / (np.sqrt(moments[1, index] * unbias) + np.float32(1e-7))
        weights[index] -= np.float32(rate) * (change + np.float32(decay) * weights[index])
        # A unit that never fires decays forever, and arithmetic on the tiniest floats is slow.
        if abs(weights[index]) + abs(moments[0, index]) < 1e-15:
            weights[index], moments[0, index] = 0, 0
