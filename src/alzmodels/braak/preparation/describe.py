"""The cohort before any model: demographics, group differences, and correlations with the outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, stats
from statsmodels.regression.linear_model import OLS

from alzmodels.braak.evaluation.resampling import Bootstrap, Estimate
from alzmodels.braak.evaluation.scores import false_discovery_rates, interval_columns
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.cohort import Cohort
from alzmodels.braak.preparation.confounding import flexible_design
from alzmodels.braak.preparation.demographics import EVERYONE, tabulate_people
from alzmodels.braak.preparation.harmonise import adjust_keeping_groups, fit_harmoniser
from alzmodels.braak.preparation.sample import Sample
from alzmodels.cohorts.diagnoses import CONTROL, MCI
from alzmodels.parallel import task_seed
from alzmodels.privacy import SMALLEST_GROUP

_LEAST_OVERLAP = 1e-6


@dataclass(frozen=True)
class Description:
    """Statistics on each person's first scan, with the features adjusted for the covariates.

    Attributes
    ----------
    people
        One row per person, without identifiers: ``group`` and ``target``.
    means
        For the same rows, the mean of each set's features; of their z scores, unless they share a unit.
    group_means
        The same, adjusted with diagnosis in the model, so that the groups' difference is all there.
    cases
        The group that is compared with the controls, where there is one.
    differences
        Per ``set``, the mean ``difference`` between a case and a control with the same covariates. It is
        NaN where the covariates tell the groups apart wholly.
    paper_differences
        With ``method="paper"``: Mann-Whitney's test and the median difference, adjusted blind to diagnosis.
    correlations
        Per ``set`` and ``among``, Spearman's ``rho`` with the outcome.
    """

    people: pd.DataFrame
    means: pd.DataFrame
    cases: str | None
    demographics: pd.DataFrame
    differences: pd.DataFrame
    correlations: pd.DataFrame
    group_means: pd.DataFrame
    paper_differences: pd.DataFrame


def describe(cohort: Cohort, options: LearningOptions) -> Description:
    """Compare the groups and correlate each set with the outcome. FDR is over the sets of each test."""
    # The tests need independent rows. Someone who was once a control counts in the modelled group.
    order = np.argsort(~cohort.modelled, kind="stable")
    first = order[np.unique(cohort.described.person[order], return_index=True)[1]]
    sample = cohort.described[first]
    harmoniser = fit_harmoniser(sample.features, sample.covariates, options.harmonisation)
    # Both kinds of mean have the same z scale, where the features need one.
    centre, sd = (harmoniser.mean, harmoniser.sd) if sample.weights is None else (0, 1)
    means = _set_means(sample, (harmoniser.adjust(sample.features, sample.covariates) - centre) / sd)
    people = pd.DataFrame(
        {"group": EVERYONE if sample.group is None else sample.group, "target": sample.target}
    )
    cases = _cases(people["group"], cohort.group)
    populations = {EVERYONE: np.ones(len(people), bool)}
    if (within := cases or cohort.group) != ALL and not people["group"].eq(within).all():
        populations[within] = people["group"].eq(within).to_numpy()
    correlations = [
        _correlations(means[rows], sample.target[rows], task_seed(options.seed, "describe")).assign(
            among=name
        )
        for name, rows in populations.items()
        if name == EVERYONE or np.ptp(sample.target[rows]) > 0
    ]
    details = cohort.scans.details.loc[cohort.rows[first]].reset_index(drop=True)
    classes = cohort.scans.classes
    details[cohort.scans.target] = np.array(classes)[sample.target.astype(int)] if classes else sample.target
    group_means, differences, published = means, pd.DataFrame(), pd.DataFrame()
    if cases:
        groups = people["group"].to_numpy(str)
        adjusted = adjust_keeping_groups(sample.features, sample.covariates, groups, options.harmonisation)
        group_means = _set_means(sample, (adjusted - centre) / sd)
        compared = np.isin(groups, (cases, CONTROL))
        differences = _differences(
            group_means[compared], groups[compared] == cases, sample.covariates[compared]
        )
        if options.method == "paper":
            published = _published_differences(means, people["group"], cases)
    demographics = tabulate_people(details, people["group"], (CONTROL, cases) if cases else ())
    correlated = pd.concat(correlations, ignore_index=True)
    return Description(people, means, cases, demographics, differences, correlated, group_means, published)


def _set_means(sample: Sample, values: np.ndarray) -> pd.DataFrame:
    weights = np.ones(values.shape[1]) if sample.weights is None else sample.weights
    return pd.DataFrame(
        {
            name: np.average(values[:, part], axis=1, weights=weights[part])
            for name, part in sample.sets.items()
        }
    )


def _cases(groups: pd.Series, modelled: str) -> str | None:
    counts = groups[groups.ne("")].value_counts()
    large = [str(name) for name in counts.index[counts >= SMALLEST_GROUP]]
    others = [name for name in large if name != CONTROL]
    preferred = [name for name in (modelled, MCI) if name in others] or others
    return preferred[0] if CONTROL in large and preferred else None


def _differences(means: pd.DataFrame, ill: np.ndarray, covariates: pd.DataFrame) -> pd.DataFrame:
    """Regress each mean on diagnosis and the covariates, with errors that allow unequal variances (HC3)."""
    basis = linalg.orth(flexible_design(covariates))
    estimable = np.var(ill - basis @ (basis.T @ ill)) > _LEAST_OVERLAP
    rows = []
    for name, values in means.items():
        found = Estimate(np.nan, np.nan, np.nan, np.nan)
        if estimable:
            design = np.column_stack([ill, basis])
            # Someone who is fitted exactly says nothing, and would make HC3 divide by zero.
            telling = np.sum(linalg.orth(design) ** 2, axis=1) < 1 - _LEAST_OVERLAP
            design = np.column_stack([ill[telling], linalg.orth(basis[telling])])
            fit = OLS(values.to_numpy()[telling], design).fit(cov_type="HC3", use_t=True)
            lower, upper = fit.conf_int()[0]
            found = Estimate(fit.params[0], lower, upper, fit.pvalues[0])
        rows.append({"set": name, **interval_columns("difference", found), "p_value": found.p_value})
    return _with_fdr(rows)


def _published_differences(means: pd.DataFrame, groups: pd.Series, cases: str) -> pd.DataFrame:
    rows = []
    for name, values in means.items():
        ill, well = values[groups == cases].to_numpy(), values[groups == CONTROL].to_numpy()
        test = stats.mannwhitneyu(ill, well)
        # Hodges and Lehmann's interval: the shifts that the test would not reject.
        reach = stats.norm.ppf(0.975) * np.sqrt((len(ill) + len(well) + 1) / (12 * len(ill) * len(well)))
        middle, lower, upper = np.quantile(ill[:, None] - well, [0.5, 0.5 - reach, 0.5 + reach])
        shift = {"difference": middle, "difference_lower": lower, "difference_upper": upper}
        rows.append({"set": name, **shift, "u": test.statistic, "p_value": test.pvalue})
    return _with_fdr(rows)


def _correlations(means: pd.DataFrame, target: np.ndarray, seed: int) -> pd.DataFrame:
    bootstrap, rows = Bootstrap(np.arange(len(target)), seed, widening=1), []
    for name, column in means.items():
        values = column.to_numpy()
        p_value = stats.spearmanr(values, target).pvalue if np.ptp(values) and np.ptp(target) else 1.0
        rho = interval_columns("rho", bootstrap.spearman(values, target))
        rows.append({"set": name, "people": len(target), **rho, "p_value": p_value})
    return _with_fdr(rows)


def _with_fdr(rows: list[dict[str, object]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.assign(fdr_p=false_discovery_rates(frame["p_value"]))
