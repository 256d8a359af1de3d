"""What the manual shows in Python works."""

import doctest
import json
import pkgutil
import re
from functools import wraps
from importlib import import_module
from pathlib import Path

import joblib
import pytest

PROJECT = Path(__file__).parents[1]
PIPELINES = ["adni_sde", "braak_ml", "meg_dcm"]
DOORS = ["alzmodels.report", *(f"alzmodels.studies.{name}" for name in PIPELINES)]
RELEASED_NAMES = """
    storage.load options.StudyOptions
    amyloid_calcium.bifurcation.fixed_points amyloid_calcium.bifurcation.folds
    amyloid_calcium.cohort_checks.check_fit amyloid_calcium.cohort_fit.fit_cohort
    amyloid_calcium.ensembles.run_ensemble amyloid_calcium.people.describe_people
    amyloid_calcium.rates.Rates
    amyloid_calcium.tables.options.CohortTableOptions amyloid_calcium.tables.reading.read_cohort
    amyloid_calcium.treatment.what_if amyloid_calcium.treatment_options.TreatmentOptions
    braak.final_model.FinalModel braak.options.CohortOptions
    dcm.options.DcmOptions dcm.fit.try_fit dcm.network.Network dcm.group.peb.fit_peb
    dcm.group.inference.answer_with_hierarchy dcm.group.reduction.reduce dcm.group.reduction.switch_off
    dcm.group.averaging.average_models dcm.group.averaging.search_models
    evoked.head.lead_field evoked.options.RecordingOptions evoked.raw.average_raw
    evoked.reading.read_recording
    report.braak_ml.figures.importance_figures report.meg_dcm.fit_figures.draw_fit
    report.meg_dcm.model_figure.draw_network
    studies.adni_sde.study.run_study studies.braak_ml.settings.BraakMlSettings
    studies.braak_ml.study.predict_new_people studies.braak_ml.study.run_study
    studies.meg_dcm.group_options.Planner studies.meg_dcm.planner.plan_trial
    studies.meg_dcm.recording.fit_evoked studies.meg_dcm.settings.MegDcmSettings
    studies.meg_dcm.study.analyse_study
    synthetic.amyloid.simulate_cohort synthetic.amyloid.write_adni_tables synthetic.braak_study.write_study
    synthetic.meg_averages.simulate_averages synthetic.meg_averages.to_evoked
    synthetic.meg_sensors.vectorview_info
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module", autouse=True)
def each_study_once():
    """Many examples start from the very same fit."""

    def remembered(function):
        results = {}

        @wraps(function)
        def call(*arguments, **options):
            if (key := joblib.hash((arguments, options))) not in results:
                results[key] = function(*arguments, **options)
            return results[key]

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("alzmodels.studies.adni_sde.fit_cohort", "alzmodels.studies.braak_ml.run_study"):
            patch.setattr(name, remembered(pkgutil.resolve_name(name)))
        yield


@pytest.mark.parametrize("name", [f"{door}.{name}" for door in DOORS for name in import_module(door).__all__])
def test_each_exported_name_has_an_example_that_runs(name):
    exported = pkgutil.resolve_name(name)
    [example] = doctest.DocTestFinder(recurse=False).find(exported)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_tour_runs_and_has_no_saved_outputs(pipeline, tmp_path):
    cells = json.loads((PROJECT / "notebooks" / f"{pipeline}.ipynb").read_text(encoding="utf-8"))["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), {})
    assert not list(tmp_path.iterdir())


def test_the_names_in_this_manual_and_the_released_one_are_where_they_say():
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PROJECT.glob("docs/*.md"))
    imports = re.findall(r"^from (alzmodels\S*) import (\w.*)$", manual, re.MULTILINE)
    shown = [f"{module}.{name}" for module, names in imports for name in names.split(", ")]
    assert shown
    for name in [*shown, *(f"alzmodels.{name}" for name in RELEASED_NAMES.split())]:
        assert pkgutil.resolve_name(name), name
