import os
import subprocess
import sys

FIND_THE_MODE = """
from alzmodels.amyloid_calcium.cohort_fit import prepare_model
from alzmodels.synthetic.amyloid import simulate_cohort

print(prepare_model(simulate_cohort(people=100)[0], 5.0).mode.scores.tolist())
"""


def test_freshly_compiled_and_cached_kernels_agree_to_the_last_digit(tmp_path):
    """NUTS magnifies any difference, so the first run after installing would not repeat."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", FIND_THE_MODE], env=environment) for _ in "12"
    )
    assert fresh == cached
