"""A study folder with one small input for each analysis, and `kedro run` as a user types it."""

import logging
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import mne
import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from kedro.framework.cli.cli import KedroCLI

from alzmodels.cli import main
from alzmodels.dcm.options import DcmOptions
from alzmodels.evoked.head import lead_field
from alzmodels.runtime.tracking import MlflowClient, open_local_store
from alzmodels.synthetic import amyloid, braak_samples, meg_averages
from alzmodels.synthetic.meg_sensors import vectorview_info
from tests.networks import SMALL_NETWORKS

PRIVATE = "PRIVATE"  # starts every identifier and recording's name, so that a leak can be searched for
SETTINGS = {
    "adni_sde": {
        "data": "inputs/cohort.csv",
        "paths": 128,
        "treatment": {"years": 5},
        "sampler": {"chains": 2, "draws": 50, "rounds": 2, "abc_simulations": 500},
    },
    "braak_ml": {"data": "inputs/regions.csv", "folds": 3, "lime_repeats": 2, "features": "^region"},
    "meg_dcm": {"data": "inputs/manifest.csv", "networks": SMALL_NETWORKS},
}


@dataclass
class StudyFolder:
    path: Path

    def start(self, *arguments, **popen):
        command = [sys.executable, "-m", "kedro", "run", *arguments]
        popen = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | popen
        return subprocess.Popen(command, cwd=self.path, start_new_session=True, **popen)

    def run(self, *arguments, **popen):
        """Return the exit code and everything printed."""
        with self.start(*arguments, **popen) as process:
            printed = process.stdout.read()
        return process.returncode, printed

    def run_here(self, *arguments):
        """The same command in this process, which has paid for its imports and compiled code already."""
        logger, handler = logging.getLogger("alzmodels"), logging.StreamHandler(log := StringIO())
        with ExitStack() as undo:
            undo.enter_context(chdir(self.path))
            undo.enter_context(patch.dict(os.environ, TF_USE_LEGACY_KERAS="0"))  # another test needs Keras
            undo.enter_context(patch.object(sys, "path", list(sys.path)))
            undo.enter_context(patch.object(logger, "handlers", [handler]))
            undo.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.INFO)
            ended = CliRunner().invoke(KedroCLI(self.path), ["run", *arguments], catch_exceptions=False)
        return ended.exit_code, log.getvalue() + ended.output

    def report(self, pipeline, output_dir="data"):
        return self.path / output_dir / "08_reporting" / pipeline

    def mlflow_runs(self, pipeline):
        """Return an analysis's runs, latest first."""
        client = MlflowClient(open_local_store(self.path))
        return client.search_runs([client.get_experiment_by_name(pipeline).experiment_id])


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for file, marker, column, people in (
        ("cohort", "centiloid", "centiloid", 60),
        ("csf", "csf", "abeta", 8),
    ):
        visits = amyloid.simulate_cohort(marker, people=people)[0].visits
        cohort = {"id": PRIVATE + visits["person"], "age": visits["age"], column: visits["value"]}
        pd.DataFrame(cohort).to_csv(folder / f"{file}.csv", index=False)

    sample = braak_samples.draw_sample(30, seed=0, regions=4, planted=[1])
    regions = pd.DataFrame(sample.features, columns=list(sample.names))
    regions.assign(id=[f"{PRIVATE}{n}" for n in range(30)], mmse=sample.target).to_csv(
        folder / "regions.csv", index=False
    )

    options, info, rng = DcmOptions().for_fit(), vectorview_info(kinds=["mag"]), np.random.default_rng(0)
    gain, rows = lead_field(info, options.graph.positions_mm), []
    for person in range(6):
        parameters = meg_averages.draw_parameters(options, rng)
        for drug in (0, 1):
            averages = meg_averages.simulate_averages(options, parameters, gain, rng)
            file = f"{PRIVATE}{person}_{drug}-ave.fif"
            mne.write_evokeds(folder / file, meg_averages.to_evoked(averages, info), verbose="error")
            rows.append({"participant": f"{PRIVATE}{person}", "session": drug, "drug": drug, "file": file})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    one_each = pd.DataFrame(rows[::2]).drop(columns="drug").assign(mmse=range(20, 26))
    one_each.to_csv(folder / "severity.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory, inputs):
    path = tmp_path_factory.mktemp("lab") / "my study"
    assert CliRunner().invoke(main, ["init", str(path)]).exit_code == 0
    shutil.copytree(inputs, path / "inputs")
    (path / "conf" / "local" / "parameters.yml").write_text(yaml.safe_dump(SETTINGS))
    return StudyFolder(path)
