"""The likelihood of each person's visits and its gradient, with everything personal integrated out.

A person is at one of a row of nodes. At each node the signal is a known mean, plus an offset ``b``,
plus ``load`` times a Brownian motion ``w`` read at ``time``, plus noise. A Kalman filter integrates
``b`` and ``w``, and absorbs a censored value by matching moments. The gradient is that filter run backwards.

The inner loops run over nodes and call no library function, so that LLVM vectorises them. Working
memory is held in records, whose fields lie at fixed offsets and so provably do not overlap.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy.special import erfcx

from alzmodels.compiled.compilation import entry_point
from alzmodels.compiled.lanes import aligned_bytes, exp

MAX_NODES = 208


class Visits(NamedTuple):
    """Person ``p`` has rows ``starts[p]:starts[p + 1]``, each ``lags[lag]`` years after the first.

    People in one ``group`` share their prior over the nodes.
    """

    starts: np.ndarray
    first_age: np.ndarray
    apoe4: np.ndarray
    group: np.ndarray
    lags: np.ndarray
    lag: np.ndarray
    signal: np.ndarray
    censored: np.ndarray


def _record(names: str) -> np.dtype:
    return np.dtype([(name, "f8", MAX_NODES + 8) for name in names.split()])


_LAG = _record("mean load time d_mean d_load d_time")
_TAPE = _record("w p_bw p_ww gain_b gain_w score curvature third fourth")
_STATE = _record("b w p_bb p_bw p_ww misfit scale weight d_noise d_offset")
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": True}
_inline = njit(inline="always", **_OPTIONS)
# A helper that stays a call is compiled twice, alone and with its caller, and the two round differently.
# A fresh process runs one and the cache holds the other, so the first run would differ from the next.
_merged = njit(forceinline=True, **_OPTIONS)


def _tail_polynomial() -> tuple[float, ...]:
    """Fit Phi(-x) exp(x^2 / 2) / t as a polynomial in t = 4 / (4 + x), good to nine digits."""
    series = np.polynomial.Chebyshev.interpolate(lambda t: erfcx((4 / t - 4) / 2**0.5) / (2 * t), 13, (0, 1))
    return tuple(series.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist())


_TAIL = _tail_polynomial()
_PEAK = 1 / math.sqrt(2 * math.pi)


def new_memory(visits: Visits) -> tuple[np.ndarray, ...]:
    """Return working memory, aligned to cache lines."""
    counts = {_LAG: len(visits.lags), _TAPE: np.diff(visits.starts).max(), _STATE: 1}
    return tuple(aligned_bytes(count * record.itemsize).view(record) for record, count in counts.items())


@_inline
def _bell(square: float) -> float:
    return exp(-0.5 * min(square, 600.0))


@_inline
def _scaled_tail(x: float) -> float:
    t = 4 / (4 + x)
    total = 0.0
    for power in range(len(_TAIL)):
        total = total * t + _TAIL[power]
    return total * t


@_merged
def _load_tables(tables: np.ndarray, rows: np.ndarray) -> None:
    for r in range(rows.size):
        row = rows[r]
        for k in range(tables.shape[2]):
            row.mean[k], row.load[k], row.time[k] = tables[0, r, k], tables[1, r, k], tables[2, r, k]
            row.d_mean[k] = row.d_load[k] = row.d_time[k] = 0.0


@_inline
def _predict(s: Any, tape: Any, row: Any, before: Any, k: int) -> Any:
    """Move to the next visit. Return the expected signal and its variance."""
    p_ww = s.p_ww[k] + (row.time[k] - before.time[k])
    gain_b, gain_w = s.p_bb[k] + row.load[k] * s.p_bw[k], s.p_bw[k] + row.load[k] * p_ww
    tape.w[k], tape.p_bw[k], tape.p_ww[k] = s.w[k], s.p_bw[k], p_ww
    tape.gain_b[k], tape.gain_w[k] = gain_b, gain_w
    return row.mean[k] + s.b[k] + row.load[k] * s.w[k], gain_b + row.load[k] * gain_w


@_inline
def _update(s: Any, tape: Any, k: int, score: float, curvature: float) -> None:
    gain_b, gain_w = tape.gain_b[k], tape.gain_w[k]
    tape.score[k], tape.curvature[k] = score, curvature
    s.b[k] += gain_b * score
    s.w[k] += gain_w * score
    s.p_bb[k] -= gain_b * gain_b * curvature
    s.p_bw[k] -= gain_b * gain_w * curvature
    s.p_ww[k] = tape.p_ww[k] - gain_w * gain_w * curvature


@_merged
def _filter(
    prior: np.ndarray, offset: float, noise: float, visits: Visits, person: int, memory: Any
) -> float:
    """Return one person's log-likelihood. Leave the filter's last state and the nodes' weights in memory."""
    rows, tapes, s = memory[0], memory[1], memory[2][0]
    nodes, group, start = min(prior.shape[1], MAX_NODES), visits.group[person], rows[0]
    for k in range(nodes):
        s.b[k] = s.w[k] = s.p_bw[k] = s.misfit[k] = 0.0
        s.p_bb[k], s.p_ww[k], s.scale[k] = offset, start.time[k], 1.0
    first, exact = visits.starts[person], 0
    for j in range(first, visits.starts[person + 1]):
        tape, row, before = tapes[j - first], rows[visits.lag[j]], rows[visits.lag[max(j - 1, first)]]
        signal, side = visits.signal[j], visits.censored[j]
        if side == 0:
            exact += 1
            for k in range(nodes):
                expected, variance = _predict(s, tape, row, before, k)
                precision, error = 1 / (variance + noise), signal - expected
                s.misfit[k] += error * error * precision
                s.scale[k] *= noise * precision
                _update(s, tape, k, error * precision, precision)
        else:
            for k in range(nodes):
                expected, variance = _predict(s, tape, row, before, k)
                root = side / math.sqrt(variance + noise)
                z = (expected - signal) * root
                bell, tail = _bell(z * z), _scaled_tail(abs(z))
                # Below zero, the chance's Gaussian factor joins the misfit, where it cannot underflow.
                chance = tail if z < 0 else 1 - bell * tail
                s.misfit[k] += min(z, 0.0) ** 2
                s.scale[k] *= chance * chance
                mills = _PEAK * (1.0 if z < 0 else bell) / chance
                shrink = mills * (z + mills)
                slope = mills - shrink * (z + 2 * mills)
                precision = root * root
                tape.third[k] = -slope * root * precision
                tape.fourth[k] = (2 * shrink * (shrink - 1) - slope * (z + 2 * mills)) * precision * precision
                _update(s, tape, k, mills * root, shrink * precision)
    least = 1e300
    for k in range(nodes):
        least = min(least, s.misfit[k])
    total = 0.0
    for k in range(nodes):
        s.weight[k] = prior[group, k] * _bell(s.misfit[k] - least) * math.sqrt(s.scale[k])
        total += s.weight[k]
    for k in range(nodes):
        s.weight[k] /= total
    return math.log(total) - 0.5 * (least + exact * math.log(2 * math.pi * noise))


