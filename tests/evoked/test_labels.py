import mne
import numpy as np
import pytest

from alzmodels.errors import InputError
from alzmodels.evoked.conditions import find_conditions
from alzmodels.evoked.options import Conditions, RawOptions
from alzmodels.evoked.triggers import find_tones, label_roving


@pytest.mark.parametrize(
    ("labels", "named", "expected"),
    [
        (["Standard ", "DEVIANT"], {}, {"deviant": 1, "standard": 0}),
        (["REP5", "DEV", "rep 1"], {}, {"deviant": 1, "standard": 0, "repetition 1": 2, "repetition 5": 0}),
        (["100", "105", "110"], {}, {"deviant": 0, "standard": 1, "repetition 5": 1, "repetition 10": 2}),
        (
            ["Stimulus/S  1", "Stimulus/S  2", "101"],
            {"deviant": 2, "standard": 1},
            {"deviant": 1, "standard": 0},
        ),
    ],
)
def test_conditions_are_found_however_they_are_spelt(labels, named, expected):
    assert find_conditions(labels, Conditions(**named)) == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["devaint", "standard"], "Did you mean 'devaint'"), (["deviant"] * 3 + ["std"], "3 conditions")],
)
def test_a_missing_or_repeated_condition_is_refused(labels, message):
    with pytest.raises(InputError, match=message):
        find_conditions(labels, Conditions())


def test_a_change_of_pitch_is_a_deviant():
    labels = label_roving(np.array(list("aabbbca" + "d" * 12)))
    assert labels[:8].tolist() == ["", "101", "100", "101", "102", "100", "100", "100"]
    assert labels[-2:].tolist() == ["110", ""]


def test_triggers_survive_a_held_button_and_bits_that_rise_apart():
    line = np.zeros(1000)
    line[100:110] = 100
    line[300:500] += 4096
    line[400:410] += 105
    line[600], line[601:610] = 96, 101
    raw = mne.io.RawArray([line], mne.create_info(["STI101"], 1000, "stim"), first_samp=5000, verbose="error")
    samples, labels = find_tones(raw, RawOptions())
    assert dict(zip(samples, labels, strict=True)) == {100: "100", 300: "4096", 400: "105", 600: "101"}


def test_annotations_stand_in_for_a_trigger_channel():
    raw = mne.io.RawArray(
        np.zeros((1, 1000)), mne.create_info(1, 500, "eeg"), first_samp=250, verbose="error"
    )
    raw.set_annotations(mne.Annotations([0.2, 1.0, 1.5], 0, ["deviant", "BAD_move", "standard"]))
    samples, labels = find_tones(raw, RawOptions())
    assert (samples.tolist(), labels.tolist()) == ([100, 750], ["deviant", "standard"])
    with pytest.raises(InputError, match="trigger_channel"):
        find_tones(raw, RawOptions(trigger_channel="STI"))


def test_codes_after_100_are_repetitions_only_in_a_roving_paradigm():
    oddball = find_conditions(["100", "101", "102"], Conditions(deviant=100, standard=101))
    assert oddball == {"deviant": 0, "standard": 1}


def annotated(labels):
    raw = mne.io.RawArray(np.zeros((1, 1000)), mne.create_info(1, 100, "eeg"), verbose="error")
    return raw.set_annotations(mne.Annotations(np.arange(len(labels)) / 2, 0, labels))


def test_a_button_press_is_not_a_change_of_pitch():
    raw = annotated(["start", "low", "low", "button", "low", "high", "button", "high", "high"])
    samples, labels = find_tones(raw, RawOptions(triggers="tones"))
    assert samples.tolist() == [50, 100, 200, 250, 350, 400]
    assert labels.tolist() == ["", "101", "102", "100", "101", "102"]


@pytest.mark.parametrize("triggers", ["conditions", "tones"])
@pytest.mark.parametrize("labels", [[], ["BAD_move", "EDGE boundary"]])
def test_a_run_without_triggers_has_no_tones(labels, triggers):
    samples, found = find_tones(annotated(labels), RawOptions(triggers=triggers))
    assert len(samples) == len(found) == 0
