"""The tables of an `Answer`, built in one way for both methods."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import softmax, stdtr, stdtrit

from alzmodels.dcm.group.averaging import ModelAverage
from alzmodels.dcm.group.peb import effect_names


def effect_table(
    covariates: Iterable[str],
    parameters: Iterable[str],
    mean: np.ndarray,
    sd: np.ndarray,
    prior_sd: np.ndarray,
    degrees_of_freedom: float,
    average: ModelAverage,
) -> pd.DataFrame:
    """Tabulate effects, stacked covariate by covariate; those outside ``average`` have no averaged value."""
    index = pd.MultiIndex.from_product([list(covariates), list(parameters)], names=["covariate", "parameter"])
    margin = stdtrit(degrees_of_freedom, 0.975) * sd
    averaged = pd.DataFrame(
        {"averaged": average.mean, "averaged_sd": np.sqrt(average.variance), "presence": average.probability},
        index=average.names,
    ).reindex(effect_names(*map(index.unique, index.names)))
    return index.to_frame(index=False).assign(
        estimate=mean,
        sd=sd,
        prior_sd=prior_sd,
        lower=mean - margin,
        upper=mean + margin,
        probability=stdtr(degrees_of_freedom, np.abs(mean) / sd),
        **{name: column.to_numpy() for name, column in averaged.items()},
    )


def model_table(names: Iterable[str], log_evidence: np.ndarray) -> pd.DataFrame:
    """Tabulate a comparison of models that were equally likely beforehand."""
    relative = log_evidence - log_evidence.max(initial=-np.inf)
    probability = softmax(relative) if relative.size else relative
    return pd.DataFrame({"model": list(names), "log_evidence": relative, "probability": probability})
