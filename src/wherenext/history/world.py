"""All that a model may read: history, the places and the friendships."""

from typing import NamedTuple

import numpy as np

from wherenext.history.atlas import Atlas
from wherenext.history.lists import Lists
from wherenext.history.log import Log
from wherenext.jit import Array

# `point` is a unit vector, NaN where unknown. `order` is the rank of the place's id, which settles ties.
# `offered_from` is how many events must be known before the place is offered to people who have not been there.
SITE = np.dtype(
    [("point", "f8", 3), ("cell", "i4"), ("category", "i4"), ("order", "i4"), ("offered_from", "i4"), ("closed", "?")],
    align=True,
)


class World(NamedTuple):
    log: Log
    sites: Array
    friends: Lists
    atlas: Atlas
