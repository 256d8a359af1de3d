"""Which files of ``conf/`` are read, and which only look as if they were."""

import re
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from fsspec import AbstractFileSystem

from alzmodels.configuration.model import RunSettings
from alzmodels.configuration.text import read_yaml
from alzmodels.errors import InputError

_PACKAGE = Path(__file__).parents[1]
PACKAGED_CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
"""A wheel holds ``conf/`` inside the package; an editable install leaves it in the checkout."""

_SUFFIXES = (".yml", ".yaml", ".json")
_KINDS = ("parameters", "catalog", "globals", "credentials", "logging")
_NOT_MEANT_TO_BE_READ = re.compile(r"^#|~$|\.(bak|old|orig|example|md)$", re.IGNORECASE)
_SETS_A_SETTING = re.compile(rf"^\W*({'|'.join(RunSettings.model_fields)})[\w.\"]* *[:=]", re.MULTILINE)


class ConfFolder:
    """One folder of configuration. Kedro's own search would read the folder's path as a glob pattern."""

    def __init__(self, files: AbstractFileSystem, path: str, depth: int | None = None) -> None:
        self._files = files
        root = files.info(path)["name"].rstrip("/") if files.isdir(path) else None
        found = files.find(root, maxdepth=depth, detail=True) if root else {}
        names = {file: PurePosixPath(file).relative_to(root or "") for file in sorted(found)}
        self._names = {
            file: name
            for file, name in names.items()
            if files.isfile(file) and not any(part.startswith(".") for part in name.parts)
        }

    def read(self, kind: str) -> dict[str, dict]:
        """Return the contents of each file of a kind, such as ``parameters``, by its path."""
        return {
            file: read_yaml(self._files.cat_file(file), file, as_text=kind != "catalog")
            for file, name in self._names.items()
            if _is_of_kind(name, kind)
        }

    def refuse_unread_settings(self, proper_place: str, *, reads_parameters: bool = True) -> None:
        """Stop if a file that will not be read is named like a settings file, or sets a setting."""
        kinds = _KINDS if reads_parameters else _KINDS[1:]
        for file, name in self._names.items():
            if any(_is_of_kind(name, kind) for kind in kinds) or _NOT_MEANT_TO_BE_READ.search(name.name):
                continue
            near_name = get_close_matches(name.name.partition(".")[0].lower(), ["parameters"], cutoff=0.7)
            if near_name or _sets_a_setting(self._files.head(file, 10_000)):
                raise InputError(
                    f"{file} looks like settings, but would not be read. "
                    f"Put its settings in {proper_place}/parameters.yml, or move it out of the folder."
                )


def _is_of_kind(name: PurePosixPath, kind: str) -> bool:
    return name.suffix in _SUFFIXES and (name.name.startswith(kind) or name.parts[0].startswith(kind))


def _sets_a_setting(start: bytes) -> bool:
    return bool(_SETS_A_SETTING.search(re.sub("#.*", "", start.decode(errors="ignore"))))
