import json
import shutil
import socket
import stat
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from alzmodels.options import StudyOptions
from alzmodels.report.document import Report
from alzmodels.runtime.recorder import recorder
from alzmodels.runtime.records import Record
from alzmodels.runtime.tracking import MlflowClient, open_local_store, save_headline_views
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

SETTINGS = StudyOptions(seed=4)


def finished(record, folder, settings=SETTINGS, content="a"):
    (folder / "figures").mkdir(exist_ok=True)
    files = [folder / "report.html", folder / "figures" / "a.png"]
    for file in files:
        file.write_text(content)
    terms = ["fold:V2", "lh_G&S_front", "../x"]
    estimates = pd.DataFrame({"analysis": "a", "term": terms, "estimate": 1.5, "lower": None, "upper": 2.0})
    report = Report("T", settings, [], [], [], estimates, {"table": files[:1]})
    record.add_report(replace(report, headline={"effect": 0.412345}), files, folder)
    record.end("FINISHED")
    return record


def track(project, server=None, *, settings=SETTINGS, meanwhile=lambda: None):
    with recorder(project, server, in_background=False) as write:
        write(record := Record.start("study", settings))
        meanwhile()
        write(finished(record, project, settings))


def runs(project, analysis="study"):
    client = MlflowClient(open_local_store(project))
    return client, client.search_runs([client.get_experiment_by_name(analysis).experiment_id])


def assert_whole(project):
    client, [run] = runs(project)
    assert run.info.status == "FINISHED"
    assert run.data.params["seed"] == "4"
    assert len(run.data.params["input.table"]) == 64
    assert run.data.metrics["a/fold.V2"] == run.data.metrics["a/lh_G_S_front"] == 1.5
    assert "a/fold.V2/lower" not in run.data.metrics
    assert [artifact.path for artifact in client.list_artifacts(run.info.run_id)] == [
        "figures",
        "report.html",
    ]


def test_a_run_is_recorded_whole_in_an_oddly_named_folder(project):
    track(project)
    assert_whole(project)
    assert list(project.parent.iterdir()) == [project]


def test_headline_metrics_come_first_and_are_the_lists_columns(project):
    track(project)
    client, [run] = runs(project)
    assert min(run.data.metrics) == next(iter(run.data.metrics)) == "_effect"
    assert run.data.metrics["_effect"] == 0.412
    experiment = client.get_experiment(save_headline_views(open_local_store(project))["study"])
    view = json.loads(experiment.tags["mlflow.sharedViewState.headline"])
    assert view["selectedColumns"] == ["metrics.`_effect`", "metrics.`failed_checks`"]


def test_a_name_leads_with_what_differs_from_the_last_run(project):
    for changes in (
        {},
        {"method": "paper"},
        {"method": "paper", "seed": 2},
        {"seed": 2, "data": "a/pet.csv"},
    ):
        track(project, settings=StudyOptions(**changes))
    assert [run.info.run_name for run in runs(project)[1]][::-1] == [
        "defaults, synthetic data",
        "method=paper, synthetic data",
        "seed=2, method=paper, synthetic data",
        "pet.csv ca9781, seed=2",
    ]


def test_a_name_holds_no_participant(tmp_path):
    settings = MegDcmSettings(
        data="PRIVATE-ave.fif",
        raw={"maxwell": {"calibration": "PRIVATE.dat"}},
        analyses={"mine": {"formula": "drug", "rows": "site != 'PRIVATE'"}},
    )
    name = finished(Record.start("study", settings), tmp_path, settings).name({})
    assert name == "raw.maxwell.calibration, analyses.mine.formula=drug, analyses.mine.rows, file ca9781"


def test_other_accounts_cannot_touch_the_store(project):
    (project / "mlflow.db").chmod(0o666)
    (project / "mlruns").chmod(0o777)
    track(project)
    modes = [stat.S_IMODE((project / name).stat().st_mode) for name in ("mlflow.db", "mlruns")]
    assert modes == [0o600, 0o700]


def test_runs_follow_a_moved_project(project):
    track(project)
    moved = project.rename(project.with_name("moved here"))
    track(moved)
    client, both = runs(moved)
    assert [len(client.list_artifacts(run.info.run_id)) for run in both] == [2, 2]
    assert not project.exists()


def test_the_helper_outlasts_a_server_that_is_down_and_a_run_that_dies(project, caplog):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        with recorder(project, server, in_background=True) as write:
            write(Record.start("never ended", SETTINGS))
            write(finished(Record.start("study", SETTINGS), project))
    assert_whole(project)
    assert [run.info.status for run in runs(project, "never ended")[1]] == ["KILLED"]
    assert "MLflow server failed" in caplog.text


@pytest.mark.parametrize("failing", ["log_batch", "log_artifact", "set_terminated"])
def test_a_server_that_fails_at_the_end_leaves_a_whole_local_run(project, tmp_path, monkeypatch, failing):
    server = open_local_store(shutil.copytree(project, tmp_path / "server"))
    monkeypatch.chdir(tmp_path)  # where that stand-in keeps its artifacts
    works = getattr(MlflowClient, failing)

    def fail_there(client, *arguments, **named):
        if client.tracking_uri == server:
            raise ConnectionError
        return works(client, *arguments, **named)

    track(project, server, meanwhile=lambda: monkeypatch.setattr(MlflowClient, failing, fail_there))
    assert_whole(project)


def test_a_damaged_database_costs_only_a_warning(tmp_path, caplog):
    (tmp_path / "mlflow.db").write_text("not a database" * 100)
    track(tmp_path)
    assert caplog.text.count("MLflow cannot record this run") == 1


def test_a_run_lost_in_a_power_cut_is_marked_killed_by_the_next(project):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        lost = Record.start("study", SETTINGS)
        lost.tags["alzmodels.process"] = str(ended.pid)
    with recorder(project, None, in_background=False) as write:
        write(lost)
        write(Record.start("study", SETTINGS))
    track(project)
    assert sorted(run.info.status for run in runs(project)[1]) == ["FINISHED", "KILLED", "RUNNING"]
