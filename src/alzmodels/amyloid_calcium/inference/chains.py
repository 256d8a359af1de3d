"""One Markov chain on a whitened posterior: by Hamiltonian Monte Carlo of a fixed length, or by NUTS."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alzmodels.amyloid_calcium.inference.whitening import Whitened

_DIVERGENT_ENERGY = 1000.0
_HOPELESS_FALL = 1e6
_FINER = 2
_SHORTEST_ORBIT, _LONGEST_ORBIT = 0.5 * np.pi, 0.7 * np.pi


@dataclass(frozen=True)
class Chain:
    """``steps`` are those of one trajectory, and zero asks for NUTS.

    Where the density is only a guide, ``shortfall`` is what it lacks of the true log density of the scores.
    """

    start: np.ndarray
    tuning: int
    draws: int
    steps: int
    seed: int
    shortfall: Callable[[np.ndarray], float] | None = None


class Draws(NamedTuple):
    points: np.ndarray
    gradients: np.ndarray
    acceptance: float
    divergences: int


def run_chain(density: Whitened, chain: Chain) -> Draws:
    with np.errstate(all="ignore"):  # a wild trajectory overflows, and counts as a divergence
        return _split_hamiltonian(density, chain) if chain.steps else _nuts(density, chain)


class _State(NamedTuple):
    x: np.ndarray
    momentum: np.ndarray
    value: float
    gradient: np.ndarray

    @property
    def energy(self) -> float:
        return self.momentum @ self.momentum / 2 - self.value


def _propose(density: Whitened, start: _State, angle: float, steps: int) -> tuple[_State, float]:
    """Follow the standard normal's orbit exactly, and the rest by kicks (Shahbaba et al., 2014).

    Return the end, facing back, and the error in the energy.
    """
    x, momentum, value, gradient = start
    kick, cosine, sine = angle / steps / 2, math.cos(angle / steps), math.sin(angle / steps)
    for _ in range(steps):
        momentum = momentum + kick * (gradient + x)
        x, momentum = cosine * x + sine * momentum, cosine * momentum - sine * x
        value, gradient = density(x)
        momentum = momentum + kick * (gradient + x)
        if not value > start.value - _HOPELESS_FALL:
            return start, math.inf
    end = _State(x, -momentum, value, gradient)
    error = end.energy - start.energy
    return end, math.inf if math.isnan(error) else error


def _refusal(error: float) -> float:
    return -math.expm1(-max(error, 0))


def _split_hamiltonian(density: Whitened, chain: Chain) -> Draws:
    """Take a quarter of an orbit, which ends at a point that is independent of the start.

    NUTS spends about twice as many gradients on finding that length, which whitening has made known.
    Where the steps prove too long, finer ones are tried, by delayed rejection (Modi et al., 2023).
    A move that a guide accepts must pass a second test, which makes the law exact (Christen and Fox, 2005).
    """
    rng = np.random.default_rng(chain.seed)
    state, visited = _State(chain.start, chain.start, *density(chain.start)), []
    shortfall = chain.shortfall(density.scores(state.x)) if chain.shortfall else 0.0
    for _ in range(chain.tuning + chain.draws):
        state = state._replace(momentum=rng.standard_normal(state.x.size))
        angle, chance = rng.uniform(_SHORTEST_ORBIT, _LONGEST_ORBIT), rng.random()
        end, error = _propose(density, state, angle, chain.steps)
        refusal = _refusal(error)
        if chance < refusal**2:
            end, error = _propose(density, state, angle, _FINER * chain.steps)
            # For balance, the way back must be as likely to need a second try.
            back = _refusal(_propose(density, end, angle, chain.steps)[1])
            accepted = rng.random() * refusal**2 < back**2 * math.exp(-max(error, -100))
        else:
            accepted = chance >= refusal
        if accepted:
            at_end = chain.shortfall(density.scores(end.x)) if chain.shortfall else 0.0
            if at_end - shortfall >= -rng.exponential():
                state, shortfall = end, at_end
        visited.append(
            (state.x, state.gradient, 1 - refusal, error > _DIVERGENT_ENERGY and chance < refusal**2)
        )
    points, gradients, acceptance, diverged = map(np.array, zip(*visited[chain.tuning :], strict=True))
    return Draws(points, gradients, float(np.mean(acceptance)), int(np.sum(diverged)))


def _nuts(density: Whitened, chain: Chain) -> Draws:
    import nutpie  # slow to import
    from nutpie.compiled_pyfunc import from_pyfunc

    size = chain.start.size
    model = from_pyfunc(
        size,
        lambda: density,
        lambda *_: lambda x: {"x": x.copy()},
        [np.dtype(float)],
        [(size,)],
        ["x"],
        make_initial_point_fn=lambda _: chain.start.copy(),
    )
    # Unlike the blocking call, `wait` lets Ctrl-C through instead of returning half a chain.
    run = nutpie.sample(
        model,
        draws=chain.draws,
        tune=chain.tuning,
        chains=1,
        seed=chain.seed,
        target_accept=0.85,
        maxdepth=7,
        store_gradient=True,
        save_warmup=False,
        progress_bar=False,
        blocking=False,
    )
    try:
        trace = run.wait()
    except BaseException:
        run.cancel()
        raise
    stats = trace.sample_stats
    acceptance, divergences = float(stats["mean_tree_accept"].mean()), int(stats["diverging"].sum())
    return Draws(trace.posterior["x"].to_numpy()[0], stats["gradient"].to_numpy()[0], acceptance, divergences)
