"""The cohort model fitted by ABC on the SDE itself: a check on NUTS that shares none of its likelihood."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_checks import check_against_sde
from alzmodels.amyloid_calcium.inference.abc_smc import AbcPosterior, run_abc
from alzmodels.amyloid_calcium.inference.posterior import summarise
from alzmodels.amyloid_calcium.inference.priors import cohort_priors
from alzmodels.amyloid_calcium.progression.model import pack_visits, pick_people
from alzmodels.amyloid_calcium.progression.summaries import CohortSummaries
from alzmodels.amyloid_calcium.rates import TABLE_1
from alzmodels.amyloid_calcium.sde.curve import feedback_curve
from alzmodels.parallel import Mapper, task_seed

_MOST_PEOPLE = 1000
_SCREEN_EVERY = 5
_VALUES_PER_TASK = 350_000
_VALUES_AT_ONCE = 40_000  # what stays in cache


@dataclass(frozen=True)
class CohortAbc:
    """``summary`` has each ``term``'s median and 95% limits. ``people`` were used: all, or a random 1,000."""

    posterior: AbcPosterior
    summary: pd.DataFrame
    predictive: pd.DataFrame
    people: int


def _simulate(summaries: CohortSummaries, deterministic: bool, scores: np.ndarray, seed: int) -> np.ndarray:
    thetas = cohort_priors(summaries.biomarker).values_by_rank(np.clip(scores, -6, 6))
    step = max(_VALUES_AT_ONCE // summaries.visits.signal.size, 1)
    starts = range(0, len(thetas), step)
    return np.concatenate(
        [summaries.simulated(thetas[i : i + step], task_seed(seed, i), deterministic) for i in starts]
    )


def fit_cohort_abc(
    cohort: Cohort,
    proposals: int,
    *,
    seed: int = 0,
    influx: float = TABLE_1.V2,
    screen: bool = True,
    mapper: Mapper = map,
) -> CohortAbc:
    """Fit the nine population parameters. With ``screen``, a small cohort on the ODE vets the proposals."""
    cohort, priors = cohort.subsample(_MOST_PEOPLE, seed), cohort_priors(cohort.biomarker)
    summaries = CohortSummaries(pack_visits(cohort), feedback_curve(influx), cohort.biomarker)
    repeated = np.flatnonzero(np.diff(summaries.visits.starts) > 1)
    few = replace(summaries, visits=pick_people(summaries.visits, repeated[::_SCREEN_EVERY]))
    posterior = run_abc(
        partial(_simulate, summaries, False),
        summaries.observed(),
        len(priors.names),
        proposals=proposals,
        batch_size=min(_VALUES_PER_TASK // len(cohort.visits) + 1, proposals // 4),
        seed=seed,
        screen=partial(_simulate, few, True) if screen else None,
        mapper=mapper,
    )
    thetas = priors.values_by_rank(np.clip(posterior.resampled(4000), -6, 6))
    predictive = check_against_sde(cohort, thetas[::40], influx, task_seed(seed, "abc check"), mapper)
    return CohortAbc(
        posterior, summarise(thetas, priors.names).reset_index(), predictive, len(cohort.first_visits)
    )
