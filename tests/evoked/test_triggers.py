import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alzmodels.errors import InputError
from alzmodels.evoked.options import RecordingOptions
from alzmodels.evoked.roving import label_roving
from alzmodels.evoked.triggers import find_tones

ONSETS = 500 + 300 * np.arange(30)
ODD = np.arange(30) % 5 == 4
CODED = {"deviant": 2, "standard": 1}


def pulses(codes, onsets=ONSETS, length=10):
    line = np.zeros(10_000, int)
    for onset, code in zip(onsets, np.broadcast_to(codes, len(onsets)), strict=True):
        line[onset : onset + length] = code
    return line


LINE = pulses(1 + ODD)


def recording(lines=None, markers=(), kind="stim"):
    lines = lines or {"STI101": 0 * LINE}
    info = mne.create_info(list(lines), 500, kind)
    raw = mne.io.RawArray(np.array(list(lines.values()), dtype=float), info, first_samp=777)
    return raw.set_annotations(
        mne.Annotations([at / 500 for at, _ in markers], 0, [str(one) for _, one in markers])
    )


def tones_of(*runs, conditions=CODED, **raw):
    return find_tones(runs, RecordingOptions(conditions=conditions, raw=raw))


def assert_right(tones, run=0):
    assert tones.onsets(run, "deviant").tolist() == ONSETS[ODD].tolist()
    assert tones.onsets(run, "standard").tolist() == ONSETS[~ODD].tolist()


@pytest.mark.parametrize(
    "line",
    [
        pytest.param(255 - LINE, id="inverted"),
        pytest.param(255 - pulses(1 + ODD, length=200), id="inverted, with long pulses"),
        pytest.param(pulses(1 + ODD, length=295), id="held until just before the next"),
        pytest.param(pulses(1 + ODD, length=299), id="held but for one sample"),
        pytest.param(pulses(1 + ODD, length=1) + pulses(256, ONSETS + 1), id="one sample, then another line"),
        pytest.param(65280 + LINE, id="unused lines stuck high"),
        pytest.param(7 + LINE, id="added to an offset"),
        pytest.param(-LINE, id="negative"),
        pytest.param(0.9999999 * LINE, id="rounded down"),
        pytest.param(1e-6 * LINE, id="stored as microvolts"),
        pytest.param(LINE + pulses(256, ONSETS + np.arange(30) % 5, 20), id="a sound detector"),
        pytest.param(pulses(1 + ODD, length=75) + pulses(256, ONSETS + 3, 20), id="a detector within a code"),
        pytest.param(pulses(1 + ODD, length=75) + pulses(8, ONSETS + 3, 20), id="the same, on a low line"),
        pytest.param(pulses(1 + ODD, length=150) + pulses(8, ONSETS + 3, 20), id="the same, in long codes"),
        pytest.param(LINE + 256 * (LINE > 0), id="a line that rises and falls with each code"),
        pytest.param(LINE + pulses(-32768, [700, 1690], 400), id="a button on Elekta's 16th line"),
        pytest.param(LINE + pulses(8, [700, 1695, 2003], 400), id="a button on a low line"),
        pytest.param(np.where(np.isin(np.arange(10_000), ONSETS + 4), 0, LINE), id="bounce"),
        pytest.param(np.where(np.arange(10_000) > 9500, np.nan, LINE), id="missing samples"),
    ],
)
def test_a_line_is_read_at_its_onsets(line):
    assert_right(tones_of(recording({"STI101": line})))


@given(
    st.sampled_from([(1, 2), (2, 1), (1, 3, 2), (10, 20, 30), (80, 70), (128, 64), (1, 2, 4, 5)]),
    st.sampled_from([1, 2, 5, 25, 125, 280]),
    st.sets(st.sampled_from(["detector", "button", "inverted", "stuck"])),
    st.integers(0, 2**32 - 1),
)
def test_any_codes_are_read_beside_any_other_lines(codes, length, traits, seed):
    rng = np.random.default_rng(seed)
    played = rng.permutation(np.resize(codes, 30))
    line = pulses(played, length=length)
    free = rng.permutation([bit for bit in 2 ** np.arange(15) if not bit & np.bitwise_or.reduce(codes)])
    if "detector" in traits:
        line |= pulses(free[0], ONSETS + rng.integers(0, 5, 30), 35)
    if "button" in traits:
        line |= pulses(free[1], rng.integers(1, 9000, 8), 170)
    line ^= 255 * ("inverted" in traits) ^ free[2] * ("stuck" in traits)
    tones = tones_of(recording({"STI101": line}), conditions={"standard": codes[0], "deviant": codes[1]})
    for name, code in zip(("standard", "deviant"), codes, strict=False):
        assert tones.onsets(0, name).tolist() == ONSETS[played == code].tolist()


