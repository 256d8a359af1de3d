"""All settings as one validated model, the same from ``conf/`` and from ``--params``.

Only `loader` and `catalog` import Kedro, which prints a notice when it is imported outside a project.
"""

from alzmodels.configuration.files import PACKAGED_CONF
from alzmodels.configuration.model import RunSettings, validate
from alzmodels.configuration.text import read_params

__all__ = ["PACKAGED_CONF", "RunSettings", "read_params", "validate"]
