"""One table's rows as records of people: whose each is, when it was made, and its coded values."""

import re
from functools import cached_property
from pathlib import Path

import pandas as pd

from alzmodels.braak.options import CohortOptions, Names
from alzmodels.errors import InputError
from alzmodels.tables import name_key, read_table

PERSON_IDS = (
    *("OASISID", "RID", "PTID", "participant_id", "subject_id", "sub_id", "subj_id", "patient_id"),
    *("person_id", "participant", "subject", "subj", "patient_number", "person"),
)
SCAN_LABELS = ("PUP_PUPTIMECOURSEDATA ID", "oasis_session_id")
VISIT_LABELS = ("OASIS_session_label", "ADRC_ADRCCLINICALDATA ID")
SESSION_LABELS = (*SCAN_LABELS, *VISIT_LABELS)
ROW_IDS = (*SESSION_LABELS, "MRID", "id", "pid")
SCAN_DAYS, VISIT_DAYS = ("days_to_scan",), ("days_to_visit", "days_from_entry")
SCAN_DATES, VISIT_DATES = ("SCANDATE", "pet_date"), ("VISDATE", "visit_date", "EXAMDATE", "date")
DAYS, DATES = (*SCAN_DAYS, *VISIT_DAYS), (*SCAN_DATES, *VISIT_DATES)
VISITS = ("VISCODE2", "VISCODE", "visit", "session", "session_id", "timepoint", "wave")
TRACERS = {"pib": "PIB", "av45": "AV45", "florbetapir": "AV45", "fbb": "FBB", "florbetaben": "FBB"}
TRACERS |= {"av1451": "AV1451", "ftp": "AV1451", "flortaucipir": "AV1451"}

_HEADER_NAMES = (*PERSON_IDS, *ROW_IDS, *DAYS, *DATES, "MMSE", "age", "sex", "site", "tracer")
_PERSON_WORD = re.compile(
    r"(sub|subj|subject|participant|patient|person|case|donor|pt)(id|no|nr|num|number|code)?$"
)
_ID_WORD = re.compile(r"(?i:(^|[\W_])(u?id|mrn|accession))$|[a-z]I[dD]$")
_NOT_A_PERSON = re.compile("date|time|stamp|birth|dob|site|scanner|centre|center", re.IGNORECASE)
_OASIS_ID, _ADNI_ID = r"(oas3\d{4})", r"(?<!\d)\d{3}_s_(\d{4,5})"
_BIDS_SESSION = r"[_/](ses-.*)"
_NUMBER_LIKE = r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?"
_ADNI_CODES = (-1, -4)
_WILD_CODES = (-9999, -999, -888, -99, -88, -9, *_ADNI_CODES, 99, 888, 999, 9999)


def tracer_name(name: str) -> str:
    # FBP is kept out of `TRACERS` because in a column's name it is PUP's binding potential.
    return (TRACERS | {"fbp": "AV45"}).get(name_key(name), name.upper())


def names_an_identifier(name: str) -> bool:
    known = name_key(name) in map(name_key, ROW_IDS)
    return known or bool(_PERSON_WORD.match(name_key(name)) or _ID_WORD.search(name))


