"""Cohorts drawn from the full stochastic equations, at the ages of a given design."""

from dataclasses import dataclass

import numpy as np

from alzmodels.amyloid_calcium.assays import Assay
from alzmodels.amyloid_calcium.progression.design import Visits
from alzmodels.amyloid_calcium.rates import HEALTHY_INFLUX, TABLE_1
from alzmodels.amyloid_calcium.sde.aligned_paths import SETTLING_YEARS
from alzmodels.amyloid_calcium.sde.curve import Curve
from alzmodels.amyloid_calcium.sde.paths import simulate

_LONGEST_HISTORY = 3000.0
"""Model years after the trigger by which nearly everyone has reached the plateau."""


@dataclass(frozen=True)
class SimulatedVisits:
    """Uncensored signals and true amyloid in nM, shape (cohorts, visits).

    ``passage_age``, shape (cohorts, people), is infinite for those still below 3.5 nM at their last visit.
    """

    signal: np.ndarray
    amyloid: np.ndarray
    passage_age: np.ndarray


def simulate_visits(
    thetas: np.ndarray,
    design: Visits,
    curve: Curve,
    assay: Assay,
    seed: int,
    *,
    dt_years: float = 1.5,
    deterministic: bool = False,
) -> SimulatedVisits:
    """Simulate one cohort for each row of ``thetas``, whose columns follow `sde_priors`.

    Parameters
    ----------
    deterministic
        Follow the ODE in place of the SDE, with the same onsets and measurement errors: a cheap stand-in.
    """
    rng, person = np.random.default_rng(seed), design.person
    clock, midpoint_age, apoe4_shift, midpoint_sd, level, span, offset_sd, noise_sd, s1 = thetas.T[:, :, None]
    shape = len(thetas), design.first_age.size
    midpoint = midpoint_age + apoe4_shift * design.apoe4 + midpoint_sd * rng.standard_normal(shape)
    position, lags = clock * (design.first_age - midpoint), design.years
    if deterministic:
        amyloid = np.interp(position[:, person] + clock * lags, curve.years, curve.amyloid)
        passage_age = midpoint
    else:
        amyloid, passage_age = _follow_sde(position, clock, s1, design, curve, seed, dt_years)
    errors = (offset_sd * rng.standard_normal(shape))[:, person] + noise_sd * rng.standard_normal(
        amyloid.shape
    )
    signal = level + assay.direction * span * curve.burden(amyloid, assay.link) + errors
    return SimulatedVisits(signal, amyloid, passage_age)


def _follow_sde(
    position: np.ndarray,
    clock: np.ndarray,
    s1: np.ndarray,
    design: Visits,
    curve: Curve,
    seed: int,
    dt_years: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return amyloid at each visit and the age at passage, given model years past the noise-free midpoint."""
    person = design.person
    visit = design.number
    lags = np.zeros((design.first_age.size, visit.max() + 1))
    lags[person, visit] = design.years
    history = np.minimum(position - curve.trigger_years, _LONGEST_HISTORY)
    first_visit = SETTLING_YEARS + np.maximum(history, 0)
    times = first_visit[..., None] + clock[..., None] * np.maximum.accumulate(lags, axis=1)
    # A block of paths takes as many steps as its longest, so like lengths go together.
    order = np.argsort(first_visit.astype(np.int16), axis=None, kind="stable")
    paths = simulate(
        TABLE_1.changed(V2=curve.influx),
        curve.healthy,
        times.reshape(position.size, -1)[order],
        paths=position.size,
        seed=seed,
        dt_years=dt_years,
        per_path={"s1": np.abs(s1[order // len(lags), 0])},
        trigger=((first_visit - history).ravel()[order], HEALTHY_INFLUX),
    )
    path = np.empty(position.shape, int)
    path.flat[order] = np.arange(order.size)
    passage_age = design.first_age + (paths.passage_years[path] - first_visit) / clock
    return paths.amyloid[path[:, person], visit], passage_age
