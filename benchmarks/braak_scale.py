"""The CPU time and memory of a whole default analysis of a large table, with its saved model and report."""

import argparse
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from alzmodels.report import write_report
from alzmodels.studies.braak_ml import BraakMlSettings, run_study
from alzmodels.synthetic.braak_cohort import COLUMNS, draw_cohort


def draw_table(people: int, features: int) -> pd.DataFrame:
    """Return the realistic cohort, with its regions cut into noisy parcels where more features are wanted."""
    table = draw_cohort("one", people, seed=0)[0]
    if features == len(COLUMNS):
        return table
    parcels = table[COLUMNS].to_numpy()[:, np.arange(features) % len(COLUMNS)]
    parcels = parcels + 0.05 * np.random.default_rng(0).standard_normal(parcels.shape)
    return table.drop(columns=COLUMNS).join(pd.DataFrame(parcels.round(4)).add_prefix("parcel_"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.braak_scale", description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--features", type=int, default=len(COLUMNS), help="36 are modelled by stage as well")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        draw_table(given.people, given.features).to_csv(path := Path(folder) / "regions.csv", index=False)
        study = run_study(
            BraakMlSettings(data=path, features=None if given.features == len(COLUMNS) else "parcel")
        )
        study.final_model().save(Path(folder) / "model")
        write_report(study, Path(folder) / "report")
    total, gigabytes = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{total:.0f} CPU s, {gigabytes:.2f} GB; hubs: {', '.join(study.importance.hubs) or 'none'}")


if __name__ == "__main__":
    main()
