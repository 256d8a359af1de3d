import subprocess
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


def test_of_two_processes_that_want_a_kernel_at_once_only_one_compiles_it(tmp_path):
    (script := tmp_path / "kernel.py").write_text("""
from alzmodels.compiled.compilation import entry_point

@entry_point
def double(x):
    return 2 * x

print(flush=True)
input()
print(double(2), double.stats.cache_misses.total())
""")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, script], **pipes) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert sorted(process.communicate()[0] for process in processes) == ["4 0\n", "4 1\n"]
