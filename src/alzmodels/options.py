"""The base of every settings model."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

_WITH_EXPONENT = re.compile(r"\d+\.?\d*[eE]\+?\d+")


def _as_path(value: Any) -> Any:
    if value == "":
        raise ValueError("the path is empty")
    # No shell expands "~" in a YAML file. Path.expanduser would raise on a name such as "~$pet.xlsx".
    return Path(os.path.expanduser(str(value))) if isinstance(value, str | int | Path) else value  # noqa: PTH111


def split_at_plus(value: Any) -> Any:
    """Accept ``a+b`` for a list, which the command line cannot pass. A name may end in a plus."""
    if isinstance(value, Collection) and not isinstance(value, str):
        return value
    return [part.strip() for part in re.split(r"\+(?=\s*[^+\s])", str(value))]


Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(split_at_plus)]
Method: TypeAlias = Literal["default", "paper"]
UserPath: TypeAlias = Annotated[Path, BeforeValidator(_as_path)]


class Options(BaseModel):
    """Frozen settings that refuse unknown keys. The docstring under a field is its documentation."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_exponents(cls, values: Any) -> Any:
        """Let a count be written as 1e3, which pydantic reads only as a float."""
        if not isinstance(values, dict):
            return values
        counts = {name for name, field in cls.model_fields.items() if field.annotation in (int, int | None)}
        return {
            name: float(value) if name in counts and _WITH_EXPONENT.fullmatch(str(value)) else value
            for name, value in values.items()
        }


class TableOptions(Options):
    """What settles a table that can be read in two ways. Leave unset until a message asks."""

    date_order: Literal["day_first", "month_first"] | None = None
    """Whether 03/04/2011 is 3 April (`day_first`) or March 4 (`month_first`)."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, which says whether 1,234 is near one or above a thousand."""
    sheet: str | None = None
    """The sheet to read, where several sheets of a workbook hold the columns."""


class StudyOptions(Options):
    """The settings that the three analyses share."""

    data: UserPath | None = None
    """The input file. Unset means the synthetic study."""
    method: Method = "default"
    """`default`: the paper's model, estimated soundly. `paper`: the recipe as published."""
    seed: int = Field(0, ge=0)
    """The seed of every random draw."""
    tables: TableOptions = TableOptions()
    """How to read this analysis's tables."""
