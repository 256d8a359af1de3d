from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.multitest import multipletests

from alzmodels.evoked.mismatch import Responses, mismatch_waveform, planar_pairs, window_amplitude
from alzmodels.report.document import Listing
from alzmodels.report.meg_dcm.sensor_words import sensor_findings
from alzmodels.report.meg_dcm.sensors import sensor_estimates, sensor_people, sensor_sections
from alzmodels.report.meg_dcm.withholding import shareable_sensors
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.manifest import Manifest
from alzmodels.studies.meg_dcm.sensor_statistics import compare_mismatch
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

TIMES_S = np.arange(-50, 201) / 500
SITES, POSITIONS = tuple("abcde"), 0.09 * np.vstack([np.eye(3), -np.eye(3)[:2]])


def record(**microvolts):
    """An EEG recording in which each condition is flat, at the level given."""
    levels = 1e-6 * np.array(list(microvolts.values()))[:, None]
    names = tuple(name.replace("_", " ") for name in microvolts)
    responses = Responses("eeg", names, TIMES_S, levels + 0 * TIMES_S, SITES, POSITIONS, levels * np.ones(5))
    return Record([], kind="eeg", times_s=TIMES_S, responses=responses)


def compare(frame, method="default", records=None, **settings):
    """Test recordings whose mismatch is ``frame.uv`` at all times."""
    records = records or [record(deviant=uv, standard=0) for uv in frame["uv"]]
    recordings = frame.drop(columns="uv").assign(session="", study="").reset_index(drop=True)
    settings = MegDcmSettings(method=method, data="manifest.csv", **settings)
    results = compare_mismatch(Manifest(Path(), recordings, ()), records, settings)
    return {test.name: test for test in results.tests}, results


def effects(test):
    return {effect.name: effect for effect in test.effects}


def noise(count, seed=0):
    """Bounded, so that nobody is an outlier."""
    return np.random.default_rng(seed).permutation(np.linspace(-0.5, 0.5, count))


@pytest.fixture
def cohort():
    """Twelve patients seen twice, then eight controls; nobody is outlying."""
    baseline = -2 + np.linspace(-1, 1, 12)[np.random.default_rng(0).permutation(12)]
    patients = pd.DataFrame(
        {"participant": range(12), "patient": 1, "years": 0.0, "mmse": range(18, 30), "uv": baseline}
    )
    later = patients.assign(years=1.3, uv=baseline + 0.3 + 0.2 * np.cos(np.arange(12)))
    controls = pd.DataFrame(
        {"participant": range(12, 20), "patient": 0, "years": 0.0, "uv": np.linspace(-5, -2, 8)}
    )
    return pd.concat([patients, later, controls], ignore_index=True)


def test_pairs_are_combined_before_they_are_subtracted():
    pairs = planar_pairs(["MEG 0113", "MEG 0112", "MEG 0122", "MEG 0133", "MEG 0132"])
    assert pairs.tolist() == [[0, 1], [3, 4]]
    after = (TIMES_S > 0) * 1.0
    deviant = np.outer([3, 4, 1e6, 0, 1], after) + 7
    repetitions = np.array([np.outer([-3, -4, 0, 0, 0], after), np.zeros((5, len(after)))])
    assert window_amplitude(mismatch_waveform(deviant, repetitions, TIMES_S, pairs), TIMES_S) == 1.25 - 3
    assert window_amplitude(1e3 * TIMES_S, TIMES_S) == pytest.approx(150)


def test_sessions_are_joined_by_participant_and_each_test_matches_a_reference(cohort):
    tests, _ = compare(cohort.drop(index=12).sample(frac=1, random_state=0))
    baseline, later, controls = np.split(cohort["uv"].to_numpy(), [12, 24])
    change = (later - baseline)[1:]
    paired = tests["progression"].comparison
    assert paired.effect_size == pytest.approx(change.mean() / change.std(ddof=1))
    assert (paired.t, paired.n) == (pytest.approx(paired.effect_size * np.sqrt(11)), 11)
    assert tests["diagnosis"].comparison.p == pytest.approx(
        stats.ttest_ind(baseline, controls, equal_var=False).pvalue
    )
    line, slope = sm.OLS(baseline, sm.add_constant(np.arange(18, 30))).fit(), tests["severity"].comparison
    assert [slope.lower, slope.upper, slope.p] == pytest.approx([*line.conf_int()[1], line.pvalues[1]])


def test_paper_is_one_tailed_for_disease_alone(cohort):
    default, paper = compare(cohort)[0], compare(cohort, "paper")[0]
    assert paper["progression"].effects[0].p == pytest.approx(default["progression"].effects[0].p / 2)
    assert paper["severity"].effects[0].p == default["severity"].effects[0].p
    assert compare(cohort.assign(uv=-cohort["uv"]), "paper")[0]["progression"].effects[0].p > 0.5


