"""How often the published recipe claims prediction from pure noise, at the paper's size."""

import argparse

from alzmodels.braak.evaluation.scores import ALPHA, score_models
from alzmodels.braak.evaluation.validation import PAPER_MODELS, cross_validate
from alzmodels.braak.options import LearningOptions
from alzmodels.synthetic.braak_samples import draw_sample
from benchmarks.resume import resumable

_PAPER_PEOPLE = 33


def replicate(number: int) -> dict[str, float]:
    sample, options = (
        draw_sample(_PAPER_PEOPLE, number, r_squared=0),
        LearningOptions(seed=number, method="paper"),
    )
    scores = score_models(sample, cross_validate(sample, options), options).set_index("model")
    row = {"a default model claims": scores["predicts"].any()}
    for model in PAPER_MODELS:
        row[f"{model} claims"] = scores.at[model, "rho"] > 0 and scores.at[model, "published_p"] < ALPHA
        row[f"{model} rho"] = scores.at[model, "rho"]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.braak_paper_null", description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    rows = resumable("braak_paper_null", replicate, range(parser.parse_args().studies)).astype(float)
    print(f"Over {len(rows)} studies\n{rows.agg(['mean', 'max']).T.round(3).to_string()}")


if __name__ == "__main__":
    main()
