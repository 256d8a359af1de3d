"""How well one recording's blockade is recovered, by both methods, on synthetic recordings.

Parameters are drawn from the prior and simulated at 0.25 ms under 204 gradiometers. The noise comes
from 300 background dipoles and from the sensors, and is low-passed. The true moments are mirror
images, as `paper` assumes; `default` is not told so.
"""

import argparse
from functools import cache, partial

import numpy as np
import pandas as pd

from alzmodels.dcm.fit import try_fit
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.result import Z_95
from alzmodels.evoked.head import LeadField, compute_lead_field, lead_field
from alzmodels.parallel import task_seed
from alzmodels.synthetic.meg_averages import draw_moments, draw_parameters, simulate_averages
from alzmodels.synthetic.meg_sensors import vectorview_info
from benchmarks.resume import resumable

METHODS = ("default", "paper")
_BRAIN_CENTRE_MM, _BRAIN_RADII_MM = np.array([0, -18, 15]), np.array([62, 78, 55])


@cache
def _head() -> tuple[LeadField, np.ndarray]:
    """Return the sources' lead field, and the patterns of dipoles scattered through the cortex."""
    rng, info = np.random.default_rng(0), vectorview_info()
    directions = rng.normal(size=(300, 3))
    directions *= rng.uniform(0.7, 1, (300, 1)) / np.linalg.norm(directions, axis=1, keepdims=True)
    gain = lead_field(info, _BRAIN_CENTRE_MM + _BRAIN_RADII_MM * directions)
    background = np.einsum("csa,sa->cs", gain, rng.normal(size=(300, 3)))
    return compute_lead_field(info, DcmOptions().graph.positions_mm), background


def replicate(signal_to_noise: float, number: int) -> dict[str, object]:
    (field, background), rng = _head(), np.random.default_rng(task_seed(0, "dcm calibration", number))
    truth, left = draw_parameters(DcmOptions(), rng), draw_moments(field.gain, rng)[0]
    data = simulate_averages(
        DcmOptions(),
        truth,
        field.gain,
        rng,
        moments=np.array([left, left * [-1, 1, 1]]),
        contributions=[0, 1, *rng.normal(0, 32**-0.5, 2)],
        signal_to_noise=signal_to_noise,
        gain_gradient=field.gradient,
        background=background,
    )
    names = [name for name in truth if name.startswith("blockade:")]
    row: dict[str, object] = {"truth": [truth[name] for name in names]}
    for method in METHODS:
        if (result := try_fit(data, DcmOptions(method=method)).fit) and result.converged and result.rests:
            blockade = result.posterior.marginal(names)
            row |= {f"{method}_mean": blockade.mean, f"{method}_sd": blockade.sd}
    return row


def summarise(rows: pd.DataFrame, method: str) -> dict[str, float]:
    fitted = rows.dropna(subset=f"{method}_mean")
    truth, mean, sd = (
        np.concatenate(list(fitted[name])) for name in ("truth", f"{method}_mean", f"{method}_sd")
    )
    return {
        "failed": len(rows) - len(fitted),
        "bias": np.mean(mean - truth),
        "correlation": np.corrcoef(mean, truth)[0, 1],
        "RMS error": np.sqrt(np.mean((mean - truth) ** 2)),
        "RMS error of answering 0": np.sqrt(np.mean(truth**2)),
        "median SD": np.median(sd),
        "coverage": np.mean(abs(mean - truth) < Z_95 * sd),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=int, nargs="?", default=200)
    parser.add_argument("--signal-to-noise", type=float, default=2.0)
    arguments = parser.parse_args()
    ratio = arguments.signal_to_noise
    rows = resumable(f"dcm_calibration_{ratio:g}", partial(replicate, ratio), range(arguments.recordings))
    print(pd.DataFrame({method: summarise(rows, method) for method in METHODS}).round(3).to_string())


if __name__ == "__main__":
    main()
