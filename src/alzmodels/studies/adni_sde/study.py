"""The study's steps, and `run_study`, which takes them all.

A step that does not belong to the chosen method returns an empty tuple, and otherwise a tuple of one.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import pandas as pd

from alzmodels.amyloid_calcium.cohort_checks import CohortChecks, check_fit
from alzmodels.amyloid_calcium.cohort_fit import CohortFit, fit_cohort
from alzmodels.amyloid_calcium.inference.posterior import Posterior
from alzmodels.amyloid_calcium.paper.fit import PaperFit, fit_as_paper
from alzmodels.amyloid_calcium.people import describe_people
from alzmodels.amyloid_calcium.progression.abc_fit import CohortAbc, fit_cohort_abc
from alzmodels.amyloid_calcium.progression.forecast_scores import score_forecasts
from alzmodels.amyloid_calcium.progression.model import pack_visits
from alzmodels.amyloid_calcium.treatment import WhatIf, what_if
from alzmodels.parallel import Mapper
from alzmodels.studies.adni_sde.dynamics import Dynamics, explore_dynamics
from alzmodels.studies.adni_sde.inputs import Inputs, read_inputs, select_people
from alzmodels.studies.adni_sde.settings import AdniSdeSettings

Fits = tuple[CohortFit, ...]


@dataclass(frozen=True)
class CohortResults:
    """Everything that the default method finds. ``people`` is participant-level."""

    fit: CohortFit
    checks: CohortChecks
    people: pd.DataFrame
    forecast_scores: pd.DataFrame
    what_if: WhatIf
    abc: CohortAbc | None


@dataclass(frozen=True)
class Study:
    """One run. Exactly one of ``default`` and ``paper`` is set."""

    settings: AdniSdeSettings
    inputs: Inputs
    dynamics: Dynamics
    default: CohortResults | None
    paper: PaperFit | None

    @property
    def posterior(self) -> Posterior:
        """The posterior of the chosen method."""
        return self.default.fit.posterior if self.default else cast(PaperFit, self.paper).posterior


def dynamics_step(settings: AdniSdeSettings, mapper: Mapper) -> Dynamics:
    return explore_dynamics(settings.rates, paths=settings.paths, seed=settings.seed, mapper=mapper)


def fit_step(settings: AdniSdeSettings, inputs: Inputs, mapper: Mapper) -> Fits:
    if settings.method != "default":
        return ()
    influx = settings.triggered_influx
    return (fit_cohort(inputs.cohort, settings.sampler, seed=settings.seed, influx=influx, mapper=mapper),)


def paper_step(settings: AdniSdeSettings, inputs: Inputs, mapper: Mapper) -> tuple[PaperFit, ...]:
    if settings.method != "paper":
        return ()
    return (fit_as_paper(inputs.cohort, settings.sampler, seed=settings.seed, mapper=mapper),)


def abc_step(settings: AdniSdeSettings, inputs: Inputs, mapper: Mapper) -> tuple[CohortAbc, ...]:
    proposals, screen = settings.sampler.abc_simulations, settings.sampler.abc_screening
    if settings.method != "default" or not proposals:
        return ()
    influx = settings.triggered_influx
    return (
        fit_cohort_abc(
            inputs.cohort, proposals, seed=settings.seed, influx=influx, screen=screen, mapper=mapper
        ),
    )


def check_step(
    settings: AdniSdeSettings, inputs: Inputs, fits: Fits, mapper: Mapper
) -> tuple[CohortChecks, ...]:
    return tuple(check_fit(inputs.cohort, fit, seed=settings.seed, mapper=mapper) for fit in fits)


def people_step(
    settings: AdniSdeSettings, inputs: Inputs, fits: Fits, mapper: Mapper
) -> tuple[pd.DataFrame, ...]:
    return tuple(
        describe_people(inputs.cohort, fit, settings.threshold, seed=settings.seed, mapper=mapper)
        for fit in fits
    )


def forecast_step(
    settings: AdniSdeSettings, inputs: Inputs, fits: Fits, mapper: Mapper
) -> tuple[pd.DataFrame, ...]:
    return tuple(
        score_forecasts(inputs.cohort, seed=settings.seed, influx=fit.model.influx, mapper=mapper)
        for fit in fits
    )


def treatment_step(
    settings: AdniSdeSettings, inputs: Inputs, fits: Fits, mapper: Mapper
) -> tuple[WhatIf, ...]:
    alleles = pack_visits(inputs.cohort).apoe4
    return tuple(what_if(fit, alleles, settings.treatment, seed=settings.seed, mapper=mapper) for fit in fits)


def gather(
    settings: AdniSdeSettings,
    inputs: Inputs,
    dynamics: Dynamics,
    paper: tuple[PaperFit, ...],
    abc: tuple[CohortAbc, ...],
    fits: Fits,
    checks: tuple[CohortChecks, ...],
    people: tuple[pd.DataFrame, ...],
    scores: tuple[pd.DataFrame, ...],
    treatments: tuple[WhatIf, ...],
) -> Study:
    if paper:
        return Study(settings, inputs, dynamics, None, paper[0])
    results = CohortResults(fits[0], checks[0], people[0], scores[0], treatments[0], abc[0] if abc else None)
    return Study(settings, inputs, dynamics, results, None)


def run_study(settings: AdniSdeSettings, synthetic_folder: Path, mapper: Mapper = map) -> Study:
    """Do everything that the pipeline does, short of the report."""
    inputs = select_people(settings, read_inputs(settings, synthetic_folder))
    paper, abc, fits = (
        paper_step(settings, inputs, mapper),
        abc_step(settings, inputs, mapper),
        fit_step(settings, inputs, mapper),
    )
    return gather(
        settings,
        inputs,
        dynamics_step(settings, mapper),
        paper,
        abc,
        fits,
        check_step(settings, inputs, fits, mapper),
        people_step(settings, inputs, fits, mapper),
        forecast_step(settings, inputs, fits, mapper),
        treatment_step(settings, inputs, fits, mapper),
    )
