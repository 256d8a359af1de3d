"""Where people are on the course before anything is measured, and what a diagnosis adds to that."""

import math
from typing import NamedTuple

import numpy as np

from alzmodels.compiled.compilation import entry_point, inlined
from alzmodels.compiled.lanes import N_LANES, Lanes
from alzmodels.compiled.singles import add_to, load, total, zero

_SPEED_SCORES, _SPEED_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_SPEED_WEIGHTS /= _SPEED_WEIGHTS.sum()
_LINEAR, _CUBIC = 1.5976, 0.070566
"""The logistic function of this cubic is the normal distribution function, within 0.0002 (Page, 1977)."""


@inlined
def _normal_cdf(z: Lanes) -> Lanes:
    return 1 / (1 + math.exp(-z * (_LINEAR + _CUBIC * z * z)))


@entry_point
def cell_moments(past: np.ndarray, slowness: np.ndarray, speed_sd: float, edges: np.ndarray) -> np.ndarray:
    """Return each cell's chance, and that times the mean of speed - 1 and of its square: (3, cells, groups).

    A person is at speed x (``past`` - z) / ``slowness``, where z is standard normal and speed log-normal.
    ``edges`` lie between the cells. The number of groups is a multiple of `N_LANES`.
    """
    moments = np.zeros((3, edges.size + 1, past.size), np.float32)
    for point in range(_SPEED_SCORES.size):
        speed, weight = math.exp(speed_sd * _SPEED_SCORES[point]), _SPEED_WEIGHTS[point]
        for group in range(0, past.size, N_LANES):
            centre, stretch, below = load(past, (group,)), load(slowness, (group,)) * (1 / speed), zero()
            for cell in range(edges.size + 1):
                upto = _normal_cdf(edges[cell] * stretch - centre) if cell < edges.size else zero() + 1
                mass, below = weight * max(upto - below, 0.0), upto
                add_to(moments, (0, cell, group), mass)
                add_to(moments, (1, cell, group), mass * (speed - 1))
                add_to(moments, (2, cell, group), mass * (speed - 1) ** 2)
    return moments


@entry_point
def cell_moments_gradient(
    past: np.ndarray, slowness: np.ndarray, speed_sd: float, edges: np.ndarray, d_moments: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the derivatives in ``past``, in the log of ``slowness``, and in ``speed_sd``."""
    d_past, d_log_slowness, d_speed_sd = np.zeros_like(past), np.zeros_like(past), 0.0
    for point in range(_SPEED_SCORES.size):
        speed, weight = math.exp(speed_sd * _SPEED_SCORES[point]), _SPEED_WEIGHTS[point]
        excess = speed - 1
        for group in range(0, past.size, N_LANES):
            centre, stretch = load(past, (group,)), load(slowness, (group,)) * (1 / speed)
            d_centre = d_log_stretch = d_excess = zero()
            for cell in range(edges.size + 1):
                # The cell's lower edge takes from it, and gives to the cell before.
                first, second = load(d_moments, (1, cell, group)), load(d_moments, (2, cell, group))
                if cell == 0:
                    d_excess += first + 2 * excess * second
                    continue
                d_chance = load(d_moments, (0, cell - 1, group)) - load(d_moments, (0, cell, group))
                d_first, d_second = (
                    load(d_moments, (1, cell - 1, group)) - first,
                    load(d_moments, (2, cell - 1, group)) - second,
                )
                reach = edges[cell - 1] * stretch
                z = reach - centre
                below = _normal_cdf(z)
                density = below * (1 - below) * (_LINEAR + 3 * _CUBIC * z * z)
                d_z = (d_chance + excess * (d_first + excess * d_second)) * density
                d_centre -= d_z
                d_log_stretch += d_z * reach
                d_excess -= (1 - below) * (d_first + 2 * excess * d_second)
            add_to(d_past, (group,), weight * d_centre)
            add_to(d_log_slowness, (group,), weight * d_log_stretch)
            d_speed_sd += weight * _SPEED_SCORES[point] * total(speed * d_excess - d_log_stretch)
    return d_past, d_log_slowness, d_speed_sd


class Diagnoses(NamedTuple):
    """The chance of impairment, and of dementia among the impaired, each rises along the course."""

    impairment_early: float
    impairment_late: float
    impairment_stage: float
    dementia_early: float
    dementia_late: float
    dementia_stage: float
    diagnosis_spread: float


@inlined
def _rise(
    stage: float, early: float, late: float, halfway: float, spread: float
) -> tuple[float, float, float]:
    """Return the chance, the share of the way from ``early`` to ``late``, and the chance's slope."""
    share = 0.5 + 0.5 * math.tanh((stage - halfway) / (2 * spread))
    return early + (late - early) * share, share, (late - early) * share * (1 - share) / spread


@entry_point
def diagnosis_chances(
    stages: np.ndarray, link: Diagnoses, d_logs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance of no known diagnosis (one), CN, MCI and AD at each stage: shape (4, stages).

    Also return the gradient in ``link``, given ``d_logs``, the derivatives in those chances' logs.
    """
    chances, gradient, spread = np.ones((4, stages.size)), np.zeros(len(link)), link.diagnosis_spread
    for k, stage in enumerate(stages):
        first = _rise(stage, link.impairment_early, link.impairment_late, link.impairment_stage, spread)
        second = _rise(stage, link.dementia_early, link.dementia_late, link.dementia_stage, spread)
        impaired, demented = first[0], second[0]
        chances[1, k], chances[2, k], chances[3, k] = (
            1 - impaired,
            impaired * (1 - demented),
            impaired * demented,
        )
        d_impaired = (d_logs[2, k] + d_logs[3, k]) / impaired - d_logs[1, k] / (1 - impaired)
        d_demented = d_logs[3, k] / demented - d_logs[2, k] / (1 - demented)
        for at, d_chance, (_, share, slope), halfway in (
            (0, d_impaired, first, link.impairment_stage),
            (3, d_demented, second, link.dementia_stage),
        ):
            gradient[at] += d_chance * (1 - share)
            gradient[at + 1] += d_chance * share
            gradient[at + 2] -= d_chance * slope
            gradient[-1] -= d_chance * slope * (stage - halfway) / spread
    return chances, gradient
