import numpy as np
import pytest

from alzmodels.evoked.average import average_from_evoked
from alzmodels.evoked.head import lead_field
from alzmodels.evoked.options import RecordingOptions
from alzmodels.evoked.projection import as_modelled
from alzmodels.evoked.raw import average_raw
from benchmarks.lab_files import NAMES, as_raw, oddball, response_uv

BLINK = np.array([1.0, 1.0, 0.4, 0.35, 0.4, 0.15, 0.1, 0.15, 0.05, 0.05, 0.05, 0.0])
LEFT_BRAIN = np.array([0.0, 0.0, 0.3, 0.1, 0.0, 1.0, 0.3, 0.0, 0.6, 0.2, 0.0, 0.1])


@pytest.fixture(scope="module")
def cleaned():
    """The EOG sees blinks, and also a rhythm of the left hemisphere, with which it correlates about 0.5."""
    rng = np.random.default_rng(0)
    run = oddball(rng, 250, tones=100, noise_uv=0.6).marked()
    run.microvolts *= 5
    times_s = np.arange(run.microvolts.shape[1]) / 250
    blinks = sum(80 * np.exp(-0.5 * ((times_s - at) / 0.06) ** 2) for at in rng.uniform(0, 60, 15))
    rhythm = 7 * np.sin(2 * np.pi * 9.3 * times_s)
    run.microvolts += np.outer(BLINK, blinks) + np.outer(LEFT_BRAIN, rhythm)
    run.microvolts = np.vstack([run.microvolts, blinks + 1.8 * rhythm + rng.normal(0, 1, len(times_s))])
    run.names = [*NAMES, "VEOG"]
    evokeds, quality = average_raw([as_raw(run)], RecordingOptions())
    return average_from_evoked(evokeds), quality


def test_ica_takes_the_blinks_and_spares_a_brain_source_that_the_eog_also_sees(cleaned):
    average, quality = cleaned
    assert not quality.channels
    (component,) = quality.components
    assert component.correlation > 0.7
    left, blink = as_modelled(average.info, np.column_stack([LEFT_BRAIN, BLINK])).T
    assert np.linalg.norm(left) > 0.9 * np.linalg.norm(LEFT_BRAIN - LEFT_BRAIN.mean())
    assert np.linalg.norm(blink) < 0.05


def test_the_lead_field_loses_what_ica_took(cleaned):
    average, _ = cleaned
    gain = lead_field(average.info, [[-42, -22, 7]])[:, 0]
    uncleaned = average.info.copy()
    uncleaned["projs"].clear()
    whole = lead_field(uncleaned, [[-42, -22, 7]])[:, 0]
    assert np.linalg.matrix_rank(np.column_stack([BLINK - BLINK.mean(), (whole - gain) / 100]), tol=0.05) == 1
    assert np.linalg.norm(whole - gain) > 0.1 * np.linalg.norm(whole)
    referenced = average.data - average.data.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(as_modelled(average.info, average.data), referenced, atol=3e-7)  # of 15e-6
    peak = average.times_s.searchsorted(0.15)
    planted = 5e-6 * response_uv("standard", average.times_s)
    np.testing.assert_allclose(
        as_modelled(average.info, average.data[1])[:, peak],
        as_modelled(average.info, planted)[:, peak],
        atol=1e-6,
    )
