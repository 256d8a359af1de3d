import os
import subprocess
import sys

FIND_THE_MODE = """
from alzmodels.amyloid_calcium.progression.design import design_of
from alzmodels.amyloid_calcium.progression.model import prepare
from alzmodels.synthetic.amyloid_realistic import realistic_cohort

cohort = realistic_cohort("csf", people=60)[0]
design = design_of(cohort)
print(prepare(design, design.lay_out(cohort), "free", 5.0).model.mode.scores.tolist())
"""


def test_freshly_compiled_and_cached_kernels_agree_to_the_last_digit(tmp_path):
    """A Markov chain magnifies any difference, so the first run after installing would not repeat."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", FIND_THE_MODE], env=environment) for _ in "12"
    )
    assert fresh == cached
