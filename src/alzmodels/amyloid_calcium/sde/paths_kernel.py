"""Euler-Maruyama for many paths at once, with its own random numbers.

Paths advance in blocks that fit the first-level cache. Every loop runs over a block's lanes and calls
no library function, so that LLVM vectorises it. A block is one record: its fields lie at fixed
offsets, which proves to the compiler that they do not overlap.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from alzmodels.compiled.compilation import entry_point
from alzmodels.compiled.lanes import aligned_bytes, exp

LANES = 128
LARGEST_NORMAL = 6.7
"""No draw lies further out, because the radius comes from 31 random bits."""

_FIELDS = {
    "u8": "s0 s1 s2 s3",
    "f8": "amyloid calcium amyloid_power calcium_power n m half_power basal driven amyloid_kept amyloid_kick "
    "early_entry extra_entry pore calcium_kept calcium_kick trigger_step passage_step dt",
    "i4": "radius_bits angle_bits",
    "f4": "z1 z2",
}
_BLOCK = np.dtype([(name, kind, LANES) for kind, names in _FIELDS.items() for name in names.split()])
_kernel = entry_point(fastmath={"contract"})
_inline = njit(inline="always")
f4, i4, u8 = np.float32, np.int32, np.uint64


def new_block() -> np.void:
    """Return the kernel's working memory."""
    return aligned_bytes(_BLOCK.itemsize).view(_BLOCK)[0]


@_inline
def _split_mix(counter: Any) -> Any:
    x = counter * u8(0x9E3779B97F4A7C15)
    x = (x ^ (x >> u8(30))) * u8(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u8(27))) * u8(0x94D049BB133111EB)
    return x ^ (x >> u8(31))


@_kernel
def _seed(block: Any, seed: int, first_path: int) -> None:
    """Give each path a stream of its own, which depends only on the seed and the path's number."""
    for i in range(LANES):
        counter = _split_mix(u8(seed) + u8(1)) + u8(4 * (first_path + i))
        block.s0[i], block.s1[i] = _split_mix(counter), _split_mix(counter + u8(1))
        block.s2[i], block.s3[i] = _split_mix(counter + u8(2)), _split_mix(counter + u8(3))


@_kernel
def _draw_normals(block: Any) -> None:
    """Fill ``z1`` and ``z2``: xoshiro256++ bits, then Box-Muller in single precision."""
    for i in range(LANES):
        s0, s1, s2, s3 = block.s0[i], block.s1[i], block.s2[i], block.s3[i]
        total = s0 + s3
        bits = ((total << u8(23)) | (total >> u8(41))) + s0
        s2 ^= s0
        s3 ^= s1
        block.s0[i], block.s1[i] = s0 ^ s3, s1 ^ s2
        block.s2[i], block.s3[i] = s2 ^ (s1 << u8(17)), (s3 << u8(45)) | (s3 >> u8(19))
        block.radius_bits[i], block.angle_bits[i] = i4(bits >> u8(33)), i4(bits)
    for i in range(LANES):
        # The uniform is 2^(exponent - 31) times a mantissa within a factor of root two of one.
        pattern = f4(f4(block.radius_bits[i]) + f4(0.5)).view(i4)
        exponent = i4(i4(pattern - i4(0x3F3504F3)) >> i4(23))
        mantissa = i4(pattern - i4(exponent << i4(23))).view(f4)
        t = (mantissa - f4(1)) / (mantissa + f4(1))
        t2 = t * t
        series = f4(4) + t2 * (f4(4 / 3) + t2 * (f4(4 / 5) + t2 * f4(4 / 7)))
        radius = np.sqrt(f4(i4(31 - exponent)) * f4(2 * math.log(2)) - t * series)
        # The high bits give an angle on the right half circle, and the lowest bit mirrors it.
        x = f4(block.angle_bits[i]) * f4(math.pi / 2**32)
        x2 = x * x
        sine = x * (f4(0.99999662) + x2 * (f4(-0.16664828) + x2 * (f4(0.00830633) + x2 * f4(-0.00018364))))
        cosine = f4(-0.49999905) + x2 * (f4(0.04166358) + x2 * (f4(-0.00138537) + x2 * f4(0.00002315)))
        across = f4(radius * (f4(1) + x2 * cosine)).view(i4)
        block.z1[i] = radius * sine
        block.z2[i] = i4(across ^ i4(block.angle_bits[i] << i4(31))).view(f4)


