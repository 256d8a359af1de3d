"""How often each method claims prediction where the regions hold nothing about the outcome."""

import argparse
from functools import partial

from alzmodels.braak.evaluation.scores import ALPHA, score_models
from alzmodels.braak.evaluation.validation import PAPER_MODELS, cross_validate
from alzmodels.braak.learning.models import MODELS
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.synthetic.braak_samples import STAGE_COLUMNS, draw_sample
from benchmarks.resume import resumable

DESIGNS = {
    "noise": partial(draw_sample, r_squared=0, sets=STAGE_COLUMNS),
    "confounded": partial(draw_sample, confounded=True, sets=STAGE_COLUMNS),
    "paper": partial(draw_sample, r_squared=0),  # the same noise, all regions only, by both methods
}


def replicate(design: str, people: int, number: int) -> dict[str, float]:
    sample = DESIGNS[design](people, number)
    options = LearningOptions(seed=number, method="paper" if design == "paper" else "default")
    scores = score_models(sample, cross_validate(sample, options), options)
    whole = scores[scores["set"] == ALL].set_index("model")
    row = {"any model claims": scores["predicts"].any()}
    for model in MODELS:
        row[f"{model} claims, in any set"] = scores.loc[scores["model"] == model, "predicts"].any()
        row[f"{model} interval above zero"] = whole.at[model, "rho_lower"] > 0
        row[f"{model} rho"] = whole.at[model, "rho"]
    for model in whole.index.intersection(PAPER_MODELS):
        row[f"{model} claims"] = whole.at[model, "rho"] > 0 and whole.at[model, "published_p"] < ALPHA
        row[f"{model} rho"] = whole.at[model, "rho"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.braak_null", description=__doc__)
    parser.add_argument("design", choices=DESIGNS)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--people", type=int, default=33)
    given = parser.parse_args()
    study = partial(replicate, given.design, given.people)
    rows = resumable(f"braak_{given.design}_{given.people}", study, range(given.studies))
    print(f"Means over {len(rows)} studies\n{rows.mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
