"""What a study found, in sentences. The first is the answer."""

from collections.abc import Iterator

import pandas as pd

from alzmodels.braak.explanation.hubs import POWER
from alzmodels.braak.explanation.importance import TOP
from alzmodels.braak.learning.models import COVARIATES, GLOBAL, LADDER, MODELS, REGIONS
from alzmodels.braak.options import ALL
from alzmodels.report.braak_ml.wording import (
    MODELS_IN_PROSE,
    Words,
    capital,
    group_label,
    interval,
    people_in,
    rho,
)
from alzmodels.report.numbers import listed, number
from alzmodels.studies.braak_ml.study import Study

_NEARLY_SURE = 0.9


def findings(study: Study) -> list[str]:
    words = Words(study.cohort.scans)
    sentences = [_answer(study, words), _ladder(study, words), *_hubs(study, words), _stages(study, words)]
    sentences += [_complexity(study, words), _other_sites(study, words), _groups(study, words)]
    if study.settings.method == "paper":
        sentences[0] = f"The rest is by the default method, on the same folds. {sentences[0]}"
        sentences = [*_published(study, words), *sentences]
    return list(filter(None, sentences))


def _answer(study: Study, words: Words) -> str:
    who = people_in(study.cohort.sample.people, study.cohort.group)
    beyond = f" beyond {words.covariates}" if words.covariates else ""
    claims = study.scores[study.scores["predicts"]]
    column, name = words.accuracy
    model = next((model for model in (REGIONS, *MODELS) if study.score(model)["predicts"]), None)
    found = interval(study.score(model or REGIONS), column, ".2f").replace("(", "(95% interval ")
    accuracy = f"held-out {name} is {found}"
    if words.covariates:
        accuracy += f", against {study.score(COVARIATES)[column]:.2f} without it"
    if model:
        how = "" if model == REGIONS else f", through {MODELS_IN_PROSE[model]}"
        answer = f"In {who}, {words.subject} predicts {words.outcome}{beyond}{how}: {accuracy}."
        if study.score(model)[f"{column}_lower"] <= max(study.score(rung)[column] for rung in LADDER[:2]):
            correlation = rho(study.score(model))
            answer += f" How well is uncertain: the claim rests on a rank correlation of {correlation}."
    elif len(claims):
        parts = listed([words.features(name) for name in claims["set"].unique()])
        answer = (
            f"In {who}, only a part of {words.subject} ({parts}) is shown to predict {words.outcome}{beyond}."
        )
    else:
        answer = f"In {who}, {words.subject} is not shown to predict {words.outcome}{beyond}: {accuracy}."
    named = study.hubs.named
    if len(named):
        sets = [_set_name(rows, words) + _doubt(rows) for _, rows in named.groupby("set")]
        shown = sets if len(sets) <= 3 else [*sets[:2], f"and {len(sets) - 2} more, listed below"]
        return f"{answer} What matters beyond the global level: {'; '.join(shown)}."
    if study.score(REGIONS)["adds"]:
        return f"{answer} Regions together add to the global level, but no single one can be named."
    return answer + " No single region is shown to add to the global level." * bool(study.hubs.p_value > 0)


def _set_name(rows: pd.DataFrame, words: Words) -> str:
    labels = [words.feature(name) for name in rows["feature"]]
    return labels[0] if len(labels) == 1 else f"one of {listed(labels, 'or')}"


def _doubt(rows: pd.DataFrame) -> str:
    chance = rows["probability"].sum()
    return f" (probability {chance:.0%})" if chance < _NEARLY_SURE else ""


def _ladder(study: Study, words: Words) -> str:
    column, name = words.accuracy
    level, regions = (interval(study.score(rung), f"{column}_gain", "+.3f") for rung in (GLOBAL, REGIONS))
    start = (
        f"{capital(words.covariates)} alone reach" if words.covariates else "A constant prediction reaches"
    )
    whole = study.score(REGIONS)
    slope = interval(whole, "calibration_slope", ".2f")
    return (
        f"{start} an {name} of {study.score(COVARIATES)[column]:.2f}. Over the best step before, the global "
        f"level gains {level}, and single regions {regions}. The whole prediction's root mean square error "
        f"is {interval(whole, 'rmse')}"
        + (f", and its calibration slope {slope}, where 1 is ideal" if slope else "")
        + ". Brackets hold 95% intervals."
    )


