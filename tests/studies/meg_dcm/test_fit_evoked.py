import mne
import numpy as np
import pytest

from alzmodels.dcm.options import DcmOptions
from alzmodels.errors import InputError
from alzmodels.evoked.head import lead_field
from alzmodels.studies.meg_dcm.recording import fit_evoked
from alzmodels.synthetic.meg_averages import simulate_averages, to_evoked
from alzmodels.synthetic.meg_sensors import vectorview_info

EFFECT = "effect_ampa:left_ipc->left_ipc"


def synthetic_pair(kind):
    info, options = vectorview_info(kinds=[kind]), DcmOptions()
    gain = lead_field(info, options.graph.positions_mm)
    return to_evoked(simulate_averages(options, {EFFECT: 0.5}, gain, np.random.default_rng(0)), info)


@pytest.mark.parametrize("kind", ["grad", "mag"])
def test_a_planted_effect_is_found_whichever_condition_comes_first(kind):
    deviant, standard = synthetic_pair(kind)

    result, reversed_result = fit_evoked([deviant, standard]), fit_evoked([standard, deviant])

    assert result.summary().loc[EFFECT, "mean"] == pytest.approx(0.5, abs=0.15)
    assert result.free_energy == reversed_result.free_energy
    assert not result.concerns


def test_a_bare_evoked_is_refused():
    with pytest.raises(InputError, match="Give a list"):
        fit_evoked(synthetic_pair("grad")[0])


def test_six_sources_explain_a_real_eeg_recording(shared_data):
    evokeds = mne.read_evokeds(shared_data / "meeg/ketamine_roving_eeg/E_placebo-ave.fif", verbose="error")

    result = fit_evoked(evokeds, DcmOptions(network="auditory"))

    assert result.converged
    assert result.variance_explained > 0.6
