"""All settings as one validated model."""

import typing
from collections.abc import Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from alzmodels.errors import InputError, suggest
from alzmodels.options import Options, UserPath
from alzmodels.runtime.settings import RuntimeSettings
from alzmodels.studies.adni_sde.settings import AdniSdeSettings
from alzmodels.studies.braak_ml.settings import BraakMlSettings
from alzmodels.studies.meg_dcm.settings import MegDcmSettings


class RunSettings(Options):
    output_dir: UserPath = Path("data")
    """The root of everything that a run writes."""
    runtime: RuntimeSettings = RuntimeSettings()
    adni_sde: AdniSdeSettings = AdniSdeSettings()
    braak_ml: BraakMlSettings = BraakMlSettings()
    meg_dcm: MegDcmSettings = MegDcmSettings()


def validate(parameters: dict[str, Any]) -> RunSettings:
    """Return the settings, or say what is wrong with each in a line."""
    try:
        return RunSettings.model_validate(parameters)
    except ValidationError as error:
        raise InputError("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def _explain(problem: ErrorDetails) -> str:
    *parents, key = location = [str(part) for part in problem["loc"]] or ["settings"]
    name = ".".join(location)
    if problem["type"] == "extra_forbidden":
        siblings = _keys_at(RunSettings, parents)
        return f"There is no setting '{name}'. {suggest(key, siblings)}"
    if problem["type"] == "literal_error":
        choices = [
            choice.strip("'") for choice in problem["ctx"]["expected"].replace(" or ", ", ").split(", ")
        ]
        return f"Setting '{name}' cannot be '{problem['input']}'. {suggest(str(problem['input']), choices)}"
    if problem["type"] == "model_type":
        return f"'{name}' is a group of settings, not a value. {suggest('', _keys_at(RunSettings, location))}"
    return f"Setting '{name}': {problem['msg'].removeprefix('Value error, ').rstrip('.')}."


def _keys_at(hint: Any, location: list[str]) -> list[str]:
    """Return the settings that exist at a place in the tree."""
    if not _is_group(hint):
        # A container's key or a union member's name takes up one step of the location.
        steps = (location, location[1:]) if location else (location,)
        return [key for member in typing.get_args(hint) for rest in steps for key in _keys_at(member, rest)]
    if not location:
        return list(hint.model_fields)
    field = hint.model_fields.get(location[0])
    return [] if field is None else _keys_at(field.annotation, location[1:])


def takes_text(location: Sequence[str]) -> bool:
    """Say whether a setting is text or a path, and so never a list or a group."""
    return all(hint in (str, Path, NoneType) for hint in _types_at(RunSettings, location))


def _types_at(hint: Any, location: Sequence[str]) -> list[Any]:
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _types_at(members[0], location)
    if origin in (typing.Union, UnionType):
        return [found for member in members for found in _types_at(member, location)]
    if not location:
        return [hint]
    if origin is dict:
        return _types_at(members[1], location[1:])
    if _is_group(hint) and location[0] in hint.model_fields:
        return _types_at(hint.model_fields[location[0]].annotation, location[1:])
    return []


def _is_group(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, BaseModel)
