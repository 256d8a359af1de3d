"""The steps from ``adni_sde``'s results to its pages."""

from __future__ import annotations

from typing import TYPE_CHECKING

from alzmodels.steps import Step

if TYPE_CHECKING:
    from pandas import DataFrame

    from alzmodels.report.document import ParticipantPages, Picture, Report
    from alzmodels.studies.adni_sde.study import NewPeople, Study


def tabulate_estimates(study: Study | NewPeople) -> DataFrame:
    """List every group-level estimate with its interval."""
    from alzmodels.report.adni_sde.estimates import estimates
    from alzmodels.report.adni_sde.verdicts import verdicts

    return estimates(study, [verdict.check for verdict in verdicts(study) if verdict.status == "fail"])


def draw_figures(study: Study | NewPeople) -> tuple[list[Picture], list[Picture]]:
    """Draw the equations' behaviour, and the fit to the cohort."""
    from alzmodels.report.adni_sde.dynamics_figures import dynamics_figures
    from alzmodels.report.adni_sde.fit_figures import fit_figures
    from alzmodels.studies.adni_sde.study import NewPeople

    if isinstance(study, NewPeople):
        return [], []
    return dynamics_figures(study.dynamics, study.settings), fit_figures(study)


def write_participant_pages(study: Study | NewPeople) -> ParticipantPages:
    """Describe each person. These pages are not for sharing."""
    from alzmodels.report.adni_sde.participants import participant_pages

    return participant_pages(study)


def write_report(
    study: Study | NewPeople,
    estimates: DataFrame,
    dynamics_figures: list[Picture],
    fit_figures: list[Picture],
) -> Report:
    """State the findings, and whether to trust them."""
    from alzmodels.report.adni_sde.assembly import build_report

    return build_report(study, estimates, [*dynamics_figures, *fit_figures])


_FIGURES = ["dynamics_figures", "fit_figures"]
REPORT_STEPS = [
    Step(tabulate_estimates, inputs=["study"], outputs="estimates"),
    Step(draw_figures, inputs=["study"], outputs=_FIGURES),
    Step(write_participant_pages, inputs=["study"], outputs="participant_pages"),
    Step(write_report, inputs=["study", "estimates", *_FIGURES], outputs="report"),
]
