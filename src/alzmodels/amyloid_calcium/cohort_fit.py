"""Fit the cohort model with the feedback course and with a free curve, and keep the better predictor."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from alzmodels import storage
from alzmodels.amyloid_calcium.cohort import Cohort
from alzmodels.amyloid_calcium.inference.posterior import Posterior, diagnose
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.amyloid_calcium.inference.sampling import approximate, sample
from alzmodels.amyloid_calcium.progression.coreset import LEAST_COHORT, coreset
from alzmodels.amyloid_calcium.progression.design import design_of
from alzmodels.amyloid_calcium.progression.likelihood import CohortLikelihood
from alzmodels.amyloid_calcium.progression.model import CohortModel, Problem, prepare
from alzmodels.amyloid_calcium.rates import TABLE_1, CurveChoice
from alzmodels.errors import InputError
from alzmodels.parallel import Mapper

if TYPE_CHECKING:
    from xarray import DataTree

Standing: TypeAlias = Literal["better", "no better", "worse"]

_SHARED = ["apoe4_shift", "level", "offset_sd", "noise_sd"]


def standing(gain: float, error: float) -> Standing:
    """A lead in the log chance of held-out visits needs two standard errors, and a margin that matters."""
    return "no better" if abs(gain) <= max(2 * error, 2) else "better" if gain > 0 else "worse"


@dataclass(frozen=True)
class CohortFit:
    """The fit from which ages and forecasts come.

    Attributes
    ----------
    feedback
        Where this fit is of the free curve, that of the feedback course, with an approximate posterior.
    feedback_gain
        The feedback course's gain in the log chance of held-out visits, and its standard error.
    """

    model: CohortModel
    posterior: Posterior
    feedback: "CohortFit | None" = None
    feedback_gain: tuple[float, float] | None = None

    @property
    def sde(self) -> "CohortFit":
        """The fit of the feedback course, from which calcium and the treatments come."""
        return self.feedback or self

    @property
    def feedback_standing(self) -> Standing:
        """How the feedback course predicts held-out visits, against the free curve."""
        return standing(*self.feedback_gain) if self.feedback_gain else "no better"

    def summary(self) -> pd.DataFrame:
        """Return the posterior's summary, allowing for doubt about the course.

        Unless the feedback course predicts worse, the data leave both courses open. The interval of each
        parameter that means the same in both then spans both fits' intervals.
        """
        table = self.posterior.summary()
        if self.feedback and self.feedback_standing != "worse":
            own, other = table.loc[_SHARED], self.feedback.posterior.summary().loc[_SHARED]
            table.loc[_SHARED, "lower"] = np.minimum(own["lower"], other["lower"])
            table.loc[_SHARED, "upper"] = np.maximum(own["upper"], other["upper"])
        return table

    def likelihood(self, cohort: Cohort, finer: int = 0) -> CohortLikelihood:
        """Return the likelihood of these people, or of new ones, in the order of the posterior's names."""
        design = self.model.design_for(cohort)
        return self.model.likelihood(design, design.lay_out(cohort), self.posterior.names, finer)

    def problem(self, cohort: Cohort) -> Problem:
        design = self.model.design_for(cohort)
        if self.model.design is None:
            return prepare(design, design.lay_out(cohort), self.model.shape, self.model.influx)
        return Problem(self.model, design, design.lay_out(cohort))

    def save(self, folder: Path | str) -> None:
        storage.save(self, folder)

    @classmethod
    def load(cls, folder: Path | str) -> "CohortFit":
        """Open a fit that `save` or a run stored."""
        try:
            fit = storage.load(folder, cls)
        except (TypeError, KeyError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            fit = None
        if not isinstance(fit, cls):
            raise InputError(
                f"{folder} is not a cohort fit. Name a run's `06_models/adni_sde/cohort_fit` folder."
            )
        return fit

    def to_datatree(self) -> "DataTree":
        """Return the posterior as ArviZ data."""
        return self.posterior.to_datatree()

    def with_draws(self, trace: Any) -> "CohortFit":
        """Return this fit with the draws of a model that `add_cohort_model` built."""
        draws, diverging = (
            trace.posterior["parameters"].to_numpy(),
            int(trace.sample_stats["diverging"].sum()),
        )
        return replace(self, posterior=diagnose(list(self.posterior.names), draws, diverging, 1))


def gain_with_error(better: np.ndarray, worse: np.ndarray) -> tuple[float, float]:
    """Return the sum of the differences between people's scores, and its standard error."""
    return float(np.sum(better - worse)), float(np.std(better - worse) * np.sqrt(better.size))


def fit_cohort(
    cohort: Cohort,
    options: SamplerOptions | None = None,
    *,
    seed: int = 0,
    influx: float = TABLE_1.V2,
    curve: CurveChoice = "auto",
    mapper: Mapper = map,
) -> CohortFit:
    """Fit both courses, choose one, and sample its posterior.

    Parameters
    ----------
    influx
        V2 after the step that starts each person's course, in nM per model year.
    curve
        ``auto`` takes the feedback course only if it clearly predicts held-out visits better, since the
        free curve assumes less.
    mapper
        Runs the chains.

    Examples
    --------
    >>> from alzmodels.studies.adni_sde import realistic_cohort
    >>> cohort, truth = realistic_cohort(people=100)
    >>> fit = fit_cohort(cohort, SamplerOptions(draws=50, rounds=1))
    >>> fit.model.shape
    'free'
    >>> bool(fit.posterior.summary().at["apoe4_shift", "estimate"] < 0)
    True
    """
    options, design = options or SamplerOptions(), design_of(cohort)
    feedback, free = (
        prepare(design, design.lay_out(cohort), shape, influx) for shape in ("feedback", "free")
    )
    gain, error = gain_with_error(feedback.held_out_scores(seed), free.held_out_scores(seed))
    is_feedback = standing(gain, error) == "better" if curve == "auto" else curve == "feedback"
    # Its amyloid fluctuates widely, which a diagnosis may follow but the account of recruitment does not.
    feedback = feedback.without_diagnoses().simplified()
    chosen, other = feedback if is_feedback else free, None
    if not is_feedback:
        draws = approximate(feedback.likelihood, feedback.priors, feedback.model.mode, options, seed)
        other = CohortFit(feedback.model, draws)
    is_large = chosen.visits.first_age.size >= LEAST_COHORT
    guide = partial(coreset, chosen.likelihood, chosen.priors) if is_large else None
    posterior = sample(chosen.likelihood, chosen.priors, chosen.model.mode, options, seed, mapper, guide)
    return CohortFit(chosen.model, posterior, other, (gain, error))
