"""Rows of means, totals and the like, which a spreadsheet keeps among the records."""

import re
from collections import Counter

from alzmodels.tables.table import Table

_STATISTICS = {
    *(
        "total",
        "totals",
        "subtotal",
        "sum",
        "sums",
        "mean",
        "means",
        "average",
        "averages",
        "median",
        "medians",
    ),
    *("mode", "minimum", "maximum", "range", "variance", "count", "overall", "stdev", "stddev", "deviation"),
    *("quartile", "percentile", "summary", "skewness", "kurtosis", "mittelwert", "summe", "gesamt"),
    *("moyenne", "médiane", "somme", "media", "mediana", "promedio", "totale", "gemiddelde", "totaal"),
}
# These may also be someone's initials, or a code.
_ABBREVIATIONS = {
    "avg",
    "sd",
    "std",
    "dev",
    "se",
    "sem",
    "var",
    "cv",
    "iqr",
    "min",
    "max",
    "n",
    "ci",
    "error",
}
_OTHER_WORDS = {
    *("grand", "group", "sample", "standard", "st", "of", "all", "the", "and", "lower", "upper"),
    *("control", "controls", "patient", "patients", "mci", "cn", "ad"),
}
_VOCABULARY = _STATISTICS | _ABBREVIATIONS | _OTHER_WORDS
_WORD = re.compile(r"[^\W\d_]+")
_CODE = re.compile(r"[^\W\d]+[-_ ]?\d[\W\d]*")  # "N-001" and "mean2", but not "Total (n=30)" or "95% CI"
_LABEL_COLUMNS, _LAST_ROWS = 8, 10


def refuse_summaries(table: Table) -> None:
    """Refuse a row whose label names a statistic, which would otherwise count as a person."""
    columns = [table.cells(column) for column in table.columns[:_LABEL_COLUMNS]]
    for position, column in enumerate(columns):
        labels = {label for label in column.unique().drop_null().to_pylist() if _names_a_statistic(label)}
        found = (
            {at: label for at, label in enumerate(column.to_pylist()) if label in labels} if labels else {}
        )
        if len(found) > max(_LAST_ROWS, len(table) / 4):  # a category, such as a long table's measures
            continue
        uses = Counter(found.values())
        for at, label in found.items():
            row = [cells[at].as_py() or "" for cells in columns]
            is_plain = not _STATISTICS.isdisjoint(_WORD.findall(label.casefold()))
            leads, alone = not any(row[:position]), sum(bool(_WORD.match(cell)) for cell in row) <= 1
            at_end = at >= len(table) - _LAST_ROWS and uses[label] == 1 and alone
            if (is_plain and leads and (uses[label] == 1 or alone)) or (at_end and (is_plain or leads)):
                problem = "this row is a summary, such as a mean, not a record. Delete it."
                raise table.error(problem, row=int(table.rows[at]))


def _names_a_statistic(label: str) -> bool:
    words = set(_WORD.findall(label.casefold()))
    return words <= _VOCABULARY and not words <= _OTHER_WORDS and not _CODE.fullmatch(label)
