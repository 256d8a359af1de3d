"""From scans to the cohort that is analysed: who is in it, with which features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.decline import first_scans_only, with_decline
from alzmodels.braak.preparation.harmonise import SITE, Coding
from alzmodels.braak.preparation.sample import Sample, restates_groups
from alzmodels.braak.preparation.twins import near_twins
from alzmodels.braak.reading.scans import Scans, exclude
from alzmodels.cohorts.diagnoses import CONTROL, MCI, group_name
from alzmodels.errors import InputError, suggest
from alzmodels.privacy import SMALLEST_GROUP

MIN_PEOPLE = 20
MAX_MISSING_SHARE = 0.3
"""A feature is dropped when more of the modelled scans lack it."""

_MIN_UNUSUAL_TARGETS = 5
_RARE_SHARE = 0.1
_COPY_RHO = 0.995
_MIN_DISTINCT_TO_MATCH = 5  # two rows that share this many different values are one scan, not chance
_SAME_UNIT_RATIO = 4
_MMSE_SCALE = (0.0, 30.0)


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
    merged
        How many fewer people there are than identifiers, because their scans are copies or near twins.
    """

    scans: Scans
    excluded: list[str]
    rows: np.ndarray
    described: Sample
    modelled: np.ndarray
    group: str
    dropped: dict[str, str]
    merged: int = 0

    @property
    def sample(self) -> Sample:
        """The scans that the models learn from and are tested on."""
        return self.described[self.modelled]

    @property
    def scale(self) -> tuple[float, float] | None:
        """The ends of the outcome's scale, where they are known."""
        return _MMSE_SCALE if self.scans.target == "MMSE" and self.scans.classes is None else None


def form_cohort(scans: Scans) -> Cohort:
    """Apply the study's exclusions, and refuse a cohort from which nothing can be learnt."""
    declining = scans.follow_up is not None
    scans = with_decline(scans)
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
    if declining:
        excluded = first_scans_only(scans, excluded, chosen)
    _check_size(scans, excluded, chosen, group)
    kept = records[excluded.eq("")].sort_values(["person", "day"], kind="stable")
    values = values.loc[kept.index]
    described = Sample(
        values.to_numpy(),
        kept["target"].to_numpy(),
        number_people(kept["person"], values),
        scans.covariates.loc[kept.index],
        tuple(values.columns),
        _columns_of(scans.features.sets, values) | {ALL: np.arange(values.shape[1])},
        kept["group"].to_numpy(str) if scans.grouped_by else None,
        scans.details[SITE][kept.index].fillna("").to_numpy(str) if SITE in scans.details else None,
        _weights(scans, values),
        _columns_of(scans.features.families, values),
    )
    modelled, merged = chosen[kept.index].to_numpy(), kept["person"].nunique() - described.people
    cohort = Cohort(
        scans, excluded.tolist(), kept.index.to_numpy(), described, modelled, group, dropped, merged
    )
    _check_design(cohort)
    return cohort


def _columns_of(lists: dict[str, list[str]], values: pd.DataFrame) -> dict[str, np.ndarray]:
    found = {name: np.flatnonzero(values.columns.isin(names)) for name, names in lists.items()}
    return {name: columns for name, columns in found.items() if len(columns)}


def _weights(scans: Scans, values: pd.DataFrame) -> np.ndarray | None:
    """Return each feature's weight in a mean, if they are regions or at least look to share a unit."""
    medians = values.median()
    if scans.features.measure is None and not (
        values.min().min() >= 0 and medians.max() < _SAME_UNIT_RATIO * medians.min()
    ):
        return None
    return np.array([scans.features.volumes.get(name, 1.0) for name in values])


def number_people(person: pd.Series, values: pd.DataFrame) -> np.ndarray:
    """Number the people. The same scan or its near twin under two identifiers makes them one."""
    numbers, scans = pd.factorize(person)[0], values.to_numpy()
    hashes = pd.util.hash_pandas_object(values, index=False)
    _, first, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
    telling = np.sum(np.diff(np.sort(scans), axis=1) > 0, axis=1) + 1 >= _MIN_DISTINCT_TO_MATCH
    numbers = _join(numbers, np.column_stack([np.arange(len(scans)), first[copy_of]])[telling])
    return _join(numbers, near_twins(scans, numbers))


def _join(numbers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Renumber people so that the two rows of each pair (pairs, 2) are one person's."""
    links = coo_array((np.ones(len(rows)), tuple(numbers[rows].T)), (len(numbers),) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][numbers])[0]


def _choose_group(scans: Scans) -> str:
    sizes = scans.records[scans.records["group"].ne("")].groupby("group")["person"].nunique()
    present = list(sizes.index)
    if scans.options.group is None:
        return MCI if MCI in present and not _outcome_is_diagnosis(scans.records) else ALL
    group = group_name(scans.options.group, chosen=scans.options.group)
    if group != ALL and group not in present:
        common = [*sizes.index[sizes >= SMALLEST_GROUP], ALL]
        hint = suggest(group, common) if present else "Name the column of groups with `columns.group`."
        raise InputError(f"{scans.options.data}: nobody is in the `group` '{scans.options.group}'. {hint}")
    return group


def _outcome_is_diagnosis(records: pd.DataFrame) -> bool:
    """Tell a restated diagnosis from conversion, which controls seldom undergo but which varies in MCI."""
    known = records[records["target"].notna() & records["group"].ne("")]
    target, group = known["target"].to_numpy(), known["group"].to_numpy(str)
    in_mci = target[group == MCI]
    return restates_groups(target, group) and _unusual(in_mci) <= _RARE_SHARE * len(in_mci)


def _unusual(target: np.ndarray) -> int:
    """Count the outcomes that differ from the commonest."""
    return len(target) - int(np.unique(target, return_counts=True)[1].max(initial=0))


def _useless_features(scans: Scans, modelled: pd.Series) -> dict[str, str]:
    values, target = scans.features.values[modelled], scans.records["target"][modelled]
    ranks = values.rank()
    outcome_ranks = pd.DataFrame(dict.fromkeys(values, target)).where(values.notna()).rank()
    with np.errstate(invalid="ignore", divide="ignore"):
        copies = ranks.corrwith(outcome_ranks).abs() > _COPY_RHO
    reasons = {
        f"missing in more than {MAX_MISSING_SHARE:.0%} of scans": values.isna().mean() > MAX_MISSING_SHARE,
        "constant": values.nunique() < 2,
        "a copy of the outcome": copies,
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
            f"{scans.options.data}: too few people. Rows with nearly identical features count as one, which "
            f"leaves {sample.people}, and cross-validation needs {MIN_PEOPLE}."
        )
    if _unusual(sample.target) < _MIN_UNUSUAL_TARGETS:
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
