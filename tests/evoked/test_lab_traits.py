"""From a laboratory's raw files to the average that was planted in them."""

import mne
import numpy as np
import pytest

from alzmodels.errors import InputError
from alzmodels.evoked.average import average_from_evoked
from alzmodels.evoked.filtering import Filter
from alzmodels.evoked.options import RecordingOptions
from alzmodels.evoked.raw import average_raw
from alzmodels.evoked.reading import files_of, read_recording
from benchmarks import lab_files
from benchmarks.evoked_traits import TOLERANCE, error_of, replicate
from benchmarks.lab_files import NAMES, as_raw, oddball


def cleaned(*runs, method="default", **options):
    evokeds, quality = average_raw(runs, RecordingOptions(**options), method)
    return average_from_evoked(evokeds), quality


def outcomes(quality, label="deviant"):
    return quality.trials.loc[quality.trials["label"] == label, "outcome"].value_counts().to_dict()


@pytest.mark.parametrize("seed", range(16))
def test_any_mixture_of_traits_gives_the_clean_average_or_names_the_ambiguity(seed, tmp_path):
    result = replicate(seed, tmp_path)
    assert result["outcome"] in ("clean", "ambiguous"), result


@pytest.mark.parametrize(
    ("method", "given", "delay_ms"), [("default", None, 0), ("default", 10, 10), ("paper", None, 26)]
)
def test_only_paper_assumes_a_sound_delay(method, given, delay_ms):
    run = oddball(np.random.default_rng(0), noise_uv=2).marked()
    average, quality = cleaned(as_raw(run), method=method, raw={"sound_delay_ms": given})
    np.testing.assert_allclose(quality.trials["time_s"], run.onsets / 500 + delay_ms / 1e3)
    wave = lab_files.PATTERN @ average.data[1]
    peak_s = np.average(average.times_s, weights=np.maximum(wave - wave.max() / 2, 0))
    assert 1e3 * peak_s == pytest.approx(150 - delay_ms, abs=3)


@pytest.mark.parametrize("form", ["lost samples", "skipped acquisition", "ERPLAB's code", "CTF's clock"])
def test_nothing_is_filtered_or_averaged_across_a_break(run, form):
    cut = run.marked().onsets[9] + 20
    run.microvolts[:, cut:] += 500
    if form == "lost samples":
        run.microvolts[:, cut - 5 : cut] = np.nan
    elif form == "ERPLAB's code":
        run.markers.append((cut, "-99"))
    elif form == "CTF's clock":
        samples = np.arange(run.microvolts.shape[1])
        run.lines["SCLK01-177"] = 16_000 + samples / 500 + 99 * (samples >= cut)
    raw = as_raw(run)
    if form == "skipped acquisition":
        raw.annotations.append(raw.first_time + (cut - 5) / 500, 0.01, "BAD_ACQ_SKIP")
    average, quality = cleaned(raw)
    assert (quality.breaks, outcomes(quality)) == (1, {"kept": 5, "across a break": 1})
    assert error_of(average) < TOLERANCE


def test_a_file_of_short_segments_is_averaged(run):
    run.marked().cuts = list(run.onsets - 70)
    average, quality = cleaned(as_raw(run))
    assert outcomes(quality) == {"kept": 6}
    assert error_of(average) < TOLERANCE


def test_spms_artefact_events_cost_trials_or_a_channel_but_heartbeats_do_not(run, tmp_path):
    def event(kind, channel, sample, duration_s):
        return {"type": f"artefact_{kind}", "value": channel, "time": sample / 500, "duration": duration_s}

    events = [event("threshold", "Cz", run.onsets[4] + 30, 0.1), event("flat", "Oz", 1, 15.0)]
    events += [event("heartbeat", "Cz", onset, 0.1) for onset in run.onsets]
    average, quality = cleaned(
        read_recording(lab_files.write_spm(run.marked(), tmp_path / "a", events=events))
    )
    assert outcomes(quality) == {"kept": 5, "marked bad": 1}
    assert average.dropped == {"Oz": "marked bad"}


def test_a_split_file_listed_part_by_part_counts_once(tmp_path):
    raw = as_raw(oddball(np.random.default_rng(0), 1000).marked())
    parts = raw.save(tmp_path / "a_raw.fif", split_size=2**20 + 600_000)
    assert len(parts) > 1
    _, quality = cleaned(*map(read_recording, parts[::-1]))
    assert (quality.runs, len(quality.trials)) == (1, 30)


