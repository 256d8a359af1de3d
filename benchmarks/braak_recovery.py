"""How well the default predicts, and finds three planted regions among 22 that correlate at 0.5."""

import argparse
from functools import partial

from alzmodels.braak.evaluation.scores import score_models
from alzmodels.braak.evaluation.validation import cross_validate
from alzmodels.braak.explanation.hubs import find_hubs
from alzmodels.braak.explanation.importance import TOP, explain
from alzmodels.braak.learning.models import MODELS
from alzmodels.braak.options import LearningOptions
from alzmodels.synthetic.braak_samples import PLANTED, draw_sample
from benchmarks.resume import resumable


def replicate(people: int, number: int) -> dict[str, float]:
    sample, options = draw_sample(people, number), LearningOptions(seed=number)
    scores = score_models(sample, cross_validate(sample, options), options).set_index("model")
    hubs = find_hubs(sample, options)
    importance = explain(sample, options, hubs)
    planted, table = {sample.names[column] for column in PLANTED}, importance.ranking.table
    return {
        **{f"{model} {score}": scores.at[model, score] for model in MODELS for score in ("rho", "predicts")},
        "ann rho minus ridge's": scores.at["ann", "rho"] - scores.at["ridge", "rho"],
        "planted in LIME's top three": len(planted.intersection(table["feature"][:TOP])),
        "in permutation's": len(planted.intersection(table.nlargest(TOP, "permutation")["feature"])),
        "in correlation's": len(planted.intersection(table.nsmallest(TOP, "correlation")["feature"])),
        "true hubs named": len(planted.intersection(importance.hubs)),
        "false sets named": (~hubs.named["feature"].isin(planted).groupby(hubs.named["set"]).any()).sum(),
        "explanations all zero": importance.ranking.zero_share,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.braak_recovery", description=__doc__)
    parser.add_argument("--studies", type=int, default=30)
    parser.add_argument("--people", type=int, nargs="+", default=[33, 100, 300])
    given = parser.parse_args()
    for people in given.people:
        rows = resumable(f"braak_recovery_{people}", partial(replicate, people), range(given.studies))
        print(f"{people} people, {len(rows)} studies\n{rows.agg(['mean', 'sem']).T.round(3)}")


if __name__ == "__main__":
    main()
