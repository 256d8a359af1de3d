"""Fit the cohort model."""

from dataclasses import dataclass, replace

import numpy as np

from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.inference.modes import Mode, find_mode
from alzmodels.amyloid_calcium.inference.posterior import Posterior
from alzmodels.amyloid_calcium.inference.priors import Priors, cohort_priors
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.amyloid_calcium.progression.likelihood_kernel import Visits
from alzmodels.amyloid_calcium.progression.model import CohortLikelihood, pack_visits
from alzmodels.amyloid_calcium.rates import TABLE_1, Biomarker
from alzmodels.amyloid_calcium.sde.course import make_course
from alzmodels.amyloid_calcium.sde.curve import direction
from alzmodels.parallel import Mapper

_FINEST = 4
_CLOCK_ERROR = 0.03
"""The relative error of the clock that remains in very large cohorts simulated from the SDE."""
GRID_TOLERANCE = 0.25
"""The most that a finer grid may move any parameter, in posterior SDs."""


@dataclass(frozen=True)
class CohortModel:
    """The model, made ready for one cohort.

    Attributes
    ----------
    influx
        V2 after the step.
    fineness, grid_error
        The multiple of 48 nodes, and how far twice as many would move the mode, in posterior SDs.
    power
        At most one. The likelihood is raised to it, to widen the posterior: see `_variance_inflation`.
    """

    biomarker: Biomarker
    influx: float
    fineness: int
    grid_error: float
    power: float
    mode: Mode

    def likelihood(self, visits: Visits) -> CohortLikelihood:
        return CohortLikelihood(make_course(self.biomarker, self.influx, self.fineness), visits, self.power)


@dataclass(frozen=True)
class CohortFit:
    model: CohortModel
    posterior: Posterior


def best_mode(likelihood: CohortLikelihood, biomarker: Biomarker) -> Mode:
    """Return the best of the modes found from a slow, a middling and a fast clock."""
    priors = cohort_priors(biomarker)
    healthy, ill = np.quantile(
        likelihood.visits.signal, [0.15, 0.9] if direction(biomarker) > 0 else [0.85, 0.1]
    )
    start = priors.values(np.r_[np.zeros(6), 0.7, 0.5, 0.6])
    start[4:6] = healthy, max(abs(ill - healthy), 0.3 * start[5])
    starts = [np.r_[clock, priors.scores(start)[1:]] for clock in (-1.5, 0, 1.5)]
    return max(
        (find_mode(likelihood, priors, scores) for scores in starts), key=lambda mode: mode.log_density
    )


def _variance_inflation(likelihood: CohortLikelihood, priors: Priors, mode: Mode) -> float:
    """Return by how much the likelihood overstates its certainty.

    People may differ more than the model allows, which the sandwich estimate measures; and the Gaussian
    mixture only approximates the SDE, which adds a known error to the clock.
    """
    step = 1e-3

    def by_person(scores: np.ndarray) -> np.ndarray:
        return likelihood.evaluate(priors.signed(scores))[0]

    slopes = np.array([by_person(mode.scores + d) - by_person(mode.scores - d) for d in step * mode.root.T])
    information = np.cov(slopes / (2 * step)) * slopes.shape[1] + mode.root.T @ mode.root
    variances = np.sum(mode.root**2, axis=1)
    sandwich = np.diag(mode.root @ information @ mode.root.T) / variances
    return float(max(1, sandwich[0], sandwich.mean()) + (_CLOCK_ERROR / priors.scales[0]) ** 2 / variances[0])


def prepare_model(cohort: Cohort, influx: float = TABLE_1.V2) -> CohortModel:
    """Find the mode, refine the grid of nodes until it no longer matters, and temper the likelihood."""
    biomarker, visits, priors = cohort.biomarker, pack_visits(cohort), cohort_priors(cohort.biomarker)

    def likelihood(fineness: int) -> CohortLikelihood:
        return CohortLikelihood(make_course(biomarker, influx, fineness), visits)

    fineness, mode = 1, best_mode(likelihood(1), biomarker)
    while fineness < _FINEST:
        finer = find_mode(likelihood(2 * fineness), priors, mode.scores)
        moved = priors.scores(priors.values(finer.scores)) - priors.scores(priors.values(mode.scores))
        error = float(np.max(np.abs(moved) / np.linalg.norm(finer.root, axis=1)))
        if error < GRID_TOLERANCE:
            break
        fineness, mode = 2 * fineness, finer
    power = 1 / _variance_inflation(likelihood(fineness), priors, mode)
    mode = find_mode(replace(likelihood(fineness), power=power), priors, mode.scores)
    return CohortModel(biomarker, influx, fineness, error, power, mode)


def fit_cohort(
    cohort: Cohort,
    options: SamplerOptions | None = None,
    *,
    seed: int = 0,
    influx: float = TABLE_1.V2,
    mapper: Mapper = map,
) -> CohortFit:
    """Sample the nine population parameters of `cohort_priors` by NUTS.

    Parameters
    ----------
    influx
        V2 after the step that starts each person's course, in nM per model year.
    mapper
        Runs the chains.
    """
    from alzmodels.amyloid_calcium.inference.sampling import sample  # PyMC is slow to import

    model = prepare_model(cohort, influx)
    likelihood, priors = model.likelihood(pack_visits(cohort)), cohort_priors(cohort.biomarker)
    return CohortFit(model, sample(likelihood, priors, model.mode, options or SamplerOptions(), seed, mapper))
