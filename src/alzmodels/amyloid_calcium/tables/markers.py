"""Which column holds the marker, and what kind of marker it is."""

import re

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.rates import Biomarker
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions
from alzmodels.cohorts.layouts import ADNI_MISSING
from alzmodels.tables import Table, name_key

_NAMES: dict[Biomarker, tuple[str, ...]] = {
    "csf": ("ABETA42", "ABETA", "ABETA_UPENNBIOMK9_04_19_17"),
    "centiloid": ("CENTILOIDS", "CENTILOID"),
    "suvr": ("SUMMARY_SUVR", "SUVR", "AV45", "FBB", "PIB"),
    "dvr": ("DVR",),
    "ratio": ("ABETA42_40", "AB42_AB40", "AB42_40", "ABETA42_ABETA40"),
    "ptau": ("PTAU217", "pT217_F", "pT217_C2N", "PTAU181", "PTAU"),
}
_UNNAMED = ("AVAL", "val", "value")
VALUE_NAMES = (*(name for names in _NAMES.values() for name in names), *_UNNAMED)
CDISC_CENTILOID = "CENTLD"

_WORDS: dict[Biomarker, str] = {
    "centiloid": "centiloid",
    "ptau": r"ptau|pt(181|217|231)",  # also over Abeta42, which rises too
    "ratio": r"42.*40|(abeta|ab|a\N{GREEK SMALL LETTER BETA})\d*ratio",
    "suvr": r"suvr|^(av45|fbb|pib)$",
    "dvr": "dvr",
    "csf": r"abeta(?!1?40)|a[b\N{GREEK SMALL LETTER BETA}]1?42",
}
_CLEAR_TREND_Z = 3.0


def kind_by_name(column: str) -> Biomarker | None:
    return next((kind for kind, words in _WORDS.items() if re.search(words, name_key(column))), None)


def marker_columns(table: Table) -> list[str]:
    """Return the columns of numbers whose names say that they hold a marker, but for copies of baseline."""
    named = (
        name for name in table.columns if kind_by_name(name) and not re.search(r"(?i)[._](bl|raw)$", name)
    )
    return [name for name in named if table.looks_numeric(name)]


def find_column(table: Table, options: CohortTableOptions, preferred: Biomarker | None) -> str:
    """Return the marker's column. ``preferred`` is the kind to look for first."""
    if named := options.columns.value:
        return table.require(named, fix="Correct `adni_sde.columns.value`.")
    kind = options.biomarker or preferred
    own = _NAMES.get(kind, ()) if kind else ()
    if kind == "ratio" and not table.find(*own) and table.find("ABETA40"):
        own = _NAMES["csf"]
    names = (*own, *(_UNNAMED if options.biomarker else VALUE_NAMES))
    if column := table.find(*names):
        return column
    candidates = marker_columns(table)
    if len(fitting := [name for name in candidates if options.biomarker in (None, kind_by_name(name))]) == 1:
        return fitting[0]
    listed = ", ".join(f"'{name}'" for name in candidates[:6])
    found = f"these columns may hold a marker: {listed}" if candidates else "no amyloid column was found"
    if options.biomarker == "centiloid" and "suvr" in map(kind_by_name, candidates):
        found = f"the table holds SUVRs, which are not centiloids; {found}"
    raise table.error(f"{found}. Name one with `adni_sde.columns.value`, and check `adni_sde.biomarker`.")


def stated_kind(table: Table, column: str, value: pd.Series) -> Biomarker | None:
    """Return what the table itself says that the marker is."""
    parameter = table.find("PARAMCD")
    if parameter and (table.text(parameter).str.upper() == CDISC_CENTILOID).any():
        return "centiloid"
    return kind_by_name(column)


def looks_like_centiloids(value: pd.Series) -> bool:
    """Concentrations and ratios are never negative, and centiloids often are."""
    return bool(value[~value.isin(ADNI_MISSING)].between(-100, -1e-9).any() and value.max() > 20)


def successive(visits: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair of a person's successive values."""
    ordered = visits.dropna().sort_values("age")
    before = ordered.groupby("person")["value"].shift().dropna()
    return before.to_numpy(), ordered["value"][before.index].to_numpy()


def kind_by_trend(visits: pd.DataFrame) -> Biomarker | None:
    """Return ``rising`` or ``falling`` if values clearly move one way, within people and with age."""
    people = visits.dropna().sort_values("age").groupby("person")
    first, change = people.first(), people["value"].last() - people["value"].first()
    signed_ranks = np.sign(change) * change.abs().rank()
    within = signed_ranks.sum() / np.sqrt(max(np.sum(signed_ranks**2), 1))
    ranks = first.rank() - first.rank().mean()
    across = (
        ranks.prod(axis=1).sum() / max(np.sqrt(np.prod(np.sum(ranks**2, axis=0))), 1) * np.sqrt(len(first))
    )
    z = max(within, (within + across) / np.sqrt(2), key=abs) if within * across > 0 else within
    return None if abs(z) < _CLEAR_TREND_Z else "rising" if z > 0 else "falling"


def errs_in_proportion(visits: pd.DataFrame) -> bool:
    """Whether changes between visits are more alike as ratios than as differences."""
    before, after = successive(visits)
    if not before.size or visits["value"].min() <= 0:
        return False
    differences, ratios = after - before, np.log(after / before)
    # The two log-likelihoods of Laplace errors, with the Jacobian of the logarithm.
    spreads = [np.abs(steps - np.median(steps)).mean() for steps in (differences, ratios)]
    return bool(spreads[1] * np.exp(np.log(before * after).mean() / 2) < spreads[0])
