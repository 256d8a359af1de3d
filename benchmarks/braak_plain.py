"""The paper's recipe as anyone would write it, in GridSearchCV, Keras and lime: the peer for speed."""

from typing import Any

import numpy as np
from lime.lime_tabular import LimeTabularExplainer
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from alzmodels.braak.explanation.local_surrogates import PAPER_ALPHAS
from alzmodels.braak.learning import training
from alzmodels.braak.learning.models import TrainingRows
from alzmodels.braak.learning.network import HIDDEN_UNITS
from alzmodels.braak.learning.svr import Grid

_SCORING = "neg_mean_absolute_error"


def search_svr(features: np.ndarray, target: np.ndarray, held_out: np.ndarray, grid: Grid) -> GridSearchCV:
    cells = {"C": grid.costs, "epsilon": grid.epsilons, "gamma": grid.gammas}
    folds = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]
    return GridSearchCV(SVR(), cells, scoring=_SCORING, cv=folds).fit(features, target)


def fit_network(rows: TrainingRows, rate: float, seed: int) -> Any:
    import keras

    keras.utils.set_random_seed(seed)
    model = keras.Sequential([keras.Input(rows.features.shape[1:])])
    for units in HIDDEN_UNITS:
        model.add(keras.layers.Dense(units, "relu", kernel_initializer="random_normal"))
        model.add(keras.layers.BatchNormalization())
        model.add(keras.layers.Dropout(0.5))
    model.add(keras.layers.Dense(1, kernel_initializer="random_normal"))
    model.compile(keras.optimizers.Adam(rate), "mae")
    model.fit(
        rows.features,
        rows.target,
        batch_size=training.PAPER_BATCH,
        epochs=training.PAPER_MAX_EPOCHS,
        validation_split=training.PAPER_VALIDATION_SHARE,
        callbacks=[
            keras.callbacks.EarlyStopping(patience=training.PAPER_PATIENCE, restore_best_weights=True)
        ],
        verbose=0,
    )
    return model


def explain_fold(model: Any, rows: TrainingRows, explained: np.ndarray) -> None:
    search = GridSearchCV(Lasso(tol=0.1), {"alpha": PAPER_ALPHAS}, scoring=_SCORING).fit(
        rows.features, rows.target
    )
    explainer = LimeTabularExplainer(
        rows.features, "regression", feature_selection="lasso_path", random_state=0
    )
    for row in explained:
        explainer.explain_instance(
            row,
            lambda neighbours: model.predict(neighbours, verbose=0),
            num_features=len(row),
            model_regressor=search.best_estimator_,
        )
