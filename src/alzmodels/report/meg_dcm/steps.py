"""The steps from ``meg_dcm``'s results to its pages."""

from __future__ import annotations

from typing import TYPE_CHECKING

from alzmodels.parallel import Mapper
from alzmodels.steps import Step

if TYPE_CHECKING:
    from pandas import DataFrame

    from alzmodels.report.document import ParticipantPages, Picture, Report
    from alzmodels.studies.meg_dcm.study import Study


def tabulate_estimates(study: Study) -> DataFrame:
    """List every group-level estimate with its interval."""
    from alzmodels.report.meg_dcm.assembly import all_estimates

    return all_estimates(study)


def draw_figures(study: Study) -> tuple[list[Picture], list[Picture], list[Picture]]:
    """Draw the group's effects, the responses at the sensors, and the model."""
    from alzmodels.report.meg_dcm.fits import draw_model
    from alzmodels.report.meg_dcm.group_figures import draw_group
    from alzmodels.report.meg_dcm.sensor_figures import draw_mismatch

    return (
        draw_group(study),
        draw_mismatch(study.sensors, study.settings),
        draw_model(study) if study.fits else [],
    )


def describe_participants(study: Study, mapper: Mapper) -> ParticipantPages:
    """Describe each recording and its fit. These pages are not for sharing."""
    from alzmodels.report.meg_dcm.assembly import build_participant_pages

    return build_participant_pages(study, mapper)


def write_report(
    study: Study,
    estimates: DataFrame,
    group_figures: list[Picture],
    mismatch_figures: list[Picture],
    model_figures: list[Picture],
) -> Report:
    """State the findings, and whether to trust them."""
    from alzmodels.report.meg_dcm.assembly import build_report

    return build_report(study, estimates, group_figures, mismatch_figures, model_figures)


_FIGURES = ["group_figures", "mismatch_figures", "model_figures"]
REPORT_STEPS = [
    Step(tabulate_estimates, inputs=["study"], outputs="estimates"),
    Step(draw_figures, inputs=["study"], outputs=_FIGURES),
    Step(describe_participants, inputs=["study"], outputs="participant_pages"),
    Step(write_report, inputs=["study", "estimates", *_FIGURES], outputs="report"),
]
