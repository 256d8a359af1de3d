import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alzmodels.errors import InputError
from alzmodels.studies.meg_dcm.manifest import read_manifest


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "meg").mkdir()
    for name in ("a.fif", "b.fif", "c.fif", "meg/d.fif"):
        (folder / name).touch()

    def read(text, encoding="utf-8"):
        (folder / "manifest.csv").write_text(text, encoding=encoding)
        return read_manifest(folder / "manifest.csv")

    return read


@settings(max_examples=15)
@given(
    st.sampled_from(",;\t"), st.sampled_from([str.lower, str.upper, " {} ".format]), st.permutations(range(5))
)
def test_a_manifest_reads_alike_however_it_is_saved(read, separator, spell, order):
    years = "1.5" if separator == "," else "1,5"
    rows = [
        [spell(name) for name in ("participant", "session", "file", "years", "scanner site")],
        ["007", "01", "a.fif", "0", "Zürich"],
        ["007", "02", "meg\\d.fif", years, ""],
    ]
    text = "My study\n\n" + "\n".join(separator.join(row[index] for index in order) for row in rows)
    manifest = read(text, "utf-8-sig")
    expected = {"participant": "007", "session": ["01", "02"], "study": "", "row": [4, 5], "years": [0, 1.5]}
    expected = pd.DataFrame(expected | {"scanner_site": ["Zürich", None]})
    pd.testing.assert_frame_equal(manifest.recordings, expected, check_like=True)
    assert [entry.runs[0].name for entry in manifest.entries] == ["a.fif", "d.fif"]


def test_runs_are_joined_from_rows_and_from_one_cell(read):
    manifest = read(
        "participant,session,run,file,drug,deviant\nx,1,1,a.fif,0,\ny,1,1,c.fif; "
        "meg/d.fif,1,D36\nx,1,2,b.fif,0,"
    )
    assert [[path.name for path in entry.runs] for entry in manifest.entries] == [
        ["a.fif", "b.fif"],
        ["c.fif", "d.fif"],
    ]
    assert [entry.deviant for entry in manifest.entries] == [None, "D36"]
    assert list(manifest.recordings) == ["participant", "session", "study", "row", "drug"]


def test_columns_that_differ_by_a_sign_stay_apart(read):
    with pytest.raises(InputError, match="would both be called 'apoe'"):
        read("participant,session,file,APOE,APOE+\nx,1,a.fif,34,1")
    manifest = read("participant,session,file,MCI+,MCI-,APOE4+\nx,1,a.fif,1,0,2")

    assert manifest.recordings.loc[0, ["mci_plus", "mci_minus", "apoe4"]].tolist() == [1, 0, 2]


def test_people_who_were_seen_once_need_no_session(read):
    assert read("Subject ID,File path,patient\nx,a.fif,0\ny,b.fif,1").labels == [
        "x, session 1",
        "y, session 1",
    ]


def test_a_row_has_its_own_settings(read):
    manifest = read(
        "participant,session,file,Sound delay (ms),trigger channel,montage\n"
        "x,1,a.fif,13.5,Status,biosemi64\ny,1,b.fif,,,meg/d.fif"
    )

    first, second = manifest.entries
    assert (first.sound_delay_ms, first.trigger_channel, first.montage) == (13.5, "Status", "biosemi64")
    assert (second.sound_delay_ms, second.montage) == (None, str(manifest.path.parent / "meg/d.fif"))
    assert list(manifest.recordings) == ["participant", "session", "study", "row"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("participant,session,file\nsecret,1,~secret/a.fif", "row 2: no such file"),
        ("participant,session,file,a b,A-B\nsecret,1,a.fif,1,2", "Rename one"),
        ("participant,session,file,sound_delay_ms\nsecret,1,a.fif,2600", "row 2: .* 200, in milliseconds"),
        ("participant,sesion,file\nsecret,1,a.fif\nsecret,2,b.fif", "Did you mean 'sesion'"),
        ("participant,session,file\nsecret,1,secret.fif", "column 'file', row 2: no such file"),
        (f"participant,session,file\nsecret,1,{'secret' * 99}", "no such file"),
        (
            "participant,session,file\nsecret,1,a.fif\n,2,b.fif",
            "column 'participant', row 3: the cell is empty",
        ),
        ("participant,session,file\nsecret,1,a.fif\nSECRET,2,b.fif", "row 3: it differs from row 2 only"),
        ("participant,session,file\n8,1,a.fif\n8.0,2,b.fif", "row 3: it differs from row 2 only"),
        ("participant,session,file,drug\nsecret,1,a.fif,0\nsecret,1,b.fif,1", "row 3: a duplicate of row 2"),
        ("participant,session,file,MMSE\nsecret,1,a.fif,secret", "column 'MMSE', row 2"),
        ("participant,session,file,bem\nsecret,1,a.fif,b.fif", "both 'bem' and 'trans'"),
        ("participant,session,file\n" + "\n".join(f"p{n},1,a.fif" for n in range(2001)), "the limit"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_is_located_without_naming_anyone(read, text, message):
    with pytest.raises(InputError, match=message) as raised:
        read(text)
    assert "secret" not in str(raised.value).lower()
