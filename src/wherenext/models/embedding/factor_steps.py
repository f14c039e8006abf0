"""The step kernel of the inner-product models: LTSCR's Algorithm 1, with the gradients of its eq. 11."""

from typing import Any, NamedTuple

import numpy as np

from wherenext.dataset.events import NONE
from wherenext.jit import Array, inline_kernel, kernel
from wherenext.models.embedding.neighbours import SimilarFriends
from wherenext.models.embedding.sampling import BlockPools, draw_place, has_pair, pool_size, pool_span
from wherenext.models.embedding.sgd import Table, assign, bpr_weight, descend, dot, thinned
from wherenext.models.simd import prefetch, stored, summed
from wherenext.week import SLOTS

WARP, BPR, SQUARED = range(3)
LOSSES = {"warp": WARP, "bpr": BPR, "squared": SQUARED}
_AHEAD = 2  # samples
_SPARE_DRAWS = 30  # A draw of the target does not count, but a pool may hold nothing else.


class Factors(NamedTuple):
    """A part that the model leaves out is an empty table. Tied places share one table for arrival and departure."""

    user: Table  # row `user * slots + slot`
    place: Table
    arrival: Table
    departure: Table
    transform: Table  # row `user * dim + axis`
    slot_popularity: Table  # row `place * SLOTS + slot`
    slots: int


class Objective(NamedTuple):
    loss: int
    max_draws: int
    shares: Array  # of the sequence, preference and slot popularity terms
    rank_weights: Array
    least_weight: np.float32  # see `thinned`
    avoided: Array  # a pair set of (user, place) that are never negatives
    social: np.float32
    similar: SimilarFriends
    friend_vectors: Array  # the rows of `user`, or a copy that no other thread writes to
    smoothing: Array  # [user, t]: γ times the similarity of slots t and t + 1; empty for none


@stored
def _add(total: Any, scale: Any, vector: Any) -> Any:
    return total + scale * vector


@stored
def _scale(out: Any, scale: Any, vector: Any) -> Any:
    return scale * vector


@stored
def _contrast(out: Any, push: Any, negative: Any, pull: Any, target: Any) -> Any:
    return push * negative - pull * target


@stored
def _add_pull(gradient: Any, strength: Any, own: Any, other: Any) -> Any:
    return gradient + strength * (own - other)


@summed
def _two_dots(taste: Any, place: Any, origin: Any, arrival: Any) -> Any:
    return taste * place + origin * arrival


@inline_kernel
def _score(factors: Factors, taste: Array, origin: Array, popularity_share: float, slot: int, place: int) -> float:
    vector = factors.place.rows[place]
    score = _two_dots(taste, vector, origin, factors.arrival.rows[place]) if len(origin) else dot(taste, vector)
    if len(factors.slot_popularity.rows):
        score += popularity_share * factors.slot_popularity.rows[place * SLOTS + slot, 0]
    return score


