"""The graph of ``adni_sde``: the steps of the analysis, and then those of its report."""

from kedro.pipeline import Pipeline

from alzmodels.pipelines.graph import as_pipeline
from alzmodels.report.adni_sde.steps import REPORT_STEPS
from alzmodels.studies.adni_sde.steps import STEPS


def create_pipeline() -> Pipeline:
    return as_pipeline("adni_sde", [*STEPS, *REPORT_STEPS])
