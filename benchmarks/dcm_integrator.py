"""The default integrator's error and stability over prior draws, and how often SPM12's scheme diverges."""

import argparse

import numpy as np
import pandas as pd

from alzmodels.dcm.neural import neural_model
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.simulate import FIT_STEP_MS, has_stable_rest, simulate_voltages

_TIMES_MS = np.arange(0.0, 301.0, 2.0)
_CONVERGED_STEP_MS = FIT_STEP_MS / 16


def study(network: str, n_draws: int) -> dict[str, float]:
    """Errors are relative RMS differences, over every population's voltage, from a step 16 times finer."""
    options, rng = DcmOptions(network=network), np.random.default_rng(1)
    published = neural_model(DcmOptions(network=network, method="paper"), 2)
    rows = []
    for values in rng.normal(published.prior.mean, published.prior.sd, (n_draws, len(published.prior.names))):
        parameters = dict(zip(published.prior.names, values, strict=True))
        steps_ms = (FIT_STEP_MS, FIT_STEP_MS / 2, _CONVERGED_STEP_MS)
        *solutions, converged = (simulate_voltages(options, parameters, _TIMES_MS, step) for step in steps_ms)
        errors = [np.linalg.norm(solution - converged) / np.linalg.norm(converged) for solution in solutions]
        bounded = abs(published.simulator.states(np.append(values, [0, 0]), len(_TIMES_MS))).max() < 1000
        rows.append([*errors, has_stable_rest(options, parameters), bounded])
    error, halved, stable, bounded = np.transpose(rows)
    return {
        "finite": np.isfinite(error).sum(),
        "stable rest": stable.sum(),
        "median error (%)": 100 * np.median(error),
        "largest error (%)": 100 * error.max(),
        "median order": np.median(np.log2(error / halved)),
        "bounded under SPM12's scheme": bounded.sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("draws", type=int, nargs="?", default=1000)
    n_draws = parser.parse_args().draws
    print(
        pd.DataFrame({name: study(name, n_draws) for name in ("parietal", "auditory")}).round(3).to_string()
    )


if __name__ == "__main__":
    main()
