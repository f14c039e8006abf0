"""A fixed prior against places that are a journey away.

A log of people who seldom travel cannot teach that. Without it, someone abroad is offered their places at home. It is
part of the score in training too, so a log with many journeys corrects it.
"""

import math

from wherenext.geo import FARTHEST_KM
from wherenext.jit import Array, kernel
from wherenext.models.ranker import columns as c

JOURNEY_KM = 200
_KM_AN_HOUR = 40  # by which that grows with the time until the visit, where it is given
_POWER = 5


@kernel
def add_travel_prior(values: Array, scores: Array) -> None:
    """`values` are the features of each score's candidate."""
    for row in range(len(scores)):
        km, speed = values[row, c.KM], values[row, c.SPEED]
        if JOURNEY_KM < km < FARTHEST_KM:
            reach = JOURNEY_KM + (_KM_AN_HOUR * km / speed if speed else 0)
            scores[row] -= _POWER * math.log(max(km / reach, 1))
