"""Whether the default's pruned SVR grid chooses as well as the full one, judged on fresh people."""

import argparse
from functools import partial

import numpy as np

from alzmodels.braak.learning.models import TrainingRows
from alzmodels.braak.learning.svr import FULL_GRID, PRUNED_GRID, compile_search, fit_svr
from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.harmonise import fit_harmoniser
from alzmodels.synthetic.braak_samples import draw_sample
from benchmarks.resume import resumable
from benchmarks.timing import cpu_seconds

_FRESH_PEOPLE = 2000


def replicate(people: int, regions: int, number: int) -> dict[str, float]:
    everyone = draw_sample(people + _FRESH_PEOPLE, number, regions=regions)
    train, test = everyone[everyone.person < people], everyone[everyone.person >= people]
    harmoniser = fit_harmoniser(train.features, train.covariates)
    rows = TrainingRows.of(train, harmoniser, ALL, number)
    features, row = harmoniser.standardise(test.features, test.covariates), {}

    def search(name: str) -> None:
        model, _ = fit_svr(rows.features, rows.standard_target, rows.held_out, grids[name])
        row[f"{name} MAE"] = np.abs(rows.mean + rows.sd * model.predict(features) - test.target).mean()

    grids = {"full": FULL_GRID, "pruned": PRUNED_GRID}
    seconds = {f"{name} seconds": cpu_seconds(partial(search, name)) for name in grids}
    return row | {"pruned minus full": row["pruned MAE"] - row["full MAE"]} | seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.braak_pruning", description=__doc__)
    parser.add_argument("--people", type=int, default=300)
    parser.add_argument("--regions", type=int, default=22)
    parser.add_argument("--studies", type=int, default=10)
    given = parser.parse_args()
    compile_search()
    study = partial(replicate, given.people, given.regions)
    rows = resumable(f"braak_pruning_{given.people}_{given.regions}", study, range(given.studies))
    print(rows.agg(["mean", "sem"]).T.round(3))


if __name__ == "__main__":
    main()
