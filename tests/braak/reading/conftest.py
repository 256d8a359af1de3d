import pandas as pd
import pytest

from alzmodels.braak.options import CohortOptions
from alzmodels.braak.reading.scans import TABLE_ROLES, read_scans


@pytest.fixture
def read(tmp_path):
    """Read tables that are given as frames, as text or as paths."""

    def read(data, need_target=True, **settings):
        settings["data"] = data
        for role in settings.keys() & TABLE_ROLES:
            table = settings[role]
            if isinstance(table, pd.DataFrame | str):
                settings[role] = tmp_path / f"{role}.csv"
                settings[role].write_text(table if isinstance(table, str) else table.to_csv(index=False))
        return read_scans(CohortOptions(**settings), need_target=need_target)

    return read
