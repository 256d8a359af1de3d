import pytest

from alzmodels.synthetic.braak_cohort import draw_cohort
from benchmarks.braak_cohorts import as_sample


@pytest.fixture
def realistic():
    """Draws the realistic cohort as a sample, with what was planted in it."""

    def draw(signal, people, seed=0, **design):
        table, planted = draw_cohort(signal, people, seed, **design)
        return as_sample(table), planted

    return draw
