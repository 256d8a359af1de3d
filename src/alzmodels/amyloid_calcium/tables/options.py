"""What a user may need to say about a cohort table."""

from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.options import Options, UserPath


class Columns(Options):
    """Column names, for tables that are not in a known layout."""

    id: str | None = None
    """The participant's identifier."""
    age: str | None = None
    """Age in years: at each visit, or at baseline on every row."""
    value: str | None = None
    """The amyloid measurement. `>1700` and `<200` are read as censored."""
    date: str | None = None
    """The date of each visit, needed where the age is that at baseline."""
    years: str | None = None
    """Years since baseline, in place of a date."""
    apoe4: str | None = None
    """The number of APOE4 alleles, or a genotype such as 3/4."""
    diagnosis: str | None = None
    """The diagnosis, used only by the paper's selection."""


class CohortTableOptions(Options):
    biomarker: Biomarker | None = None
    """`csf` (pg/mL) or `centiloid`. Unset, the table's columns decide; the synthetic study is then CSF."""
    demographics: UserPath | None = None
    """A second table with ages or birth dates, where the first has none; also APOE and diagnoses."""
    assay: str | None = None
    """The assay to keep, where a table holds several; or `alzbio3`, for an unlabelled table of that."""
    columns: Columns = Columns()
    """Column names, for tables that are not in a known layout."""
