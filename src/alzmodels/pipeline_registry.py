"""The pipelines that `kedro run --pipelines` can name."""

from kedro.framework.project import find_pipelines
from kedro.pipeline import Pipeline


def register_pipelines() -> dict[str, Pipeline]:
    pipelines = find_pipelines(raise_errors=True)
    pipelines["__default__"] = Pipeline(pipelines.values())
    return pipelines
