"""Rows of means, totals and the like, which a spreadsheet keeps among the records."""

import re

from alzmodels.tables.table import Table

_STATISTIC = (
    "totals?|subtotals?|sums?|means?|averages?|medians?|mode|minimum|maximum|range|variance|count|overall"
    "|stdev|stddev|deviation|error|quartile|percentile|summary|skewness|kurtosis"
    "|mittelwert|summe|gesamt|moyenne|médiane|somme|media|mediana|promedio|totale|gemiddelde|totaal"
)
_SHORT_STATISTIC = "avg|sd|std|se|sem|var|cv|iqr|min|max|n|ci|q[13]"  # which may also be initials, or a code
_OTHER_WORDS = "grand|group|sample|standard|st|dev|of|all|the|and|lower|upper|controls?|patients?|mci|cn|ad"
_WORDS = rf"(?:[\W\d_]|\b(?:{_STATISTIC}|{_SHORT_STATISTIC}|{_OTHER_WORDS})\b)*"
_SUMMARY = rf"(?i){_WORDS}\b(?:{_STATISTIC}|{_SHORT_STATISTIC}|st\W*dev)\b{_WORDS}"
_LABEL_COLUMNS, _LAST_ROWS = 8, 10


def refuse_summaries(table: Table) -> None:
    """Refuse a row whose label names a statistic, which would otherwise count as a person."""
    cells = [table.text(column) for column in table.columns[:_LABEL_COLUMNS]]
    for position, labels in enumerate(cells):
        # "N-001" and "SD 12" are identifiers, where "Total (n=30)" and "95% CI" are not.
        summaries = labels[labels.str.fullmatch(_SUMMARY) & ~labels.str.fullmatch(r"\w{1,3}\W*\d[\W\d]*")]
        if len(summaries) > max(_LAST_ROWS, len(table) / 4):
            continue
        for row, label in summaries.items():
            is_plain = re.search(rf"(?i)\b({_STATISTIC})\b", label) is not None
            others = [
                column[row] for column in cells if isinstance(column[row], str) and column is not labels
            ]
            alone = not any(re.match(r"[^\W\d]", cell) for cell in others)
            leads = all(not isinstance(column[row], str) for column in cells[:position])
            is_only = (summaries == label).sum() == 1
            at_end = row >= table.rows[-_LAST_ROWS:][0] and is_only and alone
            if (is_plain and leads and (is_only or alone)) or (at_end and (is_plain or leads)):
                raise table.error("this row is a summary, such as a mean, not a record. Delete it.", row=row)
