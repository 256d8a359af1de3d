"""Simulated trials through the real first-level fits, refits and group model."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from alzmodels import storage
from alzmodels.dcm.fit import Outcome
from alzmodels.dcm.group.inference import answer_with_hierarchy
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.errors import InputError
from alzmodels.report.meg_dcm.group import draw_group, group_part, group_people
from alzmodels.report.meg_dcm.group_estimates import group_estimates
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.group import GroupResults, infer_groups
from alzmodels.studies.meg_dcm.group_options import GroupOptions, Planner
from alzmodels.studies.meg_dcm.planner import TrialSimulator, check_planner, plan_trial
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.synthetic.meg_people import draw_people, planted_effects

PRIOR = neural_prior(DcmOptions())
LEFT = "blockade:left_ipc"


def simulate(**planner):
    trial = TrialSimulator.build(Planner(**planner), DcmOptions()).simulate(19, seed=1)
    names = trial.manifest["participant"].map("secret-{}".format)
    return replace(trial, manifest=trial.manifest.assign(participant=names, session=trial.manifest["drug"]))


def analyse(manifest, outcomes, method="default", mapper=map):
    return infer_groups(
        plan_analyses(manifest, GroupOptions(), method, PRIOR.names), outcomes, method, mapper
    )


def drug_effect(answer, parameter=LEFT):
    return answer.effects.set_index(["covariate", "parameter"]).loc["drug", parameter]


@pytest.fixture(scope="module")
def trial():
    return simulate()


@pytest.fixture(scope="module")
def results(trial):
    return analyse(trial.manifest, trial.outcomes)


def test_refits_recover_the_effect_that_one_pass_understates(trial, results):
    result = results.analyses[0]
    posteriors = [outcome.fit.posterior for outcome in trial.outcomes]

    one_pass = drug_effect(answer_with_hierarchy(result.design.question, PRIOR, posteriors))

    refitted = drug_effect(result.answer)
    assert result.answer.target == "blockade"
    assert refitted.sd < 0.06
    assert refitted.estimate == pytest.approx(0.41, abs=3 * refitted.sd)
    assert one_pass.estimate < refitted.estimate


def test_an_effect_on_the_gaba_time_constant_is_not_taken_for_blockade():
    trial = simulate(parameter="tau_gaba:left_ipc")

    answer = analyse(trial.manifest, trial.outcomes).analyses[0].answer

    assert answer.target == "tau_gaba"
    assert drug_effect(answer).lower < 0 < drug_effect(answer).upper


def test_the_order_of_rows_and_the_mapper_change_nothing(trial):
    manifest, outcomes = trial.manifest[:12], trial.outcomes[:12]
    serial = analyse(manifest, outcomes).analyses[0].answer

    with ThreadPoolExecutor(2) as pool:
        backwards = analyse(manifest[::-1], outcomes[::-1], mapper=pool.map).analyses[0].answer

    pd.testing.assert_frame_equal(backwards.effects, serial.effects, atol=1e-5)


def test_recordings_that_are_left_out_are_counted_and_named_only_in_private(trial, results):
    manifest = trial.manifest.assign(drug=trial.manifest["drug"].drop(8))
    diverged = Outcome(replace(trial.outcomes[4].fit, trace=np.array([np.nan])))
    outcomes = [
        None,
        trial.outcomes[1],
        Outcome(None, "flat"),
        trial.outcomes[3],
        diverged,
        *trial.outcomes[5:],
    ]
    settings = MegDcmSettings(data="manifest.csv")

    fewer = analyse(manifest, outcomes)

    part = group_part(fewer, None, draw_group(fewer, None, settings), settings)
    assert part.exclusions[0].frame.iloc[0].tolist() == ["crossover", 19, 34, 3, 1]
    row = part.estimates.set_index(["analysis", "term"]).loc["crossover", LEFT]
    assert row.estimate == pytest.approx(drug_effect(results.analyses[0].answer).estimate, abs=row.sd)
    assert not part.estimates.duplicated(["analysis", "term"]).any()
    assert f"{LEFT} {row.estimate:+.3f}" in part.findings[0]
    assert "planted" not in part.findings[0]
    with pd.option_context("display.max_rows", None, "display.max_columns", None):
        assert "secret" not in repr(part)
    people = group_people(fewer, manifest, settings)[1]["group_recordings"]
    assert people.query("status != 'used'")[["participant", "status"]].values.tolist() == [
        ["secret-0", "no fit"],
        ["secret-1", "no fit"],
        ["secret-2", "no fit"],
        ["secret-4", "missing covariate"],
    ]


def test_an_analysis_that_failed_fits_leave_without_a_contrast_is_skipped(trial):
    placebo_only = [outcome if row % 2 == 0 else None for row, outcome in enumerate(trial.outcomes)]
    settings = MegDcmSettings()

    results = analyse(trial.manifest, placebo_only)

    part = group_part(results, None, [], settings)
    assert part.findings == [
        "No crossover result. 19 of its recordings could not be fitted. "
        "'drug' has one value in all of its recordings."
    ]
    assert part.estimates.empty


def test_the_published_method_is_labelled_and_has_no_model_of_no_effect(trial):
    settings = MegDcmSettings(method="paper")

    results = analyse(trial.manifest, trial.outcomes, "paper")

    part = group_part(results, None, draw_group(results, None, settings), settings)
    models = part.estimates[part.estimates["term"].str.startswith("model:")]
    assert len(models) == 5
    assert models["estimate"].sum() == pytest.approx(1)
    assert "method=paper" in part.findings[0]
    assert "planted +0.410" in part.findings[0]


@pytest.mark.parametrize("method", ["default", "paper"])
def test_named_analyses_of_every_form_reach_the_estimates(trial, method):
    manifest = trial.manifest[:16].assign(site=np.repeat(["york", "bath", "hull", "york"], 4))
    sides = {"left": LEFT, "right": "blockade:right_ipc"}
    analyses = {
        "mean": {"formula": "1", "rows": "drug == 1", "parameters": "blockade"},
        "sites": {"formula": "site + drug", "parameters": "blockade", "search": True},
        "side": {"formula": "site + drug", "effect": "drug", "models": sides},
    }
    settings = MegDcmSettings(method=method, analyses=analyses, reference_levels={"site": "york"})
    plan = plan_analyses(manifest, settings, method, PRIOR.names)

    results = infer_groups(plan, trial.outcomes[:16], method)

    estimates = group_estimates(results, None, settings).set_index(["analysis", "term"])["estimate"]
    assert estimates.index.is_unique
    assert np.isfinite(estimates).all()
    assert estimates["mean", LEFT] > 0
    assert estimates["side", "model:left"] > estimates["side", "model:right"]
    assert {f"site[T.bath]:{LEFT}", f"averaged:site[T.hull]:{LEFT}", f"drug:{LEFT}"} < set(
        estimates["sites"].index
    )


def test_results_survive_storage(results, tmp_path):
    storage.save(results, tmp_path / "groups")

    restored = storage.load(tmp_path / "groups", GroupResults).analyses[0]

    pd.testing.assert_frame_equal(restored.answer.effects, results.analyses[0].answer.effects)
    assert restored.design.question.model_space() == results.analyses[0].design.question.model_space()


def test_the_planner_finds_a_large_effect_and_not_an_absent_one():
    large, absent = (
        plan_trial(Planner(effect=effect, participants="4+8", trials=3), DcmOptions()) for effect in (0.8, 0)
    )

    assert large.power.set_index(["measure", "participants"]).loc[("dcm", 8), "power"] == 1
    assert large.trials.query("participants == 8")["estimate"].mean() == pytest.approx(0.8, abs=0.2)
    assert not absent.trials["target"].any()
    settings = MegDcmSettings()
    empty = GroupResults((), {})
    part = group_part(empty, large, draw_group(empty, large, settings), settings)
    assert "DCM effect detected: 100% (44% to 100%)" in part.findings[0]


@pytest.mark.parametrize(
    ("planner", "message"),
    [({"parameter": "blockade:left"}, "Did you mean"), ({"participants": 500, "trials": 5000}, "at most")],
)
def test_a_plan_that_cannot_be_simulated_is_refused(planner, message):
    with pytest.raises(InputError, match=message):
        check_planner(Planner(**planner), DcmOptions())


def test_the_synthetic_people_carry_the_planted_effects():
    people = draw_people(DcmOptions(), seed=0)
    table = people.covariates.join(pd.DataFrame(people.parameters))
    planted = planted_effects(DcmOptions(), seed=0)

    assert table.groupby("session").size().to_dict() == {
        "baseline": 42,
        "follow_up": 30,
        "memantine": 19,
        "placebo": 19,
    }
    changes = table.groupby("participant")[["drug", "years", LEFT, "blockade:right_ipc"]].diff()
    assert changes[LEFT][changes["drug"] == 1].mean() == pytest.approx(planted["crossover"][LEFT], abs=0.03)
    per_year = (changes["blockade:right_ipc"] / changes["years"]).dropna()
    assert np.median(per_year) == pytest.approx(planted["progression"]["blockade:right_ipc"], abs=0.025)
