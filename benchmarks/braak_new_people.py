"""How often a saved model's 95% intervals hold new people's scores, at known sites and at a new one."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from alzmodels.studies.braak_ml import BraakMlSettings, CohortOptions, predict_new_people, run_study
from benchmarks.braak_cohorts import draw, run_designs

NEW_SITE_OFFSET = 0.2


def replicate(source: str, signal: str, people: int, seed: int) -> dict[str, float]:
    table, rng = draw(source, signal, 2 * people, seed)[0], np.random.default_rng([seed, 5])
    sizes = table["site"].value_counts()
    at_new_site = table["site"].eq(rng.choice(sorted(sizes.index[sizes >= 30])))
    table.loc[at_new_site, table.filter(regex="SUVR|thickness").columns] += NEW_SITE_OFFSET
    trains = ~at_new_site & (rng.random(len(table)) < 2 / 3)
    with TemporaryDirectory() as folder:
        table[trains].to_csv(old := Path(folder) / "old.csv", index=False)
        table[~trains].to_csv(new := Path(folder) / "new.csv", index=False)
        settings = BraakMlSettings(data=old, features="SUVR|thickness", folds=5, lime_repeats=1, seed=seed)
        found = predict_new_people(run_study(settings).final_model(), CohortOptions(data=new))[1].predictions
    row = {"people with a prediction": found["predicted"].notna().mean()}
    for name, rows in (("known sites", ~at_new_site), ("new site", at_new_site)):
        part = found[rows[~trains].to_numpy()].dropna(subset="predicted")
        row[f"{name}: intervals hold"] = part["observed"].between(part["lower"], part["upper"]).mean()
        row[f"{name}: RMSE"] = np.sqrt(np.mean((part["observed"] - part["predicted"]) ** 2))
    return row


if __name__ == "__main__":
    run_designs("braak_new_people", __doc__, replicate, ("one",), 15, 300)
