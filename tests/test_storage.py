import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from alzmodels import storage
from alzmodels.errors import InputError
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
    storage.save([1], tmp_path / "result")
    index = tmp_path / "result" / "result.json"
    index.write_text(
        json.dumps(json.loads(index.read_text()) | {"format_version": storage.FORMAT_VERSION + 1})
    )
    with pytest.raises(InputError, match="Upgrade"):
        storage.load(tmp_path / "result")


def test_one_files_fingerprint_is_its_sha256(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    assert storage.fingerprint([tmp_path / "a"]) == hashlib.sha256(b"abc").hexdigest()
