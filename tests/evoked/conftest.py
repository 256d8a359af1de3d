import mne
import numpy as np
import pytest

from alzmodels.evoked.reading import read_recording
from benchmarks.lab_files import oddball


@pytest.fixture(autouse=True)
def _quiet():
    with mne.use_log_level("error"):
        yield


@pytest.fixture
def run():
    """A synthetic oddball of 30 tones, six of them deviants, with no triggers yet."""
    return oddball(np.random.default_rng(0))


@pytest.fixture(scope="session")
def vectorview_averages(shared_data):
    return read_recording(shared_data / "meeg/vectorview_mne_python/test-ave.fif.gz")