@_merged
def _unwind(s: Any, tape: Any, row: Any, nodes: int, censored: float) -> None:
    """Undo one visit. ``d_x`` is the log-likelihood's derivative in x, and ``s`` holds those in the state."""
    for k in range(min(nodes, MAX_NODES)):
        g, d, gain_b, gain_w = tape.score[k], tape.curvature[k], tape.gain_b[k], tape.gain_w[k]
        b, w, p_bb, p_bw, p_ww, load = s.b[k], s.w[k], s.p_bb[k], s.p_bw[k], s.p_ww[k], row.load[k]
        third, fourth, weight = censored * tape.third[k], censored * tape.fourth[k], s.weight[k]
        d_g = b * gain_b + w * gain_w
        d_d = -(p_bb * gain_b + p_bw * gain_w) * gain_b - p_ww * gain_w * gain_w
        d_error = d_g * d - weight * g + d_d * third
        d_variance = 0.5 * (weight * (g * g - d) + d_g * third + d_d * fourth)
        d_variance -= d * (d_g * g + d_d * d) + d_d * g * third
        d_gain_b = b * g - d * (2 * p_bb * gain_b + p_bw * gain_w) + d_variance
        d_gain_w = w * g - d * (p_bw * gain_b + 2 * p_ww * gain_w) + d_variance * load
        d_load = d_variance * gain_w - d_error * tape.w[k] + d_gain_b * tape.p_bw[k] + d_gain_w * tape.p_ww[k]
        s.b[k], s.w[k], s.p_bb[k] = b - d_error, w - load * d_error, p_bb + d_gain_b
        s.p_bw[k], s.p_ww[k] = p_bw + load * d_gain_b + d_gain_w, p_ww + load * d_gain_w
        s.d_noise[k] += d_variance
        row.d_mean[k] -= d_error
        row.d_load[k] += d_load
        row.d_time[k] += load * d_gain_w


