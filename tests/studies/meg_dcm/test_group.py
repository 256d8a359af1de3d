"""Simulated trials, from their files through the study's fit to the group's answer and its report."""

from dataclasses import replace

import mne
import numpy as np
import pandas as pd
import pytest

from alzmodels import storage
from alzmodels.dcm.fit import Outcome
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import neural_prior
from alzmodels.errors import InputError
from alzmodels.report.document import Card
from alzmodels.report.meg_dcm import fits
from alzmodels.report.meg_dcm.assembly import all_estimates, build_report
from alzmodels.report.meg_dcm.group import group_part, group_people
from alzmodels.report.meg_dcm.group_estimates import group_estimates
from alzmodels.report.meg_dcm.group_figures import draw_group
from alzmodels.report.meg_dcm.group_words import power_finding
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.group import GroupResults, infer_groups
from alzmodels.studies.meg_dcm.group_options import GroupOptions, Planner
from alzmodels.studies.meg_dcm.planner import TrialSimulator, check_planner, plan_trial
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.study import analyse_study
from alzmodels.synthetic.meg_averages import to_evoked
from alzmodels.synthetic.meg_people import draw_people, planted_effects
from alzmodels.synthetic.meg_sensors import vectorview_info

PRIOR = neural_prior(DcmOptions())
LEFT = "blockade:left_ipc"


def analyse(study, manifest, outcomes, method="default"):
    plan = plan_analyses(manifest, GroupOptions(), method, PRIOR.names)
    groups = infer_groups(plan, outcomes, study.circuits, method)
    return replace(study, groups=groups, settings=study.settings.model_copy(update={"method": method}))


def drug_effect(answer, parameter=LEFT):
    return answer.effects.set_index(["covariate", "parameter"]).loc["drug", parameter]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("trial")


@pytest.fixture(scope="module")
def study(folder):
    """Nineteen people, in whom the drug raises the left blockade by 0.41."""
    trial = TrialSimulator.build(Planner(), DcmOptions()).simulate(19, seed=1)
    files = [f"{row}-ave.fif" for row in range(38)]
    for file, data in zip(files, trial.recordings, strict=True):
        mne.write_evokeds(folder / file, to_evoked(data, vectorview_info()))
    names = trial.manifest["participant"].map("secret-{}".format)
    manifest = trial.manifest.assign(participant=names, session=trial.manifest["drug"], file=files)
    manifest.to_csv(folder / "manifest.csv", index=False)
    return analyse_study(MegDcmSettings(data=folder / "manifest.csv"), folder)


def test_auto_finds_the_network_and_the_effect_is_named_and_measured(study):
    answer, rows = study.groups.analyses[0].answer, all_estimates(study).set_index(["analysis", "term"])

    assert (study.network.name, answer.target) == ("parietal", "blockade")
    assert drug_effect(answer).lower > 0
    assert drug_effect(answer).estimate == pytest.approx(0.41, abs=3 * drug_effect(answer).sd)
    assert rows.index.is_unique
    assert rows.loc[("crossover", "p_any_change"), "estimate"] < 0.01
    assert rows.loc[("crossover", "blockade"), "estimate"] == pytest.approx(0.41 / 2, abs=0.08)
    assert rows.loc[("crossover", "averaged:blockade:right_ipc"), "probability"] < 0.5


def test_the_report_opens_with_the_answer_in_words(study):
    report = build_report(study, all_estimates(study), draw_group(study), [], [])

    size = np.expm1(drug_effect(study.groups.analyses[0].answer).estimate)
    assert report.findings[0].startswith(f"The drug raised NMDA blockade by {size:.0%} (95% interval ")
    assert "in the left parietal cortex" in report.findings[0]
    assert "shuffled trials" in report.caveat
    assert "each source to itself" in " ".join(report.sections[-1].blocks)
    with pd.option_context("display.max_rows", None, "display.max_columns", None):
        assert "secret" not in repr(report.sections)
        assert "_ipc" not in repr([report.findings, report.verdicts, report.sections])


def test_without_a_target_the_report_gives_the_rivals_and_what_the_study_would_miss(study):
    result = study.groups.analyses[0]
    shares = {"blockade": 0.6, "background": 0.35, "tau_gaba": 0.05}
    models = result.answer.models.assign(probability=lambda own: own["model"].map(shares).fillna(0))
    check = result.answer.self_check.assign(
        found=lambda own: 1.0 * (own["model"] != "backward_nmda"), named=0.1, rival="background"
    )
    unsure = replace(result, answer=replace(result.answer, models=models, self_check=check))

    part = group_part(replace(study, groups=replace(study.groups, analyses=(unsure,))), [None])

    assert "are NMDA blockade (probability 0.60) and the background drive (0.35)." in part.findings[0]
    assert part.caveat.endswith("in 10%. Such a change is hard to tell from one in the background drive.")
    assert part.verdicts[0].status == "caution"
    assert "large change in the backward NMDA connection." in part.sections[0].blocks[-1]


