"""Which tracer or assay made each value, and to which of them the threshold belongs."""

import re

import pandas as pd

from alzmodels.amyloid_calcium.assays import PET, Assay
from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.cohorts.records import Records
from alzmodels.errors import suggest
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.tables import Table, name_key

_CSF_ASSAYS = "lumipulse|fujirebio|innotest|euroimmun|simoa|msd|plasma|serum|alzbio|elecsys"


def text_or_blank(table: Table, name: str) -> pd.Series:
    return table.text(column) if (column := table.find(name)) else pd.Series("", table.rows, "str")


def assay_labels(
    records: Records, marker: str, biomarker: Biomarker, options: CohortTableOptions, fitted: Assay | None
) -> tuple[pd.Series, str | None]:
    """Return each row's tracer or assay, and the column that says so."""
    table, usual = records.table, ("TRACER", "radiotracer") if biomarker in PET else ("assay", "platform")
    if column := records.column("tracer", *usual):
        return table.text(column).map(name_key, "ignore").fillna("unlabelled"), column
    stated = name_key(options.assay or "")
    if biomarker != "csf":
        return pd.Series(stated, table.rows, "str"), None
    # ADNI's first eight batches ran on AlzBio3, under the same column name as the later Elecsys ones.
    is_old = _batches(table).str.fullmatch("MEDIAN|UPENNBIOMK[1-8]?") | bool(table.find("ABETA_RAW"))
    in_name = re.findall(_CSF_ASSAYS, name_key(marker))
    of_fit = fitted.name.partition(" by ")[2].casefold() if fitted else ""
    unlabelled = next(filter(None, [stated, *in_name, of_fit, "elecsys"]))
    labels = is_old.map({True: "alzbio3", False: "elecsys" if is_old.any() else unlabelled})
    return labels, table.find("BATCH")


def _batches(table: Table) -> pd.Series:
    return text_or_blank(table, "BATCH").str.upper()


def reference_label(
    table: Table,
    labels: pd.Series,
    column: str | None,
    biomarker: Biomarker,
    options: CohortTableOptions,
    fitted: Assay | None,
) -> str | None:
    """Return the assay or tracer to which the threshold belongs; None where that does not matter."""
    present, counts = sorted(set(labels)), labels.value_counts()
    # A wrongly named column may hold anything, so only labels that many rows share are quoted.
    quoted = sorted(counts.index[counts >= SMALLEST_GROUP])[:6]
    if fitted or not present:
        return None
    if options.assay:
        if (chosen := name_key(options.assay)) not in present:
            raise table.error(f"no row is of the assay '{options.assay}'. {suggest(chosen, quoted)}", column)
        return chosen
    if biomarker == "centiloid":
        return None
    if len(present) > 1:
        names = f" ({', '.join(quoted)})" if quoted else ""
        problem = f"the table holds {len(present)} assays{names}, whose scales differ."
        fix = "Name the one that the threshold belongs to with `adni_sde.assay`."
        if biomarker not in PET and not options.columns.tracer:
            fix += " The others are then left out, unless `adni_sde.columns.tracer` names this column."
        raise table.error(f"{problem} {fix}", column)
    return present[0]


def other_rows(table: Table, labels: pd.Series, chosen: str | None) -> pd.Series:
    is_median = _batches(table) == "MEDIAN"
    return ~is_median if "alzbio" in (chosen or "") and is_median.any() else labels != chosen
