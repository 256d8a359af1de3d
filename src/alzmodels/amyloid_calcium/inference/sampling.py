"""NUTS on a PyMC model whose likelihood is a compiled kernel, with chains as tasks.

Chains run in coordinates that take out the posterior's skew and covariance. The cohort posterior is a
narrow bent ridge, which the usual diagonal adaptation crosses in tiny steps.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from nutpie.compiled_pyfunc import from_pyfunc
from pytensor.compile.mode import Mode as CompileMode
from pytensor.graph import Apply, Op

from alzmodels.amyloid_calcium.inference.modes import LogLikelihood, Mode
from alzmodels.amyloid_calcium.inference.posterior import Posterior, diagnose
from alzmodels.amyloid_calcium.inference.priors import Priors
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.parallel import Mapper, task_seed


class _Effort(NamedTuple):
    draws_multiple: int
    tuning: int
    acceptance: float
    depth: int


_EFFORTS = (_Effort(1, 60, 0.7, 2), _Effort(1, 120, 0.9, 5), _Effort(3, 200, 0.98, 7))
"""Tried in turn. A whitened posterior needs little tuning and short trajectories."""
_MOST_ROUNDS = 4
_SKEW_PROBE_SDS = 1.7
_NEARLY_MIXED_R_HAT = 1.03


class LikelihoodOp(Op):
    """A log-likelihood that comes with its gradient."""

    def __init__(self, likelihood: LogLikelihood) -> None:
        self.likelihood = likelihood

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor_variable(inputs[0])], [pt.dscalar(), pt.dvector()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        value, gradient = self.likelihood(inputs[0])
        finite = np.isfinite(value + gradient.sum())
        outputs[0][0], outputs[1][0] = np.asarray(value if finite else -np.inf), gradient

    def L_op(self, inputs: Any, outputs: Any, output_grads: Any) -> list[Any]:
        return [output_grads[0] * outputs[1]]


def pymc_model(likelihood: LogLikelihood, priors: Priors) -> pm.Model:
    """Return the PyMC model. ``score`` is standard normal, and `Priors.values` turns it into parameters."""
    with pm.Model(coords={"parameter": priors.names}, check_bounds=False) as model:
        score = pm.Normal("score", 0.0, 1.0, shape=len(priors.names), dims="parameter")
        value, _ = LikelihoodOp(likelihood).make_node(priors.signed(score, pt.exp)).outputs
        pm.Potential("likelihood", value)
    return model


def compile_density(model: pm.Model) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Return the log density and its gradient. The graph round the kernel is tiny, so it is interpreted."""
    mode = CompileMode(linker="py", optimizer="fast_run").excluding("fusion", "cxx_only", "inplace")
    logp = model.logp()
    outputs = [logp, pt.grad(logp, model.value_vars[0])]
    return pm.compile(model.value_vars, outputs, mode=mode, trust_input=True)


@dataclass(frozen=True)
class _Unskewed:
    """A density in coordinates where each score's skew is taken out, by a smooth change of its scale."""

    density: Any
    centre: np.ndarray
    sd: np.ndarray
    lean: np.ndarray

    @classmethod
    def at(cls, mode: Mode, density: Any) -> "_Unskewed":
        """Measure each skew from the slopes on both sides of the mode, along that score's ridge."""
        sd = np.linalg.norm(mode.root, axis=1)
        ridges = _SKEW_PROBE_SDS * mode.root @ mode.root.T / sd[:, None]
        cubic = [(density(mode.scores + d)[1] + density(mode.scores - d)[1]) @ d for d in ridges]
        lean = np.nan_to_num(cubic) * 2 / 3 / _SKEW_PROBE_SDS**3
        return cls(density, mode.scores, sd, np.clip(lean, -0.5, 0.5))

    def scores(self, point: np.ndarray) -> np.ndarray:
        return self.centre + self.sd * (point + self.lean * (np.hypot(point, 2) - 2))

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.density(self.scores(point))
        reach = np.hypot(point, 2)
        stretch = 1 + self.lean * point / reach
        jacobian_slope = 4 * self.lean / reach**3 / stretch
        return value + np.log(stretch).sum(), gradient * self.sd * stretch + jacobian_slope


@dataclass(frozen=True)
class _Chain:
    centre: np.ndarray
    root: np.ndarray
    draws: int
    tuning: int
    acceptance: float
    depth: int
    seed: int


def _run_chain(density: _Unskewed, chain: _Chain) -> tuple[np.ndarray, int]:
    """Return one chain's points and its number of divergences."""
    size = chain.centre.size
    density = replace(density, density=density.density.copy())  # a compiled function is not thread-safe

    def whitened(x: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):  # a wild step overflows, and counts as a divergence
            value, gradient = density(chain.centre + chain.root @ x)
            return float(value), gradient @ chain.root

    model = from_pyfunc(
        size,
        lambda: whitened,
        lambda *_: lambda x: {"x": x.copy()},
        [np.dtype(float)],
        [(size,)],
        ["x"],
        make_initial_point_fn=lambda seed: 1.5 * np.random.default_rng(seed).standard_normal(size),
    )
    # Unlike the blocking call, `wait` lets Ctrl-C through instead of returning half a chain.
    run = nutpie.sample(
        model,
        draws=chain.draws,
        tune=chain.tuning,
        chains=1,
        seed=chain.seed,
        target_accept=chain.acceptance,
        maxdepth=chain.depth,
        save_warmup=False,
        progress_bar=False,
        blocking=False,
    )
    try:
        trace = run.wait()
    except BaseException:
        run.cancel()
        raise
    points = chain.centre + trace.posterior["x"].to_numpy()[0] @ chain.root.T
    return points, int(trace.sample_stats["diverging"].sum())


def sample(
    likelihood: LogLikelihood,
    priors: Priors,
    mode: Mode,
    options: SamplerOptions,
    seed: int,
    mapper: Mapper = map,
) -> Posterior:
    """Sample the posterior. While a diagnostic fails, whiten by the draws so far and sample on."""
    density = _Unskewed.at(mode, compile_density(pymc_model(likelihood, priors)))
    centre, root = np.zeros(mode.scores.size), mode.root / density.sd[:, None]
    kept = np.empty((options.chains, 0, mode.scores.size))
    effort = 0
    for attempt in range(1, _MOST_ROUNDS + 1):
        multiple, tuning, acceptance, depth = _EFFORTS[effort]
        seeds = [task_seed(seed, "chain", attempt, number) for number in range(options.chains)]
        chains = [_Chain(centre, root, multiple * options.draws, tuning, acceptance, depth, s) for s in seeds]
        by_chain, divergences = zip(*mapper(partial(_run_chain, density), chains), strict=True)
        points = np.concatenate([kept, by_chain], axis=1)
        posterior = diagnose(priors.names, priors.values(density.scores(points)), sum(divergences), attempt)
        # Sound draws that were only too few are added to. Any others are thrown away.
        sound = posterior.divergences == 0 and posterior.r_hat.max() < _NEARLY_MIXED_R_HAT
        kept = points if sound else kept[:, :0]
        if not sound or attempt > 1:
            effort += 1
        if posterior.converged or effort == len(_EFFORTS):
            break
        pooled = points.reshape(-1, centre.size)
        centre, root = pooled.mean(axis=0), np.linalg.cholesky(0.9 * np.cov(pooled.T) + 0.1 * root @ root.T)
    return posterior
