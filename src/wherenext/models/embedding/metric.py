"""Metric embeddings: MEAP-T (Ying et al., eq. 5), and MEAP and PRME, which leave parts of it out."""

from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from wherenext.dataset.events import NONE
from wherenext.dataset.queries import Examples
from wherenext.jit import Array, Real, allocating_kernel, inline_kernel, kernel
from wherenext.models.base import Shapes, Task, TrainingReport, Weights
from wherenext.models.embedding.base import EmbeddingModel
from wherenext.models.embedding.sampling import (
    BlockPools,
    draw_negatives,
    every_place,
    make_samples,
    mixed_with_popular,
    visited_pairs,
)
from wherenext.models.embedding.schedule import Learn, Learner
from wherenext.models.embedding.sgd import (
    Table,
    assign,
    average,
    bpr_weight,
    descend,
    dot,
    least_weight,
    own_copy,
    subtract,
    table,
    thinned,
)
from wherenext.models.settings import LearnedSettings
from wherenext.models.simd import prefetch
from wherenext.parallel import serial_blas
from wherenext.week import HOUR, SLOTS, slot_of

_COMMON = "left", "right", "slot"  # Every lane needs these, so each has a copy, and a round ends with their mean.
_AHEAD = 4  # samples
_FEWEST_PLACES_TO_MIX = 10_000  # Among fewer, even draws find the much-visited places, and more would sink them.


class MetricSettings(LearnedSettings):
    tau_hours: float = Field(6, gt=0, description="τ: the longest gap over which the current place matters")
    gate: bool = Field(True, description="leave the sequence term out of scores past τ, as training always does")
    projections: bool = Field(True, description="learn L and R, which make transitions asymmetric")
    time_space: bool = Field(True, description="learn the time space and the place bias")
    preference_weight: float = Field(1, ge=0, le=1000, description="weight of the preference distance within τ")
    sequence_weight: float = Field(1, ge=0, le=1000, description="weight of the sequence distance")
    negatives: Literal["unvisited", "any", "mixed"] = Field(
        "any", description="which places serve as negatives; unless set, mixed on large data"
    )
    batch: int = Field(256, ge=1, le=16_384, description="samples whose sequence updates are made together")
    projection_rate: float = Field(0.01, gt=0, description="learning rate of L and R, as a share of learning_rate")
    reg_preference: float = Field(1e-4, ge=0, description="λ_P")
    reg_sequence: float = Field(1e-5, ge=0, description="λ_S")
    reg_projection: float = Field(1e-5, ge=0, description="λ_A")
    reg_time: float = Field(0.1, ge=0, description="λ_T")
    reg_bias: float = Field(1e-4, ge=0, description="λ_β")


class _Spaces(NamedTuple):
    """A part that the model leaves out is a table of width zero."""

    user: Table
    place: Table
    sequence: Table
    left: Table
    right: Table
    slot: Table
    place_time: Table
    bias: Table
    preference_weight: np.float32
    sequence_weight: np.float32
    least_weight: np.float32  # see `thinned`


class MetricModel(EmbeddingModel):
    Settings = MetricSettings
    settings: MetricSettings

    @classmethod
    def fit(cls, settings: MetricSettings, task: Task) -> tuple[Self, TrainingReport]:
        if "negatives" not in settings.model_fields_set and len(task.view.sites) >= _FEWEST_PLACES_TO_MIX:
            settings = settings.model_copy(update={"negatives": "mixed"})
        return super().fit(settings, task)

    @classmethod
    def shapes(cls, settings: MetricSettings, user_count: int, place_count: int) -> Shapes:
        dim, time_dim, side = settings.dim, settings.dim * settings.time_space, settings.dim * settings.projections
        return {
            "user": (user_count, dim),
            "place": (place_count, dim),
            "sequence": (place_count, dim),
            "left": (side, side),
            "right": (side, side),
            "slot": (SLOTS, time_dim),
            "place_time": (place_count, time_dim),
            "bias": (place_count, int(settings.time_space)),
        }

    @classmethod
    def learner(cls, settings: MetricSettings, task: Task, examples: Examples, weights: Weights) -> Learner:
        for name in "left", "right":
            weights[name][:] = np.eye(len(weights[name]))
        spaces = bind_spaces(settings, weights)
        avoided = visited_pairs(examples, settings.negatives == "unvisited")
        samples = make_samples(
            examples, slot_of(examples.queries["local_now"]), _within_tau(settings, examples.queries)
        )
        pools = every_place(len(task.view.sites))
        pools = mixed_with_popular(pools, examples.targets) if settings.negatives == "mixed" else pools
        lanes = [spaces]

        def learn(own: _Spaces, samples: Array, pools: BlockPools, state: Array) -> None:
            learn_batches(own, samples, draw_negatives(pools, avoided, samples, state), settings.batch, state)

        def steps(count: int) -> list[Learn]:
            for _ in range(1, count):
                copies: dict[str, Any] = {name: own_copy(getattr(spaces, name)) for name in _COMMON}
                lanes.append(spaces._replace(**copies))
            return [partial(learn, own) for own in lanes]

        def merge() -> None:
            for name in _COMMON:
                average([getattr(own, name) for own in lanes])

        return Learner(samples, pools, steps, settings.dim * (20 + settings.dim * settings.projections), merge)

    def place_vectors(self) -> Array:
        """−‖x − q‖² ranks as 2q·x − ‖x‖², so each space gives its points and a column of their squared lengths."""
        arrivals = self._projected(self.weights["sequence"], "left")
        spaces = self.weights["place"], arrivals, self.weights["place_time"]
        lengths = np.stack([np.einsum("pd,pd->p", points, points) for points in spaces], axis=1)
        lengths[:, 2] += self.weights["bias"].sum(axis=1)
        return np.hstack([*spaces, lengths, np.ones((len(lengths), 1), np.float32)])

    def query_vectors(self, queries: Array) -> Array:
        settings = self.settings
        linked = self.has_context(queries) & (_within_tau(settings, queries) | (not settings.gate))
        shares = np.where(linked[:, None], [settings.preference_weight, settings.sequence_weight, 1], [1, 0, 1])
        shares = shares.astype(np.float32)
        points = (
            self.weights["user"][queries["user"]],
            self._projected(self.context_rows("sequence", queries), "right"),
            self.weights["slot"][slot_of(queries["local_now"])],
        )
        weighted = [point * shares[:, space, None] for space, point in enumerate(points)]
        own_length = np.einsum("qd,qd->q", np.hstack(weighted), np.hstack(points))
        return np.hstack([2 * np.hstack(weighted), -shares, -own_length[:, None]])

    def _projected(self, points: Array, side: str) -> Array:
        if not self.settings.projections:
            return points
        with serial_blas():  # Its rounding would otherwise vary with the thread count.
            return points @ self.weights[side].T


