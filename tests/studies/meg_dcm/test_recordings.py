import pickle
import shutil
from dataclasses import replace

import mne
import numpy as np
import pandas as pd
import pytest

from alzmodels.dcm.options import DcmOptions
from alzmodels.errors import InputError
from alzmodels.evoked.head import lead_field
from alzmodels.evoked.mismatch import window_amplitude
from alzmodels.report.pages import write_participant_pages, write_report
from alzmodels.report.whole import report_parts
from alzmodels.studies.meg_dcm.averages import read_recordings
from alzmodels.studies.meg_dcm.first_level import compute_modes, fit_recordings
from alzmodels.studies.meg_dcm.lead_fields import compute_fields
from alzmodels.studies.meg_dcm.manifest import read_manifest
from alzmodels.studies.meg_dcm.sensor_statistics import compare_mismatch
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.studies.meg_dcm.study import analyse_study
from alzmodels.synthetic.meg_averages import (
    TIMES_MS,
    clean_averages,
    draw_moments,
    simulate_averages,
    to_evoked,
)
from alzmodels.synthetic.meg_raw import simulate_raw
from alzmodels.synthetic.meg_sensors import vectorview_info

SETTINGS = MegDcmSettings()


@pytest.fixture(autouse=True)
def _quiet():
    with mne.use_log_level("error"):
        yield


@pytest.fixture
def ketamine(shared_data):
    return shared_data / "meeg/ketamine_roving_eeg"


def write_manifest(folder, rows):
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def read(path, settings=SETTINGS):
    manifest = read_manifest(path)
    return manifest, read_recordings(manifest, settings)


def test_further_conditions_stand_between_the_deviant_and_the_standard(ketamine):
    path = ketamine / "all_conditions/A_placebo-ave.fif"
    settings = MegDcmSettings(conditions={"deviant": "D36", "standard": "S36", "others": "S2+S6"})
    average = read(path, settings)[1][0].average
    assert average.conditions == ("deviant", "S2", "S6", "standard")
    expected = mne.read_evokeds(path, ["D36", "S2", "S6", "S36"])
    np.testing.assert_allclose(average.data, [one.data for one in expected])


def test_workers_read_a_large_study_and_one_that_cannot_see_a_file_loses_nothing(ketamine, monkeypatch):
    monkeypatch.setattr("alzmodels.studies.meg_dcm.averages._WORTH_SPREADING", 18)
    manifest, expected = read(ketamine / "manifest.csv")
    unseen = []

    def workers(task, entries):
        unseen.append(task(replace(entries[0], runs=(ketamine / "elsewhere-ave.fif",))))
        return pickle.loads(pickle.dumps([*unseen, *map(task, entries[1:])]))

    for reading, own in zip(read_recordings(manifest, SETTINGS, workers), expected, strict=True):
        np.testing.assert_array_equal(reading.average.data, own.average.data)
    assert unseen == [None]


def test_one_spm_file_serves_two_sessions_beside_a_fif_file(ketamine, tmp_path):
    spm = {"participant": "all", "file": ketamine / "spm/gm_meeg_all.mat"}
    rows = [spm | {"session": drug, "deviant": f"D36{drug}", "standard": f"S36{drug}"} for drug in "PK"]
    rows.append({"participant": "A", "session": "P", "file": ketamine / "A_placebo-ave.fif"})
    manifest, readings = read(write_manifest(tmp_path, rows))
    mismatches = [one.record.responses["deviant"] - one.record.responses["standard"] for one in readings[:2]]
    amplitudes = [1e6 * window_amplitude(one, readings[0].record.times_s) for one in mismatches]
    assert amplitudes == pytest.approx([-2.60, -1.90], abs=5e-3)
    assert all(modes.data for modes in compute_fields(manifest, readings, SETTINGS, tmp_path))


