"""What a user may need to say about a cohort table."""

from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.options import Names, Options, UserPath


class Columns(Options):
    """Column names, for tables that are not in a known layout."""

    id: str | None = None
    """The participant's identifier."""
    age: str | None = None
    """Age in years: at each visit, or at baseline on every row."""
    value: str | None = None
    """The marker. `>1700` and `<200` are read as censored."""
    date: str | None = None
    """The date of each visit, needed where the age is that at baseline."""
    years: str | None = None
    """Years since baseline, in place of a date."""
    apoe4: str | None = None
    """The number of APOE4 alleles, or a genotype such as 3/4."""
    diagnosis: str | None = None
    """The diagnosis. With it, the fit allows for recruitment by diagnosis."""
    tracer: str | None = None
    """The tracer or assay of each value. Each one's bias is estimated. For PET, `TRACER` is found unasked."""
    treated: str | None = None
    """Yes or no for each visit after anti-amyloid treatment, or the age or date at which it began."""


class CohortTableOptions(Options):
    """How to read a cohort's tables.

    Examples
    --------
    >>> options = CohortTableOptions(columns={"value": "plasma_ptau217"}, threshold=0.42, covariates="sex")
    >>> options.columns.value
    'plasma_ptau217'
    """

    biomarker: Biomarker | None = None
    """The kind of marker: `csf` is Abeta42, and `ratio` is Abeta42/40. Unset, the table decides."""
    threshold: float | None = None
    """The cut-off for positivity. Only centiloids (24), Elecsys (980) and AlzBio3 (192) have their own."""
    covariates: Names | None = None
    """Columns, joined by `+`, that may shift onset and speed. APOE4 shifts onset in any case."""
    screened: bool | None = None
    """Whether people were taken only if their first value was abnormal. Unset, the first values decide."""
    set_aside_falls: bool = True
    """Whether to take a lasting fall for treatment, and leave out the visits from there on."""
    demographics: UserPath | None = None
    """A second table with ages or birth dates, where the first has none; also APOE and diagnoses."""
    assay: str | None = None
    """The assay or tracer to which the threshold belongs, where a table holds several or names none."""
    columns: Columns = Columns()
    """Column names, for tables that are not in a known layout."""
