"""How much of an outcome the covariates explain by themselves."""

import numpy as np
import pandas as pd

from alzmodels.braak.preparation.harmonise import Coding


def flexible_design(covariates: pd.DataFrame) -> np.ndarray:
    """Return an intercept and the covariates, with curves in the numeric ones as the rows allow."""
    curves = {
        f"{name} rank^{power}": (column.rank(pct=True) - 0.5) ** power
        for name, column in covariates.select_dtypes("number").items()
        for power in range(1, min(len(covariates) // 30, 4) + 1)
    }
    terms = covariates.assign(**curves)
    return np.column_stack([np.ones(len(terms)), Coding.learn(terms, min_level_rows=2).matrix(terms)])


def explained_by(covariates: pd.DataFrame, target: np.ndarray) -> np.ndarray:
    """Return the least-squares fit of the target; its mean, where there are no covariates."""
    design = flexible_design(covariates)[:, 1:]
    return target.mean() + design @ np.linalg.lstsq(design, target - target.mean())[0]
