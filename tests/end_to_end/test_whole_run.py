"""All three analyses through `kedro run`: what they write, what they keep private, and where they run."""

import json
import os
import re
import subprocess
import sys
from contextlib import chdir
from functools import partial
from importlib import import_module
from pathlib import Path

import arviz
import pandas as pd
import pytest
from kedro.io import DataCatalog

from alzmodels.configuration import validate
from alzmodels.configuration.loader import SettingsLoader
from alzmodels.folders import fingerprint, read_ledger
from alzmodels.report import estimates
from alzmodels.runtime.datasets import Result
from alzmodels.tables import write_csv
from tests.dask_processes import external_cluster
from tests.end_to_end.conftest import PRIVATE, SETTINGS

TERMS = {
    "adni_sde": [("cohort", "clock"), ("dynamics", "fold:V2")],
    "braak_ml": [("svr", "rho:all"), ("ann", "mae:all"), ("ridge", "rho:all"), ("lime", "region_1")],
    "meg_dcm": [("crossover", "blockade:left_ipc")],
}
each_pipeline = pytest.mark.parametrize("pipeline", TERMS)


@pytest.fixture(scope="module")
def log(study):
    """What a run on a local worker printed. `assert_the_library_agrees` stands in for more of them."""
    before = fingerprint([study.path / "inputs"])
    paths = [str(Path(__file__).parent / "watch_sockets"), *filter(None, [os.environ.get("PYTHONPATH")])]
    watched = {"PYTHONPATH": os.pathsep.join(paths), "SOCKET_LOG": "sockets.txt"}
    code, printed = study.run("--params", "runtime.workers=1", env=os.environ | watched)
    assert code == 0, printed
    assert fingerprint([study.path / "inputs"]) == before
    return printed


@each_pipeline
def test_the_report_and_its_mlflow_run_agree(study, log, pipeline):
    table = pd.read_csv(study.report(pipeline) / "estimates.csv", index_col=["analysis", "term"])
    [run] = [run for run in study.mlflow_runs(pipeline) if run.info.status == "FINISHED"][-1:]
    assert table.index.is_unique
    for analysis, term in TERMS[pipeline]:
        metric = run.data.metrics[f"{analysis}/{term.replace(':', '.')}"]
        assert metric == pytest.approx(table.loc[(analysis, term), "estimate"])
    assert fingerprint([study.path / run.data.params["data"]]) in run.data.params.values()
    assert list((study.report(pipeline) / "figures").glob("*.pdf"))


def test_every_input_is_checked_before_any_long_work(log):
    assert log.index("meg_dcm: read recordings") < log.index("adni_sde: explore dynamics")


def test_only_steps_with_work_to_do_are_announced(log):
    assert "meg_dcm: choose network" in log
    assert not re.search("plan trial|read spm fits|leave each site out", log)


def test_a_run_prints_no_warning_or_traceback(log):
    assert "Warning" not in log and "Traceback" not in log


def test_a_run_stays_on_loopback(study, log):
    events = set((study.path / "sockets.txt").read_text().splitlines())
    assert {"socket.bind 127.0.0.1", "socket.connect 127.0.0.1"} <= events
    assert {event.partition(" ")[2] for event in events} <= {"127.0.0.1", "::1", "localhost"}


@each_pipeline
def test_identifiers_stay_in_the_participant_files(study, log, pipeline):
    assert PRIVATE in (study.report(pipeline) / "participants.html").read_text(encoding="utf-8")
    logged = [path for path in (study.path / "mlruns" / pipeline).rglob("*") if path.is_file()]
    assert "report.html" in {path.name for path in logged}
    for path in [*logged, study.path / "mlflow.db"]:
        assert PRIVATE.encode() not in path.read_bytes(), path
    assert PRIVATE not in log


def test_viz_previews_figures_and_no_participant(study, log):
    command = [sys.executable, "-m", "kedro", "viz", "build", "--include-previews"]
    subprocess.run(command, cwd=study.path, check=True, capture_output=True)
    pages = [path.read_text() for path in (study.path / "build" / "api").rglob("*") if path.is_file()]
    assert sum('"ImagePreview"' in page and '"iVBOR' in page for page in pages) >= 3
    assert sum('"TablePreview"' in page and '"analysis"' in page for page in pages) >= 3
    assert not any(PRIVATE in page for page in pages)


