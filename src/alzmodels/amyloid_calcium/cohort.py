"""A cohort: who was measured at what age, and who was left out."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.assays import Assay
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.parallel import task_seed
from alzmodels.privacy import SMALLEST_GROUP

_PAPER_MONTHS = 24
_VISIT_WINDOW_MONTHS = 3


@dataclass(frozen=True)
class Cohort:
    """Repeated amyloid measurements.

    Attributes
    ----------
    visits
        One row per value, sorted by ``person`` and ``age`` (years). ``censored`` is +1 where the truth lies
        above ``value``, -1 below, and otherwise 0. ``apoe4`` counts alleles, ``diagnosis`` is CN, MCI or AD
        at baseline, and ``month`` is the visit's place in the schedule; each is NaN where unknown.
        ``row`` is the row in the file, and ``tracer``, if it is there, names the tracer or assay.
    flow
        Group-level: each ``step`` of the selection, with the ``people`` and ``rows`` left after it.
    excluded
        Participant-level: the ``person``, ``row`` and ``reason`` of every row left out.
    notes
        How the table was understood.
    covariates
        Participant-level: numbers or labels that may shift onset and speed, indexed by person.
    treated
        Participant-level: the visits that were set aside as being after treatment, laid out as ``visits``.
    screened
        Whether people were taken only if their first value was abnormal. None leaves it to those values.
    reference
        The tracer or assay to which the threshold belongs. None is the commonest at first visits.
    """

    assay: Assay
    visits: pd.DataFrame
    flow: pd.DataFrame = field(default_factory=pd.DataFrame)
    excluded: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    treated: pd.DataFrame = field(default_factory=pd.DataFrame)
    screened: bool | None = None
    reference: str | None = None

    @property
    def biomarker(self) -> Biomarker:
        return self.assay.biomarker

    @property
    def person_number(self) -> np.ndarray:
        """Each visit's person, counted from zero."""
        return pd.factorize(self.visits["person"])[0]

    @property
    def first_visits(self) -> pd.DataFrame:
        return self.visits.drop_duplicates("person")

    @property
    def apoe4_varies(self) -> bool:
        """Whether enough people differ from the commonest genotype for an effect of APOE4 to be shared."""
        return bool(self.first_visits["apoe4"].value_counts().iloc[1:].sum() >= SMALLEST_GROUP)

    @property
    def signal(self) -> np.ndarray:
        return self.assay.to_signal(self.visits["value"])

    @property
    def visit_counts(self) -> np.ndarray:
        """For each visit, the number of visits that its person has."""
        return np.bincount(self.person_number)[self.person_number]

    def subsample(self, people: int, seed: int) -> "Cohort":
        """Return at most this many people, chosen at random."""
        rank = np.random.default_rng(task_seed(seed, "subsample")).permutation(len(self.first_visits))
        return replace(self, visits=self.visits[rank[self.person_number] < people].reset_index(drop=True))

    def counted(self, step: str) -> "Cohort":
        """Add a line to the flow."""
        line = pd.DataFrame(
            {"step": [step], "people": self.visits["person"].nunique(), "rows": len(self.visits)}
        )
        return replace(self, flow=pd.concat([self.flow, line], ignore_index=True))

    def without(self, rows: pd.Series | np.ndarray, reason: str) -> "Cohort":
        """Leave out the visits that a mask picks, and record why."""
        if not rows.any():
            return self
        left_out = self.visits.loc[rows, ["person", "row"]].assign(reason=reason)
        excluded = pd.concat([self.excluded, left_out], ignore_index=True)
        kept = replace(self, visits=self.visits[~rows].reset_index(drop=True), excluded=excluded)
        return kept.counted(f"Left out: {reason}")

    def after_treatment(self, rows: np.ndarray, reason: str) -> "Cohort":
        """Leave out visits as `without` does, but keep them in ``treated``."""
        if not rows.any():
            return self
        treated = pd.concat([self.treated, self.visits[rows]]).sort_values(
            ["person", "age"], ignore_index=True
        )
        return replace(self.without(rows, reason), treated=treated)


def select_as_paper(cohort: Cohort) -> Cohort:
    """Keep people with AD at baseline, their first 24 months, dates in order, and two visits or more."""
    cohort = cohort.without(cohort.visits["diagnosis"].isna(), "diagnosis missing or not recognised")
    cohort = cohort.without(cohort.visits["diagnosis"] != "AD", "not AD at baseline")
    visits = cohort.visits
    elapsed = 12 * (visits["age"] - visits.groupby("person")["age"].transform("min")) - _VISIT_WINDOW_MONTHS
    cohort = cohort.without(visits["month"].fillna(elapsed) > _PAPER_MONTHS, f"after month {_PAPER_MONTHS}")
    scheduled = cohort.visits.dropna(subset="month").sort_values("month", kind="stable")
    early = scheduled["age"] < scheduled.groupby("person")["age"].cummax()
    cohort = cohort.without(
        early.reindex(cohort.visits.index, fill_value=False), "dated before an earlier visit"
    )
    return cohort.without(cohort.visit_counts < 2, "fewer than two visits")
