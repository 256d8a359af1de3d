"""How often a planted region is in a named set, and how often a region is named where none is special."""

import numpy as np

from alzmodels.braak.explanation.hubs import find_hubs
from alzmodels.braak.options import LearningOptions
from benchmarks.braak_cohorts import as_sample, draw, run_designs


def replicate(source: str, signal: str, people: int, seed: int) -> dict[str, float]:
    table, planted, _ = draw(source, signal, people, seed)
    hubs = find_hubs(as_sample(table), LearningOptions(seed=seed))
    named = hubs.named
    true_sets = named["feature"].isin(planted).groupby(named["set"]).any()
    return {
        "names a region": len(named) > 0,
        "planted regions in a set": named["feature"].isin(planted).sum() / len(planted)
        if planted
        else np.nan,
        "names a set without a planted region": not true_sets.all(),
        "regions in a set": named.groupby("set").size().mean(),
        "names a stage": hubs.stages["matters"].any(),
        "detectable share": hubs.detectable_share,
    }


if __name__ == "__main__":
    run_designs("braak_hubs", __doc__, replicate, ("one", "three", "none", "global", "latent"), 200, 1000)
