"""The paper's Table 1, with nothing in it about a group too small to hide in."""

import numpy as np
import pandas as pd
from scipy import stats

from alzmodels.braak.preparation.harmonise import SITE
from alzmodels.privacy import SMALLEST_GROUP

EVERYONE = "everyone"
WITHHELD = "withheld"

_MOST_LEVELS_LISTED = 6


def tabulate_people(details: pd.DataFrame, groups: pd.Series, compared: tuple[str, ...]) -> pd.DataFrame:
    """Return a row of text for each detail. Its p-value is Mann-Whitney's, or chi-squared for counts."""
    details, thinned = _without_rare_levels(details)
    parts = {name: details[groups == name] for name in compared}
    rest = details[~groups.isin(compared)]
    parts[EVERYONE] = details
    rows: list[dict[str, object]] = [
        {"measure": "people"} | {name: str(len(part)) for name, part in parts.items()}
    ]
    for name, column in details.items():
        known = {group: part[name].dropna() for group, part in parts.items()}
        numeric, levels = pd.api.types.is_numeric_dtype(column), sorted(column.dropna().unique())
        if numeric:
            label = f"{name}, mean (SD)"
            cells = {group: f"{values.mean():.4g} ({values.std():.3g})" for group, values in known.items()}
        elif len(levels) <= _MOST_LEVELS_LISTED and name != SITE:
            label = f"{name}: {' / '.join(levels) or 'counts'}" + f" (rarer values {WITHHELD})" * (
                name in thinned
            )
            cells = {
                group: " / ".join(str(values.eq(level).sum()) for level in levels)
                for group, values in known.items()
            }
        else:
            cells = {group: str(values.nunique()) for group, values in known.items()}
            rows.append({"measure": f"{name}, number of", **cells, **_test(known, compared)})
            continue
        hidden = {group for group, values in known.items() if not _can_show(values)}
        if hidden or not _can_show(rest[name].dropna()):  # else subtraction would give it away
            hidden.add(EVERYONE)
        rows.append({"measure": label, **cells, **dict.fromkeys(hidden, WITHHELD), **_test(known, compared)})
    return pd.DataFrame(rows)


def _without_rare_levels(details: pd.DataFrame) -> tuple[pd.DataFrame, set[str]]:
    """Count a category of too few people with the commonest, so that no subtraction gives it away."""
    details, thinned = details.copy(), set()
    for name in details.select_dtypes(exclude="number").columns.drop(SITE, errors="ignore"):
        rare = details[name].map(details[name].value_counts()) < SMALLEST_GROUP
        if rare.any() and details[name].nunique() <= _MOST_LEVELS_LISTED:
            common = details[name].mask(rare).mode()[:1]
            joined = f"{common[0]} and others" if len(common) else np.nan
            details[name] = details[name].mask(rare | details[name].isin(common), joined)
            thinned.add(name)
    return details, thinned


def _can_show(values: pd.Series) -> bool:
    sizes = [len(values)] if pd.api.types.is_numeric_dtype(values) else values.value_counts()
    return not any(0 < size < SMALLEST_GROUP for size in sizes)


def _test(known: dict[str, pd.Series], compared: tuple[str, ...]) -> dict[str, float]:
    if not compared:
        return {}
    samples = [known[group] for group in compared]
    if not all(len(values) and _can_show(values) for values in samples) or pd.concat(samples).nunique() < 2:
        return {"p": np.nan}
    if pd.api.types.is_numeric_dtype(samples[0]):
        return {"p": stats.mannwhitneyu(*samples).pvalue}
    counts = pd.concat([values.value_counts() for values in samples], axis=1).fillna(0)
    return {"p": stats.chi2_contingency(counts).pvalue}