@each_pipeline
def test_the_run_is_kept_and_only_its_shareable_files_are_open_to_others(study, log, pipeline):
    kept = min((study.path / "data" / "kept" / pipeline).iterdir())
    assert f"kept in {kept.relative_to(study.path)}" in log
    shareable = {*read_ledger(study.report(pipeline), "report"), "report.sha256", "run.sha256"}
    for name in [*read_ledger(study.report(pipeline), "report"), "participants.html"]:
        assert (kept / name).read_bytes() == (study.report(pipeline) / name).read_bytes()
    files = [path for path in study.path.glob(f"data/*/{pipeline}/**/*") if path.is_file()]
    open_to_others = {path.name for path in files if path.stat().st_mode & 0o077}
    assert open_to_others <= {Path(name).name for name in shareable}


@each_pipeline
def test_every_stored_result_opens_as_the_catalog_says(study, log, pipeline, monkeypatch):
    monkeypatch.chdir(study.path)
    catalog = DataCatalog.from_config(SettingsLoader("conf")["catalog"])
    graph = import_module(f"alzmodels.pipelines.{pipeline}").create_pipeline()
    stored = [catalog[name] for name in graph.all_outputs() if isinstance(catalog[name], Result)]
    assert sum(result.load() is not None for result in stored) > 5


def test_the_cohort_posterior_opens_in_arviz(study, log):
    posterior = arviz.from_netcdf(study.path / "data/06_models/adni_sde/cohort_fit/posterior.nc").posterior
    assert posterior.sizes["chain"] == SETTINGS["adni_sde"]["sampler"]["chains"]


def backwards(task, items):
    """Do the tasks in another order than the worker did, as several workers would."""
    return [task(item) for item in reversed(list(items))][::-1]


def assert_the_library_agrees(study, pipeline, output_dir, **changes):
    door = import_module(f"alzmodels.studies.{pipeline}")
    settings = getattr(validate({pipeline: SETTINGS[pipeline] | changes}), pipeline)
    with chdir(study.path):
        analyse = partial(door.analyse_study, folder="work") if pipeline == "meg_dcm" else door.run_study
        write_csv(estimates(analyse(settings, mapper=backwards)), Path("library.csv"))
    assert (study.path / "library.csv").read_text() == (
        study.report(pipeline, output_dir) / "estimates.csv"
    ).read_text()


@each_pipeline
def test_the_library_in_one_process_gives_the_workers_estimates(study, log, pipeline):
    assert_the_library_agrees(study, pipeline, "data")


def test_so_does_the_published_recipe_on_an_external_cluster(study, tmp_path):
    paper = {
        "adni_sde": {"method": "paper", "data": "inputs/csf.csv", "selection": "all"},
        "braak_ml": {"method": "paper", "lime_repeats": 1},
        "meg_dcm": {"method": "paper", "data": "inputs/severity.csv", "window_ms": 120, "networks": None},
    }
    changes = ",".join(
        f"{name}.{key}={json.dumps(value)}" for name in paper for key, value in paper[name].items()
    )
    with external_cluster(tmp_path) as cluster:
        cluster.add_worker()
        params = f"output_dir=paper,runtime.scheduler={cluster.address},runtime.workers=0"
        code, printed = study.run_here("--params", params, "--params", changes)
    assert code == 0, printed
    for pipeline, changed in paper.items():
        assert_the_library_agrees(study, pipeline, "paper", **changed)
    assert "severity,blockade:left_ipc" in (study.report("meg_dcm", "paper") / "estimates.csv").read_text()


def test_a_saved_model_gives_the_librarys_estimates_and_displaces_nothing(study, log):
    models = {"adni_sde": "data/06_models/adni_sde/cohort_fit", "braak_ml": "data/06_models/braak_ml/model"}
    before = fingerprint(study.path / model for model in models.values())
    (study.report("braak_ml") / "notes.txt").write_text("mine")
    params = ",".join(f"{pipeline}.model={model}" for pipeline, model in models.items())
    code, printed = study.run_here("--pipelines", ",".join(models), "--params", f"runtime.workers=0,{params}")
    assert code == 0, printed
    assert fingerprint(study.path / model for model in models.values()) == before
    assert (study.report("braak_ml") / "notes.txt").read_text() == "mine"
    trained, _ = sorted((study.path / "data" / "kept" / "braak_ml").iterdir())
    assert (trained / "scores.csv").exists()
    assert fingerprint([trained / "results" / "model"]) == fingerprint([study.path / models["braak_ml"]])
    for pipeline, model in models.items():
        assert_the_library_agrees(study, pipeline, "data", model=model)
