"""Named priors and a compiled likelihood, as a PyMC model."""

from dataclasses import dataclass
from threading import Lock
from typing import Any, cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import logodds
from pytensor.compile.mode import Mode as CompileMode
from pytensor.graph import Apply, Op

from alzmodels.amyloid_calcium.inference.modes import LogLikelihood
from alzmodels.amyloid_calcium.inference.priors import Prior, Priors

INTERPRETED = CompileMode(linker="py", optimizer="fast_run").excluding(
    "fusion", "cxx_only", "inplace", "local_sum_make_vector"
)
"""The graph round a compiled likelihood is small, so interpreting it is quicker than compiling it."""
_ONE_AT_A_TIME = Lock()  # a PyTensor function is not thread-safe


class LikelihoodOp(Op):
    """A log-likelihood of one vector, which comes with its gradient."""

    def __init__(self, likelihood: LogLikelihood) -> None:
        self.likelihood = likelihood

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor_variable(inputs[0])], [pt.dscalar(), pt.dvector()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        with np.errstate(all="ignore"):  # a wild step overflows, and counts as a divergence
            value, gradient = self.likelihood(inputs[0])
        finite = np.isfinite(value + gradient.sum())
        outputs[0][0], outputs[1][0] = np.asarray(value if finite else -np.inf), gradient

    def L_op(self, inputs: Any, outputs: Any, output_grads: Any) -> list[Any]:
        return [output_grads[0] * outputs[1]]


def named_prior(name: str, prior: Prior) -> Any:
    """Add one prior to the model that is open, and return its variable."""
    name = name.replace("/", "|")  # which PyMC refuses in a name, and a user's label may hold
    match prior.family:
        case "normal":
            return pm.Normal(name, prior.centre, prior.scale)
        case "lognormal":
            return pm.LogNormal(name, prior.centre, prior.scale)
        case "logitnormal":
            return pm.LogitNormal(name, prior.centre, prior.scale, default_transform=logodds)
        case "halfnormal":
            return pm.HalfNormal(name, prior.scale)
        case "share":
            odds = pm.HalfNormal(f"{name}_root_odds", prior.scale) ** 2
            return pm.Deterministic(name, odds / (1 + odds))


def pymc_model(likelihood: LogLikelihood, priors: Priors) -> pm.Model:
    with pm.Model(check_bounds=False) as model:
        parameters = pt.stack([named_prior(name, prior) for name, prior in priors.by_name.items()])
        pm.Potential("likelihood", LikelihoodOp(likelihood).make_node(parameters).outputs[0])
    return model


@dataclass(frozen=True)
class CompiledModel:
    """`pymc_model`'s log density at the priors' scores, which are linear in PyMC's unbounded variables.

    The exception is a half-normal, which PyMC takes in logs and the scores leave unfolded.
    """

    function: Any
    priors: Priors

    @classmethod
    def of(cls, likelihood: LogLikelihood, priors: Priors) -> "CompiledModel":
        model = pymc_model(likelihood, priors)
        logp = pt.stack(model.logp(sum=False)).sum()  # NumPy cannot add more than 32 terms in one call
        outputs = [logp, pt.stack(cast(list, pt.grad(logp, model.value_vars)))]
        return cls(pm.compile(model.value_vars, outputs, mode=INTERPRETED, trust_input=True), priors)

    def __call__(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        point, folded = self.priors.centres + self.priors.scales * scores, self.priors.folded
        signed = point[folded]
        point[folded] = np.log(np.abs(signed))
        with _ONE_AT_A_TIME, np.errstate(all="ignore"):
            value, gradient = self.function(*map(np.asarray, point))
        gradient[folded] = (gradient[folded] - 1) / signed
        return float(value - point[folded].sum()), gradient * self.priors.scales
