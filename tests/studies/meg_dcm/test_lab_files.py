"""Recordings with the flaws and formats that laboratories bring."""

import mne
import numpy as np
import pandas as pd
import pytest

from alzmodels.errors import InputError
from alzmodels.evoked.head import lead_field
from alzmodels.report.meg_dcm.assembly import build_participant_pages, build_report
from alzmodels.studies.meg_dcm.averages import read_recordings
from alzmodels.studies.meg_dcm.cleaning import average_raw_recordings
from alzmodels.studies.meg_dcm.manifest import read_manifest
from alzmodels.studies.meg_dcm.recording import fit_evoked
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.study import analyse_study
from alzmodels.synthetic.meg_averages import simulate_averages, to_evoked
from alzmodels.synthetic.meg_sensors import vectorview_info
from benchmarks import lab_files
from benchmarks.lab_files import oddball
from tests.networks import SMALL_NETWORKS

SETTINGS = MegDcmSettings()


@pytest.fixture(autouse=True)
def _quiet():
    with mne.use_log_level("error"):
        yield


def magnetometers(sfreq_hz=500.0):
    return mne.pick_info(vectorview_info(sfreq_hz, ["mag"]), range(0, 102, 2))


def pair(sfreq_hz=500.0, span_ms=(-100, 400), seed=0, signal_to_noise=2.0):
    info = magnetometers(sfreq_hz)
    times_ms = 1e3 / sfreq_hz * np.arange(*np.rint(np.multiply(span_ms, sfreq_hz / 1e3)))
    data = simulate_averages(
        SETTINGS,
        {"effect_ampa:left_ipc->left_ipc": 0.5},
        lead_field(info, SETTINGS.graph.positions_mm),
        np.random.default_rng(seed),
        signal_to_noise=signal_to_noise,
        times_ms=times_ms,
    )
    return to_evoked(data, info)


def averaged(path, settings=SETTINGS):
    manifest = read_manifest(path)
    return average_raw_recordings(manifest, read_recordings(manifest, settings), settings, path.parent)[0]


@pytest.mark.parametrize(
    ("sfreq_hz", "span_ms"), [(250, (-200, 800)), (512, (0, 450)), (600.6, (-50, 280)), (1000, (-100, 300))]
)
def test_a_planted_effect_is_found_at_any_rate_and_span(sfreq_hz, span_ms):
    deviant, standard = pair(sfreq_hz, span_ms, signal_to_noise=4)
    deviant.comment, standard.comment = "DEV", "STD"
    result = fit_evoked([standard, deviant])
    assert result.summary().loc["effect_ampa:left_ipc->left_ipc", "mean"] == pytest.approx(0.5, abs=0.15)
    assert not result.concerns


def test_empty_recordings_are_reported_and_stop_nothing(tmp_path):
    files = [f"{index}-ave.fif" for index in range(12)]
    for index, file in enumerate(files):
        evokeds = pair(seed=index)
        for one in evokeds:
            one.data *= {0: np.nan, 2: 0.0}.get(index, 1.0)
        mne.write_evokeds(tmp_path / file, evokeds)
    info = mne.create_info([*magnetometers().ch_names, "STI101"], 500, ["mag"] * 51 + ["stim"])
    for name, value in (("nan", np.nan), ("zero", 0.0)):
        files.append(f"{name}_raw.fif")
        raw = mne.io.RawArray(np.full((52, 5000), value), info)
        raw.set_annotations(mne.Annotations(1, 1, "BAD_all")).save(tmp_path / files[-1])
    people = np.repeat(["=1+1", "../x", "<i>$a_$", "d", "e", "f", "g"], 2)
    rows = {"participant": people, "session": [0, 1] * 7, "drug": [0, 1] * 7, "file": files}
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    settings = MegDcmSettings(data=tmp_path / "manifest.csv", networks=SMALL_NETWORKS)

    study = analyse_study(settings, tmp_path / "work")

    recordings = build_participant_pages(study).tables["recordings"]
    assert np.flatnonzero(~recordings["converged"]).tolist() == [0, 2, 12, 13]
    assert "has missing values: 51" in recordings["excluded_because"][0]
    assert "flat: 51" in recordings["excluded_because"][2]
    assert study.sensors.tests[0].effects[0].with_outliers.n == 4
    verdicts = build_report(study, None, [], [], []).verdicts
    assert any("unusable, and left out (4)" in verdict.detail for verdict in verdicts)


