"""The cohort before any model: demographics, group differences, and correlations with the outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from alzmodels.braak.evaluation.resampling import Bootstrap
from alzmodels.braak.evaluation.scores import false_discovery_rates, interval_columns
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.cohort import Cohort
from alzmodels.braak.preparation.harmonise import SITE, fit_harmoniser
from alzmodels.cohorts.diagnoses import CONTROL, MCI
from alzmodels.parallel import task_seed

EVERYONE = "everyone"
_MIN_GROUP = 5


@dataclass(frozen=True)
class Description:
    """Statistics on each person's first scan, with the features adjusted for the covariates.

    Attributes
    ----------
    people
        One row per person, without identifiers: ``group`` and ``target``.
    means
        For the same rows, the mean of each set's features; of their z scores, unless they are regions.
    cases
        The group that is compared with the controls, where there is one.
    differences
        Per ``set``, Mann-Whitney's test, and the median ``difference`` between a case and a control.
    correlations
        Per ``set`` and ``among``, Spearman's ``rho`` with the outcome.
    """

    people: pd.DataFrame
    means: pd.DataFrame
    cases: str | None
    demographics: pd.DataFrame
    differences: pd.DataFrame
    correlations: pd.DataFrame


def describe(cohort: Cohort, options: LearningOptions) -> Description:
    """Compare the groups and correlate each set with the outcome. FDR is over the sets of each test."""
    # The tests need independent rows. Someone who was once a control counts in the modelled group.
    order = np.argsort(~cohort.modelled, kind="stable")
    first = order[np.unique(cohort.described.person[order], return_index=True)[1]]
    sample, features = cohort.described[first], cohort.scans.features
    harmoniser = fit_harmoniser(sample.features, sample.covariates, options.harmonisation)
    scale = harmoniser.standardise if features.measure is None else harmoniser.adjust
    values = scale(sample.features, sample.covariates)
    weights = np.array([features.volumes.get(name, 1.0) for name in sample.names])
    means = pd.DataFrame(
        {
            name: np.average(values[:, part], axis=1, weights=weights[part])
            for name, part in sample.sets.items()
        }
    )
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
    ]
    details = cohort.scans.details.loc[cohort.rows[first]].reset_index(drop=True)
    return Description(
        people,
        means,
        cases,
        _demographics(details.assign(**{cohort.scans.target: sample.target}), people["group"], cases),
        _differences(means, people["group"], cases) if cases else pd.DataFrame(),
        pd.concat(correlations, ignore_index=True),
    )


def _cases(groups: pd.Series, modelled: str) -> str | None:
    counts = groups[groups.ne("")].value_counts()
    large = [str(name) for name in counts.index[counts >= _MIN_GROUP]]
    others = [name for name in large if name != CONTROL]
    preferred = [name for name in (modelled, MCI) if name in others] or others
    return preferred[0] if CONTROL in large and preferred else None


def _differences(means: pd.DataFrame, groups: pd.Series, cases: str) -> pd.DataFrame:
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


def _demographics(details: pd.DataFrame, groups: pd.Series, cases: str | None) -> pd.DataFrame:
    """Return the paper's Table 1, as text. Its p-values are Mann-Whitney's, or chi-squared for counts."""
    parts = {name: details[groups == name] for name in (CONTROL, cases)} if cases else {}
    parts[EVERYONE] = details
    rows: list[dict[str, object]] = [{"measure": "people"} | {str(n): str(len(p)) for n, p in parts.items()}]
    for name, column in details.items():
        known = {str(group): part[name].dropna() for group, part in parts.items()}
        compared = [values for group, values in known.items() if group != EVERYONE and len(values)]
        testable = len(compared) == 2 and pd.concat(compared).nunique() > 1
        if pd.api.types.is_numeric_dtype(column):
            label = f"{name}, mean (SD)"
            cells = {group: f"{values.mean():.4g} ({values.std():.3g})" for group, values in known.items()}
            p_value = stats.mannwhitneyu(*compared).pvalue if testable else np.nan
        else:
            levels = sorted(column.dropna().unique())
            counts = {
                group: values.value_counts().reindex(levels, fill_value=0) for group, values in known.items()
            }
            listed = len(levels) <= 6 and name != SITE
            label = f"{name}: {' / '.join(levels)}" if listed else f"{name}, number of"
            cells = {g: " / ".join(map(str, n)) if listed else str(n.gt(0).sum()) for g, n in counts.items()}
            table = (
                pd.concat([values.value_counts() for values in compared], axis=1).fillna(0)
                if testable
                else None
            )
            p_value = np.nan if table is None else stats.chi2_contingency(table).pvalue
        rows.append({"measure": label, **cells} | ({"p": p_value} if cases else {}))
    return pd.DataFrame(rows)
