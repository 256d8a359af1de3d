"""How Kedro is set up for this project. Users' settings are in `alzmodels.configuration`."""

import warnings

# First, because it sets the environment that other libraries read on import.
from alzmodels.runtime.hooks import RUN_HOOKS

# isort: split
from alzmodels.configuration.catalog import SettingsCatalog
from alzmodels.configuration.loader import SettingsContext, SettingsLoader

# Names carry their pipeline as a prefix. Real namespaces would open in Kedro-Viz as three shut boxes.
warnings.filterwarnings("ignore", message="One or more dataset names contain '.'")

HOOKS = (RUN_HOOKS,)
# Kedro-Viz's hooks would store error messages; `alzmodels.runtime.viz` stands in for them.
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-viz")

CONTEXT_CLASS = SettingsContext
CONFIG_LOADER_CLASS = SettingsLoader
DATA_CATALOG_CLASS = SettingsCatalog
