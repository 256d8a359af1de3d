import pytest

from alzmodels.errors import InputError, UserError
from alzmodels.options import StudyOptions
from alzmodels.runtime import outputs


def test_two_runs_cannot_write_one_analysis_to_one_folder(tmp_path):
    refused = pytest.raises(UserError, match="Another a run")
    with outputs.claim(tmp_path, "a"), outputs.claim(tmp_path, "b"), refused, outputs.claim(tmp_path, "a"):
        pass


def test_the_last_whole_report_outlives_any_number_of_failed_runs(tmp_path):
    folder, archive = tmp_path / "report", tmp_path / "superseded" / "a"
    for name in ("report.html", "people.csv"):
        folder.mkdir()
        (folder / name).touch()
        outputs.set_aside(folder, archive, [])
        assert not folder.exists()
    assert [path.name for path in archive.iterdir()] == ["report.html"]


def test_an_input_inside_the_report_folder_is_never_moved(tmp_path):
    (tmp_path / "people.csv").touch()
    with pytest.raises(InputError, match="Move it"):
        outputs.set_aside(tmp_path, tmp_path / "old", [tmp_path / "people.csv"])
    assert (tmp_path / "people.csv").exists()


def test_a_result_is_reused_only_for_the_same_settings_and_input(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("1")
    outputs.stamp(tmp_path, outputs.origin(StudyOptions(), [table]))
    outputs.check_reusable({"fit": tmp_path}, outputs.origin(StudyOptions(), [table]))
    other_seed = outputs.origin(StudyOptions(seed=1), [table])
    table.write_text("2")
    for changed in (other_seed, outputs.origin(StudyOptions(), [table])):
        with pytest.raises(UserError, match="Run the whole pipeline"):
            outputs.check_reusable({"fit": tmp_path}, changed)
