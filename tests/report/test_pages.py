import re
import shutil
import subprocess
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from alzmodels.options import StudyOptions
from alzmodels.report.document import Card, Listing, Report, Section, Verdict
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


@pytest.mark.parametrize(
    ("status", "trust"),
    [("pass", "both checks"), ("caution", "Read this with care"), ("fail", "“CHAINS MIX”")],
)
def test_the_page_opens_with_the_answer_and_whether_to_trust_it(tmp_path, status, trust):
    html = page(tmp_path, verdicts=[Verdict("OTHER", "pass", ""), Verdict("CHAINS MIX", status, "")])
    assert html.index("FOUND") < html.index(trust) < html.index("<h2")


def test_a_count_is_grouped_in_thousands_and_an_identifier_is_not(tmp_path):
    html = page(tmp_path, blocks=[Listing("", pd.DataFrame({"Scans": [2251], "Participant": ["4102"]}))])
    assert ">2,251<" in html and ">4102<" in html


def test_nothing_is_folded_away_from_print_or_search(tmp_path):
    html = page(
        tmp_path, blocks=[Card("<b>p07", {"Amyloid": "12 centiloids"}, verdict=Verdict("Noisy", "fail", ""))]
    )
    assert "<details" not in html and "<dt>numpy</dt>" in html
    assert re.search(r"<h3>&lt;b&gt;p07 .*fail.*Noisy.*</h3>", html)


needs_browser = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("pdftotext")), reason="needs a browser"
)


def browse(file, *flags):
    offline = ["--no-first-run", "--disable-background-networking", "--disable-component-update"]
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=profile", *offline]
    command = [*browser, *flags, file.as_uri()]
    return subprocess.run(command, cwd=file.parent, check=True, capture_output=True, timeout=120).stdout


@needs_browser
def test_the_headings_show_beside_a_row_far_down_a_table(tmp_path):
    html = page(tmp_path, blocks=[Listing("", pd.DataFrame({"Participant": range(500)}))])
    measure = """<script>
    document.querySelectorAll(".listing td")[300].scrollIntoView();
    document.title = Math.round(document.querySelector(".listing th").getBoundingClientRect().top);
    </script>"""
    with_scripts = re.sub("<meta http-equiv.*", "", html)
    (copy := tmp_path / "measured.html").write_text(with_scripts + measure, encoding="utf-8")
    assert b"<title>0</title>" in browse(copy, "--window-size=1366,768", "--dump-dom")


@needs_browser
def test_printing_keeps_every_column_every_number_whole_and_the_settings(tmp_path):
    columns = {"A parameter": ["a long description of it " * 6], "File": ["x" * 90], "to": [0.245]}
    columns |= {f"Column {number}": [f"1.{number}1 (0.{number}2 to 2.{number}3)"] for number in range(7)}
    page(tmp_path, blocks=[Listing("Wide", pd.DataFrame(columns))])
    browse(tmp_path / "report.html", "--print-to-pdf=a.pdf")
    words = subprocess.check_output(["pdftotext", tmp_path / "a.pdf", "-"], text=True).split()
    assert {"0.245", "2.63)", "seed", "numpy"} <= set(words)


def test_the_stamp_has_its_own_strip_in_both_formats_and_log_ticks_are_plain():
    with house_style():
        figure = Figure(figsize=(4, 2))
        axes = figure.subplots()
        axes.set(
            title="A title that runs along the whole top of the figure, as some do",
            xscale="log",
            xlim=(1, 100),
        )
        places = []
        figure.canvas.mpl_connect("draw_event", lambda event: places.append(axes.get_position().bounds))
        picture = finish(figure, "a", "", StudyOptions())
    assert len(places) == 2 and places[0] == places[1]
    strip = np.asarray(Image.open(BytesIO(picture.png)).convert("RGB"), int)[: -2 * 220]
    assert (strip[..., 0] > strip[..., 2] + 100).any() and strip[
        ..., 0
    ].min() > 200  # vermilion, and no black
    assert "10" in [label.get_text() for label in axes.get_xticklabels()]


def test_synthetic_data_and_the_published_recipe_are_labelled_in_page_and_table(tmp_path):
    html = page(tmp_path, settings=StudyOptions(method="paper"))
    assert "Synthetic data." in html and "method=paper" in html
    assert pd.read_csv(tmp_path / "estimates.csv").loc[0, ["synthetic", "method"]].tolist() == [True, "paper"]
    assert "Synthetic data." not in page(tmp_path, settings=StudyOptions(data="cohort.csv"))


def test_a_recordings_name_is_kept_out_of_the_shared_page_and_a_tables_is_shown(tmp_path):
    for name in ("sub-0042-ave.fif", "sub-0042.txt.edf"):
        assert "sub-0042" not in page(tmp_path, settings=StudyOptions(data=name))
    for name in ("cohort.parquet", "cohort.CSV.gz"):
        assert name in page(tmp_path, settings=StudyOptions(data=name))


def test_a_figure_keeps_characters_beyond_latin_1(recwarn):
    def drawn(title):
        with house_style():
            (figure := Figure(figsize=(1, 0.3))).text(0, 0, title)
            return finish(figure, "a", "", StudyOptions(data="a.csv"))

    assert drawn("Aβ").png != drawn("Aλ").png and b"FontFile2" in drawn("Aβ").pdf  # embedded TrueType
    assert not [one for one in recwarn if "Glyph" in str(one.message)]


def test_a_line_breaks_before_an_interval_and_not_within_it(tmp_path):
    html = page(tmp_path, blocks=[Listing("", pd.DataFrame({"Change": ["+26% (+12% to +49%)"]}))])
    assert '+26% <span class="whole">(+12% to +49%)</span>' in html


def test_a_long_label_is_not_cut_by_the_figures_edge():
    with house_style():
        figure = Figure(figsize=(4, 1))
        figure.subplots().set_yticks([0], ["size of the whole response, superficial self-inhibition"], size=7)
        png = finish(figure, "a", "", StudyOptions(data="a.csv")).png
    assert np.asarray(Image.open(BytesIO(png)).convert("L"))[:, :4].min() == 255