def test_held_codes_and_bits_that_rise_apart():
    codes = 100 + (np.arange(30) + 1) % 5
    ragged = pulses(codes)
    ragged[ONSETS] &= 96
    for line in (
        pulses(codes, length=1000),
        255 - pulses(codes, length=1000),
        ragged,
        pulses(codes, length=1000) + pulses(16, [900, 2350, 4000, 7000], 60),
    ):
        tones = tones_of(
            recording({"STI101": line}), conditions={"deviant": 100, "standard": "101+102+103+104"}
        )
        assert_right(tones)


def test_a_further_code_is_not_mistaken_for_a_button_and_every_event_is_counted():
    line = LINE + pulses(6, ONSETS[:7] + 100) + pulses(4096, [690, 2000, 5000], 200)
    tones = tones_of(recording({"STI101": line}))
    assert_right(tones)
    assert tones.unused() == {"6": 7, "line 4096": 3}


def test_a_mask_sets_other_lines_aside():
    raw = recording({"STI101": LINE + 4 * (LINE > 0)})
    with pytest.raises(InputError, match=r"in STI101: 5 \(24 times\), 6 \(6 times\).*trigger_mask"):
        tones_of(raw)
    assert_right(tones_of(raw, trigger_mask="0b11"))


def test_the_source_that_holds_the_conditions_is_chosen():
    named = list(zip(ONSETS, np.where(ODD, "deviant", "standard"), strict=True))
    assert_right(tones_of(recording({"STI101": 0 * LINE, "UPPT002": LINE})))
    assert_right(tones_of(recording({"UPPT001": pulses(1)}, named), conditions={}))
    assert_right(tones_of(recording({"STI101": LINE}, list(zip(ONSETS, 1.0 + ODD, strict=True))[3:])))
    both = tones_of(recording({"STI101": LINE}), recording(markers=list(zip(ONSETS, 1.0 + ODD, strict=True))))
    assert_right(both, run=1)


def test_a_line_for_each_bit_or_each_condition():
    noise = np.random.default_rng(0).normal(0, 0.15, 10_000)
    lines = {"STI001": 5 * (LINE & 1), "STI002": 5 * (LINE >> 1)}
    assert_right(tones_of(recording(lines)))
    assert_right(tones_of(recording(lines), conditions={"deviant": "STI002", "standard": "STI001"}))
    analogue = recording({"A": 3.3 * (LINE & 1) + noise, "B": 3.3 * (LINE >> 1) + noise}, kind="misc")
    assert_right(tones_of(analogue, trigger_channel="A+B"))
    with pytest.raises(InputError, match="no channel 'C'"):
        tones_of(analogue, trigger_channel="C")


def test_two_plausible_readings_stop_until_one_is_chosen():
    rivals = recording({"UPPT001": LINE, "UPPT002": np.roll(LINE, 150)})
    with pytest.raises(InputError, match=r"ambiguous\. Both UPPT001 and UPPT002"):
        tones_of(rivals)
    assert_right(tones_of(rivals, trigger_channel="UPPT001"))
    resting_at_3 = recording({"STI101": np.where(LINE, LINE, 3)})
    with pytest.raises(InputError, match=r"ambiguous.*trigger_code"):
        tones_of(resting_at_3)
    assert_right(tones_of(resting_at_3, trigger_code="level"))


def test_a_message_quotes_no_note_that_appears_once():
    with pytest.raises(InputError, match=r"no condition 'deviant'.* tone \(30 times\)") as raised:
        tones_of(
            recording(markers=[(9, "Mrs Secret sneezed"), *((at, "tone") for at in ONSETS)]), conditions={}
        )
    assert "Secret" not in str(raised.value)


@pytest.mark.parametrize("triggers", ["conditions", "tones"])
def test_a_run_without_triggers_says_so(triggers):
    with pytest.raises(InputError, match="no labels or triggers"):
        tones_of(recording(markers=[(5, "BAD_move"), (9, "EDGE boundary")] * 3), triggers=triggers)


def test_a_change_of_pitch_is_a_deviant():
    labels = label_roving(np.array(list("aabbbca" + "d" * 12)))
    assert labels[:8].tolist() == ["", "101", "100", "101", "102", "100", "100", "100"]
    assert labels[-2:].tolist() == ["110", ""]


@pytest.mark.parametrize(
    "presses",
    [[2100, 2150], [2100, 2400, 2700, 3000], [100, 200, 2100, 4020, 4070, 6000 + 50], ONSETS + 30],
    ids=["twice", "on the beat", "now and then", "after every tone"],
)
def test_a_button_press_is_not_a_change_of_pitch(presses):
    line = pulses(1 + np.arange(30) // 6 % 3) + pulses(9, presses)
    tones = tones_of(recording({"STI101": line}), conditions={}, triggers="tones")
    assert tones.onsets(0, "deviant").tolist() == ONSETS[6::6].tolist()
    assert tones.onsets(0, "standard").tolist() == ONSETS[5::6].tolist()
    assert tones.unused()["9"] == len(presses)
