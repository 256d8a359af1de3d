"""What a group analysis asks, and the form of its answer, whichever method gives it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from alzmodels.errors import InputError, suggest

NOWHERE, ALL = "nowhere", "all"
DECISIVE_PROBABILITY = 0.95
SIGNIFICANCE = 0.05


def kind_of(parameter: str) -> str:
    """Return ``blockade`` for ``blockade:left_ipc``, and ``B`` for SPM's ``B{1}(2,1)``."""
    return parameter.replace("(", ":").replace("{", ":").partition(":")[0]


def family_of(parameter: str) -> str:
    """Return what competes as one target: a kind in all its places, for one population or effect."""
    kind, *places = parameter.split(":")
    is_own = kind in ("intrinsic", "capacitance") or (kind.startswith("effect_") and len(places) > 1)
    return f"{kind}:{places[-1]}" if is_own and places else kind_of(parameter)


def select_parameters(keys: Iterable[str], parameters: Sequence[str]) -> tuple[str, ...]:
    """Return the parameters that the keys name in full, by kind, or by a beginning such as ``B{1}``."""
    chosen: list[str] = []
    for key in keys:
        beginnings = tuple(key + separator for separator in ":({")
        matches = [
            name for name in parameters if key in (name, family_of(name)) or name.startswith(beginnings)
        ]
        if not matches:
            known = [*dict.fromkeys(map(kind_of, parameters)), *parameters]
            raise InputError(f"The model has no free parameter '{key}'. {suggest(key, known)}")
        chosen += matches
    return tuple(dict.fromkeys(chosen))


@dataclass(frozen=True)
class Question:
    """Which covariates are thought to move which parameters.

    Attributes
    ----------
    design : [recording, covariate]
        In the units in which effects are reported. The first column is ones.
    people : int [recording]
    tested
        The columns whose effect the models switch on and off. The rest are adjusted for.
    candidates
        The parameters on which effects are reported.
    models
        For each model, the candidates on which the tested columns act. Empty: each kind, and all.
    search
        Whether to average by automatic search and not over ``models``.
    contrasts
        Further comparisons to report, as weights on the tested columns: those among the treated arms.
    """

    design: pd.DataFrame
    people: np.ndarray
    tested: tuple[str, ...]
    candidates: tuple[str, ...]
    models: dict[str, tuple[str, ...]]
    search: bool = False
    contrasts: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def n_people(self) -> int:
        return np.unique(self.people).size

    @property
    def degrees_of_freedom(self) -> int:
        """People, less the columns that only people can tell apart."""
        varies_within = self.design.groupby(self.people).nunique().max() > 1
        return min(self.n_people - int((~varies_within).sum()), len(self.design) - self.design.shape[1])

    def within(self, parameters: Sequence[str]) -> "Question":
        """Return the question about one network, from one that was put for any of several."""
        models = {name: tuple(one for one in acts if one in parameters) for name, acts in self.models.items()}
        return replace(
            self, candidates=tuple(one for one in self.candidates if one in parameters), models=models
        )

    def suits(self, parameters: Sequence[str]) -> bool:
        question = self.within(parameters)
        return bool(question.candidates) and all(question.models.values())

    def model_space(self) -> dict[str, tuple[str, ...]]:
        """Return the given models, or else one for each kind of candidate and one for all of them."""
        kinds = {kind: select_parameters([kind], self.candidates) for kind in map(kind_of, self.candidates)}
        return self.models or kinds | ({ALL: self.candidates} if len(kinds) > 1 else {})


@dataclass(frozen=True)
class Answer:
    """The result of one group analysis.

    Attributes
    ----------
    effects
        One row for each covariate and candidate: ``covariate, parameter, estimate, sd, prior_sd,
        lower, upper`` (95%) and ``probability`` (that the sign is right); then, averaged over models,
        ``averaged, averaged_sd`` and ``presence`` (the probability that the effect is there at all).
    models
        ``model, log_evidence`` (nats, relative to the best) and ``probability``. May be empty.
    spreads
        ``kind, person_sd, session_sd``, in first-level prior SDs.
    recordings : [recording, candidate]
        Estimates under the group's priors. They lean towards the effects: never test them.
    elsewhere
        The probability that the tested columns act on a kind of parameter that is no candidate.
    settled
        Whether the published group fit converged.
    p_any_change, common, self_check
        Under `default`: the permutation test's p; each kind's effect common to its places, laid out as
        ``effects``; and the table of `check_study`, with sizes in the unit of the effects.
    dispersion, misfit, rounds
        Only results stored by version 0.1 have these.
    """

    effects: pd.DataFrame
    models: pd.DataFrame
    spreads: pd.DataFrame
    recordings: pd.DataFrame
    elsewhere: float | None = None
    dispersion: float | None = None
    misfit: float | None = None
    rounds: int = 0
    settled: bool = True
    p_any_change: float | None = None
    common: pd.DataFrame | None = None
    self_check: pd.DataFrame | None = None

    @property
    def winner(self) -> str | None:
        """The most probable model, however narrowly."""
        return None if self.models.empty else self.models["model"][self.models["probability"].idxmax()]

    @property
    def target(self) -> str | None:
        """Where the effect acts, if one model is decisive and the estimates have settled."""
        decisive = self.settled and (self.models["probability"] >= DECISIVE_PROBABILITY).any()
        return self.winner if decisive and self.winner != NOWHERE else None