@pytest.mark.parametrize(
    ("p", "opening"),
    [(0.4, "Even a planted rise of 65% in NMDA blockade was missed in 30%"), (0.01, "Planted in these")],
)
def test_a_weak_study_that_found_nothing_opens_with_what_it_misses(study, p, opening):
    result = study.groups.analyses[0]
    check = result.answer.self_check.assign(found=lambda own: np.where(own["size"] > 0.9, 1, 0.7))
    weak = replace(result, answer=replace(result.answer, self_check=check, p_any_change=p))

    part = group_part(replace(study, groups=replace(study.groups, analyses=(weak,))), [None])

    assert part.caveat.startswith(opening)
    assert "was found in 100%" in part.verdicts[0].detail


def test_the_predicted_files_are_the_recordings_without_their_noise(study, folder):
    observed, predicted = (
        np.array([one.copy().crop(0, 0.3).data for one in mne.read_evokeds(path, ["deviant", "standard"])])
        for path in (
            folder / "0-ave.fif",
            folder / "predicted" / f"row_{study.manifest.entries[0].row}-ave.fif",
        )
    )

    assert np.linalg.norm(observed - predicted) / np.linalg.norm(observed) == pytest.approx(
        0.45, abs=0.05
    )  # 1 / sqrt(5)


def test_a_second_run_fits_nothing_again(study, folder, monkeypatch):
    monkeypatch.setattr("alzmodels.studies.meg_dcm.first_level.fit_study", None)

    again = analyse_study(study.settings.model_copy(update={"network": "parietal"}), folder)

    pd.testing.assert_frame_equal(
        again.groups.analyses[0].answer.effects, study.groups.analyses[0].answer.effects
    )


def test_the_checks_do_not_pass_when_the_fits_are_flagged(study):
    flagged = [Outcome(replace(one.fit, unrealised_gain=5.0)) for one in study.fits]
    failed = Outcome(None, "A condition's average is flat.")
    sound = [next(one for one in study.fits if not one.fit.concerns)] * len(study.fits)
    variants = (sound, flagged, [failed, *study.fits[1:]], [failed] * 19 + study.fits[19:])

    converge, explain = zip(*(fits.fit_verdicts(replace(study, fits=own)) for own in variants), strict=True)

    assert [one.status for one in converge] == ["pass", "pass", "caution", "fail"]
    assert [one.status for one in explain[:2]] == ["pass", "fail"]


def test_every_recording_has_a_card_and_a_row_with_any_reason(study):
    failed = Outcome(None, "A condition's average is flat.")
    partial = replace(study, fits=[failed, *study.fits[1:]])

    (section,), table = fits.recording_sections(partial), fits.recording_columns(partial.fits, DcmOptions())

    assert [block.name for block in section.blocks if isinstance(block, Card)] == list(study.manifest.labels)
    assert "stays near the common value" in section.blocks[0]
    assert table["verdict"][0] == f"not fitted: {failed.failure}"
    own, name = study.fits[1].fit, "blockade:right_ipc"
    by_circuit = study.circuits[0].personal[0, :, own.prior.index([name])].ravel()
    variance = own.posterior.marginal([name]).sd ** 2 + np.mean((by_circuit[1:] - by_circuit[0]) ** 2)
    assert table.loc[1, "blockade_sd:right_ipc"] == pytest.approx(variance.item() ** 0.5)
    assert np.isnan(table.loc[0, LEFT])


def test_the_fits_of_four_people_are_not_described_in_the_report(study):
    few = replace(study, fits=[*study.fits[:8], *[Outcome(None, "flat")] * 30])

    shared = [
        fits.fit_verdicts(few),
        fits.fit_section(few, []),
        fits.fit_metrics(few),
        fits.network_tables(few),
    ]

    assert "%" not in repr(shared)
    assert "fewer than 5 people" in repr(shared)
    assert "%" in repr(fits.fit_verdicts(study))


