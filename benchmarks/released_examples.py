"""Run every Python example in the manual and notebooks of a released commit, on today's code.

The files that the examples name are made from the synthetic studies.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import pandas as pd

from alzmodels.dcm.options import DcmOptions
from alzmodels.synthetic import amyloid, braak_study, meg_study

_PROJECT = Path(__file__).parents[1]
_NEEDS_A_CLUSTER = "docs/clusters.md"


def examples(commit: str) -> Iterator[tuple[str, str]]:
    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=_PROJECT, text=True)

    for name in git("ls-tree", "--name-only", commit, "docs/", "notebooks/").split():
        if name.endswith(".ipynb"):
            cells = json.loads(git("show", f"{commit}:{name}"))["cells"]
            yield name, "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        elif name.endswith(".md") and name != _NEEDS_A_CLUSTER:
            for code in re.findall(r"```python\n(.*?)```", git("show", f"{commit}:{name}"), re.DOTALL):
                yield name, code


def write_inputs(folder: Path) -> None:
    merged, _ = amyloid.write_adni_tables(amyloid.simulate_cohort("csf", people=200)[0], folder)
    merged.rename(folder / "ADNIMERGE.csv")
    for seed, name in enumerate(("regions.csv", "new.csv")):
        tables, _ = braak_study.write_study(folder, seed)
        scans = pd.read_csv(tables["data"]).query("tracer == 'PIB'").filter(regex="DVR")
        scans.assign(id=range(len(scans)), MMSE=(40 - 10 * scans.mean(axis=1)).round()).to_csv(
            folder / name, index=False
        )
    study = meg_study.write_study(folder / "study", DcmOptions(), 0).parent
    shutil.copy(min(study.glob("*-ave.fif")), folder / "p01-ave.fif")
    for run in (1, 2):
        mne.io.read_raw(min(study.glob("*_raw.fif")), verbose="error").crop(50 * run - 50, 50 * run - 1).save(
            folder / f"run{run}_raw.fif", verbose="error"
        )
    shutil.copytree(
        _PROJECT / "tests/stored/format_1/adni_sde.cohort_fit", folder / "data/06_models/adni_sde/cohort_fit"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.released_examples", description=__doc__)
    parser.add_argument("--commit", default="83d3f60")
    failed = 0
    with TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for name, code in examples(parser.parse_args().commit):
            run = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
            print(name, f"FAILS\n{run.stderr}" if run.returncode else "runs", flush=True)
            failed += bool(run.returncode)
    sys.exit(failed)


if __name__ == "__main__":
    main()
