"""The `default` method's answer: did anything change, where, and by how much."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.observations import Observations
from alzmodels.dcm.group.questions import NOWHERE, SIGNIFICANCE, Answer, Question
from alzmodels.dcm.group.scores import Scores
from alzmodels.dcm.group.self_check import RELIABLE, check_study
from alzmodels.dcm.group.sizes import Sizes, adjusted_effects, recording_estimates
from alzmodels.dcm.group.strata import Piece, split, with_sizes
from alzmodels.dcm.group.targets import Comparison, Targets
from alzmodels.parallel import task_seed

N_SHUFFLES = 1999


def answer_with_hierarchy(
    question: Question, prior: Gaussian, posteriors: Sequence[Gaussian], seed: int = 0
) -> Answer:
    """Answer a question from finished fits, such as SPM's, over all their free parameters."""
    rows = np.arange(len(posteriors))
    return answer(
        question, Observations.from_posteriors(prior, posteriors, question.people, rows), rows, seed
    )


def answer(question: Question, observations: Observations, rows: np.ndarray, seed: int = 0) -> Answer:
    """Answer a question about the recordings at the manifest positions ``rows``."""
    prior, rng = observations.prior, np.random.default_rng(task_seed(seed, "shuffles"))
    design, spans = _standardise(question.design)
    tested, pieces = list(question.tested), split(observations, rows)
    origin = (observations.centre - prior.mean) / prior.sd
    is_of_mean = design.columns[0] in tested
    of_question = _from_prior_mean(pieces, origin) if is_of_mean else with_sizes(pieces, observations)
    scores = Scores(of_question, design[tested].to_numpy(), design.drop(columns=tested).to_numpy())
    targets = Targets.of(question, prior.names)
    comparison = Comparison(targets, scores.signatures)

    shuffled = scores.under(scores.shuffles(N_SHUFFLES, rng), scores.pulls)
    statistics = comparison.change(np.vstack([scores.observed, shuffled]))
    p_any_change = float(np.mean(statistics >= statistics[0] - 1e-6 * (1 + abs(statistics[0]))))

    sizes = Sizes(question, prior, comparison, scores.observed, spans[tested].to_numpy())
    models = _models(targets, comparison, scores.observed, p_any_change)
    likeliest = sizes.mean * (models["probability"].to_numpy()[1:] @ targets.acts)
    check = check_study(scores, targets, likeliest, rng)
    best = 1 + int(models["probability"][1:].argmax())
    ceiling = 1 - models["probability"][0]
    if check.groupby("model")["reliability"].first()[models["model"][best]] < RELIABLE:
        models, ceiling = _held_back(models, best), min(ceiling, RELIABLE)

    probability = models["probability"].to_numpy()[1:]
    shown = np.isin(prior.names, question.candidates)
    if p_any_change < SIGNIFICANCE:
        shown |= targets.acts[best - 1]
        if observations.relative_sensitivity:
            sizes.measure_from_reference(targets.acts[best - 1], observations.relative_sensitivity)
    others, fitted = adjusted_effects(question, pieces, design, spans, prior, origin, likeliest)
    within, between = (
        next((piece.spread for piece in pieces if piece.is_within == side), np.nan) for side in (True, False)
    )
    unit = dict(zip(targets.names, targets.acts @ prior.sd / targets.acts.sum(axis=1), strict=True))
    return Answer(
        effects=pd.concat([others, sizes.by_parameter(shown, ceiling)], ignore_index=True),
        models=models,
        spreads=pd.DataFrame({"kind": ["all"], "person_sd": np.sqrt(between), "session_sd": np.sqrt(within)}),
        recordings=recording_estimates(question, pieces, fitted, observations),
        elsewhere=float(probability[~targets.is_candidate].sum()) if not targets.is_candidate.all() else None,
        p_any_change=p_any_change,
        common=sizes.by_kind(ceiling),
        self_check=check.assign(size=check["size"] * check["model"].map(unit) / spans[tested[0]]),
    )


def _standardise(design: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Centre each covariate and divide it by its span, so that priors do not depend on its unit.

    The span of a two-valued covariate is its range, and of any other two SDs.
    """
    design = design.astype(float)
    spans = (design.max() - design.min()).where(design.nunique() == 2, 2 * design.std(ddof=0))
    centres = design.mean()
    spans.iloc[0], centres.iloc[0] = 1.0, 0.0
    return (design - centres) / spans, spans


def _from_prior_mean(pieces: Sequence[Piece], origin: np.ndarray) -> list[Piece]:
    return [replace(one, values=one.values + one.weights.sum() * one.signature @ origin) for one in pieces]


def _models(
    targets: Targets, comparison: Comparison, observed: np.ndarray, p_any_change: float
) -> pd.DataFrame:
    """Tabulate the models. No change keeps at least the permutation test's p, which assumes far less."""
    odds = comparison.log_odds(observed[None])[0]
    forms = [targets.model_of == model for model in range(len(targets.names))]
    by_model = np.array([logsumexp(odds[own]) for own in forms])
    evidence = np.append(0.0, by_model - [logsumexp(targets.log_prior[own]) for own in forms])
    nowhere = max(float(expit(-logsumexp(odds))), p_any_change)
    probability = np.append(nowhere, (1 - nowhere) * np.exp(by_model - logsumexp(by_model)))
    return pd.DataFrame(
        {
            "model": [NOWHERE, *targets.names],
            "log_evidence": evidence - evidence.max(),
            "probability": probability,
        }
    )


def _held_back(models: pd.DataFrame, best: int) -> pd.DataFrame:
    """Give whatever probability a model has above `RELIABLE` to its rivals, as the study cannot name it."""
    probability = models["probability"].to_numpy(copy=True)
    excess = max(probability[best] - RELIABLE, 0.0)
    rivals = np.delete(np.arange(len(models)), [0, best]) if len(models) > 2 else [0]
    probability[rivals] += excess * softmax(models["log_evidence"].to_numpy()[rivals])
    probability[best] -= excess
    return models.assign(probability=probability)
