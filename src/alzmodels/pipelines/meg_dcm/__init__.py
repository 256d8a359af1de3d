"""The graph of ``meg_dcm``: the steps of the analysis, and then those of its report."""

from kedro.pipeline import Pipeline

from alzmodels.pipelines.graph import as_pipeline
from alzmodels.report.meg_dcm.steps import REPORT_STEPS
from alzmodels.studies.meg_dcm.steps import STEPS


def create_pipeline() -> Pipeline:
    return as_pipeline("meg_dcm", [*STEPS, *REPORT_STEPS])
