"""A BIDS folder as the manifest. Listing opens no recording, so the files are empty."""

import pandas as pd
import pytest

from alzmodels.errors import InputError
from alzmodels.studies.meg_dcm.analyses import plan_analyses
from alzmodels.studies.meg_dcm.bids_options import BidsOptions
from alzmodels.studies.meg_dcm.group_options import GroupOptions
from alzmodels.studies.meg_dcm.manifest import read_manifest


@pytest.fixture
def read(tmp_path):
    root = tmp_path / "ds000001-1.0.2"

    def read(names, tables=(), **choice):
        """Put each recording, named without ``sub-``, in its folder."""
        for name in names:
            folders = [part for part in f"sub-{name}".split("_") if part.startswith(("sub-", "ses-"))]
            folder = root.joinpath(*folders, "meg" if "_meg" in name else "eeg")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"sub-{name}").touch()
        for name, text in dict(tables).items():
            (root / name).write_text(text.replace(" ", "\t"), encoding="utf-8-sig")
        return read_manifest(root, bids=BidsOptions(**choice))

    read.root = root
    return read


def runs(manifest):
    return [[path.name.removeprefix("sub-") for path in entry.runs] for entry in manifest.entries]


def test_runs_are_joined_in_order_and_a_split_counts_once(read):
    wanted = ["2_task-mmn_run-2_split-01_meg.fif", "2_task-mmn_run-10_meg.fif"]
    others = [
        *("2_task-mmn_run-2_split-02_meg.fif", "2_task-mmn_run-2_meg.json", "2_task-noise_meg.fif"),
        *("2_acq-crosstalk_meg.fif", "2_acq-calibration_meg.dat", "emptyroom_ses-20200101_task-rest_meg.fif"),
    ]

    manifest = read([*wanted, *others, "10_task-mmn_meg.ds"])

    assert runs(manifest) == [wanted, ["10_task-mmn_meg.ds"]]
    assert manifest.labels == ["sub-2, session 1", "sub-10, session 1"]


def test_a_session_s_covariates_beat_its_person_s(read):
    names = [
        f"{who}_task-mmn_eeg.{end}"
        for who in ("01_ses-a", "01_ses-b", "02_ses-a", "03_ses-a", "04_ses-a")
        for end in ("vhdr", "eeg", "vmrk")
    ]
    tables = {
        "participants.tsv": "participant_id Age sex\nsub-02 89+ F\n1 70 M\nsub-03 60-65 n/a\nsub-09 1 F\n",
        "sub-01/sub-01_sessions.tsv": "session_id age MMSE sound_delay_ms\n"
        "ses-b 71.5 25 12\nses-a n/a 28 n/a\n",
    }

    manifest = read(names, tables)

    expected = {
        "age": [70, 71.5, 89, 62.5, None],
        "sex": ["M", "M", "F", None, None],
        "mmse": [28, 25, None, None, None],
    }
    pd.testing.assert_frame_equal(manifest.recordings[list(expected)], pd.DataFrame(expected))
    assert [entry.sound_delay_ms for entry in manifest.entries[:2]] == [None, 12]
    assert [path.name for path in manifest.sources] == ["participants.tsv", "sub-01_sessions.tsv"]


def test_sessions_named_for_their_treatment_make_a_crossover(read):
    manifest = read([f"{n}_ses-{arm}_task-mmn_eeg.edf" for n in range(5) for arm in ("Placebo", "memantine")])

    options = GroupOptions(reference_levels={"session": "placebo"})
    (design,) = plan_analyses(manifest.recordings, options, "default", ["blockade:left"]).designs

    assert (design.name, design.unit) == ("crossover", "memantine minus Placebo")
    assert design.question.design.iloc[:, 1].tolist() == [0, 1] * 5


@pytest.mark.parametrize(
    ("other", "message", "choice"),
    [
        ("1_task-rest_eeg.edf", "task: mmn, rest", {"task": "MMN"}),
        ("2_task-mmn_meg.fif", "datatype: eeg, meg", {"datatype": "eeg"}),
        ("1_task-mmn_acq-b_eeg.edf", "acquisition: b, none", {"acquisition": "none"}),
        ("1_task-mmn_proc-clean_eeg.edf", "processing: clean, none", {"processing": "none"}),
        ("1_task-mmn_eeg.set", "extension: edf, set", {"extension": ".edf"}),
    ],
)
def test_an_ambiguity_is_named_with_the_setting_that_settles_it(read, other, message, choice):
    with pytest.raises(InputError, match=rf"{message}\. Choose with meg_dcm\.bids\.{next(iter(choice))}"):
        read(["1_task-mmn_eeg.edf", other])

    assert runs(read([], **choice)) == [["1_task-mmn_eeg.edf"]]


def test_several_tasks_can_be_joined_and_sessions_and_runs_chosen(read):
    names = [
        f"1_ses-{session}_task-{task}_run-{run}_eeg.bdf"
        for session in ("01", "02")
        for task in "abc"
        for run in ("01", "02")
    ]

    assert runs(read(names, task="a+b", session="ses-2", run="1")) == [[names[6], names[8]]]


@pytest.mark.parametrize(
    ("names", "tables", "choice", "message"),
    [
        ([], {"participants.tsv": "participant_id sub-secret\nage 70"}, {}, "no participant_id in it"),
        ([], {}, {"task": "mnn"}, "Did you mean 'mmn'"),
        (["secret_ses-b_task-mmn_split-02_eeg.fif"], {}, {}, "folder 1 of 1, its session 2: the first part"),
        (
            [],
            {"participants.tsv": "participant_id age\nsub-secret old"},
            {},
            "folder 1 of 1, its session 1, column 'age'",
        ),
        ([], {"participants.tsv": "participant_id age\nsub-secret 1\nsub-secret 2"}, {}, "row 3: an earlier"),
        (
            [],
            {"sub-secret/sub-secret_sessions.tsv": "session_id age\nses-a 1 2"},
            {},
            "its sessions.tsv, row 2",
        ),
        (
            [],
            {"participants.tsv": "participant_id mmse\nsub-secret 31"},
            {},
            "column 'mmse', participant folder 1",
        ),
    ],
)
def test_a_mistake_is_located_without_naming_anyone(read, names, tables, choice, message):
    with pytest.raises(InputError, match=message) as raised:
        manifest = read(["secret_ses-a_task-mmn_eeg.edf", *names], tables, **choice)
        plan_analyses(manifest.recordings, GroupOptions(), "default", ["blockade:left"])
    assert "secret" not in str(raised.value)


def test_a_recording_that_was_never_fetched_is_not_passed_over(read):
    read(["1_task-mmn_eeg.edf", "2_task-mmn_run-1_eeg.edf"])
    (read.root / "sub-2/eeg/sub-2_task-mmn_run-2_eeg.edf").symlink_to("annex/absent")

    with pytest.raises(InputError, match="folder 2 of 2: a recording is a link to nothing"):
        read([])


def test_a_folder_below_the_top_is_refused(read):
    read(["1_task-mmn_eeg.edf"])

    with pytest.raises(InputError, match="top of a BIDS dataset"):
        read_manifest(read.root / "sub-1")
