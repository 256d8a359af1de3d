from itertools import pairwise

import mne
import numpy as np
import pytest
from mne.transforms import apply_trans, rotation, translation

from alzmodels.errors import InputError
from alzmodels.evoked.average import average_from_evoked, place_sensors
from alzmodels.evoked.electrodes import electrode_key, read_montage, standard_positions
from alzmodels.evoked.projection import as_modelled
from alzmodels.evoked.reading import read_recording
from benchmarks import lab_files
from benchmarks.lab_files import NAMES, structs

CAP = mne.channels.make_standard_montage("biosemi64")
TRUE = np.array([standard_positions()[name.lower()] for name in CAP.ch_names])


def positions(info, montage=None):
    return np.array([channel["loc"][:3] for channel in place_sensors([info], "eeg", montage)[1]["chs"]])


def distance_mm(one, other):
    return 1e3 * np.median(np.linalg.norm(one - other, axis=1))


def header(names, places=None):
    info = mne.create_info(list(names), 500, "eeg")
    if places is not None:
        info.set_montage(
            mne.channels.make_dig_montage(dict(zip(names, places, strict=True)), coord_frame="head")
        )
    return info


def test_an_idealised_cap_is_not_taken_as_digitised():
    on_sphere = np.array(list(CAP.get_positions()["ch_pos"].values()))
    assert distance_mm(positions(header(CAP.ch_names).set_montage(CAP)), TRUE) == 0
    assert distance_mm(positions(header(CAP.ch_names, on_sphere / 0.095)), TRUE) == 0
    numbered = [f"E{number}" for number in range(64)]
    assert distance_mm(positions(header(numbered, on_sphere)), TRUE) < 4


@pytest.mark.parametrize(
    ("transform", "unit"),
    [(np.eye(4), 1), (np.eye(4), 1000), (rotation(z=np.pi / 2), 100), (translation(0, -0.03, -0.04), 1)],
    ids=["as they should be", "millimetres", "nose along x", "about another origin"],
)
def test_digitised_positions_keep_their_shape_in_any_unit_and_frame(transform, unit):
    measured = TRUE + np.random.default_rng(0).normal(0, 0.004, TRUE.shape)
    assert distance_mm(positions(header(CAP.ch_names, unit * apply_trans(transform, measured))), measured) < 2


def test_eeglabs_fiducials_are_turned_and_scaled_with_its_electrodes(run, tmp_path):
    def points(named):
        return structs(
            [
                {"labels": name, "type": "", "X": 100 * y, "Y": -100 * x, "Z": 100 * z + 3}
                for name, (x, y, z) in named.items()
            ]
        )

    fiducials = {"FidNz": (0, 0.11, 0), "FidT9": (-0.08, 0, 0), "FidT10": (0.08, 0, 0)}
    electrodes = {name: standard_positions()[name.lower()] for name in NAMES}
    fields = {"chanlocs": points(electrodes), "chaninfo": {"nodatchans": points(fiducials)}}
    info = read_recording(lab_files.write_eeglab(run.marked(), tmp_path / "a", **fields)).info
    np.testing.assert_allclose(positions(info), list(electrodes.values()), atol=1e-6)
    np.testing.assert_allclose(info.get_montage().get_positions()["nasion"], fiducials["FidNz"], atol=1e-6)


@pytest.mark.parametrize(
    "name", ["T3", "EEG T7-REF", "T7..", "T7-A1", "RDA_T7", "1-T7", "A15_T7", "T7 (M1+M2)", "EEGT7"]
)
def test_an_electrode_is_known_under_a_prefix_or_with_its_reference(name):
    assert electrode_key(name) == "t7"


def test_a_montage_by_its_old_name_places_decorated_electrodes():
    decorated = positions(header([f"EEG {name}-Ref" for name in CAP.ch_names]), read_montage("standard_1020"))
    assert distance_mm(decorated, TRUE) < 8


def test_two_ear_references_are_taken_out_and_a_bipolar_chain_is_refused():
    names = [f"{name}-A{1 + index % 2}" for index, name in enumerate(NAMES)]
    info = place_sensors([header(names)], "eeg", None)[1]
    np.testing.assert_allclose(as_modelled(info, np.arange(12.0)[:, None] % 2), 0, atol=1e-12)
    with pytest.raises(InputError, match="bipolar: 11"):
        place_sensors([header(map("-".join, pairwise(NAMES)))], "eeg", None)


def test_a_dead_electrode_is_never_kept_but_a_reference_is(shared_data):
    original = read_recording(shared_data / "meeg/ketamine_roving_eeg/A_placebo-ave.fif")[0]
    for reference in (None, "average", ["M1", "M2"]):
        referenced = original.copy().set_eeg_reference(reference) if reference else original
        for row, name in list(enumerate(original.ch_names))[:-2:3]:
            broken = referenced.copy()
            broken.data[row] = 0
            assert average_from_evoked([broken]).dropped == {name: "flat"}
    assert not average_from_evoked([original.set_eeg_reference(["CZ"])]).dropped
