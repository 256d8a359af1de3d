"""The steps from ``braak_ml``'s results to its pages: a study's, or those of a saved model's predictions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from alzmodels.steps import Step

if TYPE_CHECKING:
    from pandas import DataFrame

    from alzmodels.report.document import ParticipantPages, Picture, Report
    from alzmodels.studies.braak_ml.study import Prediction, Study


def tabulate_estimates(study: Study | Prediction) -> DataFrame:
    """List every group-level estimate with its interval."""
    from alzmodels.report.braak_ml.application_report import application_estimates
    from alzmodels.report.braak_ml.estimates import estimates
    from alzmodels.studies.braak_ml.study import Prediction

    return application_estimates(study.application) if isinstance(study, Prediction) else estimates(study)


def draw_figures(study: Study | Prediction) -> tuple[list[Picture], list[Picture], list[Picture]]:
    """Draw the cohort, the predictions and the importances."""
    from alzmodels.report.braak_ml.figures import cohort_figures, importance_figures, prediction_figures
    from alzmodels.studies.braak_ml.study import Prediction

    if isinstance(study, Prediction):
        return [], [], []
    return cohort_figures(study), prediction_figures(study), importance_figures(study)


def write_participant_pages(study: Study | Prediction) -> ParticipantPages:
    """List each scan's prediction. These pages are not for sharing."""
    from alzmodels.report.braak_ml.participants import application_participants, study_participants
    from alzmodels.studies.braak_ml.study import Prediction

    return application_participants(study) if isinstance(study, Prediction) else study_participants(study)


def write_report(
    study: Study | Prediction,
    estimates: DataFrame,
    cohort_figures: list[Picture],
    prediction_figures: list[Picture],
    importance_figures: list[Picture],
) -> Report:
    """State the findings, and whether to trust them."""
    from alzmodels.report.braak_ml.application_report import application_report
    from alzmodels.report.braak_ml.study_report import study_report
    from alzmodels.studies.braak_ml.study import Prediction

    if isinstance(study, Prediction):
        return application_report(study, estimates)
    return study_report(study, estimates, cohort_figures, prediction_figures, importance_figures)


_FIGURES = ["cohort_figures", "prediction_figures", "importance_figures"]
REPORT_STEPS = [
    Step(tabulate_estimates, inputs=["study"], outputs="estimates"),
    Step(draw_figures, inputs=["study"], outputs=_FIGURES),
    Step(write_participant_pages, inputs=["study"], outputs="participant_pages"),
    Step(write_report, inputs=["study", "estimates", *_FIGURES], outputs="report"),
]
