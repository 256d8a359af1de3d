"""The life of a run: claim the outputs, start tracking, lend the cluster, and close everything."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from alzmodels.runtime import kept, outputs
from alzmodels.runtime.cluster import use_cluster
from alzmodels.runtime.datasets import ABSENT, GroupReport, InputFile, Page, Result
from alzmodels.runtime.origins import Origin
from alzmodels.runtime.recorder import recorder
from alzmodels.runtime.records import Record
from alzmodels.runtime.runner import analysis_of, completed
from alzmodels.runtime.settings import RuntimeSettings
from alzmodels.runtime.viz import RunEvents
from alzmodels.runtime.warm_up import WarmUp

logger = logging.getLogger(__name__)

Dataset = TypeVar("Dataset")
_PAGES = "(pages)"


class _Analysis:
    """One analysis within a run."""

    def __init__(self, name: str, pipeline: Pipeline, catalog: DataCatalog, context: KedroContext) -> None:
        self.name, self.pipeline, self.catalog = name, pipeline, catalog
        self.settings = context.params[name]
        self.output_dir: Path = context.params["output_dir"]
        self.record: Record | None = None
        self.has_unkept_results = False
        # A mistyped path stops the run here, before anything is written.
        self.inputs = [path for file in self._every(InputFile) if (path := file.load())]
        self.origin = Origin(self.settings)

    def _among(self, names: set[str], kind: type[Dataset]) -> dict[str, Dataset]:
        datasets = {name: self.catalog[name] for name in sorted(names)}
        return {name: dataset for name, dataset in datasets.items() if isinstance(dataset, kind)}

    def _every(self, kind: type[Dataset]) -> list[Dataset]:
        return list(self._among(pipelines[self.name].datasets(), kind).values())

    @property
    def _report_folder(self) -> Path:
        return self._every(GroupReport)[0].path

    def check(self) -> None:
        for name, result in self._among(self.pipeline.inputs(), Result).items():
            self.origin.continue_from(name, result.path)
        outputs.refuse_inputs_within([self._report_folder, self._archive], self.inputs)

    @property
    def _archive(self) -> Path:
        return self.output_dir / "superseded" / self.name

    def make_room(self) -> None:
        """See that earlier runs are kept, and take the last report out of view."""
        if copy := kept.keep_format_1(self.output_dir, self.name, self._report_folder):
            logger.info("%s: the run of an earlier release is kept in %s", self.name, copy)
        if self._to_keep.exists():
            self._make_copy()
        if self._writes_pages:
            outputs.supersede(self._report_folder, self._archive)

    @property
    def _writes_pages(self) -> bool:
        return any(isinstance(self.catalog[name], Page) for name in self.pipeline.all_outputs())

    @property
    def _to_keep(self) -> Path:
        """Exists while a finished run has no copy, so that a full disk or Ctrl-C only delays the copy.

        It lists what to leave out, so that nothing is lost if a full disk leaves it empty.
        """
        return self.output_dir / f".{self.name}.to_keep"

    def keep(self) -> None:
        """Copy the run. Where only part of the pipeline ran, the folders also hold other runs' files."""
        others = [folder.name for folder in self._worth_keeping if not self.origin.gave(folder)]
        self._to_keep.write_text("\n".join(others if self._writes_pages else [*others, _PAGES]))
        self._make_copy()
        self.has_unkept_results = False

    @property
    def _worth_keeping(self) -> list[Path]:
        return [result.path for result in self._every(Result) if result.is_worth_keeping]

    def _make_copy(self) -> None:
        left_out = self._to_keep.read_text().splitlines()
        results = [folder for folder in self._worth_keeping if folder.name not in left_out]
        pages = None if _PAGES in left_out else self._report_folder
        copy = kept.keep(self.output_dir, self.name, pages, results)
        self._to_keep.unlink()
        logger.info("%s: the run is kept in %s", self.name, copy)


class RunHooks:
    """Kedro calls no hook on Ctrl-C, so the command line calls `close` itself."""

    def __init__(self) -> None:
        self._resources = ExitStack()
        self._analyses: dict[str, _Analysis] = {}
        self._status = "RUNNING"

    @hook_impl
    def after_context_created(self, context: KedroContext) -> None:
        self._context = context

    @hook_impl
    def before_pipeline_run(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        self.close("KILLED")  # a run that was interrupted earlier in this process
        pipeline = completed(pipeline, catalog)
        try:
            for name in sorted({analysis_of(node.name) for node in pipeline.nodes}):
                nodes = Pipeline([node for node in pipeline.nodes if analysis_of(node.name) == name])
                self._analyses[name] = analysis = _Analysis(name, nodes, catalog, self._context)
                self._resources.enter_context(outputs.claim(analysis.output_dir, name))
                analysis.check()
            self._start(pipeline, self._context.params["runtime"])
        except Exception:
            self.close("FAILED")
            raise

    def _start(self, pipeline: Pipeline, runtime: RuntimeSettings) -> None:
        self._events = RunEvents(self._context.project_path, self._context.params["output_dir"])
        self._resources.callback(lambda: self._events.write(self._status))
        self._write = self._resources.enter_context(
            recorder(self._context.project_path, runtime.tracking_uri, in_background=runtime.workers != 0)
        )
        for analysis in self._analyses.values():
            analysis.make_room()
            analysis.record = Record.start(analysis.name, analysis.settings)
            self._write(analysis.record)
        cluster = self._resources.enter_context(use_cluster(runtime))
        self._warm_up = WarmUp(
            cluster, pipeline, {name: one.settings for name, one in self._analyses.items()}
        )

    def _end_record(self, analysis: _Analysis, status: str) -> None:
        if analysis.record and analysis.record.status == "RUNNING":
            analysis.record.end(status)
            self._write(analysis.record)

    @hook_impl
    def before_dataset_loaded(self, node: Node) -> None:
        self._events.start_node(node)

    @hook_impl
    def after_node_run(self, node: Node) -> None:
        self._events.end_node(node)
        self._warm_up.after(node)

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any) -> None:
        self._events.saved(dataset_name)
        analysis = self._analyses[analysis_of(dataset_name)]
        dataset = analysis.catalog[dataset_name]
        if isinstance(dataset, Result):
            analysis.origin.stamp(dataset.path, data, absent=data is ABSENT)
            if analysis.settings.data and dataset.is_worth_keeping and data is not ABSENT:
                analysis.has_unkept_results = True
        elif isinstance(dataset, GroupReport) and analysis.record:
            if analysis.settings.data:
                analysis.keep()
            analysis.record.add_report(data, dataset.written, dataset.path)
            # The report is an analysis's last step, and a later analysis's failure is not its own.
            self._end_record(analysis, "FINISHED")
            for verdict in data.verdicts:
                if verdict.status == "fail":
                    logger.warning("%s: FAILED CHECK: %s", analysis.name, verdict.check)
            logger.info("%s: the report is %s", analysis.name, dataset.path / "report.html")

    @hook_impl
    def after_pipeline_run(self) -> None:
        try:
            for analysis in self._analyses.values():
                if analysis.has_unkept_results:  # it was told to stop short of the report
                    analysis.keep()
        finally:
            self.close("FINISHED")

    @hook_impl
    def on_pipeline_error(self) -> None:
        self.close("FAILED")

    def close(self, status: str) -> None:
        """End every open MLflow run with ``status``, stop the workers and free the outputs."""
        self._status = status
        with self._resources:
            while self._analyses:
                self._end_record(self._analyses.popitem()[1], status)


RUN_HOOKS = RunHooks()
