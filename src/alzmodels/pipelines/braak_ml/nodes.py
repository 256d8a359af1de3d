"""The steps of ``braak_ml``. Science is imported inside each, so that building the graph stays quick.

With ``model`` set nothing is studied: there is no cohort, and the steps that need one return nothing.
Kedro cannot pass None, so such a result is a list of one item or none.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from alzmodels.runtime.cluster import parallel_map
from alzmodels.studies.braak_ml.settings import BraakMlSettings

if TYPE_CHECKING:
    from pandas import DataFrame

    from alzmodels.braak.evaluation.validation import Validation
    from alzmodels.braak.explanation.importance import Importance
    from alzmodels.braak.final_model import Application, FinalModel
    from alzmodels.braak.preparation.cohort import Cohort
    from alzmodels.braak.preparation.describe import Description
    from alzmodels.braak.reading.scans import Scans
    from alzmodels.report.document import ParticipantPages, Picture, Report
    from alzmodels.studies.braak_ml.study import Inputs, Study


def locate_tables(
    settings: BraakMlSettings,
    data: Path | None,
    clinical: Path | None,
    diagnoses: Path | None,
    demographics: Path | None,
    synthetic_folder: Path,
) -> "Inputs":
    from alzmodels.studies.braak_ml.study import locate_inputs

    paths = {"data": data, "clinical": clinical, "diagnoses": diagnoses, "demographics": demographics}
    return locate_inputs(settings.model_copy(update=paths), synthetic_folder)


def match_scans_to_visits(inputs: "Inputs", saved_model: Path | None) -> "Scans":
    from alzmodels.braak.final_model import FinalModel
    from alzmodels.braak.reading.scans import read_scans

    return FinalModel.load(saved_model).read(inputs.options) if saved_model else read_scans(inputs.options)


def select_cohort(settings: BraakMlSettings, scans: "Scans") -> "list[Cohort]":
    from alzmodels.braak.preparation.cohort import form_cohort

    return [] if settings.model else [form_cohort(scans)]


def compare_groups_and_correlate(settings: BraakMlSettings, cohorts: "list[Cohort]") -> "list[Description]":
    from alzmodels.braak.preparation.describe import describe

    return [describe(cohort, settings) for cohort in cohorts]


def harmonise_and_cross_validate(
    settings: BraakMlSettings, cohorts: "list[Cohort]"
) -> "dict[str, Validation]":
    from alzmodels.braak.evaluation.validation import cross_validate

    return cross_validate(cohorts[0].sample, settings, parallel_map("Folds")) if cohorts else {}


def score_predictions(
    settings: BraakMlSettings, cohorts: "list[Cohort]", validations: "dict[str, Validation]"
) -> "list[DataFrame]":
    from alzmodels.braak.evaluation.scores import score_models

    return [
        score_models(cohort.sample, validations, settings, parallel_map("Permuted folds"))
        for cohort in cohorts
    ]


def explain_with_lime(
    settings: BraakMlSettings,
    cohorts: "list[Cohort]",
    validations: "dict[str, Validation]",
    scores: "list[DataFrame]",
) -> "list[Importance]":
    from alzmodels.studies.braak_ml.study import explain_network

    return [
        explain_network(cohort, validations, scores[0], settings, parallel_map("LIME folds"))
        for cohort in cohorts
    ]


def train_or_load_model(
    settings: BraakMlSettings, cohorts: "list[Cohort]", scores: "list[DataFrame]", saved_model: Path | None
) -> "FinalModel":
    from alzmodels.braak.final_model import FinalModel, train_final_model

    if saved_model:
        return FinalModel.load(saved_model)
    return train_final_model(cohorts[0], scores[0], settings, parallel_map("Final model"))


def predict_new_people(settings: BraakMlSettings, model: "FinalModel", scans: "Scans") -> "list[Application]":
    from alzmodels.braak.final_model import apply_model

    return [apply_model(model, scans)] if settings.model else []


def gather_results(
    settings: BraakMlSettings,
    inputs: "Inputs",
    cohorts: "list[Cohort]",
    descriptions: "list[Description]",
    validations: "dict[str, Validation]",
    scores: "list[DataFrame]",
    importances: "list[Importance]",
) -> "list[Study]":
    from alzmodels.studies.braak_ml.study import Study

    return [
        Study(settings, cohort, descriptions[0], validations, scores[0], importances[0], inputs.truth)
        for cohort in cohorts
    ]


def draw_figures(studies: "list[Study]") -> "tuple[list[Picture], list[Picture], list[Picture]]":
    from alzmodels.report.braak_ml.figures import cohort_figures, importance_figures, prediction_figures

    if not studies:
        return [], [], []
    return cohort_figures(studies[0]), prediction_figures(studies[0]), importance_figures(studies[0])


def write_participant_pages(
    settings: BraakMlSettings, studies: "list[Study]", scans: "Scans", applied: "list[Application]"
) -> "ParticipantPages":
    from alzmodels.report.braak_ml.application_report import application_participants
    from alzmodels.report.braak_ml.study_report import study_participants

    return (
        application_participants(settings, scans, applied[0]) if applied else study_participants(studies[0])
    )


def write_report(
    settings: BraakMlSettings,
    studies: "list[Study]",
    model: "FinalModel",
    scans: "Scans",
    applied: "list[Application]",
    *figures: "list[Picture]",
) -> "Report":
    from alzmodels.report.braak_ml.application_report import application_report
    from alzmodels.report.braak_ml.study_report import study_report

    return (
        application_report(settings, model, scans, applied[0])
        if applied
        else study_report(studies[0], *figures)
    )
