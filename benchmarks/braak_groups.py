"""Whether a planted group difference of 0.15 is recovered when diagnosis goes with site or age."""

import numpy as np
import pandas as pd
from scipy.special import expit

from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.describe import describe
from alzmodels.synthetic.braak_cohort import draw_cohort
from benchmarks.braak_cohorts import plant_in_freesurfer, read, run_designs

DIFFERENCE = 0.15


def draw_groups(source: str, design: str, people: int, seed: int) -> pd.DataFrame:
    """Sites are 20% or 80% MCI, or those with MCI are older."""
    by_site, by_age = design != "ages", design in ("ages", "both")
    if source == "realistic":
        shares = np.array([-0.3, 0.3, -0.3, 0.3]) * by_site
        confounded = {"mci_share": 0.5, "mci_shift": DIFFERENCE, "site_mci": shares, "age_gap": 6.0 * by_age}
        return draw_cohort("global", people, seed, **confounded)[0]
    table, rng = plant_in_freesurfer("global", seed)[0], np.random.default_rng([seed, 3])
    site = pd.factorize(table["site"])[0]
    odds = by_site * np.log(4) * rng.permutation([-1, 1] * 3)[site] + by_age * 4 * (
        table["age"].rank(pct=True) - 0.5
    )
    ill = rng.random(len(table)) < expit(odds)
    shifted = table.filter(like="thickness").add(DIFFERENCE * ill, axis=0)
    return table.drop(columns=shifted.columns).assign(diagnosis=np.where(ill, "MCI", "CN")).join(shifted)


def replicate(source: str, design: str, people: int, seed: int) -> dict[str, float]:
    options = LearningOptions(method="paper", harmonisation="combat" if design == "combat" else "linear")
    described = describe(read(draw_groups(source, design, people, seed)), options)
    row = {}
    for name, differences in (("default", described.differences), ("paper", described.paper_differences)):
        found = differences.set_index("set").loc[ALL]
        row[name] = found["difference"]
        row[f"{name} holds it"] = found["difference_lower"] <= DIFFERENCE <= found["difference_upper"]
    return row


if __name__ == "__main__":
    run_designs("braak_groups", __doc__, replicate, ("sites", "ages", "both", "combat"), 200, 400)
