"""Tables that could be misread without a word: each gives the tidy table's result, or a located error."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from alzmodels.errors import InputError
from alzmodels.studies.adni_sde.inputs import read_inputs, select_people
from alzmodels.studies.adni_sde.settings import AdniSdeSettings

PEOPLE = range(70_001, 70_025)
MERGED = pd.DataFrame(
    {
        "RID": str(person),
        "VISCODE": code,
        "AGE": 60.5 + number,
        "Years_bl": year,
        "APOE4": number % 3,
        "DX_bl": "LMCI",
        "ABETA": 600 + 31 * number - 7 * year,
    }
    for number, person in enumerate(PEOPLE)
    for year, code in ((0, "bl"), (1, "m12"), (2, "m24"))
)
AGES = MERGED["AGE"] + MERGED["Years_bl"]
DATES = (2010 + MERGED["Years_bl"]).astype(str) + "-01-15"
ASSAYS = MERGED[["RID", "VISCODE", "ABETA"]]
DATED = ASSAYS.assign(EXAMDATE=DATES)
SCANS = MERGED.drop(columns="ABETA").assign(CENTILOIDS=MERGED["ABETA"] / 8 - 90.01)
BIRTHS = pd.DataFrame({"RID": PEOPLE, "PTDOBMM": 7, "PTDOBYY": range(1949, 1925, -1)})


def changed(table, column, rows, value):
    return table.assign(**{column: table[column].astype(object).mask(table.index.isin(rows), value)})


@pytest.fixture
def read(tmp_path):
    def read(data, demographics=None, **options):
        for name, table in {"data": data, "demographics": demographics}.items():
            if table is not None:
                options[name] = tmp_path / f"{name}.csv"
                table.to_csv(options[name], index=False)
        settings = AdniSdeSettings(**options)
        return select_people(settings, read_inputs(settings, tmp_path)).cohort

    return read


@pytest.mark.parametrize(
    ("data", "demographics"),
    [
        (MERGED.assign(AGE=AGES), None),
        (MERGED.assign(AGE=MERGED["AGE"].where(MERGED["Years_bl"] == 0)), None),
        (MERGED.assign(Years_bl=" ", EXAMDATE=DATES), None),
        (MERGED.assign(age_at_visit=AGES).drop(columns=["Years_bl", "VISCODE"]), None),
        (ASSAYS.assign(AGE=""), MERGED),
        (ASSAYS.assign(RID="00" + ASSAYS["RID"]), MERGED.assign(RID=MERGED["RID"] + ".0")),
        (ASSAYS.assign(RID="s" + ASSAYS["RID"]), MERGED.assign(RID="S" + MERGED["RID"])),
        (changed(ASSAYS.assign(EXAMDATE=DATES), "EXAMDATE", [0, 4], ""), MERGED.assign(EXAMDATE=DATES)),
        (ASSAYS.assign(EXAMDATE=DATES), BIRTHS.assign(PTDOB="")),
        (pd.concat([MERGED.assign(assay="Elecsys"), MERGED[:1].assign(ABETA="", assay="")]), None),
        (
            pd.concat([MERGED.assign(BATCH="UPENNBIOMK10"), MERGED.assign(BATCH="UPENNBIOMK9", ABETA=800)]),
            None,
        ),
    ],
)
def test_the_same_visits_in_any_layout_and_order(read, data, demographics):
    visits = read(data.sample(frac=1, random_state=0), demographics).visits
    assert_allclose(visits["age"], AGES, atol=0.01)
    assert_allclose(visits["value"], MERGED["ABETA"])


@pytest.mark.parametrize(("written", "bound"), [(1700, ">1700"), (1701, ">1700"), (200, "<200")])
def test_limits_without_their_sign_are_censored(read, written, bound):
    stripped, signed = (read(changed(MERGED, "ABETA", range(66, 72), cell)) for cell in (written, bound))
    pd.testing.assert_frame_equal(stripped.visits, signed.visits)


def test_a_cohort_without_genotypes_says_nothing_of_apoe4(read):
    assert read(MERGED).apoe4_varies
    assert not read(MERGED.drop(columns="APOE4")).apoe4_varies
    assert "per carrier" in read(MERGED.replace({"APOE4": {2: 1}})).notes[-1]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (MERGED.assign(Years_bl=12 * MERGED["Years_bl"]), {}, r"'Years_bl', row \d+: .* months or days"),
        (MERGED.assign(AGE=365 * AGES), {}, "'AGE', row 2: expected an age"),
        (changed(MERGED, "AGE", [0], 66.5), {}, "'AGE', row 2: this row and row 3 .* ages differ"),
        (MERGED.assign(AGE=AGES.where(AGES > 76, MERGED["AGE"])), {}, "'AGE', row 2: .* in step"),
        (changed(MERGED, "Years_bl", [2], 59), {}, "'Years_bl', row 4: expected an age"),
        (changed(MERGED, "Years_bl", [2], 45), {}, "'RID', row 4: .* years of follow-up"),
        (changed(MERGED, "Years_bl", [2], 1), {}, "'Years_bl', row 4: a duplicate visit: row 3"),
        (changed(MERGED, "APOE4", [1], 2), {}, "'APOE4', row 3: .* genotypes differ"),
        (changed(MERGED, "ABETA", [5], 9999), {}, "'ABETA', row 7: .* missing value"),
        (changed(SCANS, "CENTILOIDS", [5], -99), {}, "'CENTILOIDS', row 7: .* missing value"),
        (changed(SCANS, "CENTILOIDS", range(5, 60, 9), -4), {}, "'CENTILOIDS', row 7: .* missing value"),
        (changed(MERGED.assign(ABETA=">1700"), "ABETA", [0], "<200"), {}, "'ABETA': .* censored"),
        (MERGED.assign(ABETA=" "), {}, "'ABETA': there are no usable"),
        (MERGED.assign(ABETA=MERGED["ABETA"] / 1000), {}, "'ABETA': the values are not"),
        (SCANS.assign(qc_flag=(SCANS.index > 60).astype(int)), {}, "'qc_flag', row 2: these codes"),
        (MERGED.assign(RID=""), {}, "'RID': the column is empty"),
        (ASSAYS, {"demographics": BIRTHS}, "nothing dates the visits"),
        (ASSAYS.assign(PTDOB="07/1940"), {}, "adni_sde.columns.date"),
        (DATED, {"demographics": changed(BIRTHS, "PTDOBMM", [1], 17)}, "'PTDOBMM', row 3"),
        (DATED, {"demographics": pd.concat([BIRTHS, BIRTHS[:1].assign(PTDOBYY=1959)])}, "row 26: .* row 2 "),
        (ASSAYS, {"demographics": BIRTHS.assign(RID=range(24))}, "no identifier matches"),
        (MERGED[:30], {}, "too few people: 10"),
        (MERGED[::3], {}, "too few people: 0"),
        (MERGED, {"method": "paper"}, "too few people: 0 .* not AD"),
        (changed(MERGED, "DX_bl", range(9), "probable"), {"method": "paper"}, "not recognised: 21 people"),
        (
            changed(MERGED.assign(AGE=""), "AGE", [0], 70).drop([1, 2]).pipe(changed, "ABETA", [0], ""),
            {},
            "too few",
        ),
    ],
)
def test_a_doubtful_table_is_refused_without_naming_anyone(read, tmp_path, data, options, message):
    with pytest.raises(InputError, match=message) as error:
        read(data, **options)
    assert str(tmp_path) in str(error.value)
    assert "700" not in str(error.value).replace(str(tmp_path), "")
