"""Whether the cohort model describes the data, and whether simpler stories do as well."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.cohort_fit import CohortFit, CohortModel, best_mode
from alzmodels.amyloid_calcium.inference.posterior import predictive_check
from alzmodels.amyloid_calcium.inference.priors import cohort_priors
from alzmodels.amyloid_calcium.progression.likelihood_kernel import Visits
from alzmodels.amyloid_calcium.progression.model import CohortLikelihood, pack_visits
from alzmodels.amyloid_calcium.progression.simulation import assay_limits, simulate_visits
from alzmodels.amyloid_calcium.progression.summaries import STATISTICS, CohortSummaries
from alzmodels.amyloid_calcium.sde.course import SHAPES, Shape, make_course
from alzmodels.amyloid_calcium.sde.curve import feedback_curve
from alzmodels.parallel import Mapper, task_seed

_REPLICATES, _BATCH = 200, 10


@dataclass(frozen=True)
class CohortChecks:
    """Checks of a fit.

    Attributes
    ----------
    predictive
        See `predictive_check`. The replicates come from the full SDE, not from the likelihood's
        approximation.
    rivals
        For each ``rival``, the log-likelihood ``gain`` of the feedback curve over it and its ``se`` over
        people. All three have the same parameters, and each is taken at its own mode.
    replicates
        A few simulated cohorts' signals, shape (cohorts, visits).
    """

    predictive: pd.DataFrame
    rivals: pd.DataFrame
    replicates: np.ndarray


def _fit_shape(model: CohortModel, visits: Visits, shape: Shape) -> np.ndarray:
    likelihood = CohortLikelihood(make_course(model.biomarker, model.influx, model.fineness, shape), visits)
    return likelihood.evaluate(
        cohort_priors(model.biomarker).signed(best_mode(likelihood, model.biomarker).scores)
    )[0]


def _simulate_batch(summaries: CohortSummaries, batch: tuple[np.ndarray, int]) -> np.ndarray:
    return summaries.simulated(*batch)


def check_against_sde(
    cohort: Cohort, thetas: np.ndarray, influx: float, seed: int, mapper: Mapper = map
) -> pd.DataFrame:
    """Simulate a cohort from each row of parameters, and compare their statistics with the real one's."""
    summaries = CohortSummaries(pack_visits(cohort), feedback_curve(influx), cohort.biomarker)
    batches = [
        (thetas[i : i + _BATCH], task_seed(seed, "predictive", i)) for i in range(0, len(thetas), _BATCH)
    ]
    replicated = np.concatenate(list(mapper(partial(_simulate_batch, summaries), batches)))
    return predictive_check(STATISTICS, summaries.observed(), replicated)


def check_fit(cohort: Cohort, fit: CohortFit, *, seed: int = 0, mapper: Mapper = map) -> CohortChecks:
    """Run the posterior predictive check, and fit the logistic and the no-change rival."""
    visits, model = pack_visits(cohort), fit.model
    feedback, *rivals = (_fit_shape(model, visits, shape) for shape in SHAPES)
    gains = feedback - np.array(rivals)
    table = {"rival": SHAPES[1:], "gain": gains.sum(axis=1), "se": gains.std(axis=1) * np.sqrt(feedback.size)}
    curve, examples = feedback_curve(model.influx), fit.posterior.thinned(20)
    signal = simulate_visits(examples, visits, curve, model.biomarker, task_seed(seed, "examples")).signal
    predictive = check_against_sde(cohort, fit.posterior.thinned(_REPLICATES), model.influx, seed, mapper)
    return CohortChecks(predictive, pd.DataFrame(table), np.clip(signal, *assay_limits(visits)))
