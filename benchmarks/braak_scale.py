"""A default analysis of a large table: its CPU time and memory, and how its tasks would spread."""

import argparse
import heapq
import resource
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from alzmodels.braak.reading.atlas import BERKELEY_STAGES
from alzmodels.studies.braak_ml.settings import BraakMlSettings
from alzmodels.studies.braak_ml.study import run_study
from alzmodels.synthetic.braak_samples import draw_sample
from alzmodels.tables import write_csv


def write_table(path: Path, people: int) -> None:
    """Write 72 regions, the two sides of each kept apart, with a site, an age and a sex to adjust for."""
    names = [
        f"{side}_{name}_suvr" for names in BERKELEY_STAGES.values() for name in names for side in ("lh", "rh")
    ]
    sample, others = draw_sample(people, 0, regions=len(names)), draw_sample(people, 1, confounded=True)
    table = pd.DataFrame(1.4 + 0.15 * sample.features, columns=names).join(others.covariates)
    write_csv(table.assign(subject=sample.person, MMSE=sample.target), path)


def elapsed(tasks: list[float], workers: int) -> float:
    """Return when the last task ends, if each goes to the first worker that is free."""
    busy = [0.0] * workers
    for seconds in tasks:
        heapq.heapreplace(busy, busy[0] + seconds)
    return max(busy)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.braak_scale", description=__doc__)
    parser.add_argument("--people", type=int, default=1500)
    steps: list[list[float]] = []

    def timed_map(task: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        steps.append([])
        for item in items:
            start = time.process_time()
            result = task(item)
            steps[-1].append(time.process_time() - start)
            yield result

    with TemporaryDirectory() as folder:
        write_table(path := Path(folder) / "regions.csv", parser.parse_args().people)
        study = run_study(BraakMlSettings(data=path, features="suvr"), timed_map)
    total, gigabytes = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{total:.0f} CPU s, {gigabytes:.1f} GB; hubs: {', '.join(study.importance.hubs) or 'none'}")
    # The first task also imports TensorFlow and compiles, as every worker must once.
    start_up = steps[0][0] - steps[0][1]
    steps[0][0] -= start_up
    serial = total - start_up - sum(map(sum, steps))
    print(f"Each worker's start: {start_up:.1f} s. Outside the tasks: {serial:.1f} s")
    for name, tasks in zip(("Cross-validation", "LIME"), steps, strict=True):
        spread = ", ".join(f"{elapsed(tasks, workers):.1f} s on {workers}" for workers in (1, 2, 64))
        print(f"{name}, {len(tasks)} tasks: {spread}")


if __name__ == "__main__":
    main()