def _direction(effect: float, words: Words) -> str:
    classes, way = words.scans.classes, "lower" if effect < 0 else "higher"
    return f"a {way} chance of {words.event}" if classes else f"a {way} {words.outcome}"


def _hubs(study: Study, words: Words) -> Iterator[str]:
    for _, rows in study.hubs.named.groupby("set"):
        leader = rows.iloc[0]
        chances = listed([f"{min(chance, 0.99):.0%}" for chance in rows["probability"]])
        yield (
            f"{capital(_set_name(rows, words))} is a hub (probability {chances}). At the same global level, "
            f"a higher value{f' in {words.feature(leader.feature)}' * (len(rows) > 1)} goes with "
            f"{_direction(leader['z'], words)}: {interval(leader, 'effect')} for each standard deviation."
        )


def _stages(study: Study, words: Words) -> str:
    stages = study.hubs.stages
    if stages.empty:
        return ""
    found = [
        f"{words.features(row['set'])} goes with {_direction(row['z'], words)}, by {interval(row, 'effect')}"
        for _, row in stages[stages["matters"]].iterrows()
    ]
    if not found:
        return (
            f"None of {listed(list(map(words.features, stages['set'])))} is shown to matter beyond the "
            "global level."
        )
    return f"At the same global level, one standard deviation more in {', and in '.join(found)}."


def detectable(study: Study) -> str:
    """Say how large a single region's effect had to be for this study to find it."""
    hubs, words = study.hubs, Words(study.cohort.scans)
    if pd.isna(hubs.detectable_share):
        return "There are too few people or features to test single regions."
    return (
        f"This study had an {POWER:.0%} chance of finding a single region whose effect on {words.unit} is "
        f"{number(hubs.detectable_effect, '.2g')} for each standard deviation. That is "
        f"{hubs.detectable_share:.1%} of the variance that the covariates and the global level leave."
    )


def _complexity(study: Study, words: Words) -> str:
    if not study.scores["predicts"].any():
        return ""
    better = [model for model in ("svr", "ann") if study.score(model)["gain_over_ridge_lower"] > 0]
    if not better:
        return "Neither support vector regression nor the neural network is shown to beat the linear model."
    gains = [
        f"{interval(study.score(model), 'gain_over_ridge')} for {MODELS_IN_PROSE[model]}" for model in better
    ]
    return (
        f"The complexity earns something: the error in {words.unit} is below the linear model's by "
        f"{listed(gains)}."
    )


def _other_sites(study: Study, words: Words) -> str:
    if study.other_sites is None:
        return ""
    column, name = words.accuracy
    found = interval(study.other_sites.scores.set_index("model").loc[REGIONS], column, ".2f")
    return f"With each site left out of training in turn, {name} is {found}." if found else ""


def _groups(study: Study, words: Words) -> str:
    described = study.description
    if not described.cases or not (
        found := interval(described.differences.set_index("set").loc[ALL], "difference")
    ):
        return ""
    alike = f" of the same {words.covariates}" if words.covariates else ""
    unit = words.measure or ("z score" if study.cohort.sample.weights is None else "value")
    return (
        f"Over all regions, the mean {unit} in {group_label(described.cases)} less that in controls{alike} "
        f"is {found}."
    )


def _published(study: Study, words: Words) -> Iterator[str]:
    yield (
        f"By the paper's recipe, in {people_in(study.cohort.sample.people, study.cohort.group)}, the "
        f"network's predictions from {words.subject} have a rank correlation with {words.outcome} of "
        f"{rho(study.score('ann_paper'))}, beside {study.score('ann')['rho']:.2f} by the default method. "
        "The paper's score is optimistic: its learning rate is the best of 50 on the very predictions that "
        "are scored."
    )
    svr = rho(study.score("svr_paper"))
    yield f"The paper's support vector regression reaches a rank correlation of {svr}."
    if (ranking := study.importance.paper_ranking) and ranking.zero_share < 1:
        top = ranking.table.query("importance > 0")["feature"][:TOP]
        yield (
            f"The paper's LIME ranks {listed(list(map(words.feature, top)))} highest. That makes none of "
            "them a hub, as a ranking always has a top."
        )
