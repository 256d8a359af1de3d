"""What a user waits for: each `kedro run` by the clock, step by step, with its peak memory.

python -m benchmarks.commands [--params ...] [pipeline ...]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

PIPELINES = ("adni_sde", "braak_ml", "meg_dcm")
# Everything but the science: start-up, reading, figures, pages, tracking and shutting down.
_OVERHEAD = (
    "start-up",
    "read",
    "locate",
    "match",
    "select",
    "design",
    "gather",
    "draw",
    "describe",
    "write",
    "the",
)


def time_run(arguments: list[str]) -> tuple[Counter[str], float]:
    """Return the seconds of each step, as its log line marks it, and the peak memory in GB."""
    command = [sys.executable, "-m", "kedro", "run", *arguments]
    seconds: Counter[str] = Counter()
    step, since = "start-up", time.perf_counter()
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run,
        ThreadPoolExecutor(1) as watcher,
    ):
        peak = watcher.submit(_peak_gigabytes, run)
        for line in run.stdout:
            pipeline, _, announced = line.partition(" ")[2].partition(": ")
            if pipeline in PIPELINES and not announced.startswith("FAILED"):
                seconds[step] += time.perf_counter() - since
                step, since = announced.partition(" is ")[0].strip(), time.perf_counter()
    seconds[step] += time.perf_counter() - since
    if run.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return seconds, peak.result()


def _peak_gigabytes(run: subprocess.Popen[str]) -> float:
    peak = 0
    while run.poll() is None:
        with suppress(psutil.Error):
            parent = psutil.Process(run.pid)
            peak = max(
                peak, sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True)))
            )
        time.sleep(0.25)
    return peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pipelines", nargs="*", default=PIPELINES, help="each is one run; a,b runs two together"
    )
    parser.add_argument("--params", default="")
    options = parser.parse_args()
    for pipelines in options.pipelines:
        with tempfile.TemporaryDirectory() as folder:
            params = f"output_dir={folder},{options.params}"
            seconds, gigabytes = time_run(["--pipelines", pipelines, "--params", params])
        overhead = sum(spent for step, spent in seconds.items() if step.startswith(_OVERHEAD))
        total = seconds.total()
        print(f"{pipelines}: {total:.0f} s, {overhead / total:.0%} outside the science, {gigabytes:.1f} GB")
        print("  " + ", ".join(f"{step} {spent:.1f}" for step, spent in seconds.items() if spent >= 0.3))


if __name__ == "__main__":
    main()
