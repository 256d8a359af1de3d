import mne
import pytest

from alzmodels.errors import InputError
from alzmodels.evoked.conditions import choose_averages, find_conditions
from alzmodels.evoked.options import Conditions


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
