"""How each pipeline's main step scales with workers, and with ten times the data.

python -m benchmarks.scaling workers|size [step ...]
"""

import argparse
import heapq
import resource
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

from alzmodels.parallel import Mapper
from alzmodels.runtime.cluster import parallel_map, use_cluster
from alzmodels.runtime.settings import RuntimeSettings
from benchmarks.timing import cpu_seconds

Job = Callable[[Mapper], object]
_MANY_WORKERS = 64


def cohort_fit(people: int) -> Job:
    from alzmodels.amyloid_calcium.cohort_fit import fit_cohort
    from alzmodels.synthetic.amyloid import simulate_cohort

    cohort = simulate_cohort(people=people)[0]
    return lambda mapper: fit_cohort(cohort, mapper=mapper)


def ensemble(paths: int) -> Job:
    from alzmodels.amyloid_calcium.ensembles import run_ensemble
    from alzmodels.amyloid_calcium.rates import TABLE_1

    years = np.linspace(0, 1000, 51)
    return lambda mapper: run_ensemble(
        TABLE_1, (0, 0), years, paths=paths, seed=0, dt_years=0.1, mapper=mapper
    )


def cross_validation(people: int = 60, regions: int = 22) -> Job:
    from alzmodels.braak.evaluation.validation import cross_validate
    from alzmodels.braak.options import LearningOptions
    from alzmodels.synthetic.braak_samples import STAGE_COLUMNS, draw_sample

    sample = draw_sample(people, seed=0, regions=regions, sets=STAGE_COLUMNS)
    return partial(cross_validate, sample, LearningOptions())


def dcm_fits(recordings: int, network: str = "parietal") -> Job:
    from alzmodels.dcm.data import SensorData
    from alzmodels.dcm.joint.modes import share_modes
    from alzmodels.dcm.joint.study import fit_study
    from alzmodels.dcm.options import DcmOptions
    from alzmodels.evoked.head import lead_field
    from alzmodels.synthetic.meg_averages import draw_parameters, simulate_averages
    from alzmodels.synthetic.meg_sensors import vectorview_info

    options, rng = DcmOptions(network=network).for_fit(), np.random.default_rng(0)
    gain = lead_field(vectorview_info(), options.graph.positions_mm)
    averages: list[SensorData] = [
        simulate_averages(options, draw_parameters(options, rng), gain, rng) for _ in range(recordings)
    ]
    people = [str(number) for number in range(recordings)]
    modes = share_modes(averages, people, options)
    return lambda mapper: fit_study(modes, people, options, 0, mapper)


# Each step's builder, and its usual size.
STEPS: dict[str, tuple[Callable[[int], Job], int]] = {
    "cohort_people": (cohort_fit, 1706),
    "ensemble_paths": (ensemble, 100_000),
    "braak_people": (cross_validation, 300),
    "braak_regions": (partial(cross_validation, 60), 220),
    "dcm_recordings": (dcm_fits, 110),
    "dcm_auditory": (partial(dcm_fits, network="auditory"), 20),
}


@dataclass
class TaskTimer:
    """A serial mapper that keeps the duration of every task, by call."""

    calls: list[list[float]] = field(default_factory=list)

    def __call__(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        results, stamps = [], [time.perf_counter()]
        for item in items:
            results.append(function(item))
            stamps.append(time.perf_counter())
        self.calls.append(np.diff(stamps).tolist())
        return results


def _makespan(tasks: list[float], workers: int, dispatch_seconds: float) -> float:
    """Simulate one call: the run hands out tasks one by one, each to the worker that is free first."""
    free_at = [0.0] * workers
    for position, seconds in enumerate(tasks, start=1):
        heapq.heapreplace(free_at, max(free_at[0], position * dispatch_seconds) + seconds)
    return max(free_at)


def _clock(job: Job, mapper: Mapper) -> float:
    start = time.perf_counter()
    job(mapper)
    return time.perf_counter() - start


def by_workers(build: Callable[[int], Job], size: int) -> str:
    job, seconds, timer = build(size), {}, TaskTimer()
    for workers in (1, 2):
        with use_cluster(RuntimeSettings(workers=workers)):
            _clock(job, parallel_map("warming up"))  # workers start, import and compile once in a run
            start = time.process_time()
            seconds[workers] = _clock(job, parallel_map("timing"))
            own_cpu = time.process_time() - start
    job(map)
    serial = _clock(job, timer) - sum(map(sum, timer.calls))
    tasks = sum(map(len, timer.calls))
    dispatch = max(own_cpu - serial, 0) / tasks
    many = serial + sum(_makespan(call, _MANY_WORKERS, dispatch) for call in timer.calls)
    return (
        f"{seconds[1]:.1f} s on one worker, {seconds[2]:.1f} s on two ({seconds[1] / seconds[2]:.2f} times); "
        f"simulated on {_MANY_WORKERS}: {seconds[1] / many:.1f} times ({tasks} tasks, the longest "
        f"{max(map(max, filter(None, timer.calls))):.2f} s, {1000 * dispatch:.0f} ms to hand out each, "
        f"{serial:.1f} s serial)"
    )


def by_size(build: Callable[[int], Job], size: int) -> str:
    parts = []
    for each in (size // 10, size):
        job = partial(build(each), map)
        seconds = cpu_seconds(job, repeats=2)  # the first call compiles
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        parts.append(f"{each}: {seconds:.2f} CPU s, peak {megabytes:.0f} MB")
    return "; ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("by", choices=["workers", "size"])
    parser.add_argument("steps", nargs="*", default=list(STEPS), help=", ".join(STEPS))
    options = parser.parse_args()
    for step in options.steps:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:  # each with a peak memory of its own
            line = process.submit(by_workers if options.by == "workers" else by_size, *STEPS[step]).result()
        print(f"{step}: {line}", flush=True)


if __name__ == "__main__":
    main()
