"""The conductance model's state equations and its two integrators, compiled.

Every number is a `Lanes` value: sixteen parameter sets side by side in vector registers. numba's
cache notices edits to a kernel's own file only, so all that the kernels call is here.
Time is in ms and voltage in mV. Population ``4 * source + p`` has the states V, AMPA, GABA, NMDA.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

# Vector lanes ---------------------------------------------------------------------------------------

N_LANES = 16
Lanes: TypeAlias = Any
"""In compiled code, `N_LANES` doubles. LLVM maps them to the widest registers that the CPU has."""

_DOUBLES = ir.VectorType(ir.DoubleType(), N_LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), N_LANES)
# The constant term is exactly 1, because the firing function takes the root of 1 - exp(x) near x = 0.
_EXP_SERIES = [1.0, *Chebyshev.interpolate(exprel, 6, [-0.35, 0.35]).convert(kind=Polynomial).coef.tolist()]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _DOUBLES))


def _define(function: Callable[..., Any], emit: Callable[..., Any], result: Any = _LANES) -> None:
    """Teach numba a function of lanes. A plain number among its arguments goes to every lane."""

    def typer(first: Any, second: Any = None) -> Any:
        return result if _LANES in (first, second) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def spread(value: Any, kind: Any) -> Any:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_DOUBLES(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), N_LANES)(None))

        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(value if kind == _LANES else spread(value, kind) for value, kind in pairs))

    type_callable(function)(lambda context: typer)
    for kinds in ([_LANES], [_LANES, _LANES], [_LANES, types.Number], [types.Number, _LANES]):
        lower_builtin(function, *kinds)(lower)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{N_LANES}f64")
        return builder.call(function, values)

    return emit


def _choice(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, b, a), b, a)


def _emit_any_above(builder: Any, a: Any, b: Any) -> Any:
    bits = ir.IntType(N_LANES)
    return builder.icmp_unsigned("!=", builder.bitcast(builder.fcmp_ordered(">", a, b), bits), bits(0))


def _emit_exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2**k exp(r) with |r| < 0.35, to 1e-10, and without a call that would leave the registers."""
    add, multiply = _instruction("fadd"), _instruction("fmul")

    def scaled_sum(a: Any, b: Any, c: Any) -> Any:
        return add(builder, multiply(builder, a, b), c)

    def constant(number: float) -> Any:
        return _DOUBLES([number] * N_LANES)

    x = _choice("<")(builder, _choice(">")(builder, x, constant(-300.0)), constant(300.0))
    rounder = 1.5 * 2**52 + 1023  # adding it leaves k, biased as an exponent, in the lowest bits
    shifted = scaled_sum(x, constant(1 / math.log(2)), constant(rounder))
    r = scaled_sum(add(builder, shifted, constant(-rounder)), constant(-math.log(2)), x)
    terms, power = [constant(term) for term in _EXP_SERIES], r
    while len(terms) > 1:  # Estrin's scheme: a tree of sums keeps more units busy than a chain
        pairs = [scaled_sum(odd, power, even) for even, odd in zip(terms[::2], terms[1::2], strict=False)]
        terms, power = pairs + terms[2 * len(pairs) :], multiply(builder, power, power)
    exponent = builder.shl(builder.bitcast(shifted, _INTEGERS), _INTEGERS([52] * N_LANES))
    return multiply(builder, terms[0], builder.bitcast(exponent, _DOUBLES))


def _any_above(values: Lanes, limit: float) -> bool:
    """Whether any lane exceeds the limit. A lane that is not a number does not."""
    return bool(np.any(values > limit))


for _name, _operators in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul,),
    "fdiv": (operator.truediv,),
}.items():
    for _operator in _operators:
        _define(_operator, _instruction(_name))
_define(math.exp, _emit_exp)
_define(math.sqrt, _llvm_function("sqrt"))
_define(math.copysign, _llvm_function("copysign"))
_define(abs, _llvm_function("fabs"))
_define(max, _choice(">"))
_define(min, _choice("<"))
_define(_any_above, _emit_any_above, types.boolean)


@intrinsic
def _zero(typing_context: Any) -> Any:
    return _LANES(), lambda *_: _DOUBLES(None)


