"""Files that would lose rows, add people, exhaust the memory or put a participant's cell in a log."""

import gzip
import io
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest

from alzmodels.amyloid_calcium.tables.reading import read_cohort
from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.scans import read_scans
from alzmodels.errors import InputError
from alzmodels.studies.meg_dcm.manifest import read_manifest
from alzmodels.tables import name_key, read_table

HEADER = "id,age,note\n"
ROWS = [f"p{number},{60 + number},fine\n" for number in range(30)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, ["id", "age"])

    return read


def saved(workbook):
    workbook.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("last", [4, 25])
@pytest.mark.parametrize(("opening", "closing"), [('"tired', '"ok'), ('"', '"'), ('"tall', '6 ft 2"')])
def test_stray_quotes_never_swallow_rows(read, last, opening, closing):
    rows = [*ROWS]
    rows[3], rows[last] = rows[3].replace("fine", opening), rows[last].replace("fine", closing)

    with pytest.raises(InputError, match="row 5: a quote is opened"):
        read(HEADER + "".join(rows))


def test_a_note_may_span_lines(read):
    assert len(read(HEADER + 'a,60,"one, two,\nthree"\n' + "".join(ROWS))) == 31


@pytest.mark.parametrize(
    "label", ["Median", "SD", "Mean (SD)", "St. dev.", "Total (n=30)", "max", "Mittelwert"]
)
@pytest.mark.parametrize("after", ["", "95% CI,3,\n"])
def test_a_summary_is_not_a_person(read, label, after):
    with pytest.raises(InputError, match="row 32: this row is a summary"):
        read(HEADER + "".join(ROWS) + f"{label},74.5,\n" + after)


def test_nor_is_one_above_or_among_the_people(read):
    with pytest.raises(InputError, match="row 2: this row is a summary"):
        read(HEADER + "Average,70,fine\n" + "".join(ROWS))
    with pytest.raises(InputError, match="row 17: this row is a summary"):
        read(HEADER + "".join([*ROWS[:15], "Group mean,67,\n", *ROWS[15:], "Group mean,82,\n"]))


@pytest.mark.parametrize("row", ["SD,70,fine", "N-001,70,", "Meany,70,", "p99,70,average"])
def test_a_person_is_not_a_summary(read, row):
    assert len(read(HEADER + "".join(ROWS) + row)) == 31


def test_a_sign_is_part_of_a_label():
    labels = ["MCI", "MCI+", "MCI-", "A+T-", "A-T+", "A+T+", "A-T-", "1", "-1", "1.5T", "15T"]

    assert len(set(map(name_key, labels))) == len(labels)
    assert name_key("mci \N{MINUS SIGN}") == name_key("MCI-")


def swollen_workbook():
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 60 * 10**6)
    return content.getvalue()


def far_flung_workbook():
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD900000"] = "id", 1
    return saved(workbook)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: gzip.compress(b"1,2\n" * 10**6) * 120, "a.csv.gz"),
        (lambda: gzip.compress(b"a" * 10**6) * 490, "a.csv.gz"),
        (swollen_workbook, "a.xlsx"),
        (far_flung_workbook, "a.xlsx"),
    ],
)
def test_a_small_file_that_unfolds_to_a_huge_one_is_refused_in_little_memory(read, make, name):
    content = make()
    tracemalloc.start()
    with pytest.raises(InputError, match="the limit"):
        read(content, name)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 100 * 10**6


def test_parquet_is_read_whole_or_refused(read):
    content = pd.DataFrame({"id": ["007", "8"], "age": [71.125, None]}).to_parquet()

    table = read(content, "a.parquet")

    assert (table.text("id").tolist(), table.numbers("age").dropna().tolist()) == (["007", "8"], [71.125])
    with pytest.raises(InputError, match="truncated"):
        read(content[:-20], "a.parquet")
    with pytest.raises(InputError, match="is not text"):
        read(content, "a.csv")


def test_the_lock_file_of_an_open_workbook_is_named(read):
    with pytest.raises(InputError, match="lock file"):
        read(b"\x05owner", "~$pet.xlsx")


def test_an_identifier_merged_over_a_persons_visits_holds_for_each(read):
    workbook = openpyxl.Workbook()
    for row in (["id", "age"], ["a", 70], [None, 71], ["b", 60]):
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A3")

    assert read(saved(workbook), "a.xlsx").text("id").tolist() == ["a", "a", "b"]


def test_files_joined_end_to_end_and_named_rows(read):
    assert len(read(HEADER + ROWS[0] + HEADER + ROWS[1])) == 2
    assert read(",age\nann,70\n").text("row_name").tolist() == ["ann"]


PEOPLE = pd.DataFrame(
    {
        "subject": [f"secret{letter}" for letter in "abcdef"],
        "session": "visit",
        "note": "secretnote",
        "file": "secret.fif",
        "age": 71.25,
        "MMSE": 27,
        "ABETA": 987,
        "precuneus_suvr": 1.375,
    }
)


@pytest.mark.parametrize(
    "text",
    [
        PEOPLE.to_csv(index=False, header=False),
        PEOPLE.iloc[:, :4].to_csv(index=False, header=False),
        PEOPLE.T.to_csv(header=False),
        PEOPLE[["subject", "precuneus_suvr"]].T.to_csv(header=False),
        PEOPLE[["subject", "precuneus_suvr", "note"]].set_index("subject").T.to_csv(),
    ],
    ids=["no header", "no header or numbers", "transposed", "one known name", "no known name"],
)
@pytest.mark.parametrize(
    "reader",
    [
        read_cohort,
        read_manifest,
        lambda path: read_scans(CohortOptions(data=path)),
        lambda path: read_scans(CohortOptions(data=path, target="secre", features="x")),
        lambda path: read_scans(CohortOptions(data=path, clinical=path.with_name("other.csv"))),
        lambda path: read_scans(CohortOptions(data=path), need_target=False),
    ],
)
def test_no_message_quotes_a_table_without_a_header(tmp_path, text, reader):
    (tmp_path / "a.csv").write_text(text)
    (tmp_path / "other.csv").write_text("subject,MMSE\nx,25\n")

    with pytest.raises(InputError) as error:
        reader(tmp_path / "a.csv")

    assert not any(cell in str(error.value) for cell in ("secret", "71.25", "1.375"))
