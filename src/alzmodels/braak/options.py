"""The settings of the regional analysis: which cohort is read, and how it is modelled."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from alzmodels.options import Options, StudyOptions, UserPath, split_at_plus

ALL = "all"
"""The name of the set that holds every feature, and of the group that holds everyone."""


def _split(names: Any) -> Any:
    return () if str(names).strip().lower() == "none" else split_at_plus(names)


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return pattern


Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_split)]
Pattern = Annotated[str, AfterValidator(_check_pattern)]


class Columns(Options):
    id: str | None = None
    """The column that names the person. Unset looks for the usual names."""
    site: str | None = None
    """The column that names the site or scanner."""
    group: str | None = None
    """The column of diagnostic groups. Unset uses a diagnosis column, or else the CDR."""
    age: str | None = None
    """The column of ages in years: at each scan or visit, or at baseline on every row."""
    date: str | None = None
    """The column that dates each scan or visit."""
    years: str | None = None
    """The column of years since baseline, in place of a date."""
    region: str | None = None
    """In a table with a row for each region of each scan, the column that names the region."""

    @property
    def roles(self) -> dict[str, str | None]:
        """The columns that describe a scan or a person."""
        return self.model_dump(exclude={"region"})


class LoganOptions(Options):
    reference: Pattern = "cerebell(?!.*(white|wm))|^ref"
    """A regular expression for the reference region's columns, which are averaged."""
    start_minutes: float = Field(30, ge=0)
    """The line, or an SUVR, is taken over the frames that start at or after this time."""
    k2_per_minute: float | None = Field(None, gt=0)
    """The reference region's efflux rate. Unset leaves its term out."""


class CohortOptions(StudyOptions):
    """What is read from the tables.

    Examples
    --------
    >>> CohortOptions(data="new.csv", tracer="PIB").tracer
    ('PIB',)
    """

    clinical: UserPath | None = None
    """A table of visits with the outcome or the CDR, where `data` lacks them."""
    diagnoses: UserPath | None = None
    """A second table of visits, for cohorts such as ADNI that keep the CDR or diagnosis apart."""
    demographics: UserPath | None = None
    """A table of people with their sex and age at entry or birth year, where `data` lacks them."""
    tau: UserPath | None = None
    """A second regional table, of tau. Each scan in `data` is set beside the person's nearest one there."""
    files: Pattern | None = None
    """Where `data` is a folder with several files for a scan, a regular expression for the paths to read."""
    both_hemispheres: bool | None = None
    """Whether a table of one hemisphere is joined to the other's beside it. Unset joins it if it is there."""
    window_days: int = Field(365, ge=0)
    """A scan is matched to the nearest visit at most this many days before or after it."""
    tracer: Names | None = None
    """The tracer to keep, where there are several. `PIB+AV45` pools them and adjusts for tracer."""
    measure: str | None = None
    """Which regional measure, such as `fSUVR_rsf`. Unset prefers DVR, then partial-volume corrected SUVR."""
    group: str | None = None
    """Who is modelled: `mci`, `control`, `all` or any label. Unset is `mci` where diagnosed, else `all`."""
    columns: Columns = Columns()
    """Column names, for tables in no known layout."""
    target: str | None = None
    """The outcome's column. Unset is the MMSE."""
    classes: Annotated[Names, Field(min_length=2, max_length=2)] | None = None
    """Two of the outcome's values to tell apart, such as `control+mci`. The second is the one predicted."""
    outcome: Literal["level", "decline"] = "level"
    """`level` is the outcome at the scan. `decline` is its change per year over repeated visits."""
    features: Pattern | None = None
    """A regular expression searched for in column names. Unset takes the regions."""
    stages: dict[str, Names] | None = None
    """Lists of regions by stage, in place of the built-in Braak stages."""
    feature_sets: dict[str, Pattern] = Field(default_factory=dict)
    """Further sets to model: a name, and a regular expression searched for in the features' names."""
    adjust_for: Names | None = None
    """`none`, or covariates joined by `+`. Unset is those of site, age and sex that exist."""
    logan: LoganOptions = LoganOptions()
    """The reference Logan method, used when `data` holds time-activity curves."""

    @model_validator(mode="after")
    def _further_tables_need_data(self) -> Self:
        if self.data is None and (self.clinical or self.diagnoses or self.demographics or self.tau):
            raise ValueError("`data` must name the regional table when a further table is named")
        if ALL in {*self.feature_sets, *(self.stages or ())}:
            raise ValueError(f"the set '{ALL}' always holds every feature; choose another name")
        return self


class LearningOptions(StudyOptions):
    """How the models are trained and judged."""

    harmonisation: Literal["linear", "combat"] = "linear"
    """How site is removed: by regression, or by ComBat, which also evens out the sites' spread."""
    folds: int = Field(10, ge=3, le=20)
    """The folds of cross-validation."""
    svr_grid: Literal["pruned", "full"] = "pruned"
    """`full` searches all 20 x 15 x 8 cells for the default SVR, as `method=paper` does for its own."""
    rate_search: bool = False
    """Choose the network's learning rate among the paper's 50 by inner folds, at 50 times the cost."""
    permutations: int = Field(0, ge=0, le=10_000)
    """Reruns of the whole cross-validation on a shuffled outcome: 0, or at least 19."""
    lime_repeats: int = Field(3, ge=1, le=20)
    """How many times the folds are drawn afresh for LIME."""

    @field_validator("permutations")
    @classmethod
    def _enough_to_reach_significance(cls, permutations: int) -> int:
        if 0 < permutations < 19:
            raise ValueError("fewer than 19 permutations can never give p <= 0.05")
        return permutations
