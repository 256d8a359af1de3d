"""The free curve's tables and their gradient, compiled, since every step of a sampler needs them."""

import math
from typing import NamedTuple

import numpy as np

from alzmodels.amyloid_calcium.progression.course import ROW_YEARS
from alzmodels.compiled.compilation import entry_point, inlined

FIRST_YEARS = -40
_ZERO = round(-FIRST_YEARS / ROW_YEARS)
_HIGHEST_BURDEN = 8.0
_MOST_FADING = 20.0
"""Keeps the wander's time within single precision."""


class Curve(NamedTuple):
    anchor: float
    log_growth: np.ndarray
    hinges: np.ndarray
    bends: np.ndarray


@entry_point
def burden_path(curve: Curve, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the burden at each of ``steps`` rows from `FIRST_YEARS`, and the growth in its log over each."""
    path, growth = np.zeros(steps + 1), np.empty(steps)
    for step in range(steps):
        log_growth = curve.log_growth[step]
        for bend in range(curve.bends.size):
            log_growth += curve.hinges[step, bend] * curve.bends[bend]
        growth[step] = ROW_YEARS * math.exp(min(log_growth, 3))
        path[step + 1] = path[step] + growth[step]
    at_zero = path[_ZERO]
    for step in range(steps + 1):
        path[step] = min(curve.anchor * math.exp(path[step] - at_zero), _HIGHEST_BURDEN)
    return path, growth


@inlined
def _wander(row: int, memory: float) -> tuple[float, float, float]:
    """Return how far a wander of unit strength has faded, its load, and its time."""
    fading = min(ROW_YEARS * row / memory, _MOST_FADING)
    return fading, math.sqrt(memory / 2) * math.exp(-fading), math.exp(2 * fading)


@entry_point
def free_tables(path: np.ndarray, lookup: np.ndarray, wander: float, memory: float) -> np.ndarray:
    rows, nodes = lookup.shape
    tables = np.zeros((rows, 3, nodes + 1))
    for row in range(rows):
        _, unit_load, time = _wander(row, memory)
        for node in range(nodes + 1):
            tables[row, 1, node], tables[row, 2, node] = wander * unit_load, time
        for node in range(nodes):
            tables[row, 0, node + 1] = path[lookup[row, node]]
    return tables


@entry_point
def free_tables_gradient(
    path: np.ndarray,
    growth: np.ndarray,
    lookup: np.ndarray,
    wander: float,
    memory: float,
    d_tables: np.ndarray,
) -> tuple[np.ndarray, float, float]:
    """Return the derivatives in the log of each step's growth, in ``wander`` and in ``memory``."""
    d_logs, d_wander, d_memory = np.zeros(path.size), 0.0, 0.0
    for row in range(len(lookup)):
        fading, unit_load, time = _wander(row, memory)
        d_load = d_log_time = 0.0
        for node in range(d_tables.shape[2]):
            d_load += d_tables[row, 1, node] * unit_load
            d_log_time += d_tables[row, 2, node] * time
        for node in range(lookup.shape[1]):
            step = lookup[row, node]
            d_log = d_tables[row, 0, node + 1] * path[step] * (path[step] < _HIGHEST_BURDEN)
            d_logs[step] += d_log
            d_logs[_ZERO] -= d_log
        d_fading = (2 * d_log_time - wander * d_load) * (fading < _MOST_FADING)
        d_wander += d_load
        d_memory += (wander * d_load / 2 - d_fading * fading) / memory
    d_log_growth, d_later = np.empty(growth.size), 0.0
    for step in range(growth.size):
        d_later -= d_logs[step]
        d_log_growth[step] = d_later * growth[step]
    return d_log_growth, d_wander, d_memory
