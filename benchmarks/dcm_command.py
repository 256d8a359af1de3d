"""The CPU time of whole `kedro run` commands of `meg_dcm`, beside those of another checkout."""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.real_studies import folder_of
from benchmarks.timing import cpu_seconds


def run(checkout: Path, params: str) -> None:
    with TemporaryDirectory() as folder:
        settings = f"output_dir={folder},runtime.workers=0{params}"
        command = [sys.executable, "-m", "kedro", "run", "--pipelines", "meg_dcm", "--params", settings]
        environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
        subprocess.run(command, cwd=checkout, env=environment, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dcm_command", description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout whose kernels have been compiled by one run")
    checkouts = (Path(__file__).parents[1], parser.parse_args().other)
    ketamine = f",meg_dcm.data={folder_of('ketamine') / 'manifest.csv'},meg_dcm.network=auditory"
    for name, params in (("ketamine, six sources", ketamine), ("synthetic", "")):
        ours, other = (cpu_seconds(partial(run, checkout, params)) for checkout in checkouts)
        print(f"{name}: {ours:.1f} s against {other:.1f} s, a share of {ours / other:.2f}", flush=True)


if __name__ == "__main__":
    main()
