"""The findings of a study, and the checks on whether to trust them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from alzmodels.braak.explanation.importance import STEADY_SHARE, TOP
from alzmodels.braak.learning.models import BASELINE, MODELS
from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.confounding import explained_by
from alzmodels.braak.preparation.harmonise import MIN_LEVEL_ROWS, SITE
from alzmodels.report.braak_ml.wording import MODEL_NAMES, group_label, interval, rho
from alzmodels.report.document import Verdict
from alzmodels.report.numbers import listed
from alzmodels.studies.braak_ml.study import Study

_ENOUGH_PEOPLE = 100
_SAME_THING_RHO = 0.9
_WILD_RANGES = 5  # a value this many 5-95% ranges outside the middle of its column is probably a slip
_MANY_MISSING = 0.05
_ENTANGLED_SHARE = 0.2
_MANY_UNADJUSTED = 0.1


def findings(study: Study) -> Iterator[str]:
    sample, target, scores = study.cohort.sample, study.cohort.scans.target, study.scores
    who = f"{sample.people} people ({group_label(study.cohort.group)})"
    claims = [
        MODEL_NAMES[model] + f" (sets {listed(list(sets))})" * (len(sample.sets) > 1)
        for model in MODELS
        if len(sets := scores["set"][scores["predicts"] & scores["model"].eq(model)])
    ]
    if claims:
        yield f"In {who}, {target} is predicted in held-out people by: {'; '.join(claims)}."
    else:
        yield f"In {who}, no model is shown to predict {target}. That is not proof that nothing could."
    rhos = ", ".join(f"{MODEL_NAMES[model]} {rho(study.score(model))}" for model in MODELS)
    errors = ", ".join(f"{MODEL_NAMES[model]} {study.score(model)['mae']:.3g}" for model in MODELS)
    yield (
        f"From all {len(sample.names)} features, held-out Spearman rho (95% interval): {rhos}. Mean absolute "
        f"error: {errors}, against {study.score(BASELINE)['mae']:.3g} for the training mean."
    )
    if claims:
        yield _complexity(study)
    yield _hubs(study)
    if study.settings.method == "paper":
        yield (
            f"By the paper's recipe the network's rho is {study.score('ann_paper')['rho']:.2f}, beside "
            f"{study.score('ann')['rho']:.2f} by the default. The paper's score is optimistic: its learning "
            "rate is the best of 50 on the very predictions that are scored. The findings above are the "
            "default's."
        )


def _complexity(study: Study) -> str:
    better = [model for model in ("svr", "ann") if study.score(model)["gain_over_ridge_lower"] > 0]
    if not better:
        return "Neither SVR nor the network is shown to err less than ridge regression."
    gains = (f"{MODEL_NAMES[model]} by {interval(study.score(model), 'gain_over_ridge')}" for model in better)
    return f"The complexity earns something. Mean absolute error is below ridge's: {'; '.join(gains)}."


def _hubs(study: Study) -> str:
    if study.importance.hubs:
        return (
            f"Hubs: {listed(list(study.importance.hubs))}. Each is in LIME's top {TOP} in at least "
            f"{STEADY_SHARE:.0%} of the fitted networks, and held-out error rises without it. A hub matters "
            "to the prediction, which does not make it a cause."
        )
    if not study.score("ann")["predicts"]:
        return "No hub can be named: the network that LIME explains is not shown to predict."
    if study.importance.ranking.table["top_share"].max() < STEADY_SHARE:
        return f"No hub can be named: the ranking is unstable, with no feature steadily in LIME's top {TOP}."
    return "No hub can be named: held-out permutation does not confirm the features that LIME ranks first."


def verdicts(study: Study) -> Iterator[Verdict]:
    people, ranking, published = (
        study.cohort.sample.people,
        study.importance.ranking,
        study.importance.paper_ranking,
    )
    small = "A real effect is easily missed, and LIME's ranking is unreliable, below about 100."
    yield _check("Enough people", people >= _ENOUGH_PEOPLE, f"{people} are modelled.", small)
    yield _folds(study)
    yield from _confounding(study)
    yield from _data_checks(study)
    if len(ranking.table) > TOP:
        yield _check(
            "LIME's ranking is stable",
            ranking.table["top_share"].max() >= STEADY_SHARE,
            f"The steadiest feature is in the top {TOP} in {ranking.table['top_share'].max():.0%} of the "
            f"networks. Two networks' whole rankings correlate at {ranking.agreement:.2f} on average.",
        )
    for name, found in (("LIME", ranking), ("The paper's LIME", published)):
        # The default's ridge gives zeros only for a constant network, so its passing is not news.
        if found and (found is published or found.zero_share):
            detail = f"{found.zero_share:.0%} of {found.explanations} explanations have every weight at zero."
            check = _check(f"{name} explains something", not found.zero_share, detail)
            yield replace(check, status="fail") if found.zero_share > 0.5 else check
    if published:
        detail = "The paper's learning rate is chosen on the test predictions, which rewards even pure noise."
        yield Verdict("Selection is kept apart from testing", "caution", detail)


def _check(name: str, passed: bool, detail: str, advice: str = "") -> Verdict:
    return Verdict(name, "pass", detail) if passed else Verdict(name, "caution", f"{detail} {advice}".strip())


def _folds(study: Study) -> Verdict:
    sample, column = study.cohort.sample, study.cohort.scans.id_column
    repeats = int(np.sum(np.bincount(sample.person) > 1))
    source = f"People are told apart by the column '{column}'" if column else "No column names the person"
    detail = f"{source}; {repeats} have several scans, which stay in one fold."
    advice = "Rows with identical features count as one person. If others repeat, set `columns.id`."
    return _check("A person's scans can be kept in one fold", column is not None, detail, advice)


def _confounding(study: Study) -> Iterator[Verdict]:
    cohort, sample = study.cohort, study.cohort.sample
    ignored = [name for name in cohort.scans.details if name not in {*sample.covariates, "education"}]
    if len(sample.covariates.columns):
        share = np.var(explained_by(sample.covariates, sample.target)) / np.var(sample.target)
        detail = (
            f"Adjusted for {listed(list(sample.covariates))}, which by themselves fit {share:.0%} of the "
            "outcome's variance. The models do not predict that part, so it counts in their errors and "
            "lowers their rho."
        )
    else:
        detail = "Nothing is adjusted for, so site or age may pass for prediction."
    advice = f"Recorded but not adjusted for: {listed(ignored)}. " if ignored else ""
    gaps = sample.covariates.isna().mean()
    if patchy := [f"{name} ({share:.0%})" for name, share in gaps.items() if share >= _MANY_UNADJUSTED]:
        advice += f"Missing in many scans, which are then not adjusted for it: {listed(patchy)}."
    yield _check(
        "Covariates cannot pass for prediction",
        not advice and sample.covariates.shape[1] > 0,
        detail,
        advice,
    )
    if SITE in sample.covariates:
        sizes = sample.covariates[SITE].map(sample.covariates[SITE].value_counts())
        unadjusted = np.mean(~(sizes > MIN_LEVEL_ROWS))
        detail = f"{unadjusted:.0%} of scans have no site, or one of {MIN_LEVEL_ROWS} scans or fewer."
        advice = "Their sites' effects cannot be removed. Merge small sites, for instance by scanner model."
        yield _check("Each site is large enough to adjust for", unadjusted < _MANY_UNADJUSTED, detail, advice)
    if (cases := study.description.cases) and len(sample.covariates.columns):
        everyone = cohort.described
        ill = np.asarray(everyone.group == cases, float)
        share = np.var(explained_by(everyone.covariates, ill)) / np.var(ill)
        detail = f"The covariates fit {share:.0%} of the variance of who is in which group."
        advice = "Adjusting for them removes about as much of any true difference between the groups."
        yield _check("The groups are comparable", share < _ENTANGLED_SHARE, detail, advice)
    if cohort.group == ALL and "diagnosis" in sample.confounders:
        detail = (
            "Diagnostic groups are pooled, so rho includes the difference between them. A model is said to "
            "predict only if it also does so within groups; see the partial rho. Set `group` to model one."
        )
        yield Verdict("Diagnosis cannot pass for prediction", "caution", detail)


def _data_checks(study: Study) -> Iterator[Verdict]:
    sample, table = study.cohort.sample, study.importance.ranking.table
    closest = table.loc[table["correlation"].abs().idxmax()]
    yield _check(
        "No feature is the outcome in disguise",
        abs(closest["correlation"]) < _SAME_THING_RHO,
        f"The closest, {closest['feature']}, correlates with it at {closest['correlation']:.2f}.",
        "If it measures the same thing, leave it out with `features`.",
    )
    values = pd.DataFrame(
        np.column_stack([sample.features, sample.target]), columns=[*sample.names, "the outcome"]
    )
    low, high = values.quantile(0.05), values.quantile(0.95)
    wild = ((values - values.median()).abs() > _WILD_RANGES * (high - low)).any() & (high > low)
    missing = np.isnan(sample.features).mean()
    yield _check(
        "The values look whole",
        not wild.any() and missing < _MANY_MISSING,
        f"{missing:.1%} of the features' values are missing, and are filled from training rows.",
        f"Look for slips in {listed(list(values.columns[wild][:10]))}: some values are extreme."
        * bool(wild.any()),
    )