def test_recordings_that_are_left_out_are_counted_and_named_only_in_private(study):
    manifest = study.manifest.recordings.assign(drug=study.manifest.recordings["drug"].drop(8))
    diverged = Outcome(replace(study.fits[4].fit, trace=np.array([np.nan])))
    outcomes = [Outcome(None, "flat"), *study.fits[1:4], diverged, *study.fits[5:]]

    fewer = analyse(study, manifest, outcomes, "paper")

    assert group_part(fewer, []).exclusions[0].frame.iloc[0].tolist() == ["Drug (crossover)", 19, 35, 2, 1]
    people = group_people(fewer.groups, manifest, fewer.settings)[1]["group_recordings"]
    assert people.query("status != 'used'")[["participant", "status"]].values.tolist() == [
        ["secret-0", "no fit"],
        ["secret-2", "no fit"],
        ["secret-4", "missing covariate"],
    ]


def test_an_analysis_that_failed_fits_leave_without_a_contrast_is_skipped(study):
    placebo_only = [Outcome(None, "flat") if row % 2 else one for row, one in enumerate(study.fits)]

    part = group_part(analyse(study, study.manifest.recordings, placebo_only, "paper"), [])

    assert part.skipped == [
        "No crossover result from the model. 19 of its recordings could not be fitted. "
        "'drug' has one value in all of its recordings."
    ]


def test_the_published_method_is_labelled_and_has_no_model_of_no_effect(study):
    published = analyse(study, study.manifest.recordings, study.fits, "paper")

    part, estimates = group_part(published, draw_group(published)), all_estimates(published)

    models = estimates[estimates["term"].str.startswith("model:")]
    assert len(models) == 5
    assert models["estimate"].sum() == pytest.approx(1)
    assert "published recipe" in part.findings[0]


@pytest.mark.parametrize("method", ["default", "paper"])
def test_named_analyses_of_every_form_reach_the_estimates(study, method):
    manifest = study.manifest.recordings.assign(site=np.repeat(["york", "bath", "hull"], [14, 12, 12]))
    sides = {"left": LEFT, "right": "blockade:right_ipc"}
    analyses = {
        "mean": {"formula": "1", "rows": "drug == 1", "parameters": "blockade"},
        "placebo": {"formula": "1", "rows": "drug == 0", "parameters": "blockade"},
        "sites": {"formula": "site + drug", "parameters": "blockade", "search": True},
        "side": {"formula": "site + drug", "effect": "drug", "models": sides},
    }
    settings = MegDcmSettings(method=method, analyses=analyses, reference_levels={"site": "york"})
    plan = plan_analyses(manifest, settings, method, PRIOR.names)

    results = infer_groups(plan, study.fits, study.circuits, method)

    estimates = group_estimates(results, None, settings).set_index(["analysis", "term"])["estimate"]
    assert estimates.index.is_unique
    assert np.isfinite(estimates).all()
    assert estimates["mean", LEFT] > estimates["placebo", LEFT]
    assert estimates["side", "model:left"] > estimates["side", "model:right"]
    assert {f"site[T.bath]:{LEFT}", f"averaged:site[T.hull]:{LEFT}", f"drug:{LEFT}"} < set(
        estimates["sites"].index
    )


def test_weaker_responses_in_patients_are_found_and_not_blamed_on_the_blockade(study):
    manifest = study.manifest.recordings.drop(columns="drug").assign(patient=np.arange(38) // 2 % 2.0)
    outcomes = [
        Outcome(replace(one.fit, data=replace(one.fit.data, moment_unit=one.fit.data.moment_unit / 3**ill)))
        for one, ill in zip(study.fits, manifest["patient"], strict=True)
    ]

    answer = analyse(study, manifest, outcomes).groups.analyses[0].answer

    gain = answer.common.set_index("parameter").loc["gain"]
    assert answer.p_any_change < 0.01
    assert answer.models.set_index("model")["probability"].drop("nowhere").idxmax() == "gain"
    assert gain.lower < -np.log(3) < gain.upper


def test_results_survive_storage(study, tmp_path):
    storage.save(study.groups, tmp_path / "groups")

    restored, original = storage.load(tmp_path / "groups", GroupResults).analyses[0], study.groups.analyses[0]

    pd.testing.assert_frame_equal(restored.answer.common, original.answer.common)
    assert restored.design.question.model_space() == original.design.question.model_space()


def test_the_planner_tells_a_gaba_effect_from_blockade():
    planner = Planner(
        effect=0.41, parameter="tau_gaba:left_ipc", participants="4+12", trials=2, signal_to_noise=4
    )

    curve = plan_trial(planner, DcmOptions())

    power = curve.power.set_index(["measure", "participants"])["power"]
    assert (power["target", 4], power["target", 12], power["dcm", 12]) == (0, 1, 1)
    assert curve.trials.query("participants == 12")["estimate"].mean() == pytest.approx(0.41, abs=0.12)
    assert "The model detected the effect in 100% (34% to 100%)" in power_finding(curve)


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