@kernel
def learn_factors(
    factors: Factors,
    objective: Objective,
    pools: BlockPools,
    samples: Array,
    drawn: Array,
    state: Array,
    scratch: Array,
) -> None:
    """`drawn` holds each sample's negative. It is empty under WARP, which looks for its own."""
    sequence_share, preference_share, popularity_share = objective.shares[0], objective.shares[1], objective.shares[2]
    dim, taste, avoided = scratch.shape[1], scratch[0], objective.avoided
    for index in range(len(samples)):
        _fetch_ahead(factors, samples, drawn, min(index + _AHEAD, len(samples) - 1))
        sample = samples[index]
        user, current, target, slot = sample["user"], sample["place"], sample["target"], sample["slot"]

        # A place's score is taste · V + origin · P, plus its popularity in the slot.
        _scale(taste, preference_share, factors.user.rows[_user_row(factors, user, slot)])
        origin = scratch[1, : factors.arrival.rows.shape[1] if current != NONE else 0]
        if current != NONE:
            departure = factors.departure.rows[current]
            _scale(origin, 0 if len(factors.transform.rows) else sequence_share, departure)
            if len(factors.transform.rows):
                for axis in range(dim):
                    row = factors.transform.rows[user * dim + axis]
                    _add(origin if len(origin) else taste, sequence_share * departure[axis], row)
            elif len(origin) == 0:
                _add(taste, sequence_share, departure)
        target_score = _score(factors, taste, origin, popularity_share, slot, target)

        negative = NONE
        if objective.loss == WARP:
            span, others, draws = pool_span(pools, sample["pool"]), pool_size(pools, sample["pool"]) - 1, 0
            _fetch_friends(factors, objective, user, slot)
            most = min(objective.max_draws or others, span[0] - 1)
            for _ in range(2 * most + _SPARE_DRAWS):
                if negative != NONE or draws >= most:
                    break
                place = draw_place(pools, span, state)
                drawn_at = state[0]  # A look at the next draw, which is then put back.
                _fetch_place(factors, draw_place(pools, span, state))
                state[0] = drawn_at
                if place != target:
                    draws += 1
                    violates = _score(factors, taste, origin, popularity_share, slot, place) > target_score - 1
                    if violates and not has_pair(avoided, user, place):
                        negative = place
            pull = push = objective.rank_weights[others // max(draws, 1)]
        else:
            negative = drawn[index]
            negative_score = _score(factors, taste, origin, popularity_share, slot, max(negative, 0))
            if objective.loss == BPR:
                pull = push = thinned(bpr_weight(target_score - negative_score), objective.least_weight, state)
                negative = NONE if pull < objective.least_weight else negative
            else:
                pull, push = np.float32(1 - target_score), np.float32(negative_score)
        if negative != NONE:
            _update(factors, objective, sample, negative, pull, push, taste, origin, scratch)


@kernel
def copy_users(factors: Factors, samples: Array, copy: Array) -> None:
    """Bring up to date, in a copy of the users' vectors, those that the samples touch."""
    for index in range(len(samples)):
        row = _user_row(factors, samples[index]["user"], samples[index]["slot"])
        assign(copy[row], factors.user.rows[row])


@inline_kernel
def _fetch_ahead(factors: Factors, samples: Array, drawn: Array, index: int) -> None:
    sample = samples[index]
    prefetch(factors.user.rows[_user_row(factors, sample["user"], sample["slot"])])
    prefetch(factors.departure.rows[max(sample["place"], 0)])
    _fetch_place(factors, sample["target"])
    if len(drawn):
        _fetch_place(factors, max(drawn[index], 0))


@inline_kernel
def _fetch_place(factors: Factors, place: int) -> None:
    prefetch(factors.place.rows[place])
    prefetch(factors.arrival.rows[place])


@inline_kernel
def _fetch_friends(factors: Factors, objective: Objective, user: int, slot: int) -> None:
    friends = objective.similar.friends[user]
    for index in range(len(friends)):
        if friends[index] != NONE:
            prefetch(objective.friend_vectors[_user_row(factors, friends[index], slot)])


@inline_kernel
def _user_row(factors: Factors, user: int, slot: int) -> int:
    return user * factors.slots + (slot if factors.slots > 1 else 0)


@inline_kernel
def _update(
    factors: Factors,
    objective: Objective,
    sample: Any,
    negative: int,
    pull: float,
    push: float,
    taste: Array,
    origin: Array,
    scratch: Array,
) -> None:
    """One step on a loss whose gradient is −pull in the target's score and +push in the negative's."""
    user, current, target, slot = sample["user"], sample["place"], sample["target"], sample["slot"]
    sequence_share, dim = objective.shares[0], len(taste)
    taste_gradient, user_gradient, departure_gradient = scratch[2], scratch[3], scratch[4]
    _contrast(taste_gradient, push, factors.place.rows[negative], pull, factors.place.rows[target])
    _scale(user_gradient, objective.shares[1], taste_gradient)
    _add_neighbours(factors, objective, user, slot, user_gradient)
    descend(factors.user, _user_row(factors, user, slot), 1, user_gradient)
    descend(factors.place, target, -pull, taste)
    descend(factors.place, negative, push, taste)

    gradient = scratch[5] if len(origin) else taste_gradient  # in whichever of the two holds the current place's term
    if len(origin):
        _contrast(gradient, push, factors.arrival.rows[negative], pull, factors.arrival.rows[target])
        descend(factors.arrival, target, -pull, origin)
        descend(factors.arrival, negative, push, origin)
    if current != NONE:
        for axis in range(dim if len(factors.transform.rows) else 0):
            departure_gradient[axis] = dot(factors.transform.rows[user * dim + axis], gradient)
            descend(
                factors.transform, user * dim + axis, sequence_share * factors.departure.rows[current, axis], gradient
            )
        descend(
            factors.departure, current, sequence_share, departure_gradient if len(factors.transform.rows) else gradient
        )
    if len(factors.slot_popularity.rows):
        descend(factors.slot_popularity, target * SLOTS + slot, -pull, objective.shares[2:])
        descend(factors.slot_popularity, negative * SLOTS + slot, push, objective.shares[2:])


@inline_kernel
def _add_neighbours(factors: Factors, objective: Objective, user: int, slot: int, gradient: Array) -> None:
    """Add the pulls toward similar friends and neighbouring slots, both held constant."""
    vectors, friends = factors.user.rows, objective.similar.friends[user]
    own = vectors[_user_row(factors, user, slot)]
    for index in range(len(friends)):
        if friends[index] == NONE:
            break
        strength = objective.social * objective.similar.shares[user, index]
        _add_pull(gradient, strength, own, objective.friend_vectors[_user_row(factors, friends[index], slot)])
    if len(objective.smoothing):
        before, after = (slot + SLOTS - 1) % SLOTS, (slot + 1) % SLOTS
        _add_pull(gradient, objective.smoothing[user, before], own, vectors[user * SLOTS + before])
        _add_pull(gradient, objective.smoothing[user, slot], own, vectors[user * SLOTS + after])
