"""The amyloid-calcium kernels and fits, each beside its peer. JAX and pyABC are optional."""

import logging
import os
import tempfile
from functools import partial
from importlib.util import find_spec

import numpy as np

from alzmodels.amyloid_calcium.cohort import select_as_paper
from alzmodels.amyloid_calcium.cohort_fit import fit_cohort
from alzmodels.amyloid_calcium.ensembles import run_ensemble
from alzmodels.amyloid_calcium.inference.modes import log_density
from alzmodels.amyloid_calcium.inference.posterior import diagnose
from alzmodels.amyloid_calcium.inference.priors import paper_priors
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.amyloid_calcium.paper.fit import PaperLikelihood
from alzmodels.amyloid_calcium.rates import TABLE_1, Rates
from alzmodels.synthetic.amyloid import simulate_cohort
from alzmodels.synthetic.amyloid_realistic import realistic_cohort
from benchmarks import adni_abc
from benchmarks.peak import peak_flops
from benchmarks.timing import Ratio, cpu_seconds

_PATHS, _STEPS, _DT, _START = 4096, 5000, 0.1, (1.27, 45.2)
# Operations in one step of one path, counted from the kernel, and in one node of one visit.
_STEP_64_BIT, _STEP_32_BIT, _TWO_POWERS = 30, 42, 80
_ODE_PATIENTS = 8


