"""A fitted model: its posterior, its prediction and whether to trust it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from alzmodels.dcm.data import ModeData
from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.likelihood import Likelihood
from alzmodels.dcm.neural import FITTED_CONTRIBUTIONS
from alzmodels.dcm.noise import Noise, baseline_variance
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.simulate import FIT_STEP_MS, has_stable_rest
from alzmodels.dcm.timing import SAMPLE_MS, as_recorded
from alzmodels.errors import InputError

Z_95 = 1.959964
WEAK_FIT = 0.5
"""A fit is flagged if it explains less than this share of the variance that is not noise."""
FAINT_RESPONSE = 0.25
"""A recording is flagged if less than this share of its variance is more than noise."""
_FAR_FROM_PRIOR_SD = 5.0


@dataclass(frozen=True)
class Fit:
    """One recording's fit.

    Attributes
    ----------
    prior, posterior
        Over the free neural parameters, marginal over the dipoles.
    observation_mean, observation_covariance
        The posterior of the other parameters, in the optimiser's coordinates; see `dipoles`.
    log_precision : [condition]
        Of the whitened noise.
    trace
        The free energy, in nats, at each iteration from the best start.
    converged
        Whether the climb ended because no step gained any more, and not at its limit of iterations.
    unrealised_gain
        The nats that the gradient still promised. Near 0 on a smooth peak.
    circuit_doubt : [parameter]
        In a study, the mean square by which the estimate moves under the other circuits; see `overall`.
    """

    data: ModeData
    noise: Noise
    options: DcmOptions
    prior: Gaussian
    posterior: Gaussian
    observation_mean: np.ndarray
    observation_covariance: np.ndarray
    log_precision: np.ndarray
    trace: np.ndarray
    converged: bool
    unrealised_gain: float
    step_ms: float = FIT_STEP_MS
    circuit_doubt: np.ndarray | None = None

    @staticmethod
    def migrate(stored: dict[str, Any], version: int) -> dict[str, Any]:
        """In format 1, connections between sources carried whole firing rates."""
        return stored | {"options": stored["options"] | {"tonic_connections": True}}

    @property
    def free_energy(self) -> float:
        """The approximate log evidence. It compares priors on one recording, with one set of modes."""
        return float(self.trace[-1])

    @property
    def overall(self) -> Gaussian:
        """``posterior`` takes a study's circuit as known. This does not, and is the one for intervals."""
        doubt = 0 if self.circuit_doubt is None else np.diag(self.circuit_doubt)
        return replace(self.posterior, covariance=self.posterior.covariance + doubt)

    @property
    def mode(self) -> np.ndarray:
        """The whole parameter vector at the posterior's peak."""
        return np.concatenate([self.posterior.mean, self.observation_mean])

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self.data, self.noise, self.options, self.step_ms)

    @cached_property
    def _simulation(self) -> tuple[np.ndarray, np.ndarray]:
        return self._likelihood.predict(self.mode)

    @cached_property
    def predicted(self) -> np.ndarray:
        """The prediction of ``data.values``, [condition, time, mode], with each series' observed mean."""
        predicted = self._simulation[0]
        return predicted + (self.data.values - predicted).mean(axis=1, keepdims=True)

    def at_sensors(self, times_ms: np.ndarray) -> np.ndarray:
        """Return the prediction as [condition, time, channel], in the recording's units and modes."""
        if self.data.patterns is None:
            raise InputError("This fit was stored without its sensors' patterns. Fit the recording again.")
        modes = self._likelihood.predict(self.mode, as_recorded(times_ms, self.data.sampling.filter_weights))[
            0
        ]
        offsets = (self.predicted - self._simulation[0])[:, :1]
        return (modes + offsets) @ self.data.patterns.T

    @property
    def voltages(self) -> np.ndarray:
        """Departures from the starting state in mV, [condition, time, source, population]."""
        return self._simulation[1]

    @property
    def voltage_times_ms(self) -> np.ndarray:
        return SAMPLE_MS * np.arange(self.voltages.shape[1])

    @cached_property
    def variance_explained(self) -> float:
        """From 0 to 1, in the fitted modes and window, with each series' mean removed."""
        unexplained = (self.data.values - self.predicted).var(axis=1).sum() / self.data.values.var(
            axis=1
        ).sum()
        return max(1 - float(unexplained), 0.0)

    @cached_property
    def noise_ceiling(self) -> float:
        """The share of the variance that is not noise, judged before the response. Under `paper`, 1."""
        if self.data.sampling.lowpass_hz is None:
            return 1.0
        noise = baseline_variance(self.data.values - self.predicted, self.data.sampling)
        return max(1 - noise / float(self.data.values.var(axis=1).mean()), 0.0)

    @property
    def is_weak(self) -> bool:
        return self.variance_explained < WEAK_FIT * self.noise_ceiling

    @property
    def dipoles(self) -> Gaussian:
        """Population weights, moments (lead-field units, such as A m, per mV) and displacements (mm)."""
        likelihood, sources = self._likelihood, self.options.graph.names
        names = [
            f"{kind}:{source}:{axis}"
            for kind in ("moment", "displacement")
            for source in sources
            for axis in "xyz"
        ]
        moments, positions = (
            np.concatenate(likelihood.moment_basis),
            np.concatenate(likelihood.position_basis),
        )
        basis = block_diag(np.eye(2), self.data.moment_unit * moments, positions)
        n = basis.shape[1]
        covariance = basis @ self.observation_covariance[:n, :n] @ basis.T
        return Gaussian((*FITTED_CONTRIBUTIONS, *names), basis @ self.observation_mean[:n], covariance)

    @cached_property
    def rests(self) -> bool:
        """Whether the fitted circuit is still before the stimulus. `paper` does not start at rest."""
        parameters = dict(zip(self.posterior.names, self.posterior.mean, strict=True))
        return self.options.method == "paper" or has_stable_rest(
            self.options, parameters, len(self.data.conditions)
        )

    @property
    def shifts(self) -> np.ndarray:
        """How far each posterior mean lies from its prior mean, in prior SDs."""
        return (self.posterior.mean - self.prior.mean) / self.prior.sd

    @property
    def concerns(self) -> tuple[str, ...]:
        """The verdict: each reason to doubt this fit. Empty means sound."""
        checks = {
            "did not converge": not self.converged,
            "stopped on a ragged ridge, not a smooth peak": self.converged and self.unrealised_gain > 1,
            "has no stable resting state": not self.rests,
            f"explains under {WEAK_FIT:.0%} of the variance that is not noise": self.is_weak,
            "shows little response above its noise": self.noise_ceiling < FAINT_RESPONSE,
            f"puts a parameter over {_FAR_FROM_PRIOR_SD:g} prior SDs from its prior": abs(self.shifts).max()
            > _FAR_FROM_PRIOR_SD,
        }
        return tuple(concern for concern, found in checks.items() if found)

    def summary(self) -> pd.DataFrame:
        """Return each parameter's posterior, its 95% interval, and what the recording added to the prior.

        ``shift`` is in prior SDs. ``contraction`` is the share of the prior variance that is gone.
        """
        mean, sd = self.posterior.mean, self.overall.sd
        columns = {
            "mean": mean,
            "sd": sd,
            "lower": mean - Z_95 * sd,
            "upper": mean + Z_95 * sd,
            "prior_mean": self.prior.mean,
            "prior_sd": self.prior.sd,
            "shift": self.shifts,
            "contraction": 1 - (self.posterior.sd / self.prior.sd) ** 2,
        }
        return pd.DataFrame(columns, pd.Index(self.posterior.names, name="parameter"))

    def __repr__(self) -> str:
        verdict = "; ".join(self.concerns) or "sound"
        return (
            f"<Fit of {len(self.options.graph.sources)} sources, method={self.options.method}: "
            f"{self.variance_explained:.0%} of variance, free energy {self.free_energy:.1f}, {verdict}>"
        )
