"""Mistakes and accidents, as they reach someone who typed `kedro run`."""

import os
import resource
import shutil
import signal
from functools import partial

import pytest

MEG = ("--pipelines", "meg_dcm", "--params", "meg_dcm.network=parietal,meg_dcm.networks=null")


@pytest.fixture(scope="module", autouse=True)
def with_a_database(study, empty_store):
    shutil.copy(empty_store / "mlflow.db", study.path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--pipelines meg_dmc", "Did you mean 'meg_dcm'?"),
        ("--params meg_dcm.dta=a.csv", "no setting 'meg_dcm.dta'. Did you mean 'data'?"),
        ("--params meg_dmc.data=a.csv --params meg_dcm.seed=1", "Did you mean 'meg_dcm'?"),
        ("--params braak_ml.method=papers", "Did you mean 'paper'?"),
        ("--params meg_dcm.data=inputs/manifest.cvs", "Did you mean 'manifest.csv'?"),
        ("--params braak_ml.target=msme,runtime.workers=1", "regions.csv"),
        (
            "--pipelines meg_dcm --from-nodes meg_dcm.fit_each_recording --params meg_dcm.seed=9",
            "whole pipeline",
        ),
    ],
)
def test_a_mistake_stops_the_run_early_in_a_few_lines(study, arguments, message):
    run = study.run if "workers" in arguments else study.run_here  # a worker might print, too
    code, printed = run(*arguments.split())
    assert code == 1
    assert message in printed
    assert "Traceback" not in printed and "explore dynamics" not in printed
    assert len(printed[printed.index("Error: ") :].splitlines()) <= 3


def interrupt(study):
    # Tests that were started in the background pass on an ignored SIGINT, as a terminal would not.
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    params = "meg_dcm.lowpass_hz=35,runtime.workers=1"
    with study.start(*MEG, "--params", params, preexec_fn=as_in_a_terminal) as process:
        next(line for line in process.stdout if "infer group effects" in line)
        os.killpg(process.pid, signal.SIGINT)
        printed = process.stdout.read()
    return process.returncode, printed


def fill_the_disk(study):
    """A limit on the size of files fails a write midway, as a full disk does, and spares the database.

    The synthetic study's raw recordings are far above it.
    """
    room = (study.path / "mlflow.db").stat().st_size + 100_000
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        return study.run_here(*MEG, "--params", "runtime.workers=0,meg_dcm.data=null")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_an_accident_leaves_no_result_and_the_next_run_works(study, monkeypatch):
    for drawing in ("fits.draw_model", "sensor_figures.draw_mismatch"):  # the group's figure is enough here
        monkeypatch.setattr(f"alzmodels.report.meg_dcm.{drawing}", lambda *_: [])
    assert study.run_here(*MEG, "--params", "runtime.workers=0")[0] == 0
    estimates = (study.report("meg_dcm") / "estimates.csv").read_text()

    for accident, status, advice in ((interrupt, "KILLED", "Stopped"), (fill_the_disk, "FAILED", "space")):
        code, printed = accident(study)
        assert code != 0 and advice in printed and "Traceback" not in printed, printed
        assert not (study.report("meg_dcm") / "report.html").exists()
        assert not list(study.path.glob("data/**/.partial-*"))
        assert study.mlflow_runs("meg_dcm")[0].info.status == status
    assert (study.path / "data" / "superseded" / "meg_dcm" / "estimates.csv").read_text() == estimates

    assert study.run_here(*MEG, "--params", "runtime.workers=0")[0] == 0
    assert (study.report("meg_dcm") / "estimates.csv").read_text() == estimates

    report_again = (*MEG, "--from-nodes", "meg_dcm.write_report", "--params", "runtime.workers=0")
    code, printed = study.run_here(*report_again)
    assert code == 0 and "write report" in printed and "fit" not in printed, printed
    assert (study.report("meg_dcm") / "estimates.csv").read_text() == estimates
    assert (study.report("meg_dcm") / "participants.html").exists()

    first, second = sorted(study.path.glob("inputs/*-ave.fif"))[:2]
    first.write_bytes(second.read_bytes())
    code, printed = study.run_here(*report_again)
    assert code == 1 and "An input has changed" in printed
