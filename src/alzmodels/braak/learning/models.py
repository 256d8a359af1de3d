"""The default models, trained on one set of rows with every choice made by inner folds."""

from dataclasses import dataclass
from functools import partial
from operator import call

import numpy as np

from alzmodels.braak.learning.network import Networks
from alzmodels.braak.learning.ridge import Line, fit_ridge
from alzmodels.braak.learning.svr import FULL_GRID, PRUNED_GRID, SupportVectors, fit_svr
from alzmodels.braak.learning.training import ENSEMBLE_SIZE, RECIPE_RATE, search_rate, train_by_recipe
from alzmodels.braak.options import LearningOptions
from alzmodels.braak.preparation.confounding import explained_by
from alzmodels.braak.preparation.harmonise import Harmoniser
from alzmodels.braak.preparation.sample import Sample, split_people
from alzmodels.parallel import Mapper

INNER_FOLDS = 5
MODELS = ("svr", "ann", "ridge")
BASELINE = "mean"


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
        Less what the covariates explain, over ``sd``, which is what the default models learn. Given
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

    @classmethod
    def of(cls, sample: Sample, harmoniser: Harmoniser, features: str, seed: int) -> "TrainingRows":
        """Prepare the set named ``features`` from a sample of training rows."""
        standard = harmoniser.standardise(sample.features, sample.covariates)
        residual = sample.target - explained_by(sample.covariates, sample.target)
        sd = float(residual.std()) or 1.0
        held_out = split_people(sample.person, INNER_FOLDS, np.random.default_rng(seed))
        return cls(
            standard[:, sample.sets[features]], sample.target, residual / sd, sd, held_out, standard.shape[1]
        )

    @property
    def mean(self) -> float:
        return float(self.target.mean())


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
    """SVR and ridge, which predict the standardised target, and the network."""

    svr: SupportVectors
    ann: Ensemble
    ridge: Line
    mean: float
    sd: float

    def predict(self, features: np.ndarray) -> dict[str, np.ndarray]:
        """Return each model's predictions, and the training mean's, from standardised features."""
        return {
            "svr": self.mean + self.sd * self.svr.predict(features),
            "ann": self.ann.predict(features),
            "ridge": self.mean + self.sd * self.ridge.predict(features),
            BASELINE: np.full(len(features), self.mean),
        }

    def choices(self) -> dict[str, float]:
        return {
            "svr_c": self.svr.cost,
            "svr_gamma": self.svr.gamma,
            "svr_epsilon": self.svr.epsilon,
            "ridge_penalty": self.ridge.penalty,
            "learning_rate": self.ann.rate,
        }


def fit_ensemble(rows: TrainingRows, options: LearningOptions, rng: np.random.Generator) -> Ensemble:
    """Train the network by the default recipe: five networks, a standardised target, no early stopping."""
    target, rate = rows.standard_target, RECIPE_RATE
    if options.rate_search:
        rate = search_rate(rows.features, target, rows.held_out, rows.inputs, rng)
    networks = train_by_recipe(rows.features, target, np.full(ENSEMBLE_SIZE, rate), rows.inputs, rng)
    return Ensemble(networks, rate, rows.mean, rows.sd)


def fit_models(
    rows: TrainingRows, options: LearningOptions, rng: np.random.Generator, mapper: Mapper = map
) -> Models:
    """Train SVR, the network and ridge. The target is standardised, so its units do not matter."""
    grid = FULL_GRID if options.svr_grid == "full" else PRUNED_GRID
    data = rows.features, rows.standard_target, rows.held_out
    fits = partial(fit_svr, *data, grid), partial(fit_ensemble, rows, options, rng), partial(fit_ridge, *data)
    svr, ann, ridge = mapper(call, fits)
    return Models(svr, ann, ridge, rows.mean, rows.sd)
