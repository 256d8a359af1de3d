"""Who is a control, who has MCI, and whose impairment has another cause than Alzheimer's disease."""

import re

import pandas as pd

from alzmodels.cohorts import layouts
from alzmodels.cohorts.linking import Source, Tables
from alzmodels.cohorts.records import Records
from alzmodels.tables import name_key

CONTROL, MCI, DEMENTIA = "control", "mci", "dementia"

_CONTROL_NAMES = {CONTROL, "controls", "cn", "nc", "hc", "nl", "cu", "smc", "normal", "healthy"}
_CONTROL_NAMES |= {"cognitivelynormal", "cognitivelyunimpaired", "healthycontrol", "healthycontrols", "ctrl"}
_MCI_NAMES = re.compile("([aelps]|na|early|late|(non)?amnestic)?(mci|mildcognitiveimpairment)")
_CONVERSION = re.compile(r"(?i)^(nl|cn|mci|dementia|ad) to ")  # as ADNI writes one; not "MCI due to AD"
_MARKED = re.compile(r"(a|ab|aβ|amyloid)?[+-].*")  # as in "CN A+" and "MCI-"
_DEMENTIA_NAMES = {DEMENTIA, "ad", "alzheimers", "alzheimer", "alzheimersdisease"}
_DEMENTIA_NAMES |= {"addementia", "probablead", "demented"}
# ADNI numbers the diagnosis in another column in each phase. DXCHANGE adds conversions and reversions.
_ADNI_CODES = {"1": CONTROL, "2": MCI, "3": DEMENTIA}
_ADNI_CHANGES = _ADNI_CODES | {"4": MCI, "5": DEMENTIA, "6": DEMENTIA, "7": CONTROL, "8": MCI, "9": CONTROL}
_OTHER_CAUSE = (
    r"non.?ad\b|vascular|dlb|lewy|frontotemporal|\bftl?d\b|parkinson|\bpd\b|aphasia|proaph|huntington"
    r"|stroke|depress|alcohol"
)
_ALZHEIMERS_FIRST = r"ad\b|dat\b|alzheimer"  # as in "AD dem w/depression, not contributing"


def group_name(label: str, chosen: str | None = None) -> str:
    """Return a label's group. A kind of MCI, such as EMCI, stays apart only if it is the ``chosen`` group."""
    label = _CONVERSION.sub("", label)
    key = name_key(label)
    if key in _CONTROL_NAMES:
        return CONTROL
    if chosen is not None and key == name_key(chosen):
        return chosen.casefold()
    if _MARKED.sub("", key) in _CONTROL_NAMES:
        return CONTROL
    return MCI if _MCI_NAMES.match(key) else label.casefold()


def stage_name(label: str) -> str | None:
    """Return control, mci or dementia, where a label means one of them."""
    name = group_name(label)
    if name in (CONTROL, MCI):
        return name
    return DEMENTIA if _MARKED.sub("", name_key(name)) in _DEMENTIA_NAMES else None


def diagnosis_labels(records: Records, column: str) -> pd.Series:
    """Return a column's labels. A diagnosis that is spread over several columns is gathered from them all."""
    labels = _decoded(records, column)
    spread = list(filter(None, map(records.table.find, layouts.DIAGNOSES)))
    for other in spread if column in spread else ():
        more = _decoded(records, other)
        labels = labels.fillna(more[more.map(stage_name, na_action="ignore").notna()])
    return labels


def _decoded(records: Records, column: str) -> pd.Series:
    labels = records.labels(column)
    numbered = records.is_adni or records.table.find("DXCHANGE", "DXCURREN")
    codes = {"diagnosis": _ADNI_CODES, "dxcurren": _ADNI_CODES, "dxchange": _ADNI_CHANGES}
    if numbered and name_key(column) in codes:
        return labels.mask(labels.str.startswith("-")).replace(codes[name_key(column)])
    return labels


