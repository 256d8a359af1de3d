"""What one run of ``adni_sde`` finds, and the call that makes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import pandas as pd

from alzmodels.amyloid_calcium.cohort_checks import CohortChecks
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.inference.posterior import Posterior
from alzmodels.amyloid_calcium.paper.fit import PaperFit
from alzmodels.amyloid_calcium.people import Placement
from alzmodels.amyloid_calcium.progression.abc_fit import CohortAbc
from alzmodels.amyloid_calcium.progression.timeline import Timeline
from alzmodels.amyloid_calcium.treatment import WhatIf
from alzmodels.parallel import Mapper
from alzmodels.steps import run_steps, scratch_folder
from alzmodels.studies.adni_sde.dynamics import Dynamics
from alzmodels.studies.adni_sde.inputs import Inputs
from alzmodels.studies.adni_sde.settings import AdniSdeSettings
from alzmodels.studies.adni_sde.steps import STEPS


@dataclass(frozen=True)
class CohortResults:
    """Everything that the default method finds. ``placement`` is participant-level."""

    fit: CohortFit
    checks: CohortChecks
    placement: Placement
    timeline: Timeline
    forecast_scores: pd.DataFrame
    what_if: WhatIf
    abc: CohortAbc | None

    @property
    def people(self) -> pd.DataFrame:
        return self.placement.people

    @staticmethod
    def migrate(stored: dict[str, Any], version: int) -> dict[str, Any]:
        people = stored.pop("people")
        return stored | {"placement": {"people": people}}


@dataclass(frozen=True)
class NewPeople:
    """People placed on a saved fit. ``predictive`` is as in `CohortChecks`, and empty if they are few."""

    settings: AdniSdeSettings
    inputs: Inputs
    fit: CohortFit
    placement: Placement
    predictive: pd.DataFrame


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


def run_study(
    settings: AdniSdeSettings, synthetic_folder: Path | None = None, mapper: Mapper = map
) -> Study | NewPeople:
    """Do everything that the pipeline does, short of the report. With ``settings.model``, only place people.

    Parameters
    ----------
    synthetic_folder
        Where the synthetic study's tables are written, if ``settings.data`` is unset.
    mapper
        Runs the chains and simulations: the built-in ``map``, or an executor's. Results do not depend on it.

    Examples
    --------
    >>> from alzmodels.synthetic.amyloid_realistic import Scenario, realistic_table
    >>> realistic_table(Scenario(people=100))[0].to_csv("synthetic.csv", index=False)
    >>> quick = {"sampler": {"draws": 50, "rounds": 1, "abc_simulations": 0}, "treatment": {"years": 5}}
    >>> study = run_study(AdniSdeSettings(data="synthetic.csv", paths=128, **quick))
    >>> study.default.fit.model.shape, len(study.default.people)
    ('free', 100)
    """
    tables = {
        "cohort_table": settings.data,
        "demographics_table": settings.demographics,
        "saved_fit": settings.model,
    }
    folder = Path(synthetic_folder or scratch_folder())
    return run_steps(STEPS, "study", mapper, settings=settings, synthetic_folder=folder, **tables)["study"]
