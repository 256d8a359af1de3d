"""The `paper` method's answer to a question: SPM12's group model, used as the authors used it."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.averaging import average_models, crossed_models, search_models
from alzmodels.dcm.group.peb import Peb, fit_peb
from alzmodels.dcm.group.questions import Answer, Question
from alzmodels.dcm.group.summaries import intervals


def answer_as_published(question: Question, prior: Gaussian, posteriors: Sequence[Gaussian]) -> Answer:
    """Fit SPM12's group model to first-level posteriors, compare, and average.

    With no models given, each kind of candidate gets a group model of its own and these are compared,
    which is the paper's five-way comparison. Effects are then those of the blockade's model, where
    there is one. Given models are reductions of the one group model over all candidates.
    """
    covariates = list(question.design.columns)
    design = question.design.to_numpy(float)
    space = question.model_space()

    def fit(parameters: Sequence[str]) -> Peb:
        return fit_peb(prior.marginal(parameters), posteriors, design, covariates)

    if question.models:
        peb = fit(question.candidates)
        patterns = np.array([np.isin(question.candidates, names) for names in space.values()])
        on = crossed_models(patterns, np.isin(covariates, question.tested))
        average = average_models(peb.prior, peb.posterior, on)
        models = _model_table(space, logsumexp(average.log_evidence.reshape(-1, len(space)), axis=0))
    else:
        fits = {name: fit(parameters) for name, parameters in space.items()}
        peb = fits.get("blockade", list(fits.values())[-1])
        compared = fits if len(fits) > 1 else {}
        models = _model_table(compared, np.array([one.free_energy for one in compared.values()]))
    if question.search or not question.models:
        average = search_models(peb.prior, peb.posterior)

    parameters = peb.log_precision.names
    spread = np.sqrt(peb.between_variance) / prior.marginal(parameters).sd
    effects = intervals(covariates, parameters, peb.posterior.mean, peb.posterior.sd, peb.prior.sd, np.inf)
    return Answer(
        effects.assign(
            averaged=average.mean, averaged_sd=np.sqrt(average.variance), presence=average.probability
        ),
        models,
        pd.DataFrame({"kind": parameters, "person_sd": 0.0, "session_sd": spread}),
        pd.DataFrame(peb.recordings, columns=parameters),
        settled=peb.converged,
    )


def _model_table(names: Iterable[str], log_evidence: np.ndarray) -> pd.DataFrame:
    """Tabulate a comparison of models that were equally likely beforehand."""
    relative = log_evidence - log_evidence.max(initial=-np.inf)
    probability = softmax(relative) if relative.size else relative
    return pd.DataFrame({"model": list(names), "log_evidence": relative, "probability": probability})
