"""Read a course's splines at every node and lag."""

import math

import numpy as np

from alzmodels.compiled.compilation import entry_point


@entry_point(fastmath=True)
def read_splines(
    splines: np.ndarray, blend: np.ndarray, track: np.ndarray, start: np.ndarray, moves: np.ndarray
) -> np.ndarray:
    """Return the mean, load and time, with their derivatives in the move and in s1: (3, 3, moves, nodes).

    Parameters
    ----------
    splines
        Cubics on unit pieces, shape (noise levels, tracks, pieces, 3, 4), highest power first.
        The three columns are the mean, the log load and the log time.
    blend
        The weight of each noise level, and its derivative in s1.
    track, start
        Each node's track, and where on it the node lies.
    """
    tables, end = np.zeros((3, 3, moves.size, start.size)), splines.shape[2] - 1e-9
    for level in range(len(splines)):
        weight, weight_slope = blend[0, level], blend[1, level]
        if weight == 0:
            continue
        for k in range(start.size):
            for r in range(moves.size):
                at = min(start[k] + moves[r], end)
                piece = int(at)
                x, moving = at - piece, weight * (at < end)
                for column in range(3):
                    cubic, square, linear, constant = splines[level, track[k], piece, column]
                    value = constant + x * (linear + x * (square + x * cubic))
                    tables[0, column, r, k] += weight * value
                    tables[1, column, r, k] += moving * (linear + x * (2 * square + 3 * x * cubic))
                    tables[2, column, r, k] += weight_slope * value
    for column in range(1, 3):
        for r in range(moves.size):
            for k in range(start.size):
                value = tables[0, column, r, k] = math.exp(tables[0, column, r, k])
                tables[1, column, r, k] *= value
                tables[2, column, r, k] *= value
    return tables
