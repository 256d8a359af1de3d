import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner

from alzmodels import storage
from alzmodels.cli import main
from alzmodels.errors import InputError, UserError
from alzmodels.folders import fingerprint, own_folder, read_ledger
from alzmodels.options import StudyOptions
from alzmodels.runtime import kept, outputs
from alzmodels.runtime.origins import Origin


def test_two_runs_cannot_write_one_analysis_to_one_folder(tmp_path):
    refused = pytest.raises(UserError, match="Another a run")
    with outputs.claim(tmp_path, "a"), outputs.claim(tmp_path, "b"), refused, outputs.claim(tmp_path, "a"):
        pass


def write(folder, kind, name):
    with own_folder(folder, kind) as scratch:
        (scratch / name).write_text(name)


def test_the_last_whole_report_outlives_any_number_of_failed_runs(tmp_path):
    folder, archive = tmp_path / "report", tmp_path / "superseded" / "a"
    for kind, name in (("report", "report.html"), ("participants", "people.csv")):
        write(folder, kind, name)
        (folder / "notes.txt").touch()
        outputs.supersede(folder, archive)
        assert [path.name for path in folder.iterdir()] == ["notes.txt"]
    assert sorted(path.name for path in archive.iterdir()) == ["report.html", "report.sha256"]


def test_an_input_inside_the_report_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="Move it"):
        outputs.refuse_inputs_within([tmp_path], [tmp_path / "people.csv"])


@pytest.mark.parametrize("changed", [None, "seed", "table.csv", "recording.fif", "model/arrays.nc"])
def test_a_result_is_reused_only_for_the_same_settings_and_files(tmp_path, changed):
    (tmp_path / "model").mkdir()
    for name in ("table.csv", "recording.fif", "model/arrays.nc"):
        (tmp_path / name).write_text("1")
    settings = StudyOptions(data=tmp_path / "table.csv")
    first = Origin(settings)
    first.stamp(
        tmp_path / "manifest", {"runs": [tmp_path / "recording.fif", tmp_path / "model"]}, absent=False
    )
    first.stamp(tmp_path / "fit", [], absent=False)
    if changed == "seed":
        settings = settings.model_copy(update={"seed": 1})
    elif changed:
        (tmp_path / changed).write_text("22")
    with pytest.raises(UserError, match="Run the whole pipeline") if changed else nullcontext():
        Origin(settings).continue_from("fit", tmp_path / "fit")


def test_a_result_that_another_has_replaced_is_not_reused(tmp_path):
    origin = Origin(StudyOptions())
    storage.save([1], tmp_path / "fit")
    origin.stamp(tmp_path / "fit", [1], absent=False)
    assert origin.gave(tmp_path / "fit")
    storage.save([2], tmp_path / "fit")
    with pytest.raises(UserError, match="has been replaced"):
        origin.continue_from("fit", tmp_path / "fit")


def test_a_kept_run_is_listed_and_deleted_but_for_the_users_own_files(tmp_path):
    write(tmp_path / "report", "report", "report.html")
    storage.save([7], tmp_path / "model")
    first, second = (kept.keep(tmp_path, "a", tmp_path / "report", [tmp_path / "model"]) for _ in range(2))
    assert storage.load(first / "results" / "model") == [7]
    assert (first / "results" / "model" / "result.json").stat().st_mode & 0o077 == 0
    (second / "notes.txt").touch()

    command = ["kept", "--output-dir", str(tmp_path)]
    assert f"a/{second.name}" in CliRunner().invoke(main, command).output
    assert "keeps no run" in CliRunner().invoke(main, [*command, "--delete", ".."]).output
    printed = (
        CliRunner().invoke(main, [*command, "--delete", f"a/{first.name}", "--delete", str(second)]).output
    )
    assert "are still in" in printed
    assert list((tmp_path / "kept" / "a").rglob("*")) == [second, second / "notes.txt"]


def test_what_the_first_release_left_is_kept_before_it_is_replaced(tmp_path):
    released = Path(__file__).parents[1] / "stored" / "format_1" / "braak_ml.model"
    shutil.copytree(released, model := tmp_path / "06_models" / "a" / "model")
    (report := tmp_path / "report").mkdir()
    for name in ("report.html", "participants.html", "run.json", "scores.csv", "people.csv", "mine.csv"):
        (report / name).write_text(name)
    copy = kept.keep_format_1(tmp_path, "a", report)
    assert kept.keep_format_1(tmp_path, "a", report) is None
    assert set(read_ledger(report, "report")) == {"report.html", "run.json", "scores.csv"}  # Viz shows these
    assert model.parent.stat().st_mode & 0o077 == 0
    storage.save([1], model)
    outputs.supersede(report, tmp_path / "superseded")
    assert fingerprint([copy / "results" / "model"]) == fingerprint([released])
    assert (copy / "scores.csv").exists() and not list(tmp_path.rglob("set_aside*"))
    assert [path.name for path in report.iterdir()] == ["mine.csv"]


def test_a_folder_that_cannot_be_changed_is_explained(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    write(tmp_path / "report", "report", "report.html")
    run = kept.keep(tmp_path, "a", tmp_path / "report", [])
    monkeypatch.setattr(Path, "unlink", refuse)
    for command in (["kept", "--output-dir", tmp_path, "--delete", run], ["init", run / "report.html" / "a"]):
        assert CliRunner().invoke(main, list(map(str, command))).output.startswith("Error: [Errno")
