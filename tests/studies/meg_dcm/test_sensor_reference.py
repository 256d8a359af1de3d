"""One EEG reference for a study, on real recordings."""

from dataclasses import replace

import mne
import numpy as np
import pytest

from alzmodels.errors import InputError
from alzmodels.evoked.average import average_from_evoked
from alzmodels.evoked.mismatch import measure_responses, window_amplitude
from alzmodels.evoked.projection import sensor_names
from alzmodels.report.meg_dcm.sensor_figures import draw_mismatch
from alzmodels.report.meg_dcm.sensor_words import window_advice
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.manifest import read_manifest
from alzmodels.studies.meg_dcm.sensor_statistics import compare_mismatch
from alzmodels.studies.meg_dcm.settings import MegDcmSettings


@pytest.fixture(scope="module")
def ketamine(shared_data):
    """The manifest and its averages: placebo, then ketamine, for each person."""
    manifest = read_manifest(shared_data / "meeg/ketamine_roving_eeg/manifest.csv")
    files = [
        mne.read_evokeds(one.runs[0], ["deviant", "standard"], verbose=False) for one in manifest.entries
    ]
    return manifest, [average_from_evoked(evokeds) for evokeds in files]


def compare(manifest, averages, **mismatch):
    settings = MegDcmSettings(mismatch=mismatch)
    records = [Record([], responses=measure_responses(one, settings.mismatch)) for one in averages]
    return compare_mismatch(
        replace(manifest, recordings=manifest.recordings[: len(averages)]), records, settings
    )


def referenced(average, name):
    return replace(average, data=average.data - average.data[:, [sensor_names(average.info).index(name)]])


def without(average, name):
    kept = [index for index, own in enumerate(sensor_names(average.info)) if own != name]
    return replace(average, info=mne.pick_info(average.info, kept), data=average.data[:, kept])


def at_fz(average, data):
    return 1e6 * window_amplitude(
        (data[0] - data[1])[sensor_names(average.info).index("FZ")], average.times_s
    )


def test_the_amplitudes_as_recorded_are_the_known_ones(ketamine):
    (test,) = compare(*ketamine, reference="recorded").tests

    assert test.points.groupby("x")["amplitude"].mean().tolist() == pytest.approx([-2.979, -2.427], abs=5e-4)


@pytest.mark.parametrize("name", ["CZ", "FZ"])
def test_an_arm_on_another_reference_changes_nothing(ketamine, name):
    manifest, averages = ketamine
    mixed = [referenced(one, name) if row % 2 else one for row, one in enumerate(averages)]

    found = compare(manifest, mixed).recordings["amplitude"]

    expected = [at_fz(one, one.data - one.data.mean(axis=1, keepdims=True)) for one in averages]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_electrode_that_one_arm_lacks_is_in_nobody_s_reference(ketamine):
    manifest, averages = ketamine
    mixed = [without(referenced(one, "CZ"), "CZ") if row % 2 else one for row, one in enumerate(averages)]

    found, expected = compare(manifest, mixed), compare(manifest, [without(one, "CZ") for one in averages])

    assert found.tests[0].comparison.p == pytest.approx(expected.tests[0].comparison.p, rel=1e-4)


def test_an_electrode_that_one_recording_lacks_is_interpolated(ketamine):
    manifest, averages = ketamine
    whole = compare(manifest, averages).recordings["amplitude"]

    found, on_cz = (
        compare(manifest, [without(first, "C3"), *averages[1:]]).recordings["amplitude"]
        for first in (averages[0], referenced(averages[0], "CZ"))
    )

    np.testing.assert_allclose(found[1:], whole[1:])
    assert found[0] == pytest.approx(on_cz[0], abs=1e-5)
    assert found[0] == pytest.approx(whole[0], abs=0.05)


def test_a_lone_recording_keeps_its_reference_unless_that_is_the_electrode(ketamine):
    manifest, (first, *_) = ketamine

    as_recorded, on_fz = (
        compare(manifest, [one]).recordings["amplitude"][0] for one in (first, referenced(first, "FZ"))
    )

    assert as_recorded == pytest.approx(at_fz(first, first.data))
    assert on_fz == pytest.approx(at_fz(first, first.data - first.data.mean(axis=1, keepdims=True)), abs=1e-5)
    with pytest.raises(InputError, match=r"mismatch\.reference"):
        compare(manifest, [first], reference="Fz")


def test_the_report_shows_a_frontal_mismatch_with_the_nose_up(ketamine):
    results, settings = compare(*ketamine), MegDcmSettings(data="manifest.csv")
    (study,) = results.averages

    pictures = draw_mismatch(results, settings)

    right, forward = study.layout[np.argmin(study.scalp[0] - study.scalp[-1])]
    assert abs(right) < 0.1 < forward
    assert [picture.name for picture in pictures] == ["responses", "mismatch"]
    assert "mismatch is negative" in pictures[1].caption
    assert not window_advice(results, settings)
    assert "peaks at 150 ms" in window_advice(results, MegDcmSettings(mismatch={"window_ms": "60+90"}))[0]


def test_four_people_s_responses_are_not_drawn_for_sharing(ketamine):
    manifest, averages = ketamine

    assert not draw_mismatch(compare(manifest, averages[:8]), MegDcmSettings())
