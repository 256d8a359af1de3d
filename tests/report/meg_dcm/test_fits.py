from dataclasses import replace

import numpy as np
import pytest

from alzmodels.dcm.fit import Outcome, try_fit
from alzmodels.evoked.head import lead_field
from alzmodels.report.document import Picture
from alzmodels.report.meg_dcm import fits
from alzmodels.studies.meg_dcm.settings import MegDcmSettings
from alzmodels.synthetic.meg_averages import simulate_averages
from alzmodels.synthetic.meg_sensors import vectorview_info

SETTINGS = MegDcmSettings()
FAILED = Outcome(None, "A condition's average is flat.")


@pytest.fixture(scope="module")
def sound():
    gain = lead_field(vectorview_info(), SETTINGS.graph.positions_mm)
    return try_fit(simulate_averages(SETTINGS, {}, gain, np.random.default_rng(0)), SETTINGS)


def test_a_failed_recording_keeps_its_row_and_its_reason(sound):
    table = fits.recording_columns([FAILED, sound], SETTINGS)

    assert table["converged"].tolist() == [False, True]
    assert table["verdict"].tolist() == [f"not fitted: {FAILED.failure}", "sound"]
    assert table.loc[1, "blockade_sd:right_ipc"] == sound.fit.posterior.marginal(["blockade:right_ipc"]).sd
    assert np.isnan(table.loc[0, "blockade:left_ipc"])


def test_verdicts_worsen_with_the_share_of_failures(sound):
    unconverged = Outcome(replace(sound.fit, converged=False))
    studies = ([sound], [sound, sound, unconverged], [sound, FAILED], [FAILED])

    assert [fits.fit_verdicts(outcomes)[0].status for outcomes in studies] == [
        "pass",
        "caution",
        "fail",
        "fail",
    ]


@pytest.mark.parametrize(("n_fitted", "n_pictures"), [(0, 0), (1, 1), (61, 2)])
def test_every_fitted_recording_is_drawn(sound, n_fitted, n_pictures):
    outcomes = [FAILED, *[sound] * n_fitted]

    (section,) = fits.recording_sections(
        outcomes, [f"p{number}" for number in range(len(outcomes))], SETTINGS
    )

    assert sum(isinstance(block, Picture) for block in section.blocks) == n_pictures
    assert len(section.blocks[-1].frame) == len(outcomes)


def test_the_report_says_how_little_one_recording_tells(sound):
    section = fits.fit_section([sound, FAILED], fits.draw_model([sound, FAILED], SETTINGS))

    assert [block.name for block in section.blocks[:2]] == ["dcm_model", "dcm_fits"]
    assert "narrows the blockade's SD from 0.125 to 0.1" in section.blocks[2]
