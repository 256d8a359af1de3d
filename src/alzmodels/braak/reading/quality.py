"""Which scans cannot be used: a failed quality check, another tracer, or no identifier."""

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.cohorts.layouts import SESSION_LABELS
from alzmodels.cohorts.records import Records
from alzmodels.cohorts.traits import failed_scans
from alzmodels.tables import name_key

TRACER_COLUMNS = ("tracer", "pet_tracer", "tracer_name", "radiotracer", "ligand", "radiopharmaceutical")
TRACERS = {"pib": "PIB", "av45": "AV45", "florbetapir": "AV45", "fbb": "FBB", "florbetaben": "FBB"}
TRACERS |= {"av1451": "AV1451", "ftp": "AV1451", "flortaucipir": "AV1451"}


def tracer_name(name: str) -> str:
    # FBP is kept out of `TRACERS` because in a column's name it is PUP's binding potential.
    return (TRACERS | {"fbp": "AV45"}).get(name_key(name), name.upper())


def read_tracers(scans: Records) -> pd.Series | None:
    if column := scans.table.find(*TRACER_COLUMNS):
        names = scans.table.text(column)
    elif scans.is_oasis and (column := scans.table.find(*SESSION_LABELS) or scans.id_column):
        names = scans.table.text(column).str.extract(r"(?i)_([a-z0-9]+)_puptimecourse", expand=False)
    else:
        return None
    return names.map(tracer_name, na_action="ignore").astype("str") if names.notna().any() else None


def unusable_scans(scans: Records, tracers: pd.Series | None, options: CohortOptions) -> dict[str, pd.Series]:
    """Return, for each reason in the order of precedence, the rows that it excludes."""
    reasons = {"no identifier": scans.person.isna(), "failed quality control": failed_scans(scans)}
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
