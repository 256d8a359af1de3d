"""The graph of ``braak_ml``: the steps of the analysis, and then those of its report."""

from kedro.pipeline import Pipeline

from alzmodels.pipelines.graph import as_pipeline
from alzmodels.report.braak_ml.steps import REPORT_STEPS
from alzmodels.studies.braak_ml.steps import STEPS


def create_pipeline() -> Pipeline:
    return as_pipeline("braak_ml", [*STEPS, *REPORT_STEPS])
