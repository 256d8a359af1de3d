"""Lay out a course's tables for the filter, and add what follows from the mean's slope."""

import numpy as np

from alzmodels.compiled.compilation import entry_point
from alzmodels.compiled.lanes import N_LANES
from alzmodels.compiled.singles import records

_MEAN, _SPEED_LOAD, _WANDER_LOAD, _WANDER_TIME = range(0, 4 * N_LANES, N_LANES)


@entry_point
def pack_tables(
    tables: np.ndarray, widths: np.ndarray, offset_variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return all but the last row as the filter's `Course`, and each node's variance of the offset.

    Someone a little faster is further on by the time elapsed times the slope: that is the speed's load.
    A node stands for a cell ``widths`` rows wide, and the burdens within it add to the offset's variance.
    """
    rows, _, nodes = tables.shape
    packed, offsets = records(rows - 1, nodes // N_LANES, 4), np.empty(nodes, np.float32)
    for node in range(nodes):
        block, lane = divmod(node, N_LANES)
        offsets[node] = offset_variance + ((tables[1, 0, node] - tables[0, 0, node]) * widths[node]) ** 2 / 12
        for row in range(rows - 1):
            slope = (tables[row + 1, 0, node] - tables[max(row - 1, 0), 0, node]) / 2
            packed[row, block, _MEAN + lane] = tables[row, 0, node]
            packed[row, block, _SPEED_LOAD + lane] = row * slope
            packed[row, block, _WANDER_LOAD + lane] = tables[row, 1, node]
            packed[row, block, _WANDER_TIME + lane] = tables[row, 2, node]
    return packed, offsets


@entry_point
def unpack_gradient(
    tables: np.ndarray, widths: np.ndarray, d_packed: np.ndarray, d_offsets: np.ndarray
) -> np.ndarray:
    """Run `pack_tables` backwards."""
    rows, _, nodes = tables.shape
    d_tables = np.zeros(tables.shape)
    for node in range(nodes):
        block, lane = divmod(node, N_LANES)
        d_step = d_offsets[node] * (tables[1, 0, node] - tables[0, 0, node]) * widths[node] ** 2 / 6
        d_tables[0, 0, node], d_tables[1, 0, node] = -d_step, d_step
        for row in range(rows - 1):
            d_slope = row * d_packed[row, block, _SPEED_LOAD + lane] / 2
            d_tables[row + 1, 0, node] += d_slope
            d_tables[max(row - 1, 0), 0, node] -= d_slope
            d_tables[row, 0, node] += d_packed[row, block, _MEAN + lane]
            d_tables[row, 1, node] = d_packed[row, block, _WANDER_LOAD + lane]
            d_tables[row, 2, node] = d_packed[row, block, _WANDER_TIME + lane]
    return d_tables
