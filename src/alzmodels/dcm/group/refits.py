"""Refitting a study's recordings under the group's priors."""

from collections.abc import Sequence

from alzmodels.dcm.fit import Fit, FitError, refit
from alzmodels.dcm.gaussian import Gaussian
from alzmodels.parallel import Mapper


class Refits:
    """Holds each recording's latest fit, so that every round of refits starts warm."""

    def __init__(self, fits: Sequence[Fit], mapper: Mapper = map) -> None:
        self._fits, self._mapper = list(fits), mapper

    def __call__(self, priors: Sequence[Gaussian]) -> list[tuple[Gaussian, Gaussian]]:
        self._fits = list(self._mapper(_refit, list(zip(self._fits, priors, strict=True))))
        return [(fit.prior, fit.posterior) for fit in self._fits]


def _refit(task: tuple[Fit, Gaussian]) -> Fit:
    previous, prior = task
    try:
        return refit(previous, prior)
    except FitError:
        return previous  # its likelihood is still valid, though linearised further away
