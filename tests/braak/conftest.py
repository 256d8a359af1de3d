import numpy as np
import pytest

from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.sample import Sample
from alzmodels.braak.reading.atlas import BERKELEY_STAGES
from alzmodels.synthetic.braak_cohort import COLUMNS, REGIONS, draw_cohort


@pytest.fixture
def realistic():
    """Draws the realistic cohort as a sample, without the cost of reading it from a file."""

    def draw(signal, people, seed=0, **design):
        table, planted = draw_cohort(signal, people, seed, **design)
        stages = BERKELEY_STAGES | {ALL: REGIONS}
        sample = Sample(
            table[COLUMNS].to_numpy(),
            table["MMSE"].to_numpy(float),
            np.arange(people),
            table[["site", "age", "sex"]],
            tuple(REGIONS),
            {name: np.flatnonzero(np.isin(REGIONS, members)) for name, members in stages.items()},
            site=table["site"].to_numpy(str),
            weights=np.ones(len(REGIONS)),
        )
        return sample, planted

    return draw
