import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from sklearn.metrics import r2_score

from alzmodels import storage
from alzmodels.braak.evaluation import resampling, validation
from alzmodels.braak.explanation import local_surrogates
from alzmodels.braak.learning import training
from alzmodels.braak.reading.atlas import MUSE_STAGES
from alzmodels.errors import InputError
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report import estimates as tabulate
from alzmodels.report import write_report
from alzmodels.report.braak_ml import figures
from alzmodels.report.braak_ml.application_report import application_report
from alzmodels.report.braak_ml.participants import application_participants, study_participants
from alzmodels.report.braak_ml.study_report import study_report
from alzmodels.report.braak_ml.verdicts import verdicts
from alzmodels.studies.braak_ml import (
    BraakMlSettings,
    CohortOptions,
    FinalModel,
    predict_new_people,
    run_study,
)
from alzmodels.studies.braak_ml.study import Prediction, Study
from alzmodels.synthetic.braak_cohort import COLUMNS, draw_cohort
from alzmodels.synthetic.braak_study import write_study

QUICK = {"folds": 3, "lime_repeats": 1}


@pytest.fixture(scope="module", autouse=True)
def fewer_draws():
    """These tests are of the whole path. Each method's accuracy is tested at full length elsewhere."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "RECIPE_MIN_STEPS", 64)
        patch.setattr(resampling, "RESAMPLES", 200)
        patch.setattr(local_surrogates, "NEIGHBOURS", 1000)
        yield


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    tables, truth = write_study(tmp_path_factory.mktemp("study"), seed=0, mci=150)
    return replace(run_study(BraakMlSettings(**tables, tracer="PIB", **QUICK)), truth=truth)


@pytest.fixture(scope="module")
def saved_model(study, tmp_path_factory):
    study.final_model().save(folder := tmp_path_factory.mktemp("saved") / "model")
    return folder


@pytest.fixture
def new_people(tmp_path):
    return write_study(tmp_path, seed=1, mci=100)[0]


def test_the_study_recovers_what_was_planted(study):
    difference = study.description.differences.set_index("set").loc["all"]

    assert study.cohort.sample.people == 150
    assert len(set(study.cohort.excluded) - {""}) == 4
    assert study.scores["predicts"].sum() == 12
    assert study.score("ridge")["rho"] == pytest.approx(study.truth.best_rho, abs=0.12)
    assert difference["difference_lower"] < study.truth.mci_shift_dvr < difference["difference_upper"]
    assert study.importance.hubs
    assert study.score("global")["adds"]
    assert set(study.importance.hubs) <= set(study.truth.regions)
    assert len(set(study.importance.ranking.table["feature"][:3]) & set(study.truth.regions)) >= 2


def test_the_report_has_its_public_names_and_nobodys_identifier(study, tmp_path):
    storage.save(study, tmp_path / "study")
    study = storage.load(tmp_path / "study", Study)

    page = write_report(study, tmp_path / "report").read_text()

    estimates = pd.read_csv(tmp_path / "report" / "estimates.csv").set_index(["analysis", "term"])
    assert estimates.index.is_unique
    for model in ("svr", "ann", "ridge"):
        assert estimates.at[(model, "rho:all"), "estimate"] == pytest.approx(study.score(model)["rho"])
        assert estimates.at[(model, "mae:I-II"), "lower"] > 0
    assert set(estimates.loc["lime"].index) == set(study.cohort.sample.names)
    assert set(estimates.loc["hub"].index) == set(study.importance.hubs)
    assert set(estimates.loc["hub", "direction"]) == {"negative"}
    assert estimates.loc["hub", "set"].min() == 1
    shared = [
        path for path in (tmp_path / "report").rglob("*.*") if path.stem not in ("people", "participants")
    ]
    assert any(path.name == "brain_map.pdf" for path in shared)
    assert not any(
        b"OAS39" in path.read_bytes() for path in shared if path.suffix in (".csv", ".html", ".pdf")
    )
    assert "amyloid PET predicts MMSE" in page
    assert "Braak III-IV" in page
    assert not re.search(r"inferiortemporal|r2:|\bann\b|\brho:", re.sub('src="[^"]*"', "", page))
    people = pd.read_csv(tmp_path / "report" / "people.csv").dropna(subset="fold")
    for model in ("covariates", "global", "ann"):
        found = r2_score(people["observed"], people[f"{model}:all"])
        assert found == pytest.approx(estimates.at[(model, "r2:all"), "estimate"], abs=1e-4)
    assert 0.92 <= people["observed"].between(people["lower"], people["upper"]).mean() <= 0.98


@pytest.mark.parametrize(("loss", "status"), [(0.0, "pass"), (1.0, "caution")])
def test_accuracy_that_is_lost_at_other_sites_calls_for_caution(study, loss, status):
    scores = study.other_sites.scores
    scores = scores.assign(**(scores.filter(regex="^r2(_lower|_upper)?$") - loss))
    changed = replace(study, other_sites=replace(study.other_sites, scores=scores))

    assert [one.status for one in verdicts(changed) if "left out" in one.check] == [status]


@pytest.mark.parametrize("people", [5, 19, 33, 500])
def test_no_point_of_a_shared_figure_is_fewer_people_than_can_hide(people):
    one_high = np.arange(people) == people - 1

    _, shares, _ = figures.binned(np.arange(people), one_high)

    assert 0 < shares.max() <= 1 / SMALLEST_GROUP


def test_a_long_outcome_name_does_not_run_into_the_next_panels_label(study, monkeypatch):
    scans = replace(study.cohort.scans, target="yearly change in the clinical dementia rating")
    monkeypatch.setattr(figures, "finish_default", lambda figure, *_: figure)

    figure = figures._importance(replace(study, cohort=replace(study.cohort, scans=scans)))

    figure.draw_without_rendering()
    left, middle, right = (axes.xaxis.label.get_window_extent() for axes in figure.axes)
    assert left.x1 < middle.x0 and middle.x1 < right.x0 and right.x1 < figure.bbox.x1


def test_a_yes_or_no_is_reported_and_predicted_as_a_probability(tmp_path):
    table = draw_cohort("none", 120, mci_share=0.5, mci_shift=0.5)[0].drop(columns=COLUMNS[22:])
    table.rename(columns=dict(zip(COLUMNS, map("parcel{}".format, range(22)), strict=False))).to_csv(
        tmp_path / "pet.csv", index=False
    )
    settings = BraakMlSettings(data=tmp_path / "pet.csv", features="parcel", target="diagnosis", **QUICK)
    study = run_study(settings)

    report = study_report(study, tabulate(study), [], [], [])
    _, applied = predict_new_people(study.final_model(), settings)

    assert study.score("ridge")["auc"] > 0.85
    assert "predicts diagnosis (MCI against CN) beyond site, age and sex: held-out AUC" in report.findings[0]
    assert {"auc:all", "auc_gain:all", "calibration_slope:all"} <= set(report.estimates["term"])
    assert applied.predictions["predicted"].dropna().between(0, 1, "neither").all()
    assert study_participants(study).tables["people"]["lower"].isna().all()


def test_the_papers_score_stands_beside_the_default_and_is_called_optimistic(monkeypatch, tmp_path):
    monkeypatch.setattr(validation, "PAPER_RATES", validation.PAPER_RATES[::5])
    monkeypatch.setattr(validation, "FULL_GRID", replace(validation.FULL_GRID, patience=1))
    monkeypatch.setattr(training, "PAPER_MAX_EPOCHS", 25)
    tables, _ = write_study(tmp_path, seed=0, mci=42)  # a size whose program the network's tests compile too
    settings = {**tables, "tracer": "PIB", "stages": {"every": sum(MUSE_STAGES.values(), ())}, **QUICK}
    study = run_study(BraakMlSettings(method="paper", **settings))
    default = run_study(BraakMlSettings(**settings), _map_backwards_through_pickle)

    report = study_report(
        study, tabulate(study), [], [], [figures._published_importance(study, study.importance.paper_ranking)]
    )

    estimates = report.estimates.set_index(["analysis", "term"])
    assert estimates.loc[("ann", "rho:all"), ["estimate", "method"]].tolist() == [
        study.score("ann_paper")["rho"],
        "paper",
    ]
    assert estimates.at[("ann_default", "rho:all"), "estimate"] == default.score("ann")["rho"]
    pd.testing.assert_frame_equal(study.importance.ranking.table, default.importance.ranking.table)
    assert report.findings[0].startswith("By the paper's recipe") and "optimistic" in report.findings[0]
    zero = f"{study.importance.paper_ranking.zero_share:.0%} of 36 explanations"
    assert any(zero in verdict.detail for verdict in report.verdicts if "paper" in verdict.check)
    assert figures._groups(study).png == figures._groups(default).png  # it bears no stamp of the recipe


def test_a_wild_model_does_not_squeeze_the_others_out_of_the_figure(study, monkeypatch):
    monkeypatch.setattr(figures, "finish", lambda figure, *_: figure)
    scores = study.scores.copy()
    scores.loc[scores["model"] == "ann", ["r2", "r2_lower"]] = -3.5, -65.0

    level, _ = figures._scores(replace(study, scores=scores)).axes

    assert level.get_xlim() == (-1, 1) and level.texts[0].get_text().endswith("-3.50")


def _map_backwards_through_pickle(task, items):
    return [pickle.loads(pickle.dumps(task))(item) for item in reversed(items)][::-1]


def test_a_saved_model_predicts_new_people(study, saved_model, new_people):
    model = FinalModel.load(saved_model)

    _, applied = predict_new_people(model, CohortOptions(**new_people))

    assert (applied.scores.set_index("model")["rho_lower"].dropna() > 0.4).all()
    _, unsaved = predict_new_people(study.final_model(), CohortOptions(**new_people))
    pd.testing.assert_frame_equal(applied.predictions, unsaved.predictions)
    assert "synthetic_pet" not in (saved_model / "result.json").read_text()


def test_a_lone_scan_of_an_unseen_site_or_another_unit_gets_a_reason_in_place_of_a_number(
    saved_model, new_people
):
    pet = pd.read_csv(new_people["data"])
    pet.loc[0, "site"] = "elsewhere"
    pet.loc[1, pet.filter(like="DVR").columns] *= 10
    pet.to_csv(new_people["data"], index=False)
    settings = BraakMlSettings(
        data=new_people["data"], demographics=new_people["demographics"], model=saved_model
    )
    model = FinalModel.load(saved_model)

    scans, applied = predict_new_people(model, settings)

    first = applied.predictions[:3]
    assert np.isnan(first["ann"]).tolist() == [True, True, False]
    assert first["withheld"].str.contains("site that the model has not seen|unit").tolist() == [
        True,
        True,
        False,
    ]
    assert applied.scores.empty
    assert any(
        "unseen site" in v.detail
        for v in application_report(Prediction(settings, model, scans, applied), None).verdicts
    )


def test_a_table_without_the_models_features_is_refused(saved_model, new_people):
    pd.read_csv(new_people["data"]).drop(columns="MUSE_DVR_301").to_csv(new_people["data"], index=False)

    with pytest.raises(InputError, match="inferiorfrontal"):
        predict_new_people(FinalModel.load(saved_model), CohortOptions(**new_people))


@pytest.mark.parametrize(
    ("role", "old", "new", "settings", "message"),
    [
        ("data", "PIB", "AV45", {"tracer": "AV45"}, "the tracer is AV45, and the model learnt PIB"),
        ("data", "DVR", "DVR_pvc", {}, "the measure is dvr_pvc, and the model learnt dvr"),
        ("demographics", ",2,", ",0,", {}, "sex is coded differently"),
    ],
)
def test_values_that_the_model_did_not_learn_are_refused(
    saved_model, new_people, role, old, new, settings, message
):
    new_people[role].write_text(new_people[role].read_text().replace(old, new))

    with pytest.raises(InputError, match=message):
        predict_new_people(FinalModel.load(saved_model), CohortOptions(**new_people, **settings))


def test_one_wild_value_gets_a_reason_in_place_of_a_number(saved_model, new_people):
    pet, people = pd.read_csv(new_people["data"]), pd.read_csv(new_people["demographics"])
    pet.loc[0, "MUSE_DVR_301"] *= 10
    people.loc[1, "AgeatEntry"] /= 10
    pet.to_csv(new_people["data"], index=False)
    people.to_csv(new_people["demographics"], index=False)

    _, applied = predict_new_people(FinalModel.load(saved_model), CohortOptions(**new_people))

    assert applied.predictions["withheld"].str[:7].tolist()[:3] == ["feature", "age far", ""]


def test_a_model_is_not_scored_on_the_scans_that_trained_it(study, saved_model):
    _, applied = predict_new_people(FinalModel.load(saved_model), study.settings)

    assert applied.overlaps_training
    assert applied.scores.empty


def test_another_format_is_refused(saved_model, tmp_path):
    storage.save(replace(FinalModel.load(saved_model), format="braak_ml model 2"), tmp_path / "model")

    with pytest.raises(InputError, match="braak_ml model 1"):
        FinalModel.load(tmp_path / "model")


@pytest.mark.parametrize(
    "settings",
    [{"features": "["}, {"permutations": 5}, {"clinical": "a.csv"}, {"model": "m"}, {"stages": {"all": "x"}}],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ValidationError):
        BraakMlSettings(**settings)


def test_a_new_site_is_calibrated_from_its_own_scans_whatever_its_offset(saved_model, new_people):
    model, pet = FinalModel.load(saved_model), pd.read_csv(new_people["data"])
    moved, found = pet["site"].eq("ECAT"), []
    pet.loc[moved, "site"] = "elsewhere"
    for offset in (0, 0.4):
        pet.loc[moved, pet.filter(like="DVR").columns] += offset
        pet.to_csv(new_people["data"], index=False)
        scans, applied = predict_new_people(model, CohortOptions(**new_people))
        found.append(applied.predictions["predicted"])

    np.testing.assert_allclose(*found, atol=1e-6)
    assert list(applied.calibrated_sites) == ["elsewhere"]
    assert applied.scores.set_index("model").at["ridge", "r2"] > 0.4
    page = application_participants(Prediction(BraakMlSettings(), model, scans, applied))
    assert re.fullmatch(
        r"[\d.]+ \([\d.]+ to [\d.]+\)", page.sections[0].blocks[-1].frame["Predicted MMSE"].iloc[0]
    )


def test_the_sickest_get_a_prediction_and_nobody_passes_thirty(saved_model, new_people):
    pet = pd.read_csv(new_people["data"])
    pet.loc[0, pet.filter(like="DVR").columns] = 4.5
    pet.loc[1, pet.filter(like="DVR").columns] = 0.8
    pet.to_csv(new_people["data"], index=False)

    _, applied = predict_new_people(FinalModel.load(saved_model), CohortOptions(**new_people))

    assert applied.predictions["extrapolated"].tolist()[:2] == [True, False]
    assert applied.predictions["predicted"].iloc[0] < 20
    assert applied.predictions[["svr", "ann", "ridge", "upper"]].max(axis=None) <= 30
