"""The table of effects, built in one way for both methods."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit


def intervals(
    covariates: Iterable[str],
    parameters: Iterable[str],
    mean: np.ndarray,
    sd: np.ndarray,
    prior_sd: np.ndarray,
    degrees_of_freedom: float,
) -> pd.DataFrame:
    """Tabulate effects, stacked covariate by covariate."""
    index = pd.MultiIndex.from_product([list(covariates), list(parameters)], names=["covariate", "parameter"])
    margin = stdtrit(degrees_of_freedom, 0.975) * sd
    return index.to_frame(index=False).assign(
        estimate=mean,
        sd=sd,
        prior_sd=prior_sd,
        lower=mean - margin,
        upper=mean + margin,
        probability=stdtr(degrees_of_freedom, np.abs(mean) / sd),
    )
