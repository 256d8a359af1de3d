"""Cohorts drawn from the full stochastic equations, at the ages of a given design."""

from dataclasses import dataclass

import numpy as np

from alzmodels.amyloid_calcium.aligned_paths import SETTLING_YEARS
from alzmodels.amyloid_calcium.cohort_model import person_of_visit
from alzmodels.amyloid_calcium.curve import Curve, direction
from alzmodels.amyloid_calcium.likelihood_kernel import Visits
from alzmodels.amyloid_calcium.paths import simulate
from alzmodels.amyloid_calcium.rates import HEALTHY_INFLUX, SWITCH_NM, TABLE_1, Biomarker

_LONGEST_HISTORY = 3000.0
"""Model years after the trigger by which nearly everyone has reached the plateau."""


@dataclass(frozen=True)
class SimulatedVisits:
    """Uncensored signals and true amyloid in nM, shape (cohorts, visits).

    ``passage_age``, shape (cohorts, people), is infinite for those still below the level at their last visit.
    """

    signal: np.ndarray
    amyloid: np.ndarray
    passage_age: np.ndarray


def simulate_visits(
    thetas: np.ndarray,
    design: Visits,
    curve: Curve,
    biomarker: Biomarker,
    seed: int,
    *,
    dt_years: float = 1.0,
    switch_nm: float = SWITCH_NM,
    deterministic: bool = False,
) -> SimulatedVisits:
    """Simulate one cohort for each row of ``thetas``, whose columns follow `cohort_priors`.

    Parameters
    ----------
    deterministic
        Follow the ODE in place of the SDE, with the same onsets and measurement errors: a cheap stand-in.
    """
    rng, person = np.random.default_rng(seed), person_of_visit(design)
    clock, midpoint_age, apoe4_shift, midpoint_sd, level, span, offset_sd, noise_sd, s1 = thetas.T[:, :, None]
    shape = len(thetas), design.first_age.size
    midpoint = midpoint_age + apoe4_shift * design.apoe4 + midpoint_sd * rng.standard_normal(shape)
    position, lags = clock * (design.first_age - midpoint), design.lags[design.lag]
    if deterministic:
        amyloid = np.interp(position[:, person] + clock * lags, curve.years, curve.amyloid)
        passage_age = midpoint + np.interp(switch_nm, curve.amyloid, curve.years) / clock
    else:
        history = np.minimum(position - curve.trigger_years, _LONGEST_HISTORY)
        first_visit = SETTLING_YEARS + np.maximum(history, 0)
        order = np.arange(person.size) - design.starts[person]
        lag_table = np.zeros((shape[1], order.max() + 1))
        lag_table[person, order] = lags
        times = first_visit[..., None] + clock[..., None] * np.maximum.accumulate(lag_table, axis=1)
        paths = simulate(
            TABLE_1.changed(V2=curve.influx),
            curve.healthy,
            times.reshape(position.size, -1),
            paths=position.size,
            seed=seed,
            dt_years=dt_years,
            per_path={"s1": np.repeat(np.abs(s1), shape[1])},
            trigger=((first_visit - history).ravel(), HEALTHY_INFLUX),
            switch_nm=switch_nm,
        )
        amyloid = paths.amyloid.reshape(*shape, -1)[:, person, order]
        passage_age = design.first_age + (paths.passage_years.reshape(shape) - first_visit) / clock
    errors = (offset_sd * rng.standard_normal(shape))[:, person] + noise_sd * rng.standard_normal(
        amyloid.shape
    )
    signal = level + direction(biomarker) * span * curve.burden(amyloid, biomarker) + errors
    return SimulatedVisits(signal, amyloid, passage_age)


def assay_limits(visits: Visits) -> tuple[float, float]:
    """Return the signals below and above which the assay reports only a bound."""
    below, above = visits.signal[visits.censored < 0], visits.signal[visits.censored > 0]
    return (np.median(below) if below.size else -np.inf), (np.median(above) if above.size else np.inf)


def as_measured(design: Visits, signal: np.ndarray, limits: tuple[float, float]) -> Visits:
    """Return the design with simulated signals, censored at the assay's limits."""
    clipped = np.clip(signal, *limits)
    return design._replace(signal=clipped, censored=np.sign(signal - clipped))
