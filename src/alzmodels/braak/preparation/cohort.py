"""From scans to the cohort that is analysed: who is in it, with which features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.harmonise import Coding
from alzmodels.braak.preparation.sample import Sample
from alzmodels.braak.reading.scans import Scans, exclude
from alzmodels.cohorts.diagnoses import CONTROL, MCI, group_name
from alzmodels.errors import InputError, suggest

MIN_PEOPLE = 20
MAX_MISSING_SHARE = 0.3
"""A feature is dropped when more of the modelled scans lack it."""

_MIN_UNUSUAL_TARGETS = 5
_COPY_RHO = 0.995
_MIN_DISTINCT_TO_MATCH = 5  # two rows that share this many different values are one scan, not chance


@dataclass(frozen=True)
class Cohort:
    """The modelled group and its controls.

    Attributes
    ----------
    excluded
        For each scan, in the order of ``scans``, why it is in neither; else an empty string.
    rows
        The regional table's row behind each row of ``described``, by person and then time.
    described
        Every scan that is not excluded.
    modelled : (rows,) of bool
    group
        The group that is modelled.
    dropped
        The features that were left out, and why.
    """

    scans: Scans
    excluded: list[str]
    rows: np.ndarray
    described: Sample
    modelled: np.ndarray
    group: str
    dropped: dict[str, str]

    @property
    def sample(self) -> Sample:
        """The scans that the models learn from and are tested on."""
        return self.described[self.modelled]


def form_cohort(scans: Scans) -> Cohort:
    """Apply the study's exclusions, and refuse a cohort from which nothing can be learnt."""
    records, options = scans.records, scans.options
    group = _choose_group(scans)
    chosen = records["group"].eq(group) | (group == ALL)
    excluded = exclude(
        records["excluded"],
        {
            f"no {scans.target} {scans.matched or 'recorded'}": records["target"].isna(),
            "a diagnosis other than Alzheimer's disease": records["other_cause"],
            "no diagnosis for the scan": ~chosen & records["group"].eq(""),
            "in neither the modelled group nor the controls": ~chosen & records["group"].ne(CONTROL),
            "no feature recorded": scans.features.values.isna().all(axis=1),
        },
    )
    _check_size(scans, excluded, chosen, group)
    dropped = _useless_features(scans, chosen & excluded.eq(""))
    values = scans.features.values.drop(columns=list(dropped))
    if values.empty:
        raise InputError(
            f"{options.data}: every feature is {' or '.join(sorted({*dropped.values()}))}. Check `features`."
        )
    excluded = exclude(excluded, {"more than half of the features missing": values.isna().mean(axis=1) > 0.5})
    _check_size(scans, excluded, chosen, group)
    kept = records[excluded.eq("")].sort_values(["person", "day"], kind="stable")
    values = values.loc[kept.index]
    sets = {name: np.flatnonzero(values.columns.isin(names)) for name, names in scans.features.sets.items()}
    described = Sample(
        values.to_numpy(),
        kept["target"].to_numpy(),
        number_people(kept["person"], values),
        scans.covariates.loc[kept.index],
        tuple(values.columns),
        {name: columns for name, columns in sets.items() if len(columns)} | {ALL: np.arange(values.shape[1])},
        kept["group"].to_numpy(str) if scans.grouped_by else None,
    )
    modelled = chosen[kept.index].to_numpy()
    cohort = Cohort(scans, excluded.tolist(), kept.index.to_numpy(), described, modelled, group, dropped)
    _check_design(cohort)
    return cohort


def number_people(person: pd.Series, values: pd.DataFrame) -> np.ndarray:
    """Number the people. The same scan under two identifiers makes them one, so that it cannot leak."""
    by_name = pd.factorize(person)[0]
    by_values = pd.factorize(pd.util.hash_pandas_object(values, index=False))[0] + len(person)
    telling = (values.nunique(axis=1) >= _MIN_DISTINCT_TO_MATCH).to_numpy()
    links = coo_array(
        (np.ones(telling.sum()), (by_name[telling], by_values[telling])), (2 * len(person),) * 2
    )
    return pd.factorize(connected_components(links, directed=False)[1][by_name])[0]


def _choose_group(scans: Scans) -> str:
    present = [name for name in scans.records["group"].unique() if name]
    if scans.options.group is None:
        return MCI if MCI in present else ALL
    group = group_name(scans.options.group, chosen=scans.options.group)
    if group != ALL and group not in present:
        hint = (
            suggest(group, [*present, ALL]) if present else "Name the column of groups with `columns.group`."
        )
        raise InputError(f"{scans.options.data}: nobody is in the `group` '{scans.options.group}'. {hint}")
    return group


def _useless_features(scans: Scans, modelled: pd.Series) -> dict[str, str]:
    everyone = scans.features.values
    values, target = everyone[modelled], scans.records["target"][modelled]
    # In a table sorted by outcome or by site, a serial number would predict.
    counts = everyone.mod(1).eq(0).all() & (
        everyone.diff().iloc[1:].gt(0).all() | everyone.apply(np.sort).diff().iloc[1:].eq(1).all()
    )
    copies = [
        abs(pd.concat([column, target], axis=1).corr("spearman").iat[0, 1]) > _COPY_RHO
        for _, column in values.items()
    ]
    reasons = {
        f"missing in more than {MAX_MISSING_SHARE:.0%} of scans": values.isna().mean() > MAX_MISSING_SHARE,
        "constant": values.nunique() < 2,
        "a serial number": counts & (scans.features.measure is None and scans.options.features is None),
        "a copy of the outcome": pd.Series(copies, values.columns),
        "a copy of another feature": pd.util.hash_pandas_object(values.T, index=False).duplicated(),
    }
    why = exclude(pd.Series("", values.columns), reasons)
    return why[why.ne("")].to_dict()


def _check_size(scans: Scans, excluded: pd.Series, chosen: pd.Series, group: str) -> None:
    people = scans.records["person"][chosen & excluded.eq("")].nunique()
    if people < MIN_PEOPLE:
        by = f" by the column '{scans.id_column}'" if scans.id_column else ""
        lost = "; ".join(f"{reason} ({count})" for reason, count in excluded.value_counts().items() if reason)
        raise InputError(
            f"{scans.options.data}: too few people. The group '{group}' has {people}{by}, and "
            f"cross-validation needs {MIN_PEOPLE}. {f'Scans excluded: {lost}. ' if lost else ''}"
            f"Add people{'' if group == ALL else ', or set group=all'}."
        )


def _check_design(cohort: Cohort) -> None:
    sample, scans = cohort.sample, cohort.scans
    if sample.people < MIN_PEOPLE:
        raise InputError(
            f"{scans.options.data}: too few people. Rows with identical features count as one, which leaves "
            f"{sample.people}, and cross-validation needs {MIN_PEOPLE}."
        )
    if len(sample.target) - np.unique(sample.target, return_counts=True)[1].max() < _MIN_UNUSUAL_TARGETS:
        raise InputError(
            f"{scans.options.data}: the target '{scans.target}' is constant, or nearly so, in the group "
            f"'{cohort.group}'. There is nothing to predict: choose another `target` or `group`."
        )
    design = Coding.learn(sample.covariates).matrix(sample.covariates)
    if design.size and np.linalg.matrix_rank(design) > sample.people / 2:
        raise InputError(
            f"{scans.options.data}: the effects of {', '.join(sample.covariates)} cannot be estimated from "
            f"{sample.people} people. Name fewer covariates in `adjust_for`."
        )
