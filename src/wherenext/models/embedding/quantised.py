"""The exact best places by inner product, without computing most of the products in full.

Vectors are rounded to bytes, whose products are four times as quick. With the most that rounding can have taken
away, each gives an upper bound on the score. Only a place whose bound reaches the k-th best so far is scored exactly.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from wherenext.dataset.view import DatasetView
from wherenext.jit import Array, as_int, inline_kernel, kernel
from wherenext.models.embedding.sgd import dot
from wherenext.models.filters import Allowed, is_allowed
from wherenext.models.simd import aligned, prefetch
from wherenext.models.top_k import Top, heap_push, heap_sort

_TILE = 64  # places whose bounds are computed together
_LENGTH = 181  # the longest that a rounded vector may be, so that a product fits in 16 bits: 181² < 2¹⁵
_PLACE_LIMIT, _QUERY_LIMIT = 63, 127  # the largest elements. A place's are stored unsigned, plus `_SHIFT`.
_SHIFT = 64
_EPSILON = 2.0**-23  # of float32
_TINY = 1e-30

# A place's score is at most `offset + scale / shrink * (product of the rounded vectors + slack)`.
_BOUND = np.dtype(
    [("offset", "f8"), ("scale", "f8"), ("slack", "f8"), ("shift", "i8"), ("floor", "f8"), ("bits", "i8")]
)


class QuantisedPlaces(NamedTuple):
    """Each column is centred, and divided by a `spread` that multiplies the query's.

    The longest vectors come first, being the likeliest to win.
    """

    vectors: Array  # [place, axis], exact
    centre: Array
    spread: Array
    extent: Array  # of each column, the largest magnitude
    order: Array  # the place at each position
    codes: Array  # [tile, pair of axes, 2 * position in the tile + axis in the pair], uint8
    shrinks: Array  # for each tile, what its vectors were multiplied by
    error: float  # the longest that the rounding of a vector is


def quantise(vectors: Array, typical: Array) -> QuantisedPlaces:
    """`typical` holds some query vectors. Bounds are tightest where each column weighs the same on both sides."""
    count, dim = vectors.shape
    tiles, pairs = -(-count // _TILE), -(-dim // 2)
    low, high, centre = vectors.min(axis=0), vectors.max(axis=0), vectors.mean(axis=0, dtype=np.float64)
    deviation = np.maximum(vectors[:: max(1, count // 4096)].std(axis=0, dtype=np.float64), (high - low) / 100)
    spread = np.sqrt((deviation + _TINY) / (np.abs(typical).mean(axis=0, dtype=np.float64) + _TINY))
    scales = np.empty(count, np.float32)
    _measure_places(vectors, centre, 1 / spread, scales)
    order = np.argsort(-scales, kind="stable").astype(np.int32)
    codes = aligned((tiles, pairs, _TILE // 2)).view(np.uint8)
    shrinks = 1 / scales[order[::_TILE]].astype(np.float64)
    error = _round_places(vectors, centre, 1 / spread, shrinks, order, codes)
    extent = np.maximum(-low, high).astype(np.float64)
    return QuantisedPlaces(vectors, centre, spread, extent, order, codes, shrinks, error)


@inline_kernel
def _scale(squares: float, largest: float, limit: int, dim: int) -> float:
    """What to divide a vector by, so that it keeps within both limits however its elements round."""
    return max(math.sqrt(squares) / (_LENGTH - math.sqrt(dim) / 2), largest / limit, _TINY)


@kernel
def _measure_places(vectors: Array, centre: Array, factors: Array, scales: Array) -> None:
    for place in range(len(vectors)):
        squares = largest = 0.0
        for axis in range(len(centre)):
            value = (vectors[place, axis] - centre[axis]) * factors[axis]
            squares, largest = squares + value * value, max(largest, abs(value))
        scales[place] = _scale(squares, largest, _PLACE_LIMIT, len(centre))


@kernel
def _round_places(vectors: Array, centre: Array, factors: Array, shrinks: Array, order: Array, codes: Array) -> float:
    worst = 0.0
    for position in range(len(order)):
        place, tile, squares = order[position], codes[position // _TILE], 0.0
        for axis in range(len(centre)):
            value = (vectors[place, axis] - centre[axis]) * factors[axis] * shrinks[position // _TILE]
            tile[axis // 2, 2 * (position % _TILE) + axis % 2] = np.rint(value) + _SHIFT
            squares += (value - np.rint(value)) ** 2
        worst = max(worst, squares)
    return math.sqrt(worst)


@inline_kernel
def _round_query(places: QuantisedPlaces, vector: Array, code: Array, bound: Any) -> None:
    """With q and v scaled, and q̂ and v̂ rounded: q·v = q̂·v̂ + (q − q̂)·v̂ + q·(v − v̂)."""
    squares = largest = offset = magnitude = 0.0
    for axis in range(len(vector)):
        value = vector[axis] * places.spread[axis]
        squares, largest = squares + value * value, max(largest, abs(value))
        offset += vector[axis] * places.centre[axis]
        magnitude += abs(vector[axis]) * places.extent[axis]
    scale, lost, total = _scale(squares, largest, _QUERY_LIMIT, len(vector)), 0.0, 0.0
    for axis in range(len(vector)):
        value = vector[axis] * places.spread[axis] * (1 / scale)
        code[axis // 2, axis % 2] = code[axis // 2, 2 + axis % 2] = np.rint(value)
        lost, total = lost + (value - np.rint(value)) ** 2, total + np.rint(value)
    bound["offset"] = offset + magnitude * (len(vector) + 8) * _EPSILON + _TINY  # The exact product rounds too.
    bound["slack"] = math.sqrt(lost) * _LENGTH + math.sqrt(squares) / scale * places.error + 1
    bound["scale"], bound["shift"], bound["floor"] = scale, total * _SHIFT, -np.inf


def _emit_reaching(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    """Any processor can run this. On x86, the saturated sum of a pair of products is one instruction."""
    tile = context.make_array(signature.args[0])(context, builder, given[0])
    codes, shifts, belows = (cgutils.unpack_tuple(builder, each) for each in given[1:])
    codes = [context.make_array(signature.args[1].dtype)(context, builder, code) for code in codes]
    i8, i32 = (ir.VectorType(ir.IntType(bits), _TILE) for bits in (8, 32))

    def pick(value: Any, lanes: Any) -> Any:
        return builder.shuffle_vector(value, value, ir.VectorType(i32.element, len(lanes))(list(lanes)))

    def repeated(value: Any, count: int = _TILE) -> Any:
        return pick(builder.insert_element(ir.VectorType(value.type, 1)(None), value, i32.element(0)), [0] * count)

    def load(array: Any, kind: Any, index: Any) -> Any:
        return builder.load(builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index]), align=1)

    totals = [cgutils.alloca_once_value(builder, repeated(builder.neg(shift))) for shift in shifts]
    with cgutils.for_range(builder, builder.extract_value(tile.shape, 0)) as loop:
        places = load(tile, ir.VectorType(i8.element, 2 * _TILE), loop.index)
        for code, total in zip(codes, totals, strict=True):
            query = builder.bitcast(repeated(load(code, i32.element, loop.index), _TILE // 2), places.type)
            pair = _saturated_products(builder, places, query, pick)
            builder.store(builder.add(builder.load(total), pair), total)  # It may wrap around, but ends within range.
    flags = (builder.icmp_signed(">", builder.load(a), repeated(b)) for a, b in zip(totals, belows, strict=True))
    return context.make_tuple(
        builder, signature.return_type, [builder.bitcast(each, ir.IntType(_TILE)) for each in flags]
    )


def _saturated_products(builder: Any, places: Any, query: Any, pick: Any) -> Any:
    i16, i32 = (ir.VectorType(ir.IntType(bits), _TILE) for bits in (16, 32))
    halves = [range(first, 2 * _TILE, 2) for first in (0, 1)]
    pair = builder.add(
        *(builder.mul(builder.zext(pick(places, half), i32), builder.sext(pick(query, half), i32)) for half in halves)
    )
    for sign, limit in ("<", i32([2**15 - 1] * _TILE)), (">", i32([-(2**15)] * _TILE)):
        pair = builder.select(builder.icmp_signed(sign, pair, limit), pair, limit)
    return builder.trunc(pair, i16)


def _interpreted_reaching(tile: Array, codes: Any, shifts: Any, belows: Any) -> Array:
    products = np.einsum("apb,qab->qp", tile.reshape(-1, _TILE, 2).astype(int), np.array(codes)[:, :, :2])
    flags = products > np.add(shifts, belows)[:, None]
    return np.packbits(flags, axis=1, bitorder="little").view("<i8")[:, 0]


def _typed_reaching(context: Any, tile: Any, codes: Any, shifts: Any, belows: Any) -> Any:
    numbers = types.UniTuple(types.int16, 2)
    return types.UniTuple(types.int64, 2)(tile, codes, numbers, numbers), _emit_reaching


# For kernels: for each of two queries, which then share the loads of the tile, a bit for each of its positions. The bit
# is set where the product is more than the query's number in `belows`.
_reaching: Any = _interpreted_reaching if config.DISABLE_JIT else intrinsic(_typed_reaching)
_lowest_bit: Any = (lambda bits: (int(bits) & -int(bits)).bit_length() - 1) if config.DISABLE_JIT else trailing_zeros


@inline_kernel
def _below(bound: Any, shrink: float) -> int:
    """A product of rounded vectors that is too low to reach the floor."""
    return int(min(max(bound["floor"] * shrink - bound["slack"] - 2, -(2.0**15)), _LENGTH**2))


@kernel
def _search(
    view: DatasetView,
    allowed: Allowed,
    queries: Array,
    vectors: Array,
    places: QuantisedPlaces,
    codes: Array,
    bounds: Array,
    top: Top,
) -> None:
    for row in range(len(queries)):
        _round_query(places, vectors[row], codes[row], bounds[row])
    for tile in range(len(places.codes)):  # A tile stays in the cache while every query meets it.
        shrink, order, wanted = places.shrinks[tile], places.order[tile * _TILE : (tile + 1) * _TILE], 0
        for row in range(0, len(queries), 2):
            other = min(row + 1, len(queries) - 1)
            first, second, bits = bounds[row], bounds[other], (0, 0)
            belows = _below(first, shrink), _below(second, shrink)
            if min(belows) < _LENGTH**2:
                shifts = first["shift"], second["shift"]
                bits = _reaching(places.codes[tile], (codes[row], codes[other]), shifts, belows)
            first["bits"], second["bits"] = bits
            fresh, wanted = (bits[0] | bits[1]) & ~wanted, wanted | bits[0] | bits[1]
            while fresh and _lowest_bit(fresh) < len(order):  # They arrive while the other queries are bounded.
                place, fresh = order[_lowest_bit(fresh)], fresh & (fresh - 1)
                prefetch(places.vectors[place])
                prefetch(view.sites[place : place + 2])
        for row in range(len(queries) if wanted else 0):
            bits_left, bound, best = bounds[row]["bits"], bounds[row], top.scores[row]
            while bits_left and _lowest_bit(bits_left) < len(order):
                place, bits_left = order[_lowest_bit(bits_left)], bits_left & (bits_left - 1)
                score = dot(vectors[row], places.vectors[place])
                if score >= best[0] and is_allowed(view, allowed, queries[row], as_int(place)):
                    heap_push(view.sites, top.places[row], best, place, score)
                    bound["floor"] = (best[0] - bound["offset"]) / bound["scale"]
    for row in range(len(queries)):
        heap_sort(view.sites, top.places[row], top.scores[row])


def search_top(
    view: DatasetView, allowed: Allowed, queries: Array, vectors: Array, places: QuantisedPlaces, top: Top
) -> None:
    """Fill the empty `top` with the allowed places that have the largest products with each query's vector."""
    codes = np.zeros((len(queries), places.codes.shape[1], 4), np.int8)  # Each pair twice, which is quicker to load.
    _search(view, allowed, queries, vectors, places, codes, np.empty(len(queries), _BOUND), top)
