import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from alzmodels import storage
from alzmodels.braak.options import CohortOptions, LearningOptions
from alzmodels.braak.preparation.cohort import Cohort, form_cohort
from alzmodels.braak.preparation.describe import describe
from alzmodels.braak.preparation.twins import near_twins
from alzmodels.braak.reading.scans import read_scans
from alzmodels.errors import InputError
from alzmodels.synthetic.braak_cohort import draw_cohort, measure

REGIONS = ["entorhinal", "hippocampus", "fusiform", "lingual", "precuneus", "cuneus"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(1.4, 0.1, (60, 6)), columns=REGIONS)
    frame.loc[:29, "precuneus"] += 0.2
    people = [f"p{number:02}" for number in range(60)]
    return frame.assign(
        subject=people, dx=["LMCI"] * 30 + ["CN"] * 25 + ["AD"] * 5, mmse=rng.integers(20, 31, 60)
    )


@pytest.fixture
def cohort_of(tmp_path):
    def form(frame, **settings):
        frame.to_csv(path := tmp_path / "table.csv", index=False)
        return form_cohort(read_scans(CohortOptions(data=path, **settings)))

    return form


def test_a_group_of_few_people_is_never_suggested(table, cohort_of):
    table.loc[59, "dx"] = "Ann Secret moved"
    with pytest.raises(InputError, match=r"Choose from: \w+, mci, all\.$"):
        cohort_of(table, group="unheard of")


def test_mci_is_modelled_where_it_is_diagnosed_and_otherwise_everyone(table, cohort_of):
    cohort = cohort_of(table)

    assert (cohort.group, cohort.sample.people, cohort.described.people) == ("mci", 30, 55)
    assert cohort_of(table.drop(columns="dx")).sample.people == 60
    assert cohort_of(table, group="all").sample.people == 60


def test_a_kind_of_mci_can_be_modelled_alone(table, cohort_of):
    table.loc[:4, "dx"] = "EMCI"

    assert [cohort_of(table, group=group).sample.people for group in ("MCI", "lmci", "CN")] == [30, 25, 25]


def test_an_empty_memory_box_does_not_pool_the_groups(table, cohort_of):
    rated = table.drop(columns="dx").assign(cdr=[0.5] * 30 + [0] * 30, memory=np.nan)

    assert cohort_of(rated).sample.people == 30


def test_the_order_of_rows_changes_nothing(table, cohort_of):
    np.testing.assert_array_equal(cohort_of(table[::-1]).sample.features, cohort_of(table).sample.features)


def test_a_title_or_the_order_of_columns_changes_nothing_in_a_table_without_identifiers(
    table, cohort_of, tmp_path
):
    plain = table.drop(columns="subject")
    (titled := tmp_path / "titled.csv").write_text("My study\n\n" + plain.iloc[:, ::-1].to_csv(index=False))

    sample = form_cohort(read_scans(CohortOptions(data=titled, features="u"))).sample

    np.testing.assert_array_equal(sample.features, cohort_of(plain, features="u").sample.features)


def test_a_cohort_without_covariates_survives_storage(table, cohort_of, tmp_path):
    storage.save(cohort_of(table, group="all"), tmp_path / "cohort")

    cohort = storage.load(tmp_path / "cohort", Cohort)

    assert (
        cohort.sample.covariates.shape
        == cohort.scans.covariates.shape
        == cohort.scans.details.shape
        == (60, 0)
    )


def test_useless_features_and_scans_are_dropped_with_their_reasons(table, cohort_of):
    table = table.assign(lingual=1.0, cuneus=table["fusiform"], insula=table["cuneus"].mask(table.index < 15))
    table.loc[0, ["entorhinal", "hippocampus", "precuneus"]] = np.nan

    cohort = cohort_of(pd.concat([table, table[1:2]]))

    assert cohort.dropped == {
        "lingual": "constant",
        "insula": "missing in more than 30% of scans",
        "cuneus": "a copy of another feature",
    }
    assert (cohort.excluded[0], cohort.excluded[-1]) == (
        "more than half of the features missing",
        "a copy of an earlier row",
    )


def test_one_scan_under_two_identifiers_is_one_person(table, cohort_of):
    sample = cohort_of(pd.concat([table, table[:4].assign(subject=list("wxyz"))])).sample

    assert (len(sample.target), sample.people) == (34, 30)


