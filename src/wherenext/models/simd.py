"""Compile a formula on float32 rows straight to vector instructions.

The compiler's own loops suit long arrays. On a row of a hundred weights, their checks for overlap and their
leftover elements cost more than the arithmetic.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from wherenext.jit import Array

_WIDTHS = 16, 4, 1  # Each takes what the one before leaves. A narrower processor splits the wide ones.
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_LINE = 64  # bytes in a cache line


@dataclass
class _Vector:
    """Several elements at once. Arithmetic on them emits instructions."""

    builder: Any
    value: Any

    def _with(self, operation: Any, other: "_Vector") -> "_Vector":
        return _Vector(self.builder, operation(self.value, other.value, flags=["contract"]))

    def __add__(self, other: "_Vector") -> "_Vector":
        return self._with(self.builder.fadd, other)

    def __sub__(self, other: "_Vector") -> "_Vector":
        return self._with(self.builder.fsub, other)

    def __mul__(self, other: "_Vector") -> "_Vector":
        return self._with(self.builder.fmul, other)

    def __truediv__(self, other: "_Vector") -> "_Vector":
        return self._with(self.builder.fdiv, other)


def maximum(left: Any, right: Any) -> Any:
    """For formulas, whose values are never NaN."""
    if not isinstance(left, _Vector):
        return np.maximum(left, right)
    is_left = left.builder.fcmp_ordered(">", left.value, right.value)
    return _Vector(left.builder, left.builder.select(is_left, left.value, right.value))


def summed(formula: Callable[..., Any]) -> Any:
    """For kernels: the sum of the formula along its first argument. The others are rows as long, or numbers."""
    return _compile(formula, stores=False)


def stored(formula: Callable[..., Any]) -> Any:
    """As `summed`, but each element of the first argument is replaced by the formula's value there."""
    return _compile(formula, stores=True)


def _compile(formula: Callable[..., Any], stores: bool) -> Any:
    def emit(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        given = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.float32)
            for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True)
        ]
        length, total = given[0].nitems, None
        start = length.type(0)
        for width in _WIDTHS:
            vector, end = ir.VectorType(_FLOAT, width), builder.and_(length, length.type(-width))
            total = cgutils.alloca_once_value(builder, _folded(builder, total, vector))
            with cgutils.for_range_slice(builder, start, end, length.type(width)) as (index, _):
                result = formula(*(_Vector(builder, _read(builder, each, index, vector)) for each in given))
                if stores:
                    builder.store(result.value, _address(builder, given[0], index, vector), align=4)
                else:
                    builder.store((result + _Vector(builder, builder.load(total))).value, total)
            start = end
        return builder.extract_element(builder.load(total), _INT(0))

    def typed(context: Any, *given: Any) -> Any:
        rows = [kind for kind in given if isinstance(kind, types.Array)]
        if all(row.dtype == types.float32 and row.layout == "C" for row in rows):
            return types.float32(types.StarArgTuple.from_types(given)), emit
        return None

    def interpreted(first: Array, *others: Any) -> Any:
        values = formula(first, *(each[: len(first)] if np.ndim(each) else each for each in others))
        return np.copyto(first, values) if stores else values.sum()

    return interpreted if config.DISABLE_JIT else intrinsic(typed)


def _address(builder: Any, row: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(row.data, [index]), vector.as_pointer())


def _read(builder: Any, source: Any, index: Any, vector: Any) -> Any:
    if isinstance(source, ir.Value):
        return _pick(builder, builder.insert_element(vector(None), source, _INT(0)), [0] * vector.count)
    return builder.load(_address(builder, source, index, vector), align=4)


def _pick(builder: Any, value: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(_INT, len(lanes))(list(lanes)))


def _folded(builder: Any, total: Any, vector: Any) -> Any:
    """The running sums, with halves added together until they fit a narrower vector."""
    value = vector(None) if total is None else builder.load(total)
    while (count := value.type.count) > vector.count:
        value = builder.fadd(_pick(builder, value, range(count // 2)), _pick(builder, value, range(count // 2, count)))
    return value


def _prefetch(context: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        array = context.make_array(row)(context, builder, given[0])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        first, size = builder.bitcast(array.data, cgutils.voidptr_t), builder.mul(array.nitems, array.itemsize)
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(_LINE)) as (offset, _):
            builder.call(hint, [builder.gep(first, [offset]), _INT(0), _INT(3), _INT(1)])
        return context.get_dummy_value()

    return types.none(row), emit


# For kernels: start to fetch a row that will be needed soon.
prefetch: Any = (lambda row: None) if config.DISABLE_JIT else intrinsic(_prefetch)


def aligned(shape: tuple[int, ...]) -> Array:
    """Float32 zeros that begin on a cache line, since a vector that straddles two costs double."""
    size = math.prod(shape)
    room = np.zeros(size + _LINE // 4, np.float32)
    first = -room.ctypes.data % _LINE // 4
    return room[first : first + size].reshape(shape)
