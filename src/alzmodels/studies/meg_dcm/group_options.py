"""Settings of the group analyses and of the trial planner."""

import re
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, field_validator, model_validator

from alzmodels.options import Options, split_at_plus

Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(split_at_plus), Field(min_length=1)]


class Analysis(Options):
    """One group analysis. Text alone stands for its `formula`."""

    formula: str = Field(max_length=1000)
    """The covariates, such as `drug + age` or `drug * patient`. Repeated sessions need no term."""
    rows: str | None = Field(None, max_length=1000)
    """Which rows of the manifest take part, such as `patient == 1 and years == 0`. Unset: all."""
    effect: str | None = None
    """The term of the formula that is tested. Unset: the first."""
    parameters: Names | None = None
    """Where the effect is sought, by kind or by name. Unset: what `models` or `group_parameters` names."""
    models: dict[str, Names] | None = Field(None, min_length=1, max_length=64)
    """Named models to compare, each listing where the effect acts. Unset: each kind alone, and all."""
    search: bool = False
    """Average by automatic search, not over the models. `paper` searches unless `models` is set."""

    @field_validator("rows")
    @classmethod
    def _names_nobody(cls, rows: str | None) -> str | None:
        """Refuse here, before the settings are logged."""
        if rows and re.search(r"\bparticipant(_id)?\b|\bfile\b", rows, re.IGNORECASE):
            raise ValueError(
                "rows is shown in the shared report, so it may not name participants or files. "
                "Add a column to the manifest, and write a condition such as 'include == 1'"
            )
        return rows

    @model_validator(mode="before")
    @classmethod
    def _from_formula(cls, value: Any) -> Any:
        return {"formula": value} if isinstance(value, str | int) else value


class Planner(Options):
    """A trial to be simulated and analysed many times, to find its power.

    Examples
    --------
    >>> Planner(effect=0.2, participants="12+24").participants
    (12, 24)
    """

    effect: float = Field(0.41, ge=-1.5, le=1.5)
    """The drug's effect on `parameter`, as the logarithm of a factor."""
    parameter: str | None = None
    """What the drug acts on. Unset: the blockade of the network's first source."""
    signal_to_noise: float = Field(2.0, ge=0.1, le=100)
    """The RMS of each average's signal over that of its noise."""
    design: Literal["crossover", "parallel"] = "crossover"
    """Everyone has both treatments, or half of the people have each."""
    participants: Annotated[
        tuple[Annotated[int, Field(ge=4, le=500)], ...],
        BeforeValidator(split_at_plus),
        Field(min_length=1, max_length=20),
    ] = (6, 12, 19)
    """The sizes of trial to try, such as `8+16+24`; both arms together in a parallel trial."""
    trials: int = Field(20, ge=2, le=10_000)
    """How many trials of each size are simulated."""
    person_spread: float = Field(1.0, ge=0, le=2)
    """The SD of every neural parameter between people, in prior SDs."""
    session_spread: float = Field(0.25, ge=0, le=2)
    """The SD of every neural parameter between one person's sessions, in prior SDs."""


class GroupOptions(Options):
    """What is asked of the group."""

    analyses: dict[str, Analysis] | None = Field(None, min_length=1, max_length=50)
    """Named analyses. Unset: the ready-made ones for whichever of drug, mmse, years, patient and age vary."""
    reference_levels: dict[str, str] = Field(default_factory=dict)
    """The level that each text covariate is compared with, such as `drug: placebo`."""
    group_parameters: Names | None = None
    """Where effects are sought, such as `blockade+tau_gaba`. Unset: the blockade and the time constants."""
    planner: Planner | None = None
    """Set any of its fields to add a power analysis to the report."""
