"""All settings as one validated model, the same from ``conf/`` and from ``--params``."""

import typing
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from kedro.config import OmegaConfigLoader
from kedro.framework.context import KedroContext
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from yaml import YAMLError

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
    if not (isinstance(hint, type) and issubclass(hint, BaseModel)):
        # A container's key or a union member's name takes up one step of the location.
        steps = (location, location[1:]) if location else (location,)
        return [key for member in typing.get_args(hint) for rest in steps for key in _keys_at(member, rest)]
    if not location:
        return list(hint.model_fields)
    field = hint.model_fields.get(location[0])
    return [] if field is None else _keys_at(field.annotation, location[1:])


class SettingsLoader(OmegaConfigLoader):
    """Gives the catalog ``${setting:name}``, since Kedro's own resolver sees only ``--params``."""

    @cached_property
    def settings(self) -> RunSettings:
        try:
            return validate(self["parameters"])
        except InputError:
            raise
        except (YAMLError, OmegaConfBaseException, ValueError, TypeError) as error:
            raise InputError(f"The settings in {self.conf_source} cannot be read. {error}") from error

    def __getitem__(self, key: str) -> dict[str, Any]:
        if key == "catalog":
            settings = self.settings

            def setting(name: str) -> str | None:
                value = reduce(getattr, name.split("."), settings)
                return None if value is None else str(value)

            OmegaConf.register_resolver("setting", setting, replace=True)
        return super().__getitem__(key)


class SettingsContext(KedroContext):
    """Hands nodes the validated models."""

    @property
    def params(self) -> dict[str, Any]:
        return dict(typing.cast(SettingsLoader, self.config_loader).settings)
