import csv
import gzip
import io
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alzmodels.errors import InputError
from alzmodels.tables import TableOptions, files, read_table, write_csv

CLEAN = "RID,site,age,date\n007,Zürich,71.25,2011-03-24\n012,Köln,80.5,2011-11-02\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(folder, content, name="table.csv", **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, ["rid", "age"], TableOptions(**options))


def column(folder, cells, **options):
    return read(folder, "rid;age\n" + "".join(f"1;{cell}\n" for cell in cells), **options)


def assert_is_clean(table):
    assert table.text(table.require("rid")).tolist() == ["007", "012"]
    assert table.text(table.require("site")).tolist() == ["Zürich", "Köln"]
    assert table.numbers(table.require("age")).tolist() == [71.25, 80.5]
    assert table.dates(table.require("date")).dt.date.tolist() == [date(2011, 3, 24), date(2011, 11, 2)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in ("\t", "|", " ", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,,,\n")),
        *(EUROPEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        CLEAN.replace("RID,site,age", " rid ,SITE,Age"),
        "Export of my cohort, by age,,\n\n" + CLEAN,
        "RID,all\n" + CLEAN,
        "sep=;\n" + EUROPEAN,
        CLEAN.replace("age,date", "Age (years),Date [yyyy-mm-dd]"),
        CLEAN.replace("71.25", "\N{FULLWIDTH DIGIT SEVEN}1.25"),
        CLEAN.replace("\n", ",x y\n").replace(",", " , "),
        CLEAN.replace("2011-03-24", "24/03/2011").replace("2011-11-02", "2/11/2011"),
        CLEAN.replace("2011-03-24", "3/24/11").replace("2011-11-02", "11/2/11"),
        CLEAN.replace("2011-03-24", "24MAR2011").replace("2011-11-02", '"November 2, 2011"'),
        CLEAN.replace("2011-03-24", "40626").replace("2011-11-02", "2011/11/02 14:30:00"),
    ],
)
def test_every_way_of_saving_gives_the_clean_table(tmp_path, content):
    assert_is_clean(read(tmp_path, content))


def test_gzipped_text(tmp_path):
    assert_is_clean(read(tmp_path, gzip.compress(EUROPEAN.encode("cp1252")), "table.CSV.gz"))


def workbook(**sheets):
    with pd.ExcelWriter(content := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, startrow=2, index=False)
    return content.getvalue()


def test_the_sheet_with_the_columns_is_read_and_two_such_are_refused(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"RID": str}, parse_dates=["date"])
    assert_is_clean(read(tmp_path, workbook(notes=pd.DataFrame({"note": ["x"]}), data=frame), "a.xlsx"))
    twice = workbook(old=frame.assign(age=1), new=frame)
    with pytest.raises(InputError, match=r"old, new.*tables\.sheet"):
        read(tmp_path, twice, "a.xlsx")
    assert_is_clean(read(tmp_path, twice, "a.xlsx", sheet="new"))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "no row of column names"),
        ("RID,age\n", "a.csv", "no rows below"),
        (CLEAN[:-14], "a.csv", "row 3: 3 cells under 4"),
        (CLEAN.replace("71.25", "71,25"), "a.csv", "row 2: 5 cells under 4"),
        (CLEAN.replace("2011-03-24", '"2011-03-24'), "a.csv", "row 2: a quote is opened"),
        (CLEAN + "Total,,151.75,\n", "a.csv", "row 4: this row is a summary"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "a.csv.gz", "truncated"),
        (b"PK\x03\x04 cut short", "a.xlsx", "truncated"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


def test_the_size_limit_counts_unzipped_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_MEGABYTES", 1)
    with pytest.raises(InputError, match="more than 1 MB"):
        read(tmp_path, gzip.compress(CLEAN.encode() * 20_000), "a.csv.gz")


def test_a_missing_column_suggests_the_nearest(tmp_path):
    with pytest.raises(InputError, match=r"no column is named 'sites'\. Did you mean 'site'"):
        read(tmp_path, CLEAN).require("sites")


def test_a_name_used_twice_is_refused_only_when_the_columns_differ(tmp_path):
    table = read(tmp_path, "rid,age,rid,age\n1,70,1,71\n")
    assert table.find("rid") == "rid"
    with pytest.raises(InputError, match="same name and other values"):
        table.find("age")


@pytest.mark.parametrize("cell", ["seventy", "inf", "1e999", "1_0", "7\N{SUPERSCRIPT TWO}", "1,5", "1.2.3"])
def test_a_bad_number_is_located_but_not_quoted(tmp_path, cell):
    with pytest.raises(InputError, match="column 'age', row 3: expected a number") as error:
        column(tmp_path, ["70.5", cell]).numbers("age")
    assert cell not in str(error.value).partition("row 3")[2]


def test_a_comma_that_may_group_thousands_needs_evidence_or_a_setting(tmp_path):
    with pytest.raises(InputError, match=r"tables\.decimal"):
        column(tmp_path, ["1,234", "900"]).numbers("age")
    assert column(tmp_path, ["1,234"], decimal="point").numbers("age").tolist() == [1234]
    assert column(tmp_path, ["1,234", "0,900"]).numbers("age").tolist() == [1.234, 0.9]
    assert read(tmp_path, 'rid,age,x\n1,"1,234",70.5\n').numbers("age").tolist() == [1234]


def test_dates_that_read_both_ways_need_a_setting(tmp_path):
    with pytest.raises(InputError, match=r"row 2.*tables\.date_order"):
        column(tmp_path, ["03/04/2011"]).dates("age")
    assert column(tmp_path, ["03/04/2011"], date_order="day_first").dates("age")[2].month == 4
    assert column(tmp_path, ["03/04/2011"], date_order="month_first").dates("age")[2].month == 3


@pytest.mark.parametrize("cells", [["24/03/2011", "03/24/2011"], ["2011-03-24", "13-03-04"], ["", "18710"]])
def test_dates_with_no_safe_reading_are_refused(tmp_path, cells):
    with pytest.raises(InputError, match="row 3: not a date"):
        column(tmp_path, cells).dates("age")


def test_bounds_and_missing_cells(tmp_path):
    values, sides = column(tmp_path, [">1700", "< 200,5", "NA", " ", "850"]).bounded_numbers("age")
    np.testing.assert_array_equal(values, [1700, 200.5, np.nan, np.nan, 850])
    assert sides.tolist() == [1, -1, 0, 0, 0]


@given(
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    label=st.text('abcéüñßø€,;"\n -', max_size=12).map("x{}x".format),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_is_written_is_read(tmp_path_factory, values, label, separator, decimal, encoding):
    values = [*values, 0.5]
    rows = [["rid", "age"], *([label, repr(value).replace(".", decimal)] for value in values)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    table = read(tmp_path_factory.mktemp("table"), text.getvalue().encode(encoding))
    assert table.numbers("age").tolist() == values
    assert set(table.text("rid")) == {label}


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(pd.DataFrame({"=label": ["=1+1", " @x", "-a", "ok"], "n": [-1, 2, 3, 4]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "'=label,n",
        "'=1+1,-1",
        "' @x,2",
        "'-a,3",
        "ok,4",
    ]


def test_utf_8_is_never_taken_for_windows_1252(tmp_path):
    text = "rid,suvr,age,dx\na,1.1,25,MCI+\nb,1.2,25,MCI\N{MINUS SIGN}\nc,1.3,25,CN-\nd,1.4,25,MCI +\n"

    assert read(tmp_path, text).text("dx")[3] == "MCI\N{MINUS SIGN}"
