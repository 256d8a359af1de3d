"""Why backward connections stay faint: what making them stronger gains, and what it costs in stability.

For draws from the prior of `auditory`: the share with a stable rest, and among those, how much a rise of 1.0
in the backward AMPA connection from the frontal source changes the temporal source's response.
"""

import argparse

import numpy as np
import pandas as pd

from alzmodels.dcm.circuit import RELAY_GAINS
from alzmodels.dcm.network import AUDITORY as NETWORK
from alzmodels.dcm.parameters import SUPERFICIAL, neural_prior
from alzmodels.dcm.simulate import has_stable_rest, simulate_voltages
from benchmarks.group_recovery import BACKWARD
from benchmarks.real_studies import AUDITORY

_TIMES_MS = np.arange(0.0, 300.0, 2.0)
_FACTORS = (0.25, 1, 4, 16)


def _relative_change(parameters: dict[str, float]) -> float:
    usual, raised = (
        simulate_voltages(AUDITORY, parameters | {BACKWARD: parameters[BACKWARD] + rise}, _TIMES_MS, 1.0)[
            0, :, NETWORK.names.index("left_stg"), SUPERFICIAL
        ]
        for rise in (0, 1)
    )
    return float(np.linalg.norm(raised - usual) / np.linalg.norm(usual))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dcm_backward", description=__doc__)
    parser.add_argument("--draws", type=int, default=400)
    prior, rng = neural_prior(AUDITORY), np.random.default_rng(0)
    draws = rng.normal(prior.mean, prior.sd, (parser.parse_args().draws, len(prior.names)))
    links = {link.replace(" ", "") for link in NETWORK.backward}
    is_backward = [name.startswith("backward") and name.partition(":")[2] in links for name in prior.names]
    rows = {}
    for factor in _FACTORS:
        people = [
            dict(zip(prior.names, one, strict=True)) for one in draws + np.log(factor) * np.array(is_backward)
        ]
        changes = [_relative_change(one) for one in people if has_stable_rest(AUDITORY, one)]
        rows[factor * RELAY_GAINS["backward"]] = {
            "stable": len(changes) / len(draws),
            "median change": np.nanmedian(changes),
        }
    print(pd.DataFrame(rows).T.rename_axis("times the published strength").round(3).to_string())


if __name__ == "__main__":
    main()