class Records:
    """A table, with the person and the time of each row.

    Attributes
    ----------
    person
        A key that is the same in all of a cohort's tables. Without an identifier, each row is a person.
    coded
        The columns in which a code for "missing" was found, with how many cells.
    """

    def __init__(self, path: Path, options: CohortOptions) -> None:
        named = (options.target, options.columns.id, options.columns.site, options.columns.group)
        self.table = table = read_table(path, [*_HEADER_NAMES, *filter(None, named)], options.tables)
        self.coded: dict[str, int] = {}
        self._holds_scans = path == options.data
        if options.columns.id and self._holds_scans:
            table.require(options.columns.id, fix="Correct `columns.id`.")
        self.id_column = table.find(*filter(None, [options.columns.id]), *PERSON_IDS) or self._guess_id()
        numbers = table.rows.to_series().astype("str")
        self.identifier = table.text(self.id_column) if self.id_column else numbers
        # Padded row numbers sort in the file's order, so a title above the header cannot change the folds.
        text = self.identifier.str.casefold() if self.id_column else numbers.str.zfill(9)
        oasis = text.str.extract(_OASIS_ID, expand=False)
        rid = text if name_key(self.id_column or "") == "rid" else text.str.extract(_ADNI_ID, expand=False)
        self.is_oasis, self.is_adni = bool(oasis.notna().any()), bool(rid.notna().any())
        self.person = oasis.fillna(rid.str.lstrip("0")).fillna(
            text.str.replace(_BIDS_SESSION, "", regex=True)
        )

    def _guess_id(self) -> str | None:
        """Look past the usual names, because an unnoticed repeat of a person would leak across folds."""
        table = self.table
        if labelled := table.find(*SESSION_LABELS):
            return labelled
        cells = {column: table.text(column) for column in table.columns if not _NOT_A_PERSON.search(column)}
        counts = {
            column: text.nunique()
            for column, text in cells.items()
            if names_an_identifier(column)
            or (text.str.contains("[A-Za-z]").all() and not self._looks_numeric(column))
        }
        named = [
            column for column, count in counts.items() if _PERSON_WORD.match(name_key(column)) and count > 2
        ]
        varied = [column for column, count in counts.items() if count >= max(len(table) / 8, 15)]
        repeating = [column for column in varied if counts[column] < cells[column].count()]
        unique = table.find(*ROW_IDS) or next(iter(varied), None)
        return max(named or repeating, key=counts.__getitem__, default=unique)

    @cached_property
    def session_label(self) -> pd.Series | None:
        """OASIS's label of a session, such as ``OAS30001_PIB_PUPTIMECOURSE_d0423``."""
        column = self.table.find(*SESSION_LABELS) or self.id_column
        return self.table.text(column) if self.is_oasis and column else None

    @cached_property
    def _times(self) -> list[pd.Series]:
        """The scan's time and the visit's, where known: days before dates, and the table's own kind first."""
        labels = VISIT_LABELS if self.table.find(*SESSION_LABELS) else tuple(filter(None, [self.id_column]))
        scan = self._time(SCAN_DAYS, SCAN_LABELS, SCAN_DATES)
        visit = self._time(VISIT_DAYS, labels, VISIT_DATES)
        times = (scan, visit) if self._holds_scans else (visit, scan)
        return sorted((time for time in times if time is not None), key=self._is_date)

    def _time(self, days: Names, labels: Names, dates: Names) -> pd.Series | None:
        if column := self.table.find(*days):
            counted = self.table.numbers(column)
            return counted.mask(self.is_oasis & (counted < 0))  # known slips: nothing precedes entry
        if self.is_oasis and (column := self.table.find(*labels)):
            counted = self.table.text(column).str.extract(r"_[dD](\d+)$", expand=False).astype(float)
            if counted.notna().any():
                return counted
        if column := self.table.find(*dates):
            dated = self.table.dates(column, missing=map(str, _ADNI_CODES))
            return (dated - pd.Timestamp(0)).dt.days.astype(float)
        return None

    def _is_date(self, time: pd.Series) -> bool:
        return time.name in map(self.table.find, DATES)

    @property
    def day(self) -> pd.Series | None:
        """Days from entry, or where `dated`, from 1970."""
        return next(iter(self._times), None)

    @property
    def dated(self) -> bool:
        return self.day is not None and self._is_date(self.day)

    @property
    def days_to_own_visit(self) -> pd.Series | None:
        """In a merged table that times both, the days from each row's scan to its visit."""
        if len(self._times) < 2 or len(set(map(self._is_date, self._times))) > 1:
            return None
        return self._times[1] - self._times[0]

    @cached_property
    def visits(self) -> dict[str, pd.Series]:
        """Each row's visit by name, under every heading that the table has for it, best first."""
        visits = {name: self.labels(column) for name in VISITS if (column := self.table.find(name))}
        sessions = self.identifier.str.casefold().str.extract(_BIDS_SESSION, expand=False)
        return visits | ({"identifier": sessions} if sessions.notna().any() else {})

    @property
    def visit(self) -> pd.Series | None:
        return next(iter(self.visits.values()), None)

    def numbers(self, column: str) -> pd.Series:
        """Return a column as floats, with the codes for "missing" made NaN."""
        values = self.table.numbers(column)
        plain = values[~values.isin(_WILD_CODES)]
        low, high = plain.min(), plain.max()
        # A 999 is a code only where it stands far from everything else in its column.
        coded = (
            values.isin(_WILD_CODES) & ~values.between(low - (high - low), high + (high - low)) & (high > low)
        )
        if self.is_adni and values[values < 0].isin(_WILD_CODES).all():
            coded |= values < 0
        return self.without_codes(values, coded)

    def without_codes(self, values: pd.Series, coded: pd.Series) -> pd.Series:
        if coded.any():
            self.coded[str(values.name)] = int(coded.sum())
        return values.mask(coded)

    def numbers_unless_text(self, column: str) -> pd.Series | None:
        """Return `numbers`, or None for a column of words. A stray word among numbers is an error."""
        try:
            return self.numbers(column)
        except InputError:
            if self._looks_numeric(column):
                raise
            return None

    def labels(self, column: str) -> pd.Series:
        """Return a column as lower-case levels, so that ``Site A`` is ``site a`` and ``1.0`` is ``1``."""
        labels = self.table.text(column).str.casefold().str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
        return labels.mask(self.is_adni & labels.isin([str(code) for code in _ADNI_CODES]))

    def _looks_numeric(self, column: str) -> bool:
        return self.table.text(column).dropna().str.fullmatch(_NUMBER_LIKE).mean() > 0.5
