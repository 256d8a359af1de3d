"""The default group model on linear recordings, where every answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.hierarchy import Hierarchy
from alzmodels.dcm.group.inference import answer_with_hierarchy
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.questions import Question
from alzmodels.dcm.group.reduction import reduce

CANDIDATES = ("tau_gaba:left", "tau_gaba:right", "blockade:left", "blockade:right")
NAMES = (*CANDIDATES, *(f"intrinsic:{index}" for index in range(8)))
PRIOR = Gaussian(NAMES, np.linspace(-0.1, 0.1, 12), np.eye(12) / 64)
# Nine mixtures of the twelve parameters are seen, from sharply to barely.
SENSITIVITY = np.geomspace(200, 2, 9)[:, None] * np.random.default_rng(0).normal(size=(9, 12)) / 3


def record(parameters, rng, noise_sd=1.0):
    rows = SENSITIVITY * rng.lognormal(0, 0.1, SENSITIVITY.shape)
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


def test_effects_and_predictions_equal_one_joint_gaussian_in_an_unbalanced_design():
    rng = np.random.default_rng(1)
    people, kinds = np.array([0, 1, 0, 2, 2, 2, 3]), np.array([0, 0, 1])
    design, effect_sd = np.column_stack([np.ones(7), rng.normal(size=7)]), rng.uniform(1, 3, (2, 3))
    likelihoods = [Observations(rng.normal(size=(k, 3)), rng.normal(size=k)) for k in (3, 2, 1, 3, 0, 2, 3)]

    hierarchy = Hierarchy(likelihoods, people, design, effect_sd, kinds)

    between, within = np.exp(hierarchy.log_variances)[:, kinds]
    random = np.kron(people[:, None] == people, np.diag(between)) + np.kron(np.eye(7), np.diag(within))
    fixed = np.kron(design, np.eye(3)) * effect_sd.ravel()
    rows = block_diag(*(one.rows for one in likelihoods))
    values = np.concatenate([one.values for one in likelihoods])
    gain = np.linalg.solve(rows @ (random + fixed @ fixed.T) @ rows.T + np.eye(values.size), rows @ fixed).T
    mean, covariance = hierarchy.effects()
    np.testing.assert_allclose(mean, gain @ values, atol=1e-10)
    np.testing.assert_allclose(covariance, np.eye(6) - gain @ rows @ fixed, atol=1e-10)

    # The first recording, predicted from all the others' observations.
    others, cross = rows[3:], random[:3] @ rows[3:].T
    gain = np.linalg.solve(others @ random @ others.T + np.eye(len(others)), cross.T).T
    predicted, spread = hierarchy.predict(mean)[0]
    np.testing.assert_allclose(predicted, fixed[:3] @ mean + gain @ (values[3:] - others @ fixed @ mean))
    np.testing.assert_allclose(spread, random[:3, :3] - gain @ cross.T, atol=1e-12)


def test_the_spreads_of_people_and_sessions_are_recovered():
    spreads = answer_with_hierarchy(*crossover(0, n_people=150)).spreads.set_index("kind")

    assert spreads.loc["intrinsic", "person_sd"] == pytest.approx(1.0, rel=0.15)
    assert spreads.loc["intrinsic", "session_sd"] == pytest.approx(0.25, rel=0.15)


@pytest.mark.parametrize(
    "departure",
    [{}, {"n_people": 4}, {"responder_sd": 0.4}, {"noise_sd": 4.0}],
    ids=["as modelled", "four people", "people respond differently", "fits understate their noise"],
)
def test_with_no_effect_intervals_hold_zero_and_no_target_is_named(departure):
    answers = [answer_with_hierarchy(*crossover(seed, **departure)) for seed in range(60)]

    assert sum(effect(answer).lower * effect(answer).upper > 0 for answer in answers) <= 6
    assert sum(answer.target is not None for answer in answers) <= 3


@pytest.mark.parametrize("kind", ["blockade", "tau_gaba"])
def test_a_planted_effect_is_estimated_and_named(kind):
    answers = [answer_with_hierarchy(*crossover(seed, {f"{kind}:left": 0.41})) for seed in range(20)]

    assert [answer.winner for answer in answers] == [kind] * 20
    assert sum(answer.target == kind for answer in answers) >= 16
    means = pd.DataFrame(
        {name: effect(answer, name).estimate for name in CANDIDATES} for answer in answers
    ).mean()
    np.testing.assert_allclose(means, [0.41 * (name == f"{kind}:left") for name in CANDIDATES], atol=0.02)


def test_an_effect_outside_the_candidates_is_not_blamed_on_one():
    answers = [answer_with_hierarchy(*crossover(seed, {"intrinsic:0": 0.25})) for seed in range(20)]

    assert min(answer.elsewhere for answer in answers) > 0.95
    assert sum(answer.target is not None for answer in answers) <= 1


def test_the_unit_and_origin_of_a_covariate_change_only_the_unit_of_its_effect():
    question, prior, posteriors = crossover(3, {"blockade:left": 0.2})
    dose = question.design.assign(drug=question.design["drug"] * np.linspace(0.5, 1.5, 38))

    grams, milligrams = (
        answer_with_hierarchy(Question(design, question.people, ("drug",), CANDIDATES, {}), prior, posteriors)
        for design in (dose, dose.assign(drug=1000 * dose["drug"] + 70))
    )

    assert 1000 * effect(milligrams).estimate == pytest.approx(effect(grams).estimate)
    np.testing.assert_allclose(milligrams.models["log_evidence"], grams.models["log_evidence"], atol=1e-6)


def test_refitting_linear_recordings_changes_nothing():
    question, prior, posteriors = crossover(4, {"blockade:left": 0.41}, noise_sd=3.0)

    def refitter(priors):
        return [(new, reduce(prior, old, new)[1]) for new, old in zip(priors, posteriors, strict=True)]

    one_pass, refitted = (
        answer_with_hierarchy(question, prior, posteriors, each) for each in (None, refitter)
    )

    assert refitted.settled
    assert refitted.rounds == 2
    pd.testing.assert_frame_equal(refitted.effects, one_pass.effects, atol=1e-6)


def test_estimates_that_never_settle_name_no_target():
    question, prior, posteriors = crossover(5, {"blockade:left": 0.41})
    seeds = iter(range(100))

    def restless(priors):
        return [(prior, posterior) for posterior in crossover(next(seeds), {"blockade:left": 0.41})[2]]

    answer = answer_with_hierarchy(question, prior, posteriors, restless)

    assert (answer.winner, answer.settled, answer.target) == ("blockade", False, None)


def test_an_effect_that_only_the_refits_see_names_no_target():
    question, prior, posteriors = crossover(7)
    persuaded = [(prior, posterior) for posterior in crossover(7, {"blockade:left": 0.41})[2]]

    answer = answer_with_hierarchy(question, prior, posteriors, lambda priors: persuaded)

    assert answer.settled
    assert (answer.winner, answer.target) == ("nowhere", None)


def test_given_models_and_search_find_the_side():
    models = {"left": ("blockade:left",), "right": ("blockade:right",)}

    given = answer_with_hierarchy(*crossover(6, {"blockade:left": 0.41}, models=models))
    searched = answer_with_hierarchy(*crossover(6, {"blockade:left": 0.41}, search=True))

    assert given.models["model"].tolist() == ["nowhere", "left", "right"]
    assert given.target == "left"
    assert [effect(searched, name).presence > 0.5 for name in CANDIDATES] == [False, False, True, False]
    assert effect(searched).averaged == pytest.approx(0.41, abs=0.06)
