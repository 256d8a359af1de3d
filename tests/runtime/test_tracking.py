import shutil
import socket
import subprocess
import sys

import pandas as pd
import pytest

from alzmodels.options import StudyOptions
from alzmodels.report.document import Report
from alzmodels.report.pages import write_report
from alzmodels.runtime.tracking import MlflowClient, TrackedRun, open_local_store

SETTINGS = StudyOptions(seed=4)


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    open_local_store(folder)
    return folder


@pytest.fixture
def project(empty_store, tmp_path):
    return shutil.copytree(empty_store, tmp_path / "project")


def track(project, server=None):
    terms = ["fold:V2", "lh_G&S_front", "../x"]
    estimates = pd.DataFrame({"analysis": "a", "term": terms, "estimate": 1.5, "lower": None, "upper": 2.0})
    report = Report("T", SETTINGS, [], [], [], estimates, {"table": [project / "mlflow.db"]})
    run = TrackedRun("study", SETTINGS, project, server)
    run.log_report(report, write_report(report, project / "out"), project / "out")
    run.close("FINISHED")


def runs(project):
    client = MlflowClient(open_local_store(project))
    return client, client.search_runs([client.get_experiment_by_name("study").experiment_id])


def test_a_run_holds_settings_fingerprints_metrics_and_the_report(project):
    track(project)
    client, [run] = runs(project)
    assert run.info.status == "FINISHED"
    assert run.data.params["seed"] == "4"
    assert len(run.data.params["input.table"]) == 64
    assert run.data.metrics["a/fold.V2"] == run.data.metrics["a/lh_G_S_front"] == 1.5
    assert "a/fold.V2/lower" not in run.data.metrics
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(run.info.run_id)]


def test_runs_follow_a_moved_project(project):
    track(project)
    moved = project.rename(project.with_name("moved here"))
    track(moved)
    client, both = runs(moved)
    assert [len(client.list_artifacts(run.info.run_id)) for run in both] == [3, 3]
    assert not project.exists()


def test_an_unreachable_server_gives_way_to_the_local_store(project, caplog):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        track(project, f"http://127.0.0.1:{not_listening.getsockname()[1]}")
    assert [run.info.status for run in runs(project)[1]] == ["FINISHED"]
    assert "MLflow server failed" in caplog.text


def test_a_run_whose_process_died_is_marked_killed_by_the_next(project):
    TrackedRun("study", SETTINGS, project, None)
    client, [abandoned] = runs(project)
    TrackedRun("study", SETTINGS, project, None)
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        client.set_tag(abandoned.info.run_id, "alzmodels.process", ended.pid)
    track(project)
    assert [run.info.status for run in runs(project)[1]] == ["FINISHED", "RUNNING", "KILLED"]
