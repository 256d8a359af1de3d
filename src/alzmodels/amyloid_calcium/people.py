"""What the fitted model says about single people."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.inference.posterior import interval
from alzmodels.amyloid_calcium.progression.likelihood_kernel import draw_states
from alzmodels.amyloid_calcium.progression.model import (
    LAGS_PER_YEAR,
    CohortLikelihood,
    pack_visits,
    pick_people,
)
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.amyloid_calcium.sde.aligned_paths import STEP_YEARS, YEARS, AlignedPaths, align_paths
from alzmodels.amyloid_calcium.sde.curve import Curve, direction, feedback_curve
from alzmodels.parallel import Mapper, task_seed

FORECAST_YEARS = (2, 5)
PARAMETER_DRAWS = 80

_DRAWS_PER_PARAMETER = 10
_CHUNK_PEOPLE = 900
_LIBRARY_PATHS = 2000
_DATABLE_BURDEN = 0.08, 0.8
"""A threshold nearer than this to either plateau is crossed by noise alone, at no particular age."""


@dataclass(frozen=True)
class PersonDraws:
    """Shape (draws, people): the node, the signal of amyloid alone at the last visit, and future values."""

    node: np.ndarray
    signal_now: np.ndarray
    forecasts: list[np.ndarray]


def last_lags(likelihood: CohortLikelihood) -> np.ndarray:
    visits = likelihood.visits
    return visits.lags[visits.lag[visits.starts[1:] - 1]]


def draw_people(
    likelihood: CohortLikelihood,
    theta: np.ndarray,
    years_ahead: list[np.ndarray] | list[int],
    rng: np.random.Generator,
) -> PersonDraws:
    """Draw from each person's posterior, given the parameters. Forecasts include measurement noise."""
    shape = _DRAWS_PER_PARAMETER, likelihood.visits.first_age.size
    noise = rng.random(shape), rng.standard_normal((2, *shape))
    node, offset, motion = draw_states(
        *likelihood.kernel_inputs(theta), likelihood.visits, likelihood.memory, *noise
    )
    node = node.astype(int)
    now, *later = [
        np.round((last_lags(likelihood) + years) * LAGS_PER_YEAR).astype(int) for years in [0, *years_ahead]
    ]
    mean, load, time = likelihood.tables(theta, np.arange(np.max([now, *later]) + 1) / LAGS_PER_YEAR)
    forecasts = []
    for month in later:
        variance = load[month, node] ** 2 * np.maximum(time[month, node] - time[now, node], 0) + theta[7] ** 2
        expected = mean[month, node] + load[month, node] * motion + offset
        forecasts.append(rng.normal(expected, np.sqrt(variance)))
    return PersonDraws(node, mean[now, node] + load[now, node] * motion, forecasts)


