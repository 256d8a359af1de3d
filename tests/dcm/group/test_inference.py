"""The default group model on linear recordings, where every answer is known."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.special import logsumexp

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group import inference
from alzmodels.dcm.group.inference import answer, answer_with_hierarchy
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.questions import Question
from alzmodels.dcm.group.scores import Scores
from alzmodels.dcm.group.strata import split
from alzmodels.dcm.group.targets import EFFECT_SDS, Comparison, Targets

CANDIDATES = ("tau_gaba:left", "tau_gaba:right", "blockade:left", "blockade:right")
NAMES = (
    *CANDIDATES,
    *(
        f"{kind}:{side}"
        for kind in ("input_gain", "tau_ampa", "tau_nmda", "self_inhibition")
        for side in ("left", "right")
    ),
)
PRIOR = Gaussian(NAMES, np.linspace(-0.1, 0.1, 12), np.eye(12) / 64)
# Mixtures of the twelve parameters are seen, from sharply to faintly.
SENSITIVITY = np.geomspace(200, 10, 14)[:, None] * np.random.default_rng(0).normal(size=(14, 12)) / 3
JITTER = 0.1


def record(parameters, rng, noise_sd=1.0):
    rows = SENSITIVITY * rng.lognormal(0, JITTER, SENSITIVITY.shape)
    values = rows @ parameters + noise_sd * rng.normal(size=len(rows))
    covariance = np.linalg.inv(rows.T @ rows + 64 * np.eye(12))
    return Gaussian(NAMES, covariance @ (values @ rows + 64 * PRIOR.mean), covariance)


def crossover(seed, effects=None, n_people=19, responder_sd=0.0, noise_sd=1.0, **question):
    rng = np.random.default_rng(seed)
    people, drug = np.repeat(np.arange(n_people), 2), np.tile([0.0, 1.0], n_people)
    departures = rng.normal(size=(n_people, 12))[people] + 0.25 * rng.normal(size=(people.size, 12))
    parameters = PRIOR.mean + PRIOR.sd * departures
    parameters += np.outer(drug, [(effects or {}).get(name, 0.0) for name in NAMES])
    parameters[:, NAMES.index("blockade:left")] += drug * rng.normal(0, responder_sd, people.size)
    design = pd.DataFrame({"Intercept": 1.0, "drug": drug})
    question = Question(design, people, ("drug",), CANDIDATES, **{"models": {}, **question})
    return question, PRIOR, [record(row, rng, noise_sd) for row in parameters]


def effect(answer, parameter="blockade:left", covariate="drug"):
    return answer.effects.set_index(["covariate", "parameter"]).loc[covariate, parameter]


def between(seed, design, tested, effects, **question):
    """One recording a person. ``effects`` are [column][parameter]."""
    rng = np.random.default_rng(seed)
    parameters = PRIOR.mean + PRIOR.sd * rng.normal(size=(len(design), 12))
    for column, own in effects.items():
        parameters += np.outer(design[column], [own.get(name, 0.0) for name in NAMES])
    design = design.assign(Intercept=1.0)[["Intercept", *design]]
    question = Question(design, np.arange(len(design)), tested, CANDIDATES, {}, **question)
    return question, PRIOR, [record(row, rng) for row in parameters]


def pieces_of(question, prior, posteriors):
    rows = np.arange(len(posteriors))
    return split(Observations.from_posteriors(prior, posteriors, question.people, rows), rows)


@pytest.fixture
def quick(monkeypatch):
    """Skip the self-check, which can only hold a target back, so that many trials take little time."""

    def trusting(scores, targets, *_):
        return pd.DataFrame({"model": targets.names, "size": 1.0, "reliability": 1.0})

    monkeypatch.setattr(inference, "check_study", trusting)
    monkeypatch.setattr(inference, "N_SHUFFLES", 199)


def test_the_evidence_is_that_of_joint_gaussians_in_an_unbalanced_design(monkeypatch):
    monkeypatch.setattr("alzmodels.dcm.group.scores._LEAST_INFORMATION", 1e-9)
    question, prior, posteriors = crossover(1, {"blockade:left": 0.2}, n_people=6)
    question = replace(question, design=question.design[:9], people=np.array([0, 0, 1, 1, 1, 2, 2, 3, 4]))
    pieces, drug = pieces_of(question, prior, posteriors[:9]), question.design[["drug"]].to_numpy()
    scores, targets = Scores(pieces, drug, np.ones((9, 1))), Targets.of(question, NAMES)

    odds = Comparison(targets, scores.signatures).log_odds(scores.observed[None])[0]

    values, signatures = (
        np.concatenate([one.values for one in pieces]),
        block_diag(*(one.signature for one in pieces)),
    )
    mean, tested = (
        signatures @ np.kron(np.array([one.weights for one in pieces]) @ column, np.eye(12))
        for column in (np.ones((9, 1)), drug - drug.mean())
    )

    def log_evidence(root):
        covariance = np.eye(len(values)) + mean @ mean.T + tested @ root @ root.T @ tested.T
        return -(values @ np.linalg.solve(covariance, values) + np.linalg.slogdet(covariance)[1]) / 2

    by_sd = [[log_evidence(sd * root) for sd in EFFECT_SDS] for root in targets.roots]
    expected = logsumexp(by_sd, axis=1, b=1 / len(EFFECT_SDS)) - log_evidence(np.zeros((12, 1)))
    np.testing.assert_allclose(odds - targets.log_prior, expected, atol=1e-6)


def test_the_p_value_is_that_of_every_swap_of_treatments(quick, monkeypatch):
    monkeypatch.setattr(inference, "N_SHUFFLES", 9999)
    question, prior, posteriors = crossover(2, {"blockade:left": 0.1}, n_people=6)
    pieces, targets = pieces_of(question, prior, posteriors), Targets.of(question, NAMES)

    def statistic(swaps):
        scores = Scores(pieces, np.ravel([[swap, 1.0 - swap] for swap in swaps])[:, None], np.ones((12, 1)))
        return Comparison(targets, scores.signatures).change(scores.observed[None])[0]

    true, *others = map(statistic, product((0, 1), repeat=6))
    exact = (1 + np.sum(np.array(others) >= true - 1e-6)) / 64
    assert answer_with_hierarchy(question, prior, posteriors).p_any_change == pytest.approx(exact, abs=0.015)


def test_the_spreads_of_people_and_sessions_are_recovered(quick):
    spreads = answer_with_hierarchy(*crossover(0, n_people=100)).spreads.iloc[0]

    assert spreads["person_sd"] == pytest.approx(1.0, rel=0.15)
    assert spreads["session_sd"] == pytest.approx(0.25, rel=0.15)


@pytest.mark.parametrize(
    "departure",
    [{"n_people": 4}, {"n_people": 9, "responder_sd": 0.4}, {"n_people": 9, "noise_sd": 4.0}],
    ids=["four people", "people respond differently", "fits understate their noise"],
)
def test_with_no_effect_little_is_claimed_and_the_answer_agrees_with_itself(quick, departure):
    answers = [answer_with_hierarchy(*crossover(seed, **departure)) for seed in range(20)]

    assert sum(one.p_any_change < 0.05 for one in answers) <= 3
    assert sum(one.target is not None for one in answers) <= 1
    for one in answers:
        assert one.models["probability"].sum() == pytest.approx(1)
        effects = pd.concat([one.effects, one.common]).query("covariate == 'drug'")
        if one.p_any_change >= 0.05:
            assert (effects["lower"] * effects["upper"] <= 0).all()
            assert one.target is None


@pytest.mark.parametrize("kind", ["blockade", "tau_gaba"])
def test_a_planted_effect_is_estimated_and_named_and_present_only_where_it_is(quick, kind):
    answers = [answer_with_hierarchy(*crossover(seed, {f"{kind}:left": 0.41})) for seed in range(8)]

    assert [one.target for one in answers] == [kind] * 8
    planted = np.array([name == f"{kind}:left" for name in CANDIDATES])
    means = pd.concat([one.effects.query("covariate == 'drug'") for one in answers]).groupby("parameter")
    means = means[["estimate", "presence"]].mean().loc[list(CANDIDATES)]
    np.testing.assert_allclose(means["estimate"], 0.41 * planted, atol=0.03)
    np.testing.assert_allclose(means["presence"], planted, atol=0.2)


def test_every_kind_competes_and_two_can_change_together(quick):
    alone = answer_with_hierarchy(*crossover(0, {"input_gain:left": 0.25, "input_gain:right": 0.25}))
    both = answer_with_hierarchy(*crossover(0, {"input_gain:left": 0.4, "blockade:left": 0.4}))

    assert (alone.target, alone.elsewhere > 0.95) == ("input_gain", True)
    assert alone.common.set_index("parameter").loc["input_gain", "estimate"] == pytest.approx(0.25, abs=0.04)
    assert effect(alone, "input_gain:left").lower > 0
    assert set(both.common.query("presence > 0.95")["parameter"]) >= {"input_gain", "blockade"}


def test_age_is_not_taken_for_diagnosis_when_patients_are_older(quick):
    patient = np.repeat([0.0, 1.0], 15)
    design = pd.DataFrame(
        {"patient": patient, "age": 65 + 12 * patient + np.random.default_rng(0).normal(0, 6, 30)}
    )
    studies = [between(seed, design, ("patient",), {"age": {"blockade:left": -0.025}}) for seed in range(12)]

    adjusted = [answer_with_hierarchy(*study) for study in studies]
    question, *fits = studies[0]
    unadjusted = answer_with_hierarchy(replace(question, design=question.design.drop(columns="age")), *fits)

    assert sum(one.p_any_change < 0.05 for one in adjusted) <= 2
    assert unadjusted.p_any_change < 0.05
    assert np.mean([effect(one, covariate="age").estimate for one in adjusted]) == pytest.approx(
        -0.025, abs=0.005
    )


def test_three_arms_get_one_test_and_every_contrast(quick):
    design = pd.DataFrame(np.eye(3)[np.repeat([0, 1, 2], 25), 1:], columns=["low", "high"])
    effects = {"low": {"blockade:left": 0.2}, "high": {"blockade:left": 0.6}}

    found = answer_with_hierarchy(
        *between(0, design, ("low", "high"), effects, contrasts={"high - low": {"high": 1, "low": -1}})
    )

    assert found.target == "blockade"
    estimates = [effect(found, covariate=name).estimate for name in ("low", "high", "high - low")]
    assert estimates == pytest.approx([0.2, 0.6, 0.4], abs=0.1)


def test_the_unit_and_origin_of_a_covariate_change_only_the_unit_of_its_effect(quick):
    question, prior, posteriors = crossover(3, {"blockade:left": 0.2})
    dose = question.design.assign(drug=question.design["drug"] * np.linspace(0.5, 1.5, 38))

    grams, milligrams = (
        answer_with_hierarchy(replace(question, design=design), prior, posteriors)
        for design in (dose, dose.assign(drug=1000 * dose["drug"] + 70))
    )

    assert 1000 * effect(milligrams).estimate == pytest.approx(effect(grams).estimate)
    np.testing.assert_allclose(milligrams.models["log_evidence"], grams.models["log_evidence"], atol=1e-6)


def test_the_self_check_finds_a_large_effect_unless_the_study_is_tiny():
    check = answer_with_hierarchy(*crossover(0, n_people=12)).self_check.set_index(["model", "size"])

    assert check.loc[("blockade", 0.5), ["found", "named", "misnamed"]].tolist() == [1, 1, 0]
    assert check.loc[("blockade", 0.5), "recovered"] == pytest.approx(1, abs=0.05)
    few = answer_with_hierarchy(*crossover(0, n_people=4)).self_check
    assert few["found"].max() < 0.3  # four people have too few swaps to reach p < 0.05


def with_circuits(study, change):
    """Give every person nine circuits, of which ``change`` makes the signatures from the true ones."""
    question, prior, posteriors = study
    rows = np.arange(len(posteriors))
    known = Observations.from_posteriors(prior, posteriors, question.people, rows)
    people = [
        replace(one, signatures=np.array([change(one.signatures[0], k) for k in range(9)]))
        for one in known.people
    ]
    return answer(question, replace(known, people=tuple(people)), rows)


def test_circuits_that_disagree_about_size_stretch_the_interval(quick):
    study = crossover(0, {"blockade:left": 0.41})

    sure, unsure = (
        effect(with_circuits(study, lambda true, k, spread=spread: true * np.exp(spread * (k - 4))))
        for spread in (0, 0.1)
    )

    assert unsure.upper / unsure.lower > 1.5 * sure.upper / sure.lower
    assert unsure.lower < 0.41 < unsure.upper


@pytest.mark.parametrize("angle", [0.0, 0.3, 0.9])
def test_circuits_that_disagree_about_shape_leave_the_size_in_doubt(angle):
    signatures = np.zeros((2, 2, len(NAMES)))
    signatures[:, :, 0] = [[np.cos(angle), np.sin(angle)], [np.cos(angle), -np.sin(angle)]]

    comparison = Comparison(Targets.of(crossover(0, n_people=3)[0], NAMES), signatures)

    assert np.exp(-2 * comparison.size_doubt(np.arange(len(NAMES)) == 0)) == pytest.approx(np.cos(angle) ** 2)


def test_a_kind_does_not_win_for_the_size_of_effect_that_it_would_need(quick, monkeypatch):
    alike = SENSITIVITY.copy()
    alike[:, :2] = 4 * alike[:, 2:4]
    monkeypatch.setitem(globals(), "SENSITIVITY", alike)
    monkeypatch.setitem(globals(), "JITTER", 0.0)

    found = answer_with_hierarchy(*crossover(0, {"tau_gaba:left": 0.1, "tau_gaba:right": 0.1}))

    probability = found.models.set_index("model")["probability"]
    assert probability["tau_gaba"] == pytest.approx(probability["blockade"], rel=0.25)


def test_no_target_is_named_where_the_self_check_finds_it_unreliable(quick, monkeypatch):
    study = crossover(0, {"blockade:left": 0.41})
    trusting = inference.check_study
    assert answer_with_hierarchy(*study).target == "blockade"
    monkeypatch.setattr(
        inference, "check_study", lambda *arguments: trusting(*arguments).assign(reliability=0.5)
    )

    held = answer_with_hierarchy(*study)

    assert (held.winner, held.target, effect(held).lower) == ("blockade", None, 0)
    assert held.models["probability"].sum() == pytest.approx(1)


def test_kinds_that_look_alike_are_not_told_apart(monkeypatch):
    alike = SENSITIVITY.copy()
    alike[:, :2] = alike[:, 2:4]
    monkeypatch.setitem(globals(), "SENSITIVITY", alike)
    monkeypatch.setitem(globals(), "JITTER", 0.0)

    found = answer_with_hierarchy(*crossover(0, {"blockade:left": 0.41, "blockade:right": 0.41}))

    assert (found.p_any_change < 0.01, found.target) == (True, None)
    assert found.self_check.query("model == 'blockade'")["named"].max() == 0
    assert set(found.self_check.query("model == 'blockade'")["rival"]) == {"tau_gaba"}


def test_given_models_and_search_find_the_side():
    models = {"left": ("blockade:left",), "right": ("blockade:right",)}

    given = answer_with_hierarchy(*crossover(6, {"blockade:left": 0.41}, models=models))
    searched = answer_with_hierarchy(*crossover(6, {"blockade:left": 0.41}, search=True))

    assert given.models["model"].tolist()[:3] == ["nowhere", "left", "right"]
    assert given.target == "left"
    assert [effect(searched, name).presence > 0.5 for name in CANDIDATES] == [False, False, True, False]
    assert effect(searched).averaged == pytest.approx(0.41, abs=0.06)
