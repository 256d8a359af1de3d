import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from alzmodels.evoked.alignment import Alignment, template
from alzmodels.evoked.raw import Quality
from alzmodels.report.meg_dcm import quality_figures, quality_pages
from alzmodels.report.meg_dcm.quality import quality_exclusions, quality_verdicts
from alzmodels.report.meg_dcm.quality_pages import quality_sections
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.first_level import Modes
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

TRIALS = pd.DataFrame({"label": ["1", "2"] * 20, "time_s": range(40), "spread": 1e-6})
QUALITY = Quality(
    kind="eeg",
    runs=1,
    duration_s=40.0,
    maxwell_filtered=False,
    head_shift_mm=0.0,
    bad_stretches_s=0.0,
    artefact_channels=["VEOG"],
    components=[],
    channels={},
    labels={"deviant": ["2"], "standard": ["1"]},
    trials=TRIALS.assign(outcome=["outlier"] * 3 + ["kept"] * 37),
    unused_events={"Mrs Secret sneezed": 1},
)
CLEANED = Record([], kind="eeg", sensors=20, quality=QUALITY)


@pytest.mark.parametrize(("people", "shared"), [("abcde", True), ("abcdd", False)])
def test_the_report_counts_only_what_five_people_or_more_lost(people, shared):
    records = [replace(CLEANED, dropped={"Cz": "flat"}), *[CLEANED] * 4, Record([])]
    problem = "The recording has 2 good trials of the deviant, and needs 3."
    summary, listing = quality_exclusions(records, [Modes()] * 5 + [Modes(problem=problem)], [*people, "z"])
    rows = listing.frame.to_numpy().tolist()
    assert rows[0] == ["Recordings", "The recording has too few good trials of the deviant, and needs 3", 1]
    assert rows[1:] == ([["Events", "in no condition", 5], ["Trials", "outlier", 15]] if shared else [])
    assert "fewer than 5 people are withheld" in summary


def test_a_verdict_stands_beside_its_whole_name(monkeypatch):
    titles = []

    def finish(figure, *_, **__):
        titles.extend(text.get_text() for text in figure.axes[0].texts)

    monkeypatch.setattr(quality_figures, "finish", finish)  # the words matter here, and drawing is slow
    labels = [f"a participant with a very long name indeed, session {number}" for number in (1, 2)]
    aligned = Alignment(template().to_head, "scalp points", np.zeros((1, 3)), 9.0)
    modes = [Modes(alignment=aligned), Modes(alignment=aligned, problem="It is flat.")]
    quality, _ = quality_sections([CLEANED, Record([])], modes, labels, MegDcmSettings())
    first, second = quality.blocks[1:]
    assert [(card.name, card.verdict.status) for card in (first, second)] == [
        (labels[0], "caution"),
        (labels[1], "fail"),
    ]
    assert first.facts["Events not used (count)"] == "Mrs Secret sneezed (1)"
    assert [" ".join(title.splitlines()[:-1]) for title in titles] == labels


def test_one_of_anything_is_in_the_singular():
    problem = "The recording has 1 good trial of the deviant, and needs 3."
    summary, listing = quality_exclusions([CLEANED], [Modes(problem=problem)], ["a"])
    [verdict] = quality_verdicts([CLEANED], [Modes()])
    assert summary.startswith("The study has 1 recording. 1 was cleaned")
    assert verdict.detail.startswith("1 recording read")
    assert "too few good trials" in listing.frame.at[0, "Why"]


def test_many_cleaned_recordings_are_drawn_by_the_workers(monkeypatch):
    monkeypatch.setattr(quality_figures, "finish", lambda *_, **__: None)
    monkeypatch.setattr(quality_pages, "_FIGURES_WORTH_SPREADING", 2)
    sent = []

    def through_pickle(task, items):
        sent.extend(items)
        return map(*pickle.loads(pickle.dumps((task, items))))

    [section] = quality_sections([CLEANED] * 2, [Modes()] * 2, ["a", "b"], MegDcmSettings(), through_pickle)
    assert len(sent) == 2 and [card.name for card in section.blocks[1:]] == ["a", "b"]