def test_runs_may_differ_in_rate_and_in_their_channels(run):
    other = as_raw(oddball(np.random.default_rng(1), 1024).marked()).drop_channels("Oz")
    average, quality = cleaned(other, as_raw(run.marked()))
    assert (outcomes(quality), quality.channels) == ({"kept": 12}, {"Oz": "missing from a run"})
    assert error_of(average) < TOLERANCE


@pytest.mark.parametrize("referenced", [True, False])
def test_a_flat_electrode_is_data_only_where_the_file_was_referenced_to_it(run, referenced):
    run.marked().microvolts -= run.microvolts[NAMES.index("Oz")]
    raw = as_raw(run).set_eeg_reference(["Oz"]) if referenced else as_raw(run)
    assert list(cleaned(raw)[0].dropped) == ([] if referenced else ["Oz"])


def test_a_large_response_is_not_an_outlier():
    run = oddball(np.random.default_rng(0), 250, tones=80, noise_uv=1.0)
    for onset in run.onsets[run.is_deviant]:
        run.microvolts[:, onset : onset + 75] += lab_files.response_uv("deviant", np.arange(75) / 250)
    _, quality = cleaned(as_raw(run.marked()))
    assert (outcomes(quality), quality.bad_stretches_s) == ({"kept": 16}, 0)


def test_a_file_in_a_bids_folder_honours_its_sidecars(run, tmp_path):
    path = lab_files.write_bids(run.marked(), tmp_path, bad=("C3",))
    cap = mne.channels.make_standard_montage("colin27_1020").get_positions()["ch_pos"]
    rows = ["name\tx\ty\tz", *("\t".join([name, *map(str, 1e3 * cap[name])]) for name in NAMES)]
    path.with_name("sub-01_space-CapTrak_electrodes.tsv").write_text("\n".join(rows))
    path.with_name("sub-01_space-CapTrak_coordsystem.json").write_text(
        '{"EEGCoordinateSystem": "CapTrak", "EEGCoordinateUnits": "mm"}'
    )
    before = set(tmp_path.rglob("*"))
    raw = read_recording(path)
    average, quality = cleaned(raw)
    assert (quality.trigger_source, average.dropped) == ("events.tsv", {"C3": "marked bad"})
    assert [one.edges_hz for one in average.filters if one.band == "bandstop"] == [(55, 65), (115, 125)]
    np.testing.assert_allclose(raw.info["chs"][0]["loc"][:3], cap["Fp1"], atol=1e-6)
    assert tmp_path / "task-mmn_events.tsv" in files_of(path, raw)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("onset", "message"), [("1,5", "row 2: a time is not a number"), ("1500", "seconds")]
)
def test_events_at_doubtful_times_are_refused(run, tmp_path, onset, message):
    path = lab_files.write_bids(run, tmp_path)
    (tmp_path / "task-mmn_events.tsv").write_text(f"onset\tduration\ttrial_type\n{onset}\tn/a\tdeviant\n")
    with pytest.raises(InputError, match=message):
        read_recording(path)


def test_the_averages_know_the_amplifiers_filter_and_the_cleanings(run, tmp_path):
    path = lab_files.write_edf(run.marked(), tmp_path / "a")
    content, prefilter = bytearray(path.read_bytes()), 256 + 136 * (len(NAMES) + 1)
    content[prefilter : prefilter + 80 * len(NAMES)] = b"HP:0.5Hz LP:100Hz".ljust(80) * len(NAMES)
    path.write_bytes(content)
    evokeds, _ = average_raw([read_recording(path)], RecordingOptions(raw={"mains_hz": 50}))
    mne.write_evokeds(tmp_path / "a-ave.fif", evokeds)
    assert average_from_evoked(read_recording(tmp_path / "a-ave.fif")).filters == (
        Filter("highpass", (0.5,), 1, causal=True),
        Filter("lowpass", (100,), 2, causal=True),
        Filter("highpass", (0.1,)),
        Filter("lowpass", (125,)),
        Filter("bandstop", (45, 55)),
        Filter("bandstop", (95, 105)),
        Filter("lowpass", (45,)),
    )