@pytest.mark.parametrize(("method", "left_out"), [("default", {0}), ("paper", {0, 1})])
def test_an_outlier_is_one_at_every_session_or_under_paper_at_baseline(cohort, method, left_out):
    cohort.loc[[0, 12, 1, 14], "uv"] = 30
    tests, results = compare(cohort, method)
    assert set(cohort.loc[results.recordings["outlier"], "participant"]) == left_out
    assert (tests["progression"].comparison.n, tests["progression"].effects[0].with_outliers.n) == (
        12 - len(left_out),
        12,
    )


def test_an_arm_is_not_trimmed_about_its_own_median_alone():
    amplitudes = [*np.linspace(-1.1, -0.9, 7), -3, *np.linspace(-7, 5, 8)]
    people = pd.DataFrame({"participant": range(16), "patient": np.repeat([0, 1], 8), "uv": amplitudes})

    default, published = (compare(people, method)[1].recordings["outlier"] for method in ("default", "paper"))

    assert (default.sum(), np.flatnonzero(published).tolist()) == (0, [7])


def test_repetitions_count_only_when_every_recording_has_them(cohort):
    roving = [record(deviant=uv, standard=0, repetition_1=1) for uv in cohort["uv"]]
    one_without = [*roving[:-1], record(deviant=cohort["uv"].iloc[-1], standard=0)]
    for records, baseline in ((roving, 1), (one_without, 0)):
        amplitudes = compare(cohort, records=records)[1].recordings["amplitude"]
        np.testing.assert_allclose(amplitudes, cohort["uv"] - baseline, atol=1e-12)


def test_a_drug_given_only_at_follow_up_is_compared_with_the_change_on_placebo(cohort):
    patients = cohort[:24].drop(columns="mmse")
    trial = patients.assign(drug=patients["participant"] % 2 * (patients["years"] > 0))
    change = trial["uv"][12:].to_numpy() - trial["uv"][:12].to_numpy()

    found = compare(trial)[0]["crossover"].comparison

    expected = stats.ttest_ind(change[1::2], change[::2], equal_var=False)
    assert (found.estimate, found.t) == pytest.approx(
        (change[1::2].mean() - change[::2].mean(), expected.statistic)
    )
    assert set(compare(trial, "paper")[1].skipped) == {"crossover", "progression"}


def test_three_arms_in_a_crossover_give_each_pair_s_paired_test():
    arms = {"Placebo": -3 + noise(9), "Low": -2.9 + noise(9, 1) / 3, "High": -2 + 2 * noise(9, 2)}
    trial = pd.DataFrame(arms).melt(var_name="drug", value_name="uv", ignore_index=False)

    tests, results = compare(trial.reset_index(names="participant"), reference_levels={"drug": "placebo"})

    pairs = {
        "drug[T.high]": ("High", "Placebo"),
        "drug[T.low]": ("Low", "Placebo"),
        "low - high": ("Low", "High"),
    }
    expected = [stats.ttest_rel(arms[arm], arms[baseline]) for arm, baseline in pairs.values()]
    found = tests["crossover"].effects
    assert [effect.name for effect in found] == list(pairs)
    for effect, reference in zip(found, expected, strict=True):
        assert (effect.comparison.lower, effect.comparison.upper) == pytest.approx(
            reference.confidence_interval()
        )
    corrected = multipletests([one.pvalue for one in expected], method="holm")[1]
    assert [effect.p_corrected for effect in found] == pytest.approx(corrected)
    estimates = sensor_estimates(results).set_index("term")
    assert estimates.loc["low - high:amplitude", ["estimate", "unit"]].tolist() == [
        pytest.approx(-0.9),
        "\N{MICRO SIGN}V, Low minus High",
    ]
    assert estimates.loc["mean:High", "estimate"] == pytest.approx(-2)


@pytest.fixture
def groups():
    values = {
        "CN": -3 + noise(12),
        "MCI+": -2 + 3 * noise(7),
        "MCI-": -2.5 + noise(8),
        "secret": 9 + noise(3),
    }
    frame = pd.concat([pd.DataFrame({"group": name, "uv": own}) for name, own in values.items()])
    return frame.assign(participant=range(len(frame))), values


@pytest.mark.parametrize("own", [None, {"diagnosis": "group"}])
def test_three_groups_give_each_pair_s_welch_test(groups, own):
    frame, values = groups

    test = compare(frame[:27], reference_levels={"group": "cn"}, analyses=own)[0]["diagnosis"]

    found, expected = (
        effects(test)["mci- - mci+"],
        stats.ttest_ind(values["MCI-"], values["MCI+"], equal_var=False),
    )
    assert (found.comparison.dof, found.p, found.comparison.n) == pytest.approx(
        (expected.df, expected.pvalue, 15)
    )
    assert test.design.arms == ("CN", "MCI+", "MCI-")


def test_an_arm_of_two_is_left_out_with_a_note(groups):
    test = compare(groups[0][:29], reference_levels={"group": "cn"})[0]["diagnosis"]

    assert len(test.effects) == 3
    assert "fewer than 3 people is left out" in test.design.notes[-1]


