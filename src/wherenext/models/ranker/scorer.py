"""The score of a candidate within one choice, and how it is fitted."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wherenext.jit import Array
from wherenext.models.base import Weights
from wherenext.models.ranker.boosting import grow_trees
from wherenext.models.ranker.descent import fit_network
from wherenext.models.ranker.features import FEATURES, NAMES
from wherenext.models.ranker.forest import Forest
from wherenext.models.ranker.lessons import Lessons, first_guess
from wherenext.models.ranker.network import Network
from wherenext.models.ranker.settings import RankerSettings

FEWEST_TO_LEARN = 150  # queries
FEWEST_FOR_TREES = 1000
_FEWEST_TO_STOP_ON = 150
_ROWS_A_BLOCK = 4096


class Scorer(NamedTuple):
    network: Network
    forest: Forest

    @staticmethod
    def read(weights: Weights, names: Sequence[str]) -> "Scorer":
        """`names` are the features in the order that the weights know them."""
        network = Network(*(weights[part] for part in Network._fields))
        forest = Forest(*(weights[part] for part in Forest._fields))
        if not set(names) <= set(NAMES):
            raise ValueError("it reads features that this version lacks (upgrading wherenext may help)")
        if not (network.is_sound() and forest.is_sound(len(names)) and len(network.powers) == len(names)):
            raise ValueError("its networks or trees are malformed")
        columns = np.array([NAMES.index(name) for name in names], np.int32)
        return Scorer(network.with_inputs(columns, len(NAMES)), forest._replace(features=columns[forest.features]))

    @property
    def weights(self) -> Weights:
        return self.network._asdict() | self.forest._asdict()

    def scores(self, values: Array) -> Array:
        return np.add(self.network.scores(values), self.forest.scores(values), dtype=float)

    def contributions(self, values: Array, typical: Array) -> Array:
        """What each feature adds to each row's score, against the `typical` rows."""
        from_trees = self.forest.contributions(values) - self.forest.contributions(typical).mean(axis=0)
        return self.network.contributions(values, typical) + from_trees


def _columns(settings: RankerSettings, choice: int) -> Array:
    return np.flatnonzero([choice in each.choices and each.group not in settings.left_out for each in FEATURES])


def smooth_part(
    settings: RankerSettings, choice: int, lessons: Lessons | None, seed: int, tick: Callable[[float], None]
) -> Network:
    """The networks, or with too little to learn from, the first guess."""
    columns = _columns(settings, choice)
    guess = Network.blank(first_guess(choice).powers[columns]).with_inputs(columns, len(NAMES))
    if lessons is None or len(lessons.sizes) < FEWEST_TO_LEARN or settings.networks == 0:
        return guess
    return fit_network(settings, guess, columns, lessons, seed, tick)


def add_trees(
    settings: RankerSettings,
    seed: int,
    choice: int,
    network: Network,
    lessons: Lessons | None,
    held_out: Lessons | None,
) -> Scorer:
    if lessons is None or len(lessons.sizes) < FEWEST_FOR_TREES or settings.trees == 0:
        return Scorer(network, Forest.of())

    def after_network(part: Lessons) -> Lessons:
        scores = map(network.scores, np.array_split(part.values, len(part.values) // _ROWS_A_BLOCK + 1))
        return part._replace(offsets=part.offsets + np.concatenate(list(scores)))

    checks = after_network(held_out) if held_out is not None and len(held_out.sizes) >= _FEWEST_TO_STOP_ON else None
    return Scorer(network, grow_trees(settings, _columns(settings, choice), after_network(lessons), checks, seed))
