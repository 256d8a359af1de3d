"""Whether the cohort model describes how people change, and whether simpler curves predict as well."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_fit import CohortFit, gain_with_error
from alzmodels.amyloid_calcium.inference.posterior import predictive_check
from alzmodels.amyloid_calcium.progression.course import Shape
from alzmodels.amyloid_calcium.progression.design import Visits, design_of
from alzmodels.amyloid_calcium.progression.likelihood import CohortLikelihood
from alzmodels.amyloid_calcium.progression.model import prepare
from alzmodels.amyloid_calcium.progression.person_draws import PersonDraws
from alzmodels.parallel import Mapper, task_seed

_SHAPES: tuple[Shape, ...] = ("feedback", "free", "logistic", "no_change")
_PARAMETER_DRAWS = 30
_FEWEST_PEOPLE = 10
_BEYOND_CHANCE_Z = 3.2
_RATE_TOLERANCE, _SPREAD_TOLERANCE = 0.006, 0.2
"""Too small to matter: a sixth of the usual rate, in spans a year; and a fifth of a spread."""


@dataclass(frozen=True)
class CohortChecks:
    """Checks of a fit.

    Attributes
    ----------
    predictive
        See `predictive_check`. Replicates keep each person's first visit and draw the later ones.
        A ``misfit`` is both beyond chance and large enough to matter for what it ``bears_on``.
    rivals
        For each ``rival`` curve, the ``gain`` of the feedback course over it in the log chance of held-out
        visits, with its ``se`` over people; and the same for the course in use, as ``chosen_gain``.
    """

    predictive: pd.DataFrame
    rivals: pd.DataFrame
    replicates: np.ndarray | None = None  # simulated cohorts' signals, in results of format 1 alone


def _held_out_scores(cohort: Cohort, fit: CohortFit, seed: int, shape: Shape) -> np.ndarray:
    design = replace(fit.model.design_for(cohort), by_diagnosis=design_of(cohort).by_diagnosis)
    if shape == fit.model.shape == "free":  # the feedback fit may have been simplified since
        return fit.problem(cohort).held_out_scores(seed)
    return prepare(design, design.lay_out(cohort), shape, fit.model.influx).held_out_scores(seed)


def _replicates(likelihood: CohortLikelihood, thetas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return signals, shape (replicates, visits), drawn from nothing but each person's first visit."""
    visits = likelihood.visits
    firsts, number = replace(likelihood, visits=visits.where(visits.number == 0)), visits.number
    rows = [np.minimum(visits.first + later, visits.last) for later in range(1, number.max() + 1)]
    replicates = []
    for theta in thetas:
        draws = PersonDraws(firsts, firsts.named(theta), rng)
        later = draws.later_signals(draws.states(), [(visits.years[row], visits.tracer[row]) for row in rows])
        signals = np.array([np.broadcast_to(firsts.visits.signal, later[0].shape), *later])
        replicates.append(signals[number, :, visits.person].T)
    return np.clip(np.concatenate(replicates), *visits.limits)


def _changes(visits: Visits, burden: np.ndarray, threshold: float) -> dict[str, np.ndarray]:
    """Return statistics of change for each row of ``burden``. The first row is the observed one."""
    later = np.flatnonzero(visits.number > 0)
    person, gap = visits.person[later], visits.years[later] - visits.years[later - 1]
    change, first, age = (
        burden[:, later] - burden[:, later - 1],
        burden[0, visits.first][person],
        visits.first_age[person],
    )
    # Outliers are cut back, so that the rates are those of most people.
    middle = np.median(change[0])
    reach = 6 * np.median(np.abs(change[0] - middle))
    change, positive = np.clip(change, middle - reach, middle + reach), first >= threshold
    high, older = first >= threshold + 0.5, age > np.median(age)
    rates = {
        "at negative values": ~positive,
        "just past the threshold": positive & ~high,
        "at high values": high,
        "of younger positive people": positive & ~older,
        "of older positive people": positive & older,
        "after the second visit": visits.number[later] > 1,
    }
    spreads = {"at negative values": ~positive, "at positive values": positive}

    def enough(groups: dict[str, np.ndarray]) -> list[tuple[str, np.ndarray]]:
        return [
            (name, rows) for name, rows in groups.items() if np.unique(person[rows]).size >= _FEWEST_PEOPLE
        ]

    found = {
        f"change a year {name}": change[:, rows].sum(axis=1) / gap[rows].sum() for name, rows in enough(rates)
    }
    return found | {
        f"spread of changes {name}": np.log(change[:, rows].std(axis=1) + 1e-9)
        for name, rows in enough(spreads)
    }


def check_changes(cohort: Cohort, fit: CohortFit, seed: int = 0) -> pd.DataFrame:
    """Return `CohortChecks.predictive`. Changes are towards disease, in units of the assay's span."""
    likelihood, rng = fit.likelihood(cohort, finer=1), np.random.default_rng(task_seed(seed, "predictive"))
    visits, assay = likelihood.visits, likelihood.design.assay
    if np.sum(visits.number == 1) < _FEWEST_PEOPLE:
        return pd.DataFrame(columns=["statistic", "z", "bears_on", "misfit"]).astype({"misfit": bool})
    signals = np.vstack(
        [visits.signal, _replicates(likelihood, fit.posterior.thinned(_PARAMETER_DRAWS), rng)]
    )
    levels = likelihood.scales(likelihood.named(np.median(fit.posterior.pooled, axis=0)))[:, 0]
    burden = assay.direction * (signals - (levels - levels[0])[visits.tracer]) / assay.span
    statistics = _changes(visits, burden, assay.threshold_burden)
    observed, *replicated = np.reshape(list(statistics.values()), (len(statistics), len(burden))).T
    table = predictive_check(tuple(statistics), observed, np.array(replicated))
    is_rate = table["statistic"].astype("str").str.startswith("change")
    matters = (table["observed"] - table["expected"]).abs() > np.where(
        is_rate, _RATE_TOLERANCE, _SPREAD_TOLERANCE
    )
    return table.assign(
        bears_on=np.where(is_rate, "ages", "intervals"),
        misfit=matters & (table["z"].abs() > _BEYOND_CHANCE_Z),
    )


def check_fit(cohort: Cohort, fit: CohortFit, *, seed: int = 0, mapper: Mapper = map) -> CohortChecks:
    """Compare how people change with how the fit says they should, and each curve with the others.

    Examples
    --------
    >>> from alzmodels.studies.adni_sde import SamplerOptions, fit_cohort, realistic_cohort
    >>> cohort, truth = realistic_cohort(people=100)
    >>> checks = check_fit(cohort, fit_cohort(cohort, SamplerOptions(draws=50, rounds=1)))
    >>> checks.rivals["rival"].tolist(), bool(checks.predictive["misfit"].any())
    (['free', 'logistic', 'no_change'], False)
    """
    scores = dict(zip(_SHAPES, mapper(partial(_held_out_scores, cohort, fit, seed), _SHAPES), strict=True))
    rivals = [
        (
            shape,
            *gain_with_error(scores["feedback"], scores[shape]),
            *gain_with_error(scores[fit.model.shape], scores[shape]),
        )
        for shape in _SHAPES[1:]
    ]
    columns = ["rival", "gain", "se", "chosen_gain", "chosen_se"]
    return CohortChecks(check_changes(cohort, fit, seed), pd.DataFrame(rivals, columns=columns))
