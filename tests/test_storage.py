import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from alzmodels import storage
from alzmodels.errors import InputError
from alzmodels.folders import fingerprint
from alzmodels.options import StudyOptions


@dataclass(frozen=True)
class Part:
    name: str
    bounds: tuple[float, float]


@dataclass(frozen=True)
class Whole:
    parts: tuple[Part, ...]
    by_label: dict[str, Part | None]
    settings: StudyOptions
    source: Path
    picture: bytes


def test_a_result_comes_back_equal_and_also_opens_without_its_class(tmp_path):
    part = Part("ü", (-np.inf, 0.1))
    whole = Whole(
        (part,), {"$table": part, "b": None}, StudyOptions(data="a.csv", seed=3), Path("x"), b"\0\xff"
    )
    storage.save(whole, tmp_path / "result")
    assert storage.load(tmp_path / "result", Whole) == whole
    assert storage.load(tmp_path / "result")["parts"] == [{"name": "ü", "bounds": [-np.inf, 0.1]}]


@given(
    st.lists(
        arrays.arrays(
            st.sampled_from(["f8", "f4", "i8", "u1", "?", "c16", "M8[s]", "U3"]),
            arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
        ),
        max_size=4,
    )
)
def test_arrays_keep_their_shape_type_and_values(tmp_path_factory, values):
    folder = tmp_path_factory.mktemp("stored") / "result"
    storage.save([array.T for array in values], folder)
    for loaded, array in zip(storage.load(folder), values, strict=True):
        np.testing.assert_array_equal(loaded, array.T, strict=True)


def test_a_frame_keeps_its_index_and_text(tmp_path):
    frame = pd.DataFrame({"id": ["007", None], "value": [1.5, np.nan]}, index=[4, 9])
    storage.save({"people": frame, "no columns": pd.DataFrame(index=range(3))}, tmp_path / "result")
    assert len(storage.load(tmp_path / "result")["no columns"]) == 3
    pd.testing.assert_frame_equal(storage.load(tmp_path / "result")["people"], frame)


def test_a_failed_save_leaves_the_old_result_and_nothing_else(tmp_path):
    storage.save([1], tmp_path / "result")
    with pytest.raises(TypeError):
        storage.save([np.ones(2), object()], tmp_path / "result")
    assert storage.load(tmp_path / "result") == [1]
    assert [path.name for path in tmp_path.iterdir()] == ["result"]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "result.json").write_text(
        json.dumps({"format_version": storage.FORMAT_VERSION + 1, "alzmodels": "9"})
    )
    with pytest.raises(InputError, match="Upgrade"):
        storage.load(tmp_path)


RESULT = {"fits": [{"mean": np.full(3, float(n))} for n in range(4)], "scores": pd.DataFrame({"rho": [0.5]})}


def test_arrays_and_tables_open_by_name_in_their_usual_libraries(tmp_path):
    storage.save(RESULT, tmp_path)
    with xarray.open_dataset(tmp_path / "arrays.nc") as named:
        np.testing.assert_array_equal(named["fits.mean"], np.arange(4.0).repeat(3).reshape(4, 3))
    assert pd.read_parquet(tmp_path / "scores.parquet")["rho"].item() == 0.5


@given(
    st.sampled_from(["arrays.nc", "result.json", "scores.parquet", "result.sha256"]),
    st.floats(0, 0.98),
    st.data(),
)
def test_any_damage_to_any_file_is_refused(tmp_path_factory, name, where, data):
    storage.save(RESULT, folder := tmp_path_factory.mktemp("stored"))
    content = (folder / name).read_bytes()
    at = int(where * len(content))
    damage = data.draw(st.sampled_from(["flipped", "cut", "lost"]))
    if damage == "lost":
        (folder / name).unlink()
    else:
        (folder / name).write_bytes(
            content[:at] + (bytes([content[at] ^ 1]) + content[at + 1 :]) * (damage == "flipped")
        )
    with pytest.raises(InputError, match="damaged"):
        storage.load(folder)


def test_saving_spares_the_users_files_and_is_for_the_owner_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    storage.save(RESULT, tmp_path)
    storage.save([1], tmp_path)
    written = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.iterdir() if path.suffix != ".txt"}
    assert written == {"arrays.nc": 0, "result.json": 0, "result.sha256": 0}
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_a_tilde_means_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    storage.save([1], "~/model")
    assert storage.load(tmp_path / "home" / "model") == storage.load("~/model") == [1]


@pytest.mark.parametrize("name", [".", "model/result.json", "nothing"])
def test_a_wrong_path_is_not_called_a_damaged_result(tmp_path, name):
    storage.save([1], tmp_path / "model")
    with pytest.raises(InputError, match="Name the folder that holds"):
        storage.load(tmp_path / name)


FORMAT_1 = Path(__file__).parent / "stored" / "format_1" / "braak_ml.model"


def test_a_result_without_checksums_is_moved_aside_whole(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    storage.save([1], tmp_path)
    [aside] = tmp_path.glob("set_aside_*")
    assert fingerprint([aside]) == fingerprint([FORMAT_1])


def test_a_truncated_table_without_a_checksum_is_refused(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    (tmp_path / "table_1.parquet").write_bytes((FORMAT_1 / "table_1.parquet").read_bytes()[:900])
    with pytest.raises(InputError, match="damaged"):
        storage.load(tmp_path)
