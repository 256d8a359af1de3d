"""The order of a run: every input check first, then one analysis after another."""

from typing import Any

from kedro.framework.project import pipelines
from kedro.io import DataCatalog, MemoryDataset
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node
from kedro.runner import SequentialRunner


def analysis_of(name: str) -> str:
    """Return the pipeline that a node or dataset belongs to."""
    return name.partition(".")[0]


def completed(pipeline: Pipeline, catalog: DataCatalog) -> Pipeline:
    """Add what part of a pipeline cannot do without: a report's participant pages, and unstored inputs."""
    for analysis in {analysis_of(name) for name in pipeline.all_outputs() if name.endswith(".report")}:
        pipeline += pipelines[analysis].only_nodes_with_outputs(f"{analysis}.participant_pages")
    while unstored := {
        name
        for name in pipeline.inputs()
        if not name.startswith("params:") and isinstance(catalog[name], MemoryDataset)
    }:
        for name in unstored:
            pipeline += pipelines[analysis_of(name)].only_nodes_with_outputs(name)
    return pipeline


class _ChecksFirst(Pipeline):
    @property
    def nodes(self) -> list[Node]:
        in_order = Pipeline(super().nodes)
        tagged = [node.name for node in in_order.nodes if "check" in node.tags]
        checks = set(in_order.to_nodes(*tagged).nodes) if tagged else set()

        def turn(node: Node) -> tuple[bool, str, bool]:
            analysis = analysis_of(node.name)
            return node not in checks, analysis, f"{analysis}.report" in node.outputs

        return sorted(in_order.nodes, key=turn)


class ChecksFirstRunner(SequentialRunner):
    """Stops on bad input before any long work, and writes each report as the last step of its analysis."""

    def run(self, pipeline: Pipeline, catalog: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return super().run(completed(pipeline, catalog), catalog, *args, **kwargs)

    def _run(self, pipeline: Pipeline, *args: Any, **kwargs: Any) -> None:
        super()._run(_ChecksFirst(pipeline.nodes), *args, **kwargs)
