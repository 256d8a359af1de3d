"""The life of a run: claim the outputs, start tracking, lend the cluster, and close everything."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from alzmodels.runtime.cluster import use_cluster
from alzmodels.runtime.datasets import GroupReport, InputFile, Page, Result
from alzmodels.runtime.runner import analysis_of

if TYPE_CHECKING:
    from alzmodels.runtime.tracking import TrackedRun

logger = logging.getLogger(__name__)


class _Analysis:
    """One analysis within a run."""

    def __init__(self, name: str, pipeline: Pipeline, catalog: DataCatalog, context: KedroContext) -> None:
        self.name, self.pipeline, self.catalog = name, pipeline, catalog
        self.settings = context.params[name]
        self.tracked: TrackedRun | None = None
        self.origin = ""

    def paths(self, names: set[str], kind: type[InputFile | Result | Page]) -> dict[str, Path]:
        datasets = {name: self.catalog[name] for name in sorted(names)}
        return {name: data.path for name, data in datasets.items() if isinstance(data, kind) and data.path}


class RunHooks:
    """Kedro calls no hook on Ctrl-C, so the command line calls `close` itself."""

    def __init__(self) -> None:
        self._resources = ExitStack()
        self._analyses: dict[str, _Analysis] = {}

    @hook_impl
    def after_context_created(self, context: KedroContext) -> None:
        self._context = context

    @hook_impl
    def before_pipeline_run(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        self.close("KILLED")  # a run that was interrupted earlier in this process
        try:
            for name in sorted({analysis_of(node.name) for node in pipeline.nodes}):
                nodes = Pipeline([node for node in pipeline.nodes if analysis_of(node.name) == name])
                self._analyses[name] = _Analysis(name, nodes, catalog, self._context)
                self._prepare(self._analyses[name])
            for name in sorted(pipeline.inputs()):
                if isinstance(catalog[name], InputFile):
                    catalog.load(name)  # a mistyped path should not wait for the other analyses' checks
            self._resources.enter_context(use_cluster(self._context.params["runtime"]))
        except Exception:
            self.close("FAILED")
            raise

    def _prepare(self, analysis: _Analysis) -> None:
        from alzmodels.runtime import outputs
        from alzmodels.runtime.tracking import TrackedRun

        params, project = self._context.params, self._context.project_path
        output_dir = project / params["output_dir"]
        self._resources.enter_context(outputs.claim(output_dir, analysis.name))
        entries = set(analysis.catalog.filter(name_regex=rf"^{analysis.name}\."))
        inputs = list(analysis.paths(entries, InputFile).values())
        analysis.origin = outputs.origin(analysis.settings, inputs)
        outputs.check_reusable(analysis.paths(analysis.pipeline.inputs(), Result), analysis.origin)
        for folder in set(analysis.paths(analysis.pipeline.all_outputs(), Page).values()):
            outputs.set_aside(folder, output_dir / "superseded" / analysis.name, inputs)
        analysis.tracked = TrackedRun(
            analysis.name, analysis.settings, project, params["runtime"].tracking_uri
        )

    @hook_impl
    def before_node_run(self, node: Node) -> None:
        analysis, _, step = node.name.partition(".")
        logger.info("%s: %s", analysis, step.replace("_", " "))

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any) -> None:
        from alzmodels.runtime import outputs

        analysis = self._analyses[analysis_of(dataset_name)]
        dataset = analysis.catalog[dataset_name]
        if isinstance(dataset, Result):
            outputs.stamp(dataset.path, analysis.origin)
        elif isinstance(dataset, GroupReport) and analysis.tracked:
            analysis.tracked.log_report(data, dataset.written, dataset.path)
            # The report is an analysis's last step, and a later analysis's failure is not its own.
            analysis.tracked.close("FINISHED")
            analysis.tracked = None
            for verdict in data.verdicts:
                if verdict.status == "fail":
                    logger.warning("%s: FAILED CHECK: %s", analysis.name, verdict.check)
            logger.info("%s: the report is %s", analysis.name, dataset.path / "report.html")

    @hook_impl
    def after_pipeline_run(self) -> None:
        self.close("FINISHED")

    @hook_impl
    def on_pipeline_error(self) -> None:
        self.close("FAILED")

    def close(self, status: str) -> None:
        """End every open MLflow run with ``status``, stop the workers and free the outputs."""
        with self._resources:
            while self._analyses:
                if tracked := self._analyses.popitem()[1].tracked:
                    tracked.close(status)


RUN_HOOKS = RunHooks()
