"""What one core can do: the yardstick for each kernel's limit."""

from functools import cache

import numba
import numpy as np

from benchmarks.timing import cpu_seconds

_LANES, _STEPS, _DEPTH = 1024, 20_000, 16


@numba.njit(fastmath=True)
def _multiply_add(lanes: np.ndarray, scale: float, shift: float) -> None:
    for _ in range(_STEPS):
        for lane in range(lanes.size):
            value = lanes[lane]
            total = value
            for _ in range(_DEPTH):
                total = total * value + shift
            lanes[lane] = total * scale


@cache
def peak_flops(dtype: type[np.floating] = np.float64) -> float:
    """Return floating-point operations a second: the better of BLAS and a compiled multiply-add loop."""
    lanes, matrix = np.full(_LANES, 0.25, dtype), np.ones((768, 768), dtype)
    loop_seconds = cpu_seconds(lambda: _multiply_add(lanes, dtype(0.5), dtype(0.3)), repeats=5)
    blas_seconds = cpu_seconds(lambda: matrix @ matrix, repeats=5)
    return max(2 * _LANES * _STEPS * _DEPTH / loop_seconds, 2 * len(matrix) ** 3 / blas_seconds)