def _within_tau(settings: MetricSettings, queries: Array) -> Array:
    return queries["now"] - queries["since"] <= settings.tau_hours * HOUR


def bind_spaces(settings: MetricSettings, weights: Weights) -> _Spaces:
    """The paper's penalty is λ‖Θ‖², so each table decays by 2λ."""
    penalties = {
        "user": settings.reg_preference,
        "place": settings.reg_preference,
        "sequence": settings.reg_sequence,
        "left": settings.reg_projection,
        "right": settings.reg_projection,
        "slot": settings.reg_time,
        "place_time": settings.reg_time,
        "bias": settings.reg_bias,
    }
    rates = dict.fromkeys(["left", "right"], settings.projection_rate)
    tables = {name: table(weights[name], settings, 2 * each, rates.get(name, 1)) for name, each in penalties.items()}
    return _Spaces(
        **tables,
        preference_weight=np.float32(settings.preference_weight),
        sequence_weight=np.float32(settings.sequence_weight),
        least_weight=least_weight(settings),
    )


@allocating_kernel
def learn_batches(spaces: _Spaces, samples: Array, negatives: Array, batch: int, state: Array) -> None:
    """Algorithm 1. The products with L and R, nearly all of its cost, are made for a batch at a time."""
    dim, projected = spaces.sequence.rows.shape[1], len(spaces.left.rows) > 0
    scratch, change = np.empty((7, dim), np.float32), np.empty((dim, dim), np.float32)
    rows, kept = np.empty(3 * batch, np.int32), np.empty(batch, np.int32)
    points, images = np.empty((3 * batch, dim), np.float32), np.empty((3 * batch, dim), np.float32)
    for first in range(0, len(samples), batch):
        part, drawn = samples[first : first + batch], negatives[first : first + batch]
        linked = _gather(spaces.sequence.rows, part, drawn, rows, points)
        if projected and linked:
            np.dot(points[:linked], spaces.right.rows.T, images[:linked])
            np.dot(points[linked : 3 * linked], spaces.left.rows.T, images[linked : 3 * linked])
        stepped = _learn_samples(spaces, part, drawn, images if projected else points, linked, state, scratch, kept)
        _compact(rows, points, images, linked, kept[:stepped])
        if projected and stepped:
            for side, low, high in (spaces.right, 0, stepped), (spaces.left, stepped, 3 * stepped):
                np.dot(images[low:high].T, points[low:high], change)
                np.dot(images[low:high], side.rows, points[low:high])
                _descend_matrix(
                    Table(side.rows, side.squared_gradients, side.rate, np.float32(side.decay * stepped)), change
                )
        _descend_rows(spaces.sequence, rows[: 3 * stepped], points)


@kernel
def _compact(rows: Array, points: Array, images: Array, linked: int, kept: Array) -> None:
    """Close up each of the three parts that `_gather` made, leaving only the kept positions."""
    for part in range(3 if len(kept) < linked else 0):
        for index in range(len(kept)):
            source, position = part * linked + kept[index], part * len(kept) + index
            rows[position] = rows[source]
            assign(points[position], points[source])
            assign(images[position], images[source])


