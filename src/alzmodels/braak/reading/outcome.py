"""What is to be predicted: a score, one of two classes, or a score's course over visits."""

import re
from dataclasses import dataclass, replace

import pandas as pd

from alzmodels.braak.options import CohortOptions
from alzmodels.cohorts import layouts
from alzmodels.cohorts.diagnoses import CONTROL, DEMENTIA, MCI, diagnosis_labels, stage_name
from alzmodels.cohorts.labels import plain_labels
from alzmodels.cohorts.linking import Source, Tables
from alzmodels.cohorts.records import DAYS_PER_YEAR, Records
from alzmodels.cohorts.traits import is_mmse, mmse_scores
from alzmodels.tables import name_key

_STAGES = (CONTROL, MCI, DEMENTIA)
_LESSER = re.compile(r"n$|no|un|false$|neg|stable|[se]mci$|early|.*-$")
_GREATER = re.compile(r"y$|yes$|true$|pos|conver|progress|declin|[pcl]mci$|late|impair|patient|case|.*\+$")


@dataclass(frozen=True)
class Outcome:
    """The outcome of each row of the regional table.

    Attributes
    ----------
    values
        The score, or with ``classes``, 0 for the first and 1 for the second.
    in_neither
        Which rows have a label that is neither class.
    matched
        How each scan found its outcome. None where that is in its own row.
    follow_up, years
        For decline: every visit's ``key``, ``years`` and ``target``, and each scan's time on that clock.
    """

    values: pd.Series
    matched: str | None = None
    classes: tuple[str, str] | None = None
    in_neither: pd.Series | None = None
    follow_up: pd.DataFrame | None = None
    years: pd.Series | None = None


def target_names(options: CohortOptions) -> tuple[str, ...]:
    if options.target is None:
        return layouts.MMSE
    if name_key(options.target) in ("diagnosis", "dx"):
        return (options.target, *layouts.DIAGNOSES)
    return (options.target, *layouts.MMSE) if is_mmse(options.target) else (options.target,)


def is_diagnosis(column: str) -> bool:
    return name_key(column) in map(name_key, layouts.GROUPS)


def read_outcome(tables: Tables, source: Source | None, options: CohortOptions, *, training: bool) -> Outcome:
    """Read the outcome. Only in ``training`` do the values decide whether it has two classes."""
    if source is None:
        return Outcome(tables.main.unknown())
    records, column = source.records, source.column
    scores = None
    if is_mmse(column) and not options.classes:
        scores = mmse_scores(records, column)
    elif not training and not options.classes:
        scores = records.numbers(column)
    elif not (options.classes or is_diagnosis(column)):
        scores = records.numbers_unless_text(column)
    if options.outcome == "decline":
        if scores is None:
            raise records.table.error("decline needs a score. Name one with `target`.", column)
        return _decline(tables, source, scores, training)
    matched = tables.matching(source)
    if scores is None:
        labels = tables.for_rows(source, diagnosis_labels(records, column))
    elif training and scores.nunique() == 2 and not is_mmse(column):
        labels = tables.for_rows(source, records.labels(column).where(scores.notna()))
    else:
        return Outcome(tables.for_rows(source, scores), matched)
    return replace(_two_classes(labels, source, options), matched=matched)


def _two_classes(labels: pd.Series, source: Source, options: CohortOptions) -> Outcome:
    present = list(labels.dropna().unique())
    if options.classes:
        first, second = plain_labels(pd.Series(options.classes))
    else:
        # Kinds of one diagnosis, such as EMCI and LMCI, are the classes only where there is nothing else.
        names = present if len(present) == 2 else list({stage_name(label) or label for label in present})
        if len(names) != 2:
            stages = [stage for stage in _STAGES if stage in names]
            example = "+".join(stages[:2]) if len(stages) > 1 else "no+yes"
            problem = (
                f"an outcome is a number or has two values, and this has {len(names)}. Choose two with "
                f"`classes`, as in classes={example}; the other scans are then left out."
            )
            raise source.records.table.error(problem, source.column)
        first, second = sorted(names, key=_severity)
    numbers = {label: _class_number(label, (first, second)) for label in present}
    values = labels.map(numbers).astype(float)
    return Outcome(values, classes=(first, second), in_neither=labels.notna() & values.isna())


def _severity(label: str) -> tuple[float, int, str]:
    """Order labels so that the ill, converted or larger one comes last."""
    if re.fullmatch(r"-?\d+([.,]\d+)?", label):
        return float(label.replace(",", ".")), 0, label
    key, stage = name_key(label), stage_name(label)
    lean = -1 if _LESSER.match(key) else int(bool(_GREATER.match(key)))
    return _STAGES.index(stage or MCI), lean, label


def _class_number(label: str, classes: tuple[str, str]) -> int | None:
    keys = [name_key(name) for name in classes]
    if name_key(label) in keys:
        return keys.index(name_key(label))
    # "mci" takes in its kinds, and "cn" the other words for a control; "lmci" takes in nothing.
    stages = [stage_name(key) if stage_name(key) != MCI or key == MCI else None for key in keys]
    stage = stage_name(label)
    return stages.index(stage) if stage and stages.count(stage) == 1 else None


def _decline(tables: Tables, source: Source, scores: pd.Series, training: bool) -> Outcome:
    scans, visits = tables.main, source.records
    years = _visit_years(visits)
    follow_up = pd.DataFrame({"key": visits.key, "years": years, "target": scores}).dropna().drop_duplicates()
    follow_up = follow_up[follow_up["key"].isin(scans.key)].sort_values(["key", "years"])
    if training and not follow_up["key"].duplicated().any():
        problem = (
            "decline needs several dated visits of a person. Give the visits a 'date', 'days_to_visit', "
            "'years_since_baseline', a visit code such as m12 or the age at each, or set `columns.years`."
        )
        raise visits.table.error(problem, source.column)
    if visits is scans or tables.shared_time(visits):
        if scans.day is not None and visits.day is not None:
            scan_years = scans.day / DAYS_PER_YEAR
        else:
            scan_years = tables.for_rows(source, years)
        values, matched = tables.for_rows(source, scores), tables.matching(source)
        return Outcome(values, matched, follow_up=follow_up, years=scan_years)
    if (repeated := scans.key.dropna().duplicated()).any():
        problem = (
            f"this person has several scans, and {visits.table.path} shares no time with them. Give both "
            "tables a 'date', days from entry ('days_to_visit') or a 'visit' column."
        )
        raise scans.table.error(problem, scans.id_column, repeated.idxmax())
    first = follow_up.groupby("key").first().reindex(scans.key).set_axis(scans.table.rows)
    matched = "at the person's first visit, as the tables share no time"
    return Outcome(first["target"], matched, follow_up=follow_up, years=first["years"])


def _visit_years(visits: Records) -> pd.Series:
    if visits.day is not None:
        offset = visits.days_to_own_visit if visits.is_main else None
        return (visits.day if offset is None else visits.day + offset) / DAYS_PER_YEAR
    years, _ = visits.years_since_baseline
    if years.isna().all() and (column := visits.table.find("years") or visits.column("age", *layouts.AGES)):
        years = visits.numbers(column)
        if years.groupby(visits.key).nunique().max() < 2:  # as an age at baseline is
            return visits.unknown()
    return years
