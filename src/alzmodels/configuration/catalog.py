"""A catalog whose paths may hold braces, which Kedro would take for a dataset factory's placeholders."""

from typing import Any

from kedro.framework.context import CatalogCommandsMixin
from kedro.io import DataCatalog

# Unicode sets these two code points aside for a program's internal use.
_MASKS = {"{": "\ufdd0", "}": "\ufdd1"}


def mask_braces(path: str) -> str:
    return path.translate(str.maketrans(_MASKS))


def _unmask(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unmask(inner) for key, inner in value.items()}
    if isinstance(value, str):
        return value.translate({ord(mask): brace for brace, mask in _MASKS.items()})
    return value


class SettingsCatalog(DataCatalog, CatalogCommandsMixin):
    """Puts masked braces back, once Kedro has filled in the placeholders."""

    def _add_from_config(self, ds_name: str, ds_config: dict[str, Any]) -> None:
        super()._add_from_config(ds_name, _unmask(ds_config))