def test_a_real_study_with_missing_electrodes_and_conditions_and_no_baseline(shared_data, tmp_path):
    table = pd.read_csv(shared_data / "meeg/mmn_eeg_permutes/MMN.csv.gz").astype(
        {"Subject": int, "Session": int}
    )
    electrodes = list(table.columns.drop(["Time", "Subject", "Session", "Deviant"]))
    info, rows = mne.create_info(electrodes, 512, "eeg"), []
    for (person, session), own in table.groupby(["Subject", "Session"]):
        copies = own.groupby(["Deviant", own.groupby(["Deviant", "Time"]).cumcount()])
        evokeds = [
            mne.EvokedArray(1e-6 * one[electrodes].T, info, comment="deviant" if deviant else "standard")
            for (deviant, _), one in copies
        ]
        evokeds = [one.shift_time(own["Time"].min() / 1e3, relative=False) for one in evokeds]
        mne.write_evokeds(tmp_path / f"{person}_{session}-ave.fif", evokeds)
        rows.append(
            {
                "participant": person,
                "session": session,
                "years": session,
                "file": f"{person}_{session}-ave.fif",
            }
        )
    settings = MegDcmSettings(mismatch={"window_ms": "151+275", "reference": "recorded"})
    manifest, readings = read(write_manifest(tmp_path, rows), settings)
    results = compare_mismatch(manifest, [reading.record for reading in readings], settings)
    first = manifest.recordings["session"] == "0"
    assert results.recordings.loc[first, "amplitude"].mean() == pytest.approx(-1.907, abs=1e-3)
    assert results.tests[0].effects[0].with_outliers.n == 20
    unusable = [label for label, one in zip(manifest.labels, readings, strict=True) if one.record.problem]
    assert "9, session 1" in unusable
    assert any("has missing values" in reading.record.dropped.values() for reading in readings)
    assert sum(modes.data is None for modes in compute_fields(manifest, readings, settings, tmp_path)) == len(
        unusable
    )


def test_reference_order_and_names_do_not_change_a_fit(ketamine, tmp_path):
    evokeds = mne.read_evokeds(ketamine / "A_placebo-ave.fif")
    changed = [
        one.copy()
        .set_eeg_reference(["CZ"])
        .reorder_channels(one.ch_names[::-1])
        .rename_channels({"T3": "T7", "FZ": "Fz"})
        for one in evokeds[::-1]
    ]
    mne.write_evokeds(tmp_path / "changed-ave.fif", changed)
    settings, fits, amplitudes = MegDcmSettings(mismatch={"reference": "M1+M2"}), [], []
    for path in (ketamine / "A_placebo-ave.fif", tmp_path / "changed-ave.fif"):
        manifest, readings = read(path, settings)
        modes = compute_modes(
            manifest, compute_fields(manifest, readings, settings, tmp_path), settings, DcmOptions()
        )
        fits += fit_recordings(manifest, modes, DcmOptions(), 0, tmp_path)[0]
        amplitudes.append(readings[0].record.responses["deviant"])
    np.testing.assert_allclose(fits[0].fit.posterior.mean, fits[1].fit.posterior.mean, atol=0.01)
    np.testing.assert_allclose(*amplitudes, atol=1e-11)


@pytest.mark.parametrize(
    ("second", "settings", "message"),
    [
        ({"file": "secret-ave.fif"}, {}, "row 3: Row 2 names the same file"),
        ({"session": 1}, {}, "row 2: A later row is a duplicate"),
        ({"file": "microvolts-ave.fif"}, {}, "row 3: .* in volts"),
        ({"file": "manifest.csv"}, {}, "row 3: The file's suffix"),
        ({"forward": "other-ave.fif"}, {}, "column 'forward', row 3: .* not be read as a forward model"),
        ({}, {"conditions": {"deviant": "devaint"}}, "Did you mean 'deviant'"),
        ({}, {"sensors": "grad"}, "Set meg_dcm.sensors to eeg"),
        ({}, {"mismatch": {"channels": "FCz"}}, "no good electrode 'FCz'"),
        ({}, {"mismatch": {"window_ms": (280, 400)}}, "window_ms"),
    ],
)
def test_a_mistake_stops_the_study_and_names_no_file(ketamine, tmp_path, second, settings, message):
    for name in ("secret", "other"):
        shutil.copy(ketamine / "A_placebo-ave.fif", tmp_path / f"{name}-ave.fif")
    scaled = [
        one.apply_function(lambda volts: 1e6 * volts) for one in mne.read_evokeds(tmp_path / "other-ave.fif")
    ]
    mne.write_evokeds(tmp_path / "microvolts-ave.fif", scaled)
    first = {"participant": "secret", "session": 1, "file": "secret-ave.fif"}
    path = write_manifest(tmp_path, [first, first | {"session": 2, "file": "other-ave.fif"} | second])
    with pytest.raises(InputError, match=message) as raised:
        read(path, MegDcmSettings(**settings))
    assert "secret" not in str(raised.value)