@_inline
def _power(base: float, exponent: float) -> float:
    """Return ``base ** exponent`` to nine digits, and infinity on overflow."""
    pattern = np.float64(base).view(np.int64)
    twos = (pattern - 0x3FE6A09E667F3BCD) >> 52
    mantissa = np.int64(pattern - (twos << 52)).view(np.float64)
    t = (mantissa - 1) / (mantissa + 1)
    t2 = t * t
    series = 1 + t2 * (1 / 3 + t2 * (1 / 5 + t2 * (1 / 7 + t2 * (1 / 9 + t2 * (1 / 11)))))
    return exp(exponent * (twos * math.log(2) + 2 * t * series))


@_inline
def _step(block: Any, i: int, step: float, calcium_power: float, amyloid_power: float, level: float) -> None:
    made = block.basal[i] + block.driven[i] * calcium_power / (block.half_power[i] + calcium_power)
    entry = block.early_entry[i] + block.extra_entry[i] * (step >= block.trigger_step[i])
    amyloid = block.amyloid[i] * (block.amyloid_kept[i] + block.amyloid_kick[i] * block.z1[i]) + made
    calcium = block.calcium[i] * (block.calcium_kept[i] + block.calcium_kick[i] * block.z2[i]) + entry
    block.amyloid[i], block.calcium[i] = amyloid, calcium + block.pore[i] * amyloid_power
    passage = block.passage_step[i]
    block.passage_step[i] = step if (amyloid >= level) & (step < passage) else passage


@_kernel
def _advance(block: Any, steps: int, table_exponents: bool, level: float) -> None:
    for step in range(steps):
        _draw_normals(block)
        if table_exponents:
            for i in range(LANES):
                square = block.amyloid[i] * block.amyloid[i]
                _step(block, i, float(step), block.calcium[i] * block.calcium[i], square * square, level)
        else:
            for i in range(LANES):
                block.calcium_power[i] = _power(block.calcium[i], block.n[i])
                block.amyloid_power[i] = _power(block.amyloid[i], block.m[i])
            for i in range(LANES):
                _step(block, i, float(step), block.calcium_power[i], block.amyloid_power[i], level)


@_kernel
def euler_maruyama(
    block: Any, setup: np.ndarray, times: np.ndarray, dt: float, level: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the states, shape (2, paths, times), and when each path first reached ``level``.

    ``setup`` has a record for each path: its `Rates`, ``early_V2`` until ``trigger``, and its start in
    ``amyloid`` and ``calcium``. ``times`` has shape (paths, times). Between two of them, a block's
    paths take the same number of steps, each of its own length up to ``dt``.
    """
    paths, legs = times.shape
    states, passage = np.empty((2, paths, legs)), np.full(paths, np.inf)
    now = np.zeros(LANES)
    for first in range(0, paths, LANES):
        used = min(LANES, paths - first)
        _seed(block, seed, first)
        table_exponents = True
        for i in range(LANES):
            row = setup[first + min(i, used - 1)]
            block.n[i], block.m[i], block.half_power[i] = row.n, row.m, row.K**row.n
            block.amyloid[i], block.calcium[i], now[i] = row.amyloid, row.calcium, 0.0
            table_exponents &= row.n == 2 and row.m == 4
        for leg in range(legs):
            steps = 0
            for i in range(used):
                steps = max(steps, math.ceil((times[first + i, leg] - now[i]) / dt - 1e-9))
            for i in range(used):
                row = setup[first + i]
                h = block.dt[i] = (times[first + i, leg] - now[i]) / max(steps, 1)
                block.basal[i], block.driven[i], block.pore[i] = row.V1 * h, row.Va * h, row.kb * h
                block.amyloid_kept[i], block.amyloid_kick[i] = 1 - row.k1 * h, row.s1 * math.sqrt(h)
                block.calcium_kept[i], block.calcium_kick[i] = 1 - row.k2 * h, row.sigma2 * math.sqrt(h)
                block.early_entry[i], block.extra_entry[i] = row.early_V2 * h, (row.V2 - row.early_V2) * h
                block.trigger_step[i], block.passage_step[i] = (row.trigger - now[i]) / h - 0.5, np.inf
            _advance(block, steps, table_exponents, level)
            for i in range(used):
                path = first + i
                if block.passage_step[i] < steps:
                    passage[path] = min(passage[path], now[i] + (block.passage_step[i] + 1) * block.dt[i])
                states[0, path, leg], states[1, path, leg] = block.amyloid[i], block.calcium[i]
                now[i] = times[path, leg]
    return states, passage


@_kernel
def normal_draws(block: Any, seed: int, steps: int) -> np.ndarray:
    """Return the draws that drive the first `LANES` paths of a seed, shape (2, steps, LANES)."""
    draws = np.empty((2, steps, LANES))
    _seed(block, seed, 0)
    for step in range(steps):
        _draw_normals(block)
        for i in range(LANES):
            draws[0, step, i], draws[1, step, i] = block.z1[i], block.z2[i]
    return draws
