"""Sample a posterior, with chains as tasks, until its diagnostics pass."""

from collections.abc import Callable
from functools import partial
from itertools import count
from math import ceil
from typing import Protocol, TypeAlias

import numpy as np

from alzmodels.amyloid_calcium.inference.chains import Chain, run_chain
from alzmodels.amyloid_calcium.inference.modes import LogLikelihood, Mode, log_density
from alzmodels.amyloid_calcium.inference.posterior import Posterior, diagnose
from alzmodels.amyloid_calcium.inference.priors import Priors
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.amyloid_calcium.inference.whitening import Whitened
from alzmodels.parallel import Mapper, task_seed

_PILOT_DRAWS, _PILOT_STEPS, _MOST_PILOTS = 90, 4, 4
_TUNING, _NUTS_TUNING = 8, 100
_AIMED_ACCEPTANCE, _LEAST_PILOT_ACCEPTANCE = 0.85, 0.7
_FEWEST_STEPS, _MOST_STEPS = 2, 24
_LEG_DRAWS = 100
_NEARLY_MIXED_R_HAT = 1.06
_GUIDE_DRAWS, _GUIDE_REACH, _MOST_SHORTFALL_SD = 500, 1.2, 0.6


class Guide(Protocol):
    """A density of the scores that is quick, and near enough to the posterior to steer trajectories."""

    def __call__(self, scores: np.ndarray) -> tuple[float, np.ndarray]: ...

    def shortfall(self, scores: np.ndarray) -> float:
        """Return the log posterior less this density's log."""


GuideMaker: TypeAlias = Callable[[np.ndarray, int], Guide]
"""From rows of scores that cover the posterior, and a seed."""


def _steps_for(steps: int, acceptance: float, aim: float) -> int:
    """The share of trajectories that are refused falls about as the square of their steps."""
    return int(np.clip(ceil(steps * np.sqrt((1 - acceptance) / (1 - aim))), _FEWEST_STEPS, _MOST_STEPS))


def _pilot(
    likelihood: LogLikelihood, priors: Priors, mode: Mode, seed: int
) -> tuple[Whitened, np.ndarray, int]:
    """Return coordinates that short chains have refined, the last chain's points in them, and the steps."""
    density = Whitened.at(mode, partial(log_density, likelihood, priors), priors.folded)
    points, steps = np.zeros((1, mode.scores.size)), _PILOT_STEPS
    for number in range(_MOST_PILOTS):
        run = run_chain(
            density, Chain(points[-1], _TUNING, _PILOT_DRAWS, steps, task_seed(seed, "pilot", number))
        )
        old, density = density, density.refined(run.points, run.gradients)
        points, steps = (
            density.carried_over(run.points, old),
            _steps_for(steps, run.acceptance, _AIMED_ACCEPTANCE),
        )
        if run.acceptance > _LEAST_PILOT_ACCEPTANCE:
            break
    return density, points, steps


def _guide(make: GuideMaker, density: Whitened, points: np.ndarray, seed: int) -> Guide | None:
    """Return a guide, unless it errs so much at the pilot's ``points`` that most moves would be refused."""
    normal = np.random.default_rng(task_seed(seed, "cover")).standard_normal((_GUIDE_DRAWS, points.shape[1]))
    guide = make(density.scores(_GUIDE_REACH * normal), task_seed(seed, "guide"))
    shortfalls = [guide.shortfall(scores) for scores in density.scores(points[::2])]
    return guide if np.std(shortfalls) < _MOST_SHORTFALL_SD else None


def approximate(
    likelihood: LogLikelihood, priors: Priors, mode: Mode, options: SamplerOptions, seed: int
) -> Posterior:
    """Draw from the skewed Gaussian that a pilot chain fits, at a tenth of `sample`'s cost."""
    density = _pilot(likelihood, priors, mode, seed)[0]
    shape = options.chains, options.draws, mode.scores.size
    scores = density.scores(np.random.default_rng(task_seed(seed, "approximate")).standard_normal(shape))
    unknown = np.full(mode.scores.size, np.nan)
    return Posterior(tuple(priors.names), priors.values(scores), unknown, unknown, 0, attempts=0)


def sample(
    likelihood: LogLikelihood,
    priors: Priors,
    mode: Mode,
    options: SamplerOptions,
    seed: int,
    mapper: Mapper = map,
    make_guide: GuideMaker | None = None,
) -> Posterior:
    """Sample the posterior in legs, each whitened by the draws before it, until the diagnostics pass."""
    density, points, steps = _pilot(likelihood, priors, mode, seed)
    shortfall = None
    if options.nuts:
        from alzmodels.amyloid_calcium.inference.pymc_models import CompiledModel  # PyMC is slow to import

        density, steps = density.of(CompiledModel.of(likelihood, priors)), 0
    elif make_guide and (guide := _guide(make_guide, density, points, seed)):
        density, shortfall = density.of(guide), guide.shortfall
    starts = points[np.linspace(0, len(points) - 1, options.chains).astype(int)]
    points = gradients = np.empty((options.chains, 0, mode.scores.size))
    wanted, first_kept, legs = options.draws, 0, count()
    for attempt in range(1, options.rounds + 1):
        divergences = 0
        while (missing := first_kept + wanted - points.shape[1]) > 0:
            leg = next(legs)
            draws = min(missing, max(_LEG_DRAWS, points.shape[1])) if steps else missing
            tuning = _TUNING * (leg == 0) if steps else _NUTS_TUNING
            seeds = [task_seed(seed, "chain", leg, number) for number in range(options.chains)]
            chains = [
                Chain(x, tuning, draws, steps, own, shortfall) for x, own in zip(starts, seeds, strict=True)
            ]
            runs = mapper(partial(run_chain, density), chains)
            visited, slopes, acceptance, diverged = map(np.array, zip(*runs, strict=True))
            points, gradients = np.hstack([points, visited]), np.hstack([gradients, slopes])
            old, density = density, density.refined(np.concatenate(points), np.concatenate(gradients))
            points, gradients = density.carried_over(points, old), density.slopes_carried_over(gradients, old)
            starts = points[:, -1]
            if steps:
                steps = _steps_for(steps, float(np.mean(acceptance)), _AIMED_ACCEPTANCE)
            if leg == 0 and draws < missing and diverged.any():  # then it was only a warm-up
                first_kept = draws
            else:
                divergences += int(diverged.sum())
        values = priors.values(density.scores(points[:, first_kept:]))
        posterior = diagnose(priors.names, values, divergences, attempt)
        if posterior.converged:
            break
        # Sound draws that were only too few are added to. Any others are thrown away.
        if divergences == 0 and posterior.r_hat.max() < _NEARLY_MIXED_R_HAT:
            wanted += max(wanted // 4, _LEG_DRAWS)
        else:
            first_kept, steps = points.shape[1], steps + bool(steps)
    return posterior