def read_baseline_stages(tables: Tables) -> pd.Series:
    """Return, for each row of the main table, the person's earliest `stage_name`."""

    def in_order(records: Records) -> pd.Series:
        if not (column := records.column("diagnosis", "DX_bl", "DX", *layouts.DIAGNOSES)):
            return records.unknown().astype("str")
        stages = diagnosis_labels(records, column).map(stage_name, na_action="ignore").astype("str")
        when, _ = records.years_since_baseline
        if when.isna().all() and (age := records.column("age", *layouts.AGES)):
            when = records.numbers(age)
        return stages[when.sort_values(kind="stable").index]

    return tables.first_of_person(in_order).astype("str")


def read_groups(
    tables: Tables, chosen: str | None, outcome: Source | None, as_paper: bool = False
) -> tuple[pd.Series, str] | None:
    """Return each row's `group_name`, and how the groups were formed; None where nothing records them.

    ``chosen`` is the group to be studied, MCI if None. The ``outcome``'s column must not select people.
    ``as_paper`` counts a CDR of 1 as MCI, as Bhattarai et al. (2023) do.
    """
    named = tables.main.named.get("group")
    found = filter(None, map(tables.find, [named] if named else layouts.GROUPS))
    labelled = {source: _group_names(source, chosen) for source in found if source != outcome}
    # A column called "group" may hold a trial's arms, so one that names the wanted group comes first.
    wanted = (group_name(chosen or MCI, chosen), MCI)
    source = next((s for name in wanted for s in labelled if labelled[s].eq(name).any()), None)
    cdr = tables.find(*layouts.CDRS)
    if source is None and cdr and cdr != outcome and not named:
        if cdr.records.is_adni and wanted[0] == MCI and not as_paper and (_ratings(cdr) >= 1).any():
            problem = (
                "ADNI rates both MCI and much of its mild dementia 0.5, so the CDR cannot tell them apart. "
                "Give the table of diagnoses (DXSUM) as `diagnoses`, or set group=all."
            )
            raise cdr.records.table.error(problem, cdr.column)
        return _groups_from_cdr(tables, cdr, as_paper)
    if source := source or next(iter(labelled), None):
        if chosen is None:
            _refuse_pooled_signs(source)
        return tables.for_rows(source, labelled[source]), f"the column '{source.column}'"
    return None


def _refuse_pooled_signs(source: Source) -> None:
    labels = diagnosis_labels(source.records, source.column).dropna().unique()
    keys = [name_key(label) for label in labels if group_name(label) == MCI]
    if len({"".join(re.findall("[+-]", key)) for key in keys} - {""}) > 1:
        problem = (
            "it holds MCI marked + and MCI marked -. Choose one as it is written, as in group=MCI+, or "
            "pool them with group=mci."
        )
        raise source.records.table.error(problem, source.column)


def _group_names(source: Source, chosen: str | None) -> pd.Series:
    labels = diagnosis_labels(source.records, source.column)
    return labels.map({label: group_name(label, chosen) for label in labels.dropna().unique()}).astype("str")


def _groups_from_cdr(tables: Tables, source: Source, as_paper: bool) -> tuple[pd.Series, str]:
    box = source.records.table.find(*layouts.MEMORY_BOXES)
    if box and source.records.table.text(box).isna().all():
        box = None
    cdr = _ratings(source)
    memory = _ratings(Source(source.records, box)) if box else cdr
    groups = pd.Series("other", cdr.index, dtype="str").where(cdr.notna() & memory.notna())
    groups[(cdr == 0) & (memory == 0)] = CONTROL
    groups[cdr >= 1] = DEMENTIA
    groups[cdr.between(0.5, 1 if as_paper else 0.5) & (memory >= 0.5)] = MCI
    mci = "0.5 to 1" if as_paper else "0.5"
    rule = f"CDR 0 and memory box 0 for controls; CDR {mci} and memory box 0.5 or more for MCI"
    rule = rule if box else f"CDR 0 for controls and {mci} for MCI; the table has no memory box"
    return tables.for_rows(source, groups), f"the CDR ({rule})"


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
    return tables.for_rows(source, other.astype(float).where(text.notna())).eq(1)
