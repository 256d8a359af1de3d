from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from alzmodels.evoked.mismatch import mismatch_waveform, planar_pairs, window_amplitude
from alzmodels.report.meg_dcm.withholding import shareable_sensors
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.manifest import Manifest
from alzmodels.studies.meg_dcm.sensor_statistics import compare_mismatch
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

TIMES_S = np.arange(-50, 201) / 500


def compare(frame, method="default", extra=None):
    """Test EEG recordings whose mismatch is ``frame.uv`` at all times."""
    records = [
        Record(
            [],
            kind="eeg",
            times_s=TIMES_S,
            responses={"deviant": 1e-6 * uv + 0 * TIMES_S, "standard": 0 * TIMES_S},
        )
        for uv in frame["uv"]
    ]
    for record in records[:extra] if extra else ():
        record.responses["repetition 1"] = 1e-6 + 0 * TIMES_S
    recordings = frame.drop(columns="uv").assign(session="", study="").reset_index(drop=True)
    results = compare_mismatch(Manifest(Path(), recordings, ()), records, MegDcmSettings(method=method))
    return {test.name: test for test in results.tests}, results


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
    assert tests["diagnosis"].p == pytest.approx(stats.ttest_ind(baseline, controls, equal_var=False).pvalue)
    line, slope = sm.OLS(baseline, sm.add_constant(np.arange(18, 30))).fit(), tests["severity"].comparison
    assert [slope.lower, slope.upper, slope.p] == pytest.approx([*line.conf_int()[1], line.pvalues[1]])


def test_paper_is_one_tailed_for_disease_alone(cohort):
    default, paper = compare(cohort)[0], compare(cohort, "paper")[0]
    assert paper["progression"].p == pytest.approx(default["progression"].p / 2)
    assert paper["severity"].p == default["severity"].p
    assert compare(cohort.assign(uv=-cohort["uv"]), "paper")[0]["progression"].p > 0.5


@pytest.mark.parametrize(("method", "left_out"), [("default", {0}), ("paper", {0, 1})])
def test_an_outlier_is_one_at_every_session_or_under_paper_at_baseline(cohort, method, left_out):
    cohort.loc[[0, 12, 1, 14], "uv"] = 30
    tests, results = compare(cohort, method)
    assert set(cohort.loc[results.recordings["outlier"], "participant"]) == left_out
    assert (tests["progression"].comparison.n, tests["progression"].with_outliers.n) == (
        12 - len(left_out),
        12,
    )


def test_repetitions_count_only_when_every_recording_has_them(cohort):
    np.testing.assert_allclose(compare(cohort, extra=3)[1].recordings["amplitude"], cohort["uv"])
    np.testing.assert_allclose(compare(cohort, extra=99)[1].recordings["amplitude"], cohort["uv"] - 1)


def test_a_drug_given_only_at_follow_up_gets_no_paired_test(cohort):
    patients = cohort[:24]
    counterbalanced = (patients["participant"] + (patients["years"] > 0)) % 2
    assert {"crossover", "progression"} <= set(compare(patients.assign(drug=counterbalanced))[0])
    results = compare(patients.assign(drug=counterbalanced * (patients["years"] > 0)))[1]
    assert set(results.skipped) == {"crossover", "progression"}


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
    assert "fewer than 5" in shared.skipped["diagnosis"]