@intrinsic
def _lanes_dtype(typing_context: Any) -> Any:
    return types.DType(_LANES)(), lambda context, *_: context.get_dummy_value()


_compiled = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
_inlined = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


@_inlined
def _at(index: int) -> Any:
    return np.uint64(index)


@_compiled
def _zeros(size: int) -> np.ndarray:
    """Return an array of lanes, aligned as vector loads require."""
    buffer = np.zeros((size + 1) * N_LANES)
    first = -(np.int64(buffer.ctypes.data) // 8) % N_LANES
    return buffer[first : first + size * N_LANES].view(_lanes_dtype())


# State equations ------------------------------------------------------------------------------------

# Rows of the coefficients. Those from SHARPNESS on are given as logarithms.
READOUT, LATENCY, SHARPNESS, WIDTH, BACKGROUND, DELAY, POPULATION = 0, 4, 5, 6, 7, 8, 10
# Each population then has these rows, and each synapse has one: its weight.
ELASTANCE, BLOCKADE, INPUT_GAIN, DECAY_RATE, ROWS_PER_POPULATION = 0, 1, 2, 3, 6

START_MV, START_CONDUCTANCE = -50.0, 1 / 8
DIFFERENCE = math.exp(-8)
"""The step of SPM12's one-sided differences."""


class Wiring(NamedTuple):
    """One connected set of sources, as the kernels read it.

    Coefficient ``term_row`` is its ``constant`` plus ``term_weight`` times parameter ``term_parameter``.
    Indices are unsigned, which spares numba's check for negative ones in the inner loops.
    """

    n_populations: int
    target: np.ndarray  # [synapse]: 3 * population + receptor
    origin: np.ndarray  # [synapse]: the presynaptic population
    delayed_origin: np.ndarray  # the same, plus 0, 1 or 2 times n_populations: no, short or long delay
    constant: np.ndarray  # [condition, coefficient]
    term_row: np.ndarray
    term_parameter: np.ndarray
    term_weight: np.ndarray  # [condition, term]


class SparseRows(NamedTuple):
    """A matrix in compressed sparse row form."""

    first: np.ndarray
    column: np.ndarray
    value: np.ndarray


@_inlined
def _firing(voltage: Lanes, sharpness: Lanes) -> Lanes:
    """The fraction of cells above threshold, by Polya's approximation to the normal distribution."""
    excess = voltage + 40.0
    return 0.5 + 0.5 * math.copysign(math.sqrt(1.0 - math.exp(-1.0 * sharpness * excess * excess)), excess)


@_inlined
def magnesium_switch(voltage: Lanes, blockade: Lanes) -> Lanes:
    """m(V): the open share of the NMDA conductance. ``blockade`` is a factor, 1 at the prior mean."""
    return 1.50265 / (1.0 + 0.33 * math.exp(-0.06 * blockade * voltage))


@_inlined
def _current(voltage: Lanes, ampa: Lanes, gaba: Lanes, open_nmda: Lanes) -> Lanes:
    return (
        (-70.0 - voltage) + ampa * (60.0 - voltage) + gaba * (-90.0 - voltage) + open_nmda * (10.0 - voltage)
    )


@_inlined
def _stimulus(coefficients: np.ndarray, time_ms: float) -> Lanes:
    distance = (time_ms - coefficients[LATENCY]) / coefficients[WIDTH]
    return math.exp(-0.5 * distance * distance)


@_inlined
def _drive(
    wiring: Wiring,
    origin: np.ndarray,
    coefficients: np.ndarray,
    rates: np.ndarray,
    stimulus: Lanes,
    drives: np.ndarray,
) -> None:
    """Write what each population's AMPA, GABA and NMDA conductances relax towards."""
    for population in range(wiring.n_populations):
        excitation = coefficients[BACKGROUND] + coefficients[_row(population, INPUT_GAIN)] * stimulus
        drives[3 * population], drives[3 * population + 1], drives[3 * population + 2] = (
            excitation,
            _zero(),
            excitation,
        )
    for synapse in range(len(origin)):
        drives[wiring.target[synapse]] += coefficients[_weight_row(wiring, synapse)] * rates[origin[synapse]]


@_inlined
def _weight_row(wiring: Wiring, synapse: int) -> int:
    return _row(wiring.n_populations, synapse)


@_inlined
def _row(population: int, offset: int) -> int:
    return _at(POPULATION + ROWS_PER_POPULATION * population + offset)


@_inlined
def _flow(
    wiring: Wiring,
    coefficients: np.ndarray,
    state: np.ndarray,
    stimulus: Lanes,
    rates: np.ndarray,
    drives: np.ndarray,
    change: np.ndarray,
) -> None:
    """Write dx/dt, without delays, to ``change``. ``rates`` and ``drives`` are working space."""
    for population in range(wiring.n_populations):
        rates[population] = _firing(state[4 * population], coefficients[SHARPNESS])
    for population in range(wiring.n_populations):
        at = 4 * population
        gate = magnesium_switch(state[at], coefficients[_row(population, BLOCKADE)])
        current = _current(state[at], state[at + 1], state[at + 2], state[at + 3] * gate)
        change[at] = current * coefficients[_row(population, ELASTANCE)]
    _drive(wiring, wiring.origin, coefficients, rates, stimulus, drives)
    for population in range(wiring.n_populations):
        for receptor in range(3):
            at, rate = 4 * population + 1 + receptor, coefficients[_row(population, DECAY_RATE + receptor)]
            change[at] = (drives[3 * population + receptor] - state[at]) * rate


# The default integrator: delay equations, from rest -------------------------------------------------


@_compiled
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite ``vector`` with the solution, by Gauss-Jordan elimination. Lanes cannot pivot apart."""
    n = len(vector)
    for pivot in range(n):
        inverse = 1.0 / matrix[pivot * n + pivot]
        for row in range(n):
            if row != pivot:
                factor = matrix[row * n + pivot] * inverse
                for column in range(pivot + 1, n):
                    matrix[row * n + column] -= factor * matrix[pivot * n + column]
                vector[row] -= factor * vector[pivot]
    for row in range(n):
        vector[row] = vector[row] / matrix[row * n + row]


@_compiled
def _find_rest(wiring: Wiring, coefficients: np.ndarray, state: np.ndarray) -> None:
    """Write the fixed point without input, found by Newton steps of limited length."""
    n = wiring.n_populations
    rates, slopes, steps, matrix = _zeros(n), _zeros(n), _zeros(n), _zeros(n * n)
    drives, forces, nudge_mv, zero = _zeros(3 * n), _zeros(3 * n), 1e-5, _zero()
    for population in range(n):
        state[4 * population] = zero - 41.0
    for iteration in range(200):
        for population in range(n):
            rates[population] = _firing(state[4 * population], coefficients[SHARPNESS])
            nudged = _firing(state[4 * population] + nudge_mv, coefficients[SHARPNESS])
            slopes[population] = (nudged - rates[population]) * (1 / nudge_mv)
        _drive(wiring, wiring.origin, coefficients, rates, zero, drives)
        for population in range(n):
            at, first = 4 * population, 3 * population
            voltage, blockade = state[at], coefficients[_row(population, BLOCKADE)]
            ampa, gaba, nmda = drives[first], drives[first + 1], drives[first + 2]
            state[at + 1], state[at + 2], state[at + 3] = ampa, gaba, nmda
            gate, nudged_gate = (
                magnesium_switch(voltage, blockade),
                magnesium_switch(voltage + nudge_mv, blockade),
            )
            current = steps[population] = _current(voltage, ampa, gaba, nmda * gate)
            for origin in range(n):
                matrix[population * n + origin] = zero
            nudged = _current(voltage + nudge_mv, ampa, gaba, nmda * nudged_gate)
            matrix[population * n + population] = (current - nudged) * (1 / nudge_mv)
            forces[first] = _current(voltage, ampa + 1.0, gaba, nmda * gate) - current
            forces[first + 1] = _current(voltage, ampa, gaba + 1.0, nmda * gate) - current
            forces[first + 2] = _current(voltage, ampa, gaba, (nmda + 1.0) * gate) - current
        for synapse in range(len(wiring.origin)):
            target, origin = wiring.target[synapse], np.int64(wiring.origin[synapse])
            matrix[target // 3 * n + origin] -= (
                coefficients[_weight_row(wiring, synapse)] * slopes[origin] * forces[target]
            )
        if iteration >= 10:
            # Newton's method can cycle. A leak turns its steps into those of a relaxation.
            for population in range(n):
                matrix[population * n + population] += abs(steps[population])
        _solve(matrix, steps)
        longest = zero
        for population in range(n):
            longest = max(longest, abs(steps[population]))
        if not _any_above(longest, 1e-11):
            return
        shortening = 4.0 / max(longest, 4.0)
        for population in range(n):
            state[4 * population] += steps[population] * shortening
    state[0] += 0.0 * math.sqrt(1e-6 - longest)  # a lane without a fixed point is not a number


@_compiled
def _delay_taps(lag: Lanes) -> tuple[int, np.ndarray]:
    """Return the first tap and the weights that read a history ``lag`` steps back, by Keys's cubic."""
    first = 0
    while _any_above(lag, first) and not _any_above(first + 2.0 - lag, 0.0):
        first += 1
    last = first + 1
    while _any_above(lag, last - 1.0):
        last += 1
    weights = _zeros(last + 1 - first)
    for tap in range(first - 1, last + 1):
        near, far = max(1.0 - abs(lag - tap), 0.0), max(2.0 - abs(lag - tap), 0.0)
        weight = (far * far * far - 4.0 * near * near * near) * (1 / 6)
        if tap >= first:
            weights[tap - first] += weight
        elif tap < 0:  # the step to come is extrapolated
            weights[0] += 2.0 * weight
            weights[1] -= weight
    return first, weights


@_inlined
def _read_history(
    history: np.ndarray, ring_mask: int, newest: int, taps: np.ndarray, rates: np.ndarray, at: int
) -> None:
    """Write each population's delayed rate to ``rates[at:]``. The history is a ring of 2**k steps."""
    n = len(rates) // 3
    for source in range(n // 4):
        a = b = c = d = _zero()
        for tap in range(len(taps)):
            past = ((newest - tap) & ring_mask) * n + 4 * source
            a += taps[tap] * history[_at(past)]
            b += taps[tap] * history[_at(past + 1)]
            c += taps[tap] * history[_at(past + 2)]
            d += taps[tap] * history[_at(past + 3)]
        to = at + 4 * source
        rates[_at(to)], rates[_at(to + 1)], rates[_at(to + 2)], rates[_at(to + 3)] = a, b, c, d


@_inlined
def _trapezoid(decay: Lanes) -> Lanes:
    """The trapezoidal rule's factor on an Euler step, held back from overshooting the target."""
    return 1.0 / max(1.0 + 0.5 * decay, decay)


@_compiled
def _integrate_delayed(
    wiring: Wiring,
    coefficients: np.ndarray,
    n_substeps: int,
    step_ms: float,
    n_kept: int,
    samples: np.ndarray,
) -> None:
    """Record the departure from rest, stepping conductances and voltages in turn, half a step apart.

    Given the other, each obeys a linear equation and moves part of the way to its target, so the
    scheme is bounded at any step. Sample 0 is the rest at time 0.
    """
    n = wiring.n_populations
    n_samples = len(samples) // (n * n_kept)
    rest, state, previous, rates, gates = _zeros(4 * n), _zeros(4 * n), _zeros(n), _zeros(3 * n), _zeros(n)
    _find_rest(wiring, coefficients, rest)
    longest_lag = float(n_samples * n_substeps)
    short_first, short_taps = _delay_taps(min(coefficients[DELAY] * (1 / step_ms), longest_lag))
    long_first, long_taps = short_first, short_taps
    if n > 4:
        long_first, long_taps = _delay_taps(min(coefficients[DELAY + 1] * (1 / step_ms), longest_lag))
    ring = 1
    while ring < max(short_first + len(short_taps), long_first + len(long_taps)):
        ring *= 2
    history, relaxation, drives, earlier = _zeros(ring * n), _zeros(3 * n), _zeros(3 * n), _zeros(n)
    for at in range(4 * n):
        state[at] = rest[at]
    for population in range(n):
        previous[population] = earlier[population] = rest[4 * population]
        for past in range(ring):
            history[past * n + population] = _firing(rest[4 * population], coefficients[SHARPNESS])
    step = 0
    for sample in range(1, n_samples):
        for _ in range(n_substeps):
            if step < 2:  # the conductances get half a step ahead by starting with a half step
                for population in range(n):
                    for receptor in range(3):
                        decay = coefficients[_row(population, DECAY_RATE + receptor)] * (
                            0.5 * (step + 1) * step_ms
                        )
                        relaxation[3 * population + receptor] = decay * _trapezoid(decay)
            stimulus = _stimulus(coefficients, max(step, 1 / 3) * step_ms)
            for population in range(n):
                rate = rates[population] = _firing(state[4 * population], coefficients[SHARPNESS])
                history[_at((step & (ring - 1)) * n + population)] = rate
            for population in range(n):
                midway = (
                    1.875 * state[4 * population] - 1.25 * previous[population] + 0.375 * earlier[population]
                )
                earlier[population], previous[population] = previous[population], state[4 * population]
                gates[population] = magnesium_switch(midway, coefficients[_row(population, BLOCKADE)])
            _read_history(history, ring - 1, step - short_first, short_taps, rates, n)
            if n > 4:
                _read_history(history, ring - 1, step - long_first, long_taps, rates, 2 * n)
            _drive(wiring, wiring.delayed_origin, coefficients, rates, stimulus, drives)
            for population in range(n):
                at, first = 4 * population, 3 * population
                voltage, ampa, gaba, nmda = state[at], state[at + 1], state[at + 2], state[at + 3]
                ampa += (drives[first] - ampa) * relaxation[first]
                gaba += (drives[first + 1] - gaba) * relaxation[first + 1]
                nmda += (drives[first + 2] - nmda) * relaxation[first + 2]
                open_nmda, reach = (
                    nmda * gates[population],
                    coefficients[_row(population, ELASTANCE)] * step_ms,
                )
                voltage += (
                    reach
                    * _current(voltage, ampa, gaba, open_nmda)
                    * _trapezoid(reach * (1.0 + ampa + gaba + open_nmda))
                )
                state[at], state[at + 1], state[at + 2], state[at + 3] = voltage, ampa, gaba, nmda
            step += 1
        for population in range(n):
            for kind in range(n_kept):
                at = _at(4 * population + kind)
                samples[_at((sample * n + population) * n_kept + kind)] = state[at] - rest[at]


# The published integrator: one linearisation, from -50 mV -------------------------------------------


@_compiled
def _linearise(wiring: Wiring, coefficients: np.ndarray, state: np.ndarray) -> tuple[SparseRows, SparseRows]:
    """Return the Jacobian J, and N: each entry of J times the delay between its two states."""
    n = len(state)
    rates, drives, base, nudged, dense = _zeros(n // 4), _zeros(n), _zeros(n), _zeros(n), _zeros(n * n)
    for column in range(-1, n):
        held = state[column]
        if column >= 0:
            state[column] += DIFFERENCE
        _flow(wiring, coefficients, state, _zero(), rates, drives, nudged if column >= 0 else base)
        state[column] = held
        for row in range(n if column >= 0 else 0):
            dense[row * n + column] = (nudged[row] - base[row]) * (1 / DIFFERENCE)
    size = 2 * n + len(wiring.origin)
    jacobian = SparseRows(np.zeros(n + 1, np.uint32), np.zeros(size, np.uint32), _zeros(size))
    lagged = SparseRows(np.zeros(n + 1, np.uint32), np.zeros(size, np.uint32), _zeros(size))
    n_entries = n_lagged = 0
    for row in range(n):
        dense[row * n + row] -= 1e-3 * math.exp(-16)  # SPM12's ridge, which is per second
        for column in range(n):
            entry = dense[row * n + column]
            if _any_above(abs(entry), 0.0):
                jacobian.column[n_entries], jacobian.value[n_entries] = column, entry
                n_entries += 1
                if row // 4 != column // 4:
                    delay = coefficients[DELAY if row // 16 == column // 16 else DELAY + 1]
                    lagged.column[n_lagged], lagged.value[n_lagged] = column, entry * delay
                    n_lagged += 1
        jacobian.first[row + 1], lagged.first[row + 1] = n_entries, n_lagged
    return jacobian, lagged


@_inlined
def _row_times(matrix: SparseRows, row: int, block: np.ndarray) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """One row of a sparse matrix times a block of four columns."""
    a = b = c = d = _zero()
    for entry in range(matrix.first[row], matrix.first[row + 1]):
        value, at = matrix.value[entry], 4 * matrix.column[entry]
        a += value * block[at]
        b += value * block[at + 1]
        c += value * block[at + 2]
        d += value * block[at + 3]
    return a, b, c, d


@_compiled
def _step_operator(jacobian: SparseRows, lagged: SparseRows, step_ms: float) -> np.ndarray:
    """Return K = (expm(h Q J) - I) inv(J), as the series of h**k (Q J)**(k - 1) Q / k!.

    Only conductances hear other populations, and only through voltages, so N N = 0 and the delay
    operator Q = inv(I + N) is I - N. A lane whose series does not converge is not a number.
    """
    n = len(jacobian.first) - 1
    matrix, term, product = _zeros(n * n), _zeros(4 * n), _zeros(4 * n)
    for first_column in range(0, n, 4):
        for at in range(4 * n):
            product[at] = _zero() + (1.0 if at // 4 == first_column + at % 4 else 0.0)
        for order in range(1, 80):
            largest = _zero()
            for row in range(n):
                delayed = _row_times(lagged, row, product)
                for k in range(4):
                    entry = term[4 * row + k] = (product[4 * row + k] - delayed[k]) * (step_ms / order)
                    matrix[_at(row // 4 * 4 * n + 4 * (first_column + k) + row % 4)] += entry
                    largest = max(largest, abs(entry))
            if not _any_above(largest, 1e-8):
                break
            for row in range(n):
                at = 4 * row
                product[at], product[at + 1], product[at + 2], product[at + 3] = _row_times(
                    jacobian, row, term
                )
        matrix[0] += 0.0 * math.sqrt(1e-6 - largest)
    return matrix


@_compiled
def _integrate_linearised(
    wiring: Wiring, coefficients: np.ndarray, step_ms: float, n_kept: int, samples: np.ndarray
) -> None:
    """Record the departure from the starting state under SPM12's scheme. Sample 0 is one step in."""
    n = 4 * wiring.n_populations
    state, change, drives, rates = _zeros(n), _zeros(n), _zeros(n), _zeros(n // 4)
    for at in range(n):
        state[at] += START_CONDUCTANCE if at % 4 else START_MV
    jacobian, lagged = _linearise(wiring, coefficients, state)
    matrix = _step_operator(jacobian, lagged, step_ms)
    for sample in range(len(samples) // (n // 4 * n_kept)):
        _flow(
            wiring,
            coefficients,
            state,
            _stimulus(coefficients, (sample + 1) * step_ms),
            rates,
            drives,
            change,
        )
        for population in range(wiring.n_populations):
            row = 4 * population
            a, b, c, d = state[row], state[row + 1], state[row + 2], state[row + 3]
            for column in range(n):
                at = row * n + 4 * column
                a += matrix[_at(at)] * change[column]
                b += matrix[_at(at + 1)] * change[column]
                c += matrix[_at(at + 2)] * change[column]
                d += matrix[_at(at + 3)] * change[column]
            state[row], state[row + 1], state[row + 2], state[row + 3] = a, b, c, d
            for kind in range(n_kept):
                start = START_CONDUCTANCE if kind else START_MV
                samples[_at((sample * wiring.n_populations + population) * n_kept + kind)] = (
                    state[row + kind] - start
                )


# Entry points ---------------------------------------------------------------------------------------


@_compiled
def _load_coefficients(
    wiring: Wiring, parameters: np.ndarray, first_run: int, coefficients: np.ndarray
) -> None:
    """Fill the lanes with consecutive runs. Run ``condition * n_sets + set``; spare lanes repeat the last."""
    numbers, n_sets = coefficients.view(np.float64), len(parameters)
    for lane in range(N_LANES):
        run = min(first_run + lane, len(wiring.constant) * n_sets - 1)
        condition, chosen = run // n_sets, run % n_sets
        for row in range(len(coefficients)):
            numbers[row * N_LANES + lane] = wiring.constant[condition, row]
        for term in range(len(wiring.term_row)):
            value = wiring.term_weight[condition, term] * parameters[chosen, wiring.term_parameter[term]]
            numbers[wiring.term_row[term] * N_LANES + lane] += value
    for row in range(SHARPNESS, len(coefficients)):
        coefficients[row] = math.exp(coefficients[row])


@_compiled
def _observe(
    coefficients: np.ndarray, samples: np.ndarray, n_kept: int, by_sample: SparseRows, output: np.ndarray
) -> None:
    """Sum each source's populations and apply the time operator, giving [source, row]."""
    n_samples = len(by_sample.first) - 1
    n_sources = len(samples) // (4 * n_kept * n_samples)
    n_rows = len(output) // n_sources
    for at in range(len(output)):
        output[at] = _zero()
    for sample in range(n_samples):
        for source in range(n_sources):
            signal = _zero()
            for population in range(4):
                at = ((sample * n_sources + source) * 4 + population) * n_kept
                signal += coefficients[READOUT + population] * samples[at]
            for entry in range(by_sample.first[sample], by_sample.first[sample + 1]):
                output[_at(source * n_rows + by_sample.column[entry])] += by_sample.value[entry] * signal


@njit(cache=True, error_model="numpy", nogil=True)
def run(
    wiring: Wiring,
    parameters: np.ndarray,
    sample_ms: float,
    n_substeps: int,
    by_sample: SparseRows,
    signals: np.ndarray,
    states: np.ndarray,
) -> None:
    """Simulate every parameter set in every condition.

    Parameters
    ----------
    parameters : [set, parameter]
    n_substeps
        Steps of the delay equations in each sample. 0 chooses SPM12's scheme.
    by_sample : [sample, row]
        The linear operator on time that turns samples into the rows of ``signals``.
    signals : [condition, set, source, row]
        Receives each source's signal.
    states : [condition, sample, population, 1 or 4]
        Receives the first set's voltages, or all its states, less their starting values.
    """
    n_conditions, n_sets, n_sources, n_rows = signals.shape
    n_kept, n_recorded = states.shape[3], states.size // n_conditions
    coefficients, samples, output = (
        _zeros(wiring.constant.shape[1]),
        _zeros(n_recorded),
        _zeros(n_sources * n_rows),
    )
    sample_numbers, output_numbers = samples.view(np.float64), output.view(np.float64)
    all_signals, all_states = signals.reshape(signals.size), states.reshape(states.size)
    for first_run in range(0, n_conditions * n_sets, N_LANES):
        _load_coefficients(wiring, parameters, first_run, coefficients)
        if n_substeps:
            _integrate_delayed(wiring, coefficients, n_substeps, sample_ms / n_substeps, n_kept, samples)
        else:
            _integrate_linearised(wiring, coefficients, sample_ms, n_kept, samples)
        _observe(coefficients, samples, n_kept, by_sample, output)
        for lane in range(min(N_LANES, n_conditions * n_sets - first_run)):
            for at in range(len(output)):
                all_signals[(first_run + lane) * len(output) + at] = output_numbers[at * N_LANES + lane]
            if (first_run + lane) % n_sets == 0:
                for at in range(n_recorded):
                    all_states[(first_run + lane) // n_sets * n_recorded + at] = sample_numbers[
                        at * N_LANES + lane
                    ]


@njit(cache=True, error_model="numpy")
def flow(
    wiring: Wiring, parameters: np.ndarray, condition: int, state: np.ndarray, stimulus: float
) -> np.ndarray:
    """Return dx/dt per ms, without delays, at one state and one fraction of the peak input."""
    n = len(state)
    coefficients, lanes, change = _zeros(wiring.constant.shape[1]), _zeros(n), _zeros(n)
    _load_coefficients(wiring, parameters, condition, coefficients)
    for at in range(n):
        lanes[at] += state[at]
    _flow(wiring, coefficients, lanes, _zero() + stimulus, _zeros(n // 4), _zeros(n), change)
    return change.view(np.float64)[::N_LANES]
