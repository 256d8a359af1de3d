"""Cross-validation: one task for each fold of each set of features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from scipy.stats import rankdata

from alzmodels.braak.learning.models import Ensemble, TrainingRows, fit_models
from alzmodels.braak.learning.svr import FULL_GRID, compile_search, fit_svr
from alzmodels.braak.learning.training import PAPER_RATES, train_as_published
from alzmodels.braak.options import ALL, LearningOptions
from alzmodels.braak.preparation.harmonise import fit_harmoniser
from alzmodels.braak.preparation.sample import Sample, split_people
from alzmodels.parallel import Mapper, task_seed

PAPER_MODELS = {"svr_paper": "svr", "ann_paper": "ann"}
"""The models trained as published, with the default model that each stands beside."""


@dataclass(frozen=True)
class Fold:
    """One fold of one set. ``repeat`` numbers the division into folds."""

    features: str
    number: int
    repeat: int = 0

    def seed(self, options: LearningOptions, purpose: str) -> int:
        return task_seed(options.seed, purpose, self.features, self.repeat, self.number)

    def prepare(
        self, sample: Sample, options: LearningOptions
    ) -> tuple[TrainingRows, np.ndarray, np.ndarray]:
        """Return the training rows, all rows' features on their scale, and which are held out."""
        test = outer_folds(sample, options, self.repeat)[self.number]
        train = sample[~test]
        harmoniser = fit_harmoniser(train.features, train.covariates, options.harmonisation)
        rows = TrainingRows.of(train, harmoniser, self.features, self.seed(options, "inner"))
        return (
            rows,
            harmoniser.standardise(sample.features, sample.covariates)[:, sample.sets[self.features]],
            test,
        )


@dataclass(frozen=True)
class Validation:
    """What cross-validation found for one set of features.

    Attributes
    ----------
    predicted
        Each model's prediction for each scan, made while that person was held out.
    from_scan
        The same, as if the person had average covariates: what the scan alone says.
    training_mae
        Each model's error on its own training rows, averaged over folds.
    choices
        What the inner folds chose, in each outer fold.
    paper_rate
        The learning rate whose held-out predictions correlate best with the outcome.
    ensembles
        Each fold's networks, for LIME to explain. They are kept for the set of all features only.
    """

    predicted: dict[str, np.ndarray]
    from_scan: dict[str, np.ndarray]
    training_mae: dict[str, float]
    choices: list[dict[str, float]]
    paper_rate: float | None
    ensembles: list[Ensemble]


@dataclass(frozen=True)
class _FoldResult:
    """Predictions (candidates, held-out rows) and training errors (candidates,), by model."""

    test: np.ndarray
    predicted: dict[str, np.ndarray]
    from_scan: dict[str, np.ndarray]
    training_mae: dict[str, np.ndarray]
    choices: dict[str, float]
    ensemble: Ensemble | None


def outer_folds(sample: Sample, options: LearningOptions, repeat: int = 0) -> np.ndarray:
    """Return which rows each fold holds out, as (folds, rows). Every set and model shares them."""
    rng = np.random.default_rng(task_seed(options.seed, "folds", repeat))
    return split_people(sample.person, options.folds, rng, sample.target if sample.two_valued else None)


def rank_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Spearman's rho along the last axis; zero where either side is constant."""
    a, b = (rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2 for values in (first, second))
    norm = np.sqrt(np.sum(a * a, axis=-1) * np.sum(b * b, axis=-1))
    return np.sum(a * b, axis=-1) / np.where(norm > 0, norm, 1)


def cross_validate(sample: Sample, options: LearningOptions, mapper: Mapper = map) -> dict[str, Validation]:
    """Predict every scan from models that never saw that person, for each set of features.

    Harmonisation, scaling and tuning are all learnt inside each fold. With ``method="paper"`` the
    published SVR and network are run as well, on the same folds.
    """
    return next(cross_validate_targets(sample, [sample.target], options, mapper))


def cross_validate_targets(
    sample: Sample, targets: Sequence[np.ndarray], options: LearningOptions, mapper: Mapper = map
) -> Iterator[dict[str, Validation]]:
    """Yield `cross_validate` for each target in turn, as the networks of thousands would fill the memory.

    All the folds are in one call of ``mapper``.
    """
    compile_search()
    folds = [Fold(name, number) for name in sample.sets for number in range(options.folds)]
    tasks = [(target, fold) for target in targets for fold in folds]
    results = iter(mapper(partial(_run_fold, sample, options), tasks))
    for target in targets:
        yield {name: _pool(list(islice(results, options.folds)), target) for name in sample.sets}


def _run_fold(sample: Sample, options: LearningOptions, task: tuple[np.ndarray, Fold]) -> _FoldResult:
    target, fold = task
    rows, features, test = fold.prepare(replace(sample, target=target), options)
    rng = np.random.default_rng(fold.seed(options, "networks"))
    models = fit_models(rows, options, rng)
    whole, from_scan = models.predict_both_ways(features, sample.covariates)
    predicted = {name: values[None] for name, values in whole.items()}
    if options.method == "paper":
        svr, _ = fit_svr(rows.features, rows.target, rows.held_out, FULL_GRID)
        predicted["svr_paper"] = svr.predict(features)[None]
        networks = train_as_published(rows.features, rows.target, PAPER_RATES, rows.inputs, rng)
        predicted["ann_paper"] = networks.predict(features)
    return _FoldResult(
        test,
        {name: values[:, test] for name, values in predicted.items()},
        {name: values[test] for name, values in from_scan.items()},
        {name: np.abs(values[:, ~test] - rows.target).mean(axis=1) for name, values in predicted.items()},
        models.choices(),
        models.ann if fold.features == ALL else None,
    )


def _pool(folds: list[_FoldResult], target: np.ndarray) -> Validation:
    order = np.argsort(np.concatenate([np.flatnonzero(fold.test) for fold in folds]))
    predicted, training_mae, best = {}, {}, {}
    for name in folds[0].predicted:
        candidates = np.hstack([fold.predicted[name] for fold in folds])[:, order]
        # Only the published network has several candidates. Choosing here, on held-out rows, is its flaw.
        best[name] = rank_correlation(candidates, target).argmax()
        predicted[name] = candidates[best[name]]
        training_mae[name] = float(np.mean([fold.training_mae[name][best[name]] for fold in folds]))
    rate = float(PAPER_RATES[best["ann_paper"]]) if "ann_paper" in best else None
    from_scan = {
        name: np.hstack([fold.from_scan[name] for fold in folds])[order] for name in folds[0].from_scan
    }
    from_scan |= {name: predicted[name] for name in PAPER_MODELS if name in predicted}
    return Validation(
        predicted,
        from_scan,
        training_mae,
        [fold.choices for fold in folds],
        rate,
        [fold.ensemble for fold in folds if fold.ensemble],
    )