def _draw_positions(
    likelihood: CohortLikelihood,
    theta: np.ndarray,
    node: np.ndarray,
    delays: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return model years past the midpoint at the last visit, drawn within each node's cell by the prior."""
    clock, midpoint_age, apoe4_shift, midpoint_sd = theta[:4]
    visits = likelihood.visits
    centre = clock * (visits.first_age - midpoint_age - apoe4_shift * visits.apoe4)
    scatter = np.sort(clock * midpoint_sd * rng.standard_normal(delays.size) - delays)
    low, high = likelihood.course.cells[:, node] - centre
    rank = rng.uniform(np.searchsorted(scatter, low), np.searchsorted(scatter, high)).astype(int)
    return (
        centre
        + np.clip(scatter[np.minimum(rank, scatter.size - 1)], low, high)
        + clock * last_lags(likelihood)
    )


@dataclass(frozen=True)
class _Describer:
    """Turns draws into ages and calcium, by lending each the simulated path that is most like it."""

    curve: Curve
    biomarker: Biomarker
    thetas: np.ndarray
    threshold_burden: np.ndarray

    def __call__(self, task: tuple[CohortLikelihood, int]) -> dict[str, np.ndarray]:
        likelihood, rng = task[0], np.random.default_rng(task[1])
        library = align_paths(self.curve, float(np.median(self.thetas[:, 8])), _LIBRARY_PATHS)
        match = _Matcher(library)
        # Looking back from where each path is safely up, the lowest level that it has still to leave behind.
        rising = np.maximum.accumulate(library.amyloid, axis=1) < self.curve.amyloid_at_burden(
            _DATABLE_BURDEN[1], self.biomarker
        )
        floors = np.minimum.accumulate(np.where(rising, library.amyloid, np.inf)[:, ::-1], axis=1)
        last_age = likelihood.visits.first_age + last_lags(likelihood)
        parts = []
        for theta, threshold in zip(self.thetas, self.threshold_burden, strict=True):
            draws = draw_people(likelihood, theta, list(FORECAST_YEARS), rng)
            position = _draw_positions(
                likelihood, theta, draws.node, library.wait_years + self.curve.trigger_years, rng
            )
            burden = direction(self.biomarker) * (draws.signal_now - theta[4]) / theta[5]
            path, step = match(position, self.curve.amyloid_at_burden(burden, self.biomarker))
            steps_below = (floors < self.curve.amyloid_at_burden(threshold, self.biomarker)).sum(axis=1)
            crossing = YEARS[0] + (steps_below - 0.5) * STEP_YEARS
            parts.append(
                {
                    "positivity_age": np.maximum(last_age + (crossing[path] - position) / theta[0], 0),
                    "midpoint_age": np.maximum(last_age - position / theta[0], 0),
                    "burden": burden,
                    "implied_calcium_fold": library.calcium[path, step] / self.curve.healthy[1],
                }
                | {f"forecast_{years}y": x for years, x in zip(FORECAST_YEARS, draws.forecasts, strict=True)}
            )
        pooled = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        chance = np.mean(pooled["positivity_age"] <= last_age, axis=0, keepdims=True)
        return {"chance_positive": chance} | {name: interval(x) for name, x in pooled.items()}


class _Matcher:
    """Finds the library path whose amyloid, at a time from the midpoint, is next above a given level."""

    def __init__(self, library: AlignedPaths) -> None:
        self.paths = len(library.amyloid)
        self.order = np.argsort(library.amyloid.T, axis=1)
        self.top = library.amyloid.max() + 1
        levels = np.take_along_axis(library.amyloid.T, self.order, axis=1)
        self.keys = (levels + self.top * np.arange(YEARS.size)[:, None]).ravel()

    def __call__(self, position: np.ndarray, amyloid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step = np.clip(np.round((position - YEARS[0]) / STEP_YEARS), 0, YEARS.size - 1).astype(int)
        rank = np.searchsorted(self.keys, amyloid + self.top * step) - self.paths * step
        return self.order[step, np.clip(rank, 0, self.paths - 1)], step


def describe_people(
    cohort: Cohort, fit: CohortFit, threshold: float | None = None, *, seed: int = 0, mapper: Mapper = map
) -> pd.DataFrame:
    """Return one row per person, with medians and 95% limits (``_lower``, ``_upper``).

    ``positivity_age`` is when amyloid passes ``threshold`` on its way to the plateau, without the person's
    offset and the measurement noise. It is NaN if the threshold does not lie well between the two plateaus.
    ``burden`` is the place on the curve at the last visit, from 0 in health to 1 on the plateau.
    ``implied_calcium_fold`` is calcium over its healthy level *as the equations imply it*; it was not
    measured. Forecasts are of a measurement that many years after the last visit, in the assay's unit.
    """
    assay, visits, thetas = cohort.assay, pack_visits(cohort), fit.posterior.thinned(PARAMETER_DRAWS)
    cut_off = assay.to_signal(assay.threshold if threshold is None else threshold)
    burden = direction(assay.biomarker) * (cut_off - thetas[:, 4]) / thetas[:, 5]
    datable = np.clip(burden, *_DATABLE_BURDEN)
    describe = _Describer(feedback_curve(fit.model.influx), assay.biomarker, thetas, datable)
    likelihood, everyone = fit.model.likelihood(visits), np.arange(visits.first_age.size)
    tasks = [
        (CohortLikelihood(likelihood.course, pick_people(visits, chunk)), task_seed(seed, "people", number))
        for number, chunk in enumerate(np.array_split(everyone, -(-everyone.size // _CHUNK_PEOPLE)))
    ]
    chunks = list(mapper(describe, tasks))
    people = cohort.visits.groupby("person", sort=False).agg(
        visits=("age", "size"),
        first_age=("age", "first"),
        last_age=("age", "last"),
        last_value=("value", "last"),
    )
    for name in chunks[0]:
        rows = np.hstack([chunk[name] for chunk in chunks])
        for suffix, row in zip(("", "_lower", "_upper"), rows, strict=False):
            people[name + suffix] = assay.from_signal(row) if name.startswith("forecast") else row
    if np.mean(burden != datable) > 0.25:
        people[people.filter(like="positiv").columns] = np.nan
    return people.reset_index()
