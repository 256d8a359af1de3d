import sys
from types import SimpleNamespace

import numpy as np
from numba import njit

from alzmodels.compiled.compilation import source_digest
from alzmodels.compiled.lanes import exp


def test_an_edit_to_an_imported_file_renames_the_cache(tmp_path, monkeypatch):
    for name, source in {"entry": "from alzmodels.helper import step", "helper": "step = 1"}.items():
        (tmp_path / name).write_text(source)
        monkeypatch.setitem(sys.modules, f"alzmodels.{name}", SimpleNamespace(__file__=tmp_path / name))
    before = source_digest("alzmodels.entry")

    (tmp_path / "helper").write_text("step = 2")

    assert source_digest("alzmodels.entry") != before


def test_the_exponential_has_nine_digits_and_overflows_to_infinity():
    compiled, points = njit(lambda x: exp(x)), np.linspace(-700, 700, 1001)
    np.testing.assert_allclose([compiled(x) for x in points], np.exp(points), rtol=1e-9)
    assert compiled(800.0) == np.inf
