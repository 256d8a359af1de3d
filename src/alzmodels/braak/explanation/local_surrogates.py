"""LIME for many people at once, on the `lime` package's discretiser, kernel and surrogate fit."""

import numpy as np
from lime.lime_tabular import LimeTabularExplainer
from sklearn.linear_model import Lasso, lasso_path

from alzmodels.braak.learning.models import Ensemble, TrainingRows

NEIGHBOURS = 5000
PAPER_ALPHAS = np.array([10, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.01])


def published_surrogate(rows: TrainingRows) -> Lasso:
    """Return the paper's Lasso, with alpha tuned on the training rows' own features and outcome."""
    errors = np.zeros(len(PAPER_ALPHAS))
    for test in rows.held_out:
        features = rows.features - rows.features[~test].mean(axis=0)
        target = rows.target - rows.target[~test].mean()
        _, slopes, _ = lasso_path(features[~test], target[~test], alphas=PAPER_ALPHAS, tol=0.1)
        errors += np.abs(features[test] @ slopes - target[test, None]).mean(axis=0)
    return Lasso(alpha=PAPER_ALPHAS[errors == errors.min()].min(), max_iter=1000, tol=0.1)


def lime_weights(
    model: Ensemble, training: np.ndarray, explained: np.ndarray, seed: int, lasso: Lasso | None = None
) -> np.ndarray:
    """Return each feature's weight in the explanation of each row, as (rows, features).

    A weight is the change in the prediction that comes of the feature's lying in that person's
    quartile. ``explain_instance`` draws its neighbours from the training quartiles, whoever is
    explained, so here one draw and one pass through the model serve all the rows.

    Parameters
    ----------
    lasso
        The paper's surrogate, after ``lasso_path`` selection. None is lime's ridge on all features.
    """
    explainer = LimeTabularExplainer(training, mode="regression", random_state=seed)
    width = training.shape[1]
    quartiles = np.column_stack(
        [
            explainer.random_state.choice(
                explainer.feature_values[feature], NEIGHBOURS, p=explainer.feature_frequencies[feature]
            )
            for feature in range(width)
        ]
    )
    outputs = model.predict(explainer.discretizer.undiscretize(quartiles))
    weights = np.zeros(explained.shape)
    own = zip(explainer.discretizer.discretize(explained), model.predict(explained), strict=True)
    for row, (own_quartiles, own_output) in enumerate(own):
        quartiles[0], outputs[0] = own_quartiles, own_output
        alike = (quartiles == own_quartiles).astype(float)
        _, explanation, _, _ = explainer.base.explain_instance_with_data(
            alike,
            outputs[:, None],
            distances=np.sqrt(width - alike.sum(axis=1)),
            label=0,
            num_features=width,
            feature_selection="lasso_path" if lasso else "none",
            model_regressor=lasso,
        )
        for feature, weight in explanation:
            weights[row, feature] = weight
    return weights
