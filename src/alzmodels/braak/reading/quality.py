"""Which scans cannot be used: a failed quality check, another tracer, or no identifier."""

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.records import Records, tracer_name

QC_COLUMNS = ("qc_flag", "PET TC QC Status", "FreeSurfer QC Status", "qc_status", "qc")
TRACER_COLUMNS = ("tracer", "pet_tracer", "tracer_name", "radiotracer", "ligand", "radiopharmaceutical")

_ADNI_FAILURES = ("0", "-2")  # failed; could not be processed. A partial pass (1) and unassessed (-1) stay.
_FAILURE_WORDS = "fail|quarantin|reject|exclu|unusable|not pass|^bad"


def read_tracers(scans: Records) -> pd.Series | None:
    if column := scans.table.find(*TRACER_COLUMNS):
        names = scans.table.text(column)
    elif scans.session_label is not None:
        names = scans.session_label.str.extract(r"(?i)_([a-z0-9]+)_puptimecourse", expand=False)
    else:
        return None
    return names.map(tracer_name, na_action="ignore").astype("str") if names.notna().any() else None


def unusable_scans(scans: Records, tracers: pd.Series | None, options: CohortOptions) -> dict[str, pd.Series]:
    """Return, for each reason in the order of precedence, the rows that it excludes."""
    reasons = {"no identifier": scans.person.isna(), "failed quality control": _failed(scans)}
    if tracers is not None:
        present = sorted(tracers.dropna().unique())
        wanted = [tracer_name(name) for name in options.tracer or ()]
        if (len(present) > 1 and not wanted) or not set(wanted) <= set(present):
            raise scans.table.error(
                f"the scans' tracers are {', '.join(present)}, and values of different tracers are not "
                f"comparable. Set `tracer` to one of them, as in tracer={present[0]}.",
                scans.table.find(*TRACER_COLUMNS),
            )
        reasons["another tracer, or none recorded"] = ~tracers.isin(wanted or present)
    return reasons


def _failed(scans: Records) -> pd.Series:
    failed = pd.Series(False, scans.table.rows)
    for column in filter(None, map(scans.table.find, QC_COLUMNS)):
        flags = scans.labels(column)
        if scans.is_adni or (column == scans.table.find("qc_flag") and flags.eq("2").any()):
            failed |= flags.isin(_ADNI_FAILURES)
        elif flags.nunique() > 1 and (coded := flags.str.fullmatch(r"-?\d+|true|false|yes|no")).any():
            problem = (
                "these codes do not say which scans failed. Write 'pass' or 'fail', or rename the column."
            )
            raise scans.table.error(problem, column, coded.idxmax())
        failed |= flags.str.contains(_FAILURE_WORDS)
    return failed
