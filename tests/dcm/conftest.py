import numpy as np
import pytest

from alzmodels.dcm.network import PARIETAL
from alzmodels.evoked.head import compute_lead_field
from alzmodels.synthetic.meg_sensors import vectorview_info
from benchmarks.dcm_reference import reference_folder


@pytest.fixture(scope="session")
def spm_reference():
    """The folder of numbers computed by SPM12. A missing one is a failure, never a skip."""
    folder = reference_folder()
    assert folder.is_dir(), "ALZMODELS_SPM_REFERENCE names no folder"
    return folder


@pytest.fixture(scope="session")
def parietal_field():
    """The paper's two sources under 204 gradiometers."""
    return compute_lead_field(vectorview_info(), PARIETAL.positions_mm)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
