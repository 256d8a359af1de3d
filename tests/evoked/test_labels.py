import mne
import numpy as np
import pytest

from alzmodels.errors import InputError
from alzmodels.evoked.conditions import choose_averages, find_conditions
from alzmodels.evoked.options import Conditions, RawOptions
from alzmodels.evoked.triggers import find_tones, label_roving


@pytest.mark.parametrize(
    ("labels", "named", "expected"),
    [
        (["Standard ", "DEVIANT"], {}, [["DEVIANT"], ["Standard "]]),
        (["REP5", "DEV", "rep 1"], {}, [["DEV"], ["REP5"], ["rep 1"], ["REP5"]]),
        (["100", "105", "110"], {}, [["100"], ["105"], ["105"], ["110"]]),
        (["100", "101", "102"], {"deviant": 100, "standard": 101}, [["100"], ["101"]]),
        (["1.0", "20", "2.0", "2.5"], {"deviant": 2, "standard": "01"}, [["2.0"], ["1.0"]]),
        (["1", "2", "3", "23"], {"deviant": "2+3", "standard": 1}, [["2", "3"], ["1"]]),
        (["dev+", "dev-", "std+"], {"deviant": ["dev+"], "standard": "std+"}, [["dev+"], ["std+"]]),
        (["low/deviant", "deviant/high", "standard"], {}, [["low/deviant", "deviant/high"], ["standard"]]),
        (["100", "101", "105"], {"others": "rep1"}, [["100"], ["105"], ["101"], ["101"], ["105"]]),
        (
            ["Stimulus/S  1", "Response/R  2", "S  2"],
            {"deviant": 2, "standard": 1},
            [["S  2"], ["Stimulus/S  1"]],
        ),
    ],
)
def test_conditions_are_found_however_they_are_spelt(labels, named, expected):
    assert list(find_conditions(labels, Conditions(**named)).values()) == expected


@pytest.mark.parametrize(
    ("labels", "named", "message"),
    [
        (["devaint", "standard"], {}, "Did you mean 'devaint'"),
        (["deviant"] * 3 + ["std"], {}, "3 conditions"),
        (["20", "1"], {"deviant": "2.0", "standard": 1}, "no condition '2.0'"),
        (["1", "2"], {"deviant": "2+3", "standard": 1}, "no condition '3'"),
        (["tone/2", "button/2", "tone/1"], {"deviant": 2, "standard": 1}, "ambiguous"),
        (["deviant/low", "standard/low"], {"standard": "low"}, "two conditions"),
    ],
)
def test_a_missing_or_doubtful_condition_is_refused(labels, named, message):
    with pytest.raises(InputError, match=message):
        choose_averages([average(label) for label in labels], Conditions(**named))


def average(label, value=0.0, trials=1):
    return mne.EvokedArray([[value, value]], mne.create_info(1, 500, "eeg"), comment=label, nave=trials)


def test_pooled_averages_are_weighted_by_their_trials():
    evokeds = [average("deviant/high", 1, 30), average("deviant/low", 5, 10), average("standard")]
    pooled = choose_averages(evokeds, Conditions())["deviant"]
    assert (pooled.data[0, 0], pooled.nave) == pytest.approx((2, 40))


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
