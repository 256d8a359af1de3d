"""Results that a release stored must open whole in every later one. These are from the synthetic studies."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml

from alzmodels import storage
from alzmodels.runtime.datasets import Result

HERE = Path(__file__).parent
REARRANGED = {"adni_sde.study", "meg_dcm.mismatch", "meg_dcm.records"}  # migrations move some of their fields


@pytest.mark.parametrize("folder", sorted(HERE.glob("format_*/*")), ids=lambda folder: folder.name)
def test_a_stored_result_opens_as_the_catalog_says_and_loses_nothing(folder, tmp_path):
    catalog = HERE.parents[1] / "conf" / "base" / f"catalog_{folder.stem}.yml"
    result_type = yaml.safe_load(catalog.read_text())[folder.name]["result_type"]
    storage.save(Result(str(folder), result_type).load(), tmp_path / "again")
    now, then = storage.load(tmp_path / "again"), storage.load(folder)
    if folder.name in REARRANGED:
        assert not Counter(values_in(then)) - Counter(values_in(now))
    else:
        assert_holds(now if type(now) is type(then) else [now], then)  # an optional result was a list of one


def values_in(tree):
    """Yield every value, wherever it stands. Arrays may have been stacked, so each row counts."""
    if isinstance(tree, dict | list):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from values_in(item)
    elif isinstance(tree, np.ndarray):
        yield from (repr(row.tolist()) for row in np.atleast_2d(tree))
    else:
        yield tree.to_csv() if hasattr(tree, "to_csv") else repr(tree)


def assert_holds(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        for name in then:
            assert_holds(now[name], then[name])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    elif hasattr(then, "equals"):
        assert then.equals(now)
    else:
        np.testing.assert_array_equal(now, then)
