"""Numba types for sixteen numbers that are computed on at once, an exponential, and aligned memory.

Code written for one number runs on `Lanes` unchanged. With an explicit vector type, speed does
not hang on whether LLVM chooses to vectorise a loop, or on how wide.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from alzmodels.compiled.compilation import compiled, inlined

N_LANES = 16
Lanes: TypeAlias = Any
"""In compiled code, `N_LANES` doubles or singles. LLVM maps them to the widest registers that the CPU has."""

_LANES_BYTES = 8 * N_LANES
# The constant term is exactly 1, because the firing function takes the root of 1 - exp(x) near x = 0.
_EXP_SERIES = np.append(1, Chebyshev.interpolate(exprel, 6, [-0.35, 0.35]).convert(kind=Polynomial).coef)


class LanesType(types.Type):
    def __init__(self, number: Any, element: Any) -> None:
        super().__init__(f"Lanes({number})")
        self.number, self.vector = number, ir.VectorType(element, N_LANES)


_DOUBLES, SINGLES = LanesType(types.float64, ir.DoubleType()), LanesType(types.float32, ir.FloatType())
_intrinsic: Callable[..., Callable[..., Any]] = intrinsic  # numba supplies the typing context
register_model(LanesType)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, lanes.vector))


def _lanes_among(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def define(function: Callable[..., Any], emit: Callable[..., Any], result: Any = None) -> None:
    """Teach numba a function of lanes. A plain number among its arguments goes to every lane."""

    def typer(first: Any, second: Any = None) -> Any:
        lanes = _lanes_among((first, second))
        return lanes and (result or lanes)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _lanes_among(signature.args)

        def spread(value: Any, kind: Any) -> Any:
            number = context.cast(builder, value, kind, lanes.number)
            first = builder.insert_element(lanes.vector(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), N_LANES)(None))

        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(value if kind == lanes else spread(value, kind) for value, kind in pairs))

    type_callable(function)(lambda context: typer)
    for kinds in ([LanesType], [LanesType] * 2, [LanesType, types.Number], [types.Number, LanesType]):
        lower_builtin(function, *kinds)(lower)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        vector = values[0].type
        full_name = f"llvm.{name}.v{N_LANES}{vector.element.intrinsic_name}"
        kind = ir.FunctionType(vector, [vector] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, full_name)
        return builder.call(function, values)

    return emit


def _choice(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, b, a), b, a)


def _emit_any_above(builder: Any, a: Any, b: Any) -> Any:
    bits = ir.IntType(N_LANES)
    return builder.icmp_unsigned("!=", builder.bitcast(builder.fcmp_ordered(">", a, b), bits), bits(0))


def _emit_exp(builder: Any, x: Any, limits: tuple[float, float] | None = None) -> Any:
    """exp(x) = 2**k exp(r) with |r| < 0.35, to about 1e-10, without a call that would leave the registers.

    Lanes stop at limits within which products of a few results neither overflow nor lose precision.
    """
    add, multiply = _instruction("fadd"), _instruction("fmul")

    def scaled_sum(a: Any, b: Any, c: Any) -> Any:
        return add(builder, multiply(builder, a, b), c)

    constant = x.type  # a vector type repeats the number in every lane
    bits, fraction_bits, bias, reach = (
        (32, 23, 127, 30.0) if x.type == SINGLES.vector else (64, 52, 1023, 300.0)
    )
    integers = (
        ir.VectorType(ir.IntType(bits), N_LANES) if isinstance(x.type, ir.VectorType) else ir.IntType(bits)
    )
    least, most = limits or (-reach, reach)
    x = _choice("<")(builder, _choice(">")(builder, x, constant(least)), constant(most))
    rounder = 1.5 * 2**fraction_bits + bias  # adding it leaves k, biased as an exponent, in the lowest bits
    shifted = scaled_sum(x, constant(1 / math.log(2)), constant(rounder))
    r = scaled_sum(add(builder, shifted, constant(-rounder)), constant(-math.log(2)), x)
    terms, power = [constant(float(term)) for term in _EXP_SERIES], r
    while len(terms) > 1:  # Estrin's scheme: a tree of sums keeps more units busy than a chain
        pairs = [scaled_sum(odd, power, even) for even, odd in zip(terms[::2], terms[1::2], strict=False)]
        terms, power = pairs + terms[2 * len(pairs) :], multiply(builder, power, power)
    exponent = builder.shl(builder.bitcast(shifted, integers), integers(fraction_bits))
    return multiply(builder, terms[0], builder.bitcast(exponent, x.type))


@_intrinsic
def exp(typing_context: Any, x: Any) -> Any:
    """The exponential of one double, in a form that lets LLVM vectorise the loop round it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_exp(builder, values[0], limits=(-708.0, 710.0))

    return types.float64(types.float64), emit


def any_above(values: Lanes, limit: float) -> bool:
    """Whether any lane exceeds the limit. A lane that is not a number does not."""
    return bool(np.any(values > limit))


for _name, _operators in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul,),
    "fdiv": (operator.truediv,),
}.items():
    for _operator in _operators:
        define(_operator, _instruction(_name))
define(operator.neg, lambda builder, x: builder.fneg(x))
define(math.exp, _emit_exp)
define(math.sqrt, _llvm_function("sqrt"))
define(math.copysign, _llvm_function("copysign"))
define(abs, _llvm_function("fabs"))
define(max, _choice(">"))
define(min, _choice("<"))
define(any_above, _emit_any_above, types.boolean)


@_intrinsic
def zero_lanes(typing_context: Any) -> Any:
    return _DOUBLES(), lambda *_: _DOUBLES.vector(None)


@_intrinsic
def _lanes_dtype(typing_context: Any) -> Any:
    return types.DType(_DOUBLES)(), lambda context, *_: context.get_dummy_value()


@inlined
def nan_above(values: Lanes, limit: float) -> Lanes:
    """Return NaN in the lanes that exceed the limit, and 0 in the others."""
    return 0.0 * math.sqrt(limit - values)


@inlined
def unsigned(index: int) -> Any:
    """Spare an index numba's check for negative values, which slows the inner loops."""
    return np.uint64(index)


@compiled
def aligned_bytes(count: int) -> np.ndarray:
    """Return zeros that start where a vector may. One that straddles two cache lines loads at half speed."""
    buffer = np.zeros(count + _LANES_BYTES, np.uint8)
    first = -np.int64(buffer.ctypes.data) % _LANES_BYTES
    return buffer[first : first + count]


@compiled
def zeros(size: int) -> np.ndarray:
    """Return an array of lanes."""
    return aligned_bytes(size * _LANES_BYTES).view(_lanes_dtype())