@kernel
def _gather(sequence: Array, samples: Array, negatives: Array, rows: Array, points: Array) -> int:
    """Copy out the points of the linked samples: all current places, then all targets, then all negatives."""
    linked = 0
    for index in range(len(samples)):
        linked += samples[index]["place"] != NONE and negatives[index] != NONE
    position = 0
    for index in range(len(samples)):
        if samples[index]["place"] != NONE and negatives[index] != NONE:
            rows[position], rows[linked + position] = samples[index]["place"], samples[index]["target"]
            rows[2 * linked + position] = negatives[index]
            position += 1
    for position in range(3 * linked):
        prefetch(sequence[rows[min(position + _AHEAD, 3 * linked - 1)]])
        assign(points[position], sequence[rows[position]])
    return linked


@kernel
def _learn_samples(
    spaces: _Spaces,
    samples: Array,
    negatives: Array,
    images: Array,
    linked: int,
    state: Array,
    scratch: Array,
    kept: Array,
) -> int:
    """Update all but the sequence space, and replace each of the `images` by the loss's gradient there.

    Returns how many linked samples took a step, and lists their positions in `kept`.
    """
    time_dim, position, stepped = spaces.slot.rows.shape[1], -1, 0
    to_target, to_negative = scratch[0], scratch[1]
    time_to_target, time_to_negative = scratch[2, :time_dim], scratch[3, :time_dim]
    next_to_target, next_to_negative, between = scratch[4], scratch[5], scratch[6]
    for index in range(len(samples)):
        ahead = min(index + _AHEAD, len(samples) - 1)
        _fetch(spaces, samples[ahead], max(negatives[ahead], 0))
        sample, negative = samples[index], negatives[index]
        if negative == NONE:
            continue
        user, target, slot, is_linked = sample["user"], sample["target"], sample["slot"], sample["place"] != NONE
        share = spaces.preference_weight if is_linked else np.float32(1)
        margin = share * _lead(spaces.user.rows[user], spaces.place.rows, target, negative, to_target, to_negative)
        if time_dim:
            slot_point, places = spaces.slot.rows[slot], spaces.place_time.rows
            margin += _lead(slot_point, places, target, negative, time_to_target, time_to_negative)
            margin += spaces.bias.rows[negative, 0] - spaces.bias.rows[target, 0]
        if is_linked:
            position += 1
            pair = linked + position, 2 * linked + position
            margin += spaces.sequence_weight * _lead(images[position], images, *pair, next_to_target, next_to_negative)

        weight = thinned(bpr_weight(margin), spaces.least_weight, state)
        if weight < spaces.least_weight:
            continue
        _pull(spaces.user, user, spaces.place, target, negative, 2 * weight * share, to_target, to_negative, between)
        if time_dim:
            offsets = time_to_target, time_to_negative, between
            _pull(spaces.slot, slot, spaces.place_time, target, negative, 2 * weight, *offsets)
            between[0] = 1
            descend(spaces.bias, target, weight, between)
            descend(spaces.bias, negative, -weight, between)
        if is_linked:
            scale = np.float32(2) * weight * spaces.sequence_weight
            at_current, at_target = images[position], images[linked + position]
            at_negative = images[2 * linked + position]
            for axis in range(len(at_current)):
                at_target[axis], at_negative[axis] = scale * next_to_target[axis], -scale * next_to_negative[axis]
                at_current[axis] = scale * (next_to_negative[axis] - next_to_target[axis])
            kept[stepped], stepped = position, stepped + 1
    return stepped


@inline_kernel
def _fetch(spaces: _Spaces, sample: Any, negative: int) -> None:
    prefetch(spaces.user.rows[sample["user"]])
    for place in np.int64(sample["target"]), np.int64(negative):
        prefetch(spaces.place.rows[place])
        prefetch(spaces.place_time.rows[place])
        prefetch(spaces.bias.rows[place])


@inline_kernel
def _lead(centre: Array, points: Array, target: int, negative: int, to_target: Array, to_negative: Array) -> np.float32:
    """How much nearer the centre the target is than the negative, in squared distance. Keeps both offsets."""
    subtract(to_target, points[target], centre)
    subtract(to_negative, points[negative], centre)
    return dot(to_negative, to_negative) - dot(to_target, to_target)


@inline_kernel
def _pull(
    centres: Table,
    centre: int,
    points: Table,
    target: int,
    negative: int,
    scale: Real,
    to_target: Array,
    to_negative: Array,
    between: Array,
) -> None:
    """Draw the centre and the target together, and push the negative away."""
    subtract(between, to_negative, to_target)
    descend(centres, centre, scale, between)
    descend(points, target, scale, to_target)
    descend(points, negative, -scale, to_negative)


@kernel
def _descend_rows(table: Table, rows: Array, gradients: Array) -> None:
    for position in range(len(rows)):
        descend(table, rows[position], 1, gradients[position])


@kernel
def _descend_matrix(table: Table, gradients: Array) -> None:
    for row in range(len(gradients)):
        descend(table, row, 1, gradients[row])
