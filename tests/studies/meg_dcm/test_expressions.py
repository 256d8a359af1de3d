import sys
from functools import partial

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alzmodels.errors import InputError
from alzmodels.studies.meg_dcm.covariates import coded_covariates
from alzmodels.studies.meg_dcm.formulas import Formula, filter_rows
from alzmodels.studies.meg_dcm.group_options import GroupOptions

TABLE = pd.DataFrame(
    {
        "session": ["01", "02", "01", "02", "01", "02"],
        "age": [60, 71, 82, np.nan, 66, 90],
        "drug": [0.0, 1, 0, 1, 0, 1],
        "dose": [0.0, 5, 10, 0, 5, 10],
        "site": ["York", "york", "YORK", "Secretville", None, "Secretville"],
        "group": ["MCI+", "MCI-", "mci+", "MCI", "MCI-", "MCI+"],
        "scan_date": ["2020-01-05", "2021-03-01", "2019-12-31", "2020-06-01", "2022-01-01", None],
        "consent": ["TRUE", "FALSE", "TRUE", "TRUE", "TRUE", "FALSE"],
    }
)
CODED = coded_covariates(TABLE, GroupOptions(reference_levels={"site": "york", "group": "MCI-"}))


def design(text):
    formula = Formula.parse(text, None, CODED)
    return formula.design(CODED.dropna(subset=formula.columns)).values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("site != 'york'", [3, 4, 5]),
        ("Site == 'yoRk'", [0, 1, 2]),
        ("site not in ['YORK', 'secretville']", [4]),
        ("group == 'MCI+'", [0, 2, 5]),
        ("group.isin(['mci-', 'mci'])", [1, 3, 4]),
        ("session != 1", [1, 3, 5]),
        ("session == '02' and dose == '5'", [1]),
        ("session >= 2", [1, 3, 5]),
        ("drug == 1 & age > 75 | dose == 0", [0, 3, 5]),
        ("~(drug == 1)", [0, 2, 4]),
        ("60 < age <= 82", [1, 2, 4]),
        ("age.between(60, 66) or age.isna()", [0, 3, 4]),
        ("age / 10 - drug * 2 > 6.9", [2, 5]),
        ("`Scan date` >= '2020-06-01'", [1, 3, 4]),
        ("consent == True\n  and drug == 0", [0, 2, 4]),
        ("9 ** 9 ** 9 ** 9 > age", [0, 1, 2, 4, 5]),
    ],
)
def test_a_filter_keeps_the_rows_that_it_says(text, expected):
    assert np.flatnonzero(filter_rows(text, TABLE)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site != 'yrok'", "No row has site == 'yrok'"),
        ("site != 1", "No row has"),
        ("site == york", "Text goes in quotes"),
        ("site > 3", "site holds text"),
        ("drug", "must be a condition"),
        ("drug and age > 1", "Compare drug"),
        ("site == 'york", "quotes and brackets"),
        ("age is None", "isna"),
        ("", "cannot be read"),
        ("-" * 990 + "age > 1", "too long"),
    ],
)
def test_a_mistaken_filter_is_explained_without_a_cell(text, message, request):
    request.addfinalizer(partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(1000)  # Python's own, which importing PyMC raises
    with pytest.raises(InputError, match=message) as raised:
        filter_rows(text, TABLE)
    assert "secret" not in str(raised.value).lower()


@pytest.mark.parametrize(
    "text",
    [
        "age.to_csv('thesis.txt')",
        "age.values.tofile('thesis.txt')",
        "log(age, out=age)",
        "open('thesis.txt', 'w')",
        "age.__class__",
        "age[0]",
        "[age for age in age]",
        "(lambda: age)()",
        "(drug := age)",
        "f'{age}'",
        "Q('a' + 'ge')",
    ],
)
def test_a_filter_or_a_formula_can_only_select_and_compute(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "thesis.txt").write_text("years of work")

    for attempt in (lambda: filter_rows(f"{text} > 0", TABLE), lambda: design(f"drug + I({text})")):
        with pytest.raises(InputError):
            attempt()

    assert (tmp_path / "thesis.txt").read_text() == "years of work"


@pytest.mark.parametrize(
    "text",
    [
        "1",
        "drug * center(age)",
        "standardize(age) + I(age ** 2 / 100)",
        "log(age) + sqrt(dose) + exp(-drug)",
        "C(dose) + I(age > 70)",
        "Q('age') + site",
        "C(drug, levels=[1, 0])",
        "(drug + age + dose) ** 2",
        "group + drug:site",
    ],
)
def test_a_formula_gives_the_matrix_that_patsy_does(text):
    found = design(text)

    functions = patsy.EvalEnvironment([{"log": np.log, "sqrt": np.sqrt, "exp": np.exp}])
    rows = CODED.loc[found.index]
    rows = rows.assign(group=rows["group"].cat.remove_unused_categories())
    pd.testing.assert_frame_equal(found, patsy.dmatrix(text, rows, functions, return_type="dataframe"))


def test_a_bare_power_is_not_dropped_without_a_word():
    with pytest.raises(InputError, match="inside I"):
        design("drug + age + age**2")


def test_levels_that_differ_by_a_sign_or_a_late_digit_stay_apart():
    assert list(design("group")) == ["Intercept", "group[T.mci]", "group[T.mci+]"]
    scanners = pd.DataFrame({"scanner": [1000001.0, 1000002.0]})
    coded = coded_covariates(scanners, GroupOptions(reference_levels={"scanner": "1000002"}))
    assert coded["scanner"].cat.codes.tolist() == [1, 0]


PIECES = [
    *[
        "age",
        "drug",
        "site",
        "session",
        "C",
        "I",
        "Q",
        "log",
        "center",
        "in",
        "not",
        "and",
        "or",
        "is",
        "0",
        "1",
        "1e999",
        "1j",
        "True",
        "None",
        "'york'",
        '""',
        ".isna()",
    ],
    *"()[]{}'`,.:+-*/%~&|<=#@\\\n\0",
    *("==", "!=", "**"),
]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map(" ".join))
def test_any_text_gives_a_result_or_an_error_without_a_cell(text):
    for attempt in (lambda: filter_rows(text, TABLE), lambda: design(text)):
        try:
            assert len(attempt()) > 0
        except InputError as error:
            assert "secret" not in str(error).lower()
