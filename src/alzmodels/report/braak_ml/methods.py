"""Methods text that a researcher can paste, written from what was really run."""

from collections.abc import Iterator

from alzmodels.braak.evaluation.resampling import RESAMPLES
from alzmodels.braak.explanation.hubs import COVERAGE, FIRST_ALPHA, FLIPS, FURTHER_ALPHA, STAGE_ALPHA
from alzmodels.braak.explanation.importance import explained_per_fold
from alzmodels.braak.explanation.local_surrogates import NEIGHBOURS
from alzmodels.braak.learning.models import INNER_FOLDS
from alzmodels.braak.learning.training import (
    ENSEMBLE_SIZE,
    PAPER_MAX_EPOCHS,
    PAPER_PATIENCE,
    RECIPE_BATCH,
    RECIPE_RATE,
)
from alzmodels.braak.options import ALL
from alzmodels.plurals import counted
from alzmodels.report.braak_ml.wording import Words, people_in
from alzmodels.report.numbers import listed
from alzmodels.studies.braak_ml.study import Study


def methods(study: Study) -> Iterator[str]:
    settings, cohort, sample = study.settings, study.cohort, study.cohort.sample
    scans, covariates = cohort.scans, list(sample.covariates)
    words, tracers = Words(scans), scans.options.tracer
    yield (
        f"Following Bhattarai et al. (Brain Informatics 2023, 10:33), {words.outcome} was predicted from "
        f"{counted(len(sample.names), 'feature')} in {len(sample.target):,} scans of "
        f"{people_in(sample.people, cohort.group)}. "
        + (f"The tracer was {listed(list(tracers))}. " if tracers else "")
        + (f"Each scan took its {scans.target} {scans.matched}. " if scans.matched else "")
        + (f"Groups came from {scans.grouped_by}. " if scans.grouped_by else "")
        + "Group differences (least squares on diagnosis and the covariates, with HC3 standard errors) and "
        "correlations (Spearman) used each person's first scan, were two-sided, and were corrected over "
        "the sets of features by the Benjamini-Hochberg method."
    )
    how = (
        "ComBat for site and regression for the rest" if settings.harmonisation == "combat" else "regression"
    )
    adjusted = (
        f"adjusted for {listed(covariates)} by {how}, without sight of the outcome, and "
        if covariates
        else ""
    )
    grid = "the full" if settings.svr_grid == "full" else "a pruned part of the"
    rate = (
        "a learning rate chosen among 50 by inner folds"
        if settings.rate_search
        else f"a rate of {RECIPE_RATE}"
    )
    yield (
        f"Models were tested by {settings.folds}-fold cross-validation over people. Within each fold, "
        f"features were {adjusted}standardised on the training rows. Predictions were built in steps: the "
        "covariates, then the global level (the mean of the features), then the features. The first two were "
        "regressions with empirical-Bayes shrinkage and piecewise-linear curves, through a logistic link "
        "for a two-valued outcome or where that fitted a skewed one better. The main regional model was "
        "ridge regression with room for a few large single effects. Support vector regression (SVR) and a "
        f"neural network were each added to the global level with a weight learnt on {INNER_FOLDS} inner "
        f"folds, which also chose C, gamma and epsilon of SVR's radial kernel from {grid} published grid. "
        "The network had layers of 40, 30, 20 and 10 ReLU units with batch normalisation and dropout of "
        f"0.5, and was trained by Adam on absolute error, in batches of {RECIPE_BATCH}, with {rate} and a "
        f"fixed number of steps; {ENSEMBLE_SIZE} networks were averaged."
    )
    permuted = (
        f" A test on {settings.permutations} permutations of the whole procedure also had to give p <= 0.05."
    )
    yield (
        f"Intervals came from {RESAMPLES:,} resamples of people, with standard errors multiplied by the "
        "square root of two because folds share training data; those of R², errors and AUC were formed on a "
        "log or logit scale. A model was said to predict if the interval "
        "of Spearman's rho between the outcome and the scan's part of the prediction lay above zero, and "
        "the larger of the one-sided p-values of rho and of rho given the covariates survived "
        "Benjamini-Hochberg correction at 0.05 over all models and "
        f"sets.{permuted if settings.permutations else ''} LIME (quartiles, {NEIGHBOURS:,} neighbours, "
        f"ridge surrogate) explained the network for up to {explained_per_fold(len(sample.names))} held-out "
        f"scans in each fold of {counted(settings.lime_repeats, 'repeat')}."
    )
    yield (
        "Hubs were sought one at a time among all features, given the covariates, a curve in the global "
        "level and earlier hubs, with each person's scans averaged. The statistic was the Bayes factor of "
        f"a single effect (Wang et al., JRSS B 2020), and {FLIPS:,} sign flips of the residuals gave its "
        f"p-value, which had to be at most {FIRST_ALPHA} for the first hub and {FURTHER_ALPHA} for later "
        f"ones. Each hub was named with the correlated features that made up {COVERAGE:.0%} of its "
        f"probability. Each set's mean was tested likewise, at a family-wise level of {STAGE_ALPHA}."
    )
    if (paper_rate := study.validations[ALL].paper_rate) is not None:
        yield (
            "The paper's recipe ran on the same folds and features, with the raw outcome: SVR on the full "
            f"grid; one network in batches of 6, for at most {PAPER_MAX_EPOCHS} epochs, stopped after "
            f"{PAPER_PATIENCE} without improvement on the last 5% of training rows (the paper states "
            f"neither number); the learning rate with the best held-out rho ({paper_rate:g} for all "
            "features); and LIME with a tuned Lasso."
        )
