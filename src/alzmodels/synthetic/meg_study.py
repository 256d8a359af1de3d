"""The synthetic MEG studies as a lab would hold them: FIF files and a manifest."""

from pathlib import Path

import mne
import numpy as np
from mne.transforms import apply_trans

from alzmodels.dcm.options import DcmOptions
from alzmodels.evoked.alignment import template
from alzmodels.evoked.head import lead_field
from alzmodels.evoked.quiet import quiet
from alzmodels.folders import own_folder
from alzmodels.parallel import task_seed
from alzmodels.synthetic.meg_averages import (
    TIMES_MS,
    clean_averages,
    draw_moments,
    simulate_averages,
    to_evoked,
)
from alzmodels.synthetic.meg_people import draw_people
from alzmodels.synthetic.meg_raw import simulate_raw
from alzmodels.synthetic.meg_sensors import vectorview_info
from alzmodels.tables import write_csv

_RAW_RECORDINGS, _RAW_SECONDS = 2, 100.0
_TRIAL_SIGNAL_TO_NOISE = (
    0.5  # far above a real trial's, so that a short recording's average is like the others
)
_SCALP_POINTS = 100


@quiet()
def write_study(folder: Path, options: DcmOptions, seed: int) -> Path:
    """Write the crossover and the cohort into ``folder``, and return their manifest's path.

    The first two recordings are raw, with artefacts and a digitised head shape. The rest are averages.
    """
    options = options.for_fit()
    people = draw_people(options, seed)
    info = vectorview_info()
    gain = lead_field(info, options.graph.positions_mm)
    files = []
    with own_folder(Path(folder), "synthetic_meg") as partial:
        for row, parameters in zip(people.covariates.itertuples(), people.parameters, strict=True):
            moments = draw_moments(gain, np.random.default_rng(task_seed(seed, "moments", row.participant)))
            rng = np.random.default_rng(task_seed(seed, "noise", row.participant, row.session))
            is_raw = row.Index < _RAW_RECORDINGS
            files.append(f"{row.participant}_{row.session}{'_raw' if is_raw else '-ave'}.fif")
            if is_raw:
                responses = clean_averages(options, parameters, gain, moments)[:, TIMES_MS >= 0].swapaxes(
                    1, 2
                )
                raw = simulate_raw(info, responses, _RAW_SECONDS, _TRIAL_SIGNAL_TO_NOISE, rng).raw
                raw.set_montage(_head_shape(rng)).save(partial / files[-1])
            else:
                averages = simulate_averages(options, parameters, gain, rng, moments=moments)
                mne.write_evokeds(partial / files[-1], to_evoked(averages, info))
        write_csv(people.covariates.assign(file=files), partial / "manifest.csv")
    return folder / "manifest.csv"


def _head_shape(rng: np.random.Generator) -> mne.channels.DigMontage:
    """Digitise the template's scalp, with a millimetre of error."""
    head = template()
    left, nasion, right = apply_trans(head.to_head, head.fiducials)
    scalp = apply_trans(head.to_head, head.scalp)
    points = rng.choice(scalp[scalp[:, 2] > 0], _SCALP_POINTS, replace=False)
    points += rng.normal(0, 1e-3, points.shape)
    return mne.channels.make_dig_montage(nasion=nasion, lpa=left, rpa=right, hsp=points, coord_frame="head")
