"""The default models, trained on one set of rows with every choice made by inner folds."""

from dataclasses import dataclass, field, replace
from functools import partial
from operator import call

import numpy as np
import pandas as pd

from alzmodels.braak.learning.ladder import Ladder, Rung, Terms
from alzmodels.braak.learning.network import Networks
from alzmodels.braak.learning.ridge import Line
from alzmodels.braak.learning.svr import FULL_GRID, PRUNED_GRID, SupportVectors, fit_svr
from alzmodels.braak.learning.training import ENSEMBLE_SIZE, RECIPE_RATE, search_rate, train_by_recipe
from alzmodels.braak.options import LearningOptions
from alzmodels.braak.preparation.confounding import explained_by
from alzmodels.braak.preparation.harmonise import Harmoniser
from alzmodels.braak.preparation.sample import Sample, split_people
from alzmodels.parallel import Mapper

INNER_FOLDS = ENSEMBLE_SIZE
MODELS = ("svr", "ann", "ridge")
BASELINE, COVARIATES, GLOBAL, REGIONS = LADDER = ("mean", "covariates", "global", "ridge")
"""Each rung adds to the one before. The last is the headline model, chosen before any data are seen."""


@dataclass(frozen=True)
class TrainingRows:
    """What the models learn from, with the inner folds that they all tune on.

    Attributes
    ----------
    features
        Harmonised and standardised.
    target
        As recorded, which is what the published models learn.
    standard_target
        Less what the covariates explain, over ``sd``, which is what SVR and the network learn. Given
        the raw target, a nonlinear model finds the site in the features' spread and is rewarded for it.
    inputs
        The width of the network's input layer: that of the study's widest set.
    """

    features: np.ndarray
    target: np.ndarray
    standard_target: np.ndarray
    sd: float
    held_out: np.ndarray
    inputs: int
    terms: Terms
    covariates: pd.DataFrame
    person: np.ndarray

    @classmethod
    def of(cls, sample: Sample, harmoniser: Harmoniser, features: str, seed: int) -> "TrainingRows":
        """Prepare the set named ``features`` from a sample of training rows."""
        standard = harmoniser.standardise(sample.features, sample.covariates)
        residual = sample.target - explained_by(sample.covariates, sample.target)
        sd = float(residual.std()) or 1.0
        held_out = split_people(sample.person, INNER_FOLDS, np.random.default_rng(seed))
        chosen = standard[:, sample.sets[features]]
        terms = Terms.learn(sample, harmoniser, features, chosen)
        return cls(
            chosen,
            sample.target,
            residual / sd,
            sd,
            held_out,
            standard.shape[1],
            terms,
            sample.covariates,
            sample.person,
        )

    @property
    def mean(self) -> float:
        return float(self.target.mean())

    def ladder(self) -> Ladder:
        return Ladder(self.terms, self.features, self.covariates, self.target, self.person)


@dataclass(frozen=True)
class Ensemble:
    """The average of several networks, in the target's units."""

    networks: Networks
    rate: float
    mean: float = 0.0
    sd: float = 1.0

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.mean + self.sd * self.networks.predict(features).mean(axis=0)


@dataclass(frozen=True)
class Models:
    """SVR, the network and ridge, with the rungs that make a whole prediction of each one's output.

    SVR and the network are None where only the linear rungs were fitted. A model of the first stored
    format has no ``terms``: it predicts for average covariates, from the standardised target.
    """

    svr: SupportVectors | None
    ann: Ensemble | None
    ridge: Line
    mean: float
    sd: float
    terms: Terms | None = None
    rungs: dict[str, Rung] = field(default_factory=dict)

    def predict(self, features: np.ndarray, covariates: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return each rung's whole predictions, and the training mean's, from standardised features."""
        return self.predict_both_ways(features, covariates)[0]

    def predict_both_ways(
        self, features: np.ndarray, covariates: pd.DataFrame
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Return the whole predictions, and those from the scan alone, as if for average covariates."""
        outputs = {name: model.predict(features) for name in MODELS if (model := getattr(self, name))}
        whole = {BASELINE: np.full(len(features), self.mean)}
        if self.terms is None:
            whole |= outputs | {name: self.mean + self.sd * outputs[name] for name in ("svr", "ridge")}
            return whole, whole
        design, alone = self.terms.matrix(features, covariates), {}
        _, from_scan, _ = self.terms.layout()
        for name, rung in self.rungs.items():
            whole[name] = rung.predict(design, outputs.get(name, 0.0))
            if name != COVARIATES:
                alone[name] = rung.predict(design * from_scan, outputs.get(name, 0.0))
        return whole, alone

    def choices(self) -> dict[str, float]:
        chosen = {
            "logistic_link": float(self.rungs[GLOBAL].link.logistic),
            "ridge_penalty": self.ridge.penalty,
        }
        if self.svr and self.ann:
            chosen |= {"svr_c": self.svr.cost, "svr_gamma": self.svr.gamma, "svr_epsilon": self.svr.epsilon}
            chosen |= {"svr_weight": self.rungs["svr"].weight, "ann_weight": self.rungs["ann"].weight}
            chosen["learning_rate"] = self.ann.rate
        return chosen


def fit_ensemble(rows: TrainingRows, options: LearningOptions, rng: np.random.Generator) -> Ensemble:
    """Train the network by the default recipe: five networks, a standardised target, no early stopping."""
    target, rate = rows.standard_target, RECIPE_RATE
    if options.rate_search:
        rate = search_rate(rows.features, target, rows.held_out, rows.inputs, rng)
    rates = np.full(ENSEMBLE_SIZE, rate)
    networks = train_by_recipe(rows.features, target, rates, rows.held_out, rows.inputs, rng)
    return Ensemble(networks, rate, rows.mean, rows.sd)


def fit_linear(rows: TrainingRows, ladder: Ladder | None = None) -> Models:
    """Fit the rungs of `LADDER` alone, which take a small part of the time."""
    ladder = ladder or rows.ladder()
    line, regions = ladder.add_regions()
    rungs = {COVARIATES: ladder.covariates_alone(), GLOBAL: ladder.global_level, REGIONS: regions}
    return Models(None, None, line, rows.mean, rows.sd, rows.terms, rungs)


def fit_models(
    rows: TrainingRows, options: LearningOptions, rng: np.random.Generator, mapper: Mapper = map
) -> Models:
    """Fit every rung, SVR and the network. The target is standardised, so its units do not matter."""
    grid = FULL_GRID if options.svr_grid == "full" else PRUNED_GRID
    search = partial(fit_svr, rows.features, rows.standard_target, rows.held_out, grid)
    (svr, inner_svr), ann = mapper(call, (search, partial(fit_ensemble, rows, options, rng)))
    inner_ann = ann.mean + ann.sd * ann.networks.predict(rows.features)
    ladder = rows.ladder()
    linear = fit_linear(rows, ladder)
    rungs = {
        "svr": ladder.add_model(svr.predict(rows.features), inner_svr, rows.held_out),
        "ann": ladder.add_model(inner_ann.mean(axis=0), inner_ann, rows.held_out),
    }
    return replace(linear, svr=svr, ann=ann, rungs=linear.rungs | rungs)