def test_a_mixed_study_resumes_and_reports_everyone_in_private(tmp_path):
    rng, info = (
        np.random.default_rng(0),
        mne.pick_info(vectorview_info(), np.arange(204).reshape(-1, 2)[::3].ravel()),
    )
    gain = lead_field(info, SETTINGS.graph.positions_mm)
    moments, rows = draw_moments(gain, rng), []
    for index in range(10):
        parameters, files = {"blockade:left_ipc": 0.4 * (index % 2)}, [f"secret{index}-ave.fif"]
        if index == 0:
            responses = clean_averages(SETTINGS, parameters, gain, moments)[:, TIMES_MS >= 0].swapaxes(1, 2)
            files = ["secret_1_raw.fif", "secret_2_raw.fif"]
            for file in files:
                simulate_raw(info, responses, 25, 0.7, rng).raw.save(tmp_path / file)
        else:
            evokeds = to_evoked(simulate_averages(SETTINGS, parameters, gain, rng, moments=moments), info)
            mne.write_evokeds(tmp_path / files[0], evokeds[: 1 if index == 9 else 2])
        who = {"participant": f"../<b>secret{index // 2}", "session": index % 2, "drug": index % 2}
        rows += [who | {"file": file} for file in files]
    settings = MegDcmSettings(
        data=write_manifest(tmp_path, rows), raw={"ica_components": 10}, network="parietal"
    )
    tasks = []

    def counting_map(task, items):
        for item in items:
            tasks.append(getattr(task, "func", task).__name__)
            yield task(item)

    def work_done(**changes):
        tasks.clear()
        study = analyse_study(settings.model_copy(update=changes), tmp_path / "work", counting_map)
        return study, (tasks.count("_clean"), tasks.count("fit_person"))

    study, counts = work_done()
    assert counts == (1, 5)
    write_manifest(tmp_path, [row | {"drug": 0} for row in rows])  # no group analysis to wait for again
    assert work_done(mismatch=settings.mismatch.model_copy(update={"window_ms": (100, 200)}))[1] == (0, 0)
    assert work_done(raw=settings.raw.model_copy(update={"smoothing_hz": 44}))[1] == (1, 5)
    assert work_done(window_ms=280)[1] == (0, 5)

    parts = report_parts(study)
    write_report(parts["report"], tmp_path / "shared")
    write_participant_pages(parts["participant_pages"], tmp_path / "private")
    assert not any(b"secret" in path.read_bytes() for path in (tmp_path / "shared").glob("*.*"))
    drawn = {path.stem for path in (tmp_path / "shared/figures").glob("*.pdf")}
    assert {
        "responses",
        "dcm_fits",
        "dcm_model",
    } <= drawn
    page = (tmp_path / "private/participants.html").read_text()
    assert page.count("Measured mismatch") == 9
    assert "../&lt;b&gt;secret0, session 0" in page.partition("Quality of the recordings")[2]
    recordings = pd.read_csv(tmp_path / "private/recordings.csv")
    assert recordings["converged"].tolist() == [True] * 9 + [False]
    assert "no condition 'standard'" in recordings["excluded_because"].iloc[-1]
    assert recordings["variance_explained"].iloc[0] > 0.7


def test_a_bem_is_solved_once(shared_data, tmp_path):
    folder = shared_data / "meeg"
    row = {
        "participant": 1,
        "session": 1,
        "file": folder / "vectorview_mne_python/test-ave.fif.gz",
        "bem": folder / "mne_testing_data/sample-1280-bem.fif",
        "trans": folder / "mne_testing_data/sample_audvis_trunc-trans.fif",
        "deviant": "left auditory",
        "standard": "right auditory",
    }
    manifest, readings = read(write_manifest(tmp_path, [row]))
    (first,) = compute_fields(manifest, readings, SETTINGS, tmp_path)
    (again,) = compute_fields(manifest, readings, SETTINGS, tmp_path, lambda task, jobs: [])
    assert (again.own_head, again.alignment.basis) == (True, "inner skull")
    np.testing.assert_array_equal(first.data.gain, again.data.gain)
