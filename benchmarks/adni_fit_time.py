"""The CPU time of a whole cohort fit, on cohorts that are large, small, screened or spoilt by outliers.

python -m benchmarks.adni_fit_time [--released SRC]

SRC is the ``src`` folder of version 0.1, whose fit of the synthetic study is then timed beside these.
"""

import argparse
import os
import subprocess
import sys
import time

from alzmodels.amyloid_calcium.cohort_fit import fit_cohort
from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.synthetic.amyloid import simulate_cohort
from alzmodels.synthetic.amyloid_realistic import realistic_cohort

_SEED = 500
_COHORTS = {
    "the synthetic study (CSF)": lambda: simulate_cohort()[0],
    "clinic, 2,000": lambda: realistic_cohort("clinic", _SEED, people=2000)[0],
    "clinic with 2% outliers, 2,000": lambda: realistic_cohort("clinic", _SEED, people=2000, outliers=0.02)[
        0
    ],
    "CSF with 2% outliers, 2,000": lambda: realistic_cohort("csf_outliers", _SEED, people=2000)[0],
    "screened, about 2,000": lambda: realistic_cohort("a4", _SEED, people=14_000)[0],
    "PET from the SDE, 2,000": lambda: simulate_cohort("centiloid", _SEED, people=2000)[0],
    "CSF from the SDE with a clock of 5, 2,000": lambda: simulate_cohort("csf", _SEED, 2000, clock=5)[0],
    "CSF from the SDE with a clock of 8, 2,000": lambda: simulate_cohort("csf", _SEED + 1, 2000, clock=8)[0],
    "CSF from the SDE with a clock of 30, 2,000": lambda: simulate_cohort("csf", _SEED + 2, 2000, clock=30)[
        0
    ],
    "plasma, 2,000": lambda: realistic_cohort("plasma", _SEED, people=2000)[0],
    "clinic, 30": lambda: realistic_cohort("clinic", _SEED, people=30)[0],
    "CSF, 60": lambda: realistic_cohort("csf", _SEED, people=60)[0],
    "clinic, 200": lambda: realistic_cohort("clinic", _SEED, people=200)[0],
    "clinic, 20,000": lambda: realistic_cohort("clinic", _SEED, people=20_000)[0],
}
# The first, small fit pays for imports and tables, as it does here.
_RELEASED = """
import time
from alzmodels.amyloid_calcium.cohort_fit import SamplerOptions, fit_cohort
from alzmodels.synthetic.amyloid import simulate_cohort
fit_cohort(simulate_cohort(people=200)[0], SamplerOptions(chains=2, draws=50))
cohort, start = simulate_cohort()[0], time.process_time()
fit_cohort(cohort)
print(time.process_time() - start)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--released")
    if source := parser.parse_args().released:
        seconds = subprocess.check_output(
            [sys.executable, "-c", _RELEASED], env=os.environ | {"PYTHONPATH": source}
        )
        print(f"Version 0.1, the synthetic study: {float(seconds):.1f} s", flush=True)
    for scenario in ("clinic", "csf"):
        fit_cohort(realistic_cohort(scenario, people=100)[0], SamplerOptions(chains=2, draws=50))
    for name, make in _COHORTS.items():
        cohort, start = make(), time.process_time()
        fit = fit_cohort(cohort)
        seconds, posterior = time.process_time() - start, fit.posterior
        print(
            f"{name}: {seconds:.1f} s; {fit.model.shape}, rounds {posterior.attempts}, converged "
            f"{posterior.converged}",
            flush=True,
        )


if __name__ == "__main__":
    main()
