"""All settings as one validated model, the same from ``conf/`` and from ``--params``."""

from alzmodels.configuration.catalog import SettingsCatalog
from alzmodels.configuration.files import PACKAGED_CONF
from alzmodels.configuration.loader import SettingsContext, SettingsLoader
from alzmodels.configuration.model import RunSettings, validate
from alzmodels.configuration.text import read_params

__all__ = [
    "PACKAGED_CONF",
    "RunSettings",
    "SettingsCatalog",
    "SettingsContext",
    "SettingsLoader",
    "read_params",
    "validate",
]
