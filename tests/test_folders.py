import hashlib

import pytest

from alzmodels.folders import fingerprint, move_own, own_folder


def write(folder, kind="report", **files):
    with own_folder(folder, kind) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def contents(folder):
    return sorted(
        path.read_text() for path in folder.rglob("*") if path.is_file() and path.suffix != ".sha256"
    )


def test_only_our_own_unchanged_files_are_replaced(tmp_path):
    write(tmp_path, a="old a", b="old b", c="old c")
    write(tmp_path, "model", m="another kind")
    (tmp_path / "b").write_text("edited")
    (tmp_path / "d").write_text("the user's, in the way")
    (tmp_path / "notes").write_text("the user's")
    write(tmp_path, a="new a", d="new d")
    assert contents(tmp_path) == [
        "another kind",
        "edited",
        "new a",
        "new d",
        "the user's",
        "the user's, in the way",
    ]
    assert [(tmp_path / name).read_text() for name in ("a", "d", "notes")] == ["new a", "new d", "the user's"]


def test_a_failed_write_changes_nothing(tmp_path):
    write(tmp_path / "old", a="old")
    for folder in ("old", "new"):
        with pytest.raises(OSError), own_folder(tmp_path / folder, "report") as scratch:
            (scratch / "a").write_text("new")
            raise OSError
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "old", "report.sha256"]
    assert contents(tmp_path) == ["old"]


def test_a_ledger_cannot_reach_beyond_its_folder(tmp_path):
    (tmp_path / "thesis").write_text("mine")
    (folder := tmp_path / "copied").mkdir()
    checksum = fingerprint([tmp_path / "thesis"])
    write(folder, a="ours")
    with (folder / "report.sha256").open("a") as ledger:
        ledger.write(f"{checksum}  ../thesis\n{checksum}  {tmp_path / 'thesis'}\n")
    move_own(folder, "report", None)
    assert (tmp_path / "thesis").read_text() == "mine"


def test_a_users_own_list_of_checksums_is_not_taken_for_a_ledger(tmp_path):
    (tmp_path / "report.pdf").write_text("mine")
    theirs = f"{fingerprint([tmp_path / 'report.pdf'])}  report.pdf\n"
    (tmp_path / "report.sha256").write_text(theirs)
    write(tmp_path, a="ours")
    assert (tmp_path / "report.pdf").read_text() == "mine"
    assert [path.read_text() for path in tmp_path.glob("set_aside_*/*")] == [theirs]


def test_writing_nothing_twice_sets_nothing_aside(tmp_path):
    for files in ({}, {"a": "1"}, {}):
        write(tmp_path, **files)
    assert [path.name for path in tmp_path.iterdir()] == ["report.sha256"]


def test_one_files_fingerprint_is_its_sha256(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    assert fingerprint([tmp_path / "a"]) == hashlib.sha256(b"abc").hexdigest()
