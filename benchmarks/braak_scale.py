"""A default analysis of a large table: its CPU time and memory."""

import argparse
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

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


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.braak_scale", description=__doc__)
    parser.add_argument("--people", type=int, default=1500)
    with TemporaryDirectory() as folder:
        write_table(path := Path(folder) / "regions.csv", parser.parse_args().people)
        study = run_study(BraakMlSettings(data=path, features="suvr"))
    total, gigabytes = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{total:.0f} CPU s, {gigabytes:.1f} GB; hubs: {', '.join(study.importance.hubs) or 'none'}")


if __name__ == "__main__":
    main()
