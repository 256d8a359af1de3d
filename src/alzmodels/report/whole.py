"""The report of any analysis, by the same steps as in its pipeline."""

from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from alzmodels.options import StudyOptions
from alzmodels.report import pages
from alzmodels.steps import run_steps


class Study(Protocol):
    """What ``run_study`` or ``analyse_study`` returned."""

    @property
    def settings(self) -> StudyOptions: ...


def estimates(study: Study) -> pd.DataFrame:
    """Return a study's ``estimates.csv`` as a data frame.

    Examples
    --------
    >>> from alzmodels.studies.braak_ml import BraakMlSettings, run_study
    >>> study = run_study(BraakMlSettings(folds=3, lime_repeats=1))  # the synthetic study
    >>> list(estimates(study).columns[:5])
    ['analysis', 'term', 'estimate', 'lower', 'upper']
    """
    return pages.labelled_estimates(report_parts(study, "estimates")["estimates"], study.settings)


def write_report(study: Study, folder: Path | str) -> Path:
    """Write the files that a run leaves in ``08_reporting``, and return the path of ``report.html``.

    Examples
    --------
    >>> from alzmodels.studies.braak_ml import BraakMlSettings, run_study
    >>> study = run_study(BraakMlSettings(folds=3, lime_repeats=1))  # the synthetic study
    >>> write_report(study, "first_report").name
    'report.html'
    """
    parts, folder = report_parts(study), Path(folder).expanduser()
    pages.write_participant_pages(parts["participant_pages"], folder)
    return pages.write_report(parts["report"], folder)[-1]


def report_parts(study: Study, until: str = "report") -> dict[str, Any]:
    """Return what the report's steps make of a study, by name."""
    analysis = type(study).__module__.split(".")[2]
    return run_steps(import_module(f"alzmodels.report.{analysis}.steps").REPORT_STEPS, until, study=study)
