"""Gives Kedro the settings and the catalog."""

import typing
import warnings
from functools import cached_property, reduce
from pathlib import Path, PurePosixPath
from typing import Any

import fsspec
from kedro.config import OmegaConfigLoader
from kedro.framework.context import KedroContext
from kedro.io import CatalogProtocol
from omegaconf import OmegaConf

from alzmodels.configuration.catalog import SettingsCatalog, mask_braces
from alzmodels.configuration.files import PACKAGED_CONF, ConfFolder
from alzmodels.configuration.model import RunSettings, validate
from alzmodels.configuration.text import merge, resolve_references
from alzmodels.errors import InputError, suggest
from alzmodels.runtime.viz import last_output_dir

warnings.filterwarnings("ignore", message=".*register_new_resolver")  # Kedro's call, not ours

# Study folders of version 0.1.0 hold copies of these, which describe that version's graph.
_COPIED_CATALOGS = ("catalog_adni_sde.yml", "catalog_braak_ml.yml", "catalog_meg_dcm.yml")


class SettingsLoader(OmegaConfigLoader):
    """Reads settings as typed, takes the catalog from the package, and gives it ``${setting:name}``."""

    project_path = Path()

    def __init__(
        self,
        conf_source: str,
        env: str | None = None,
        runtime_params: dict[str, Any] | None = None,
        **others: Any,
    ) -> None:
        defaults: dict[str, Any] = {"base_env": "base", "default_run_env": "local"}
        super().__init__(conf_source, env, runtime_params, **defaults | others)

    def __getitem__(self, key: str) -> dict[str, Any]:
        self._register_runtime_params_resolver()
        if key == "globals":
            return resolve_references(self._merged("globals"))
        if key == "parameters":
            return resolve_references(merge(self._merged("parameters"), self.runtime_params))
        return self._catalog() if key == "catalog" else super().__getitem__(key)

    @cached_property
    def settings(self) -> RunSettings:
        proper_place = self._get_conf_env_path(self.env or self.default_run_env)
        top = ConfFolder(self._fs, self._get_conf_env_path(""), depth=1)
        top.refuse_unread_settings(proper_place, reads_parameters=False)
        for folder in self._folders:
            folder.refuse_unread_settings(proper_place)
        return validate(self["parameters"])

    @cached_property
    def _folders(self) -> list[ConfFolder]:
        """The base environment, and then the one that overrides it."""
        if self.env and not self._fs.isdir(self._get_conf_env_path(self.env)):
            entries = self._fs.ls(self._get_conf_env_path(""), detail=False)
            known = [PurePosixPath(entry).name for entry in entries if self._fs.isdir(entry)]
            raise InputError(
                f"There is no environment '{self.env}' in {self.conf_source}. {suggest(self.env, known)}"
            )
        names = dict.fromkeys([self.base_env, self.env or self.default_run_env])
        return [ConfFolder(self._fs, self._get_conf_env_path(name)) for name in names]

    def _merged(self, kind: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for folder in self._folders:
            # A heading with nothing under it sets nothing.
            files = {
                file: {key: value for key, value in content.items() if value is not None or kind == "globals"}
                for file, content in folder.read(kind).items()
            }
            self._refuse_settings_in_two_files(files)
            values = reduce(merge, files.values(), values)
        return values

    def _refuse_settings_in_two_files(self, files: dict[str, dict[str, Any]]) -> None:
        first_seen: dict[str, str] = {}
        for file, content in files.items():
            for name in sorted(self._get_all_keys(content)):
                if first_seen.setdefault(name, file) != file:
                    raise InputError(f"'{name}' is set in both {first_seen[name]} and {file}. Keep one.")

    def _catalog(self) -> dict[str, Any]:
        settings = self.settings

        def setting(name: str) -> str | None:
            value: Any = reduce(getattr, name.split("."), settings)
            if isinstance(value, Path):
                value = (self.project_path / value).as_posix()
            return None if value is None else mask_braces(str(value))

        OmegaConf.register_resolver("setting", setting, replace=True)
        base, *overriding = (folder.read("catalog") for folder in self._folders)
        files = [
            ConfFolder(fsspec.filesystem("file"), str(PACKAGED_CONF / "base")).read("catalog"),
            {file: content for file, content in base.items() if Path(file).name not in _COPIED_CATALOGS},
            *overriding,
        ]
        entries = {name: entry for group in files for file in group.values() for name, entry in file.items()}
        return {name: entry for name, entry in resolve_references(entries).items() if name[0] != "_"}


class SettingsContext(KedroContext):
    """Hands nodes the validated models."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._loader = typing.cast(SettingsLoader, self.config_loader)
        self._loader.project_path = self.project_path
        # Kedro-Viz puts its own stand-in in place of the hooks.
        is_viz = type(self._hook_manager).__module__.startswith("kedro_viz")
        if is_viz and (output_dir := last_output_dir(self.project_path)):
            self._loader.runtime_params = {"output_dir": output_dir} | self._loader.runtime_params

    @property
    def catalog(self) -> CatalogProtocol:
        return self._get_catalog(SettingsCatalog)  # Kedro heeds DATA_CATALOG_CLASS only in a run

    @property
    def params(self) -> dict[str, Any]:
        return dict(self._loader.settings)
