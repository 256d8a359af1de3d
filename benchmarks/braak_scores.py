"""How often the 95% interval of a held-out score holds what the folds' models score on 2,000 fresh people."""

import numpy as np
from sklearn import metrics

from alzmodels.braak.evaluation.resampling import Bootstrap
from alzmodels.braak.evaluation.scores import accuracy
from alzmodels.braak.evaluation.validation import outer_folds
from alzmodels.braak.learning.models import REGIONS, TrainingRows, fit_linear
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.harmonise import fit_harmoniser
from alzmodels.synthetic.braak_cohort import draw_cohort
from benchmarks.braak_cohorts import as_sample, run_designs

_FRESH_PEOPLE = 2000
_STRENGTHS = {"MMSE": 0.6, "normal": 0.6, "yes_or_no": 0.8}
_SCORES = {"r2": metrics.r2_score, "rmse": metrics.root_mean_squared_error, "auc": metrics.roc_auc_score}


def replicate(source: str, outcome: str, people: int, seed: int) -> dict[str, bool]:
    if source != "realistic":
        raise SystemExit("Only the realistic cohort has fresh people.")
    table, planted = draw_cohort("one", people + _FRESH_PEOPLE, seed, strength=_STRENGTHS[outcome])
    everyone = as_sample(table.assign(normal=planted.cognition, yes_or_no=planted.cognition < -0.4), outcome)
    studied = np.arange(len(table)) < people
    sample, options = everyone[studied], LearningOptions(seed=seed, folds=5)
    held_out, fresh = np.empty(people), []
    for test in outer_folds(sample, options):
        train = sample[~test]
        harmoniser = fit_harmoniser(train.features, train.covariates, options.harmonisation)
        features = harmoniser.standardise(everyone.features, everyone.covariates)
        predicted = fit_linear(TrainingRows.of(train, harmoniser, ALL, seed)).predict(
            features, everyone.covariates
        )[REGIONS]
        held_out[test] = predicted[studied][test]
        fresh.append(predicted[~studied])
    bootstrap = Bootstrap(sample.person, seed)
    found = accuracy({REGIONS: held_out}, sample.target, bootstrap, two_valued=sample.two_valued)[0][REGIONS]
    row = {}
    for name in filter(found.__contains__, _SCORES):
        truth = np.mean([_SCORES[name](everyone.target[~studied], one) for one in fresh])
        row[f"{name}: truth below"] = truth < found[f"{name}_lower"]
        row[f"{name}: truth above"] = truth > found[f"{name}_upper"]
    return row


if __name__ == "__main__":
    run_designs("braak_scores", __doc__, replicate, _STRENGTHS, 200, 33)