def _euler_step(
    rates: Rates, amyloid: np.ndarray, calcium: np.ndarray, z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One step for NumPy or JAX, with Table 1's whole powers as multiplications."""
    whole = (rates.n, rates.m) == (2, 4)
    square = amyloid * amyloid
    drive, pore = (calcium * calcium, square * square) if whole else (calcium**rates.n, amyloid**rates.m)
    made = rates.V1 * _DT + rates.Va * _DT * drive / (rates.K**rates.n + drive)
    return (
        amyloid * (1 - rates.k1 * _DT + rates.s1 * _DT**0.5 * z[0]) + made,
        calcium * (1 - rates.k2 * _DT + rates.sigma2 * _DT**0.5 * z[1])
        + rates.V2 * _DT
        + rates.kb * _DT * pore,
    )


def _numpy_seconds(rates: Rates) -> float:
    def run() -> None:
        rng, state = np.random.default_rng(0), [np.full(_PATHS, level) for level in _START]
        for _ in range(_STEPS):
            state = _euler_step(rates, *state, rng.standard_normal((2, _PATHS)))

    return cpu_seconds(run, repeats=3)


def _jax_seconds(rates: Rates) -> float | None:
    if not find_spec("jax"):
        return None
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import jax

    jax.config.update("jax_enable_x64", True)

    @jax.jit
    def run(key: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.lax.scan(
            lambda state, key: (_euler_step(rates, *state, jax.random.normal(key, (2, _PATHS))), None),
            tuple(jax.numpy.full(_PATHS, level) for level in _START),
            jax.random.split(key, _STEPS),
        )[0]

    return cpu_seconds(lambda: jax.block_until_ready(run(jax.random.key(0))), repeats=3)


def _ensembles(rates: Rates, kind: str, target: float, extra_operations: int) -> list[Ratio]:
    ours = cpu_seconds(
        lambda: run_ensemble(rates, _START, [_STEPS * _DT], paths=_PATHS, seed=0, dt_years=_DT), 5
    )
    per_step = (_STEP_64_BIT + extra_operations) / peak_flops() + _STEP_32_BIT / peak_flops(np.float32)
    note = f"{_PATHS} paths of {_STEPS} steps"
    return [
        Ratio(
            f"SDE ensemble, {kind} exponents, against {name}",
            ours,
            peer,
            target,
            per_step * _PATHS * _STEPS,
            note,
        )
        for name, peer in (("NumPy", _numpy_seconds(rates)), ("jax.lax.scan", _jax_seconds(rates)))
    ]


def _pyabc_seconds(observed: np.ndarray) -> float | None:
    """Return the seconds for each simulation. pyABC is given the same compiled simulator."""
    if not find_spec("pyabc"):
        return None
    import pyabc

    logging.getLogger("ABC").setLevel(logging.ERROR)
    rng = np.random.default_rng(0)

    def model(scores: dict[str, float]) -> dict[str, np.ndarray]:
        return {
            "summaries": adni_abc.sde_summaries(
                np.array([[scores["k1"], scores["s1"]]]), int(rng.integers(2**32))
            )[0]
        }

    prior = pyabc.Distribution(k1=pyabc.RV("norm", 0, 1), s1=pyabc.RV("norm", 0, 1))
    abc = pyabc.ABCSMC(
        model, prior, pyabc.PNormDistance(), population_size=250, sampler=pyabc.SingleCoreSampler()
    )
    with tempfile.TemporaryDirectory() as folder:
        abc.new(f"sqlite:///{folder}/abc.db", {"summaries": observed})
        return cpu_seconds(lambda: abc.run(max_nr_populations=6)) / abc.history.total_nr_simulations


def _abc() -> Ratio:
    observed = adni_abc.observe(0)
    simulations = adni_abc.fit(observed, 0, screened=False).generations["simulations"].sum()
    ours = cpu_seconds(lambda: adni_abc.fit(observed, 0, screened=False), repeats=3) / simulations
    note = f"one simulation of {adni_abc.PATHS} paths, with all overhead"
    return Ratio("ABC-SMC against pyABC", ours, _pyabc_seconds(observed), 20, note=note)


def _ode_gradient() -> Ratio:
    import pymc as pm

    likelihood = PaperLikelihood.of(select_as_paper(simulate_cohort()[0]).subsample(_ODE_PATIENTS, 0))
    theta = paper_priors().values(np.zeros(10))

    def slopes(y: np.ndarray, _: float, p: np.ndarray) -> list[np.ndarray]:
        hill = 1 / (1 + (p[2] / y[1]) ** p[3])
        return [p[0] + p[1] * hill - p[4] * y[0], p[5] + p[6] * y[0] ** p[7] - p[8] * y[1]]

    with pm.Model() as model:
        rates = pm.Flat("rates", shape=9)
        for person, start in enumerate(likelihood.start_amyloid):
            later = slice(likelihood.starts[person] + 1, likelihood.starts[person + 1])
            ode = pm.ode.DifferentialEquation(slopes, likelihood.years[later], n_states=2, n_theta=9)
            # The derivative in n is undefined at no calcium, so the peer starts from a trace of it.
            amyloid = ode(y0=[start, 1e-3], theta=rates)[:, 0]
            pm.Normal(f"values_{person}", amyloid, theta[9], observed=likelihood.values[later])
    gradient, point = model.compile_dlogp(), {"rates": theta[:9]}
    np.testing.assert_allclose(likelihood(theta)[1][[0, 1, 4]], gradient(point)[[0, 1, 4]], rtol=1e-3)
    ours = cpu_seconds(lambda: [likelihood(theta) for _ in range(1000)], repeats=3) / 1000
    peer = cpu_seconds(lambda: gradient(point), repeats=3)
    return Ratio("ODE likelihood gradient against pm.ode", ours, peer, 1000, note=f"{_ODE_PATIENTS} patients")


def _cohort_fit() -> Ratio:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    cohort, fits, traces = realistic_cohort()[0], [], []
    fit_cohort(cohort, SamplerOptions(draws=50, rounds=1))  # pays for imports and tables
    ours = cpu_seconds(lambda: fits.append(fit_cohort(cohort))) / fits[0].posterior.effective_draws.min()
    problem = fits[0].problem(cohort)
    priors, start = problem.priors, problem.model.mode.scores
    model = from_pyfunc(
        start.size,
        lambda: partial(log_density, problem.likelihood, priors),
        lambda *_: lambda scores: {"scores": scores.copy()},
        [np.dtype(float)],
        [start.shape],
        ["scores"],
        make_initial_point_fn=lambda _: start.copy(),
    )
    seconds = cpu_seconds(
        lambda: traces.append(nutpie.sample(model, draws=500, chains=2, cores=1, seed=0, progress_bar=False))
    )
    theirs = diagnose(priors.names, priors.values(traces[0].posterior["scores"].to_numpy()), 0, 1)
    note = "one effective draw; the peer has the same compiled likelihood, and starts at its mode"
    return Ratio(
        "Cohort fit against nutpie's defaults", ours, seconds / theirs.effective_draws.min(), 5, note=note
    )


def measure() -> list[Ratio]:
    return [
        *_ensembles(TABLE_1, "whole", 15, 0),
        *_ensembles(TABLE_1.changed(n=1.98, m=3.98), "real", 5, _TWO_POWERS),
        _abc(),
        _ode_gradient(),
        _cohort_fit(),
    ]
