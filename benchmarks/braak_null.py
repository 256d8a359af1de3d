"""How often a study claims a prediction or a gain where the scans hold nothing about the outcome."""

import numpy as np
from scipy.special import expit

from alzmodels.braak.evaluation.scores import score_models
from alzmodels.braak.evaluation.validation import cross_validate
from alzmodels.braak.explanation.hubs import find_hubs
from alzmodels.braak.options import LearningOptions
from benchmarks.braak_cohorts import as_sample, draw, run_designs

DESIGNS = {
    "skewed": "the MMSE, shuffled",
    "confounded": "the MMSE follows site and age, as the scans do",
    "yes_or_no": "so does conversion, which a quarter undergo",
    "global": "the MMSE follows the global mean, so only a gain from regions or from complexity is false",
}


def replicate(source: str, design: str, people: int, seed: int) -> dict[str, float]:
    table, _, cognition = draw(source, "global" if design == "global" else "none", people, seed)
    rng, options = np.random.default_rng([seed, 4]), LearningOptions(seed=seed)
    if design == "skewed":
        table["MMSE"] = rng.permutation(table["MMSE"])
    if design == "yes_or_no":
        table["converted"] = rng.random(len(table)) < expit(-1.5 - 1.5 * cognition)
    sample = as_sample(table, "converted" if design == "yes_or_no" else "MMSE")
    scores = score_models(sample, cross_validate(sample, options), options)
    scanned = scores[scores["rho"].notna()]
    claims = {"SVR or the network beats ridge": (scanned["gain_over_ridge_lower"] > 0).any()}
    if design == "global":
        regional = scanned[scanned["set"].eq("all") & scanned["model"].ne("global")]
        claims["regions add"] = (regional["r2_gain_lower"] > 0).any()
    else:
        claims["a model predicts"] = scanned["predicts"].any()
        claims["a gain over the mean"] = (scanned["gain_over_mean_lower"] > 0).any()
        claims["a gain on the ladder"] = scanned["adds"].any()
    return {
        "any of these claims": any(claims.values()),
        **claims,
        "a rung's interval above zero": (scanned.filter(regex="_gain_lower") > 0).any(axis=None)
        if design != "global"
        else np.nan,
        "a hub": len(find_hubs(sample, options).named) > 0,
    }


if __name__ == "__main__":
    run_designs("braak_null", f"{__doc__} Designs: {DESIGNS}", replicate, DESIGNS, 100, 150)
