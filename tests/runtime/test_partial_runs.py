"""Runs of part of a pipeline, through the real hooks and catalog, on an analysis of three small steps."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from kedro.framework.hooks import _create_hook_manager
from kedro.io import DataCatalog, MemoryDataset

from alzmodels import storage
from alzmodels.folders import own_folder
from alzmodels.options import StudyOptions
from alzmodels.pipelines.graph import as_pipeline
from alzmodels.runtime import datasets, hooks, runner
from alzmodels.runtime.settings import RuntimeSettings
from alzmodels.steps import Step


def fit(settings):
    return [settings.seed]


def train(study):
    return study


def describe_people(study):
    return SimpleNamespace(seed=study[0])


def write_report(study):
    return SimpleNamespace(seed=study[0], verdicts=[])


PIPELINE = as_pipeline(
    "a",
    [
        Step(fit, inputs=["settings"], outputs="study"),
        Step(train, inputs=["study"], outputs="model"),
        Step(describe_people, inputs=["study"], outputs="participant_pages"),
        Step(write_report, inputs=["study"], outputs="report"),
    ],
)


def save_page(self, data):
    self.written = []
    with own_folder(self.path, self.kind) as scratch:
        (scratch / f"{self.kind}.html").write_text(str(data.seed))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Return a function that runs a pipeline, and gives the seed behind each part of the last kept run."""
    for module in (hooks, runner):
        monkeypatch.setattr(module, "pipelines", {"a": PIPELINE})
    for page in (datasets.Participants, datasets.GroupReport):
        monkeypatch.setattr(page, "save", save_page)
    monkeypatch.setattr(hooks, "recorder", lambda *_, **__: nullcontext(lambda record: None))
    monkeypatch.setattr(hooks.Record, "add_report", lambda *_: None)
    (tmp_path / "table.csv").touch()

    def run(pipeline, seed, data=tmp_path / "table.csv"):
        settings, layer = StudyOptions(data=data, seed=seed), {"kedro-viz": {"layer": "models"}}
        catalog = DataCatalog(
            {
                "params:a": MemoryDataset(settings),
                "a.study": datasets.Result(tmp_path / "study", "list", layer),
                "a.model": datasets.Result(tmp_path / "model", "list", layer),
                "a.participant_pages": datasets.Participants(tmp_path / "report"),
                "a.report": datasets.GroupReport(tmp_path / "report"),
            }
        )
        params = {"a": settings, "output_dir": tmp_path, "runtime": RuntimeSettings(workers=0)}
        (manager := _create_hook_manager()).register(life := hooks.RunHooks())
        life.after_context_created(SimpleNamespace(params=params, project_path=tmp_path))
        life.before_pipeline_run(pipeline, catalog)
        try:
            runner.ChecksFirstRunner().run(pipeline, catalog, manager)
            life.after_pipeline_run()
        finally:
            life.close("FAILED")
        last = max(tmp_path.glob("kept/a/*"))
        pages = {page.stem: int(page.read_text()) for page in last.glob("*.html")}
        return pages | {result.name: storage.load(result)[0] for result in last.glob("results/*")}

    return run


def test_a_kept_run_holds_nothing_of_another_run(run):
    assert run(PIPELINE, 1) == {"report": 1, "participants": 1, "study": 1, "model": 1}
    assert run(PIPELINE.from_nodes("a.write_report"), 1)["model"] == 1
    assert run(PIPELINE.to_nodes("a.write_report"), 2) == {"report": 2, "participants": 2, "study": 2}


def test_a_run_that_stops_short_of_the_report_keeps_its_model(run):
    run(PIPELINE, 1)
    assert run(PIPELINE.to_nodes("a.train"), 2) == {"study": 2, "model": 2}
    assert run(PIPELINE, 3, data=None) == {"study": 2, "model": 2}


def test_a_copy_that_failed_is_made_before_the_next_run_replaces_anything(run, monkeypatch):
    run(PIPELINE, 1)
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(hooks.kept, "keep", lambda *_: 1 / 0)
        run(PIPELINE.to_nodes("a.write_report"), 2)
    assert run(PIPELINE, 3, data=None) == {"report": 2, "participants": 2, "study": 2}
