"""The whole analysis as plain calls. The pipeline's nodes take the same steps."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from alzmodels.braak.evaluation.scores import score_models
from alzmodels.braak.evaluation.validation import Validation, cross_validate
from alzmodels.braak.explanation.importance import Importance, explain
from alzmodels.braak.final_model import Application, FinalModel, apply_model, train_final_model
from alzmodels.braak.options import ALL, CohortOptions
from alzmodels.braak.preparation.cohort import Cohort, form_cohort
from alzmodels.braak.preparation.describe import Description, describe
from alzmodels.braak.reading.scans import Scans, read_scans
from alzmodels.parallel import Mapper
from alzmodels.studies.braak_ml.settings import BraakMlSettings
from alzmodels.synthetic.braak_study import Truth, write_study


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

    def score(self, model: str, features: str = ALL) -> pd.Series:
        """Return one row of ``scores``."""
        return self.scores.set_index(["model", "set"]).loc[(model, features)]

    def final_model(self) -> FinalModel:
        """Train the default models on every modelled scan, to save or to apply to new people."""
        return train_final_model(self.cohort, self.scores, self.settings)


def locate_inputs(settings: CohortOptions, synthetic_folder: Path) -> Inputs:
    """Return the user's tables, or where none is named, write the synthetic study's."""
    given = settings.model_dump(include=set(CohortOptions.model_fields))
    if settings.data is not None:
        return Inputs(CohortOptions.model_validate(given), None)
    paths, truth = write_study(synthetic_folder, settings.seed)
    return Inputs(CohortOptions.model_validate(given | paths | {"tracer": settings.tracer or "PIB"}), truth)


def explain_network(
    cohort: Cohort,
    validations: dict[str, Validation],
    scores: pd.DataFrame,
    settings: BraakMlSettings,
    mapper: Mapper = map,
) -> Importance:
    """Run LIME, naming hubs only if the default network predicts from all the features."""
    predicts = bool(scores["predicts"][scores["model"].eq("ann") & scores["set"].eq(ALL)].item())
    return explain(cohort.sample, settings, predicts, validations[ALL].paper_rate, mapper)


def run_study(settings: BraakMlSettings, mapper: Mapper = map) -> Study:
    """Read the cohort, describe it, cross-validate every model and explain the network.

    Parameters
    ----------
    mapper
        Runs the folds: the built-in ``map``, or an executor's. The results do not depend on it.
    """
    with TemporaryDirectory() as folder:
        inputs = locate_inputs(settings, Path(folder))
        cohort = form_cohort(read_scans(inputs.options))
    validations = cross_validate(cohort.sample, settings, mapper)
    scores = score_models(cohort.sample, validations, settings, mapper)
    importance = explain_network(cohort, validations, scores, settings, mapper)
    return Study(settings, cohort, describe(cohort, settings), validations, scores, importance, inputs.truth)


def predict_new_people(model: FinalModel, tables: CohortOptions) -> tuple[Scans, Application]:
    """Read new people's tables as the model's own were read, and predict their outcome."""
    scans = model.read(tables)
    return scans, apply_model(model, scans)