@entry_point(fastmath=True)
def log_likelihood(
    tables: np.ndarray, prior: np.ndarray, offset: float, noise: float, visits: Visits, memory: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float]:
    """Return each person's log-likelihood, and the gradient of the sum in the first four arguments.

    Parameters
    ----------
    tables
        The mean, load and time, shape (3, lags, nodes).
    prior
        The chance of each node, shape (groups, nodes).
    offset, noise
        Variances.
    """
    rows, tapes, s, nodes = memory[0], memory[1], memory[2][0], min(prior.shape[1], MAX_NODES)
    _load_tables(tables, rows)
    for k in range(nodes):
        s.d_noise[k] = s.d_offset[k] = 0.0
    by_person, weights = np.empty(visits.first_age.size), np.zeros_like(prior)
    for person in range(by_person.size):
        by_person[person] = _filter(prior, offset, noise, visits, person, memory)
        first, group = visits.starts[person], visits.group[person]
        for k in range(nodes):
            s.b[k] = s.w[k] = s.p_bb[k] = s.p_bw[k] = s.p_ww[k] = 0.0
            weights[group, k] += s.weight[k]
        for j in range(visits.starts[person + 1] - 1, first - 1, -1):
            _unwind(s, tapes[j - first], rows[visits.lag[j]], nodes, abs(visits.censored[j]))
        for k in range(nodes):
            s.d_offset[k] += s.p_bb[k]
    d_tables = np.empty_like(tables)
    for r in range(rows.size):
        row = rows[r]
        for table, values in enumerate((row.d_mean, row.d_load, row.d_time)):
            d_tables[table, r] = values[:nodes]
    return by_person, d_tables, weights / prior, s.d_offset[:nodes].sum(), s.d_noise[:nodes].sum()


@entry_point(fastmath=True)
def draw_states(
    tables: np.ndarray,
    prior: np.ndarray,
    offset: float,
    noise: float,
    visits: Visits,
    memory: Any,
    uniform: np.ndarray,
    normal: np.ndarray,
) -> np.ndarray:
    """Draw each person's node, ``b`` and ``w`` at the last visit, given all their visits.

    ``uniform`` has shape (draws, people), ``normal`` (2, draws, people) and the result (3, draws, people).
    """
    s, states = memory[2][0], np.empty((3, *uniform.shape))
    _load_tables(tables, memory[0])
    for person in range(uniform.shape[1]):
        _filter(prior, offset, noise, visits, person, memory)
        for draw in range(uniform.shape[0]):
            k, left = 0, uniform[draw, person] - s.weight[0]
            while left > 0 and k < prior.shape[1] - 1:
                k += 1
                left -= s.weight[k]
            offset_sd = math.sqrt(max(s.p_bb[k], 1e-300))
            shared = s.p_bw[k] / offset_sd
            own = math.sqrt(max(s.p_ww[k] - shared * shared, 0.0))
            states[0, draw, person] = k
            states[1, draw, person] = s.b[k] + offset_sd * normal[0, draw, person]
            states[2, draw, person] = (
                s.w[k] + shared * normal[0, draw, person] + own * normal[1, draw, person]
            )
    return states