@pytest.mark.parametrize(
    ("spoil", "settings", "message"),
    [
        (lambda table: table[15:], {}, "too few people. The group 'mci' has 15"),
        (lambda table: table.assign(mmse=30), {}, "'MMSE' is constant"),
        (lambda table: table, {"group": "mic"}, "Did you mean 'mci'"),
        (
            lambda table: table.assign(b=(table.index % 10).map("b{}".format), site=table.index // 3),
            {"adjust_for": "site+b"},
            "cannot be estimated",
        ),
    ],
)
def test_a_cohort_that_can_teach_nothing_is_refused(table, cohort_of, spoil, settings, message):
    with pytest.raises(InputError, match=message):
        cohort_of(spoil(table), **settings)


def test_group_statistics_match_scipy_with_real_correction_and_count_each_person_once(table, cohort_of):
    later = table[:10].assign(**{region: table[region] + 0.5 for region in REGIONS})

    found = describe(cohort_of(pd.concat([table, later])), LearningOptions(method="paper"))

    means = [table[part].mean(axis=1) for part in (REGIONS[:2], REGIONS[2:4], REGIONS[4:], REGIONS)]
    p_values = [stats.mannwhitneyu(mean[:30], mean[30:55]).pvalue for mean in means]
    np.testing.assert_allclose(found.paper_differences["fdr_p"], multipletests(p_values, method="fdr_bh")[1])
    np.testing.assert_allclose(
        found.differences["difference"], [m[:30].mean() - m[30:55].mean() for m in means]
    )
    assert found.differences.at[2, "difference_lower"] < 0.1 < found.differences.at[2, "difference_upper"]
    within = found.correlations[found.correlations["among"] == "mci"]
    np.testing.assert_allclose(
        within["rho"], [stats.spearmanr(m[:30], table["mmse"][:30]).statistic for m in means]
    )


def test_the_multisite_table_keeps_repeated_people_together_and_drops_empty_columns(shared_data):
    path = shared_data / "regional" / "openneuro_multisite" / "OpenNeuroTransfer_ct_te.csv"

    cohort = form_cohort(read_scans(CohortOptions(data=path, target="age", features="thickness")))

    assert (cohort.sample.features.shape, cohort.sample.people) == ((436, 150), 417)
    assert list(cohort.dropped.values()) == ["constant"] * 26
    assert list(cohort.sample.covariates) == ["site", "sex"]


@pytest.mark.parametrize("harmonisation", ["linear", "combat"])
def test_the_group_difference_is_whole_when_diagnosis_goes_with_site_and_age(cohort_of, harmonisation):
    confounded = {"mci_share": 0.5, "site_mci": (-0.3, 0.3, -0.3, 0.3), "age_gap": 6}
    with_shift, without = (
        describe(
            cohort_of(draw_cohort("none", 200, mci_shift=shift, **confounded)[0]),
            LearningOptions(harmonisation=harmonisation),
        )
        for shift in (0.15, 0)
    )

    found = with_shift.differences["difference"] - without.differences["difference"]

    np.testing.assert_allclose(found, 0.15, atol=0.01)


def test_no_difference_is_given_where_each_site_has_one_group(table, cohort_of):
    described = describe(cohort_of(table.assign(site=table["dx"])), LearningOptions())

    assert described.differences["difference"].isna().all()


def test_table_one_says_nothing_of_a_lone_person(table, cohort_of):
    table["sex"] = ["intersex"] + ["F", "M"] * 29 + ["F"]
    table["education"] = [12, 14, 17] * 10 + [21] + [np.nan] * 29

    people = describe(cohort_of(table), LearningOptions()).demographics.set_index("measure")

    # The counts add up to the group's size, or the lone person's diagnosis would follow.
    assert people.loc["sex: female and others / male (rarer values withheld)", "mci"] == "16 / 14"
    assert people.loc["people", "mci"] == "30"
    assert people.loc["education, mean (SD)", ["control", "everyone"]].tolist() == ["withheld"] * 2
    assert np.isnan(people.loc["education, mean (SD)", "p"])


def test_repeat_scans_under_unrelated_identifiers_are_one_person(cohort_of):
    table, planted = draw_cohort("none", 150)
    again = table.assign(subject=table["subject"] + "b")
    again[list(table.filter(like="SUVR"))] = measure(1.02 * planted.suvrs, rng := np.random.default_rng(0))
    table[list(table.filter(like="SUVR"))] = measure(planted.suvrs, rng)

    cohort = cohort_of(pd.concat([table, again]))

    assert np.mean(cohort.sample.person[::2] == cohort.sample.person[1::2]) > 0.95
    assert cohort.merged == pytest.approx(150, abs=6)


@pytest.mark.parametrize("features", [4, 8, 60])
@pytest.mark.parametrize("scans", [25, 600])
def test_strangers_are_not_twins_however_skewed_or_rounded(scans, features):
    rng = np.random.default_rng(0)
    skewed = np.exp(rng.standard_normal((scans, 1)) + 0.4 * rng.standard_normal((scans, features)))

    for values in (skewed, skewed.round(1)):
        assert not len(near_twins(values, np.arange(scans)))


def test_decline_is_each_persons_slope_from_their_first_scan(table, cohort_of):
    slopes = -np.arange(60) / 20
    visits = [table.assign(days_to_visit=365.25 * year, mmse=30 + slopes * year) for year in (0, 1, 3)]
    visits[2].loc[:, REGIONS] = np.nan
    visits[1], visits[2] = visits[1][1:], visits[2][1:]

    cohort = cohort_of(pd.concat(visits), outcome="decline")

    np.testing.assert_allclose(cohort.sample.target, slopes[1:30], atol=0.01)
    assert cohort.scans.target == "yearly change in MMSE"
    assert cohort.excluded[0].startswith("no yearly change")


def test_everyone_is_modelled_when_the_outcome_restates_the_diagnosis_but_not_for_conversion(
    table, cohort_of
):
    table = table.assign(
        impaired=table["dx"].ne("CN"), converted=table["dx"].eq("LMCI") & (table.index % 10 > 1)
    )

    assert [cohort_of(table, target=name).group for name in ("impaired", "converted")] == ["all", "mci"]


def test_real_strangers_are_not_twins(shared_data):
    assays = pd.read_csv(shared_data / "regional" / "craig_schapiro_csf" / "ad_data.csv")

    values = assays.drop(columns=["age", "male", "Genotype", "Class"]).to_numpy()

    assert not len(near_twins(values, np.arange(len(values))))


def test_features_of_one_unit_are_averaged_in_it_though_one_value_is_zero(table, cohort_of):
    named = table.rename(columns={region: f"parcel{number}" for number, region in enumerate(REGIONS)})
    named.loc[40, "parcel0"] = 0

    in_unit, mixed = (
        cohort_of(frame, features="parcel").sample
        for frame in (named, named.assign(parcel1=100 * named["parcel1"]))
    )

    assert in_unit.weights.tolist() == [1] * 6
    assert mixed.weights is None
