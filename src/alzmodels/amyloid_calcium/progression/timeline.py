"""The course as the field reports it: years from positivity to each level, and onset by genotype."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.inference.posterior import interval
from alzmodels.amyloid_calcium.progression.course import Values
from alzmodels.amyloid_calcium.progression.dating import burden_of, datable_burden, years_at
from alzmodels.amyloid_calcium.progression.likelihood import CohortLikelihood
from alzmodels.privacy import SMALLEST_GROUP

_DRAWS = 400
_YEARS = np.arange(-20, 40.5, 0.5)
_ROUND_STEPS = np.array([1, 2, 2.5, 5, 10])


@dataclass(frozen=True)
class Timeline:
    """For a person of typical speed, on the reference assay. Estimates have ``_lower`` and ``_upper`` limits.

    Attributes
    ----------
    levels
        The ``years`` from positivity to each round ``level``, and the ``rate`` a year there.
    path
        The ``level`` and its ``rate`` at each of a row of ``years`` from positivity.
    onsets
        The median ``age`` at positivity of those who accumulate, by APOE4 ``alleles``, at mean covariates.
        Rare genotypes are left out. Where genotypes do not vary, there is one row, with NaN for the count.
    datable
        False if the threshold is at an end of the course. Years then count from the nearest datable level.
    """

    threshold: float
    levels: pd.DataFrame
    path: pd.DataFrame
    onsets: pd.DataFrame
    datable: bool


def _round_levels(likelihood: CohortLikelihood, threshold: float) -> np.ndarray:
    """Return about six round levels, from the threshold to the furthest that several people reach."""
    assay, visits = likelihood.design.assay, likelihood.visits
    own = assay.direction * visits.signal[visits.tracer == 0]
    furthest = float(assay.from_signal(assay.direction * np.quantile(own, 0.85 if assay.in_logs else 0.95)))
    if assay.direction * (furthest - threshold) <= 0:
        return np.array([threshold])
    rough = abs(furthest - threshold) / 7
    steps = _ROUND_STEPS * 10 ** np.floor(np.log10(rough))
    step, (low, high) = steps[steps >= rough][0], sorted([threshold, furthest])
    levels = np.round(step * np.arange(np.floor(low / step) + 1, np.ceil(high / step)), 12)[
        :: assay.direction
    ]
    return np.r_[threshold, levels[levels != threshold]]


def _one_draw(
    likelihood: CohortLikelihood, values: Values, threshold: float, levels: np.ndarray
) -> list[np.ndarray]:
    course, assay, pace = likelihood.course, likelihood.design.assay, likelihood.pace(values, np.zeros(1))
    start = years_at(likelihood, values, datable_burden(likelihood, values, threshold)[0])
    times, burden = course.typical_path(values)
    level, rise = likelihood.scales(values)[0]
    years, path = (times - start) / pace, assay.from_signal(level + rise * burden)
    rate = np.gradient(path, years)
    reached = (years_at(likelihood, values, burden_of(likelihood, values, levels)) - start) / pace
    # The median of a Gaussian plus the course's delays, by their distribution function on a grid.
    waits, grid = (course.delays(values) + start) / pace, np.linspace(-150, 150, 151)
    shares = (0.5 + 0.5 * np.tanh(0.851 * (grid[:, None] - waits[::4]) / values[course.onset_sd])).mean(
        axis=1
    )
    onsets = values[course.onset] + np.interp(0.5, shares, grid) + values["apoe4_shift"] * np.arange(3)
    at_levels = np.interp(reached, years, rate, left=0, right=0)
    return [reached, at_levels, np.interp(_YEARS, years, path), np.interp(_YEARS, years, rate), onsets]


def _with_limits(key: str, keys: np.ndarray, **draws: tuple[np.ndarray, ...]) -> pd.DataFrame:
    table = pd.DataFrame({key: keys})
    for name, values in draws.items():
        table[[name, f"{name}_lower", f"{name}_upper"]] = interval(np.array(values)).T
    return table


def describe_course(cohort: Cohort, fit: CohortFit, threshold: float | None = None) -> Timeline:
    """Return the fitted course on the scale of years from positivity.

    Examples
    --------
    >>> from alzmodels.studies.adni_sde import SamplerOptions, fit_cohort, realistic_cohort
    >>> cohort, truth = realistic_cohort(people=100)
    >>> timeline = describe_course(cohort, fit_cohort(cohort, SamplerOptions(draws=50, rounds=1)))
    >>> timeline.levels["level"].tolist()[:3], timeline.levels["years"].is_monotonic_increasing
    ([24.0, 40.0, 60.0], True)
    """
    likelihood = fit.likelihood(cohort)
    threshold = likelihood.design.assay.threshold if threshold is None else threshold
    levels, draws = (
        _round_levels(likelihood, threshold),
        [*map(likelihood.named, fit.posterior.thinned(_DRAWS))],
    )
    years, rates, path, path_rates, ages = zip(
        *(_one_draw(likelihood, x, threshold, levels) for x in draws), strict=True
    )
    carriers = cohort.first_visits["apoe4"].value_counts().reindex(range(3), fill_value=0).to_numpy()
    shown = carriers >= SMALLEST_GROUP
    onsets = _with_limits("alleles", np.arange(3), age=ages)[shown]
    if not cohort.apoe4_varies or not shown.any():  # one row for all, at the mean count
        weights = np.clip(1 - np.abs(np.arange(3) - likelihood.design.mean_apoe4), 0, 1)
        onsets = _with_limits("alleles", np.array([np.nan]), age=tuple(np.array(ages) @ weights[:, None]))
    return Timeline(
        threshold,
        _with_limits("level", levels, years=years, rate=rates),
        _with_limits("years", _YEARS, level=path, rate=path_rates),
        onsets,
        datable=is_datable(fit, likelihood, threshold),
    )


def is_datable(fit: CohortFit, likelihood: CohortLikelihood, threshold: float) -> bool:
    """Whether the threshold is clear of both ends of the course, in three draws of four."""
    draws = map(likelihood.named, fit.posterior.thinned(40))
    return bool(np.mean([datable_burden(likelihood, values, threshold)[1] for values in draws]) >= 0.75)
