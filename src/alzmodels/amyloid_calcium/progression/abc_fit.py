"""The SDE fitted by ABC, to people who differ only in onset: a check that shares none of the likelihood."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.inference.abc_smc import AbcPosterior, run_abc
from alzmodels.amyloid_calcium.inference.posterior import draws_as_datatree, predictive_check, summarise
from alzmodels.amyloid_calcium.progression.design import design_of
from alzmodels.amyloid_calcium.progression.parameters import sde_priors
from alzmodels.amyloid_calcium.progression.summaries import STATISTICS, CohortSummaries
from alzmodels.amyloid_calcium.rates import TABLE_1
from alzmodels.amyloid_calcium.sde.curve import feedback_curve
from alzmodels.parallel import Mapper, task_seed

if TYPE_CHECKING:
    from xarray import DataTree

_MOST_PEOPLE = 600
_SCREEN_EVERY = 5
_REPLICATES = 100
_VALUES_PER_TASK = 350_000
_VALUES_AT_ONCE = 40_000  # what stays in cache


@dataclass(frozen=True)
class CohortAbc:
    """``summary`` has each ``term``'s median and 95% limits. ``people`` were used: all, or a random 600."""

    posterior: AbcPosterior
    summary: pd.DataFrame
    predictive: pd.DataFrame
    people: int
    draws: np.ndarray | None = None

    def to_datatree(self) -> "DataTree":
        """Return the resampled draws as ArviZ data, in one chain."""
        draws = self.summary["estimate"].to_numpy()[None] if self.draws is None else self.draws
        return draws_as_datatree(tuple(self.summary["term"]), draws[None])


def _simulate(summaries: CohortSummaries, deterministic: bool, scores: np.ndarray, seed: int) -> np.ndarray:
    thetas = sde_priors(summaries.assay).values_by_rank(np.clip(scores, -6, 6))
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
    design, priors = design_of(cohort), sde_priors(cohort.assay)
    cohort = cohort.subsample(_MOST_PEOPLE, seed)
    visits = design.lay_out(cohort)
    visits = replace(visits, signal=visits.signal - np.take(design.tracer_shifts, visits.tracer))
    summaries = CohortSummaries(visits, feedback_curve(influx), cohort.assay)
    repeated = np.flatnonzero(np.diff(visits.starts) > 1)
    few = replace(summaries, visits=visits.where(np.isin(visits.person, repeated[::_SCREEN_EVERY])))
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
    replicated = _simulate(summaries, False, posterior.resampled(_REPLICATES), task_seed(seed, "abc check"))
    predictive = predictive_check(STATISTICS, summaries.observed(), replicated)
    return CohortAbc(
        posterior, summarise(thetas, priors.names).reset_index(), predictive, len(cohort.first_visits), thetas
    )
