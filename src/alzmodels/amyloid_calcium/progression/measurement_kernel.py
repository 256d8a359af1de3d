"""What one measured value says, when its error is a mixture of a usual and a wide Gaussian.

With L the likelihood of the value and m its expectation, ``h1`` to ``h4`` are the first four derivatives of
L in m, each over L. The derivative of L in a variance is half the second in m, so these four give the
filter's update and all of that update's own derivatives.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from alzmodels.compiled.compilation import inlined
from alzmodels.compiled.lanes import Lanes
from alzmodels.compiled.singles import log

_PEAK = 1 / math.sqrt(2 * math.pi)


def _tail_polynomial() -> tuple[float, ...]:
    """Fit Phi(-x) exp(x^2 / 2) / t as a polynomial in t = 4 / (4 + x), to single precision."""
    series = np.polynomial.Chebyshev.interpolate(lambda t: erfcx((4 / t - 4) / 2**0.5) / (2 * t), 8, (0, 1))
    return tuple(series.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist())


_TAIL = _tail_polynomial()


class Surprise(NamedTuple):
    """``score`` and ``curvature`` are the first and minus the second derivative of log L in m."""

    error: Lanes
    usual_precision: Lanes
    wide_precision: Lanes
    usual_h1: Lanes
    wide_h1: Lanes
    wide_chance: Lanes
    score: Lanes
    curvature: Lanes


@inlined
def _gaussian(error: Lanes, precision: Lanes, side: float) -> tuple[Lanes, Lanes, Lanes]:
    """Return a, b and h1, where L = a exp(b). ``side`` is 0 for an exact value, and +1 or -1 for a bound."""
    root = math.sqrt(precision)
    if side == 0:
        return _PEAK * root, -0.5 * error * error * precision, error * precision
    z = -side * error * root
    t = 4 / (4 + abs(z))
    tail = _TAIL[0] * t
    for power in range(1, len(_TAIL)):
        tail = (tail + _TAIL[power]) * t
    # Below zero, the chance's Gaussian factor goes into the exponent, where it cannot underflow.
    above, below = max(z, 0.0), min(z, 0.0)
    bell, is_above = math.exp(-0.5 * above * above), min(above * 1e20, 1.0)
    chance = is_above + (1 - 2 * is_above) * bell * tail
    return chance, -0.5 * below * below, side * _PEAK * bell * root / chance


@inlined
def weigh(error: Lanes, usual: Lanes, wide: Lanes, wide_share: float, side: float) -> tuple[Lanes, Surprise]:
    """Return log L and the surprise of a value ``error`` above its expectation, given its two variances."""
    usual_precision, wide_precision = 1 / usual, 1 / wide
    usual_factor, usual_exponent, usual_h1 = _gaussian(error, usual_precision, side)
    wide_factor, wide_exponent, wide_h1 = _gaussian(error, wide_precision, side)
    wide_part = wide_share * wide_factor
    both = wide_part + (1 - wide_share) * usual_factor * math.exp(usual_exponent - wide_exponent)
    chance = wide_part / both
    exact = 1.0 - abs(side)
    usual_h2, wide_h2 = (
        (error * usual_h1 - exact) * usual_precision,
        (error * wide_h1 - exact) * wide_precision,
    )
    score = (1 - chance) * usual_h1 + chance * wide_h1
    curvature = score * score - ((1 - chance) * usual_h2 + chance * wide_h2)
    surprise = Surprise(error, usual_precision, wide_precision, usual_h1, wide_h1, chance, score, curvature)
    return log(both) + wide_exponent, surprise


@inlined
def _pull(
    error: Lanes, precision: Lanes, h1: Lanes, exact: float, on: tuple[Lanes, Lanes, Lanes]
) -> tuple[Lanes, Lanes, Lanes]:
    """Given weights ``on`` 1, h1 and h2, return the pull on one Gaussian's log share, mean and variance."""
    h2 = (error * h1 - exact) * precision
    h3 = (error * h2 - (1 + exact) * h1) * precision
    h4 = (error * h3 - (2 + exact) * h2) * precision
    return (
        on[0] + on[1] * h1 + on[2] * h2,
        on[0] * h1 + on[1] * h2 + on[2] * h3,
        0.5 * (on[0] * h2 + on[1] * h3 + on[2] * h4),
    )


@inlined
def unweigh(
    surprise: Surprise, side: float, d_log: Lanes, d_score: Lanes, d_curvature: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Run `weigh` backwards: return derivatives in m, in the two variances, and in the wide share's log."""
    error, score, wide_chance, exact = surprise.error, surprise.score, surprise.wide_chance, 1.0 - abs(side)
    on_h1 = d_score + 2 * score * d_curvature
    on = d_log - on_h1 * score + d_curvature * (score * score - surprise.curvature), on_h1, -d_curvature
    _, usual_mean, usual_variance = _pull(error, surprise.usual_precision, surprise.usual_h1, exact, on)
    share, wide_mean, wide_variance = _pull(error, surprise.wide_precision, surprise.wide_h1, exact, on)
    usual_chance = 1 - wide_chance
    d_mean = usual_chance * usual_mean + wide_chance * wide_mean
    return d_mean, usual_chance * usual_variance, wide_chance * wide_variance, wide_chance * share
