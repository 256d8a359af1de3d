"""The steps of ``adni_sde``, and their order."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alzmodels.parallel import Mapper
from alzmodels.steps import Step
from alzmodels.studies.adni_sde.settings import AdniSdeSettings

if TYPE_CHECKING:
    from pandas import DataFrame

    from alzmodels.amyloid_calcium.cohort_checks import CohortChecks
    from alzmodels.amyloid_calcium.cohort_fit import CohortFit
    from alzmodels.amyloid_calcium.paper.fit import PaperFit
    from alzmodels.amyloid_calcium.people import Placement
    from alzmodels.amyloid_calcium.progression.abc_fit import CohortAbc
    from alzmodels.amyloid_calcium.progression.timeline import Timeline
    from alzmodels.amyloid_calcium.treatment import WhatIf
    from alzmodels.studies.adni_sde.dynamics import Dynamics
    from alzmodels.studies.adni_sde.inputs import Inputs
    from alzmodels.studies.adni_sde.study import NewPeople, Study


def load_saved_fit(saved_fit: Path) -> CohortFit:
    """Open the fit that ``adni_sde.model`` names."""
    from alzmodels.amyloid_calcium.cohort_fit import CohortFit

    return CohortFit.load(saved_fit)


def read_visits(
    settings: AdniSdeSettings,
    cohort_table: Path | None,
    demographics_table: Path | None,
    synthetic_folder: Path,
    loaded_fit: CohortFit | None,
) -> Inputs:
    """Read the cohort's tables. With none named, write the synthetic study's and read those."""
    from alzmodels.studies.adni_sde.inputs import read_inputs

    paths = {"data": cohort_table, "demographics": demographics_table}
    return read_inputs(settings.model_copy(update=paths), synthetic_folder, loaded_fit)


def select_people(settings: AdniSdeSettings, visits: Inputs) -> Inputs:
    """Choose who is fitted, and refuse a cohort that the method cannot fit."""
    from alzmodels.studies.adni_sde import inputs

    return inputs.select_people(settings, visits)


def explore_dynamics(settings: AdniSdeSettings, mapper: Mapper) -> Dynamics:
    """Find the equations' steady states and switching times. No data are used."""
    from alzmodels.studies.adni_sde import dynamics

    return dynamics.explore_dynamics(settings.rates, paths=settings.paths, seed=settings.seed, mapper=mapper)


def fit_as_published(settings: AdniSdeSettings, cohort: Inputs, mapper: Mapper) -> PaperFit:
    """Fit the cohort by the paper's recipe, under ``method=paper`` alone."""
    from alzmodels.amyloid_calcium.paper.fit import fit_as_paper

    return fit_as_paper(cohort.cohort, settings.sampler, seed=settings.seed, mapper=mapper)


def fit_sde_by_abc(settings: AdniSdeSettings, cohort: Inputs, mapper: Mapper) -> CohortAbc:
    """Fit the stochastic equations by simulation alone, as a check on the likelihood."""
    from alzmodels.amyloid_calcium.progression.abc_fit import fit_cohort_abc

    proposals, screen = settings.sampler.abc_simulations, settings.sampler.abc_screening
    influx = settings.triggered_influx
    return fit_cohort_abc(
        cohort.cohort, proposals, seed=settings.seed, influx=influx, screen=screen, mapper=mapper
    )


def fit_and_choose_curve(settings: AdniSdeSettings, cohort: Inputs, mapper: Mapper) -> CohortFit:
    """Fit the cohort model with the feedback course and a free curve, and sample the better predictor."""
    from alzmodels.amyloid_calcium.cohort_fit import fit_cohort

    influx, curve = settings.triggered_influx, settings.curve
    return fit_cohort(
        cohort.cohort, settings.sampler, seed=settings.seed, influx=influx, curve=curve, mapper=mapper
    )


def check_fit_and_rivals(
    settings: AdniSdeSettings, cohort: Inputs, cohort_fit: CohortFit, mapper: Mapper
) -> CohortChecks:
    """Compare the data with cohorts drawn from the fit, and the fit with simpler curves."""
    from alzmodels.amyloid_calcium.cohort_checks import check_fit

    return check_fit(cohort.cohort, cohort_fit, seed=settings.seed, mapper=mapper)


def place_people_on_curve(
    settings: AdniSdeSettings,
    cohort: Inputs,
    cohort_fit: CohortFit | None,
    loaded_fit: CohortFit | None,
    mapper: Mapper,
) -> Placement | None:
    """Estimate each person's age at amyloid positivity, and forecast their level."""
    from alzmodels.amyloid_calcium.people import place_people

    if not (fit := cohort_fit or loaded_fit):
        return None
    return place_people(cohort.cohort, fit, settings.threshold, seed=settings.seed, mapper=mapper)


