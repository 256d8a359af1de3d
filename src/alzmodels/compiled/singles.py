"""Lanes in single precision, which are twice as fast, read from and written to plain float32 arrays.

``index`` is a tuple that names the first of the `N_LANES` numbers. Nothing checks that it is in bounds.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from alzmodels.compiled.compilation import compiled, inlined
from alzmodels.compiled.lanes import N_LANES, SINGLES, Lanes, aligned_bytes, define

_intrinsic: Callable[..., Callable[..., Any]] = intrinsic  # numba supplies the typing context
_INTEGERS = ir.VectorType(ir.IntType(32), N_LANES)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, target: Any) -> Any:
    array_type, index_type = signature.args[:2]
    if array_type.dtype != types.float32 or array_type.layout != "C":
        raise TypeError("Lanes of singles need a contiguous float32 array.")
    pairs = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in pairs]
    array = context.make_array(array_type)(context, builder, values[0])
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, array_type, array, index), target.as_pointer()
    )


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    target = context.get_value_type(signature.return_type)
    return builder.load(_pointer(context, builder, signature, values, target), align=4)


@_intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    return SINGLES(array, index), _emit_load


@_intrinsic
def load_record(typing_context: Any, array: Any, index: Any, record: Any) -> Any:
    """Read a named tuple of lanes, of the class ``record``."""
    kind = types.NamedUniTuple(SINGLES, len(record.instance_class._fields), record.instance_class)
    return kind(array, index, record), _emit_load


@_intrinsic
def store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write lanes, or a named tuple of them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, signature, values, values[2].type), align=4)
        return context.get_dummy_value()

    return types.none(array, index, value), emit


@_intrinsic
def zero(typing_context: Any) -> Any:
    return SINGLES(), lambda *_: SINGLES.vector(None)


@inlined
def add_to(array: np.ndarray, index: tuple[int, ...], value: Lanes) -> None:
    store(array, index, load(array, index) + value)


@compiled
def records(rows: int, columns: int, fields: int) -> np.ndarray:
    """Return zeros for a table of records, each of which has ``fields`` lanes."""
    size = fields * N_LANES
    return aligned_bytes(4 * rows * columns * size).view(np.float32).reshape((rows, columns, size))


def total(values: Lanes) -> float:
    return float(np.sum(values))


def largest(values: Lanes) -> float:
    return float(np.max(values))


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, values: Any) -> Any:
        for distance in (8, 4, 2, 1):
            partners = _INTEGERS([lane ^ distance for lane in range(N_LANES)])
            values = combine(builder, values, builder.shuffle_vector(values, values, partners))
        return builder.fpext(builder.extract_element(values, ir.IntType(32)(0)), ir.DoubleType())

    return emit


@_intrinsic
def _split(typing_context: Any, x: Any) -> Any:
    """Return m and k, where x = m 2**k and m is within a factor of root two of one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pattern = builder.bitcast(values[0], _INTEGERS)
        twos = builder.ashr(builder.sub(pattern, _INTEGERS(0x3F3504F3)), _INTEGERS(23))
        mantissa = builder.bitcast(builder.sub(pattern, builder.shl(twos, _INTEGERS(23))), SINGLES.vector)
        return context.make_tuple(
            builder, signature.return_type, [mantissa, builder.sitofp(twos, SINGLES.vector)]
        )

    return types.UniTuple(SINGLES, 2)(x), emit


@inlined
def log(x: Lanes) -> Lanes:
    mantissa, twos = _split(x)
    t = (mantissa - 1) / (mantissa + 1)
    t2 = t * t
    return twos * math.log(2) + t * (2 + t2 * (2 / 3 + t2 * (2 / 5 + t2 * (2 / 7))))


define(total, _reduction(lambda builder, a, b: builder.fadd(a, b)), types.float64)
define(
    largest,
    _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)),
    types.float64,
)
