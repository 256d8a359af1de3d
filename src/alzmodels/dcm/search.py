"""The search for the highest of the posterior's peaks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from alzmodels.dcm.circuit import LATENCY_UNIT_MS, ONSET_MS
from alzmodels.dcm.climb import Ascent, climb
from alzmodels.dcm.laplace import Objective, Point

_LATENCIES_MS = ONSET_MS + 12.0 * np.arange(-6, 10)
_LATENCY_HOP_MS = 8.0
_HOP_SD = 0.7  # in prior SDs
_MAX_CLIMBS = 60
_TOLERANCE_NATS = 0.02
_LOPSIDED_LOG_PRECISION = 2.0


class Effort(NamedTuple):
    """The first damping and the most iterations of each climb, and the iterations after which none begins."""

    damping: float
    per_climb: int
    in_all: int


def with_moments(objective: Objective, guesses: np.ndarray, with_prior: bool = False) -> Iterator[Point]:
    """Give each guess its best moments and noise level, and yield them from the closest fit down."""
    sets, errors = objective.likelihood.regress_moments(guesses)
    variances = (errors**2).mean(axis=(1, 2))
    ranks = -objective.profile(sets, errors) if with_prior else variances
    for at in ranks.argsort()[: np.isfinite(variances).sum()]:
        yield Point(objective, sets[at], np.full(errors.shape[1], -np.log(variances[at])))


def scout(objective: Objective, effort: Effort) -> list[Ascent]:
    """Return rough ascents, with the highest peak first.

    Where each condition has its own noise, a climb can fit one and write another off as noise. If the best
    looks like that, the search is repeated with one noise level for all, and its peak is climbed from too.
    """
    ascents = _climb_from_many(objective, effort)
    if ascents and np.ptp(ascents[0].point.log_precision) > _LOPSIDED_LOG_PRECISION:
        for peak in _climb_from_many(objective.with_shared_noise(), effort)[:1]:
            start = Point(objective, peak.point.parameters, peak.point.log_precision)
            ascents.append(climb(start, _TOLERANCE_NATS, effort.damping, effort.per_climb))
    return sorted(ascents, key=lambda ascent: -ascent.trace[-1])


def _climb_from_many(objective: Objective, effort: Effort) -> list[Ascent]:
    """Climb roughly from several starts, and return the ascents with the highest peak first.

    The input's latency decides which wave of the model meets which wave of the data, so the first
    starts are the prior mean at the latencies that fit best. Further latencies then take turns
    with hops away from the best peak so far. The search ends when that peak has been reached once
    more than there are sources, or when the effort is spent.
    """
    likelihood = objective.likelihood
    prior, n_sources = likelihood.neural.prior, len(likelihood.moment_basis)
    is_latency = np.array([name == "input_latency" for name in prior.names])
    guesses = np.tile(objective.prior_mean, (len(_LATENCIES_MS) if is_latency.any() else 1, 1))
    guesses[:, np.flatnonzero(is_latency)] += (
        _LATENCIES_MS[: len(guesses), None] - ONSET_MS
    ) / LATENCY_UNIT_MS
    fresh = with_moments(objective, guesses)
    hop_sd = np.where(is_latency, _LATENCY_HOP_MS / LATENCY_UNIT_MS, _HOP_SD * prior.sd)
    hops = np.random.default_rng(0)  # a fixed pattern: the same data always give the same fit

    ascents: list[Ascent] = []
    for attempt in range(_MAX_CLIMBS):
        start = next(fresh, None) if len(ascents) <= n_sources or attempt % 2 == 0 else None
        if start is None:
            centre = ascents[0].point.parameters if ascents else objective.prior_mean
            hop = np.pad(hops.normal(0, hop_sd), (0, likelihood.size - len(hop_sd)))
            start = next(with_moments(objective, (centre + hop)[None]), None)
        if start is None or not start.is_finite:
            continue
        ascents.append(climb(start, _TOLERANCE_NATS, effort.damping, effort.per_climb, ascents))
        ascents.sort(key=lambda ascent: -ascent.trace[-1])
        n_agreeing = sum(ascents[0].is_near(ascent.point) for ascent in ascents)
        if n_agreeing > n_sources or sum(len(ascent.trace) for ascent in ascents) >= effort.in_all:
            break
    return ascents