def time_the_course(cohort: Inputs, cohort_fit: CohortFit) -> Timeline:
    """Find the years from positivity to each level, and the age at positivity by genotype."""
    from alzmodels.amyloid_calcium.progression.timeline import describe_course

    return describe_course(cohort.cohort, cohort_fit)


def score_held_out_forecasts(settings: AdniSdeSettings, cohort: Inputs, cohort_fit: CohortFit) -> DataFrame:
    """Forecast held-out last visits with this model and with simpler ones."""
    from alzmodels.amyloid_calcium.progression.forecast_scores import score_forecasts

    return score_forecasts(cohort.cohort, cohort_fit, seed=settings.seed)


def simulate_treatments(
    settings: AdniSdeSettings, cohort: Inputs, cohort_fit: CohortFit, mapper: Mapper
) -> WhatIf:
    """Simulate what each treatment would do to people like these."""
    from alzmodels.amyloid_calcium.treatment import what_if

    alleles = cohort.cohort.first_visits["apoe4"].to_numpy()
    return what_if(cohort_fit, alleles, settings.treatment, seed=settings.seed, mapper=mapper)


def gather_results(
    settings: AdniSdeSettings,
    cohort: Inputs,
    dynamics: Dynamics | None,
    paper_fit: PaperFit | None,
    abc_posterior: CohortAbc | None,
    cohort_fit: CohortFit | None,
    checks: CohortChecks | None,
    loaded_fit: CohortFit | None,
    placement: Placement | None,
    timeline: Timeline | None,
    forecast_scores: DataFrame | None,
    treatments: WhatIf | None,
) -> Study | NewPeople:
    """Put every result in one object."""
    from alzmodels.amyloid_calcium.cohort_checks import check_changes
    from alzmodels.studies.adni_sde.study import CohortResults, NewPeople, Study

    if loaded_fit and placement:
        return NewPeople(
            settings, cohort, loaded_fit, placement, check_changes(cohort.cohort, loaded_fit, settings.seed)
        )
    assert dynamics is not None
    default = None
    if cohort_fit and checks and placement and timeline and treatments:
        default = CohortResults(
            cohort_fit, checks, placement, timeline, forecast_scores, treatments, abc_posterior
        )
    return Study(settings, cohort, dynamics, default, paper_fit)


def _fits_by_default(given: Mapping[str, Any]) -> bool:
    return given["settings"].method == "default" and not given["settings"].model


_FITTED = ["settings", "cohort", "cohort_fit"]
_RESULTS = [
    "dynamics",
    "paper_fit",
    "abc_posterior",
    "checks",
    "placement",
    "timeline",
    "forecast_scores",
    "treatments",
]
STEPS = [
    Step(load_saved_fit, inputs=["saved_fit"], outputs="loaded_fit", needs="saved_fit", tags="check"),
    Step(
        read_visits,
        inputs=["settings", "cohort_table", "demographics_table", "synthetic_folder", "loaded_fit"],
        outputs="visits",
        tags="check",
    ),
    Step(select_people, inputs=["settings", "visits"], outputs="cohort", tags="check"),
    Step(
        explore_dynamics,
        inputs=["settings"],
        outputs="dynamics",
        when=lambda given: not given["settings"].model,
    ),
    Step(
        fit_as_published,
        inputs=["settings", "cohort"],
        outputs="paper_fit",
        when=lambda given: given["settings"].method == "paper",
    ),
    Step(
        fit_sde_by_abc,
        inputs=["settings", "cohort"],
        outputs="abc_posterior",
        when=lambda given: _fits_by_default(given) and given["settings"].sampler.abc_simulations,
    ),
    Step(fit_and_choose_curve, inputs=["settings", "cohort"], outputs="cohort_fit", when=_fits_by_default),
    Step(check_fit_and_rivals, inputs=_FITTED, outputs="checks", needs="cohort_fit"),
    Step(place_people_on_curve, inputs=[*_FITTED, "loaded_fit"], outputs="placement"),
    Step(time_the_course, inputs=["cohort", "cohort_fit"], outputs="timeline", needs="cohort_fit"),
    Step(score_held_out_forecasts, inputs=_FITTED, outputs="forecast_scores", needs="cohort_fit"),
    Step(simulate_treatments, inputs=_FITTED, outputs="treatments", needs="cohort_fit"),
    Step(gather_results, inputs=[*_FITTED, "loaded_fit", *_RESULTS], outputs="study"),
]
