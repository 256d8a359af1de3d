"""The checks on whether to trust a study's findings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from alzmodels.braak.learning.models import REGIONS
from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.confounding import explained_by
from alzmodels.braak.preparation.harmonise import MIN_LEVEL_ROWS, SITE
from alzmodels.plurals import counted
from alzmodels.report.braak_ml.wording import Words, interval
from alzmodels.report.document import Verdict
from alzmodels.report.numbers import listed
from alzmodels.studies.braak_ml.study import Study

_ENOUGH_PEOPLE = 100
_SAME_THING_RHO = 0.9
_WILD_RANGES = 5  # a value this many 5-95% ranges outside the middle of its column is probably a slip
_MANY_MISSING = 0.05
_ENTANGLED_SHARE = 0.7
_MANY_UNADJUSTED = 0.1


def verdicts(study: Study) -> Iterator[Verdict]:
    people, ranking, published = (
        study.cohort.sample.people,
        study.importance.ranking,
        study.importance.paper_ranking,
    )
    small = "Below about 100, a real effect is easily missed and hubs are seldom found."
    yield _check("There are enough people", people >= _ENOUGH_PEOPLE, f"{people:,} are modelled.", small)
    yield _folds(study)
    yield from _confounding(study)
    yield from _data_checks(study)
    yield from _other_sites(study)
    for name, found in (("LIME", ranking), ("The paper's LIME", published)):
        # The default's ridge gives zeros only for a constant network, so its passing is not news.
        if found and (found is published or found.zero_share):
            detail = f"{found.zero_share:.0%} of {found.explanations} explanations have every weight at zero."
            check = _check(f"{name} gives each person an explanation", not found.zero_share, detail)
            yield replace(check, status="fail") if found.zero_share > 0.5 else check
    if published:
        detail = "The paper's learning rate is chosen on the test predictions, which rewards even pure noise."
        yield Verdict("Selection is kept apart from testing", "caution", detail)


def _check(name: str, passed: bool, detail: str, advice: str = "") -> Verdict:
    return Verdict(name, "pass", detail) if passed else Verdict(name, "caution", f"{detail} {advice}".strip())


def _folds(study: Study) -> Verdict:
    cohort, column = study.cohort, study.cohort.scans.id_column
    repeats = int(np.sum(np.bincount(cohort.sample.person) > 1))
    source = f"People are told apart by the column '{column}'" if column else "No column names the person"
    detail = f"{source}. People with several modelled scans: {repeats}."
    advice = "If scans repeat, name the column of people with the setting `columns.id`."
    if cohort.merged:
        detail += (
            f" Scans under different identifiers are so alike that they count as one person's, which leaves "
            f"{counted(cohort.merged, 'person', 'people')} fewer."
        )
        advice = (
            "Less alike repeats would be missed, so name the column of people with the setting `columns.id`."
        )
    return _check(
        "A person's scans stay in one fold", column is not None and not cohort.merged, detail, advice
    )


def _confounding(study: Study) -> Iterator[Verdict]:
    cohort, sample = study.cohort, study.cohort.sample
    ignored = [name for name in cohort.scans.details if name not in {*sample.covariates, "education"}]
    if len(sample.covariates.columns):
        detail = f"Every model is judged against, and includes, {Words(cohort.scans).covariates}."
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
        advice = (
            "Few cases and controls are alike in them, so the groups' difference is uncertain or unknown."
        )
        yield _check(
            "Cases and controls overlap in their covariates", share < _ENTANGLED_SHARE, detail, advice
        )
    if cohort.group == ALL and "diagnosis" in sample.confounders:
        detail = (
            "Diagnostic groups are pooled, so the accuracy includes the difference between them. Prediction "
            "and hubs are claimed only where they also hold within groups. Set `group` to model one."
        )
        yield Verdict("Diagnosis cannot pass for prediction", "caution", detail)


def _other_sites(study: Study) -> Iterator[Verdict]:
    """Compare the whole prediction at sites that trained the model with that at sites that did not."""
    if study.other_sites is None or not study.score(REGIONS)["predicts"]:
        return
    column, name = Words(study.cohort.scans).accuracy
    here, elsewhere = study.score(REGIONS), study.other_sites.scores.set_index("model").loc[REGIONS]
    if column in elsewhere:
        holds = not elsewhere[f"{column}_upper"] < here[f"{column}_lower"]
        there, known = (interval(row, column, ".2f") for row in (elsewhere, here))
        yield _check(
            "The accuracy holds at a site that was left out",
            holds,
            f"{name} is {there} there, against {known} at known sites." + " No loss is shown." * holds,
            "Do not expect this study's accuracy at a new site. The sites may differ in the outcome itself.",
        )


def _data_checks(study: Study) -> Iterator[Verdict]:
    sample, table = study.cohort.sample, study.importance.ranking.table
    words = Words(study.cohort.scans)
    closest = table.loc[table["correlation"].abs().idxmax()]
    yield _check(
        "No feature is the outcome in disguise",
        abs(closest["correlation"]) < _SAME_THING_RHO,
        f"The closest, {words.feature(closest['feature'])}, correlates with it at "
        f"{closest['correlation']:.2f}.",
        "If it measures the same thing, leave it out with `features`.",
    )
    values = pd.DataFrame(
        np.column_stack([sample.features, sample.target]),
        columns=[*map(words.feature, sample.names), "the outcome"],
    )
    low, high = values.quantile(0.05), values.quantile(0.95)
    wild = ((values - values.median()).abs() > _WILD_RANGES * (high - low)).any() & (high > low)
    missing = np.isnan(sample.features).mean()
    yield _check(
        "The values look whole",
        not wild.any() and missing < _MANY_MISSING,
        f"{missing:.1%} of the features' values are missing, and are filled from the scan's other features."
        if missing
        else "No feature's value is missing.",
        f"Look for slips in {listed(list(values.columns[wild][:10]))}: some values are extreme."
        * bool(wild.any()),
    )
