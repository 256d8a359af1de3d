"""Which columns of a design describe too few people to be shared."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from alzmodels.privacy import SMALLEST_GROUP


def revealing_columns(design: pd.DataFrame, people: np.ndarray, terms: Iterable[Sequence[str]]) -> set[str]:
    """Return the columns whose effects would describe a group of fewer than `SMALLEST_GROUP` people.

    Each of ``terms`` lists the columns that part people into cells together: the levels of one factor, or
    an interaction with the terms inside it.
    """
    if _is_small(people):
        return set(design.columns)
    revealing = set()
    for name, values in design.items():
        if values.nunique() > 2 and _is_small(people[values != values.mode()[0]]):
            revealing.add(name)  # a dose, say, that few people had
    for term in terms:
        present = [name for name in term if name in design]
        switches = design[[name for name in present if design[name].nunique() == 2]]
        if switches.empty:
            continue
        on = switches == switches.max()
        one_factor = len(present) == on.shape[1] and on.sum(axis=1).max() == 1
        for _, cell in on.groupby(list(on.columns)):
            if _is_small(people[cell.index]):
                own = cell.columns[cell.iloc[0]].tolist()
                # Every level is compared with the reference, which has no column of its own.
                revealing.update(own if one_factor and own else [design.columns[0], *present])
    return revealing


def _is_small(people: np.ndarray) -> bool:
    return np.unique(people).size < SMALLEST_GROUP
