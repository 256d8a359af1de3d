"""Sample paths of the stochastic equations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from alzmodels.amyloid_calcium.rates import SWITCH_NM, Rates
from alzmodels.amyloid_calcium.sde.paths_kernel import LARGEST_NORMAL, euler_maruyama, new_block
from alzmodels.errors import InputError, suggest


@dataclass(frozen=True)
class Paths:
    """Concentrations in nM, shape (paths, times), and when each first switched (infinite if it never did)."""

    amyloid: np.ndarray
    calcium: np.ndarray
    passage_years: np.ndarray


def safe_step(clearance: ArrayLike, noise: ArrayLike) -> float:
    """Return the longest step that keeps ``1 - clearance dt + noise sqrt(dt) z`` positive for every draw."""
    kick = LARGEST_NORMAL * np.max(noise)
    return float(2 / (kick + np.sqrt(kick**2 + 4 * np.max(clearance)))) ** 2


def simulate(
    rates: Rates,
    start: tuple[ArrayLike, ArrayLike],
    years: ArrayLike,
    *,
    paths: int,
    seed: int,
    dt_years: float = 0.1,
    per_path: Mapping[str, ArrayLike] | None = None,
    trigger: tuple[ArrayLike, float] = (0.0, 0.0),
    switch_nm: float = SWITCH_NM,
) -> Paths:
    """Simulate the SDE by Euler-Maruyama (strong order 1/2, weak order 1, Ito).

    Parameters
    ----------
    start
        (amyloid, calcium) at time zero, in nM; numbers, or one for each path.
    years
        The model times to keep, shape (times,) or (paths, times); never decreasing.
    dt_years
        The longest step. It is shortened as far as needed for no concentration to turn negative.
    per_path
        Rates that differ between paths, by name.
    trigger
        (time, early V2): until that time, which may differ between paths, calcium enters at the early V2.
    switch_nm
        The amyloid level whose first passage is timed.

    Raises
    ------
    FloatingPointError
        If a concentration overflows.
    """
    values = rates.model_dump()
    for name in set(per_path or {}) - set(values):
        raise InputError(f"'{name}' is not a rate. {suggest(name, values)}")
    values.update(per_path or {})
    values.update(early_V2=trigger[1], trigger=np.maximum(trigger[0], 0), amyloid=start[0], calcium=start[1])
    setup = np.empty(paths, [(name, float) for name in values])
    for name, value in values.items():
        setup[name] = value
    times = np.array(np.broadcast_to(years, (paths, np.shape(years)[-1])), float, order="C")
    times_rise = np.isfinite(years).all() and (np.diff(years, prepend=0) >= 0).all()
    if not (times_rise and (setup.view(float) >= 0).all()):
        raise InputError("Rates and starting levels must not be negative, and times must rise from zero.")
    if not dt_years > 0:
        raise InputError("The step `dt_years` must be positive.")
    step = min(dt_years, safe_step(values["k1"], values["s1"]), safe_step(values["k2"], values["sigma2"]))
    states, passage = euler_maruyama(new_block(), setup, times, step, float(switch_nm), seed)
    if not np.isfinite(states).all():
        raise FloatingPointError("A concentration overflowed. Lower the exponents or the starting levels.")
    return Paths(states[0], states[1], np.where(setup["amyloid"] >= switch_nm, 0.0, passage))
