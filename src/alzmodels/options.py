"""The base of every settings model."""

from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

Method: TypeAlias = Literal["default", "paper"]


class Options(BaseModel):
    """Frozen settings that refuse unknown keys. The docstring under a field is its documentation."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


class StudyOptions(Options):
    """The settings that the three analyses share."""

    data: Path | None = None
    """The input file. Unset means the synthetic study."""
    method: Method = "default"
    """`default`: the paper's model, estimated soundly. `paper`: the recipe as published."""
    seed: int = Field(0, ge=0)
    """The seed of every random draw."""
