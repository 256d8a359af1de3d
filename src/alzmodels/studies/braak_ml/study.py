"""What one run of ``braak_ml`` finds, and the calls that make it."""

from dataclasses import dataclass

import pandas as pd

from alzmodels.braak.application import Application, apply_model
from alzmodels.braak.evaluation.sites import SiteValidation
from alzmodels.braak.evaluation.validation import Validation
from alzmodels.braak.explanation.hubs import Hubs
from alzmodels.braak.explanation.importance import Importance
from alzmodels.braak.final_model import FinalModel, train_final_model
from alzmodels.braak.options import ALL, CohortOptions
from alzmodels.braak.preparation.cohort import Cohort
from alzmodels.braak.preparation.describe import Description
from alzmodels.braak.reading.scans import Scans
from alzmodels.parallel import Mapper
from alzmodels.steps import run_steps, scratch_folder
from alzmodels.studies.braak_ml.settings import BraakMlSettings
from alzmodels.studies.braak_ml.steps import STEPS
from alzmodels.synthetic.braak_study import Truth


@dataclass(frozen=True)
class Inputs:
    """The tables to read, and where they are synthetic, what was planted in them."""

    options: CohortOptions
    truth: Truth | None


@dataclass(frozen=True)
class Study:
    """Everything that one analysis found."""

    settings: BraakMlSettings
    cohort: Cohort
    description: Description
    validations: dict[str, Validation]
    scores: pd.DataFrame
    importance: Importance
    truth: Truth | None
    hubs: Hubs
    other_sites: SiteValidation | None

    def score(self, model: str, features: str = ALL) -> pd.Series:
        """Return one row of ``scores``."""
        return self.scores.set_index(["model", "set"]).loc[(model, features)]

    def final_model(self) -> FinalModel:
        """Train the default models on every modelled scan, to save or to apply to new people."""
        return train_final_model(
            self.cohort, self.validations[ALL], self.scores, self.other_sites, self.settings
        )


@dataclass(frozen=True)
class Prediction:
    """What a saved model made of new people's scans."""

    settings: BraakMlSettings
    model: FinalModel
    scans: Scans
    application: Application


def run_study(settings: BraakMlSettings, mapper: Mapper = map) -> Study | Prediction:
    """Do everything that the pipeline does, short of the report. With ``settings.model``, only predict.

    Parameters
    ----------
    mapper
        Runs the folds: the built-in ``map``, or an executor's. The results do not depend on it.

    Examples
    --------
    >>> study = run_study(BraakMlSettings(folds=3, lime_repeats=1))  # the synthetic study
    >>> bool(study.score("svr")["rho"] > 0)
    True
    """
    files = {
        "regional_table": settings.data,
        "clinical_table": settings.clinical,
        "diagnoses_table": settings.diagnoses,
        "demographics_table": settings.demographics,
        "saved_model": settings.model,
        "synthetic_folder": scratch_folder(),
    }
    return run_steps(STEPS, "study", mapper, settings=settings, **files)["study"]


def predict_new_people(model: FinalModel, tables: CohortOptions) -> tuple[Scans, Application]:
    """Read new people's tables as the model's own were read, and predict their outcome.

    Examples
    --------
    >>> from pathlib import Path
    >>> from alzmodels.synthetic.braak_study import write_study
    >>> model = run_study(BraakMlSettings(folds=3, lime_repeats=1)).final_model()
    >>> tables, _ = write_study(Path(), seed=1)  # more synthetic people
    >>> scans, applied = predict_new_people(model, CohortOptions(**tables))
    >>> list(applied.predictions.columns[:3])
    ['predicted', 'lower', 'upper']
    """
    scans = model.read(tables)
    return scans, apply_model(model, scans)
