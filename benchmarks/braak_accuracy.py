"""The headline model's held-out R2 beside an elastic net's and the global mean's, on the same folds.

Both peers have the covariates. The share of people whose 95% interval holds their score is given too.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import ElasticNetCV, LinearRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from alzmodels.braak.evaluation.intervals import held_out_bands
from alzmodels.braak.evaluation.validation import Fold, outer_folds
from alzmodels.braak.learning.models import REGIONS, fit_linear
from alzmodels.braak.options import ALL, LearningOptions
from benchmarks.braak_cohorts import as_sample, draw, run_designs

_SCORES = ("global", "one", "five")


def replicate(source: str, design: str, people: int, seed: int) -> dict[str, float]:
    table, _, cognition = draw(
        source, design.removeprefix("normal_").removeprefix("small_sites_"), people, seed
    )
    if "small_sites" in design:  # as in ADNI, with about eight people each
        table = table.assign(site=table["site"] + (table.groupby("site").cumcount() // 8).astype(str))
    # With a normal outcome that is linear in the regions, the peers' own models are true.
    sample = as_sample(table.assign(score=cognition), "score" if "normal" in design else "MMSE")
    options = LearningOptions(seed=seed)
    covariates = pd.get_dummies(sample.covariates, drop_first=True).to_numpy(float)
    net = make_pipeline(
        StandardScaler(), ElasticNetCV(l1_ratio=[0.5, 0.9], alphas=20, eps=5e-3, tol=1e-3, max_iter=5000)
    )
    peers = {
        "elastic net": (net, np.column_stack([covariates, sample.features])),
        "global mean": (LinearRegression(), np.column_stack([covariates, sample.features.mean(axis=1)])),
    }
    predicted = {name: np.empty(len(sample.target)) for name in ("ours", *peers)}
    for number in range(options.folds):
        rows, features, test = Fold(ALL, number).prepare(sample, options)
        predicted["ours"][test] = fit_linear(rows).predict(features[test], sample.covariates[test])[REGIONS]
        for name, (peer, columns) in peers.items():
            predicted[name][test] = peer.fit(columns[~test], sample.target[~test]).predict(columns[test])
    scores = {name: r2_score(sample.target, values) for name, values in predicted.items()}
    lower, upper = held_out_bands(predicted["ours"], sample.target, outer_folds(sample, options))
    return {
        **scores,
        **{f"ours less {name}": scores["ours"] - scores[name] for name in peers},
        "ours less the study's better peer": scores["ours"] - max(scores[name] for name in peers),
        "intervals hold": np.mean((lower <= sample.target) & (sample.target <= upper)),
    }


if __name__ == "__main__":
    run_designs(
        "braak_accuracy",
        __doc__,
        replicate,
        (*_SCORES, "small_sites_one", "normal_global", "normal_one", "normal_five"),
        20,
        300,
    )