def test_a_repetition_without_trials_does_not_cost_the_recording(tmp_path):
    evokeds = pair()
    empty = mne.EvokedArray(np.nan * evokeds[0].data, evokeds[0].info, evokeds[0].tmin, comment="REP10")
    mne.write_evokeds(tmp_path / "one-ave.fif", [*evokeds, empty])
    record = averaged(tmp_path / "one-ave.fif").record
    assert (record.sensors, list(record.responses.conditions)) == (51, ["deviant", "standard"])


@pytest.mark.parametrize("form", ["raw", "epo"])
def test_interference_that_a_pending_projector_removes_does_not_reach_the_average(tmp_path, form):
    rng, info = np.random.default_rng(0), magnetometers()
    pattern, brain = rng.normal(size=(1, 51)), 1e-13 * rng.normal(size=(51, 15_000))
    vector = {"nrow": 1, "ncol": 51, "row_names": None, "col_names": info.ch_names}
    projector = mne.Projection(data=vector | {"data": pattern / np.linalg.norm(pattern)}, desc="room")
    tones = mne.Annotations(np.arange(1, 29, 0.5), 0, ["deviant", "standard"] * 28)
    averages = []
    for size in (0, 5e-12):
        interference = size * pattern.T * rng.normal(size=15_000)
        raw = mne.io.RawArray(brain + interference, info).add_proj(projector).set_annotations(tones)
        saved = raw if form == "raw" else mne.Epochs(raw, tmin=-0.1, tmax=0.4, proj=False)
        saved.save(path := tmp_path / f"{size}-{form}.fif")
        averages.append(averaged(path).average.data)
    assert np.linalg.norm(averages[1] - averages[0]) < 0.01 * np.linalg.norm(averages[0])


def test_an_egi_recording_is_read_with_its_events(tmp_path):
    conditions = {"deviant": "dev+", "standard": "std+"}
    path = lab_files.write_egi(oddball(np.random.default_rng(0)).marked(**conditions), tmp_path / "net")
    options = {"conditions": conditions, "mismatch": {"channels": "E4"}}

    with pytest.raises(InputError, match="montage"):  # before any cleaning
        read_recordings(read_manifest(path), MegDcmSettings(**options))
    average = averaged(path, MegDcmSettings(montage="GSN-HydroCel-32", **options)).average

    deviant, standard = average.data[:, 3, average.times_s.searchsorted(0.15)]
    assert deviant - standard == pytest.approx(-5e-6, rel=0.03)


def test_a_row_has_its_own_sound_delay_and_may_keep_each_condition_in_a_file(tmp_path):
    run = oddball(np.random.default_rng(0)).marked()
    for evoked in mne.read_evokeds(lab_files.write_fif_trials(run, tmp_path / "both", "averages")):
        evoked.save(tmp_path / f"{evoked.comment}-ave.fif")
    files = [lab_files.write_fif(run, tmp_path / name).name for name in "ab"]
    files += ["deviant-ave.fif;standard-ave.fif", "both-ave.fif"]
    rows = {"participant": list("abcd"), "session": 1, "file": files, "sound_delay_ms": [None, 0, None, 20]}
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    manifest, settings = read_manifest(tmp_path / "manifest.csv"), MegDcmSettings(raw={"sound_delay_ms": 30})

    readings = average_raw_recordings(manifest, read_recordings(manifest, settings), settings, tmp_path)

    waves = [(one.average.times_s, lab_files.PATTERN @ one.average.data[1]) for one in readings]
    assert [1e3 * times_s[wave.argmax()] for times_s, wave in waves] == pytest.approx([120, 150, 150, 130])


def test_averages_recorded_with_active_shielding_are_refused_for_that(tmp_path):
    evokeds = pair()
    for one in evokeds:
        with one.info._unlock():  # only the scanner sets this
            one.info["maxshield"] = True
    mne.write_evokeds(tmp_path / "shielded-ave.fif", evokeds)
    with pytest.raises(InputError, match="active shielding"):
        averaged(tmp_path / "shielded-ave.fif")
