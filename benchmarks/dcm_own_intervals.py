"""Do the 95% intervals of each recording's own blockade hold, when a study is fitted as a whole?

python -m benchmarks.dcm_own_intervals [studies]
"""

import sys

import numpy as np
import pandas as pd

from alzmodels.dcm.joint.modes import share_modes
from alzmodels.dcm.joint.study import fit_study
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.result import Z_95
from alzmodels.evoked.head import lead_field
from alzmodels.parallel import task_seed
from alzmodels.synthetic.meg_averages import draw_moments, simulate_averages
from alzmodels.synthetic.meg_people import draw_person
from alzmodels.synthetic.meg_sensors import vectorview_info

_PEOPLE, _EFFECT = 19, 0.41
_BLOCKADES = ["blockade:left_ipc", "blockade:right_ipc"]


def replicate(number: int, options: DcmOptions, gain: np.ndarray) -> dict[str, float]:
    rng, recordings, truths = np.random.default_rng(task_seed(number, "own intervals")), [], []
    for _ in range(_PEOPLE):
        moments = draw_moments(gain, rng)
        for parameters in draw_person(options, [{}, {_BLOCKADES[0]: _EFFECT}], rng, 1.0, 0.25):
            recordings.append(
                simulate_averages(options, parameters, gain, rng, moments=moments, signal_to_noise=2)
            )
            truths.append([parameters[name] for name in _BLOCKADES])
    people, held = [str(row // 2) for row in range(len(truths))], {}
    fits = fit_study(share_modes(recordings, people, options), people, options)[1]
    for law in ("overall", "posterior"):
        found = [getattr(fit, law).marginal(_BLOCKADES) for fit in fits]
        errors = [(one.mean - truth) / one.sd for one, truth in zip(found, truths, strict=True)]
        holds, treated = np.abs(errors) < Z_95, np.tile([[False, False], [True, False]], (_PEOPLE, 1))
        held |= {f"{law}, no effect": holds[~treated].mean(), f"{law}, treated": holds[treated].mean()}
    return held


def main(studies: int = 20) -> None:
    options = DcmOptions().for_fit()
    gain = lead_field(vectorview_info(), options.graph.positions_mm)
    rows = pd.DataFrame(replicate(number, options, gain) for number in range(studies))
    print(f"The share that hold, over {studies} studies. `posterior` takes the circuit as known.")
    print(rows.agg(["mean", "min"]).T.round(3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
