import pandas as pd
from matplotlib.figure import Figure

from alzmodels.options import StudyOptions
from alzmodels.report.document import Listing, Report, Section, Verdict
from alzmodels.report.drawing import finish, house_style
from alzmodels.report.pages import write_report

ESTIMATES = pd.DataFrame(
    {"analysis": ["a"], "term": ["b"], "estimate": [1.0], "lower": [0.0], "upper": [2.0]}
)


def report(settings=None, verdicts=(), blocks=(), tables=None):
    sections = [Section("Results", blocks)]
    return Report(
        "T", settings or StudyOptions(), ["FOUND"], verdicts, sections, ESTIMATES, {}, {}, tables or {}
    )


def page(folder, **parts):
    write_report(report(**parts), folder)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_a_users_label_stays_text_in_the_page_the_figure_and_the_path(tmp_path):
    label = r"../../<script>$\bad$"
    with house_style():
        figure = Figure()
        figure.subplots().set_title(label)
        picture = finish(figure, label, label, StudyOptions())
    frame = pd.DataFrame({label: [label]})
    html = page(tmp_path / "a" / "b", blocks=[label, Listing(label, frame), picture], tables={label: frame})
    assert "<script>" not in html
    assert html.count("&lt;script&gt;") == 6
    assert all(path.is_relative_to(tmp_path / "a" / "b") for path in tmp_path.rglob("*") if path.is_file())


def test_a_failed_check_comes_before_the_finding(tmp_path):
    html = page(tmp_path, verdicts=[Verdict("PASSED", "pass", ""), Verdict("DIVERGED", "fail", "")])
    assert html.index("DIVERGED") < html.index("FOUND") < html.index("PASSED")


def test_synthetic_data_and_the_published_recipe_are_labelled_in_page_and_table(tmp_path):
    html = page(tmp_path, settings=StudyOptions(method="paper"))
    assert "Synthetic data." in html and "method=paper" in html
    assert pd.read_csv(tmp_path / "estimates.csv").loc[0, ["synthetic", "method"]].tolist() == [True, "paper"]
    assert "Synthetic data." not in page(tmp_path, settings=StudyOptions(data="cohort.csv"))


def test_a_recordings_name_is_kept_out_of_the_shared_page(tmp_path):
    assert "sub-0042" not in page(tmp_path, settings=StudyOptions(data="sub-0042-ave.fif"))
