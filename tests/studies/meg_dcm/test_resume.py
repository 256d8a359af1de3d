from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pytest

from alzmodels.evoked.options import RawOptions
from alzmodels.studies.meg_dcm import resume


@dataclass(frozen=True)
class Total:
    value: float


def add(job) -> Total:
    path, values, options = job
    return Total(float(path.read_text()) + values.sum() + options.sound_delay_ms)


@pytest.fixture
def run(tmp_path):
    """Return the totals, and how many had to be computed."""
    (tmp_path / "science.py").write_text("")
    science = ModuleType("science")
    science.__file__ = str(tmp_path / "science.py")

    def run(jobs, stop_after=None):
        done = []

        def mapper(task, items):
            for item in items:
                if len(done) == stop_after:
                    raise KeyboardInterrupt
                done.append(item)
                yield task(item)

        totals = resume.resumable_map(add, jobs, [science], tmp_path / "kept", mapper)
        return [total.value for total in totals], len(done)

    return run


@pytest.fixture
def jobs(tmp_path):
    for number in range(3):
        (tmp_path / f"{number}.txt").write_text(str(number))
    return [(tmp_path / f"{number}.txt", np.ones(2), RawOptions(sound_delay_ms=0)) for number in range(3)]


def test_an_interrupted_study_does_only_what_is_left(run, jobs):
    with pytest.raises(KeyboardInterrupt):
        run(jobs, stop_after=2)
    assert run(jobs) == ([2, 3, 4], 1)
    assert run(jobs[::-1]) == ([4, 3, 2], 0)


def test_a_damaged_result_is_made_again(run, jobs, tmp_path):
    run(jobs)
    first, second, _ = (tmp_path / "kept").glob("*/result.json")
    first.write_text(first.read_text()[:20])
    second.unlink()
    first.with_name("notes.txt").write_text("mine")
    assert run(jobs) == ([2, 3, 4], 2)
    assert first.with_name("notes.txt").read_text() == "mine"
    assert run(jobs) == ([2, 3, 4], 0)


def test_a_change_redoes_exactly_what_it_affects(run, jobs, tmp_path, monkeypatch):
    run(jobs)
    jobs[0][0].write_text("9")
    assert run(jobs) == ([11, 3, 4], 1)
    jobs[1][1][0] = 2
    assert run(jobs) == ([11, 4, 4], 1)
    jobs[2] = (*jobs[2][:2], RawOptions(sound_delay_ms=1))
    assert run(jobs) == ([11, 4, 5], 1)
    jobs[0] = (jobs[0][0].rename(tmp_path / "renamed.txt"), *jobs[0][1:])
    assert run(jobs)[1] == 0
    (tmp_path / "science.py").write_text("# edited")
    assert run(jobs)[1] == 3
    monkeypatch.setattr(resume, "version", lambda library: "99")
    assert run(jobs)[1] == 3
