"""What Kedro-Viz shows of the last run, read with its own code."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner
from kedro.framework.hooks import _create_hook_manager
from kedro.pipeline import Node
from kedro_viz.api.rest.responses.run_events import transform_events_to_structured_format
from kedro_viz.integrations.utils import _VizNullPluginManager

from alzmodels.cli import main
from alzmodels.configuration.loader import SettingsContext, SettingsLoader
from alzmodels.options import StudyOptions
from alzmodels.report.document import ParticipantPages, Report
from alzmodels.runtime.viz import RunEvents


@pytest.fixture
def study(tmp_path):
    CliRunner().invoke(main, ["init", str(tmp_path)])
    return tmp_path


def context(study, hooks, **params):
    loader = SettingsLoader(str(study / "conf"), runtime_params=params)
    return SettingsContext(
        project_path=study, config_loader=loader, env=None, package_name="alzmodels", hook_manager=hooks
    )


@pytest.mark.parametrize(
    ("status", "shown"), [("FINISHED", "success"), ("FAILED", "failed"), ("KILLED", "failed")]
)
def test_the_workflow_tab_shows_how_the_last_run_ended(study, status, shown):
    first, last = Node(abs, "a", "b", name="first"), Node(abs, "b", "c", name="last")
    events = RunEvents(study, study / "data")
    for node in (first, last):
        events.start_node(node)
        events.end_node(node)
    events.write(status)
    stored = json.loads((study / ".viz" / "kedro_pipeline_events.json").read_text())
    run = transform_events_to_structured_format(stored)
    assert run.pipeline.status == shown
    assert [info.status for info in run.nodes.values()] == ["success", shown]


def test_viz_follows_the_last_runs_output_dir_and_a_run_does_not(study):
    RunEvents(study, "runs/010").write("FINISHED")
    assert str(context(study, _VizNullPluginManager()).params["output_dir"]) == "runs/010"
    assert str(context(study, _VizNullPluginManager(), output_dir="b").params["output_dir"]) == "b"
    assert str(context(study, _create_hook_manager()).params["output_dir"]) == "data"


def test_group_tables_are_previewed_and_peoples_tables_are_not(study):
    catalog = context(study, _VizNullPluginManager()).catalog
    assert catalog["meg_dcm.estimates"].preview()["data"] == catalog["meg_dcm.report"].preview()["data"] == []
    estimates = pd.DataFrame(
        {"analysis": ["a"], "term": "NA", "estimate": 0.12345, "lower": None, "upper": 2.0}
    )
    tables = {"effects": pd.DataFrame({"name": ["a_b"]})}
    people = {"people": pd.DataFrame({"person": ["PRIVATE"]})}
    catalog.save("meg_dcm.participant_pages", ParticipantPages("T", StudyOptions(), [], people))
    catalog.save(
        "meg_dcm.report", Report("T", StudyOptions(), ["Found."], [], [], estimates, {}, tables=tables)
    )
    assert catalog["meg_dcm.estimates"].preview()["data"] == [
        ["a", "NA", "0.123", "", "2.00", "True", "default"]
    ]
    shown = {"columns": ["effects.csv (synthetic data)"], "data": [["name"], ["a_b"], [""]]}
    assert catalog["meg_dcm.report"].preview() == shown
    assert not hasattr(catalog["meg_dcm.participant_pages"], "preview")
