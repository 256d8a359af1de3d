"""All three analyses through `kedro run`: what they write, what they keep private, and where they run."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from alzmodels.folders import fingerprint
from tests.dask_processes import external_cluster
from tests.end_to_end.conftest import PRIVATE

TERMS = {
    "adni_sde": [("cohort", "clock"), ("dynamics", "fold:V2")],
    "braak_ml": [("svr", "rho:all"), ("ann", "mae:all"), ("ridge", "rho:all"), ("lime", "region_1")],
    "meg_dcm": [("crossover", "blockade:left_ipc")],
}
each_pipeline = pytest.mark.parametrize("pipeline", TERMS)


@pytest.fixture(scope="module")
def log(study, inputs):
    """What a run on two local workers printed."""
    before = fingerprint([inputs])
    watched = {"PYTHONPATH": str(Path(__file__).parent / "watch_sockets"), "SOCKET_LOG": "sockets.txt"}
    code, printed = study.run("--params", "runtime.workers=2", env=os.environ | watched)
    assert code == 0, printed
    assert fingerprint([inputs]) == before
    return printed


@each_pipeline
def test_the_report_and_its_mlflow_run_agree(study, log, pipeline):
    estimates = pd.read_csv(study.report(pipeline) / "estimates.csv", index_col=["analysis", "term"])
    [run] = [run for run in study.mlflow_runs(pipeline) if run.info.status == "FINISHED"][-1:]
    assert estimates.index.is_unique
    for analysis, term in TERMS[pipeline]:
        metric = run.data.metrics[f"{analysis}/{term.replace(':', '.')}"]
        assert metric == pytest.approx(estimates.loc[(analysis, term), "estimate"])
    assert fingerprint([study.path / run.data.params["data"]]) in run.data.params.values()
    assert list((study.report(pipeline) / "figures").glob("*.pdf"))


def test_every_input_is_checked_before_any_long_work(log):
    assert log.index("meg_dcm: read recordings") < log.index("adni_sde: explore dynamics")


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
    assert sum('"TablePreview"' in page and '"estimate"' in page for page in pages) == 3
    assert not any(PRIVATE in page for page in pages)


def test_a_serial_run_and_an_external_cluster_at_once_give_the_same_estimates(study, log, tmp_path):
    with external_cluster(tmp_path) as cluster:
        cluster.add_worker()
        runs = {"serial": "runtime.workers=0", "external": f"runtime.scheduler={cluster.address}"}
        started = [study.start("--params", f"output_dir={name},{where}") for name, where in runs.items()]
        for process in started:
            printed = process.communicate()[0]
            assert process.returncode == 0, printed
    for pipeline in TERMS:
        estimates = {(study.report(pipeline, name) / "estimates.csv").read_text() for name in (*runs, "data")}
        assert len(estimates) == 1, pipeline
        assert [run.info.status for run in study.mlflow_runs(pipeline)] == ["FINISHED"] * 3
