"""Who is a control, who has MCI, and whose impairment has another cause than Alzheimer's disease."""

import re
from functools import partial

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.visits import Source, Tables
from alzmodels.tables import name_key

CONTROL, MCI = "control", "mci"
GROUPS = ("group", "diagnosis", "dx", "dx_group", "research_group", "class", "DX_bl")
CDRS = ("CDRTOT", "CDGLOBAL", "cdr", "cdr_global")
MEMORY_BOXES = ("memory", "CDMEMORY", "cdr_memory")

_CONTROL_NAMES = {CONTROL, "controls", "cn", "nc", "hc", "nl", "cu", "smc", "normal", "healthy"}
_CONTROL_NAMES |= {"cognitivelynormal", "healthycontrol"}
_MCI_NAMES = re.compile("([aelps]|na|early|late|(non)?amnestic)?(mci|mildcognitiveimpairment)")
_ADNI_DIAGNOSES = {"1": CONTROL, "2": MCI, "3": "dementia"}
_OTHER_CAUSE = (
    r"non.?ad\b|vascular|dlb|lewy|frontotemporal|\bftl?d\b|parkinson|\bpd\b|aphasia|proaph|huntington"
    r"|stroke|depress|alcohol"
)
_ALZHEIMERS_FIRST = r"ad\b|dat\b|alzheimer"  # as in "AD dem w/depression, not contributing"


def group_name(label: str, chosen: str | None = None) -> str:
    """Return a label's group. A kind of MCI, such as EMCI, stays apart only if it is the ``chosen`` group."""
    label = label.rpartition(" to ")[2]  # ADNI writes a conversion as "MCI to Dementia"
    key = name_key(label)
    if key in _CONTROL_NAMES:
        return CONTROL
    if chosen is not None and key == name_key(chosen):
        return chosen.casefold()
    return MCI if _MCI_NAMES.match(key) else label.casefold()


def read_groups(
    tables: Tables, options: CohortOptions, target: Source | None
) -> tuple[pd.Series, str] | None:
    """Return each scan's group, and how the groups were formed; None where nothing records them."""
    if options.columns.group:
        sources = [tables.require(options.columns.group, fix="Correct `columns.group`.")]
    else:
        sources = list(filter(None, map(tables.find, GROUPS)))
    labelled = {source: _labels(source, options) for source in sources if source != target}
    # A column called "group" may hold a trial's arms, so one that names the wanted group comes first.
    wanted = ((options.group or MCI).casefold(), MCI)
    source = next((s for name in wanted for s in labelled if labelled[s].eq(name).any()), None)
    cdr = tables.find(*CDRS)
    if source is None and cdr and cdr != target and not options.columns.group:
        return _groups_from_cdr(tables, cdr)
    if source := source or next(iter(labelled), None):
        return tables.for_scans(source, labelled[source]), f"the column '{source.column}'"
    return None


def _labels(source: Source, options: CohortOptions) -> pd.Series:
    labels = source.records.labels(source.column)
    if source.records.is_adni and name_key(source.column) == "diagnosis":
        labels = labels.replace(_ADNI_DIAGNOSES)
    return labels.map(partial(group_name, chosen=options.group), na_action="ignore").astype("str")


def _groups_from_cdr(tables: Tables, source: Source) -> tuple[pd.Series, str]:
    box = source.records.table.find(*MEMORY_BOXES)
    if box and source.records.table.text(box).isna().all():
        box = None
    cdr = _ratings(source)
    memory = _ratings(Source(source.records, box)) if box else cdr
    groups = pd.Series("other", cdr.index, dtype="str").where(cdr.notna() & memory.notna())
    groups[(cdr == 0) & (memory == 0)] = CONTROL
    groups[cdr.between(0.5, 1) & (memory >= 0.5)] = MCI
    rule = "CDR 0 and memory box 0 for controls; CDR 0.5 to 1 and memory box 0.5 or more for MCI"
    rule = rule if box else "CDR 0 for controls and 0.5 to 1 for MCI; the table has no memory box"
    return tables.for_scans(source, groups), f"the CDR ({rule})"


def _ratings(source: Source) -> pd.Series:
    values = source.records.numbers(source.column)
    values = values.mask(values < 0)
    if (wrong := values.notna() & ~values.isin([0, 0.5, 1, 2, 3])).any():
        problem = "expected a CDR rating of 0, 0.5, 1, 2 or 3. Correct the cell, or rename the column."
        raise source.records.table.error(problem, source.column, wrong.idxmax())
    return values


def read_other_causes(tables: Tables) -> pd.Series | None:
    """Return which scans have a diagnosis other than Alzheimer's disease; None where none is recorded."""
    if source := tables.find("dx1"):
        text = source.records.labels(source.column)
        other = text.str.contains(_OTHER_CAUSE) & ~text.str.match(_ALZHEIMERS_FIRST)
    elif source := tables.find("DXMDUE"):  # ADNI: MCI is due to Alzheimer's (1) or to something else (2)
        text = source.records.labels(source.column)
        other = text.eq("2") | text.str.contains("other")
    else:
        return None
    return tables.for_scans(source, other.astype(float).where(text.notna())).eq(1)