def test_a_small_arm_is_tested_and_reaches_the_private_page_alone(groups):
    frame, _ = groups
    options = {"reference_levels": {"group": "cn"}, "analyses": {"stage": "group"}}
    tests, results = compare(frame, **options)
    settings, shared = MegDcmSettings(data="manifest.csv", **options), shareable_sensors(results)

    page = [
        sensor_estimates(shared).to_string(),
        *sensor_findings(shared, settings),
        *(
            one.frame.to_string() if isinstance(one, Listing) else one
            for one in sensor_sections(shared, [], settings)[0].blocks
        ),
    ]

    assert effects(tests["stage"])["group[T.secret]"].comparison.estimate == pytest.approx(12)
    assert "secret" not in " ".join(page)
    assert "MCI- minus MCI+" in " ".join(page)
    assert "fewer than 5 people" in " ".join(page)
    assert len(shared.tests[0].waveforms) == 27
    assert (
        "secret minus CN"
        in sensor_people(results, frame.assign(session="").reset_index(), settings)[0]
        .blocks[1]
        .frame.to_string()
    )


def test_older_patients_with_no_disease_effect_differ_only_until_age_is_allowed_for():
    patient = np.arange(60) % 2
    people = pd.DataFrame(
        {"participant": range(60), "patient": patient, "age": 65 + 12 * patient + 24 * noise(60)}
    )
    people = people.assign(sex=np.where(noise(60, 1) + patient / 4 > 0, "M", "female"))
    people["uv"] = -8 + 0.08 * people["age"] + 0.4 * (people["sex"] == "M") + noise(60, 2)

    adjusted, published = (compare(people, method)[0]["diagnosis"] for method in ("default", "paper"))

    reference = smf.ols("uv ~ patient + age + sex", people).fit(cov_type="HC2")
    assert adjusted.design.adjusted == ("age", "sex")
    assert adjusted.comparison.estimate == pytest.approx(reference.params["patient"])
    assert adjusted.comparison.t == pytest.approx(reference.tvalues["patient"], rel=0.1)
    assert adjusted.comparison.lower < 0 < adjusted.comparison.upper
    assert published.comparison.lower > 0.6


def test_the_user_s_own_analysis_keeps_its_rows_at_the_sensors(cohort):
    own = {"early": {"formula": "patient", "rows": "years == 0 and not mmse < 22"}, "mean": "1"}

    tests, _ = compare(cohort, analyses=own)

    expected = stats.ttest_ind(cohort["uv"][4:12], cohort["uv"][24:], equal_var=False)
    assert tests["early"].comparison.p == pytest.approx(expected.pvalue)
    by_person = cohort.groupby("participant")["uv"].mean()
    assert tests["mean"].comparison.t == pytest.approx(stats.ttest_1samp(by_person, 0).statistic)


def test_each_further_condition_is_tested_against_the_standard():
    trial = pd.DataFrame({"participant": np.arange(16) // 2, "drug": [0, 1] * 8, "uv": -2 + noise(16)})
    gaps = -1 + 0.7 * trial["drug"] + noise(16, 1)
    records = [
        record(deviant=uv + 5, gap=gap + 5, standard=5) for uv, gap in zip(trial["uv"], gaps, strict=True)
    ]

    _, results = compare(trial, records=records, conditions={"others": "gap"})

    estimates = sensor_estimates(results).set_index("term")
    assert estimates.loc["amplitude:gap", "p"] == pytest.approx(stats.ttest_rel(gaps[1::2], gaps[::2]).pvalue)
    np.testing.assert_allclose(results.recordings["amplitude:gap"], gaps)
    (average,) = results.averages
    assert dict(zip(average.conditions, average.waveforms[:, 0], strict=True)) == pytest.approx(
        {"deviant": 3, "gap": 4.35, "standard": 5}
    )


@pytest.mark.parametrize(
    ("sign", "meaning"),
    [(1, "negative, so a positive effect is a smaller"), (-1, "positive, so a positive effect is a larger")],
)
def test_the_words_follow_the_sign_of_the_response(cohort, sign, meaning):
    _, results = compare(cohort[:24].assign(uv=sign * cohort["uv"]))
    settings = MegDcmSettings()

    assert meaning in sensor_sections(results, [], settings)[0].blocks[0].caption
    assert "was smaller for follow-up than for baseline" in sensor_findings(results, settings)[1]


def test_a_study_without_any_amplitude_skips_every_test_with_the_reason(cohort):
    recordings = cohort.drop(columns="uv").assign(session="", study="")
    records = [Record([], kind="eeg", response_problem="No Fz.")] * len(cohort)
    results = compare_mismatch(Manifest(Path(), recordings, ()), records, MegDcmSettings())
    assert results.skipped == dict.fromkeys(("severity", "progression", "diagnosis"), "No Fz.")


def test_an_arm_of_four_is_tested_but_not_shared(cohort):
    tests, results = compare(cohort[:28])
    assert tests["diagnosis"].comparison.n == 16
    shared = shareable_sensors(results)
    assert [test.name for test in shared.tests] == ["severity", "progression"]
    assert shared.withheld == ("'Diagnosis'",)
